"""A network of detectors that measures each merger's SNR, chirp mass, orientation and position.

The recipe is that of Fishbach, Holz & Farr 2018, without the mass ratio. A merger of detector-frame
chirp mass M at the distance d has the true SNR ρ = 8 θ horizon(M) / d. Its orientation factor θ
follows Beta(2, 4) (Finn & Chernoff 1993). What is observed:

    snr        = ρ + Normal(0, 1), and the event is detected if this exceeds the threshold
    chirp_mass = M exp(Normal(0, sigma_mass × 8 / snr))
    theta      = θ + Normal(0, sigma_theta × 8 / snr)
    area_deg2  = the detector's area_deg2 × (12 / snr)² exp(Normal(0, area_scatter))
    ra, dec    ~ exp(-κ (1 - cos γ)), cut off at κ (1 - cos γ) = 8

γ is the angle to the centre of the host's HEALPix pixel, at the order that `pixel_order` gives.
Every width depends on observed values alone, so the likelihood needs no more than these.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sirenscale.numerics.arrays import Floats, Ints
from sirenscale.physics.cosmology import STERADIAN_PER_DEG2

#: The greatest κ (1 - cos γ) of an observed position.
SKY_CUT = 8.0
#: The finest HEALPix order. Its pixels are 26 arcseconds wide.
MAX_ORDER = 13


class Observed(NamedTuple):
    """What is observed of some events. All arrays have one shape."""

    snr: Floats
    #: In the detector's frame, in solar masses.
    chirp_mass: Floats
    theta: Floats
    #: In degrees.
    ra: Floats
    dec: Floats
    #: The area that holds 90% of the position's probability.
    area_deg2: Floats


@dataclass(frozen=True)
class SnrDetector:
    """The defaults are those of O5."""

    #: The whole network's range for neutron stars.
    range_mpc: float = 500.0
    #: The detector-frame chirp mass above which the horizon stops growing.
    turnover_mass: float = 250.0
    #: The errors of ln M and of θ at an SNR of 8.
    sigma_mass: float = 0.08
    sigma_theta: float = 0.21
    #: The median 90% area at an SNR of 12, and the scatter of its logarithm.
    area_deg2: float = 300.0
    area_scatter: float = 1.5

    def log_loudness(self, log_mass: Floats) -> Floats:
        """ln (ρ d / θ) = ln (8 horizon), with d in Mpc, for ln of the detector-frame chirp mass.

            horizon(M) = 2.26 range_mpc (M / 1.22)^(5/6) / (1 + (M / turnover_mass)^0.8)

        It rises with the mass everywhere, which the simulator relies on.
        """
        inspiral = np.log(8 * 2.26 * self.range_mpc) + 5 / 6 * (log_mass - np.log(1.22))
        return np.asarray(
            inspiral - np.log1p(np.exp(0.8 * (log_mass - np.log(self.turnover_mass))))
        )

    def mass_error(self, snr: Floats) -> Floats:
        """The standard deviation of ln chirp_mass."""
        return self.sigma_mass * 8 / snr

    def theta_error(self, snr: Floats) -> Floats:
        return self.sigma_theta * 8 / snr

    def distance_error(self, snr: float) -> float:
        """The standard deviation of ln distance for the best orientation and a known mass.

        However large the error of θ is, its prior ends at 1, which limits that part to 1.7 / snr.
        """
        return float(np.hypot(1, min(8 * self.sigma_theta, 1.7)) / snr)

    def median_area(self, snr: Floats) -> Floats:
        return self.area_deg2 * (12 / snr) ** 2


BUILT_IN = {
    "O3": SnrDetector(range_mpc=170, area_deg2=500),
    "O4": SnrDetector(range_mpc=230, area_deg2=1500),
    "O5": SnrDetector(),
}


def orientation_density(theta: Floats) -> Floats:
    """p(θ), which is Beta(2, 4), between 0 and 1."""
    return 20 * theta * (1 - theta) ** 3


def orientation_above(theta: Floats) -> Floats:
    """The probability that θ exceeds `theta`, which lies between 0 and 1."""
    return (1 - theta) ** 4 * (1 + 4 * theta)


def concentration(area_deg2: Floats) -> Floats:
    """κ, such that a small `area_deg2` holds 90% of exp(-κ (1 - cos γ))."""
    return np.asarray(2 * np.pi * np.log(10) / (area_deg2 * STERADIAN_PER_DEG2))


def pixel_order(area_deg2: Floats) -> Ints:
    """The least HEALPix order whose pixels are at most an eighth of the area, up to `MAX_ORDER`."""
    pixels_of_order_0 = area_deg2 * STERADIAN_PER_DEG2 / (np.pi / 3)
    order = np.ceil(np.log2(8 / pixels_of_order_0) / 2)
    return np.asarray(order.clip(0, MAX_ORDER), np.intp)
