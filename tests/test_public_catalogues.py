"""Every public catalogue runs from the study file to the verdict."""

import pytest
from mocks import run, uniformity

APPARENT = {"columns": {"mag": "r_des_true"}, "k_correction": [0]}
OWN_FILES = {
    "micecat_cone.parquet": APPARENT,
    "micecat_export.csv.bz2": APPARENT,
    "zcosmos_sample.fits": {"columns": {"abs_mag": "M_I"}, "where": {"Type": 0}},
    "dc2_training_9816.hdf5": {"columns": {"mag": "mag_r_lsst"}, "k_correction": [0]},
}


@pytest.mark.parametrize("name", OWN_FILES)
def test_a_file_with_magnitudes_is_calibrated_only_with_them(name, shared, tmp_path):
    study = {
        "realizations": 1000,
        "events": {"n_gw": 500},
        "los": [{"name": "a", "path": str(shared / "data" / name), **OWN_FILES[name]}],
        "truth": {"f_rate": "fiducial"},
        "analysis": {"f_rate": ["fiducial", "uniform"]},
    }
    rank = run(study, tmp_path)["rank"]
    assert uniformity(rank.sel(f_rate="fiducial")) > 1e-3
    assert uniformity(rank.sel(f_rate="uniform")) < 1e-3


def test_pixels_and_a_cone_of_real_galaxies_can_be_completed(shared, tmp_path):
    study = {
        "realizations": 5,
        "catalog": {"path": str(shared / "data" / "micecat_cone.parquet"), **APPARENT},
        "los": [
            {"name": "pixel", "area_deg2": 0.1, "count": 5, "isotropic": True},
            {"name": "cone", "ra": 45, "dec": 75, "radius_deg": 0.5},
        ],
        "truth": {"mag_limit": [21, "none"]},
        "analysis": {"completeness": ["mice", "none"]},
    }
    mean = run(study, tmp_path)["mean"]
    assert mean.sizes["los"] == 7
    assert (mean.sel(true_mag_limit="none").diff("completeness") == 0).all()
    assert (mean.sel(true_mag_limit="21").diff("completeness") != 0).all()
