"""Positions on the sky, and the HEALPix pixels that hold them.

HEALPix divides the sky into 12 faces, and each face into nside × nside pixels. One call of
`ang2pix`, the slowest step of a cut, finds a position on its face to 0.4 milliarcseconds. Its
pixel at any nside then follows by integer arithmetic.
"""

from functools import cached_property

import healpy as hp
import numpy as np

from sirenscale.numerics.arrays import Floats, Ints

_BITS = 29


def pixel_area(nside: int) -> float:
    """In square degrees."""
    return float(hp.nside2pixarea(nside, degrees=True))


class Positions:
    def __init__(self, ra: Floats, dec: Floats) -> None:
        """From degrees. `theta` and `phi` are healpy's colatitude and longitude, in radians."""
        self.theta, self.phi = (90 - dec) * (np.pi / 180), ra * (np.pi / 180)
        self._nested: Ints = hp.ang2pix(2**_BITS, self.theta, self.phi, nest=True)

    def cells(self, nside: int) -> Ints:
        """Pixel numbers in NESTED order, for a power of two."""
        halvings = _BITS - int(np.log2(nside))
        return self._nested >> (2 * halvings)  # Each merges four cells, which takes two bits.

    def pixels(self, nside: int) -> Ints:
        """Pixel numbers for any nside: flat indices of (face, x, y), which `on_faces` undoes."""
        x, y, face = self._on_faces
        x, y = (x * nside) >> _BITS, (y * nside) >> _BITS
        pixels: Ints = (face * nside + x) * nside + y
        return pixels

    @cached_property
    def _on_faces(self) -> tuple[Ints, Ints, Ints]:
        x, y, face = hp.pix2xyf(2**_BITS, self._nested, nest=True)
        return x, y, face


def on_faces(nside: int, pixels: Ints) -> tuple[Ints, Ints, Ints]:
    """The x, y and face of pixels, as healpy's `xyf2pix` takes them."""
    face, x, y = np.unravel_index(pixels, (12, nside, nside))
    return x, y, face
