"""The part of the sky that a catalogue covers, judged from its galaxies alone.

Galaxies are counted in nested HEALPix cells, as small as the density allows: an empty cell must
mean that nobody looked there. An occupied cell may still be cut by the edge, but one whose eight
neighbours are occupied too is not. Those are the inner cells.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import healpy as hp
import numpy as np
from numpy.typing import NDArray

from sirenscale.catalogs.sky.positions import on_faces, pixel_area
from sirenscale.numerics.arrays import Floats, Ints, batches

#: The finest cells are 3.4 arcminutes wide.
FINEST_NSIDE = 1024

#: Cells are too small if the median one holds fewer galaxies, or if this share of the inner ones
#: is nearly empty. The second guards against the voids of a shallow survey.
_MIN_MEDIAN = 12
_MAX_NEARLY_EMPTY = 5e-4
#: A region is judged on the coarsest cells of which it holds this many.
_ENOUGH_CELLS = 1000
#: With this many cells in a region, an edge that empties none of them takes about 1% at most.
_CELLS_TO_TOUCH = 256
#: Cells or probes handled at once, to bound the memory.
_CHUNK = 2**19


@dataclass(frozen=True, eq=False)
class Footprint:
    """The number of galaxies in each nested cell of the sky."""

    counts: NDArray[np.uint32]

    @property
    def nside(self) -> int:
        return int(hp.npix2nside(len(self.counts)))

    def suited_to(self, area_deg2: float) -> "Footprint":
        """At the resolution at which a region of this area is judged."""
        too_fine = area_deg2 / pixel_area(self.nside) >= 4 * _ENOUGH_CELLS or self._too_sparse
        return self._coarser.suited_to(area_deg2) if too_fine and self.nside > 1 else self

    def clear_of_edge(self, nside: int, pixels: Ints) -> NDArray[np.bool_]:
        """Which pixels lie wholly in inner cells."""
        return self._lie_in(self._inner, nside, pixels, corners=True)

    def up_to_edge(self, nside: int, pixels: Ints) -> NDArray[np.bool_]:
        """Which pixels are full, though they may touch the edge, as in an octant's corner."""
        if pixel_area(nside) < _CELLS_TO_TOUCH * pixel_area(self.nside):
            return np.zeros(len(pixels), bool)
        return self._lie_in(self.counts > 0, nside, pixels, corners=False)

    def share_of_cone(self, centre: Floats, radius: float) -> float | None:
        """How much of a cone is covered, or None where the cells are too large to tell.

        `centre` is a unit vector, and `radius` is in radians.
        """
        if self._inner[hp.query_disc(self.nside, centre, radius, inclusive=True, nest=True)].all():
            return 1.0
        cells = hp.query_disc(self.nside, centre, radius, nest=True)
        counts, inner = self.counts[cells], self._inner[cells]
        if counts.all():
            return 1.0 if len(cells) >= _CELLS_TO_TOUCH else None
        if not inner.any():
            return None
        # Cells on the edge count for the area that their galaxies would fill further in.
        return min(float(counts.sum() / counts[inner].mean() / len(cells)), 1.0)

    @cached_property
    def _coarser(self) -> "Footprint":
        counts = self.counts  # In NESTED order, four cells in a row make one of the next size.
        return Footprint(counts[0::4] + counts[1::4] + counts[2::4] + counts[3::4])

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
        """Which pixels lie wholly in the cells that are marked true.

        A pixel is probed at the centres of its sub-pixels, at least two to a cell's width.
        """
        parts = max(math.ceil(2 * self.nside / nside), 3)
        dx, dy = np.indices((parts, parts)).reshape(2, -1, 1)
        found = []
        for chunk in np.array_split(pixels, len(pixels) * parts**2 // _CHUNK + 1):
            x, y, face = on_faces(nside, chunk)
            probes = hp.xyf2pix(nside * parts, x * parts + dx, y * parts + dy, face)
            points = np.array(hp.pix2vec(nside * parts, probes))
            if corners:
                ends = hp.boundaries(nside, hp.xyf2pix(nside, x, y, face)).reshape(-1, 3, 4)
                points = np.concatenate([points, ends.transpose(1, 2, 0)], axis=1)
            found.append(cells[hp.vec2pix(self.nside, *points, nest=True)].all(axis=0))
        return np.concatenate(found)
