import json

import dask
import numpy as np
import pytest
import xarray as xr
from diagnostics.cubes import lazy, make_cube, pixels
from mocks import run

import sirenscale as ss

RIGHT = {"f_rate": "right"}


def cube_with(shifts, **options):
    """Likelihoods of width 2 at 100 events, off by these `shifts` in km/s/Mpc."""
    models = {"right": (0, 1)} | {name: (shift / 2, 1) for name, shift in shifts.items()}
    return make_cube(models=models, posteriors=False, **options)


def test_pairing_finds_a_shift_more_precisely_than_the_bias_does():
    cube = cube_with({"off": -1})
    paired, plain = (f.sel(f_rate="off") for f in (ss.shift(cube, RIGHT), ss.bias(cube)))
    assert paired["shift"].item() == pytest.approx(-1, abs=0.08)  # the prior's edges hold some back
    assert paired["shift_sigma"].item() == pytest.approx(-0.5, abs=0.03)
    assert paired["shift_error"] < plain["bias_error"] / 5
    assert not ss.shift(cube, RIGHT).sel(RIGHT)["shift"].any()


def test_at_a_fixed_true_h0_the_pull_of_the_prior_is_no_shift():
    cube = make_cube(models={"right": (0, 1), "same": (0, 1)}, true=50, sigma=20, posteriors=False)
    assert ss.bias(cube)["bias"].min() > 5
    assert not ss.shift(cube, RIGHT)["shift"].any()


def tilted():
    """An analysis that is pulled a tenth of the way to H0 = 80, and one with a constant shift."""
    cube = cube_with({"tilted": 0, "off": 2}, realizations=400)
    cube["mean"].loc[{"f_rate": "tilted"}] += 0.1 * (80 - cube["H0_true"])
    return cube


def test_a_shift_that_cancels_over_the_prior_shows_near_one_true_h0():
    cube = tilted()
    assert abs(ss.shift(cube, RIGHT)["shift"].sel(f_rate="tilted")) < 0.3
    near = ss.shift(cube, RIGHT, near=[50, 110]).sel(f_rate="tilted").squeeze()
    np.testing.assert_allclose(near["shift"], [3, -3], atol=0.15)
    assert near["n"][0] == (abs(cube["H0_true"] - 50) <= 5).sum()
    assert not near["unfinished"].any()
    table = ss.budget(cube, RIGHT).set_index("f_rate")
    assert table["changes_sign"].to_dict() == {"off": False, "tilted": True}
    assert ss.budget(cube, RIGHT, near=50)["f_rate"].tolist() == ["tilted", "off"]


def test_the_budget_ranks_the_analyses_and_gives_bounds_beyond_the_numbers_tried():
    shifts = {"slight": 0.05, "middling": -0.5, "large": 4}
    table = ss.budget(cube_with(shifts, n_gw=(1000, 30, 100), true=80), RIGHT)
    assert table["f_rate"].tolist() == ["large", "middling", "slight"]
    assert table["n_gw"].tolist() == [1000] * 3
    np.testing.assert_allclose(table["shift"], [4, -0.5, 0.05])
    # The width is 2 at 100 events, and so 1 at 400.
    np.testing.assert_allclose(table["n_gw_limit"], [np.nan, 400, np.nan])
    assert table["n_gw_limit_error"].isna().tolist() == [True, False, True]
    assert table["n_gw_bound"].tolist() == ["< 30", "", "> 1000"]
    assert "> 1000" in ss.format_table(table)


def test_one_number_of_events_gives_only_bounds():
    cube = cube_with({"slight": 0.05, "large": 4}, n_gw=(100, 200)).sel(n_gw=100)
    assert ss.budget(cube, RIGHT)["n_gw_bound"].tolist() == ["< 100", "> 100"]


@pytest.fixture(scope="module")
def repeats(tmp_path_factory):
    """60 lines of sight with the same galaxies: each has its own random numbers, as a seed has."""
    z = np.linspace(0.03, 0.5, 12).tolist()
    study = {
        "realizations": 100,
        "los": [{"name": str(number), "z": z} for number in range(60)],
        "events": {"n_gw": [40, 160, 640]},
        "H0": {"points": 2},
        "analysis": {"Om0": [0.25, 0.7]},
    }
    return run(study, tmp_path_factory.mktemp("repeats"))


@pytest.mark.parametrize("name", ["shift", "shift_sigma", "n_gw_limit"])
def test_errors_match_the_scatter_between_repeats(repeats, name):
    table = ss.budget(repeats)
    assert table[name].notna().all()
    assert table[name].std() / table[f"{name}_error"].mean() == pytest.approx(1, abs=0.25)


