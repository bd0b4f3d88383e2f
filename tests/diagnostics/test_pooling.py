import dask
import numpy as np
import pytest
import xarray as xr
from diagnostics.cubes import lazy, make_cube, pixels

import sirenscale as ss

DIAGNOSTICS = [ss.bias, ss.calibration, ss.coverage, ss.pp]
SKY = ["z/0", "a/0", "z/1", "z/all", "a/1"]


@pytest.fixture(scope="module")
def cube():
    return make_cube(los=SKY, n_gw=(500, 100), realizations=80)


def refuse(*args, **kwargs):
    raise AssertionError("Something was computed.")


def hpd(results, dim="realization"):
    return ss.coverage(results, dim=dim, interval="hpd")


@pytest.mark.parametrize("dim", ["realization", "group", ["los", "n_gw"]])
@pytest.mark.parametrize("diagnostic", [*DIAGNOSTICS, hpd])
def test_building_a_diagnostic_computes_nothing_and_dask_agrees_with_numpy(cube, diagnostic, dim):
    with dask.config.set(scheduler=refuse):
        table = diagnostic(ss.reweight(lazy(cube), 50.2, 110), dim=dim)
    assert all(variable.chunks is not None for variable in table.values())
    expected = diagnostic(ss.reweight(cube, 50.2, 110), dim=dim)
    for name, values in table.compute().items():
        same = xr.testing.assert_equal if name == "verdict" else xr.testing.assert_allclose
        same(values, expected[name])


def test_computing_is_noticed(cube):
    with dask.config.set(scheduler=refuse), pytest.raises(AssertionError, match="computed"):
        ss.summary(lazy(cube))


@pytest.fixture
def unreadable(cube):
    cube = lazy(cube)
    data = cube["log_posterior"].data
    return cube.assign(
        log_posterior=cube["log_posterior"].copy(data=data.map_blocks(refuse, meta=data._meta))
    )


def test_ranks_and_moments_need_no_posterior(unreadable):
    for diagnostic in DIAGNOSTICS:
        diagnostic(unreadable).compute()
    ss.summary(unreadable)


def test_highest_density_coverage_needs_the_posteriors(unreadable):
    with pytest.raises(AssertionError, match="computed"):
        hpd(unreadable).compute()


@pytest.mark.parametrize("diagnostic", [*DIAGNOSTICS, hpd])
@pytest.mark.parametrize(
    "selection",
    [
        {"los": "z/1", "threshold": 1550, "n_gw": 100, "f_rate": "low"},
        {"los": ["a/1", "z/0"], "f_rate": ["wide"]},
        {
            "los": xr.DataArray(["z/0", "a/1"], dims="pair"),
            "n_gw": xr.DataArray([100, 500], dims="pair"),
        },
    ],
)
def test_a_selection_gives_the_selected_rows(cube, diagnostic, selection):
    whole = diagnostic(cube).sel(selection).drop_vars(["verdict", "p_adjusted"], errors="ignore")
    part = diagnostic(cube.sel(selection))
    xr.testing.assert_allclose(part[list(whole)], whole)


@pytest.mark.parametrize("diagnostic", DIAGNOSTICS)
def test_a_group_is_pooled_like_its_lines_of_sight_alone(cube, diagnostic):
    groups = diagnostic(cube, dim="group").drop_vars(["verdict", "p_adjusted"], errors="ignore")
    assert list(groups["group"].values) == ["z", "a", "z/all"]
    alone = diagnostic(cube.sel(los=["a/0", "a/1"]), dim="los")
    xr.testing.assert_allclose(groups.sel(group="a", drop=True), alone[list(groups)])
    assert (alone["n"] == 160).all()


def test_one_realization_can_be_pooled_over_lines_of_sight(cube):
    one = cube.sel(realization=3)
    table = ss.bias(one, dim="los")
    np.testing.assert_allclose(table["bias"], (one["mean"] - one["H0_true"]).mean("los"))
    assert (table["n"] == len(SKY)).all()


def test_pooling_over_copies_of_the_same_draws_claims_no_more_precision():
    cube = make_cube(threshold=(1.0, 2.0, 3.0, 4.0), posteriors=False)
    one = ss.summary(cube.isel(threshold=0, drop=True))
    pooled = ss.summary(cube, dim="threshold")
    numbers = one.select_dtypes("number").columns
    np.testing.assert_allclose(pooled[numbers], one[numbers])


def test_pooling_over_lines_of_sight_does_claim_more_precision():
    cube = make_cube(los=pixels(4), posteriors=False)
    ratio = ss.bias(cube, "los")["bias_error"] / ss.bias(cube)["bias_error"].mean("los")
    np.testing.assert_allclose(ratio, 0.5, rtol=0.05)


def test_pooling_over_partly_correlated_cells_raises_no_false_alarms():
    cube = make_cube(
        los=pixels(2000), n_gw=(1, 10, 100), models={"m": (0, 1)}, realizations=50, posteriors=False
    )
    assert (ss.calibration(cube, dim="n_gw")["p_value"] < 0.05).mean() < 0.06


def test_unfinished_cells_are_left_out_and_counted(cube):
    partial = cube.copy(deep=True)
    partial["rank"][..., 60:] = np.nan
    partial["mean"][..., 50:] = np.nan  # a cell whose variables arrive one by one
    table, expected = ss.summary(partial), ss.summary(cube.isel(realization=slice(50)))
    assert (table.pop("unfinished") == 30).all()
    numbers = table.select_dtypes("number").columns
    np.testing.assert_allclose(table[numbers], expected[numbers])


@pytest.mark.parametrize("diagnostic", [*DIAGNOSTICS, hpd])
@pytest.mark.parametrize("true", [None, 70])
def test_a_store_with_nothing_finished_gives_no_numbers(diagnostic, true):
    empty = make_cube(los=SKY, realizations=4, true=true)
    for name in empty:
        empty[name].values[...] = np.nan
    table = diagnostic(ss.reweight(lazy(empty), 50, 100), dim="los").compute()
    assert (table["n"] == 0).all()
    assert (table["unfinished"] == 20).all()
    assert all(values.isnull().all() for values in table.values() if values.dtype == float)


@pytest.mark.parametrize(
    ("dim", "sky"), [("realization", ["los"]), ("group", ["group"]), ("los", [])]
)
@pytest.mark.parametrize("diagnostic", [*DIAGNOSTICS, hpd])
def test_the_cubes_dimensions_come_first_and_in_its_order(cube, diagnostic, dim, sky):
    rows = (*sky, "threshold", "n_gw", "f_rate")
    orders = {values.dims for values in diagnostic(cube, dim=dim).values()}
    assert orders <= {rows, (*rows, "level"), (*rows, "sigma", "level")}
