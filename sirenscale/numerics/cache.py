"""A cache of bounded size, for results that are arrays."""

from collections.abc import Callable, Hashable
from typing import Any, Protocol, TypeVar

from cachetools import LRUCache


class HasSize(Protocol):
    @property
    def nbytes(self) -> int: ...


Result = TypeVar("Result", bound=HasSize)

_OVERHEAD = 2048  # bytes, about those of the Python objects around a result's arrays


class Cache:
    """Keeps the latest results, up to `capacity` bytes. A larger one is kept alone."""

    def __init__(self, capacity: int) -> None:
        self._results = LRUCache[Hashable, Any](
            capacity, lambda result: min(result.nbytes + _OVERHEAD, capacity)
        )

    def get(self, key: Hashable, compute: Callable[[], Result]) -> Result:
        """The result for `key`, which must hold everything on which `compute` depends."""
        result: Result | None = self._results.get(key)
        if result is None:
            result = self._results[key] = compute()
        return result
