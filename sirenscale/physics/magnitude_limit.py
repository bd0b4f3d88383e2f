"""A catalogue's limit in apparent magnitude, and the galaxies that it hides."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.polynomial import polyval

from sirenscale.numerics.arrays import Bools, Floats
from sirenscale.numerics.panels import MIN_REDSHIFT
from sirenscale.physics.cosmology import MICE_COSMOLOGY, Cosmology
from sirenscale.physics.galaxies import Galaxies
from sirenscale.physics.luminosity import MICE, Schechter


@dataclass(frozen=True)
class MagnitudeLimit:
    """The faintest apparent magnitude that a catalogue holds.

    `k_correction`, a polynomial in z, and `cosmology` are those of the catalogue's magnitudes.
    """

    mag: float
    k_correction: tuple[float, ...] = (0.0,)
    cosmology: Cosmology = MICE_COSMOLOGY

    def absolute(self, z: Floats) -> Floats:
        """The limit as an absolute magnitude, M - 5 log h = limit - DM(z) - K(z)."""
        modulus = self.cosmology.distance_modulus(z)
        return np.asarray(self.mag - modulus - polyval(z, self.k_correction))

    def keeps(self, galaxies: Galaxies) -> Bools:
        """Whether each galaxy is bright enough."""
        if "mag" in galaxies.columns:
            return galaxies.columns["mag"] <= self.mag
        return galaxies.columns["abs_mag"] <= self.absolute(galaxies.z)

    def absolute_magnitudes(self, galaxies: Galaxies) -> Floats:
        """The galaxies' absolute magnitudes, such that `absolute` decides which are kept."""
        if "mag" in galaxies.columns:
            return galaxies.columns["mag"] - self.mag + self.absolute(galaxies.z)
        return galaxies.columns["abs_mag"]

    def redshift_of(self, abs_mag: Floats, depth: float) -> Floats:
        """The redshift from which a galaxy of each `abs_mag` is hidden, but at most `depth`."""
        z = np.geomspace(MIN_REDSHIFT, depth, 500)
        brightness = np.maximum.accumulate(-self.absolute(z))
        return np.asarray(np.exp(np.interp(-abs_mag, brightness, np.log(z))))

    def onset(self, function: Schechter, depth: float) -> float:
        """The redshift from which any galaxies of this luminosity function are hidden."""
        return float(self.redshift_of(np.array(function.M_faint), depth))

    def missing_weight(self, z: Floats, function: Schechter, epsilon: float) -> Floats:
        """φ* ∫ x^(α+ε) e^(-x) dx over the galaxies beyond the limit at each z, in h³/Mpc³."""
        # The catalogue's weights take L* from MICE, and this function may have another.
        rescale = 10 ** (-0.4 * epsilon * (function.M_star - MICE.M_star))
        return np.asarray(rescale * function.faint_weight_at(z, self.absolute(z), epsilon))
