import numpy as np
import pytest
from mocks import run

import sirenscale as ss
from sirenscale.physics.galaxies import kl_divergence

BASE = {
    "realizations": 3,
    "catalog": {"kind": "uniform"},
    "los": [{"name": "a", "area_deg2": 0.05}],
}


def test_six_dimensions_always_exist(tmp_path):
    results = run(BASE, tmp_path)
    assert results["log_posterior"].dims == (
        "los",
        "threshold",
        "n_gw",
        "f_rate",
        "realization",
        "H0",
    )
    assert results["log_posterior"].dtype == np.float32
    assert results["f_rate"].values.tolist() == ["uniform"]
    assert all({"units", "long_name"} <= own.attrs.keys() for own in results.variables.values())


def test_lists_become_dimensions_and_the_analysis_follows_the_truth(tmp_path):
    study = BASE | {
        "events": {"sigma_dl": [0.2], "n_gw": [20, 5]},
        "truth": {"f_rate": ["fiducial", "uniform"], "z_max": [0.3, "none"]},
    }
    following = run(study, tmp_path / "following")
    assert following["true_z_max"].values.tolist() == ["0.3", "none"]
    assert following["f_rate"].values.tolist() == ["truth"]
    assert following.sizes["sigma_dl"] == 1

    stated = run(
        study | {"analysis": {"f_rate": ["fiducial", "uniform"], "z_max": [0.3, "none"]}}, tmp_path
    )
    truth = {"true_f_rate": "fiducial", "true_z_max": "0.3"}
    expected = following["mean"].sel(truth).squeeze()
    np.testing.assert_allclose(
        stated["mean"].sel(truth).sel(f_rate="fiducial", z_max="0.3").squeeze(), expected
    )
    assert not np.allclose(
        stated["mean"].sel(truth).sel(f_rate="fiducial", z_max="none").squeeze(), expected
    )


def test_a_subsample_is_part_of_all_galaxies_and_its_divergence_is_recorded(tmp_path):
    study = BASE | {"catalog": {"kind": "clustered", "subsample": [200, "all"]}}
    line = run(study, tmp_path).sel(los="a/000")
    whole, part = ss.galaxies(study), ss.galaxies(tmp_path / "store.zarr", subsample=200)
    assert line["n_galaxies"].values.tolist() == [200, whole.sizes["galaxy"]]
    assert np.isin(part["z"], whole["z"]).all()
    for column in ("z", "abs_mag"):
        q, edges = np.histogram(whole[column], 20)
        p = np.histogram(part[column], edges)[0] / 200
        expected = np.sum(p[p > 0] * np.log(p[p > 0] / (q / q.sum())[p > 0]))
        assert expected > 0
        assert line[f"subsample_kl_{column}"].values == pytest.approx([expected, 0])


def test_galaxies_at_one_redshift_do_not_diverge():
    assert kl_divergence(np.ones(3), np.ones(10)) == 0


def test_a_larger_count_keeps_the_earlier_lines_of_sight():
    more = BASE | {"los": [{"name": "a", "area_deg2": 0.05, "count": 1200}]}
    assert ss.galaxies(more, "a/000").equals(ss.galaxies(BASE, "a/000"))
    assert not ss.galaxies(more, "a/1100").equals(ss.galaxies(BASE, "a/000"))
