"""A mock holds all that an analysis needs, and nothing of the truth."""

import pickle
from dataclasses import replace

import healpy
import numpy as np
import plain_run
import pytest
from mocks import H0, run
from scipy import stats
from scipy.special import ndtr

import sirenscale as ss

PAPERS = {
    "realizations": 2,
    "catalog": {"kind": "clustered"},
    "los": [{"name": "sky", "area_deg2": 0.02}],
    "events": {"threshold": 4250, "n_gw": 20},
    "truth": {"f_rate": "fiducial", "mag_limit": 21},
}
RUN = {
    "realizations": 1,
    "catalog": {"kind": "uniform", "subsample": 3000},
    "los": [{"name": "sky", "area_deg2": 20_000}],
    "events": {"detector": "O5", "n_gw": 12},
    "truth": {"f_rate": "no_luminosity"},
}


def cdf(log_likelihood):
    below = np.exp(log_likelihood - log_likelihood.max()).cumsum()
    return below / below[-1]


def our_cdf(study, folder, step=1):
    return cdf(run(study, folder)["log_posterior"].isel(realization=0).values.ravel()[::step])


@pytest.mark.parametrize("study", [PAPERS, RUN | {"los": [{"name": "sky", "area_deg2": 1}]}])
def test_a_mock_betrays_no_true_value(study):
    study = study | {"truth": {"f_rate": "fiducial", "redshift_error": "gair"}}
    mock, events, true = ss.mock(study), ss.events(study), ss.galaxies(study, realization=0)
    assert all(np.array_equal(values, events[name]) for name, values in mock.events.items())
    whole = pickle.dumps(mock)
    for secret in (events["H0_true"], events["z_host"][0], true["z"][7], true["abs_mag"][7]):
        assert secret.values.tobytes() not in whole
        assert secret.values.byteswap().tobytes() not in whole  # as pickle writes a single number

    z, limit = mock.galaxies["z"], mock.galaxies["mag"] - mock.galaxies["abs_mag"]
    np.testing.assert_array_equal(z, np.sort(true["z_observed"]))
    # Both of these are functions of the observed redshift, and so rise along with it.
    assert (np.diff(limit[z < 0.5]) > -1e-9).all() and (
        np.diff(mock.galaxies["z_error"]) >= 0
    ).all()


def test_the_unlisted_hosts_of_a_line_of_sight_complete_its_catalogue(tmp_path):
    mock, ours = ss.mock(PAPERS), our_cdf(PAPERS, tmp_path)

    def direct(z, weight):
        d = mock.distance(z, H0[:, None])
        each = stats.norm.pdf(mock.events["dl"][:, None, None], d, mock.sigma_dl * d) @ weight
        return cdf(np.log(each / (ndtr((4250 / d - 1) / mock.sigma_dl) @ weight)).sum(axis=0))

    z, weight = mock.galaxies["z"], mock.galaxies["weight"]
    hidden = mock.unlisted["inside"] * np.gradient(mock.unlisted["z"])
    assert (
        abs(direct(np.append(z, mock.unlisted["z"]), np.append(weight, hidden)) - ours).max() < 1e-3
    )
    assert abs(direct(z, weight) - ours).max() > 0.02


def test_an_isotropic_mock_says_where_each_event_and_galaxy_lies():
    study = PAPERS | {"los": [{"name": "sky", "area_deg2": 0.02, "count": 3, "isotropic": True}]}
    mock, events = ss.mock(study, "sky/all"), ss.events(study, "sky/all")
    for member, z_host in zip(mock.events["member"], events["z_host"].values, strict=True):
        assert z_host in ss.galaxies(study, f"sky/{member:03}")["z"]
    second = mock.galaxies["z"][mock.galaxies["member"] == 1]
    np.testing.assert_array_equal(second, ss.mock(study, "sky/001").galaxies["z"])
    assert mock.unlisted["inside"].shape == (3, len(mock.unlisted["z"]))


def monte_carlo(mock, H0, samples, injections):
    """The usual estimate of ln L, from the population's density at samples and injections."""
    table = np.geomspace(1e-4, 10, 3000)
    at_100 = plain_run.distance(table, 100)
    masses = np.linspace(5.1, 87, 3000)
    primary = plain_run.primary(masses, plain_run.GWTC3)
    primary[1:] /= np.interp(masses[1:], *plain_run.secondary_cdf(plain_run.GWTC3)) + 1e-300
    secondary = masses**1.1 * plain_run.taper(masses, plain_run.GWTC3)
    # Each of the few galaxies is far too sharp for samples, so this mock must have none.
    assert not len(mock.galaxies["z"])
    share = mock.area_deg2 / 41_253
    inside, outside = (
        np.interp(table, mock.unlisted["z"], mock.unlisted[name])
        / part
        / np.gradient(at_100, table)
        for name, part in (("inside", share), ("outside", 1 - share))
    )

    def density(draws, covered, h):
        z = np.interp(draws["dl"] * h, at_100, table)
        hosts = np.where(
            covered, np.interp(z, table, inside), np.interp(z, table, outside, right=0)
        )
        first = np.interp(draws["mass_1"] / (1 + z), masses, primary, left=0, right=0)
        second = np.interp(draws["mass_2"] / (1 + z), masses, secondary, left=0, right=0)
        return hosts * h * first * second / (1 + z) ** 2

    covered = [mock.in_footprint(own["ra"], own["dec"]) for own in (samples, injections)]
    result = []
    for h in H0 / 100:
        each = (density(samples, covered[0], h) / samples["prior"]).mean(axis=1)
        found = (density(injections, covered[1], h) / injections["density"]).sum()
        result.append(np.log(each / found).sum())
    return cdf(np.array(result))


