import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mocks import run
from scipy.stats import truncnorm

from sirenscale.physics.grid import Grid
from sirenscale.physics.posterior import summarise


@given(centre=st.floats(30, 130), width=st.floats(0.02, 100), quantile=st.floats(0.001, 0.999))
def test_summaries_are_those_of_a_truncated_gaussian(centre, width, quantile):
    """Also where it is pressed against an edge of the prior, once the grid resolves it."""
    width = max(width, 0.03 * max(40 - centre, centre - 120))  # SciPy's moments fail farther out
    exact = truncnorm((40 - centre) / width, (120 - centre) / width, centre, width)
    grid = Grid(40, 120, 64)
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
