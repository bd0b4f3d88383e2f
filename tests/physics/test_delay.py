import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM
from scipy.integrate import quad
from scipy.optimize import brentq

from sirenscale.physics.delay import delayed_rate

COSMOLOGY = FlatLambdaCDM(H0=70, Om0=0.25)


def age(z):
    return COSMOLOGY.age(z).to_value("Myr")


def rate_by_quadrature(z, t_min, slope):
    """Perna et al. 2025, Eq. 14, as an integral over the redshift of formation."""
    now = age(z)
    latest = brentq(lambda born: now - age(born) - t_min, z, 1e4, xtol=1e-13)

    def integrand(ln_gap):
        born = z + np.exp(ln_gap)
        stars = (1 + born) ** 2.7 / (1 + ((1 + born) / 2.9) ** 5.6)
        dt_dz = 1 / ((1 + born) * COSMOLOGY.efunc(born))
        return stars * (now - age(born)) ** slope * dt_dz * (born - z)

    return quad(integrand, np.log(latest - z), np.log(1e5), epsabs=0, epsrel=1e-8)[0] / (1 + z)


def test_the_papers_delay_law_gives_the_known_source_frame_rates():
    z = np.array([0, 0.4, 1, 1.4])
    np.testing.assert_allclose(delayed_rate(z, 50, -1) * (1 + z), [1, 1.71, 2.75, 3.03], atol=5e-3)


@pytest.mark.parametrize(("t_min", "slope"), [(50, -1), (1, -1.5), (10, 0), (1000, 1), (20, -3)])
def test_the_rate_equals_adaptive_quadrature(t_min, slope):
    z = np.array([0, 0.013, 0.7, 2.1, 4.9, 17, 50])
    z = z[age(z) > 1.1 * t_min]
    expected = np.array([rate_by_quadrature(one, t_min, slope) for one in z])
    np.testing.assert_allclose(delayed_rate(z, t_min, slope), expected / expected[0], rtol=1e-4)


@pytest.mark.parametrize("t_min", [100, 3000, 14000])
def test_mergers_begin_when_the_universe_is_as_old_as_the_shortest_delay(t_min):
    z = np.linspace(0, 50, 5000)
    np.testing.assert_array_equal(delayed_rate(z, t_min, -1) > 0, age(z) > t_min)


@pytest.mark.parametrize("t_min", [0, -5, 15000])
def test_a_shortest_delay_outside_the_age_of_the_universe_is_refused(t_min):
    with pytest.raises(ValueError, match="t_min_myr"):
        delayed_rate(np.zeros(1), t_min, -1)