def test_monte_carlo_on_samples_and_injections_converges_to_our_posterior(tmp_path):
    study = RUN | {"catalog": {"kind": "uniform"}, "truth": RUN["truth"] | {"mag_limit": -5}}
    mock, ours, grid = ss.mock(study), our_cdf(study, tmp_path, 16), H0[::16]

    def errors(count):
        """Of the CDF, with three independent sets of samples and injections."""
        others = [replace(mock, seed=seed, injection_seed=seed) for seed in range(3)]
        draws = [(each.samples(count), each.injections(10 * count)) for each in others]
        return np.array([monte_carlo(mock, grid, *each) - ours for each in draws])

    # The noise of one fine set is about 0.01, and a hundred times fewer draws have ten times that.
    rough, fine = errors(300), errors(30_000)
    assert abs(fine.mean(axis=0)).max() < 0.02
    assert (fine**2).mean() < (rough**2).mean() / 10

    samples, injections = mock.samples(10_000), mock.injections(100_000)
    too_heavy = samples | {name: 1.1 * samples[name] for name in ("mass_1", "mass_2")}
    no_jacobian = injections | {"density": injections["density"] * injections["mass_1"] ** 2}
    assert abs(monte_carlo(mock, grid, too_heavy, injections) - ours).max() > 0.1
    assert abs(monte_carlo(mock, grid, samples, no_jacobian) - ours).max() > 0.1


def test_the_samples_masses_and_distances_follow_the_likelihood_times_their_prior():
    """Points from a box are weighed directly. The twin has a prior that lacks a factor dl."""
    mock, rng, size = ss.mock(RUN), np.random.default_rng(0), 1_000_000
    event = {name: values[0] for name, values in mock.events.items()}
    samples = {name: values[0] for name, values in mock.samples(50_000).items()}
    log_mass = np.log(event["chirp_mass"]) + rng.normal(0, 0.08 * 8 / event["snr"], size)
    ratio, theta = rng.uniform(0.05, 1, size), rng.beta(2, 4, size)
    d = rng.uniform(0, 1.2 * samples["dl"].max(), size)
    mass_1 = np.exp(log_mass) * (1 + ratio) ** 0.2 / ratio**0.6
    snr = theta * plain_run.best_snr(np.exp(log_mass), d, plain_run.O5)
    misfit = (snr - event["snr"]) ** 2 + ((theta - event["theta"]) * event["snr"] / (0.21 * 8)) ** 2
    weight = np.exp(-misfit / 2) * mass_1**2 * d**2
    for name, values in (("dl", d), ("mass_1", mass_1), ("mass_2", mass_1 * ratio)):
        assert samples[name].mean() == pytest.approx(np.average(values, weights=weight), rel=0.01)
    assert samples["dl"].mean() != pytest.approx(np.average(d, weights=weight / d), rel=0.02)


def test_the_samples_positions_follow_the_likelihood_of_their_pixels():
    mock = ss.mock(RUN)
    samples = mock.samples(4000)
    for number in range(3):
        event = {name: values[number] for name, values in mock.events.items()}
        nside = plain_run.nside_of(event["area_deg2"])
        centres = healpy.pix2ang(nside, np.arange(12 * nside**2), lonlat=True)
        expected = plain_run.sky_factor(event, *centres)
        pixels = healpy.ang2pix(nside, samples["ra"][number], samples["dec"][number], lonlat=True)
        counts = np.bincount(pixels, minlength=len(expected))
        assert not counts[expected == 0].any()
        tested = 4000 * expected / expected.sum() > 5
        for power, fits in ((1, True), (1.2, False)):
            shares = expected[tested] ** power / (expected[tested] ** power).sum()
            p = stats.chisquare(counts[tested], shares * counts[tested].sum()).pvalue
            assert (p > 1e-3) == fits


def test_the_injections_count_gives_the_detected_share_of_a_population():
    """It is uniform in a box of masses and distances, and is also simulated directly."""
    found, rng = ss.mock(RUN).injections(200_000), np.random.default_rng(0)
    low, high = np.array([[30, 10, 1000], [80, 30, 9000]])
    points = np.column_stack([found[name] for name in ("mass_1", "mass_2", "dl")])
    inside = ((points > low) & (points < high)).all(axis=1)
    share = (inside / found["density"]).sum() / np.prod(high - low) / found["tried"]
    m1, m2, d = rng.uniform(low, high, (200_000, 3)).T
    best = plain_run.best_snr((m1 * m2) ** 0.6 / (m1 + m2) ** 0.2, d, plain_run.O5)
    assert share == pytest.approx(ndtr(best * rng.beta(2, 4, len(d)) - 12).mean(), rel=0.04)


def test_what_a_mock_cannot_give_is_refused():
    with pytest.raises(ss.InputError, match=r"mock\.samples needs a study with a detector"):
        ss.mock(PAPERS).samples(10)
    for count in (0, 2.5, 10**9):
        with pytest.raises(ss.InputError, match="whole number from 1 to"):
            ss.mock(RUN).injections(count)
