"""Distances and volumes in a flat universe without radiation, with H0 scaled out.

These are the functions of `astropy.cosmology.FlatwCDM`, which the tests compare them with. They are
computed here because importing that module would cost each worker a second.
"""

from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from numpy.typing import ArrayLike

from sirenscale.numerics.arrays import Floats

SPEED_OF_LIGHT = 299_792.458  # km/s
HUBBLE_DISTANCE = SPEED_OF_LIGHT / 100  # Mpc/h
MICE_OM0 = 0.25
MAX_REDSHIFT = 20.0
STERADIAN_PER_DEG2 = (np.pi / 180) ** 2

# The step in ln(1+z) of the table of distances. Linear interpolation is then good to 1e-9.
_STEP = 2.0**-13
# How fast modified propagation sets in with redshift. It is held fixed, and only Xi0 varies.
_PROPAGATION_POWER = 1.91


@dataclass(frozen=True)
class Cosmology:
    """A flat universe with the matter density `Om0`, and dark energy with the pressure w0 ρ.

    If `Xi0` is not 1, gravitational waves are damped on their way otherwise than light is. Their
    distance is then d_L(z) [Xi0 + (1 - Xi0) / (1+z)^1.91], where d_L is that of light.
    """

    Om0: float = MICE_OM0
    w0: float = -1.0
    Xi0: float = 1.0

    def expansion_rate(self, z: ArrayLike) -> Floats:
        """E(z) = H(z) / H0, with E² = Om0 (1+z)³ + (1 - Om0) (1+z)^(3 (1 + w0))."""
        stretch = 1 + np.asarray(z, float)
        growth = 1 if self.w0 == -1 else stretch ** (3 * (1 + self.w0))
        matter = self.Om0 * stretch * stretch * stretch
        return np.asarray(np.sqrt(matter + (1 - self.Om0) * growth))

    def comoving_distance(self, z: ArrayLike) -> Floats:
        """The comoving distance in Mpc/h, for 0 ≤ z ≤ 100."""
        table, steps = _distance_table(self.Om0, self.w0)
        x = np.log1p(np.asarray(z, float))
        position = x / _STEP
        node = position.astype(np.intp)
        distance: Floats = HUBBLE_DISTANCE * x * (table[node] + (position - node) * steps[node])
        return distance

    def _damping(self, stretch: Floats) -> Floats | float:
        """The distance of gravitational waves over that of light, at 1 + z = `stretch`."""
        return 1.0 if self.Xi0 == 1 else self.Xi0 + (1 - self.Xi0) / stretch**_PROPAGATION_POWER

    def scaled_distance(self, z: ArrayLike) -> Floats:
        """D(z) in km/s: H0 times the distance of gravitational waves. It does not depend on H0."""
        stretch = 1 + np.asarray(z, float)
        return np.asarray(100 * self._damping(stretch) * stretch * self.comoving_distance(z))

    def redshift_at(self, distance: ArrayLike) -> Floats:
        """The inverse of `scaled_distance`, for positive distances. It stops at z = 50."""
        target = np.minimum(distance, self.scaled_distance(50.0))
        z: Floats = np.minimum(np.sqrt(1 + 2 * target / SPEED_OF_LIGHT) - 1, 50)
        for _ in range(6):  # Newton's method
            now, stretch = self.scaled_distance(z), 1 + z
            damping = self._damping(stretch)
            slope = now / stretch * (1 + _PROPAGATION_POWER * (self.Xi0 / damping - 1))
            slope += damping * SPEED_OF_LIGHT * stretch / self.expansion_rate(z)
            z = z - (now - target) / slope
        return z

    def volume_element(self, z: ArrayLike) -> Floats:
        """dVc / dz dΩ in (Mpc/h)³ per steradian (Gair et al. 2023, Eq. 7, with 1/E restored)."""
        return HUBBLE_DISTANCE * self.comoving_distance(z) ** 2 / self.expansion_rate(z)

    def volume(self, z: ArrayLike) -> Floats:
        """The comoving volume out to z, in (Mpc/h)³ per steradian."""
        return self.comoving_distance(z) ** 3 / 3

    def distance_modulus(self, z: ArrayLike) -> Floats:
        """m - (M - 5 log h), without a K-correction. Light does not feel `Xi0`."""
        return np.asarray(5 * np.log10((1 + np.asarray(z, float)) * self.comoving_distance(z)) + 25)


@cache
def _table_points() -> tuple[Floats, Floats]:
    """ln(1+z) and z, at half the step of the table of distances."""
    x = np.arange(0, np.log1p(5 * MAX_REDSHIFT), _STEP / 2)
    return x, np.expm1(x)


@lru_cache(maxsize=64)
def _distance_table(Om0: float, w0: float) -> tuple[Floats, Floats]:
    """∫ dz / E divided by ln(1+z) at even steps in ln(1+z), and the differences of that table.

    The division leaves a function that is nearly constant, and so easy to interpolate.
    """
    x, z = _table_points()
    f = (1 + z) / Cosmology(Om0, w0).expansion_rate(z)
    simpson = np.cumsum(f[:-2:2] + 4 * f[1:-1:2] + f[2::2]) * _STEP / 6
    table = np.append(1.0, simpson / x[2::2])
    return table, np.diff(table)


#: The cosmology of the MICE simulation, which the built-in universes share.
MICE_COSMOLOGY = Cosmology(MICE_OM0)
