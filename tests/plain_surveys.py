"""Catalogues, events' discs, and the sums over them done plainly."""

import healpy as hp
import numpy as np
from astropy.cosmology import FlatLambdaCDM
from scipy.interpolate import BSpline

from sirenscale.inference.observing_run.host_density import Discs

_SPLINE = BSpline.basis_element(np.arange(-2, 3), extrapolate=False)


def ln_distance(z, Om0=0.25):
    return np.log(100 * FlatLambdaCDM(H0=100, Om0=Om0).luminosity_distance(z).value)


def on_nodes(x, weight, level, first, length):
    offsets = x / (0.1 / 2**level) - np.arange(first, first + length)[:, None]
    return np.nan_to_num(_SPLINE(offsets)) @ weight


def disc_around(ra, dec, order, rng):
    """About 50 pixels in a random order, each with a random factor."""
    radius = min(4 * hp.nside2resol(2**order), np.pi)
    pixels = hp.query_disc(2**order, hp.ang2vec(ra, dec, lonlat=True), radius, nest=True)
    pixels = rng.permutation(pixels)
    return Discs(np.array([order]), np.array([0, len(pixels)]), pixels, rng.random(len(pixels)))


def factors_at(disc, ra, dec):
    pixels = hp.ang2pix(2 ** disc.order[0], ra, dec, nest=True, lonlat=True)
    factors = dict(zip(disc.pixels, disc.factor, strict=True))
    return np.array([factors.get(pixel, 0.0) for pixel in pixels])


def towards(density, disc, level, first, length):
    return density.towards(disc, *map(np.array, ([0], [level], [first], [0, length])))
