"""The likelihood as the papers write it: a sum over every event, galaxy and H0.

It shares no code with the package, and takes its cosmology from astropy.
"""

from functools import cache

import numpy as np
from astropy.cosmology import FlatwCDM
from scipy.integrate import cumulative_trapezoid
from scipy.interpolate import CubicSpline
from scipy.special import log_ndtr, logsumexp


@cache
def _tables(Om0, w0=-1):
    z, cosmology = np.geomspace(1e-8, 60, 3000), FlatwCDM(100, Om0, w0=w0)
    distance = 100 * cosmology.luminosity_distance(z).value
    volume = cosmology.differential_comoving_volume(z).value
    return CubicSpline(np.log(z), np.log(distance)), CubicSpline(np.log(z), np.log(volume))


def distance(z, Om0=0.25, w0=-1, Xi0=1):
    """H0 × the luminosity distance of gravitational waves, in km/s."""
    return np.exp(_tables(Om0, w0)[0](np.log(z))) * (Xi0 + (1 - Xi0) / (1 + z) ** 1.91)


def volume(z, Om0=0.25):
    """dVc / dz dΩ in (Mpc/h)³."""
    return np.exp(_tables(Om0)[1](np.log(z)))


def psi(z, gamma=1.82):
    return (1 + z) ** (gamma - 1) / (1 + (z / 2) ** 3.82)


def luminosity(abs_mag):
    return 10 ** (-0.4 * (abs_mag + 20.44))


def terms(dl, H0, z, w, sigma_dl, threshold, selection="exact", gw_likelihood="exact", **cosmology):
    """ln of the product of numerators, and ln of one denominator, at each H0."""
    D, log_w = distance(z[w > 0], **cosmology), np.log(w[w > 0])
    numerator, denominator = np.empty((2, len(H0)))
    for k, hubble in enumerate(H0):
        d = D / hubble
        logs = np.square(np.divide.outer(dl, d) - 1) / (-2 * sigma_dl**2)
        logs += log_w - np.log(d) * (gw_likelihood == "exact")
        top = logs.max(axis=1, keepdims=True)
        numerator[k] = top.sum() + np.log(np.exp(np.maximum(logs - top, -200)).sum(axis=1)).sum()
        if selection == "step":
            denominator[k] = logsumexp(log_w[d < threshold])
        else:
            denominator[k] = logsumexp(log_w + log_ndtr((threshold / d - 1) / sigma_dl))
    return numerator, denominator


def log_likelihood(dl, H0, z, w=None, sigma_dl=0.2, threshold=1550, **analysis):
    w = np.ones(len(z)) if w is None else w
    numerator, denominator = terms(dl, H0, z, w, sigma_dl, threshold, **analysis)
    return numerator - len(dl) * denominator


def width(z, sigma, scaling):
    return {
        "gair": np.minimum(0.013 * (1 + z) ** 3, 0.015),
        "1+z": sigma * (1 + z),
        "z": sigma * z,
        "constant": sigma + 0 * z,
    }[scaling]


def cells(edges):
    """The nodes and weights of the two-point Gauss rule between edges."""
    middle, half = (edges[1:] + edges[:-1]) / 2, np.diff(edges) / 2
    return (middle[:, None] + np.outer(half, [-(3**-0.5), 3**-0.5])).ravel(), np.repeat(half, 2)


def redshift_grid(sigma_dl, sigma=0.2, scaling="1+z", top=20.0, breaks=()):
    """Three nodes or more to each error's width, with cell edges at the `breaks`."""
    edges = [1e-5]
    while edges[-1] < top:
        step = min(width(edges[-1], sigma, scaling), 0.7 * min(sigma_dl, 0.2) * edges[-1])
        edges.append(edges[-1] + 0.6 * step)
    return cells(np.union1d(edges, [z for z in breaks if 1e-5 < z < top]))


def smoothed(grid, observed, w, sigma, scaling, outlier_fraction=0, bias=0, depth=None, prior=None):
    """Σ w p(z | observed) dz on a grid, with a kernel for each galaxy.

    `prior` has the shape (z,) or (galaxy, z). By default it is uniform in comoving volume.
    """
    z, dz = grid
    priors = np.broadcast_to((volume(z) if prior is None else prior) * dz, (len(w), len(z)))
    spread, total = width(z, sigma, scaling), np.zeros(len(z))
    for start in range(0, len(w), 500):
        own, prior = observed[start : start + 500, None] - bias, priors[start : start + 500]
        residual = ((own - z) / spread) ** 2
        kernel = np.exp(-np.minimum(residual, 400) / 2) / (np.sqrt(2 * np.pi) * spread)
        kernel *= (1 - outlier_fraction) * (residual < 144)
        if outlier_fraction:
            stray = volume(np.clip(own, 1e-8, None)) * (own > 0) * (own <= depth)
            kernel += outlier_fraction * stray * (z < depth) / (volume(z) * dz)[z < depth].sum()
        kernel *= prior
        evidence = kernel.sum(axis=1)
        total += (w[start : start + 500] / np.where(evidence > 0, evidence, np.inf)) @ kernel
    return total


def cdf(log_density, H0):
    running = cumulative_trapezoid(np.exp(log_density - np.max(log_density)), H0, initial=0)
    return running / running[-1]


def cdf_error(one, other, H0):
    return np.abs(cdf(np.asarray(one, float), H0) - cdf(np.asarray(other, float), H0)).max()


def rejection_loop(z, w, H0, n_gw, sigma_dl, threshold, rng, Om0=0.25):
    """Observed distances and host numbers, as in Perna et al. 2025, Sect. 3.2."""
    d, found, hosts = distance(z, Om0) / H0, [], []
    while sum(map(len, found)) < n_gw:
        host = rng.choice(len(z), 200_000, p=w / w.sum())
        observed = d[host] * (1 + sigma_dl * rng.standard_normal(len(host)))
        found.append(observed[observed < threshold])
        hosts.append(host[observed < threshold])
    return np.concatenate(found)[:n_gw], np.concatenate(hosts)[:n_gw]
