"""How far it pulls H0 that a map says nothing of its event's masses.

At a given distance a greater H0 means a greater redshift, and so heavier and louder binaries. The
selection counts that. An observing run's numerator has the event's own masses to balance it, but a
map's has not. So at the true H0, the slope of ln L along ln H0 is on average not 0, but -s, where

    s = d ln(Σ w P_det) / d ln D     if only the masses' redshift follows that change of D

Adding ∫ s d ln H0 to each event's ln L removes the mean slope, whatever the true H0 is.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.integrate import cumulative_trapezoid

from sirenscale.numerics.arrays import Floats
from sirenscale.physics.cosmology import Cosmology

_CHANGE = 0.01  # of ln D. The slope is then good to 1%, and far above the selection's rounding.


@dataclass(frozen=True)
class HeavierMasses(Cosmology):
    """Gives each distance the redshift of a slightly greater one.

    `DetectedWeight` asks its cosmology for nothing else, and uses the answer only for the masses.
    """

    def redshift_at(self, distance: ArrayLike) -> Floats:
        return super().redshift_at(np.asarray(distance) * np.exp(_CHANGE))


def log_mass_correction(log_selection: Floats, with_heavier_masses: Floats, H0: Floats) -> Floats:
    """∫ s d ln H0 from the lowest of `H0`, which need not be in order."""
    order, slope = H0.argsort(), (with_heavier_masses - log_selection) / _CHANGE
    return np.asarray(
        cumulative_trapezoid(slope[order], np.log(H0[order]), initial=0)[order.argsort()]
    )
