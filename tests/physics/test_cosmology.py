import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM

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
