import numpy as np
import pytest
from colossus.cosmology.cosmology import Cosmology
from scipy.special import j1

from sirenscale.universes.power_spectrum import cylinder_power, linear_power


def test_the_linear_spectrum_equals_that_of_colossus():
    mice = Cosmology("mice", H0=70, Om0=0.25, Ob0=0.044, sigma8=0.8, ns=0.95, persistence="")
    k = np.geomspace(1e-4, 100, 50)
    expected = mice.matterPowerSpectrum(k, model="eisenstein98_zb")
    np.testing.assert_allclose(linear_power(k), expected, rtol=2e-3)


@pytest.mark.parametrize("radius", [0.1, 2, 20, 500])
def test_the_cone_spectrum_is_within_a_tenth_of_that_of_a_sharp_disc(radius):
    k = np.array([0.01, 0.05, 0.2])
    q = np.geomspace(1e-6, 1e3, 20_000)
    window = 2 * j1(q * radius) / (q * radius)
    disc = np.trapezoid(linear_power(np.hypot.outer(k, q)) * window**2 * q, q) / (2 * np.pi)
    np.testing.assert_allclose(cylinder_power(k, np.array([radius]))[0], disc, rtol=0.1)
