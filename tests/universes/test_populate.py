import numpy as np
import pytest
from scipy import stats

from sirenscale.universes.populate import Magnitudes, populate

ABS_MAG = np.linspace(-28, -12, 8192)
POPULATIONS = stats.norm(-19), stats.norm(-21)
MAGNITUDES = Magnitudes.tabulate(ABS_MAG, np.array([one.pdf(ABS_MAG) for one in POPULATIONS]))
EDGES = np.array([0.1, 0.2, 0.25, 0.7, 1.0])
EXPECTED = np.array([[3e5, 1e-9, 1e4, 500], [1e-9, 3e5, 3e4, 500]])


@pytest.fixture(scope="module")
def sample():
    return populate(EDGES, EXPECTED, MAGNITUDES, np.random.default_rng(0))


def redshift_p_value(z, counts):
    cdf = np.append(0, np.cumsum(counts)) / counts.sum()
    return stats.kstest(z, lambda x: np.interp(x, EDGES, cdf)).pvalue


def test_redshifts_increase_and_follow_the_expected_counts(sample):
    assert (np.diff(sample[0]) > 0).all()
    assert redshift_p_value(sample[0], EXPECTED.sum(axis=0)) > 1e-3


def test_redshifts_do_not_follow_counts_that_are_off_by_two_percent(sample):
    assert redshift_p_value(sample[0], EXPECTED.sum(axis=0) * [1.02, 1, 1, 1]) < 1e-3


@pytest.mark.parametrize("cell", range(4))
def test_each_cell_mixes_the_populations_in_its_own_proportion(sample, cell):
    z, abs_mag = sample
    inside = abs_mag[np.digitize(z, EDGES) == cell + 1]
    shares = EXPECTED[:, cell] / EXPECTED[:, cell].sum()

    def p_value(shares):
        return stats.kstest(inside, lambda M: shares @ [one.cdf(M) for one in POPULATIONS]).pvalue

    assert p_value(shares) > 1e-3
    assert p_value(np.array([0.7, 0.3])) < 1e-3


def test_counts_scatter_as_poisson_counts_do_within_a_block_and_across_blocks():
    rng = np.random.default_rng(0)
    expected = np.array([[2, 300, 40_000, 30_000]])
    counts = np.array(
        [
            np.diff(populate(EDGES, expected, MAGNITUDES, rng)[0].searchsorted(EDGES))
            for _ in range(500)
        ]
    )
    scores = (counts - expected) / np.sqrt(expected)
    np.testing.assert_allclose(scores.mean(axis=0), 0, atol=4 / np.sqrt(500))
    np.testing.assert_allclose(np.cov(scores.T), np.eye(4), atol=4 * np.sqrt(2 / 500))


def test_a_sample_can_be_empty():
    z, abs_mag = populate(EDGES, EXPECTED * 1e-12, MAGNITUDES, np.random.default_rng(0))
    assert z.shape == abs_mag.shape == (0,)
