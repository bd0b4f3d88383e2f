"""Random numbers. They depend on the seed and on labels, never on position, task or worker."""

import hashlib
import json
from itertools import pairwise

import numpy as np

from sirenscale.physics.arrays import Floats, Ints
from sirenscale.study.schema import Study

# Making a generator costs as much as a posterior, so realizations 0 to 31 share one, and so on.
_EVENT_GROUP = 32
_H0_GROUP = 1024
_KEPT_ATTEMPTS = 8


def key(*labels: str | int) -> int:
    return int.from_bytes(hashlib.sha256(json.dumps(labels).encode()).digest()[:16])


def generator(*labels: str | int) -> np.random.Generator:
    """The labels are the study's seed, a purpose, and whatever else the draws belong to."""
    return np.random.Generator(np.random.PCG64(key(*labels)))


def true_H0(study: Study, los: str, realizations: Ints) -> Floats:
    prior = study.H0
    if prior.true != "prior":
        return np.full(len(realizations), prior.true)
    groups, which = np.unique(realizations // _H0_GROUP, return_inverse=True)
    drawn = np.array([generator(study.seed, "H0", los, int(g)).random(_H0_GROUP) for g in groups])
    return np.asarray(prior.min + (prior.max - prior.min) * drawn[which, realizations % _H0_GROUP])


class EventChance:
    """The numbers behind the first `n_gw` events of some realizations on a line of sight.

    All thresholds and truths share them, so differences between cells are not blurred by chance.
    """

    def __init__(self, seed: int, los: str, realizations: Ints, n_gw: int) -> None:
        self._labels, self._realizations, self.n_gw = (seed, "events", los), realizations, n_gw
        self._blocks: dict[tuple[str | int, int], Floats] = {}

    def _draw(self, purpose: str | int, rows: slice, events: int, each: int) -> Floats:
        """(each, realization, event). Events lead in the stream, so more never move the first."""
        group, place = np.divmod(self._realizations[rows], _EVENT_GROUP)
        drawn = np.empty((each, len(group), events))
        for start, stop in pairwise([0, *np.flatnonzero(np.diff(group)) + 1, len(group)]):
            key = purpose, int(group[start])
            if len(block := self._blocks.get(key, ())) < events:
                length = min(2 * events, max(self.n_gw, events))
                block = generator(*self._labels, *key).random((length, each, _EVENT_GROUP))
                if isinstance(purpose, str) or purpose < _KEPT_ATTEMPTS:
                    self._blocks[key] = block
            drawn[:, start:stop] = np.moveaxis(np.take(block[:events], place[start:stop], 2), 0, -1)
        return drawn

    def host_parameters(self) -> Floats:
        return self._draw("parameters", slice(None), 2, 1).squeeze(0)

    def directions(self) -> Floats:
        return self._draw("directions", slice(None), self.n_gw, 1).squeeze(0)

    def attempt(self, number: int, rows: slice, events: int) -> Floats:
        return self._draw(number, rows, events, 2)
