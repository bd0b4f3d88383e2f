import numpy as np

from sirenscale.numerics.quadrature import gauss_legendre


def test_three_points_integrate_a_quintic_between_each_pair_of_limits():
    lower, upper = np.array([0.0, -1.0, 2.0]), np.array([1.0, 3.0, 2.0])
    integral = gauss_legendre(lambda u: 6 * u**5, lower, upper, 3)
    np.testing.assert_allclose(integral, upper**6 - lower**6)
