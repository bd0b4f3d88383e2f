"""The masses of merging binaries: the model "power law + peak" (Talbot & Thrane 2018)."""

from dataclasses import dataclass
from functools import lru_cache
from math import erf

import numpy as np

from sirenscale.numerics.arrays import Floats
from sirenscale.numerics.quadrature import gauss_legendre

# With twice as many points of either kind, the density of `gwtc3` changes by 1e-5 of its peak.
_TABLE_POINTS, _RATIO_POINTS = 2048, 64


@dataclass(frozen=True)
class Masses:
    """The distribution of the source-frame masses m_min ≤ m2 ≤ m1 ≤ m_max, in solar masses.

        p(m1)      ∝ [(1 - peak_fraction) PowerLaw(m1; -alpha)
                      + peak_fraction Normal(m1; peak, peak_width)] S(m1)
        p(m2 | m1) ∝ m2^beta S(m2), normalised for each m1

    S rises smoothly from 0 at m_min to 1 at m_min + delta_m. The defaults are those of GWTC-3.
    """

    alpha: float = 3.4
    beta: float = 1.1
    m_min: float = 5.1
    m_max: float = 87.0
    delta_m: float = 4.8
    peak: float = 34.0
    peak_width: float = 3.6
    peak_fraction: float = 0.04

    def taper(self, mass: Floats) -> Floats:
        """S(m)."""
        x = np.clip((mass - self.m_min) / self.delta_m, 1e-9, 1 - 1e-9)
        return np.asarray(np.exp(-np.logaddexp(0, 1 / x + 1 / (x - 1))))

    def primary(self, m1: Floats) -> Floats:
        """p(m1) up to a constant, between m_min and m_max."""
        width, rise = np.log(self.m_max / self.m_min), 1 - self.alpha
        area = self.m_min * (np.expm1(rise * width) / rise if rise else width)
        density = (1 - self.peak_fraction) * (m1 / self.m_min) ** -self.alpha / area
        if self.peak_fraction:
            scale = np.sqrt(2) * self.peak_width
            low, high = (erf((mass - self.peak) / scale) for mass in (self.m_min, self.m_max))
            peak = np.exp(-(((m1 - self.peak) / scale) ** 2))
            area = np.sqrt(np.pi) * scale * (high - low) / 2
            density += self.peak_fraction * peak / area
        return np.asarray(density * self.taper(m1))

    def secondary(self, m2: Floats) -> Floats:
        """p(m2 | m1) up to a factor that depends on m1, between m_min and m1."""
        return np.asarray(m2**self.beta * self.taper(m2))


BUILT_IN = {
    "gwtc3": Masses(),
    "bns": Masses(alpha=0, beta=0, m_min=1, m_max=2, delta_m=0.2, peak_fraction=0),
}


#: Only neutron stars give a counterpart that shows the host.
BRIGHT_SIRENS = BUILT_IN["bns"]


def component_masses(chirp_mass: Floats, mass_ratio: Floats) -> tuple[Floats, Floats]:
    """m1 and m2, from the chirp mass (m1 m2)^(3/5) / (m1 + m2)^(1/5) and the ratio m2 / m1."""
    primary = chirp_mass * (1 + mass_ratio) ** 0.2 / mass_ratio**0.6
    return primary, primary * mass_ratio


@lru_cache(maxsize=16)
def chirp_mass_density(masses: Masses) -> tuple[Floats, Floats]:
    """Evenly spaced values of ln m, where m is the source-frame chirp mass, and p(ln m) there.

    They span all chirp masses, so the density is 0 at both ends.
    """
    log_m1 = np.linspace(np.log(masses.m_min), np.log(masses.m_max), _TABLE_POINTS)
    m1 = np.exp(log_m1)
    parts = gauss_legendre(masses.secondary, m1[:-1], m1[1:], 4)
    log_norm = np.log(np.append(0, parts.cumsum()) + 1e-300)
    log_chirp = log_m1 - np.log(2) / 5

    def log_primary_over_chirp(log_q: Floats) -> Floats:
        return np.asarray(np.log1p(np.exp(log_q)) / 5 - 0.6 * log_q)

    def joint(log_q: Floats) -> Floats:
        """The density in ln m and ln q, where q = m2 / m1."""
        log_primary = log_chirp[:, None] + log_primary_over_chirp(log_q)
        first, second = np.exp(log_primary), np.exp(log_primary + log_q)
        norm = np.exp(np.interp(log_primary, log_m1, log_norm))
        return np.asarray(first * second * masses.primary(first) * masses.secondary(second) / norm)

    # The least q of each chirp mass is where m1 reaches m_max, or m2 reaches m_min.
    log_q = log_m1[0] - log_m1
    excess = log_primary_over_chirp(log_q)
    least = np.maximum(
        np.interp(log_m1[-1] - log_chirp, excess, log_q),
        np.interp(log_chirp - log_m1[0], -excess - log_q, log_q),
    )
    density = gauss_legendre(joint, least, 0.0, _RATIO_POINTS)
    density[[0, -1]] = 0
    return log_chirp, density / (density.sum() * (log_chirp[1] - log_chirp[0]))
