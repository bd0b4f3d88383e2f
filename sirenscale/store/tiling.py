"""The grid of chunks that covers a cube. A chunk is known by its index in that grid."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from math import ceil

import numpy as np
from numpy.typing import NDArray

Index = tuple[int, ...]


@dataclass(frozen=True)
class Tiling:
    #: The length of the cube along each dimension but H0.
    sizes: dict[str, int]
    #: The length of a chunk along each of them.
    chunks: dict[str, int]

    @property
    def shape(self) -> Index:
        """The number of chunks along each dimension."""
        return tuple(ceil(size / self.chunks[name]) for name, size in self.sizes.items())

    def region(self, index: Index) -> dict[str, slice]:
        """The part of the cube that one chunk covers."""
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

    def holding(self, positions: Mapping[str, Sequence[int]]) -> NDArray[np.bool_]:
        """Whether each chunk has any cell at these `positions` along all the dimensions."""
        along = [
            np.isin(np.arange(count), np.asarray(positions[name]) // self.chunks[name])
            for name, count in zip(self.sizes, self.shape, strict=True)
        ]
        return reduce(np.logical_and.outer, along)
