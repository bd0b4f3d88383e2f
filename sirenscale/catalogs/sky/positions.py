"""Positions on the sky, and the HEALPix pixels that hold them.

HEALPix divides the sky into 12 faces, and each face into nside × nside pixels. One call of
`ang2pix`, the slowest step of a cut, finds a position on its face to 0.4 milliarcseconds. Its
pixel at any nside then follows by integer arithmetic.
"""

import healpy as hp
import numpy as np

from sirenscale.numerics.arrays import Floats, Ints

_BITS = 29  # The largest nside that HEALPix allows is 2**29.


def pixel_area(nside: int) -> float:
    """The area of one pixel, in square degrees."""
    return float(hp.nside2pixarea(nside, degrees=True))


def cells_in_cone(nside: int, unit_vector: Floats, radians: float, inclusive: bool) -> Ints:
    """In NESTED order. healpy's own search in that order misses cells in cones wider than 140°."""
    return np.asarray(hp.ring2nest(nside, hp.query_disc(nside, unit_vector, radians, inclusive)))


class SkyPositions:
    def __init__(self, ra: Floats, dec: Floats) -> None:
        """`ra` and `dec` are in degrees. The colatitude `theta` and `phi` are in radians."""
        self.theta, self.phi = (90 - dec) * (np.pi / 180), ra * (np.pi / 180)
        self._nested: Ints = hp.ang2pix(2**_BITS, self.theta, self.phi, nest=True)

    def cells(self, nside: int) -> Ints:
        """Pixel numbers in NESTED order, for an nside that is a power of two."""
        halvings = _BITS - int(np.log2(nside))
        return self._nested >> (2 * halvings)  # Each merges four cells, which takes two bits.

    def pixels(self, nside: int) -> Ints:
        """Pixel numbers for any nside, as flat indices into an array with axes (face, x, y)."""
        x, y, pixels = hp.pix2xyf(2**_BITS, self._nested, nest=True)
        for coordinate in (x, y):  # Arithmetic in place is about twice as fast.
            coordinate *= nside
            coordinate >>= _BITS
            pixels *= nside
            pixels += coordinate
        return np.asarray(pixels)
