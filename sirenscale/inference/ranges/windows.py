"""The part of the prior that holds each posterior, and the points needed to integrate over it.

A polynomial is good only near its nodes, so nothing outside a window is summed.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sirenscale.inference.ranges.integral import Integral
from sirenscale.numerics.arrays import Bools, Floats, Ints

# A window ends where the density, of which the prior's is 1, falls below the first of these. It
# grows again if the density at its end passes the second. No more mass than that is left out.
_NEGLIGIBLE, _NOTABLE = 5e-5, 2e-4
# A window holds the best node, and each whose ln L is within so much of the mean over the window.
_NODE_DEPTH = 6.0
# The points of a Gauss rule lie up to π/2 times their mean distance apart. With 1.3 standard
# deviations between them, a Gaussian is summed to 2e-5.
_POINTS_PER_WIDTH = np.pi / 2 / 1.3
# For one, two and three ranges: the least and the most points along one parameter.
_LEAST_POINTS, _MOST_POINTS = (24, 24, 20), (2048, 384, 64)


@dataclass(frozen=True)
class Windows:
    #: (parameter, end): the part of the prior in which all windows stay.
    box: Floats
    #: (posterior, parameter, end)
    ends: Floats
    #: (posterior, parameter): the standard deviation if H0 and the other parameters are fixed.
    widths: Floats

    @classmethod
    def filling(cls, box: Floats, posteriors: int) -> Self:
        return cls(box, np.tile(box, (posteriors, 1, 1)), np.full((posteriors, len(box)), np.inf))

    def __getitem__(self, rows: Bools) -> Self:
        return type(self)(self.box, self.ends[rows], self.widths[rows])

    def joint_volume(self) -> float:
        """The share of the box that one window around all of these would take."""
        lengths = self.ends[..., 1].max(axis=0) - self.ends[..., 0].min(axis=0)
        return float(np.prod(lengths) / np.prod(np.diff(self.box)))

    def _needed(self) -> Floats:
        return np.asarray(_POINTS_PER_WIDTH * np.diff(self.ends)[..., 0] / self.widths)

    def resolvable(self) -> Bools:
        """With half the points that it needs, a density ripples but its CDF is still good."""
        return np.asarray(self._needed().max(axis=1) < 2 * _MOST_POINTS[self.ends.shape[1] - 1])

    def counts(self, degrees: Ints, *, final: bool) -> list[int]:
        """The points along each parameter. Half of them serve while the search goes on."""
        least, most = (own[len(degrees) - 1] for own in (_LEAST_POINTS, _MOST_POINTS))
        counts = np.maximum(self._needed().max(axis=0), 2 * degrees + 4).clip(least, most)
        counts = counts if final else np.maximum(counts / 2, degrees + 4)
        return [4 * int(np.ceil(count / 4)) for count in counts]

    def around(self, integral: Integral, nodes: Floats, evidence: Floats) -> tuple[Self, Bools]:
        """The windows that fit an `integral` over these, and which posteriors' have moved.

        `evidence` (posterior, node) is ln ∫ L dH0 at the `nodes` (node, parameter). A window keeps
        the nodes that are known to be good, so no false peak of the polynomial can lead it away.
        """
        lengths = np.diff(self.ends)[..., 0]
        mean = integral.log_evidence - np.log(lengths).sum(axis=1)
        is_good = evidence >= np.minimum(mean - _NODE_DEPTH, evidence.max(axis=1))[:, None]
        fitted, rows = np.empty_like(self.ends), np.arange(len(lengths))
        for axis, (points, density) in enumerate(
            zip(integral.points, integral.densities, strict=True)
        ):
            (low, high), length = self.ends[:, axis].T, lengths[:, axis]
            padded, counts = np.column_stack([low, points, high]), density > _NEGLIGIBLE
            first, last = counts.argmax(axis=1), -1 - counts[:, ::-1].argmax(axis=1)
            low = padded[rows, first] - length / 2 * (density[:, 0] > _NOTABLE)
            high = padded[rows, last] + length / 2 * (density[:, -1] > _NOTABLE)
            fitted[:, axis, 0] = np.where(is_good, nodes[:, axis], 1).min(axis=1).clip(None, low)
            fitted[:, axis, 1] = np.where(is_good, nodes[:, axis], 0).max(axis=1).clip(high, None)
        fitted = fitted.clip(self.box[:, :1], self.box[:, 1:])
        grows = (fitted[..., 0] < self.ends[..., 0]) | (fitted[..., 1] > self.ends[..., 1])
        moves = grows | (np.diff(fitted)[..., 0] < 0.7 * lengths)
        ends = np.where(moves[..., None], fitted, self.ends)
        return type(self)(self.box, ends, integral.widths), np.asarray(moves.any(axis=1))
