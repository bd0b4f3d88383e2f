"""Ranks that were computed elsewhere."""

import numpy as np
import pandas as pd
import pytest
from diagnostics.cubes import make_cube

import sirenscale as ss

RANKS = np.random.default_rng(0).random(300)


def test_plain_ranks_are_judged_as_those_of_a_cube_are():
    cube = make_cube(realizations=200)
    cube = cube.isel({dim: 0 for dim in cube["rank"].dims if dim != "realization"})
    whole, plain = ss.calibration(cube).compute(), ss.calibration(cube["rank"].values)
    for name in ("mean_rank", "p_value", "verdict", "n"):
        assert plain[name].item() == whole[name].item()


@pytest.mark.parametrize("form", [list, np.array, pd.Series, np.ma.masked_invalid])
def test_a_bias_is_found_in_any_sequence_and_nan_is_left_out(form):
    assert ss.calibration(form(RANKS))["verdict"] == "calibrated"
    biased = ss.calibration(form(np.append(RANKS**2, np.nan)))
    assert (biased["verdict"], biased["n"]) == ("biased high", 300)


def test_plain_ranks_are_plotted_with_their_bands():
    [ax] = ss.plot_pp(RANKS).axes
    assert len(ax.collections) == 3
    assert ax.lines[-1].get_ydata()[25] == pytest.approx(np.mean(RANKS < 0.5))


@pytest.mark.parametrize(
    ("ranks", "message"),
    [
        (100 * RANKS, "from 0 to 1"),
        (RANKS.reshape(3, -1), "shape"),
        ([], "shape"),
        (["a"], "numbers"),
    ],
)
def test_what_cannot_be_ranks_is_refused(ranks, message):
    with pytest.raises(ss.InputError, match=message):
        ss.calibration(ranks)
