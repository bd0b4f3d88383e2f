"""Chooses HEALPix pixels at random among those wholly inside a footprint."""

import logging
import math

import numpy as np
from numpy.typing import NDArray

from sirenscale.catalogs.request import Pixels
from sirenscale.catalogs.sky.footprint import Footprint
from sirenscale.catalogs.sky.positions import pixel_area
from sirenscale.errors import InputError
from sirenscale.numerics.arrays import Ints, batches

logger = logging.getLogger(__name__)

#: In square degrees. The largest pixels, those of nside 1, have 3,438.
_MIN_AREA, _MAX_AREA = 0.001, 5000


def nside_of(region: Pixels) -> int:
    """The nside whose pixels are nearest in size. RING order allows any whole number."""
    if not _MIN_AREA <= region.area_deg2 <= _MAX_AREA:
        raise InputError(
            f"los '{region.name}': area_deg2 = {region.area_deg2:g} is no size for a HEALPix "
            f"pixel. Give {_MIN_AREA} to {_MAX_AREA}, or use a cone."
        )
    return round(math.sqrt(pixel_area(1) / region.area_deg2))


def choose_pixels(region: Pixels, occupied: NDArray[np.bool_], footprint: Footprint) -> Ints:
    """The region's pixels, in the order of its labels.

    The seed ranks all the pixels of the sky, whatever the count. Those that touch the footprint's
    edge come after all that are clear of it.
    """
    nside = nside_of(region)
    area = pixel_area(nside)
    footprint = footprint.suited_to(area)
    candidates = np.flatnonzero(occupied)
    ranks = np.random.default_rng(region.seed).random(len(occupied), np.float32)[candidates]
    candidates = candidates[np.argsort(ranks, kind="stable")]
    chosen = np.empty(0, np.intp)
    step = max(region.count, 256)
    for test in (footprint.clear_of_edge, footprint.up_to_edge):
        for part in batches(len(candidates), step):
            some = candidates[part]
            chosen = np.append(chosen, some[test(nside, some)])
            if len(chosen) >= region.count:
                logger.info(
                    "%s: %d HEALPix pixel(s) of %.4g deg² (nside %d)",
                    *(region.name, region.count, area, nside),
                )
                return chosen[: region.count]
        candidates = candidates[~np.isin(candidates, chosen)]
    fix = f"Lower count to {len(chosen)}, or" if len(chosen) else "Use a cone, or"
    raise InputError(
        f"los '{region.name}' asks for {region.count:,} pixels of {area:.4g} deg² (nside {nside}), "
        f"but only {len(chosen):,} of the {np.count_nonzero(occupied):,} that hold galaxies lie "
        f"wholly inside the catalogue's footprint. {fix} lower area_deg2."
    )
