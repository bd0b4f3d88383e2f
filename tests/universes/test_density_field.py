from dataclasses import replace

import numpy as np
import pytest

from sirenscale.universes.density_field import ConeField
from sirenscale.universes.power_spectrum import cylinder_power

EDGES = np.linspace(100, 900, 401)
BIAS = np.array([1.0, 1.5])


def draws(cone, count=1000):
    rng = np.random.default_rng(0)
    return np.array([cone.draw(BIAS, rng) for _ in range(count)])


@pytest.mark.parametrize("area", [0.001, 1, 3000])
def test_the_stated_variance_is_that_of_the_gaussian_field(area):
    cone = ConeField.through(EDGES, area, 1.0)
    ratio = np.log(draws(cone)[:, 0]).var(axis=0) / cone.variance
    np.testing.assert_allclose(ratio.reshape(4, -1).mean(axis=1), 1, atol=0.1)


def test_every_tracer_has_a_mean_density_of_one():
    mean = draws(ConeField.through(EDGES, 3, 1.0)).mean(axis=(0, 2))
    np.testing.assert_allclose(mean, 1, atol=0.02)


def test_the_mean_density_is_too_high_without_the_variance_term():
    cone = replace(ConeField.through(EDGES, 3, 1.0), variance=np.zeros(400))
    assert draws(cone).mean() > 1.1


@pytest.mark.parametrize("area", [1, 100])
def test_the_density_varies_as_the_biased_spectrum_across_the_local_width_says(area):
    cells = np.array([10, 137, 390])
    radius = (EDGES[cells] + 1) * np.radians(np.sqrt(area / np.pi))
    k = np.linspace(0, np.pi / 2, 2000)
    expected = 1.3**2 * np.trapezoid(cylinder_power(k, radius) * np.sinc(k / np.pi) ** 2, k) / np.pi
    variance = np.expm1(ConeField.through(EDGES, area, 1.3).variance[cells])
    np.testing.assert_allclose(variance, expected, rtol=0.03)
