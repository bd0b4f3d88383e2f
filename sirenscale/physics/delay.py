"""The merger rate that follows from the star formation rate and a law of delays."""

from functools import lru_cache

import numpy as np

from sirenscale.numerics.arrays import Floats
from sirenscale.numerics.quadrature import gauss_legendre
from sirenscale.physics.cosmology import MICE_OM0

_HUBBLE_TIME = 9_777.922 / 0.7  # Myr, at MICE's h
_TIME_SCALE = 2 * _HUBBLE_TIME / (3 * (1 - MICE_OM0) ** 0.5)
_VACUUM_TO_MATTER = (1 - MICE_OM0) / MICE_OM0
_LAST_REDSHIFT = 60.0


def _age(z: Floats | float) -> Floats:
    """The age of a flat ΛCDM universe in Myr."""
    age: Floats = _TIME_SCALE * np.arcsinh(np.sqrt(_VACUUM_TO_MATTER / (1 + z) ** 3))
    return age


def _redshift(age: Floats | float) -> Floats:
    """The inverse of `_age`."""
    z: Floats = np.cbrt(_VACUUM_TO_MATTER / np.sinh(age / _TIME_SCALE) ** 2) - 1
    return z


#: The age of the universe today in Myr. The shortest delay must lie below it.
AGE_MYR = float(_age(0.0))


def star_formation_rate(z: Floats) -> Floats:
    """(1+z)^2.7 / (1 + ((1+z) / 2.9)^5.6), unnormalised (Perna et al. 2025, Eq. 13)."""
    return (1 + z) ** 2.7 / (1 + ((1 + z) / 2.9) ** 5.6)


@lru_cache(maxsize=64)
def _table(t_min_myr: float, slope: float) -> tuple[Floats, Floats]:
    """z and ψ(z), at even steps in ln(1+z) up to the first mergers."""
    if not 0 < t_min_myr < AGE_MYR:
        raise ValueError(
            f"t_min_myr must lie between 0 and the age of the universe, {AGE_MYR:.0f} Myr"
        )
    last = min(float(_redshift(t_min_myr)), _LAST_REDSHIFT)
    z = np.expm1(np.linspace(0, np.log1p(last), 4097))[:-1]
    age = _age(z)

    def integrand(ln_delay: Floats) -> Floats:
        born = _redshift(age[:, None] - t_min_myr * np.exp(ln_delay))
        return star_formation_rate(born) * np.exp((slope + 1) * ln_delay)

    rate = gauss_legendre(integrand, 0.0, np.log(age / t_min_myr), 64) / (1 + z)
    return np.append(z, last), np.append(rate / rate[0], 0.0)


def delayed_rate(z: Floats, t_min_myr: float, slope: float) -> Floats:
    """ψ(z) ∝ ∫ SFR(t(z) - t_d) t_d^slope dt_d / (1+z), with ψ(0) = 1, for 0 ≤ z ≤ 50.

    The delay t_d runs from `t_min_myr` to the age t(z) of a universe with MICE's cosmology, so
    ψ = 0 while the universe is younger than that. Perna et al. 2025, Eqs. 13 and 14, with the
    time dilation of Eq. 15.
    """
    psi: Floats = np.interp(z, *_table(t_min_myr, slope))
    return psi
