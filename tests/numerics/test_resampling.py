import numpy as np

from sirenscale.numerics.resampling import resample


def test_a_polynomial_of_degree_5_is_exact_up_to_both_ends():
    polynomial = np.polynomial.Polynomial([1, -2, 0.3, 0.1, -0.02, 0.001])
    positions = np.linspace(0, 11, 200)
    values = resample(polynomial(np.arange(12.0)), positions)
    np.testing.assert_allclose(values, polynomial(positions), atol=1e-9)


def test_beside_a_zero_density_the_nearest_node_stands_in_and_further_away_nothing_changes():
    log_p = np.array([-np.inf, *range(1, 12)])
    np.testing.assert_allclose(resample(log_p, np.array([0.4, 1.4, 7.4])), [-np.inf, 1, 7.4])
