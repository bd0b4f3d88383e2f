"""An observing run by plain quadrature and plain rejection. It shares no code with the package."""

from functools import cache

import healpy
import numpy as np
from astropy.cosmology import FlatwCDM
from scipy import integrate, stats
from scipy.interpolate import CubicSpline
from scipy.special import logsumexp, ndtr

O5 = {
    "range_mpc": 500,
    "turnover_mass": 250,
    "sigma_mass": 0.08,
    "sigma_theta": 0.21,
    "area_deg2": 300,
    "area_scatter": 1.5,
}
GWTC3 = {
    "alpha": 3.4,
    "beta": 1.1,
    "m_min": 5.1,
    "m_max": 87,
    "delta_m": 4.8,
    "peak": 34,
    "peak_width": 3.6,
    "peak_fraction": 0.04,
}
BNS = GWTC3 | {"alpha": 0, "beta": 0, "m_min": 1, "m_max": 2, "delta_m": 0.2, "peak_fraction": 0}


def distance(z, H0, Om0=0.25, w0=-1, Xi0=1):
    light = FlatwCDM(100, Om0, w0=w0).luminosity_distance(z).value * 100 / H0
    return light * (Xi0 + (1 - Xi0) / (1 + z) ** 1.91)


def best_snr(mass, d, detector):
    """At the best orientation."""
    horizon = 2.26 * detector["range_mpc"] * (mass / 1.22) ** (5 / 6)
    return 8 * horizon / (1 + (mass / detector["turnover_mass"]) ** 0.8) / d


def taper(m, masses):
    x = (m - masses["m_min"]) / masses["delta_m"]
    with np.errstate(all="ignore"):
        return np.where(x <= 0, 0, np.where(x >= 1, 1, 1 / (1 + np.exp(1 / x + 1 / (x - 1)))))


def primary(m1, masses):
    low, high, alpha = masses["m_min"], masses["m_max"], masses["alpha"]
    density = m1**-alpha / integrate.quad(lambda m: m**-alpha, low, high)[0]
    if share := masses["peak_fraction"]:
        peak = stats.norm(masses["peak"], masses["peak_width"])
        density = (1 - share) * density + share * peak.pdf(m1) / (peak.cdf(high) - peak.cdf(low))
    return density * taper(m1, masses)


def secondary_cdf(masses):
    """Up to a factor."""
    m = np.linspace(masses["m_min"], masses["m_max"], 100_001)
    return m, integrate.cumulative_trapezoid(m ** masses["beta"] * taper(m, masses), m, initial=0)


@cache
def _chirp_table(items):
    """p(chirp mass), from an integral over m1 at fixed chirp mass."""
    masses = dict(items)
    chirp = np.geomspace(masses["m_min"], masses["m_max"], 1500)[:, None] / 2**0.2
    low = chirp * 2**0.2
    m1 = low * (masses["m_max"] / low) ** np.linspace(0, 1, 301) ** 1.5
    m2 = m1.copy()
    for _ in range(25):
        m2 = chirp ** (5 / 3) * (m1 + m2) ** (1 / 3) / m1
    dm2_dchirp = 1 / (chirp * (0.6 / m2 - 0.2 / (m1 + m2)))
    norm = np.interp(m1, *secondary_cdf(masses)) + 1e-300
    joint = primary(m1, masses) * m2 ** masses["beta"] * taper(m2, masses) / norm * dm2_dchirp
    return chirp[:, 0], integrate.trapezoid(joint, m1, axis=1)


def chirp_density(m, masses):
    return np.interp(m, *_chirp_table(tuple(masses.items())))


def nside_of(area_deg2):
    fine = (n for n in 2 ** np.arange(14) if healpy.nside2pixarea(n, True) <= area_deg2 / 8)
    return next(fine, 2**13)


def kappa_of(area_deg2):
    return 2 * np.pi * np.log(10) / np.radians(np.radians(area_deg2))


def pixel_centre(nside, ra, dec):
    return np.array(healpy.pix2vec(nside, healpy.ang2pix(nside, ra, dec, lonlat=True)))


def sky_factor(event, ra, dec):
    centre = pixel_centre(nside_of(event["area_deg2"]), ra, dec)
    chord = centre.T - healpy.ang2vec(event["ra"], event["dec"], lonlat=True)
    exponent = kappa_of(event["area_deg2"]) * (chord**2).sum(axis=1) / 2
    return np.where(exponent <= 8, np.exp(-exponent), 0)


def _log_orientation(event, best, detector):
    """ln ∫ dθ p(θ) p(snr | θ best) p(theta | θ), on nodes around the integrand's peak."""
    error, best = detector["sigma_theta"] * 8 / event["snr"], best[:, None]
    width = (error**-2 + best**2) ** -0.5
    peak = ((event["theta"] / error**2 + event["snr"] * best) * width**2).clip(0, 1)
    low, high = (peak - 7 * width).clip(0, 1), (peak + 7 * width).clip(0, 1)
    nodes, weights = np.polynomial.legendre.leggauss(48)
    theta = low + (high - low) * (nodes + 1) / 2
    exponent = (event["snr"] - theta * best) ** 2 + ((event["theta"] - theta) / error) ** 2
    return logsumexp(-exponent / 2, b=theta * (1 - theta) ** 3 * weights * (high - low), axis=1)


