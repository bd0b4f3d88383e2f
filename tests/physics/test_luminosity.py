from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.special import expn, gamma, gammaincc

from sirenscale.physics.luminosity import MICE, Schechter

LIMITS = np.array([-np.inf, -40, -25, -23.3, -21, -20.44, -19.2, -18.91])


def by_quadrature(function, limit, epsilon):
    low, high = (10 ** (0.4 * (function.M_star - M)) for M in (function.M_faint, limit))
    edges = np.geomspace(low, min(high, low + 300), 30)
    power = function.alpha + epsilon
    return function.phi_star * sum(
        quad(lambda x: x**power * np.exp(-x), a, b, epsabs=0, epsrel=1e-11)[0]
        for a, b in pairwise(edges)
    )


@pytest.mark.parametrize("power", [-12, -7.5, -3, -2, -1, -1 + 1e-9, 0, 1.2, 6, 12])
@pytest.mark.parametrize(
    "function",
    [MICE, Schechter(0.02, -21.5, -0.8, -8.0), Schechter(0.01, -15.0, -1.3, -18.9)],
    ids=["mice", "deep", "only_far_above_the_knee"],
)
def test_faint_weight_equals_adaptive_quadrature(function, power):
    epsilon = power - function.alpha
    limits = np.append(LIMITS, function.M_faint - np.array([0.003, 0.2, 1.0]))
    expected = [by_quadrature(function, limit, epsilon) for limit in limits]
    np.testing.assert_allclose(function.faint_weight(limits, epsilon), expected, rtol=1e-9)


def test_the_weight_of_all_galaxies_equals_the_closed_forms():
    function = replace(MICE, phi_star=1.0, alpha=-1.0)
    x = function.luminosity(function.M_faint)
    assert function.faint_weight(-np.inf, 3) == pytest.approx(gamma(3) * gammaincc(3, x), rel=1e-10)
    assert function.faint_weight(-np.inf, -2) == pytest.approx(expn(3, x) / x**2, rel=1e-10)


def test_nothing_is_fainter_than_the_faint_end():
    assert not MICE.faint_weight(np.array([MICE.M_faint, -10, np.inf]), 2.25).any()


def test_faint_weight_falls_at_the_rate_of_the_luminosity_function():
    limits = np.linspace(-23, -19, 1000).reshape(10, 100)
    fall = (MICE.faint_weight(limits - 1e-5, 2.25) - MICE.faint_weight(limits + 1e-5, 2.25)) / 2e-5
    np.testing.assert_allclose(fall, MICE.per_magnitude(limits, 2.25), rtol=1e-6)


@pytest.mark.parametrize(("Q", "P"), [(1.6, 0.2), (-1.0, 2.0), (3.0, -3.0)])
@pytest.mark.parametrize("epsilon", [0, 2.25])
def test_an_evolving_function_is_a_plain_one_at_each_redshift(Q, P, epsilon):
    z, limits = np.array([0.0, 0.3, 1.4, 0.5]), np.array([-20.0, -21.0, -24.0, -17.0])
    found = replace(MICE, Q=Q, P=P).faint_weight_at(z, limits, epsilon)
    for own, limit, weight in zip(z, limits, found, strict=True):
        M = np.linspace(min(limit, MICE.M_faint), MICE.M_faint, 20_001)
        then = replace(MICE, M_star=MICE.M_star - Q * own, phi_star=0.0149 * 10 ** (0.4 * P * own))
        expected = np.trapezoid(then.per_magnitude(M) * MICE.luminosity(M) ** epsilon, M)
        assert weight == pytest.approx(expected, rel=1e-6)
