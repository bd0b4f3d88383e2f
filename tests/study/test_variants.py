"""A variant, or one value of a list in a named model, gives what a study of just that one gives."""

import re

import astropy.units as u
import numpy as np
import pytest
import xarray as xr
from execution.campaigns import study

import sirenscale as ss
from sirenscale.execution.plan import make_plan

NEAR, _ = study()["los"]
BASE = study(los=[NEAR], realizations=3, events={"n_gw": 5}, analysis={})
OWN = {"f_rate": {"own": {"gamma": 6}}}
VARIANTS = {
    "hosts": {"f_rate": "own"},
    "two keys": {"Om0": 0.5, "sigma_dl": 0.3},
    "full": {"redshift_error": "gair", "redshift_likelihood": "full"},
}


def photo(sigma):
    return {"redshift_error": {"photo": {"sigma": sigma}}, "truth": {"redshift_error": "photo"}}


@pytest.fixture
def run(tmp_path):
    def run(settings, name=None):
        store = tmp_path / f"{name or len(list(tmp_path.iterdir()))}.zarr"
        return ss.run(BASE | settings, store, workers=1, progress=False).load()

    return run


def assert_same(found, expected):
    np.testing.assert_allclose(found["mean"].squeeze(), expected["mean"].squeeze(), rtol=1e-5)


def test_each_variant_is_the_baseline_with_its_own_keys_changed(run):
    baseline = {"z_max": 0.15, "Om0": 0.3}
    results = run(OWN | {"analysis": baseline, "variant": VARIANTS})
    assert results["variant"].values.tolist() == ["baseline", *VARIANTS]
    for name, keys in ({"baseline": {}} | VARIANTS).items():
        assert_same(results.sel(variant=name), run(OWN | {"analysis": baseline | keys}))
    assert len(np.unique(results["mean"].isel(realization=0))) == 4
    assert np.isfinite(results["ess"]).squeeze().any("realization").values.tolist() == [0, 0, 0, 1]
    assert ss.shift(results)["shift"].sel(variant="baseline").compute().item() == 0


def test_a_list_in_a_named_model_is_a_dimension_that_truth_and_analysis_share(run):
    def hosts(gamma):
        return {"f_rate": {"own": {"gamma": gamma}}, "variant": {"wrong": {"f_rate": "own"}}}

    results = run(photo([0.003, 0.03]) | hosts([0, 9]))
    assert results["rank"].dims[-4:] == ("variant", "own_gamma", "photo_sigma", "realization")
    for sigma, gamma in ((0.003, 9), (0.03, 0), (0.03, 9)):
        cell = results.sel(photo_sigma=sigma, own_gamma=gamma)
        assert_same(cell, run(photo(sigma) | hosts(gamma)))


def test_events_and_galaxies_ask_only_for_the_swept_values_that_change_them():
    settings = BASE | photo([0.001, 0.1]) | {"f_rate": {"own": {"gamma": [-20, 20]}}}
    settings["truth"] |= {"f_rate": "own"}
    with pytest.raises(ss.InputError, match="Say which own_gamma"):
        ss.events(settings)
    near, far = (ss.events(settings, own_gamma=gamma)["z_host"].mean() for gamma in (-20, 20))
    assert near < far
    with pytest.raises(ss.InputError, match="Say which photo_sigma"):
        ss.galaxies(settings, realization=0)
    seen = ss.galaxies(settings, realization=0, photo_sigma=0.001)
    assert abs(seen["z_observed"] - seen["z"]).max() < 0.005


