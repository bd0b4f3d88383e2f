import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM

from sirenscale.physics import cosmology

Z = np.geomspace(1e-4, 20, 40)


@pytest.mark.parametrize("Om0", [0.01, 0.25, 1.0])
def test_distances_and_volumes_are_astropys(Om0):
    theirs = FlatLambdaCDM(100, Om0)
    distance = cosmology.scaled_distance(Z, Om0)
    np.testing.assert_allclose(distance, 100 * theirs.luminosity_distance(Z).value, rtol=1e-8)
    np.testing.assert_allclose(
        cosmology.volume_element(Z, Om0), theirs.differential_comoving_volume(Z).value, rtol=1e-8
    )
    np.testing.assert_allclose(cosmology.distance_modulus(Z, Om0), theirs.distmod(Z).value)
    np.testing.assert_allclose(cosmology.redshift_at(distance, Om0), Z, rtol=1e-10)
