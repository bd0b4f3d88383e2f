import dask
import numpy as np
import pytest

import sirenscale as ss


def study(low, high):
    return {
        "seed": 1,
        "realizations": 40,
        "los": [{"name": "one", "z": [0.01]}, {"name": "few", "z": [0.01, 0.012, 0.02, 0.05]}],
        "events": {"threshold": 1550, "n_gw": [3, 500], "sigma_dl": 0.05},
        "H0": {"min": low, "max": high, "points": 81, "true": 70},
    }


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    path = tmp_path_factory.mktemp("diagnostics") / "wide.zarr"
    ss.run(study(40, 120), path)
    return path


def test_opening_a_store_and_building_diagnostics_computes_nothing(store):
    def refuse(*args, **kwargs):
        raise AssertionError("Something was computed.")

    with dask.config.set(scheduler=refuse):
        results = ss.reweight(ss.open_results(store), 50, 100)
        tables = [f(results, dim="group") for f in (ss.bias, ss.calibration, ss.coverage, ss.pp)]
        tables.append(ss.coverage(results, interval="hpd"))
    assert all(values.chunks is not None for table in tables for values in table.values())


def test_reweighting_equals_a_run_with_the_narrower_prior(store, tmp_path):
    wide = ss.open_results(store).compute()
    direct = ss.run(study(60.3, 70.1), tmp_path / "narrow.zarr").compute()
    assert wide["std"].min() < 0.2  # at a step of 1
    narrowed = ss.reweight(wide, 60.3, 70.1)
    np.testing.assert_allclose(narrowed["rank"], direct["rank"], atol=2e-3)
    for name in ("mean", "std", "median"):
        assert abs((narrowed[name] - direct[name]) / direct["std"]).max() < 0.01
    assert abs(wide["rank"] - direct["rank"]).max() > 0.1
