import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sirenscale.physics.galaxies import Galaxies

# Neighbours in the last bits, which the first of the two sorts cannot tell apart.
REDSHIFTS = st.floats(-1, 20) | st.integers(0, 20).map(lambda bits: 0.5 + bits * 2.0**-53)


@given(z=st.lists(REDSHIFTS.map(lambda z: z + 0.0), max_size=50))
def test_galaxies_are_sorted_and_equal_ones_keep_their_order(z):
    z = np.array(z)
    galaxies = Galaxies.sorted(z, {"row": np.arange(len(z))}, None)
    np.testing.assert_array_equal(galaxies.columns["row"], np.argsort(z, stable=True))
    np.testing.assert_array_equal(galaxies.z, np.sort(z))
