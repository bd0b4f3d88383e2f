"""Finds the galaxies in cones, and the area that they were found on."""

import logging
from collections.abc import Sequence

import healpy as hp
import numpy as np

from sirenscale.catalogs.request import Cone
from sirenscale.catalogs.sky.footprint import CountedFootprint
from sirenscale.catalogs.sky.positions import SkyPositions, cells_in_cone
from sirenscale.numerics.arrays import Floats, Ints
from sirenscale.physics.cosmology import STERADIAN_PER_DEG2

logger = logging.getLogger(__name__)

#: Cells of half a degree rule out most rows, and a map of them fits in the processor's cache.
_SEARCH_NSIDE = 128


class ConeSearch:
    def __init__(self, cones: Sequence[Cone]) -> None:
        self._discs = [_disc(cone) for cone in cones]
        self._near = np.zeros(hp.nside2npix(_SEARCH_NSIDE), bool)
        for disc in self._discs:
            self._near[cells_in_cone(_SEARCH_NSIDE, *disc, inclusive=True)] = True

    def find(self, positions: SkyPositions) -> tuple[Ints, Ints, Ints]:
        """The rows in the cones, grouped by cone; the cones' numbers; and where each starts."""
        # The rows near any cone are sorted by latitude, so each cone tests only a band of them.
        rows = np.flatnonzero(self._near[positions.cells(_SEARCH_NSIDE)])
        rows = rows[np.argsort(positions.theta[rows])]
        theta, found = positions.theta[rows], []
        points = hp.ang2vec(theta, positions.phi[rows]).reshape(-1, 3)
        for centre, radius in self._discs:
            middle = np.arctan2(np.hypot(*centre[:2]), centre[2])  # The centre's colatitude
            band = slice(*np.searchsorted(theta, [middle - radius, middle + radius + 1e-12]))
            chord = np.linalg.norm(points[band] - centre, axis=1)
            found.append(np.sort(rows[band][chord <= 2 * np.sin(radius / 2)]))
        return np.concatenate(found), np.arange(len(found)), np.cumsum([0, *map(len, found[:-1])])


def covered_area(cone: Cone, footprint: CountedFootprint) -> float:
    """The part of the cone's area that lies inside the footprint, in square degrees."""
    centre, radius = _disc(cone)
    area = float(4 * np.pi * np.sin(radius / 2) ** 2 / STERADIAN_PER_DEG2)
    share = footprint.suited_to(area).share_of_cone(centre, radius)
    if share is None:
        doubt = "may reach past the catalogue's footprint, but its galaxies are too few to tell"
        logger.warning("%s: the cone %s. Its area is taken as %.4g deg².", cone.name, doubt, area)
        return area
    if share < 1:
        fact = f"reaches past the catalogue's footprint, which covers {share * area:.3g} deg² of it"
        logger.warning("%s: the cone %s. That is taken as its area.", cone.name, fact)
    return share * area


def _disc(cone: Cone) -> tuple[Floats, float]:
    """The centre as a unit vector, and the radius in radians."""
    return hp.ang2vec(cone.ra, cone.dec, lonlat=True), float(np.radians(cone.radius_deg))
