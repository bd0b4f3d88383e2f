import dask
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from diagnostics.cubes import lazy, make_cube, pixels

import sirenscale as ss

JUDGING = [ss.summary, ss.calibration, ss.pp]
ALL = [*JUDGING, ss.bias, ss.coverage]


def right(**options):
    """A correct analysis whose posteriors are wide enough to feel the prior."""
    return make_cube(**{"models": {"m": (0, 1)}, "sigma": 12, "los": pixels(3)} | options)


def joined(cubes, dim):
    dim = pd.Index(range(len(cubes)), name="run") if dim == "run" else dim
    return xr.concat(cubes, dim, data_vars="all", join="outer")


def renumbered(cube):
    return cube.assign_coords(realization=np.arange(cube.sizes["realization"]))


@pytest.mark.parametrize("diagnostic", ALL)
@pytest.mark.parametrize("true", [None, 70])
def test_repeated_realizations_are_refused_whatever_their_numbers(diagnostic, true):
    cube = right(true=true)
    overlap = joined(
        [cube.isel(realization=slice(120)), cube.isel(realization=slice(80, None))], "realization"
    )
    for repeated in (overlap, renumbered(overlap)):
        with pytest.raises(ss.InputError, match="repeated realizations"):
            diagnostic(repeated)


@pytest.mark.parametrize("true", [None, 70])
def test_copies_of_a_line_of_sight_are_refused_only_where_they_share_a_row(true):
    cube = right(true=true)
    copy = cube.assign_coords(los=pixels(3, "copy"), group=("los", ["copy"] * 3))
    both = joined([cube, copy], "los")
    assert ss.summary(both, "group")["n"].tolist() == [600, 600]
    with pytest.raises(ss.InputError, match="repeated realizations"):
        ss.summary(both, "los")


@pytest.mark.parametrize(("true", "verdict"), [(None, "calibrated"), (70, "no verdict")])
def test_runs_with_different_seeds_add_up(true, verdict):
    runs = joined([right(seed=seed, true=true) for seed in range(4)], "realization")
    assert ss.summary(runs, "group")[["n", "verdict"]].to_numpy().tolist() == [[2400, verdict]]


@pytest.mark.parametrize("dim", ["run", "realization"])
@pytest.mark.parametrize("truths", [(None, 70), (70, None)])
def test_a_fixed_and_a_drawn_true_h0_are_not_judged_together(dim, truths):
    both = joined([right(seed=seed, true=true) for seed, true in enumerate(truths)], dim)
    for diagnostic in ALL:
        with pytest.raises(ss.InputError, match="a fixed true H0 with a drawn one"):
            diagnostic(both)


def test_two_fixed_values_each_keep_their_own_pull():
    table = ss.summary(joined([right(true=50), right(true=110)], "run"), "group")
    assert np.sign(table["edge_pull"]).tolist() == [1, -1]


@pytest.mark.parametrize(
    "select",
    [
        lambda cube: cube.where(cube["H0_true"] > 80),
        lambda cube: cube.where(cube["H0_true"] > 43),
        lambda cube: cube.where(abs(cube["H0_true"] - 80) > 5),
        lambda cube: (one := cube.isel(los=0)).where(one["H0_true"] < 100, drop=True),
        lambda cube: renumbered((one := cube.isel(los=0)).sel(realization=one["H0_true"] < 90)),
        lambda cube: (one := cube.isel(los=0)).sortby(one["H0_true"]).isel(realization=slice(99)),
    ],
)
def test_a_selection_on_the_true_h0_gets_no_verdict(select):
    for diagnostic in JUDGING:
        with pytest.raises(ss.InputError, match=r"selected on H0_true.*reweight"):
            diagnostic(select(right()))


def test_the_remedy_for_such_a_selection_is_calibrated():
    cube = right()
    for cells in (cube, cube.where(cube["H0_true"] > 80)):
        assert ss.summary(ss.reweight(cells, min=80), "los")["verdict"].item() == "calibrated"


def test_fair_selections_are_hardly_ever_refused():
    rng, cube = np.random.default_rng(0), right(los=pixels(100), posteriors=False)
    for los in range(100):
        kept = np.flatnonzero(rng.random(200) < rng.uniform(0.05, 1))
        assert ss.calibration(cube.isel(los=los, realization=kept))["n"].item() == len(kept)


def test_cubes_with_different_priors_are_refused():
    cube = right()
    narrow, narrower = (ss.reweight(cube, min=low).drop_dims("H0") for low in (50, 60))
    for cubes in ([narrow, narrower], [narrower, narrow]):
        with pytest.raises(ss.InputError, match="different priors"):
            ss.summary(joined(cubes, "run"))


def test_a_lazy_cube_is_refused_when_it_is_computed_and_not_before():
    repeated = lazy(joined([right()] * 2, "realization"))
    with dask.config.set(scheduler=pytest.fail):
        table = ss.bias(repeated)
    with pytest.raises(ss.InputError, match="repeated realizations"):
        table["bias"].compute()
