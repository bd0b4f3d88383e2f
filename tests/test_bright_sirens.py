"""Bright sirens, alone and with dark ones, against plain sums and by their ranks."""

import direct
import numpy as np
import plain_run
import pytest
from mocks import run, uniformity
from scipy.stats import norm

import sirenscale as ss
from sirenscale.execution.plan import make_plan

PAPERS = {
    "realizations": 2,
    "catalog": {"kind": "clustered", "subsample": 2000},
    "los": [{"name": "a", "area_deg2": 1}],
    "events": {"n_gw": [0, 30], "n_bright": [0, 4], "threshold": 2500},
    "truth": {"Xi0": 1.3},
}
RUN = PAPERS | {
    "catalog": {"kind": "uniform", "subsample": 40},
    "events": {"n_gw": [0, 2], "n_bright": [0, 3], "detector": "far"},
    "detector": {"far": {"range_mpc": 4000}},
    "truth": {"hosts": "catalog"},
    "H0": {"points": 81},
}


def curves(results):
    """ln of the posteriors of realization 1 with no events, dark ones, bright ones and both."""
    own = results["log_posterior"].sel(realization=1).squeeze().transpose("n_bright", "n_gw", "H0")
    return own.values.reshape(4, -1)


def test_the_papers_bright_sirens_give_the_direct_sum(tmp_path):
    results = run(PAPERS, tmp_path)
    none, dark, bright, both = curves(results)
    H0, z = results["H0"].values, ss.galaxies(PAPERS)["z"].values
    seen = ss.events(PAPERS, realization=1, bright=True)
    assert np.isin(seen["z_host"], z).all()
    assert not np.isin(seen["dl"], ss.events(PAPERS, realization=1)["dl"]).any()
    assert ss.events(PAPERS, n_gw=0).sizes["event"] == 0
    d = direct.distance(seen["z_host"].values, Xi0=1.3) / H0[:, None]
    numerator = norm.logpdf(seen["dl"].values, d, 0.2 * d).sum(axis=1)
    selection = direct.terms(seen["dl"].values, H0, z, np.ones(len(z)), 0.2, 2500, Xi0=1.3)[1]
    exact = numerator - 4 * selection
    assert direct.cdf_error(bright, exact, H0) < 1e-3
    assert direct.cdf_error(bright, numerator, H0) > 1e-2
    assert direct.cdf_error(both, exact + dark, H0) < 1e-3
    np.testing.assert_allclose(none, -np.log(80), rtol=1e-5)


def test_a_detectors_bright_sirens_give_plain_quadrature(tmp_path):
    results = run(RUN, tmp_path)
    _, dark, bright, both = curves(results)
    H0, z = results["H0"].values, ss.galaxies(RUN)["z"].values
    seen, detector = ss.events(RUN, realization=1, bright=True), plain_run.O5 | {"range_mpc": 4000}
    assert (seen["source_chirp_mass"] < 2).all()
    numerator = 0
    for number in range(3):
        event = {name: values[number].item() for name, values in seen.items()}
        host = np.array([event["z_host"]]), np.ones(1)
        numerator += plain_run.log_numerator(event, H0, *host, detector, plain_run.BNS)
    own, heavy = (
        numerator - 3 * plain_run.log_denominator(H0, z, np.ones(len(z)), detector, 12, masses)
        for masses in (plain_run.BNS, plain_run.GWTC3)
    )
    assert direct.cdf_error(bright, own, H0) < 1e-3
    assert direct.cdf_error(bright, heavy, H0) > 1e-2
    assert direct.cdf_error(both, own + dark, H0) < 1e-3


@pytest.mark.parametrize("events", [{"threshold": 4250}, {"detector": "far"}])
def test_with_bright_sirens_H0_and_a_fitted_rate_have_uniform_ranks(events, tmp_path):
    study = PAPERS | {
        "realizations": 120,
        "catalog": {"kind": "uniform", "subsample": 2000},
        "events": events | {"n_gw": 0, "n_bright": 15},
        "detector": {"far": {"range_mpc": 2000}},
        "f_rate": {"free": {"gamma": {"min": -8, "max": 8}}},
        "truth": {"f_rate": "free"},
        "variant": {"wrong": {"Xi0": 1.5}},
        "H0": {"points": 2},
    }
    results = run(study, tmp_path).squeeze()
    right = results.sel(variant="baseline")
    assert uniformity(right["rank"]) > 2e-4
    assert uniformity(right["rank_gamma"]) > 2e-4
    assert right["std_gamma"].median() < 0.8 * 16 / 12**0.5
    assert uniformity(results["rank"].sel(variant="wrong")) < 2e-4


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"events": {"n_gw": 0}}, "no events"),
        ({"f_rate": {"a": {"epsilon": {"min": 0, "max": 2}}}, "truth": {"f_rate": "a"}}, "epsilon"),
        ({"analysis": {"redshift_likelihood": "full", "redshift_error": "gair"}}, "n_bright"),
    ],
)
def test_bright_sirens_that_cannot_work_are_refused(keys, message):
    with pytest.raises(ss.InputError, match=message):
        make_plan(PAPERS | keys)
