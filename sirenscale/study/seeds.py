"""Random numbers. They depend on the seed and on labels, never on position, task or worker."""

import hashlib
import json
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from sirenscale.physics.arrays import Floats, Ints
from sirenscale.study.schema import Study

# Making a generator costs as much as a posterior, so realizations 0 to 15 share one, and so on.
_EVENT_GROUP = 16
_H0_GROUP = 1024


def key(*labels: str | int) -> int:
    return int.from_bytes(hashlib.sha256(json.dumps(labels).encode()).digest()[:16])


def generator(*labels: str | int) -> np.random.Generator:
    """The labels are the study's seed, a purpose, and whatever else the draws belong to."""
    return np.random.Generator(np.random.PCG64(key(*labels)))


def _uniforms(labels: tuple[str | int, ...], realizations: Ints, group: int, *shape: int) -> Floats:
    """(*shape, realization). Numbers keep their place when the first of `shape` grows."""
    numbers = np.unique(realizations // group)
    blocks = [generator(*labels, int(number)).random((*shape, group)) for number in numbers]
    column = np.searchsorted(numbers, realizations // group) * group + realizations % group
    return np.concatenate(blocks, axis=-1).take(column, axis=-1)


def true_H0(study: Study, los: str, realizations: Ints) -> Floats:
    prior = study.H0
    if prior.true != "prior":
        return np.full(len(realizations), prior.true)
    quantile = _uniforms((study.seed, "H0", los), realizations, _H0_GROUP)
    return prior.min + (prior.max - prior.min) * quantile


class EventChance:
    """The numbers behind the first `n_gw` events of some realizations on a line of sight.

    All thresholds and truths share them, so differences between cells are not blurred by chance.
    """

    def __init__(self, seed: int, los: str, realizations: Ints, n_gw: int) -> None:
        def draw(purpose: str | int, *shape: int) -> Floats:
            drawn = _uniforms((seed, "events", los, purpose), realizations, _EVENT_GROUP, *shape)
            return np.ascontiguousarray(np.moveaxis(drawn, 0, -1))

        self._draw: Callable[..., Floats] = lru_cache(maxsize=8)(draw)
        self._n_gw = n_gw

    def host_parameters(self) -> Floats:
        return self._draw("parameters", 2)

    def directions(self) -> Floats:
        return self._draw("directions", self._n_gw)

    def attempt(self, number: int) -> Floats:
        return self._draw(number, self._n_gw, 2)
