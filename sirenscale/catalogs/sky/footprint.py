"""The part of the sky that a catalogue covers, judged from its galaxies alone.

Galaxies are counted in HEALPix cells, which must be large enough for an empty one to mean that
nobody looked there. The footprint's edge may still cross an occupied cell, but not an "inner" cell,
whose eight neighbours are occupied too.
"""

import math
from dataclasses import dataclass
from functools import cached_property, partial

import healpy as hp
import numpy as np
from numpy.typing import NDArray

from sirenscale.catalogs.sky.positions import cells_in_cone, pixel_area
from sirenscale.numerics.arrays import Floats, Ints, batches

#: The finest cells are 3.4 arcminutes wide.
FINEST_NSIDE = 1024

#: Cells are too small if the median one holds fewer galaxies: chance empties one in e¹² = 160,000.
_MIN_MEDIAN = 12
#: They are also too small if this share of the inner ones is nearly empty, as in cosmic voids.
_MAX_NEARLY_EMPTY = 5e-4
#: A region is judged on the coarsest cells of which it holds this many, about 30 across.
_ENOUGH_CELLS = 1000
#: If a region holds this many cells, an edge that empties none of them cuts off 1% at most.
_CELLS_TO_TOUCH = 256
#: So many cells or points are handled at once, which takes some tens of megabytes.
_CHUNK = 2**19


@dataclass(frozen=True, eq=False)
class CountedFootprint:
    """The number of galaxies in each nested cell of the sky."""

    counts: NDArray[np.uint32]

    @property
    def nside(self) -> int:
        return int(hp.npix2nside(len(self.counts)))

    def suited_to(self, area_deg2: float) -> "CountedFootprint":
        """The same footprint, with cells of the right size to judge a region of this area."""
        too_fine = area_deg2 / pixel_area(self.nside) >= 4 * _ENOUGH_CELLS or self._too_sparse
        return self._coarser.suited_to(area_deg2) if too_fine and self.nside > 1 else self

    def clear_of_edge(self, nside: int, pixels: Ints) -> NDArray[np.bool_]:
        """Which pixels lie wholly in inner cells."""
        return self._lie_in(self._inner, nside, pixels, corners=True)

    def up_to_edge(self, nside: int, pixels: Ints) -> NDArray[np.bool_]:
        """Which pixels are covered, although they may touch the edge, as in an octant's corner."""
        if pixel_area(nside) < _CELLS_TO_TOUCH * pixel_area(self.nside):
            return np.zeros(len(pixels), bool)
        return self._lie_in(self.counts > 0, nside, pixels, corners=False)

    def share_of_cone(self, unit_vector: Floats, radians: float) -> float | None:
        """The covered share of a cone, or None if the cells are too large to tell."""
        disc = partial(cells_in_cone, self.nside, unit_vector, radians)
        if self._inner[disc(inclusive=True)].all():
            return 1.0
        cells = disc(inclusive=False)
        counts, inner = self.counts[cells], self._inner[cells]
        if counts.all():
            return 1.0 if len(cells) >= _CELLS_TO_TOUCH else None
        if not inner.any():
            return None
        # Cells on the edge count for the area that their galaxies would fill further in.
        return min(float(counts.sum() / counts[inner].mean() / len(cells)), 1.0)

    @cached_property
    def _coarser(self) -> "CountedFootprint":
        counts = self.counts  # In NESTED order, four cells in a row make one of the next size.
        return CountedFootprint(counts[0::4] + counts[1::4] + counts[2::4] + counts[3::4])

    @cached_property
    def _inner(self) -> NDArray[np.bool_]:
        occupied = np.append(self.counts > 0, True)  # -1 is the neighbour that a few cells lack.
        inner = np.zeros(len(self.counts), bool)
        for part in batches(len(inner), _CHUNK):
            cells = part.start + np.flatnonzero(self.counts[part])
            if len(cells):
                inner[cells] = occupied[hp.get_all_neighbours(self.nside, cells, nest=True)].all(0)
        return inner

    @cached_property
    def _too_sparse(self) -> bool:
        if np.median(self.counts[self.counts > 0]) < _MIN_MEDIAN:
            return True
        inner = self.counts[self._inner]
        return bool(np.count_nonzero(inner <= 2) > 4 + _MAX_NEARLY_EMPTY * len(inner))

    def _lie_in(
        self, cells: NDArray[np.bool_], nside: int, pixels: Ints, corners: bool
    ) -> NDArray[np.bool_]:
        """Which pixels lie wholly in the marked cells, judged at two points to a cell's width."""
        parts = max(math.ceil(2 * self.nside / nside), 3)
        dx, dy = np.indices((parts, parts)).reshape(2, -1, 1)
        found = []
        for chunk in np.array_split(pixels, len(pixels) * parts**2 // _CHUNK + 1):
            face, x, y = np.unravel_index(chunk, (12, nside, nside))
            probes = hp.xyf2pix(nside * parts, x * parts + dx, y * parts + dy, face)
            points = np.array(hp.pix2vec(nside * parts, probes))
            if corners:
                ends = hp.boundaries(nside, hp.xyf2pix(nside, x, y, face)).reshape(-1, 3, 4)
                points = np.concatenate([points, ends.transpose(1, 2, 0)], axis=1)
            found.append(cells[hp.vec2pix(self.nside, *points, nest=True)].all(axis=0))
        return np.concatenate(found)
