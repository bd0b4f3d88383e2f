"""The integral over an event's orientation factor θ, which has a closed form.

    F(A) = ∫ dθ p(θ) exp(-(snr - θ A)² / 2) exp(-(theta - θ)² / 2 error²)

A = ρ / θ is the SNR that the best orientation would give. The host's distance, the mass and H0
enter only through it, so F is one curve for each event.
"""

import math

import numpy as np
from numba import njit

from sirenscale.numerics.arrays import Floats, Ints

# Beyond so many standard deviations, an end of the range of θ changes F by less than 1e-9.
_FAR = 6.0


@njit(cache=True, fastmath=True, error_model="numpy")
def orientation_curves(
    snr: Floats, theta: Floats, error: Floats, log_first: Floats, step: float, starts: Ints
) -> Floats:
    """F for several events, one after the other in one array.

    Event i has the entries from starts[i] to starts[i + 1], at ln A = log_first[i] + k × step.
    """
    curves = np.empty(starts[-1])
    growth = math.exp(step)
    for event in range(len(snr)):
        best, precision = math.exp(log_first[event]), 1 / error[event] ** 2
        for entry in range(starts[event], starts[event + 1]):
            # The two Gaussians in θ multiply to one with this variance and mean.
            variance = 1 / (precision + best * best)
            mean = (theta[event] * precision + snr[event] * best) * variance
            tension = (snr[event] - theta[event] * best) ** 2 * precision * variance
            curves[entry] = math.exp(-tension / 2) * _against_prior(mean, variance)
            best *= growth
    return curves


@njit(cache=True, fastmath=True, error_model="numpy")
def _against_prior(mean: float, variance: float) -> float:
    """∫ 20 θ (1 - θ)³ exp(-(θ - mean)² / 2 variance) dθ from 0 to 1."""
    # The moments are taken from the nearer end, as those from the farther one would cancel.
    centre, width = min(mean, 1 - mean), math.sqrt(variance)
    near, far, zeroth = 0.0, 0.0, 2.0
    if centre < _FAR * width:
        near = variance * math.exp(-centre * centre / (2 * variance))
        zeroth = math.erfc(-centre / (math.sqrt(2) * width))
    if 1 - centre < _FAR * width + max(-centre, 0.0):
        far = variance * math.exp(-((1 - centre) ** 2) / (2 * variance))
        zeroth -= math.erfc((1 - centre) / (math.sqrt(2) * width))
    zeroth *= math.sqrt(math.pi / 2) * width
    first = centre * zeroth + near - far
    second = centre * first + variance * zeroth - far
    third = centre * second + 2 * variance * first - far
    fourth = centre * third + 3 * variance * second - far
    value = third - fourth if mean > 0.5 else first - 3 * second + 3 * third - fourth
    return 20 * max(value, 0.0)
