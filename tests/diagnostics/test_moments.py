import numpy as np
import pytest
from diagnostics.cubes import make_cube, pixels

import sirenscale as ss


def test_a_known_shift_is_found_in_all_three_units():
    cube = make_cube(models={"m": (-1.5, 1)}, sigma=2, true=80, realizations=2000, posteriors=False)
    table = ss.bias(cube).squeeze()
    for name, expected in {"bias": -3, "bias_percent": -3.75, "bias_sigma": -1.5}.items():
        error = abs(expected) / 1.5 / np.sqrt(2000)
        assert table[f"{name}_error"].item() == pytest.approx(error, rel=0.05)
        assert table[name].item() == pytest.approx(expected, abs=3.5 * error)
    assert table["bias"].attrs["units"] == "km/s/Mpc"


@pytest.mark.parametrize("name", ["bias", "bias_percent", "bias_sigma"])
def test_a_correct_analysis_of_wide_posteriors_has_no_bias_and_honest_errors(name):
    cube = make_cube(los=pixels(400), models={"m": (0, 1)}, sigma=25, posteriors=False)
    table = ss.bias(cube)
    pulls = table[name] / table[f"{name}_error"]
    assert abs(pulls.mean()) < 3.5 / np.sqrt(400)
    assert pulls.std().item() == pytest.approx(1, abs=0.12)
    assert (table["edge_pull"] == 0).all()


def lognormal_cube(true, sigma, shift=0.0):
    """Moments for likelihoods that are Gaussian in ln H0, off by `shift` times their width."""
    cube = make_cube(models={"m": (0, 1)}, true=true, realizations=5000, posteriors=False)
    centre = np.log(true) + sigma * (shift + np.random.default_rng(2).normal(size=(5000, 1)))
    H0 = 40 + 0.1 * (np.arange(800) + 0.5)
    p = np.exp(-0.5 * ((np.log(H0) - centre) / sigma) ** 2)
    p /= p.sum(1, keepdims=True)
    cube["mean"][...] = p @ H0
    cube["std"][...] = np.sqrt(p @ H0**2 - (p @ H0) ** 2)
    return cube


@pytest.mark.parametrize(("true", "sigma"), [(70, 0.1), (70, 0.4), (70, 3), (42, 0.1), (115, 0.1)])
def test_the_prior_explains_the_bias_of_a_correct_analysis_at_a_fixed_h0(true, sigma):
    table = ss.bias(lognormal_cube(true, sigma)).squeeze()
    assert abs(table["bias"]) > 10 * table["bias_error"]
    assert abs(table["bias"] - table["edge_pull"]) < 4 * table["bias_error"]


def test_the_prior_does_not_explain_a_real_bias():
    table = ss.bias(lognormal_cube(70, 0.1, shift=-1)).squeeze()
    assert (table["bias"] - table["edge_pull"]).item() == pytest.approx(
        70 * np.expm1(-0.1), abs=0.5
    )