def test_the_models_of_an_observing_run_are_swept_with_their_units():
    settings = {
        "catalog": {"kind": "uniform"},
        "los": [{"name": "a", "area_deg2": 0.1}],
        "events": {"detector": "mine"},
        "detector": {"mine": {"range_mpc": [0.2, 0.3] * u.Gpc}},
        "masses": {"low": {"peak": [28, 30]}},
        "variant": {"masses": {"masses": "low"}, "detector": {"detector": "O4"}},
    }
    campaign = make_plan(settings).manifest.campaign
    assert campaign.cube.sweeps["mine_range_mpc"].units == "Mpc"
    found = {
        (truth.snr_detector.range_mpc, analysis.snr_detector.range_mpc, analysis.masses.peak)
        for cell in campaign.cube.combinations(*campaign.cube.axes)
        for truth, analysis in [(campaign.models.truth(cell), campaign.models.analysis(cell))]
        if cell["variant"] == "masses"
    }
    assert found == {(far, far, peak) for far in (200, 300) for peak in (28, 30)}


def test_a_store_gains_variants_and_sweeps_and_still_serves_each_earlier_study(run, tmp_path):
    series = [
        photo(0.01),
        photo(0.01) | OWN | {"variant": {"hosts": VARIANTS["hosts"]}},
        photo([0.02, 0.01]),
        photo(0.02) | {"variant": {"full": VARIANTS["full"]}},
    ]
    first = [run(settings, "grown") for settings in series]
    for settings, earlier in zip(series, first, strict=True):
        again, fresh = run(settings, "grown")["mean"], run(settings)["mean"]
        np.testing.assert_array_equal(again, earlier["mean"])
        xr.testing.assert_allclose(
            again.sel({dim: fresh[dim] for dim in fresh.dims}).variable, fresh.variable, rtol=1e-4
        )
    assert ss.verify(tmp_path / "grown.zarr") == {}
    with pytest.raises(ss.InputError, match=r'hosts\.f_rate was "own" and is now "uniform"'):
        run(photo(0.01) | {"variant": {"hosts": {"f_rate": "uniform"}}}, "grown")
    with pytest.raises(ss.InputError, match=r"f_rate.own.gamma was 6.0 and is now \[1.0, 2.0\]"):
        run(series[1] | {"f_rate": {"own": {"gamma": [1, 2]}}}, "grown")


def uses(name, **keys):
    return {"f_rate": {name: keys}, "truth": {"f_rate": name}}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"variant": {"Baseline": {"Om0": 0.3}}}, "the name of [analysis] itself"),
        ({"variant": {"a": {}}}, "variant.a: give the keys"),
        ({"variant": {"a": {"Om0": [0.3, 0.4]}}}, "a variant is one analysis"),
        ({"variant": {"a": {"Om0": 3}}}, "variant.a.Om0: should be less"),
        ({"variant": {"a": {"f_rate": "fidcial"}}}, "variant.a.f_rate: there is no model"),
        ({"variant": {"a": {"threshold": 500}}}, "belongs in [events]"),
        ({"variant": {"a": {"detector": "O5"}}}, "different kinds of event"),
        ({"variant": {"a": {"completeness": "mice"}}}, "no effect without truth.mag_limit"),
        ({"variant": {"a": {"masses": "bns"}}}, "no effect without a detector"),
        ({"variant": {"a": {"z_max": 0.001}}}, "no possible host"),
        ({"variant": {"a": {"Om0": 0.3}}, "analysis": {"Om0": [0.2, 0.4]}}, "would override"),
        (photo([0.01, 1e-5]), "redshift_error.photo: sigma should be 0, or at least"),
        (photo([0.01, 1]), "redshift_error.photo.sigma[2]: should be less"),
        (photo([0.01, 0.01]), "listed twice"),
        (uses("a", gamma=[1, {"min": 0, "max": 2}]), "a list cannot hold ranges"),
        (uses("../a", gamma=[1, 2]), "Use only letters"),
        (uses("a", gamma=np.linspace(0, 1, 40), epsilon=np.linspace(0, 1, 40)), "1,600 models"),
    ],
)
def test_a_bad_variant_or_list_is_refused_with_the_cause(settings, message):
    with pytest.raises(ss.InputError, match=re.escape(message)):
        make_plan(BASE | settings)
