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

_STEP = 2.0**-13  # of the table in ln(1+z); linear interpolation is then good to 1e-9


def expansion_rate(z: ArrayLike, Om0: float) -> Floats:
    """E(z) = H(z) / H0."""
    stretch = 1 + np.asarray(z, float)
    return np.asarray(np.sqrt(Om0 * stretch * stretch * stretch + 1 - Om0))


@lru_cache(maxsize=64)
def _mean_inverse_rate(Om0: float) -> tuple[Floats, Floats]:
    """∫ dz / E divided by ln(1+z), and its steps, at even steps in ln(1+z)."""
    x = np.arange(0, np.log1p(5 * MAX_REDSHIFT), _STEP / 2)
    f = np.exp(x) / expansion_rate(np.expm1(x), Om0)
    simpson = np.cumsum(f[:-2:2] + 4 * f[1:-1:2] + f[2::2]) * _STEP / 6
    table = np.append(1.0, simpson / x[2::2])
    return table, np.diff(table)


def comoving_distance(z: ArrayLike, Om0: float) -> Floats:
    """The comoving distance in Mpc/h, for 0 ≤ z ≤ 100."""
    table, steps = _mean_inverse_rate(Om0)
    x = np.log1p(np.asarray(z, float))
    position = x / _STEP
    node = position.astype(np.intp)
    distance: Floats = HUBBLE_DISTANCE * x * (table[node] + (position - node) * steps[node])
    return distance


def scaled_distance(z: ArrayLike, Om0: float) -> Floats:
    """D(z) = H0 d_L(z) in km/s, which does not depend on H0."""
    return np.asarray(100 * (1 + np.asarray(z, float)) * comoving_distance(z, Om0))


def redshift_at(distance: ArrayLike, Om0: float) -> Floats:
    """The inverse of `scaled_distance`, for positive distances. It stops at z = 50."""
    target = np.minimum(distance, scaled_distance(50.0, Om0))
    z: Floats = np.sqrt(1 + 2 * target / SPEED_OF_LIGHT) - 1
    for _ in range(6):  # Newton's method
        now = scaled_distance(z, Om0)
        z = z - (now - target) / (now / (1 + z) + SPEED_OF_LIGHT * (1 + z) / expansion_rate(z, Om0))
    return z


def volume_element(z: ArrayLike, Om0: float) -> Floats:
    """dVc / dz dΩ in (Mpc/h)³ per steradian (Gair et al. 2023, Eq. 7, with its 1/E restored)."""
    return HUBBLE_DISTANCE * comoving_distance(z, Om0) ** 2 / expansion_rate(z, Om0)


def distance_modulus(z: ArrayLike, Om0: float) -> Floats:
    """m - (M - 5 log h), without a K-correction."""
    return np.asarray(5 * np.log10(scaled_distance(z, Om0) / 100) + 25)


@dataclass(frozen=True)
class Cosmology:
    """A flat ΛCDM universe with the matter density `Om0`."""

    Om0: float = MICE_OM0

    def expansion_rate(self, z: ArrayLike) -> Floats:
        return expansion_rate(z, self.Om0)

    def comoving_distance(self, z: ArrayLike) -> Floats:
        return comoving_distance(z, self.Om0)

    def scaled_distance(self, z: ArrayLike) -> Floats:
        return scaled_distance(z, self.Om0)

    def redshift_at(self, distance: ArrayLike) -> Floats:
        return redshift_at(distance, self.Om0)

    def volume_element(self, z: ArrayLike) -> Floats:
        return volume_element(z, self.Om0)

    def distance_modulus(self, z: ArrayLike) -> Floats:
        return distance_modulus(z, self.Om0)


MICE_COSMOLOGY = Cosmology(MICE_OM0)
