"""Sky maps and catalogues for the tests, and the likelihood of a map as a plain sum."""

import healpy as hp
import numpy as np
import pandas as pd
from astropy.cosmology import FlatLambdaCDM
from astropy.table import Table
from scipy.integrate import cumulative_trapezoid
from scipy.stats import norm

_Z = np.geomspace(1e-6, 12, 6000)
_SCALED = FlatLambdaCDM(1, 0.25).luminosity_distance(_Z).value


def scaled_distance(z):
    return np.exp(np.interp(np.log(z), np.log(_Z), np.log(_SCALED)))


def normalisation(mu, sigma):
    """DISTNORM, which is 1 / ∫ d² Normal(d; mu, sigma) over positive d."""
    x = mu / sigma
    return 1 / ((mu**2 + sigma**2) * norm.cdf(x) + mu * sigma * norm.pdf(x))


def blob(distance=150.0, error=0.2, ra=40.0, dec=10.0, radius=12.0):
    """A multi-order map of orders 3 to 5, whose distance changes across the sky."""
    centre = hp.ang2vec(ra, dec, lonlat=True)

    def angle(order, pixel):
        return np.degrees(np.arccos(centre @ np.array(hp.pix2vec(2**order, pixel, nest=True))))

    pixel, orders, pixels = np.arange(768), [], []
    for order, split in ((3, 2.5 * radius), (4, radius), (5, 0)):
        is_split = angle(order, pixel) < split
        orders.append(np.full(np.sum(~is_split), order))
        pixels.append(pixel[~is_split])
        pixel = np.add.outer(4 * pixel[is_split], np.arange(4)).ravel()
    order, pixel = np.concatenate(orders), np.concatenate(pixels)
    away = angle(order, pixel) / radius
    density = np.exp(-0.5 * away**2) * (away < 5)
    mu, sigma = (
        distance * (1.2 - 0.4 * away.clip(0, 2.5) - error * away),
        distance * error * (1 + 0.2 * away),
    )
    return Table(
        {
            "UNIQ": 4 ** (order + 1) + pixel,
            "PROBDENSITY": density / (density @ (np.pi / 3 / 4.0**order)),
            "DISTMU": np.where(away < 5, mu, np.inf),
            "DISTSIGMA": np.where(away < 5, sigma, 1),
            "DISTNORM": np.where(away < 5, normalisation(np.where(away < 5, mu, 1), sigma), 0),
        },
        meta={"ORDERING": "NUNIQ", "COORDSYS": "C"},
    )


def flat(table, ordering="NESTED", order=5):
    """The same map, with all its pixels split to one order."""
    own = (np.log2(table["UNIQ"]) // 2 - 1).astype(int)
    count = 4 ** (order - own)
    by_place = np.argsort((table["UNIQ"] - 4 ** (own + 1)) * count)
    rows = np.repeat(by_place, count[by_place])
    split = table[
        rows[hp.ring2nest(2**order, np.arange(len(rows)))] if ordering == "RING" else rows
    ]
    split["PROB"] = split["PROBDENSITY"] * hp.nside2pixarea(2**order)
    split.meta["ORDERING"] = ordering
    return split["PROB", "DISTMU", "DISTSIGMA", "DISTNORM"]


def saved(table, path, **header):
    table = table.copy()
    table.meta |= {key.replace("_", "-"): value for key, value in header.items()}
    table.write(path, format="fits")
    return str(path)


def galaxies(count, depth=0.08, seed=0):
    """Uniform in Euclidean volume over the whole sky."""
    u = np.random.default_rng(seed).random((3, count))
    dec = np.degrees(np.arcsin(2 * u[2] - 1))
    return pd.DataFrame({"z": depth * np.cbrt(u[0]), "ra": 360 * u[1], "dec": dec})


def plain_numerator(table, H0, z, ra, dec, weight):
    """Σ weight PROBDENSITY DISTNORM Normal(d; DISTMU, DISTSIGMA), host by host."""
    rows = flat(table)[hp.ang2pix(32, ra, dec, nest=True, lonlat=True)]
    height, mu, sigma = (
        np.asarray(own)
        for own in (weight * rows["PROB"] * rows["DISTNORM"], rows["DISTMU"], rows["DISTSIGMA"])
    )
    used = height > 0
    distance = scaled_distance(np.asarray(z)[used])
    return np.array([height[used] @ norm.pdf(distance / own, mu[used], sigma[used]) for own in H0])


def numerator(measured):
    """That of the only event, up to a factor."""
    log_values = (measured["log_likelihood"] + measured["log_selection"]).values.ravel()
    return np.exp(log_values - log_values.max())


def cdf_gap(first, second):
    first, second = cumulative_trapezoid(first), cumulative_trapezoid(second)
    return np.abs(first / first[-1] - second / second[-1]).max()
