import numpy as np
import pytest

from sirenscale.inference.observing_run.discs import discs_around
from sirenscale.numerics import splines
from sirenscale.physics.cosmology import Cosmology
from sirenscale.surveys.stretched_density import StretchedDensity
from sirenscale.surveys.survey_density import SurveyDensity


@pytest.mark.parametrize("wanted", [Cosmology(0.6, -0.7, 0.4), Cosmology(0.1, -1.5, 3)])
@pytest.mark.parametrize("level", [1, 3, 6])
def test_smooth_sums_are_those_of_galaxies_binned_for_the_other_cosmology(wanted, level):
    rng, own = np.random.default_rng(0), Cosmology()
    galaxies = rng.uniform(0.1, 1, 300), *rng.uniform(0, 20, (2, 300)), rng.random(300)
    binned, exact = (SurveyDensity.of_galaxies(*galaxies, each) for each in (own, wanted))
    discs = discs_around(np.array([5.0, 15.0]), np.array([5.0, 12.0]), np.array([100.0, 30.0]))
    step = splines.step(level)
    first, length = int(10 / step), int(5.5 / step)
    windows = np.arange(2), np.full(2, level), np.full(2, first), length * np.arange(3)

    def sums(hosts):
        """Of Gaussians that are wide enough for the lattice itself to leave no error."""
        near = hosts.towards(discs, *windows).reshape(2, -1)
        start, everywhere = hosts.total(level)
        rows = [*near, np.pad(everywhere, length)[length + first - start :][:length]]
        return np.array(
            [np.convolve(row, np.exp(-((np.arange(-18, 19) / 3) ** 2) / 2)) for row in rows]
        )

    ours, expected = sums(StretchedDensity(binned, own, wanted)), sums(exact)
    assert (np.abs(ours - expected).max(axis=1) < 2e-4 * expected.max(axis=1)).all()
    assert np.abs(sums(binned) - expected).max() > 0.1 * expected.max()