def log_numerator(event, H0, z, weights, detector, masses, **cosmology):
    """`weights` include the sky factor."""
    error = detector["sigma_mass"] * 8 / event["snr"]
    ends = np.outer(1 + z, [masses["m_min"], masses["m_max"]]) / 2**0.2
    ends = np.log(ends / event["chirp_mass"]).clip(-36 * error, 36 * error)
    used = (weights > 0) & (ends[:, 1] > ends[:, 0])
    if not used.any():
        return np.full(len(H0), -np.inf)
    z, weights, ends = z[used, None], weights[used, None], ends[used]
    nodes, shares = np.polynomial.legendre.leggauss(240)
    offset = ends[:, :1] + np.diff(ends) * (nodes + 1) / 2
    mass = event["chirp_mass"] * np.exp(offset)
    prior = (
        weights * chirp_density(mass / (1 + z), masses) * mass / (1 + z) * np.diff(ends) * shares
    )
    log_terms = (np.log(prior + 1e-300) - 0.5 * (offset / error) ** 2).ravel()
    log_best = np.log(best_snr(mass, distance(z, 1, **cosmology), detector)).ravel()

    # The integral over θ is smooth in ln(best SNR), so it is tabulated, most densely at its peak.
    centre, width = np.log(event["snr"] / max(event["theta"], 0.05)), 1 / event["snr"]
    span = np.array([log_best.min() + np.log(H0.min()), log_best.max() + np.log(H0.max())])
    table = centre + 20 * width * np.sinh(
        np.linspace(*np.arcsinh((span - centre) / 20 / width), 900)
    )
    orientation = CubicSpline(table, _log_orientation(event, np.exp(table), detector))
    terms = log_terms + orientation(log_best + np.log(H0)[:, None])
    top = terms.max(axis=1)
    return top + np.log(np.exp((terms - top[:, None]).clip(-100)).sum(axis=1))


@cache
def _log_probability(threshold):
    """ln ∫ dθ p(θ) Φ(θ best - threshold), as a function of ln best."""
    log_best = np.log(threshold) + np.sinh(np.linspace(-6.5, 6.5, 700)) / 12
    noise = np.linspace(-10, 10, 801)[:, None]
    least = ((threshold - noise) / np.exp(log_best)).clip(0, 1)
    probability = (stats.norm.pdf(noise) * (1 - least) ** 4 * (1 + 4 * least)).sum(axis=0) / 40
    return CubicSpline(log_best, np.log(probability + ndtr(-threshold) + 1e-25))


def log_denominator(H0, z, weights, detector, threshold, masses, **cosmology):
    m = np.geomspace(masses["m_min"], masses["m_max"], 600) / 2**0.2
    prior = np.outer(weights, chirp_density(m, masses) * m)
    log_best = np.log(best_snr(np.outer(1 + z, m), distance(z, 1, **cosmology)[:, None], detector))
    nodes = np.linspace(np.log(H0.min()), np.log(H0.max()) + 1e-6, 40)
    values = [
        np.sum(prior * np.exp(_log_probability(threshold)(log_best + node))) for node in nodes
    ]
    return CubicSpline(nodes, np.log(values))(np.log(H0))


def log_likelihood(events, H0, z, weights, ra, dec, detector, threshold, masses, **cosmology):
    total = -len(events["snr"]) * log_denominator(
        H0, z, weights, detector, threshold, masses, **cosmology
    )
    for values in zip(*events.values(), strict=True):
        event = dict(zip(events, values, strict=True))
        nearby = weights * sky_factor(event, ra, dec)
        total += log_numerator(event, H0, z, nearby, detector, masses, **cosmology)
    return total


def detections(rng, n_gw, H0, z, weights, ra, dec, detector, threshold, masses, **cosmology):
    """The observed values, and the true ones, of `n_gw` events."""
    grid, secondary = secondary_cdf(masses)
    first = integrate.cumulative_trapezoid(primary(grid, masses), grid, initial=0)
    distances, found = distance(z, H0, **cosmology), np.empty((4, 0))
    while found.shape[1] < n_gw:
        size = 20 * n_gw + 5000
        host = rng.choice(len(z), size, p=weights / weights.sum())
        m1 = np.interp(rng.random(size) * first[-1], first, grid)
        m2 = np.interp(rng.random(size) * np.interp(m1, grid, secondary), secondary, grid)
        m, theta = (m1 * m2) ** 0.6 / (m1 + m2) ** 0.2, rng.beta(2, 4, size)
        snr = theta * best_snr(m * (1 + z[host]), distances[host], detector) + rng.normal(size=size)
        found = np.hstack([found, np.array([host, m, theta, snr])[:, snr > threshold]])
    host, m, theta, snr = found[:, :n_gw]
    host = host.astype(int)
    area = (
        detector["area_deg2"] * (12 / snr) ** 2 * rng.lognormal(0, detector["area_scatter"], n_gw)
    )
    centre = pixel_centre(np.array([nside_of(each) for each in area]), ra[host], dec[host]).T
    position = np.empty((n_gw, 3))
    for event, kappa in enumerate(kappa_of(area)):
        while (drop := rng.exponential(1 / kappa)) > min(8 / kappa, 2):
            pass
        aside = np.cross(centre[event], rng.normal(size=3))
        aside *= np.sqrt(drop * (2 - drop)) / np.linalg.norm(aside)
        position[event] = (1 - drop) * centre[event] + aside
    observed = {
        "snr": snr,
        "chirp_mass": m * (1 + z[host]) * rng.lognormal(0, detector["sigma_mass"] * 8 / snr),
        "theta": rng.normal(theta, detector["sigma_theta"] * 8 / snr),
        **dict(zip(("ra", "dec"), healpy.vec2ang(position, lonlat=True), strict=True)),
        "area_deg2": area,
    }
    true = {"z_host": z[host], "source_chirp_mass": m, "theta_true": theta}
    return observed, true | {"ra_host": ra[host], "dec_host": dec[host]}
