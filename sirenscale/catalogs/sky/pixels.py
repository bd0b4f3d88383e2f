"""Chooses HEALPix pixels at random among those wholly inside a footprint."""

import logging
import math

import healpy as hp
import numpy as np

from sirenscale.catalogs.request import MAX_PIXEL_AREA, Pixels
from sirenscale.catalogs.sky.footprint import CountedFootprint
from sirenscale.catalogs.sky.positions import SkyPositions, pixel_area
from sirenscale.errors import InputError
from sirenscale.numerics.arrays import Ints, batches

logger = logging.getLogger(__name__)

#: In square degrees. Of such pixels, the sky holds 41 million.
_MIN_AREA = 0.001


class PixelSearch:
    """The seed gives every pixel of the sky a random rank, and those of low rank are chosen."""

    def __init__(self, region: Pixels) -> None:
        if not _MIN_AREA <= region.area_deg2 <= MAX_PIXEL_AREA:
            raise InputError(
                f"los '{region.name}': area_deg2 = {region.area_deg2:g} is no size for a HEALPix "
                f"pixel. Give {_MIN_AREA} to {MAX_PIXEL_AREA}, or use a cone."
            )
        # Outside NESTED order, nside need not be a power of two.
        self.region, self.nside = region, round(math.sqrt(pixel_area(1) / region.area_deg2))
        self.area_deg2 = pixel_area(self.nside)
        self._occupied = np.zeros(hp.nside2npix(self.nside), bool)
        self._ranks = np.random.default_rng(region.seed).random(len(self._occupied), np.float32)
        #: The pixels whose rows are kept, which are all those met so far up to this rank.
        self._kept, self._last_rank = np.empty(0, np.intp), np.float32(1)

    def find(self, positions: SkyPositions) -> tuple[Ints, Ints, Ints]:
        """The rows in the likely pixels, grouped by pixel; those pixels; and where each starts."""
        pixels = positions.pixels(self.nside)
        self._occupied[pixels] = True
        rows = np.flatnonzero(self._ranks.take(pixels) <= self._last_rank)
        # NumPy sorts small integers many times faster than large ones.
        pixels = pixels.take(rows).astype(np.min_scalar_type(len(self._ranks)))
        order = pixels.argsort(stable=True)
        pixels = pixels.take(order)
        starts = np.flatnonzero(np.append(len(rows) > 0, pixels[1:] != pixels[:-1]))
        pixels = pixels[starts].astype(np.intp)
        self._kept = np.union1d(self._kept, pixels)
        # So many pixels are enough unless a third or more of them lie on the footprint's edge.
        if len(self._kept) > (enough := self.region.count * 3 // 2 + 50):
            self._kept = self._kept[self._ranks[self._kept].argsort()[:enough]]
            self._last_rank = self._ranks[self._kept[-1]]
        return rows.take(order), pixels, starts

    def aim_at_missed(self, chosen: Ints) -> bool:
        """Whether rows of the chosen pixels were passed over. If so, `find` will now keep them."""
        if missed := bool(self._ranks[chosen].max() > self._last_rank):
            self._ranks[:], self._ranks[chosen] = 1, 0
            self._kept, self._last_rank = chosen, np.float32(0)
        return missed

    def choose(self, footprint: CountedFootprint) -> Ints:
        """The pixels, in the order of their labels. Those that touch the edge come last."""
        name, count = self.region.name, self.region.count
        size = f"{self.area_deg2:.4g} deg² (nside {self.nside})"
        footprint = footprint.suited_to(self.area_deg2)
        candidates = np.flatnonzero(self._occupied)
        candidates = candidates[self._ranks[candidates].argsort(stable=True)]
        chosen = np.empty(0, np.intp)
        for test in (footprint.clear_of_edge, footprint.up_to_edge):
            for part in batches(len(candidates), max(count, 256)):
                chosen = np.append(chosen, candidates[part][test(self.nside, candidates[part])])
                if len(chosen) >= count:
                    logger.info("%s: %d HEALPix pixel(s) of %s", name, count, size)
                    return chosen[:count]
            candidates = candidates[~np.isin(candidates, chosen)]
        fix = f"Lower count to {len(chosen)}, or" if len(chosen) else "Use a cone, or"
        raise InputError(
            f"los '{name}' asks for {count:,} pixels of {size}, but only {len(chosen):,} of the "
            f"{self._occupied.sum():,} that hold galaxies lie wholly inside the catalogue's "
            f"footprint. {fix} lower area_deg2."
        )
