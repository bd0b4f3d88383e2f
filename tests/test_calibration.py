"""Sound analyses give uniform ranks, and each known fault does not.

Ranks count as uniform where the Kolmogorov-Smirnov test gives p > 1e-3 / (number of tests).
"""

import numpy as np
import pytest
from mocks import run, uniformity

import sirenscale as ss


def assert_uniform(rank):
    rows = rank.transpose(..., "realization").values.reshape(-1, rank.sizes["realization"])
    assert min(map(uniformity, rows)) > 1e-3 / len(rows)


def assert_biased(rank, direction):
    """A mean rank above a half means that H0 comes out low."""
    score = (rank.mean("realization") - 0.5) * np.sqrt(12 * rank.sizes["realization"])
    assert ({"low": score, "high": -score}[direction] > 4).all()


def built_in(kind, area_deg2, realizations, count=1):
    return {
        "realizations": realizations,
        "catalog": {"kind": kind},
        "los": [{"name": "a", "area_deg2": area_deg2, "count": count}],
    }


def test_real_cones_are_calibrated_with_the_true_host_model_only(shared, tmp_path):
    study = {
        "realizations": 2000,
        "los": [{"name": "mice", "path": str(shared / "data" / "micecat_*.csv")}],
        "events": {"sigma_dl": [0.1, 0.2, 0.3]},
        "f_rate": {"steep": {"gamma": 6}},
        "analysis": {"f_rate": ["uniform", "steep"]},
    }
    rank = run(study, tmp_path)["rank"]
    assert rank.sizes["los"] == 4
    assert_uniform(rank.sel(f_rate="uniform"))
    assert max(map(uniformity, rank.sel(f_rate="steep").values.reshape(12, -1))) < 1e-6


@pytest.mark.parametrize("real", [False, True], ids=["stand-in", "D15"])
@pytest.mark.parametrize(
    ("name", "axis", "direction"),
    [
        ("double-counting", "true_double_count", "low"),
        ("step", "selection", "low"),
        ("z-max", "z_max", "high"),
        ("unnormalized", "gw_likelihood", "low"),
    ],
)
def test_each_inconsistency_of_gair_et_al_biases_H0(name, axis, direction, real, request, tmp_path):
    study = ss.load_study(f"gair2023-{name}").model_dump(exclude_none=True)
    study |= {"realizations": 300, "events": {"sigma_dl": 0.2}, "H0": {}}
    if real:
        file = request.getfixturevalue("shared") / "data" / "micecat_455.csv"
        study["los"] = [{"name": "D15", "path": str(file)}]
    rank = run(study, tmp_path)["rank"]
    assert_uniform(rank.isel({axis: 0}))
    assert_biased(rank.isel({axis: 1}), direction)


def test_isotropic_events_are_calibrated_with_either_selection_on_the_sky(tmp_path):
    study = {
        "realizations": 500,
        "catalog": {"kind": "clustered", "subsample": [300, "all"]},
        "los": [{"name": "a", "area_deg2": 0.2, "count": 6, "isotropic": True}],
        "events": {"threshold": [500, 4250]},
        "truth": {"f_rate": "fiducial", "sky_selection": ["per_los", "pooled"]},
        "analysis": {"sky_selection": ["truth", "per_los", "pooled"]},
    }
    rank = run(study, tmp_path)["rank"]
    assert_uniform(rank.sel(sky_selection="truth"))
    wrong = rank.sel(
        los="a/all", true_sky_selection="per_los", sky_selection="pooled", threshold=500
    )
    assert uniformity(wrong.sel(subsample="all")) < 1e-6


def test_a_magnitude_limit_biases_H0_unless_the_catalogue_is_completed(tmp_path):
    study = built_in("uniform", 100, 1000) | {
        "truth": {"mag_limit": 19.5, "f_rate": ["uniform", "fiducial"]},
        "analysis": {"completeness": ["none", "mice"]},
    }
    rank = run(study, tmp_path)["rank"]
    assert_uniform(rank.sel(completeness="mice"))
    assert_biased(rank.sel(completeness="none"), "low")
    uncorrected = rank.sel(completeness="none", true_f_rate="uniform")
    assert uncorrected.mean() == pytest.approx(0.98, abs=0.015)


