"""Catalogues, events and studies for the tests."""

import direct
import numpy as np
from scipy.special import ndtr, ndtri
from scipy.stats import kstest

import sirenscale as ss

H0 = np.linspace(40, 120, 161)


def volume_limited(rng, size, z_max=0.6):
    return z_max * rng.random(size) ** (1 / 3)


def detections(rng, z, w, n_gw, sigma_dl, threshold, H0_true=70):
    d = direct.distance(z) / H0_true
    detected = ndtr((threshold / d - 1) / sigma_dl)
    host = rng.choice(len(z), n_gw, p=w * detected / np.sum(w * detected))
    noise = ndtri(rng.random(n_gw) * detected[host])
    return np.minimum(d[host] * (1 + sigma_dl * noise), threshold)


def around_peak(log_likelihood, points=41):
    """A grid that spans the posterior and resolves it, however narrow it is."""
    grid = H0
    for _ in range(2):
        values = log_likelihood(grid)
        high = np.flatnonzero(values > values.max() - 15)
        grid = np.linspace(
            grid[max(high[0] - 1, 0)], grid[min(high[-1] + 1, len(grid) - 1)], points
        )
    return grid


def run(study, folder):
    return ss.run(study, folder / "store.zarr", workers=1, progress=False).load()


def uniformity(ranks):
    """The p-value of the Kolmogorov-Smirnov test."""
    return kstest(np.ravel(ranks), "uniform").pvalue
