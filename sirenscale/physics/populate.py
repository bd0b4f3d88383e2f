"""Drawing millions of galaxies, already sorted, from their expected counts in redshift cells."""

from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from sirenscale.physics.arrays import Floats

_BLOCK = 2**15  # galaxies drawn at a time, so that the work stays in the processor's cache
_LEVELS = 2**15  # quantiles in a table of magnitudes
_TAIL = 2**8  # the brightest of them, which are too far apart to be tabulated

_Bits = TypeVar("_Bits", np.uint16, np.uint32)


def _random_bits(size: int, dtype: type[_Bits], rng: np.random.Generator) -> NDArray[_Bits]:
    """Random integers over the whole range of a type, cut from 64-bit words for speed."""
    words = -(-size * np.dtype(dtype).itemsize // 8)
    return rng.integers(2**64, size=words, dtype=np.uint64).view(dtype)[:size]


@dataclass(frozen=True, eq=False)
class Magnitudes:
    """The distributions of absolute magnitude of one or more populations, ready to draw from.

    Most galaxies take one of 32,768 quantiles, at most 0.002 mag apart. The brightest 1/128,
    which steep host weights pick out, come from the continuous distribution.
    """

    quantiles: Floats  # (population, level); NaN in the tail
    abs_mag: Floats
    ln_brighter: Floats  # ln of the share brighter than `abs_mag`, (population, magnitude)

    @classmethod
    def tabulate(cls, abs_mag: Floats, density: Floats) -> Self:
        """From dn/dM in any unit, shaped (population, magnitude), at fine and even steps."""
        brighter = np.cumsum(density[:, 1:] + density[:, :-1], axis=1)
        ln_brighter = np.log((brighter / brighter[:, -1:]).clip(1e-300))
        levels = np.log((np.arange(_LEVELS) + 0.5) / _LEVELS)
        quantiles = np.array([np.interp(levels, row, abs_mag[1:]) for row in ln_brighter])
        quantiles[:, :_TAIL] = np.nan
        return cls(quantiles, abs_mag[1:], ln_brighter)

    def draw(self, population: NDArray[np.uint8], rng: np.random.Generator, out: Floats) -> None:
        """Write to `out` a magnitude for each galaxy, from the population of that number."""
        level = _random_bits(len(out), np.uint16, rng) & (_LEVELS - 1)
        self.quantiles.take(level + population * np.uint16(_LEVELS), out=out, mode="wrap")
        tail = np.flatnonzero(level < _TAIL)
        for number, ln_brighter in enumerate(self.ln_brighter):
            rows = tail[population[tail] == number]
            ln_share = np.log(_TAIL / _LEVELS) - rng.standard_exponential(len(rows))
            out[rows] = np.interp(ln_share, ln_brighter, self.abs_mag)


def populate(
    edges: Floats, expected: Floats, magnitudes: Magnitudes, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """A Poisson sample of galaxies: their redshifts, increasing, and absolute magnitudes.

    `expected` holds the mean counts of one or two populations between the redshifts `edges`,
    shaped (population, cell). Galaxies are uniform in redshift within a cell.

    In terms of the cumulative expected count, the galaxies are a Poisson process of unit rate.
    It is drawn in blocks of equal length, and mapped to redshift cell by cell.
    """
    total = expected.sum(axis=0)
    cumulative = np.append(0.0, np.cumsum(total))
    sizes = rng.poisson(cumulative[-1] / (blocks := int(cumulative[-1] // _BLOCK) + 1), blocks)
    # Positions count 2³² to a block.
    position = cumulative / cumulative[-1] * blocks * 2.0**32
    slope = np.diff(edges) / np.diff(position)
    first_share = np.rint(expected[0] / total * 2**16).clip(1).astype(np.int32) - 1

    z, abs_mag = np.empty(sizes.sum()), np.empty(sizes.sum())
    ends = np.cumsum(sizes)
    for block, (size, end) in enumerate(zip(sizes.tolist(), ends.tolist(), strict=True)):
        rows = slice(end - size, end)
        start = block * 2.0**32
        first = np.searchsorted(position, start, side="right") - 1
        cells = slice(first, np.searchsorted(position, start + 2.0**32))
        lower = position[cells] - start

        offsets = _random_bits(size, np.uint32, rng)
        offsets.sort()
        out = z[rows]
        out[:] = offsets
        out += 0.5
        counts = np.diff(np.searchsorted(out, lower), append=size)
        out -= lower.repeat(counts)
        out *= slope[cells].repeat(counts)
        out += edges[cells].repeat(counts)

        second = _random_bits(size, np.uint16, rng) > first_share[cells].astype(np.uint16).repeat(
            counts
        )
        magnitudes.draw(second.view(np.uint8), rng, abs_mag[rows])
    return z, abs_mag
