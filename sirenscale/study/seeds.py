"""Random numbers. They depend on the seed and on labels, never on position, task or worker."""

import hashlib
import json
from itertools import pairwise

import numpy as np

from sirenscale.numerics.arrays import Floats, Ints
from sirenscale.study.schema import Study

# Making a generator costs as much as a posterior, so realizations 0 to 31 share one, and so on.
_EVENT_GROUP = 32
_H0_GROUP = 1024
_KEPT_ATTEMPTS = 8  # Later attempts at detecting an event are too rare to keep their numbers.


def key(*labels: str | int) -> int:
    return int.from_bytes(hashlib.sha256(json.dumps(labels).encode()).digest()[:16])


def generator(*labels: str | int) -> np.random.Generator:
    """A generator for these labels: the study's seed, a purpose, and whatever else it is for."""
    return np.random.Generator(np.random.PCG64(key(*labels)))


def true_H0(study: Study, los: str, realizations: Ints) -> Floats:
    prior = study.H0
    if prior.true != "prior":
        return np.full(len(realizations), prior.true)
    groups, which = np.unique(realizations // _H0_GROUP, return_inverse=True)
    drawn = np.array([generator(study.seed, "H0", los, int(g)).random(_H0_GROUP) for g in groups])
    return np.asarray(prior.min + (prior.max - prior.min) * drawn[which, realizations % _H0_GROUP])


class EventNumbers:
    """The random numbers behind the first `n_gw` events of some realizations on a line of sight.

    All thresholds and truths share them, so differences between cells are not blurred by chance.
    Bright sirens have numbers of their own, but for those of the truth's parameters.
    """

    def __init__(
        self, seed: int, los: str, realizations: Ints, n_gw: int, *, bright: bool = False
    ) -> None:
        self._labels, self.n_gw, self._bright = (seed, "events", los), n_gw, bright
        self._group, self._place = np.divmod(realizations, _EVENT_GROUP)
        self._group_starts = np.flatnonzero(np.diff(self._group, prepend=-1))
        self._blocks: dict[tuple[str | int, int], Floats] = {}

    def _block(self, purpose: str | int, group: int, events: int, each: int) -> Floats:
        """The numbers of a group of realizations, with the shape (event, `each`, realization).

        Events are the first axis, so that asking for more of them never changes the first ones.
        """
        block = self._blocks.get((purpose, group))
        if block is None or len(block) < events:
            length = min(2 * events, max(self.n_gw, events))
            own = ["bright"] * (self._bright and purpose != "parameters")
            rng = generator(*self._labels, purpose, group, *own)
            block = rng.random((length, each, _EVENT_GROUP))
            if isinstance(purpose, str) or purpose < _KEPT_ATTEMPTS:
                self._blocks[purpose, group] = block
        return block

    def _one_each(self, purpose: str, events: int) -> Floats:
        pairs = zip(self._group.tolist(), self._place.tolist(), strict=True)
        return np.array(
            [self._block(purpose, group, events, 1)[:events, 0, at] for group, at in pairs]
        )

    def parameters(self, count: int) -> Floats:
        return self._one_each("parameters", count)

    def directions(self) -> Floats:
        return self._one_each("directions", self.n_gw)

    def attempt(self, number: int, row: Ints, event: Ints) -> Floats:
        index = event * (2 * _EVENT_GROUP) + self._place.take(row)
        drawn, events = np.empty((2, len(row))), int(event.max()) + 1
        bounds = {*row.searchsorted(self._group_starts).tolist(), len(row)}
        for start, stop in pairwise(sorted(bounds)):
            numbers = self._block(number, int(self._group[row[start]]), events, 2).ravel()
            for own, offset in zip(drawn, (0, _EVENT_GROUP), strict=True):
                numbers[offset:].take(index[start:stop], out=own[start:stop], mode="wrap")
        return drawn
