"""Finds the galaxies in cones, and the area that they were found on."""

import logging
from collections.abc import Iterator, Sequence

import healpy as hp
import numpy as np

from sirenscale.catalogs.request import Cone
from sirenscale.catalogs.sky.footprint import Footprint
from sirenscale.catalogs.sky.positions import Positions
from sirenscale.numerics.arrays import Floats, Ints
from sirenscale.physics.cosmology import STERADIAN_PER_DEG2

logger = logging.getLogger(__name__)

_SEARCH_NSIDE = 128


class ConeSearch:
    """Finds the rows of a batch that lie in each of some cones."""

    def __init__(self, cones: Sequence[Cone]) -> None:
        self._discs = [_disc(cone) for cone in cones]
        self._near = np.zeros(hp.nside2npix(_SEARCH_NSIDE), bool)
        for disc in self._discs:
            self._near[hp.query_disc(_SEARCH_NSIDE, *disc, inclusive=True, nest=True)] = True

    def __call__(self, positions: Positions) -> Iterator[Ints]:
        """The rows in each cone, in order."""
        # Only the rows near some cone are sorted, and each cone tests only its band of them.
        rows = np.flatnonzero(self._near[positions.cells(_SEARCH_NSIDE)])
        rows = rows[np.argsort(positions.theta[rows])]
        theta = positions.theta[rows]
        points = hp.ang2vec(theta, positions.phi[rows]).reshape(-1, 3)
        for centre, radius in self._discs:
            middle = np.arctan2(np.hypot(*centre[:2]), centre[2])  # The centre's colatitude
            band = slice(*np.searchsorted(theta, [middle - radius, middle + radius + 1e-12]))
            chord = np.linalg.norm(points[band] - centre, axis=1)
            yield np.sort(rows[band][chord <= 2 * np.sin(radius / 2)])


def covered_area(cone: Cone, footprint: Footprint) -> float:
    """In square degrees: the cone's area, less what lies outside the footprint."""
    centre, radius = _disc(cone)
    area = float(4 * np.pi * np.sin(radius / 2) ** 2 / STERADIAN_PER_DEG2)
    share = footprint.suited_to(area).share_of_cone(centre, radius)
    if share is None:
        logger.warning(
            "%s: the cone may reach past the catalogue's footprint, and its galaxies are too few "
            "to tell how far. Its area is taken as the whole %.4g deg².",
            *(cone.name, area),
        )
        return area
    if share < 1:
        logger.warning(
            "%s: the cone reaches past the catalogue's footprint. Its area is taken as the "
            "%.3g deg² that are covered, not %.3g deg².",
            *(cone.name, share * area, area),
        )
    return share * area


def _disc(cone: Cone) -> tuple[Floats, float]:
    """The centre as a unit vector, and the radius in radians."""
    return hp.ang2vec(cone.ra, cone.dec, lonlat=True), float(np.radians(min(cone.radius_deg, 180)))
