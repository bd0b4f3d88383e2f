"""Cutting a chunk's work into pieces that are short enough for a task to save between them.

The rounding of a posterior depends on the cells that it is computed with. The cuts therefore follow
from the study and from the cells that are missing, and never from a clock: an interrupted run gives
the same bytes as any other. Nearly every chunk is short, and is not cut at all.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from sirenscale.numerics.arrays import Bools
from sirenscale.physics.assumptions import Analysis, Truth
from sirenscale.physics.hosts import Plugin
from sirenscale.physics.redshift_errors import EXACT
from sirenscale.study.cost import Cost

# The estimated seconds of a piece. An estimate can be twenty times too small before a piece takes
# a minute, and the worst that is known, of a model with two wide ranges, is ten times too small.
_PIECE_SECONDS = 2.5
_LONGEST_SECONDS = 5.0  # where the setup is slow


@dataclass(frozen=True)
class Box:
    """Some cells of one analysis: all combinations of these positions in the chunk."""

    realizations: tuple[int, ...]
    thresholds: tuple[int, ...]
    n_gw: tuple[int, ...]

    @classmethod
    def around(cls, cells: Bools) -> Self:
        """The smallest box with all `cells` (realization, threshold, n_gw) that are true."""
        others = ((1, 2), (0, 2), (0, 1))
        return cls(*(tuple(np.flatnonzero(cells.any(axes)).tolist()) for axes in others))


def cut(missing: Bools, truth: Truth, analysis: Analysis, cost: Cost) -> Iterator[Box]:
    """The boxes in which to compute the `missing` cells (realization, threshold, n_gw)."""
    if analysis.is_full:
        # The number of draws that a posterior needs can be anything from a thousand to a million.
        for row, column, shell in np.argwhere(missing).tolist():
            yield Box((row,), (column,), (shell,))
        return
    # With observed redshifts that are taken as exact, a user's own code runs in each realization.
    varies = truth.redshift_error != EXACT and not analysis.redshift_error.sigma
    is_unknown = varies and isinstance(analysis.f_rate, Plugin)
    length = 1 if is_unknown else max(1, int(_seconds(cost) / cost.per_realization))
    for start in range(0, len(missing), length):
        if (own := missing[start : start + length]).any():
            box = Box.around(own)
            yield Box(tuple(start + row for row in box.realizations), box.thresholds, box.n_gw)


def share_events(box: Box, costs: Sequence[Cost]) -> Iterator[list[int]]:
    """Groups the analyses with these `costs`, by number. Each group simulates its events once."""
    group, seconds = list[int](), 0.0
    for number, cost in enumerate(costs):
        group.append(number)
        seconds += cost.per_realization * len(box.realizations)
        if seconds > _seconds(cost) or number == len(costs) - 1:
            yield group
            group, seconds = [], 0.0


def _seconds(cost: Cost) -> float:
    """The time for a piece's realizations. Each piece repeats the setup, so that must be repaid."""
    return min(max(_PIECE_SECONDS, 2 * cost.setup), _LONGEST_SECONDS)
