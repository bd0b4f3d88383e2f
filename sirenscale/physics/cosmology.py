"""Distances and volumes in flat ΛCDM without radiation, with H0 scaled out.

These are the functions of `astropy.cosmology.FlatLambdaCDM`, which the tests compare them with.
They are computed here because importing that module would cost each worker a second.
"""

from dataclasses import dataclass
from functools import lru_cache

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


@dataclass(frozen=True)
class Cosmology:
    """A flat ΛCDM universe with the matter density `Om0`."""

    Om0: float = MICE_OM0

    def expansion_rate(self, z: ArrayLike) -> Floats:
        """E(z) = H(z) / H0."""
        stretch = 1 + np.asarray(z, float)
        return np.asarray(np.sqrt(self.Om0 * stretch * stretch * stretch + 1 - self.Om0))

    def comoving_distance(self, z: ArrayLike) -> Floats:
        """The comoving distance in Mpc/h, for 0 ≤ z ≤ 100."""
        table, steps = _distance_table(self)
        x = np.log1p(np.asarray(z, float))
        position = x / _STEP
        node = position.astype(np.intp)
        distance: Floats = HUBBLE_DISTANCE * x * (table[node] + (position - node) * steps[node])
        return distance

    def scaled_distance(self, z: ArrayLike) -> Floats:
        """D(z) = H0 d_L(z) in km/s, which does not depend on H0."""
        return np.asarray(100 * (1 + np.asarray(z, float)) * self.comoving_distance(z))

    def redshift_at(self, distance: ArrayLike) -> Floats:
        """The inverse of `scaled_distance`, for positive distances. It stops at z = 50."""
        target = np.minimum(distance, self.scaled_distance(50.0))
        z: Floats = np.sqrt(1 + 2 * target / SPEED_OF_LIGHT) - 1
        for _ in range(6):  # Newton's method
            now = self.scaled_distance(z)
            slope = now / (1 + z) + SPEED_OF_LIGHT * (1 + z) / self.expansion_rate(z)
            z = z - (now - target) / slope
        return z

    def volume_element(self, z: ArrayLike) -> Floats:
        """dVc / dz dΩ in (Mpc/h)³ per steradian (Gair et al. 2023, Eq. 7, with 1/E restored)."""
        return HUBBLE_DISTANCE * self.comoving_distance(z) ** 2 / self.expansion_rate(z)

    def volume(self, z: ArrayLike) -> Floats:
        """The comoving volume out to z, in (Mpc/h)³ per steradian."""
        return self.comoving_distance(z) ** 3 / 3

    def distance_modulus(self, z: ArrayLike) -> Floats:
        """m - (M - 5 log h), without a K-correction."""
        return np.asarray(5 * np.log10(self.scaled_distance(z) / 100) + 25)


@lru_cache(maxsize=64)
def _distance_table(cosmology: Cosmology) -> tuple[Floats, Floats]:
    """∫ dz / E divided by ln(1+z) at even steps in ln(1+z), and the differences of that table.

    The division leaves a function that is nearly constant, and so easy to interpolate.
    """
    x = np.arange(0, np.log1p(5 * MAX_REDSHIFT), _STEP / 2)
    f = np.exp(x) / cosmology.expansion_rate(np.expm1(x))
    simpson = np.cumsum(f[:-2:2] + 4 * f[1:-1:2] + f[2::2]) * _STEP / 6
    table = np.append(1.0, simpson / x[2::2])
    return table, np.diff(table)


#: The cosmology of the MICE simulation, which the built-in universes share.
MICE_COSMOLOGY = Cosmology(MICE_OM0)
