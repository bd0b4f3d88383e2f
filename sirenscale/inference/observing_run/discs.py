"""The HEALPix pixels in which each event's host may lie."""

import math

import healpy
import numpy as np
from numba import njit

from sirenscale.inference.observing_run.host_density import Discs
from sirenscale.numerics.arrays import Floats, Ints
from sirenscale.physics.snr_detector import SKY_CUT, concentration, pixel_order

# A disc covers at most 32 × 8 / ln 10 = 111 pixel areas. This leaves room for its ragged edge.
_MOST_PIXELS = 192


def discs_around(ra: Floats, dec: Floats, area_deg2: Floats) -> Discs:
    """For events observed at these positions, in degrees, and with these 90% areas."""
    order = pixel_order(area_deg2)
    starts, pixels, factor = _ring_pixels(
        2**order, np.radians(90 - dec), np.radians(ra), concentration(area_deg2)
    )
    nested = healpy.ring2nest(np.repeat(2**order, np.diff(starts)), pixels)
    return Discs(order, starts, np.asarray(nested, np.intp), factor)


@njit(cache=True)
def _ring_pixels(
    nsides: Ints, colatitudes: Floats, longitudes: Floats, kappas: Floats
) -> tuple[Ints, Ints, Floats]:
    """The pixels within each disc in the RING scheme, with exp(-κ (1 - cos γ)) at their centres.

    This is `healpy.query_disc` for many discs. A Python loop over that function would cost more
    than all the rest of the likelihood.
    """
    starts = np.zeros(len(nsides) + 1, np.intp)
    pixels = np.empty(_MOST_PIXELS * len(nsides), np.intp)
    factor = np.empty(len(pixels))
    count = 0
    for event, nside in enumerate(nsides):
        colatitude, longitude, kappa = colatitudes[event], longitudes[event], kappas[event]
        # sin²(γ/2) = sin²(Δ colatitude / 2) + across × sin²(Δ longitude / 2) may reach `limit`.
        limit = SKY_CUT / (2 * kappa)
        radius = 2 * math.asin(math.sqrt(min(limit, 1.0)))
        top = int(_ring_at(nside, max(colatitude - radius, 0.0)))
        bottom = int(_ring_at(nside, min(colatitude + radius, math.pi))) + 1
        for ring in range(max(top, 1), min(bottom, 4 * nside - 1) + 1):
            ring_colatitude, first, length, offset = _ring(nside, ring)
            along = math.sin((ring_colatitude - colatitude) / 2) ** 2
            if along > limit:
                continue
            across = math.sin(ring_colatitude) * math.sin(colatitude)
            spacing = 2 * math.pi / length
            low, high = 0, length - 1
            if along + across > limit:
                half = 2 * math.asin(math.sqrt((limit - along) / across))
                low = math.ceil((longitude - half) / spacing - offset)
                high = min(math.floor((longitude + half) / spacing - offset), low + length - 1)
            for place in range(low, high + 1):
                turn = math.sin(((place + offset) * spacing - longitude) / 2)
                pixels[count] = first + place % length
                factor[count] = math.exp(-2 * kappa * (along + across * turn * turn))
                count += 1
        starts[event + 1] = count
    return starts, pixels[:count], factor[:count]


@njit(cache=True)
def _ring_at(nside: int, colatitude: float) -> float:
    """The number of the ring at a colatitude, with a fraction between rings."""
    height = math.cos(colatitude)
    if height > 2 / 3:
        return nside * math.sqrt(6) * math.sin(colatitude / 2)
    if height < -2 / 3:
        return nside * (4 - math.sqrt(6) * math.cos(colatitude / 2))
    return nside * (2 - 1.5 * height)


@njit(cache=True)
def _ring(nside: int, ring: int) -> tuple[float, int, int, float]:
    """A ring's colatitude, first pixel and number of pixels, and the first's longitude in pixels.

    See Górski et al. 2005, Sect. 4.1.
    """
    from_pole = min(ring, 4 * nside - ring)
    if from_pole >= nside:
        first = 2 * nside * (nside - 1) + 4 * nside * (ring - nside)
        offset = 0.0 if (ring - nside) % 2 else 0.5
        return math.acos((2 * nside - ring) / (1.5 * nside)), first, 4 * nside, offset
    angle = 2 * math.asin(from_pole / (math.sqrt(6) * nside))
    if ring < nside:
        return angle, 2 * ring * (ring - 1), 4 * ring, 0.5
    return math.pi - angle, 12 * nside**2 - 2 * from_pole * (from_pole + 1), 4 * from_pole, 0.5
