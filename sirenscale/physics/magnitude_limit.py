"""The hosts that a catalogue with a magnitude limit lacks."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.polynomial import polyval

from sirenscale.numerics.arrays import Floats
from sirenscale.numerics.panels import MIN_REDSHIFT
from sirenscale.physics.cosmology import (
    MICE_OM0,
    STERADIAN_PER_DEG2,
    distance_modulus,
    volume_element,
)
from sirenscale.physics.galaxies import Galaxies
from sirenscale.physics.luminosity import MICE, Schechter


@dataclass(frozen=True)
class MagnitudeLimit:
    """The faintest apparent magnitude that a catalogue holds.

    `k_correction` (a polynomial in z) and `Om0` are those of the catalogue's absolute magnitudes.
    """

    mag: float
    k_correction: tuple[float, ...] = (0.0,)
    Om0: float = MICE_OM0

    def absolute(self, z: Floats) -> Floats:
        """M(z) = limit - DM(z) - K(z), as M - 5 log h."""
        return np.asarray(self.mag - distance_modulus(z, self.Om0) - polyval(z, self.k_correction))

    def apply(self, galaxies: Galaxies) -> Galaxies:
        """The galaxies that are bright enough."""
        if "mag" in galaxies.columns:
            return galaxies[galaxies.columns["mag"] <= self.mag]
        return galaxies[galaxies.columns["abs_mag"] <= self.absolute(galaxies.z)]

    def onset(self, function: Schechter, depth: float) -> float:
        """The redshift from which galaxies are missing; `depth` if none are before it."""
        z = np.geomspace(MIN_REDSHIFT, depth, 500)
        excess = np.maximum.accumulate(function.M_faint - self.absolute(z))
        return float(np.exp(np.interp(0, excess, np.log(z))))

    def missing_weight(
        self, z: Floats, function: Schechter, epsilon: float, area_deg2: float, Om0: float
    ) -> Floats:
        """ΔΩ dVc/dzdΩ φ* ∫ x^(α+ε) e^(-x) dx, over the galaxies beyond the limit, per unit z."""
        # The catalogue's weights take L* from MICE, and this function may have another.
        rescale = 10 ** (-0.4 * epsilon * (function.M_star - MICE.M_star))
        volume = area_deg2 * STERADIAN_PER_DEG2 * volume_element(z, Om0)
        return np.asarray(rescale * volume * function.faint_weight(self.absolute(z), epsilon))
