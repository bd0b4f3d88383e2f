"""A pipeline's curve gives the right posterior, or a message."""

import numpy as np
import pytest
from mocks import H0
from pipelines.own_pipelines import gaussian
from scipy.stats import norm, truncnorm

import sirenscale as ss
from sirenscale.pipelines.posterior import posterior_from


@pytest.mark.parametrize("width", [0.3, 1, 30])
@pytest.mark.parametrize("grid", [H0, H0[:-1]])
def test_a_resolved_curve_gives_the_exact_summaries(width, grid):
    exact = truncnorm((40 - 70.2) / width, (grid[-1] - 70.2) / width, 70.2, width)
    found = posterior_from(1e6 + gaussian(grid, 70.2, width), grid, 70.4)
    assert found["rank"] == pytest.approx(exact.cdf(70.4), abs=1e-4)
    summaries = [found[name] for name in ("mean", "std", "median")]
    assert summaries == pytest.approx([exact.mean(), exact.std(), exact.median()], abs=1e-3)
    np.testing.assert_allclose(found["log_posterior"], exact.logpdf(grid), atol=1e-4)


@pytest.mark.parametrize("zero", [-np.inf, np.finfo(float).min, -1e30])
def test_a_likelihood_may_drop_to_zero(zero):
    found = posterior_from(np.where(H0 < 68.25, zero, gaussian(H0)), H0, 72)
    assert found["rank"] == pytest.approx(1 - norm.sf(0.4) / norm.sf(-0.35), abs=3e-3)
    assert not np.isnan(found["log_posterior"].astype(np.float32)).any()


@pytest.mark.parametrize(
    ("curve", "message"),
    [
        (gaussian(H0, 70.2, 0.1), "too coarse"),
        (np.where(H0 == 70, 0, -np.inf), "too coarse"),
        (np.logaddexp(gaussian(H0, 50.5, 0.1), gaussian(H0, 90) - 3), "too coarse"),
        (gaussian(H0) + np.random.default_rng(0).normal(0, 2, len(H0)), "too coarse"),
        (np.full(len(H0), -np.inf), "-inf or less at every H0"),
        (gaussian(H0) + np.finfo(float).min, "or less at every H0"),
        (1e30 * np.exp(gaussian(H0)), "too large to be ln L"),
        (np.where(H0 == 70, np.inf, 0), r"\+inf at 1 of"),
        (gaussian(H0)[None], r"shape \(1, 161\)"),
    ],
)
def test_a_curve_that_cannot_be_integrated_is_reported(curve, message):
    with pytest.raises(ss.InputError, match=message):
        posterior_from(curve, H0, 70)


def test_slight_monte_carlo_noise_is_accepted():
    noise = np.random.default_rng(0).normal(0, 0.05, len(H0))
    assert posterior_from(gaussian(H0) + noise, H0, 70)["rank"] == pytest.approx(0.5, abs=0.02)
