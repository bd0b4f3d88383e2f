"""Maps of simulated mergers give calibrated posteriors, unless their d² prior is left in.

The mergers are drawn and detected here, with no code of the package. As in BAYESTAR, a map's
distance has the mean and the variance of the event's posterior under a d² prior.
"""

import healpy as hp
import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM
from astropy.io import fits
from measurement.made_maps import galaxies, normalisation, scaled_distance
from scipy.integrate import cumulative_trapezoid
from scipy.stats import kstest

import sirenscale as ss
from sirenscale.diagnostics.measurement import PULLED, analysis_table

H0_TRUE, REALIZATIONS, EVENTS = 70, 20, 12
RANGE_MPC, THRESHOLD, SKY_ERROR = 120, 12, np.radians(1.5)


def moments(x, density):
    mean = density @ x / density.sum(axis=-1)
    return mean, np.sqrt(density @ x**2 / density.sum(axis=-1) - mean**2)


# The mean and the standard deviation of x² Normal(x; mu, 1), to find the mu and sigma of a map.
_X, _MU = np.linspace(0, 40, 801), np.linspace(-3, 25, 500)
_MEAN, _STD = moments(_X, _X**2 * np.exp(-0.5 * (_X - _MU[:, None]) ** 2))


def write_map(path, ra, dec, theta, snr, loudness, rng, power):
    """The distance's posterior has the prior d^power. `loudness` is the best SNR at 1 Mpc."""
    d, angles = loudness / snr * np.linspace(0.01, 1.4, 140), np.linspace(0.002, 0.998, 200)
    residual = (theta - angles) / (0.21 * 8 / snr) + rng.normal()
    on_theta = angles * (1 - angles) ** 3 * np.exp(-0.5 * residual**2)
    likelihood = np.exp(-0.5 * (snr - np.outer(loudness / d, angles)).clip(-20) ** 2) @ on_theta
    mean, std = moments(d, d**power * likelihood)
    sigma = mean / np.interp(mean / std, _MEAN / _STD, _MEAN)
    mu = sigma * np.interp(mean / std, _MEAN / _STD, _MU)

    centre = hp.pix2vec(64, hp.ang2pix(64, ra, dec, lonlat=True)) + SKY_ERROR * rng.normal(size=3)
    centre /= np.linalg.norm(centre)
    pixels = hp.query_disc(64, centre, 5 * SKY_ERROR, nest=True)
    density = np.exp((centre @ np.array(hp.pix2vec(64, pixels, nest=True)) - 1) / SKY_ERROR**2)
    density /= density.sum() * hp.nside2pixarea(64)
    columns = np.broadcast_arrays(4**7 + pixels, density, mu, sigma, normalisation(mu, sigma))
    table = np.rec.fromarrays(columns, names="UNIQ,PROBDENSITY,DISTMU,DISTSIGMA,DISTNORM")
    fits.BinTableHDU(table).writeto(path)


def measure(folder, hosts, masses, analysis, count, power=2):
    """Both masses are uniform between the two `masses`."""
    rng = np.random.default_rng(0)
    z, ra, dec = hosts.values[rng.integers(len(hosts), size=200_000)].T
    first = rng.uniform(*masses, len(z))
    second, theta = rng.uniform(masses[0], first), rng.beta(2, 4, len(z))
    mass = (1 + z) * (first * second) ** 0.6 / (first + second) ** 0.2
    loudness = 8 * 2.26 * RANGE_MPC * (mass / 1.22) ** (5 / 6) / (1 + (mass / 250) ** 0.8)
    snr = theta * loudness * H0_TRUE / scaled_distance(z) + rng.normal(size=len(z))
    for number, row in enumerate(np.flatnonzero(snr > THRESHOLD)[:count]):
        event = ra[row], dec[row], theta[row], snr[row], loudness[row]
        write_map(folder / f"{number:03}.fits", *event, rng, power)
    hosts[:4000].assign(mag=20.0).to_csv(folder / "hosts.csv", index=False)
    uniform = {"alpha": 0, "beta": 0, "peak_fraction": 0, "delta_m": 0.05 * masses[0]}
    return ss.measure(
        {
            "catalog": {"path": folder / "hosts.csv", "k_correction": [0]},
            "events": {"skymaps": folder / "*.fits", "detector": "own", "masses": "own"},
            "detector": {"own": {"range_mpc": RANGE_MPC}},
            "masses": {"own": {"m_min": masses[0], "m_max": masses[1], **uniform}},
            "analysis": analysis,
        }
    )


@pytest.mark.parametrize(("power", "is_calibrated"), [(2, True), (4, False)])
def test_ranks_are_uniform_unless_the_prior_is_left_in(tmp_path, power, is_calibrated):
    """With a prior of d⁴, one d² is still there after the map's own has been taken out.

    The posteriors are far narrower than the prior on H0, so a fixed true value has uniform ranks.
    """
    hosts, analysis = galaxies(4000, depth=0.1), {"hosts": "catalog"}
    measured = measure(tmp_path, hosts, (1, 2), analysis, REALIZATIONS * EVENTS, power)
    curves = measured["log_likelihood"].values.reshape(REALIZATIONS, EVENTS, -1).sum(1, float)
    below = cumulative_trapezoid(np.exp(curves - curves.max(axis=1, keepdims=True)), initial=0)
    ranks = below[:, measured["H0"].values.searchsorted(H0_TRUE)] / below[:, -1]
    p_value = kstest(ranks, "uniform").pvalue
    print(p_value, ranks.mean(), analysis_table(measured).to_string())
    assert p_value > 0.01 if is_calibrated else p_value < 0.001


def test_distant_black_holes_pull_H0_down_by_as_much_as_the_result_says(tmp_path):
    """The limit hides every galaxy, so the hosts are uniform in comoving volume."""
    z, hosts = np.linspace(0, 1.5, 1000), galaxies(200_000, depth=1)
    distance = FlatLambdaCDM(70, 0.25).comoving_distance(z).value
    hosts["z"] = np.interp(hosts["z"], distance / distance[-1], z)
    measured = measure(tmp_path, hosts, (10, 50), {"completeness": "mice", "mag_limit": -10}, 100)
    slopes, correction = (
        H0_TRUE * measured[name].differentiate("H0").sel(H0=H0_TRUE).values
        for name in ("log_likelihood", "log_mass_correction")
    )
    noise = slopes.std() * np.sqrt(len(slopes))
    print(slopes.sum(), correction, noise, analysis_table(measured).to_string())
    assert slopes.sum() < -5 * noise
    assert abs(slopes.sum() + correction) < 3 * noise
    assert PULLED in analysis_table(measured)["note"].item()
