import direct
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mocks import run, volume_limited
from scipy.integrate import cumulative_trapezoid
from scipy.interpolate import CubicSpline
from scipy.stats import truncnorm

import sirenscale as ss
from sirenscale.inference.posterior.grid import SmoothGrid
from sirenscale.inference.posterior.summaries import summarise


@given(centre=st.floats(30, 130), width=st.floats(0.02, 100), quantile=st.floats(0.001, 0.999))
def test_summaries_are_those_of_a_truncated_gaussian(centre, width, quantile):
    """Also where it is pressed against an edge of the prior, once the grid resolves it."""
    width = max(width, 0.03 * max(40 - centre, centre - 120))  # SciPy's moments fail farther out
    exact = truncnorm((40 - centre) / width, (120 - centre) / width, centre, width)
    grid = SmoothGrid(40, 120, 64)
    while not (
        found := summarise(exact.logpdf(grid.H0)[None], grid, exact.ppf([quantile]))
    ).resolved:
        grid = grid.finer(4)
    assert found.rank == pytest.approx(quantile, abs=5e-4)
    assert found.log_evidence == pytest.approx(0, abs=1e-4)
    assert found.mean == pytest.approx(exact.mean(), abs=1e-3 * exact.std())
    assert found.median == pytest.approx(exact.median(), abs=2e-3 * exact.std())
    assert found.std == pytest.approx(exact.std(), rel=2e-3)


def test_summaries_do_not_depend_on_the_stored_grid(tmp_path):
    study = {"los": [{"name": "one", "z": [0.01]}], "events": {"sigma_dl": 0.05}}
    coarse, fine = (run(study | {"H0": {"points": n}}, tmp_path / str(n)) for n in (81, 3201))
    assert coarse["std"].max() < 0.5 * np.diff(coarse["H0"])[0]
    np.testing.assert_allclose(coarse["rank"], fine["rank"], atol=1e-5)
    np.testing.assert_allclose(coarse["std"], fine["std"], rtol=1e-5)
    np.testing.assert_allclose(
        coarse["log_posterior"], fine["log_posterior"][..., ::40], rtol=1e-5, atol=1e-4
    )

    density = np.exp(fine["log_posterior"].astype(float))
    np.testing.assert_allclose(density.integrate("H0"), 1, atol=5e-3)
    np.testing.assert_allclose((density * fine["H0"]).integrate("H0"), fine["mean"], rtol=5e-3)


def exact_step_posterior(dl, z, sigma_dl):
    """H0, the density and the CDF, on a fine grid with points on both sides of each jump."""
    jumps = np.sort(direct.distance(z)) / 1550
    coarse = np.geomspace(40, 120, 300)
    numerator = CubicSpline(coarse, direct.terms(dl, coarse, z, np.ones(len(z)), sigma_dl, 1550)[0])
    inside = jumps[(jumps > 40) & (jumps < 120)]
    H0 = np.sort([*np.linspace(40, 120, 200_001), *inside * (1 - 1e-8), *inside * (1 + 1e-8)])
    log_p = numerator(H0) - len(dl) * np.log(np.searchsorted(jumps, H0))
    density = np.exp(log_p - log_p.max())
    cdf = cumulative_trapezoid(density, H0, initial=0)
    return H0, density / cdf[-1], cdf / cdf[-1]


@pytest.mark.parametrize(
    "galaxies, n_gw, redshift_error", [(5, 200, "none"), (50, 1000, "none"), (400, 20, "gair")]
)
def test_a_posterior_that_jumps_is_integrated_exactly(tmp_path, galaxies, n_gw, redshift_error):
    z = np.append(0.05, volume_limited(np.random.default_rng(0), galaxies))
    study = {
        "realizations": 6,
        "los": [{"name": "a", "z": z}],
        "events": {"n_gw": n_gw, "threshold": [900, 1550]},
        "truth": {"redshift_error": redshift_error},
        "analysis": {"selection": "step", "redshift_error": "none"},
    }
    results = run(study, tmp_path).sel(threshold=1550).squeeze()
    for number in range(6):
        cell, seen = results.isel(realization=number), ss.galaxies(study, realization=number)
        dl = ss.events(study, threshold=1550, realization=number)["dl"].values
        H0, density, cdf = exact_step_posterior(dl, seen["z_observed"].values, 0.2)
        assert cell["rank"] == pytest.approx(np.interp(cell["H0_true"], H0, cdf), abs=2e-4)
        assert np.interp(cell["median"], H0, cdf) == pytest.approx(0.5, abs=1e-3)
        assert cell["mean"] == pytest.approx(np.trapezoid(H0 * density, H0), abs=1e-3)
        stored = np.exp(cell["log_posterior"].values.astype(float))
        np.testing.assert_allclose(stored, np.interp(cell["H0"], H0, density), 3e-3, 1e-6)
