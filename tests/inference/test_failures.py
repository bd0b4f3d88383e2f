"""A posterior that cannot be computed fails alone, and by name."""

import numpy as np
import pytest
from mocks import run, uniformity

import sirenscale as ss


def failures(study, folder):
    with pytest.raises(ss.RunError, match="posteriors failed"):
        run(study, folder)
    store = folder / "store.zarr"
    return ss.open_results(store).load(), ss.status(store)["failures"]


def observed(study):
    numbers = range(study["realizations"])
    return np.array([ss.galaxies(study, realization=n)["z_observed"].item() for n in numbers])


ONE_GALAXY = {
    "realizations": 24,
    "los": [{"name": "a", "z": [0.05]}],
    "events": {"n_gw": 5},
    "redshift_error": {"wide": {"sigma": 0.05}, "narrow": {"sigma": 0.001, "scaling": "constant"}},
    "f_rate": {"free": {"gamma": {"min": 0, "max": 3}}},
    "truth": {"redshift_error": "wide"},
}


@pytest.mark.parametrize(
    ("analysis", "least"),
    [
        ({"redshift_error": "none"}, 0),
        ({"redshift_error": "none", "f_rate": "free"}, 0),
        ({"redshift_error": "narrow"}, -0.012),
        ({"redshift_error": "narrow", "redshift_likelihood": "full"}, -0.012),
    ],
    ids=str,
)
def test_a_realization_whose_only_galaxy_is_lost_fails_alone(analysis, least, tmp_path):
    study = ONE_GALAXY | {"analysis": analysis}
    lost = np.flatnonzero(observed(study) <= least).tolist()
    results, [failure] = failures(study, tmp_path)
    assert 0 < len(lost) < 12
    assert failure["labels"]["realization"] == lost
    assert "no possible host" in failure["error"]
    assert np.flatnonzero(results["rank"].isnull().squeeze()).tolist() == lost


def test_a_step_with_no_host_within_fails_only_its_own_threshold(tmp_path):
    study = ONE_GALAXY | {
        "los": [{"name": "a", "z": [0.3]}],
        "events": {"n_gw": 5, "threshold": [3000, 9000]},
        "analysis": {"redshift_error": "none", "selection": "step"},
    }
    results, [failure] = failures(study, tmp_path)
    assert failure["labels"]["threshold"] == 3000
    assert "no host lies within" in failure["error"]
    assert 0 < results["rank"].isnull().sum() == len(failure["labels"]["realization"]) < 12


def pooled_sky(folder, *redshifts):
    for number, z in enumerate(redshifts):
        np.savetxt(folder / f"{number}.csv", z, header="z", comments="")
    return {
        "realizations": 200,
        "los": [{"name": "a", "path": str(folder / "*.csv"), "isotropic": True}],
        "events": {"threshold": 500, "n_gw": 20, "sigma_dl": 0.1},
        "truth": {"sky_selection": "pooled"},
    }


def test_a_pooled_sky_runs_although_one_pixel_has_no_host_in_range(tmp_path):
    study = pooled_sky(tmp_path, [0.05, 0.08], [0.07, 0.1], [1.0, 1.1])
    assert uniformity(run(study, tmp_path)["rank"].sel(los="a/all")) > 1e-3
    with pytest.raises(ss.InputError, match=r"'a/2'.*in range"):
        run(study | {"truth": {"sky_selection": "per_los"}}, tmp_path / "each")


def test_a_pixel_with_no_host_at_all_fails_only_its_own_cells(tmp_path):
    study = pooled_sky(tmp_path, [0.05, 0.08], [1.0, 1.1])
    study["truth"]["z_max"] = 0.5
    results, found = failures(study, tmp_path)
    assert {failure["labels"]["los"] for failure in found} == {"a/1"}
    assert uniformity(results["rank"].sel(los="a/all")) > 1e-3


def test_a_pooled_sky_with_no_host_in_range_is_refused(tmp_path):
    with pytest.raises(ss.InputError, match=r"in range.*No other line of sight"):
        run(pooled_sky(tmp_path, [0.9], [1.0, 1.1]), tmp_path)
