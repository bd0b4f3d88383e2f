"""Where a survey's large arrays are kept while a study runs."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from sirenscale.numerics.arrays import Ints

Arrays = Mapping[str, NDArray[Any]]


class Kept(Arrays):
    """Arrays that a `Scratch` keeps.

    A large one on disk takes memory for as long as it is held, so look it up afresh for each use.
    """

    @abstractmethod
    def take(self, key: str, starts: Ints, length: int) -> NDArray[Any]:
        """So many values from each of `starts`, as (start, value), without loading the others."""


class _KeptInMemory(dict[str, NDArray[Any]], Kept):
    def take(self, key: str, starts: Ints, length: int) -> NDArray[Any]:
        return self[key].take(np.add.outer(starts, np.arange(length)))


class Scratch(Protocol):
    def __call__(self, name: str, parts: Callable[[], Iterable[Arrays]]) -> Kept:
        """The one-dimensional arrays that `parts` gives bit by bit, joined end to end.

        `name` must say all that they depend on, since what is kept under it is not made again.
        """


def in_memory(name: str, parts: Callable[[], Iterable[Arrays]]) -> Kept:
    """A `Scratch` for arrays that are used once. It remembers no name."""
    lists = defaultdict(list)
    for part in parts():
        for key, values in part.items():
            lists[key].append(values)
    return _KeptInMemory({key: np.concatenate(values) for key, values in lists.items()})


class InMemory:
    """A `Scratch` for one process."""

    def __init__(self) -> None:
        self._kept: dict[str, Kept] = {}

    def __call__(self, name: str, parts: Callable[[], Iterable[Arrays]]) -> Kept:
        if name not in self._kept:
            self._kept[name] = in_memory(name, parts)
        return self._kept[name]