def test_a_clustered_sky_needs_the_true_density_of_its_hidden_hosts(tmp_path):
    study = {
        "realizations": 300,
        "catalog": {"kind": "clustered"},
        "los": [{"name": "a", "area_deg2": 150}],
        "events": {"threshold": 4250, "n_gw": 300},
        "truth": {"mag_limit": 19, "f_rate": "fiducial"},
        "analysis": {"completeness": ["truth", "mice"]},
    }
    rank = run(study, tmp_path)["rank"]
    assert_uniform(rank.sel(completeness="truth"))
    assert_biased(rank.sel(completeness="mice"), "high")


@pytest.mark.parametrize(
    ("free", "fixed", "direction"),
    [
        ({"gamma": {"min": 2, "max": 6}}, {"gamma": 0}, "low"),
        ({"epsilon": {"min": 1, "max": 3}}, {}, None),
    ],
    ids=["gamma", "epsilon"],
)
def test_an_unknown_host_model_misleads_unless_it_is_marginalised(free, fixed, direction, tmp_path):
    study = built_in("clustered", 0.1, 400, count=4) | {
        "events": {"threshold": 4250 if direction else 1550, "n_gw": 200},
        "f_rate": {"free": free, "fixed": fixed},
        "truth": {"f_rate": "free"},
        "analysis": {"f_rate": ["free", "fixed"]},
    }
    rank = run(study, tmp_path)["rank"]
    assert_uniform(rank.sel(f_rate="free"))
    # Which way a wrong epsilon errs, and how far, differs from one line of sight to the next.
    assert min(map(uniformity, rank.sel(f_rate="fixed"))) < 1e-6
    if direction:
        assert_biased(rank.sel(f_rate="fixed"), direction)


def test_weights_from_a_column_matter_and_can_be_modelled(tmp_path):
    rng = np.random.default_rng(0)
    z = 0.8 * rng.random(3000) ** (1 / 3)
    table = np.column_stack([z, 10 + 3 * z + 0.2 * rng.standard_normal(3000)])
    np.savetxt(tmp_path / "galaxies.csv", table, delimiter=",", header="z,log_m", comments="")
    study = {
        "realizations": 400,
        "los": [{"name": "a", "path": str(tmp_path / "galaxies.csv")}],
        "f_rate": {"mass": {"column": "log_m", "log10": True, "epsilon": 1}},
        "truth": {"f_rate": "mass"},
        "analysis": {"f_rate": ["mass", "uniform"]},
    }
    rank = run(study, tmp_path)["rank"]
    assert_uniform(rank.sel(f_rate="mass"))
    assert_biased(rank.sel(f_rate="uniform"), "low")


@pytest.mark.parametrize(
    "error", [{"sigma": 0.03}, {"sigma": 0.005, "bias": 0.02}], ids=["width", "offset"]
)
def test_redshift_errors_bias_H0_unless_they_are_modelled(error, tmp_path):
    study = built_in("uniform", 2, 300) | {
        "events": {"threshold": 700, "n_gw": 100},
        "redshift_error": {"real": error, "assumed": {"sigma": 0.005}},
        "truth": {"redshift_error": "real"},
        "analysis": {"redshift_error": ["real", "assumed"]},
    }
    rank = run(study, tmp_path)["rank"]
    assert_uniform(rank.sel(redshift_error="real"))
    assert_biased(rank.sel(redshift_error="assumed"), "high")


def test_outliers_bias_H0_unless_they_are_modelled(tmp_path):
    rank = run("redshift-outliers", tmp_path)["rank"].sel(los="narrow/all", n_gw=20)
    assert_uniform(rank.sel(redshift_error="outliers"))
    assert_biased(rank.sel(redshift_error="plain"), "high")


def test_a_wrong_matter_density_biases_H0(tmp_path):
    study = built_in("clustered", 0.1, 400) | {
        "events": {"sigma_dl": 0.1, "n_gw": 500},
        "truth": {"Om0": 0.3},
        "analysis": {"Om0": [0.15, 0.3, 0.45]},
    }
    rank = run(study, tmp_path)["rank"]
    assert_biased(rank.sel(Om0=0.15), "high")
    assert_uniform(rank.sel(Om0=0.3))
    assert_biased(rank.sel(Om0=0.45), "low")
