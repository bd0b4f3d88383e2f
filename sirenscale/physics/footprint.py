"""Directions on the sky, and the part of the sky that a survey covers.

A direction is the number of its HEALPix pixel at order 13, in NESTED numbering. Those pixels are
26 arcseconds wide, and no event is localised on finer ones. In this numbering, a pixel of a lower
order is a run of consecutive directions, and so any patch of sky is a list of such runs.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from sirenscale.numerics.arrays import Floats, Ints
from sirenscale.physics.cosmology import STERADIAN_PER_DEG2

FINEST_ORDER = 13
DIRECTIONS = 12 * 4**FINEST_ORDER
SKY_DEG2: float = 4 * np.pi / STERADIAN_PER_DEG2

#: The column of `Galaxies` that holds their directions.
DIRECTION = "(direction)"

Directions = NDArray[np.int32]

# A cap is built from at least this many pixels, so that its edge is round to 1% of its radius.
_PIXELS_IN_CAP = 20_000
# A catalogue's footprint is judged on pixels whose median holds this many galaxies. A hole is nine
# empty pixels in a square, which chance then gives with a probability of e^-27.
_GALAXIES_IN_PIXEL = 3
# It is judged on at most this many pixels, which bounds the time at about a second.
_MOST_PIXELS = 500_000


def directions_at(ra: Floats, dec: Floats) -> Directions:
    """The directions of positions that are given in degrees."""
    import healpy as hp

    return np.asarray(hp.ang2pix(2**FINEST_ORDER, ra, dec, nest=True, lonlat=True), np.int32)


def positions_of(directions: Directions) -> tuple[Floats, Floats]:
    """The right ascension and declination of directions, in degrees."""
    import healpy as hp

    ra, dec = hp.pix2ang(2**FINEST_ORDER, directions, nest=True, lonlat=True)
    return ra, dec


def shift_to(order: int) -> int:
    """`direction >> shift_to(order)` is the pixel of that order which holds the direction."""
    return 2 * (FINEST_ORDER - order)


@dataclass(frozen=True)
class Cap:
    """A round patch of sky, whose centre is given in degrees."""

    ra: float
    dec: float
    area_deg2: float

    @property
    def centre(self) -> Floats:
        """The centre as a unit vector."""
        ra, dec = np.radians([self.ra, self.dec])
        return np.array([np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), np.sin(dec)])

    @property
    def radius(self) -> float:
        """The radius in radians."""
        return float(2 * np.arcsin(np.sqrt(min(self.area_deg2 / SKY_DEG2, 1))))


@dataclass(frozen=True, eq=False)
class Footprint:
    """The directions from `bounds[0]` up to `bounds[1]`, from `bounds[2]` up to `bounds[3]`, ..."""

    bounds: Ints

    @classmethod
    def of_pixels(cls, order: int, pixels: Ints) -> Self:
        """From NESTED pixels of one order, which are sorted and distinct."""
        pixels = np.asarray(pixels, np.intp)
        starts = pixels[np.diff(pixels, prepend=-2) > 1]
        stops = pixels[np.diff(pixels, append=DIRECTIONS + 1) > 1] + 1
        return cls(np.column_stack([starts, stops]).ravel() << shift_to(order))

    @classmethod
    def of_cap(cls, cap: Cap) -> Self:
        """The pixels nearest to the cap's centre that make up its area."""
        import healpy as hp

        share = min(cap.area_deg2 / SKY_DEG2, 1)
        order = min(int(np.ceil(np.log2(_PIXELS_IN_CAP / (12 * share)) / 2)), FINEST_ORDER)
        radius = min(cap.radius + 2 * hp.max_pixrad(2**order), np.pi)
        # With nest=True, healpy 1.20 loses pixels of discs that are wider than about 140°.
        pixels = hp.ring2nest(2**order, hp.query_disc(2**order, cap.centre, radius))
        nearness = cap.centre @ np.array(hp.pix2vec(2**order, pixels, nest=True))
        # Pixels that are equally far must be taken in the same order on every machine.
        by_distance = np.argsort(-nearness.round(13), stable=True)
        count = max(round(share * 12 * 4**order), 1)
        return cls.of_pixels(order, np.sort(pixels[by_distance[:count]]))

    @classmethod
    def around(cls, directions: Directions) -> Self:
        """The footprint of a catalogue, judged from the directions of one or more galaxies.

        Pixels are merged until most hold a few galaxies. The empty ones that lie among occupied
        ones are then filled in, by growing the footprint by one pixel and shrinking it again.
        """
        order = FINEST_ORDER
        pixels, counts = np.unique(directions.astype(np.intp), return_counts=True)
        while order and (len(pixels) > _MOST_PIXELS or np.median(counts) < _GALAXIES_IN_PIXEL):
            order, pixels = order - 1, pixels >> 2
            firsts = np.flatnonzero(np.diff(pixels, prepend=-1))
            pixels, counts = pixels[firsts], np.add.reduceat(counts, firsts)
        # Asked for counts, NumPy sorts, which for millions of pixels is faster than its hashing.
        grown, _ = np.unique(np.append(pixels, _neighbours(order, pixels)), return_counts=True)
        surrounded = np.isin(_neighbours(order, grown), grown).all(axis=0)
        return cls.of_pixels(order, grown[surrounded])

    @cached_property
    def covered_below(self) -> Ints:
        """For each of `bounds`, how many of the footprint's directions come before it."""
        lengths = np.diff(self.bounds, prepend=0)
        lengths[::2] = 0
        return np.cumsum(lengths)

    @property
    def size(self) -> int:
        """The number of directions in the footprint."""
        return int(self.covered_below[-1]) if len(self.bounds) else 0

    @property
    def sky_fraction(self) -> float:
        return float(self.size / DIRECTIONS)

    @property
    def area_deg2(self) -> float:
        return self.sky_fraction * SKY_DEG2

    def __invert__(self) -> Self:
        """The rest of the sky."""
        return type(self)(np.setxor1d(self.bounds, [0, DIRECTIONS]))

    def __and__(self, other: Self) -> Self:
        """The sky that both footprints cover."""
        edges = np.union1d(self.bounds, other.bounds)
        inside = self.contains(edges) & other.contains(edges)
        return type(self)(edges[np.diff(inside, prepend=False)])

    def contains(self, directions: Directions | Ints) -> NDArray[np.bool_]:
        return np.asarray(self.bounds.searchsorted(directions, "right") & 1, bool)

    def share_of(self, order: int | Ints, pixels: Ints) -> Floats:
        """How much of each pixel the footprint covers, from 0 to 1."""
        length = 4 ** (FINEST_ORDER - order)
        first, last = (
            np.interp((pixels + end) * length, self.bounds, self.covered_below) for end in (0, 1)
        )
        return np.asarray((last - first) / length)

    def draw(self, uniform: Floats) -> Directions:
        """Directions that are evenly spread over the footprint, from numbers in [0, 1)."""
        place = (uniform * self.size).astype(np.intp)
        before = self.covered_below[::2]
        run = before.searchsorted(place, "right") - 1
        return np.asarray(self.bounds[::2][run] + place - before[run], np.int32)


WHOLE_SKY = Footprint(np.array([0, DIRECTIONS]))


def _neighbours(order: int, pixels: Ints) -> Ints:
    """The eight neighbours (8, pixel). The few pixels that have seven are their own eighth."""
    import healpy as hp

    neighbours = hp.get_all_neighbours(2**order, pixels, nest=True)
    return np.asarray(np.where(neighbours < 0, pixels, neighbours))
