import json
from functools import partial

import direct
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mocks import H0, around_peak, detections, run, volume_limited

import sirenscale as ss
from sirenscale.inference.distance_only import standard_likelihood


def log_uniform(low, high):
    return st.integers(0, 1000).map(lambda step: low * (high / low) ** (step / 1000))


def redshifts(rng, kind, size):
    low, high = np.sort(np.exp(rng.uniform(np.log(0.001), np.log(4), 2)))
    if kind == "one":
        return np.array([low])
    if kind == "everywhere":
        return np.exp(rng.uniform(np.log(0.001), np.log(4), size))
    if kind == "volume":
        return rng.uniform(low**3, high**3, size) ** (1 / 3)
    clusters = np.exp(rng.uniform(np.log(low), np.log(high), 3))
    return rng.choice(clusters, size) * np.exp(0.01 * rng.standard_normal(size))


@settings(max_examples=200)
@given(
    seed=st.integers(0, 2**32),
    kind=st.sampled_from(["one", "everywhere", "volume", "voids"]),
    decades=st.sampled_from([0, 3, 10]),
    sigma_dl=log_uniform(0.02, 0.5),
    n_gw=st.sampled_from([1, 2, 10, 100, 200, 500, 2000, 10_000]),
    wrong=st.sampled_from([None, "weights", "hosts", "sigma_dl", "Om0"]),
)
def test_the_cdf_is_that_of_the_direct_sum(seed, kind, decades, sigma_dl, n_gw, wrong):
    rng = np.random.default_rng(seed)
    z = redshifts(rng, kind, min(rng.integers(2, 3000), 200_000 // n_gw))
    w = 10 ** (decades * rng.random(len(z)))
    hosts = np.geomspace(z.min(), z.max(), 50) if wrong == "hosts" else z
    true_w = 10 ** (decades * rng.random(len(hosts))) if wrong in ("weights", "hosts") else w
    H0_true = rng.uniform(40, 120)
    threshold = direct.distance(rng.choice(hosts)) / H0_true * rng.uniform(0.9, 3)
    true_sigma = sigma_dl * (2 if wrong == "sigma_dl" else 1)
    dl = detections(rng, hosts, true_w, n_gw, true_sigma, threshold, H0_true)
    given = {"sigma_dl": sigma_dl, "threshold": threshold, "Om0": 0.6 if wrong == "Om0" else 0.25}

    ours = partial(ss.log_likelihood, dl, z=z, weights=w, **given)
    grid = around_peak(ours)
    assert direct.cdf_error(ours(grid), direct.log_likelihood(dl, grid, z, w, **given), grid) < 1e-3


def test_negative_distances_count():
    rng = np.random.default_rng(0)
    z = volume_limited(rng, 1000, 1.4)
    dl = np.append(detections(rng, z, np.ones(1000), 300, 0.4, 1550), 0)
    exact = direct.log_likelihood(dl, H0, z, sigma_dl=0.4)
    assert np.sum(dl < 0) > 10
    assert direct.cdf_error(ss.log_likelihood(dl, H0, z, sigma_dl=0.4), exact, H0) < 1e-3
    assert direct.cdf_error(ss.log_likelihood(dl[dl > 0], H0, z, sigma_dl=0.4), exact, H0) > 0.1


def test_events_in_a_void_need_the_finer_step(monkeypatch):
    z, dl = np.array([0.05, 0.1]), np.geomspace(200, 480, 300)
    ours = partial(ss.log_likelihood, dl, z=z, sigma_dl=0.03)
    grid = around_peak(ours)
    exact = direct.log_likelihood(dl, grid, z, sigma_dl=0.03)
    assert direct.cdf_error(ours(grid), exact, grid) < 1e-3
    monkeypatch.setattr(standard_likelihood, "_REFINEMENTS", 0)
    assert direct.cdf_error(ours(grid), exact, grid) > 1e-3


@pytest.mark.parametrize(
    "analysis",
    [{"selection": "step"}, {"gw_likelihood": "unnormalized"}, {"Om0": 0.4}],
    ids=str,
)
def test_each_variant_is_its_direct_sum(analysis):
    rng = np.random.default_rng(1)
    z, w = volume_limited(rng, 2000), rng.random(2000)
    dl = detections(rng, z, w, 50, 0.1, 1550)
    exact = direct.log_likelihood(dl, H0, z, w, 0.1, **analysis)
    assert direct.cdf_error(ss.log_likelihood(dl, H0, z, w, 0.1, **analysis), exact, H0) < 1e-3
    assert direct.cdf_error(ss.log_likelihood(dl, H0, z, w, 0.1), exact, H0) > 1e-2


@pytest.mark.parametrize("name", ["exact_redshifts", "photo_redshifts"])
def test_posteriors_match_the_public_code_of_gair_et_al(shared, name):
    for case in json.loads((shared / "reference" / f"{name}.json").read_text()):
        z = case.get("z") or np.loadtxt(shared / "data" / case["catalog"], skiprows=1)
        settings = case["settings"] | {"redshift_prior": "volume"}
        ours = ss.log_likelihood(case["dl"], case["H0"], z, **settings)
        # That code masks its own grid for the step, which leaves noise of about 1e-3.
        tolerance = 5e-3 if case["settings"].get("selection") == "step" else 1e-4
        assert direct.cdf_error(ours, np.log(case["posterior"]), case["H0"]) < tolerance


def test_without_clustering_nearby_events_say_nothing():
    """Gair et al. 2023, Appendix A."""
    rng = np.random.default_rng(2)
    z = 0.01 * ((np.arange(500_000) + 0.5) / 500_000) ** (1 / 3)
    smooth, clustered = z, z[(z < 0.001) | (z > 0.0015)]
    spreads = [
        np.ptp(
            ss.log_likelihood(
                detections(rng, own, np.ones(len(own)), 200, 0.1, 8), H0, own, None, 0.1, 8
            )
        )
        for own in (smooth, clustered)
    ]
    assert spreads[0] < 0.1
    assert spreads[1] > 10


@pytest.mark.parametrize("H0_min", [40, 60])
def test_a_campaign_in_single_precision_is_as_exact_as_one_call(tmp_path, H0_min):
    """With so wrong an Om0 the peak lies far below 60, and ln L is steep all over the prior."""
    z = np.array([1.0, 1.3])
    study = {
        "realizations": 3,
        "los": [{"name": "a", "z": z}],
        "events": {"n_gw": 10_000, "sigma_dl": 0.02, "threshold": 30_000},
        "H0": {"min": H0_min, "max": 80, "true": 70, "points": 20_001},
        "analysis": {"Om0": 0.9},
    }
    stored = run(study, tmp_path).squeeze()["log_posterior"].isel(realization=2)
    top = stored.where(stored > stored.max() - 300, drop=True)[:60]
    dl = ss.events(study, realization=2)["dl"].values
    alone = ss.log_likelihood(dl, top["H0"].values, z, None, 0.02, 30_000, Om0=0.9)
    assert len(top) > 1
    assert np.ptp(top.values - alone) < 2e-3
