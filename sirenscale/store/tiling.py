"""The chunks of a cube, by their indices."""

from dataclasses import dataclass
from functools import reduce
from math import ceil

import numpy as np
from numpy.typing import NDArray

Index = tuple[int, ...]


@dataclass(frozen=True)
class Tiling:
    sizes: dict[str, int]
    chunks: dict[str, int]

    @property
    def shape(self) -> Index:
        """The number of chunks along each dimension."""
        return tuple(ceil(size / self.chunks[name]) for name, size in self.sizes.items())

    def region(self, index: Index) -> dict[str, slice]:
        return {
            name: slice(number * self.chunks[name], min((number + 1) * self.chunks[name], size))
            for number, (name, size) in zip(index, self.sizes.items(), strict=True)
        }

    def cells(self) -> NDArray[np.int32]:
        """The number of posteriors in each chunk."""
        lengths = [
            np.diff(np.append(np.arange(0, size, self.chunks[name]), size)).astype(np.int32)
            for name, size in self.sizes.items()
        ]
        return reduce(np.multiply.outer, lengths)
