import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM, FlatwCDM

from sirenscale.physics.cosmology import Cosmology

Z = np.geomspace(1e-4, 20, 40)


@pytest.mark.parametrize("Om0", [0.01, 0.25, 1.0])
def test_distances_and_volumes_are_astropys(Om0):
    theirs = FlatLambdaCDM(100, Om0)
    cosmology = Cosmology(Om0)
    distance = cosmology.scaled_distance(Z)
    np.testing.assert_allclose(distance, 100 * theirs.luminosity_distance(Z).value, rtol=1e-8)
    np.testing.assert_allclose(
        cosmology.volume_element(Z), theirs.differential_comoving_volume(Z).value, rtol=1e-8
    )
    np.testing.assert_allclose(cosmology.distance_modulus(Z), theirs.distmod(Z).value)
    np.testing.assert_allclose(cosmology.redshift_at(distance), Z, rtol=1e-10)


@pytest.mark.parametrize("Xi0", [0.2, 1, 1.8, 10])
@pytest.mark.parametrize("w0", [-3, -0.7, 0])
@pytest.mark.parametrize("Om0", [0.01, 0.3, 1.0])
def test_waves_have_astropys_distance_times_their_damping(Om0, w0, Xi0):
    theirs, cosmology = FlatwCDM(100, Om0, w0=w0), Cosmology(Om0, w0, Xi0)
    light = 100 * theirs.luminosity_distance(Z).value
    distance = cosmology.scaled_distance(Z)
    np.testing.assert_allclose(distance, light * (Xi0 + (1 - Xi0) / (1 + Z) ** 1.91), rtol=1e-8)
    np.testing.assert_allclose(cosmology.distance_modulus(Z), theirs.distmod(Z).value)
    z = np.geomspace(1e-6, 50, 2000)
    np.testing.assert_allclose(cosmology.redshift_at(cosmology.scaled_distance(z)), z, rtol=1e-9)
