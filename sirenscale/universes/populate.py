"""Drawing millions of galaxies, already sorted, from their expected counts in redshift cells.

A draw from a continuous distribution costs NumPy several times as much as 16 random bits and a
look-up in a table of quantiles, so nearly every draw here is of the second kind.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from sirenscale.numerics.arrays import Floats

_BLOCK = 2**16  # galaxies drawn at a time, so that the work stays in the processor's cache
_LEVELS = 2**14  # quantiles in a table
_TAIL = 2**6  # the brightest quantiles of magnitude, which are too far apart to be tabulated

_SHARES = (np.arange(_LEVELS) + 0.5) / _LEVELS
# Exponential gaps, as integers because those add up four times as fast.
_GAPS = np.rint(-np.log(_SHARES) * 2**30).astype(np.int64)


def _levels(size: int, rng: np.random.Generator, count: int = _LEVELS) -> NDArray[np.uint16]:
    """Uniform integers below `count`, a power of two, cut from 64-bit words for speed."""
    words = rng.integers(2**64, size=size // 4 + 1, dtype=np.uint64)
    return words.view(np.uint16)[:size] & np.uint16(count - 1)


@dataclass(frozen=True, eq=False)
class Magnitudes:
    """The distributions of absolute magnitude of one or two populations, ready to draw from.

    Most galaxies take one of 16,384 quantiles, under 0.01 mag apart. The brightest
    1/256, which steep host weights pick out, come from the continuous distribution.
    """

    quantiles: Floats  # (population, level)
    abs_mag: Floats
    ln_brighter: Floats  # ln of the share brighter than `abs_mag`, (population, magnitude)

    @classmethod
    def tabulate(cls, abs_mag: Floats, density: Floats) -> Self:
        """From dn/dM in any unit, shaped (population, magnitude), at fine and even steps."""
        brighter = np.cumsum(density[:, 1:] + density[:, :-1], axis=1)
        ln_brighter = np.log((brighter / brighter[:, -1:]).clip(1e-300))
        quantiles = np.array([np.interp(np.log(_SHARES), row, abs_mag[1:]) for row in ln_brighter])
        return cls(quantiles, abs_mag[1:], ln_brighter)

    def draw(self, second: NDArray[np.bool_], rng: np.random.Generator, out: Floats) -> None:
        """Write each galaxy's magnitude to `out`. `second` marks the second population."""
        level = _levels(len(out), rng)
        self.quantiles.take(level + second * np.uint16(_LEVELS), out=out, mode="wrap")
        tail = np.flatnonzero(level < _TAIL)
        for population, ln_brighter in enumerate(self.ln_brighter):
            rows = tail[second[tail] == population]
            ln_share = np.log(_TAIL / _LEVELS) - rng.standard_exponential(len(rows))
            out[rows] = np.interp(ln_share, ln_brighter, self.abs_mag)

    def ln_share_brighter(self, population: int, abs_mag: Floats) -> Floats:
        """ln of the share of a population's galaxies that are brighter than `abs_mag`."""
        return np.asarray(np.interp(abs_mag, self.abs_mag, self.ln_brighter[population]))

    def draw_brighter(self, population: int, faintest: Floats, rng: np.random.Generator) -> Floats:
        """A magnitude for each galaxy of a population, which is brighter than its `faintest`."""
        ln_share = self.ln_share_brighter(population, faintest)
        ln_share -= rng.standard_exponential(len(faintest))
        return np.asarray(np.interp(ln_share, self.ln_brighter[population], self.abs_mag))


def populate(
    edges: Floats, expected: Floats, magnitudes: Magnitudes, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """A Poisson sample of galaxies: their redshifts, increasing, and absolute magnitudes.

    `expected` holds the positive mean counts of one or two populations between the redshifts
    `edges`, shaped (population, cell). Galaxies are uniform in redshift within a cell.

    Along the cumulative expected count, the galaxies are a Poisson process of unit rate. That
    axis is cut into equal blocks. The n galaxies of a block lie at the partial sums of n + 1
    exponential gaps, scaled to fill it, and are mapped to redshift cell by cell.
    """
    total = expected.sum(axis=0)
    cumulative = np.append(0.0, np.cumsum(total))
    blocks = int(cumulative[-1] // _BLOCK) + 1
    bounds = np.append(0, np.cumsum(rng.poisson(cumulative[-1] / blocks, blocks)))
    position = cumulative / cumulative[-1] * blocks
    slope = np.diff(edges) / np.diff(position)
    last_level_of_first = (np.rint(expected[0] / total * 2**16).clip(1) - 1).astype(np.uint16)

    z, abs_mag = np.empty((2, bounds[-1]))  # one allocation takes fewer page faults than two
    for block, (start, stop) in enumerate(pairwise(bounds.tolist())):
        size = stop - start
        sums = _GAPS.take(_levels(size + 1, rng), mode="wrap")
        sums.cumsum(out=sums)
        length = float(sums[-1])

        cells = slice(position.searchsorted(block, "right") - 1, position.searchsorted(block + 1))
        lower = (position[cells] - block) * length
        scale = slope[cells] / length
        out = z[start:stop]
        out[:] = sums[:-1]
        counts = np.diff(out.searchsorted(lower), append=size)
        out *= scale.repeat(counts)
        out += (edges[cells] - lower * scale).repeat(counts)

        second = _levels(size, rng, 2**16) > last_level_of_first[cells].repeat(counts)
        magnitudes.draw(second, rng, abs_mag[start:stop])
    return z, abs_mag
