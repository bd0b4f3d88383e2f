import numpy as np
import pytest
import xarray as xr
from diagnostics.cubes import make_cube, pixels
from scipy.special import ndtr, ndtri

import sirenscale as ss

RIGHT = {"right": (0, 1)}
EXPECTED = {
    "right": "calibrated",
    "low": "biased low",
    "high": "biased high",
    "narrow": "overconfident",
    "wide": "underconfident",
}


def test_at_most_5_percent_of_calibrated_tables_hold_a_false_alarm():
    tables, size = 400, 36
    cube = make_cube(los=pixels(tables * size), models=RIGHT, realizations=100, posteriors=False)
    corrected = uncorrected = 0
    for start in range(0, tables * size, size):
        table = ss.calibration(cube.isel(los=slice(start, start + size)))
        corrected += bool((table["verdict"] != "calibrated").any())
        uncorrected += bool((table["p_value"] < 0.05).any())
    assert corrected / tables < 0.05 + 2.5 * np.sqrt(0.05 * 0.95 / tables)
    assert uncorrected / tables > 0.7


def test_shifts_and_wrong_widths_get_their_verdict():
    cube = make_cube(los=pixels(100), realizations=200, posteriors=False)
    verdict = ss.calibration(cube)["verdict"]
    for model, expected in EXPECTED.items():
        assert (verdict.sel(f_rate=model) == expected).mean() >= 0.98


@pytest.mark.parametrize(("shift", "expected"), [(-8, "biased low"), (8, "biased high")])
def test_a_shift_far_beyond_the_width_is_a_bias_and_not_overconfidence(shift, expected):
    cube = make_cube(models={"far": (shift, 1)}, sigma=0.5, posteriors=False)
    assert ss.calibration(cube)["verdict"].item() == expected


@pytest.mark.parametrize(("size", "shift"), [(1, 0.34), (36, 0.50), (1000, 0.59)])
def test_100_realizations_find_the_shifts_that_the_manual_promises(size, shift):
    cube = make_cube(
        los=pixels(1000), models={"m": (shift, 1)}, realizations=100, sigma=0.1, posteriors=False
    )
    found = (ss.calibration(cube)["p_value"] <= 0.05 / size).mean()
    assert found == pytest.approx(0.8, abs=0.06)


def test_a_fixed_true_h0_gets_no_verdict_and_no_band():
    cube = make_cube(true=70, posteriors=False)
    table = ss.calibration(cube)
    assert (table["verdict"] == "no verdict").all()
    assert table["p_value"].isnull().all()
    assert ss.pp(cube)["lower"].isnull().all()
    assert ss.coverage(cube)["coverage"].notnull().all()


def test_ranks_too_few_to_fail_get_no_verdict():
    assert (ss.calibration(make_cube(realizations=1))["verdict"] == "no verdict").all()


def test_the_pp_curve_is_the_fraction_of_ranks_below_each_level():
    cube = make_cube(posteriors=False)
    curves = ss.pp(cube).isel(level=slice(1, -1))
    expected = (cube["rank"] < curves["level"]).mean("realization")
    np.testing.assert_allclose(curves["fraction"], expected.transpose(..., "level"))
    assert curves["threshold"].attrs["units"] == "Mpc"


@pytest.mark.parametrize("interval", ["central", "hpd"])
@pytest.mark.parametrize("scatter", [1, 2])
def test_coverage_is_that_of_a_gaussian_within_its_error(interval, scatter):
    cube = make_cube(models={"m": (0, scatter)}, realizations=4000, sigma=0.1)
    table = ss.coverage(cube, [0.5, 0.9], interval=interval).squeeze()
    expected = 2 * ndtr(ndtri((1 + table["level"].values) / 2) / scatter) - 1
    error = np.sqrt(expected * (1 - expected) / 4000)
    np.testing.assert_allclose(table["coverage_error"], error, rtol=0.1)
    assert np.all(abs(table["coverage"] - expected) < 3.5 * error)


def test_full_coverage_still_has_an_error():
    table = ss.coverage(make_cube(models={"m": (0, 0.01)}, sigma=0.01, realizations=50), 0.9)
    assert table["coverage"].item() == 1
    assert table["coverage_error"].item() == pytest.approx(1 / 51)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda cube: ss.coverage(cube, [68]), "between 0 and 1"),
        (lambda cube: ss.coverage(cube, interval="hdp"), "Did you mean 'hpd'"),
        (lambda cube: ss.calibration(cube, alpha=5), "alpha"),
        (lambda cube: ss.pp(cube, dim="loss"), "Did you mean 'los'"),
        (lambda cube: ss.bias(cube["mean"]), "not a DataArray"),
        (lambda cube: ss.bias(cube.drop_vars("std")), "'std'"),
        (lambda cube: ss.summary(cube.isel(n_gw=[])), "empty along 'n_gw'"),
        (lambda cube: ss.pp(xr.Dataset()), "'rank'"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ss.InputError, match=message):
        call(make_cube(realizations=5))


def test_posteriors_as_wide_as_the_prior_are_uninformative_unless_they_have_a_fault():
    models = {"right": (0, 1), "slightly off": (0.05, 1), "far off": (3, 1)}
    cube = make_cube(models=models, sigma=100, n_gw=(100, 1100, 3000), posteriors=False)
    relative_width = ss.bias(cube)["width"].sel(f_rate="right") / (80 / np.sqrt(12))
    assert (relative_width > 0.9).values.ravel().tolist() == [True, False, False]
    verdict = ss.calibration(cube)["verdict"].squeeze()
    assert verdict.sel(n_gw=100).values.tolist() == ["uninformative"] * 2 + ["biased high"]
    assert verdict.sel(f_rate="right").values.tolist() == ["uninformative"] + ["calibrated"] * 2


def test_a_prior_narrowed_to_less_than_the_posteriors_makes_them_uninformative():
    cube = make_cube(models=RIGHT, sigma=8, realizations=2000)
    assert ss.summary(cube)["verdict"].item() == "calibrated"
    assert ss.summary(ss.reweight(cube, 67, 73))["verdict"].item() == "uninformative"
