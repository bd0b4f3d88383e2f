import numpy as np
import pytest
from scipy.special import erf

from sirenscale.diagnostics import bands
from sirenscale.diagnostics.verdicts import holm


def uniform_curves(n, count, seed):
    counts = np.random.default_rng(seed).multinomial(n, [1 / bands.BINS] * bands.BINS, count)
    return np.pad(counts.cumsum(1), [(0, 0), (1, 0)]) / n


def test_counts_are_those_of_a_direct_comparison():
    ranks = np.random.default_rng(1).uniform(size=(3, 40))
    ranks[0, :3] = np.nan, 0, 1
    expected = (ranks[..., None] < bands.LEVELS).sum(1)
    expected[0, -1] += 1  # a rank of 1 counts at the last level
    np.testing.assert_array_equal(bands.count_below(ranks[..., None]), expected)


@pytest.mark.parametrize("n", [30, 100, 200, 10_000])
def test_p_values_of_uniform_ranks_are_as_rare_as_they_say(n):
    p = bands.p_value(uniform_curves(n, 100_000, seed=n), np.array(n))
    for alpha in (0.3, 0.05, 0.005):
        # Counts are whole numbers, so not every probability can be met exactly.
        assert 0.7 * alpha < np.mean(p <= alpha) < 1.1 * alpha + 3 * np.sqrt(alpha / len(p))


@pytest.mark.parametrize("sigma", [1, 2, 3])
@pytest.mark.parametrize("n", [100, 5000])
def test_a_band_holds_whole_curves_with_its_probability(n, sigma):
    curves = uniform_curves(n, 100_000, seed=2)
    lower, upper = bands.band(n, sigma)
    left = np.mean(((curves < lower) | (curves > upper)).any(1))
    assert left == pytest.approx(1 - erf(sigma / np.sqrt(2)), rel=0.25)


def test_a_pointwise_band_would_not_hold_whole_curves():
    curves, x = uniform_curves(100, 10_000, seed=2), bands.LEVELS
    assert np.mean((abs(curves - x) > 2 * np.sqrt(x * (1 - x) / 100)).any(1)) > 0.3


def test_a_curve_leaves_a_band_exactly_if_its_p_value_is_below_the_bands():
    curves = uniform_curves(100, 20_000, seed=3)
    lower, upper = bands.band(100, 2)
    left = ((curves < lower) | (curves > upper)).any(1)
    np.testing.assert_array_equal(left, bands.p_value(curves, np.array(100)) <= 1 - erf(2**0.5))


def test_the_p_value_of_one_extreme_rank_is_the_chance_of_the_two_outer_bins():
    curve = bands.count_below(np.array([[0.999]]))
    assert bands.p_value(curve, np.array(1)) == pytest.approx(2 / bands.BINS)


def test_holm_steps_down_and_skips_missing_tests():
    adjusted = holm(np.array([[0.04, np.nan], [0.01, 0.03]]))
    np.testing.assert_allclose(adjusted, [[0.06, np.nan], [0.03, 0.06]])