def test_an_error_that_ignored_the_pairing_would_not_match(repeats):
    unpaired = np.sqrt((ss.bias(repeats.sel(n_gw=640))["bias_error"] ** 2).sum("Om0"))
    assert ss.budget(repeats)["shift"].std() / unpaired.mean() < 0.6


def test_a_group_has_the_budget_of_its_lines_of_sight_alone(repeats):
    halves = repeats.assign_coords(group=("los", ["a", "b"] * 30))
    both = ss.budget(halves, dim="group").set_index("group")
    alone = ss.budget(repeats.isel(los=slice(1, None, 2)), dim="los").select_dtypes("number")
    np.testing.assert_allclose(both.loc[["b"], alone.columns], alone, rtol=1e-6)


def test_the_default_reference_follows_a_truth_that_varies(tmp_path):
    study = {
        "realizations": 5,
        "los": [{"name": "a", "z": [0.1, 0.2]}],
        "truth": {"Om0": [0.2, 0.4]},
        "analysis": {"Om0": [0.4, 0.2], "gw_likelihood": ["unnormalized", "exact"]},
    }
    results = run(study, tmp_path)
    found = ss.shift(results)["shift"].squeeze()
    for Om0 in (0.2, 0.4):
        mean = results["mean"].sel(true_Om0=Om0).squeeze()
        expected = (mean - mean.sel(Om0=Om0, gw_likelihood="exact")).mean("realization")
        np.testing.assert_allclose(found.sel(true_Om0=Om0), expected, atol=1e-4)
    assert len(ss.budget(results)) == 6
    with pytest.raises(ss.InputError, match="No label of Om0 is known to equal the truth"):
        ss.shift(results.assign_coords(Om0=[0.3, 0.2]))


def test_the_default_reference_among_variants_is_the_baseline():
    cube = cube_with({"off": 2}, true=80).rename(f_rate="variant")
    table = ss.budget(cube.assign_coords(variant=["baseline", "off"]))
    assert (table["variant"].item(), table["shift"].item()) == ("off", pytest.approx(2))


def test_a_pair_needs_both_cells_and_fails_with_either():
    cube = cube_with({"off": 2}, true=80)
    cube["rank"].loc[{"f_rate": "right", "realization": [0, 1, 2]}] = np.nan
    failures = json.dumps([{"labels": {"f_rate": "right", "realization": [0, 1]}}])
    row = ss.budget(cube.assign_attrs(failures=failures), RIGHT).iloc[0]
    assert (row["n"], row["failed"], row["unfinished"]) == (197, 2, 1)
    assert row["shift"] == pytest.approx(2)


def test_a_shift_is_lazy_and_reads_no_posterior():
    whole = make_cube(los=pixels(3), n_gw=(100, 400))
    cube = lazy(whole)
    data = cube["log_posterior"].data
    cube["log_posterior"].data = data.map_blocks(pytest.fail, meta=data._meta)
    with dask.config.set(scheduler=pytest.fail):
        table = ss.shift(cube, RIGHT, "group", near=[60, 90])
    xr.testing.assert_allclose(table.compute(), ss.shift(whole, RIGHT, "group", near=[60, 90]))
    assert len(ss.budget(cube, RIGHT)) == 3 * 4


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda cube: ss.shift(cube, {"f_rate": "rigth"}), "Did you mean 'right'"),
        (lambda cube: ss.shift(cube, {"frate": "right"}), "Did you mean 'f_rate'"),
        (lambda cube: ss.shift(cube, {"los": "a"}), "cannot be chosen along 'los'"),
        (lambda cube: ss.shift(cube, "right"), "labels by axis"),
        (lambda cube: ss.shift(cube.sel(RIGHT)), "hold only one"),
        (lambda cube: ss.shift(cube, RIGHT, "f_rate"), "Cannot pool over 'f_rate'"),
        (lambda cube: ss.shift(cube, RIGHT, near=0.7), "within the prior, 40 to 120"),
        (lambda cube: ss.shift(cube, RIGHT, within=3), "goes with near"),
        (lambda cube: ss.budget(cube, RIGHT, "n_gw"), "must keep that axis"),
        (lambda cube: ss.budget(cube, RIGHT, near=[60, 70]), "one true H0"),
        (lambda cube: ss.budget(cube.sel(n_gw=100, drop=True), RIGHT), "labels of n_gw"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ss.InputError, match=message):
        call(make_cube(realizations=5, posteriors=False))
