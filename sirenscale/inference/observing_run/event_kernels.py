"""The part of the events' likelihoods that depends on neither the hosts nor the mass model.

Three things lie on lattices of one step: x = ln D of the hosts, h = ln H0, and the argument of the
curve F of `orientation`, which is ln A = log_loudness(ln M) + h - x. The step follows the event's
SNR, since louder events are narrower.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from sirenscale.inference.observing_run.orientation import orientation_curves
from sirenscale.inference.observing_run.sums import sharpen
from sirenscale.numerics import splines
from sirenscale.numerics.arrays import Floats, Ints
from sirenscale.physics.masses import Masses, chirp_mass_density
from sirenscale.physics.snr_detector import SnrDetector

#: How many standard deviations of each observed value the first try and each refinement cover.
#: At the last, a term is as small as double precision allows.
DEVIATIONS = (7.5, 12.0, 22.0, 36.0)
#: A louder event is analysed with the errors of this SNR, which are 0.02% in distance. Only hosts
#: within a few Mpc give one, and its lattice would otherwise have no bound.
LOUDEST = 10_000.0

# The mass density is blurred by this many steps of the mass nodes, and the event's own mass error
# is narrowed to make up for it. A plain sum over the nodes is then accurate, also at a sharp edge.
_BLUR = 0.6
_FINEST_MASS_TABLE = 2.5e-5


def resolution(detector: SnrDetector) -> float:
    """The greatest step × SNR: 0.6 of the width of a well-oriented event in ln distance.

    The mass error must be resolved too, because the source's mass changes with the host's redshift.
    """
    return float(min(0.6 * detector.distance_error(1.0), 1.85 * 8 * detector.sigma_mass))


def first_levels(snr: Floats, detector: SnrDetector) -> Ints:
    level = np.ceil(np.log2(splines.step(0) * np.minimum(snr, LOUDEST) / resolution(detector)))
    return np.asarray(level.clip(0), np.intp)


def mass_step(detector: SnrDetector, level: int) -> float:
    """In ln M: at most 0.8 of any event's mass error, and small enough for F to change slowly."""
    return splines.step(level) * min(0.8 * 8 * detector.sigma_mass / resolution(detector), 1.2)


class BlurredMasses(NamedTuple):
    """The blurred p(ln m) at ln m = start + k × spacing. It is 0 at both ends."""

    start: float
    spacing: float
    #: The number of entries from one mass node to the next.
    stride: int
    density: Floats
    #: The greatest density at each entry or at any heavier one.
    greatest_above: Floats


@lru_cache(maxsize=32)
def blurred_masses(masses: Masses, step: float) -> BlurredMasses:
    """For mass nodes that lie `step` apart."""
    log_mass, density = chirp_mass_density(masses)
    stride = int(np.clip(step / _FINEST_MASS_TABLE, 1, 32))
    spacing, blur = step / stride, _BLUR * stride
    # The table has an entry at the heaviest mass, where the density has a corner.
    points = log_mass[-1] - spacing * np.arange(int(np.ptp(log_mass) / spacing) + 2)[::-1]
    offsets = np.arange(-int(20 * blur), int(20 * blur) + 1)
    gaussian = np.exp(-0.5 * (offsets / blur) ** 2)
    blurred = np.convolve(np.interp(points, log_mass, density), gaussian / gaussian.sum())
    blurred = np.pad(blurred, 2)
    start, greatest_above = (
        points[0] + spacing * (offsets[0] - 2),
        np.maximum.accumulate(blurred[::-1]),
    )
    return BlurredMasses(start, spacing, stride, blurred, greatest_above[::-1])


@dataclass(frozen=True)
class EventKernels:
    """For some events of one level. All analyses that assume the same detector can share them."""

    #: ln of the observed chirp mass.
    log_mass: Floats
    #: (event, node): the weight of each mass node, and how many steps it adds to ln A.
    mass_weight: Floats
    shift: Floats
    #: Event i has F in the entries from starts[i] to starts[i + 1]. The first is that for the
    #: observed mass where the node of h minus the node of x is first[i].
    curves: Floats
    starts: Ints
    first: Ints

    @classmethod
    def of(
        cls,
        snr: Floats,
        chirp_mass: Floats,
        theta: Floats,
        detector: SnrDetector,
        level: int,
        refinement: int,
        extent: tuple[int, int],
    ) -> Self:
        """`extent` has the least and the greatest node of h minus node of x that can occur."""
        step, deviations, log_mass = splines.step(level), DEVIATIONS[refinement], np.log(chirp_mass)
        capped = np.minimum(snr, LOUDEST)
        weight, shift, variance = _mass_nodes(
            log_mass, detector.mass_error(capped), detector, mass_step(detector, level), deviations
        )
        shift /= step
        log_loudness = detector.log_loudness(log_mass) + np.log(capped / snr)

        # Toward θ = 0, F falls only as 1 / A². That tail is cut, and the likelihood checks the cut.
        error, inside = detector.theta_error(capped), theta.clip(0, 1)
        tail = np.minimum(np.maximum(inside, error), 1) / 30 ** (1 + refinement)
        low = np.maximum(capped - deviations, 1e-9) / np.minimum(inside + deviations * error, 1)
        high = (capped + deviations) / np.maximum(inside - deviations * error, tail)
        first, last = ((np.log(bound) - log_loudness) / step for bound in (low, high))
        margin = splines.SHARPENING_MARGIN
        first = np.floor(np.maximum(first, extent[0] + shift[:, 0] - 2)).astype(np.intp) - margin
        last = np.ceil(np.minimum(last, extent[1] + shift[:, -1] + 2)).astype(np.intp) + margin
        starts = np.append(0, np.cumsum(np.maximum(last - first, 2 * margin) + 1))
        curves = orientation_curves(capped, theta, error, log_loudness + step * first, step, starts)
        curves = sharpen(curves, starts, splines.sharpening(variance / step**2))
        starts -= 2 * margin * np.arange(len(starts))
        return cls(log_mass, weight, shift, curves, starts, first + margin)


def _mass_nodes(
    log_mass: Floats, error: Floats, detector: SnrDetector, step: float, deviations: float
) -> tuple[Floats, Floats, Floats]:
    """The nodes' weights, what they add to ln A, and the variance that F must be sharpened by.

    The nodes stand for a Gaussian narrowed by the table's blur. To give the integral of the whole
    Gaussian times F, their masses are stretched by `error² / narrowed²`, which blurs F a little.
    """
    narrowed = error**2 - (_BLUR * step) ** 2
    count = int(deviations * np.sqrt(narrowed.max()) / step) + 1
    offset = step * np.arange(-count, count + 1)
    exponent = offset**2 / (2 * narrowed[:, None])
    weight = np.exp(-exponent) * (exponent < deviations**2 / 2)
    stretch = error**2 / narrowed
    # Nodes without weight stay at the end of the others, so that they widen no window.
    limit = deviations * np.sqrt(narrowed)[:, None] + step
    offset = offset.clip(-limit, limit) * stretch[:, None]
    shift = detector.log_loudness(log_mass[:, None] + offset)
    below, centre, above = shift[:, count - 1 : count + 2].T.copy()
    shift -= (centre + (above - 2 * centre + below) * _BLUR**2 / (2 * stretch))[:, None]
    variance = ((above - below) / 2 * _BLUR) ** 2 / stretch
    return weight / weight.sum(axis=1, keepdims=True), shift, variance
