import numpy as np
import pytest

from sirenscale.numerics import splines


@pytest.mark.parametrize("variance", [0, 0.5])
def test_a_sum_over_sharpened_nodes_is_the_sum_over_the_points(variance):
    rng = np.random.default_rng(0)
    position, weight = rng.uniform(-4, 4, 5), rng.random(5)
    first, nodes = splines.deposit(position, weight)

    def gaussian(x, variance):
        return np.exp(-(x**2) / (2 * variance)) / np.sqrt(variance)

    blurred = gaussian(first - 4 + np.arange(len(nodes) + 8), 9 + variance)
    exact = weight @ gaussian(position, 9)
    assert np.convolve(nodes, splines.sharpening(variance)) @ blurred == pytest.approx(exact, 1e-4)
    assert np.pad(nodes, 4) @ blurred != pytest.approx(exact, 1e-3)
