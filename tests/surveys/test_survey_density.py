import numpy as np
import plain_surveys as plain
import pytest

from sirenscale.physics.cosmology import Cosmology
from sirenscale.physics.footprint import directions_at
from sirenscale.surveys.exact_galaxies import ExactGalaxies
from sirenscale.surveys.pixel_tables import PixelTables
from sirenscale.surveys.scratch import in_memory
from sirenscale.surveys.sorted_galaxies import Weighted
from sirenscale.surveys.survey_density import SurveyDensity


@pytest.fixture(scope="module")
def catalogue():
    """Galaxies that crowd around ra = 0 and the north pole, on all angular scales."""
    rng, size = np.random.default_rng(0), 3000
    spread = 10 ** rng.uniform(-2, 1.4, size)
    ra, dec = spread * rng.normal(size=(2, size)).clip(-3, 3)
    ra[::2], dec[::2] = rng.uniform(0, 360, size // 2), 90 - np.abs(dec[::2])
    return rng.uniform(0.01, 1, size), ra, dec, 1e60 * rng.lognormal(0, 2, size)


@pytest.mark.parametrize("cell_order", [0, 5])
def test_tables_and_galaxies_give_the_plain_sum_at_every_order_and_level(catalogue, cell_order):
    z, ra, dec, weight = catalogue
    rng, x = np.random.default_rng(1), plain.ln_distance(z, 0.3)
    pieces = [
        Weighted(z[rows], weight[rows], directions_at(ra[rows], dec[rows]))
        for rows in (np.argsort(z)[start::3] for start in range(3))
    ]
    galaxies = ExactGalaxies(in_memory, "", cell_order, lambda: pieces, Cosmology(0.3))
    density = SurveyDensity(PixelTables(in_memory, "", galaxies), None)
    filled = 0
    for order, level in np.ndindex(14, 8):
        disc = plain.disc_around(0, rng.choice([0, 90]), order, rng)
        first = int(rng.uniform(10, 13) / 0.1 * 2**level) - 100
        factor = plain.factors_at(disc, ra, dec)
        expected = plain.on_nodes(x[factor > 0], (weight * factor)[factor > 0], level, first, 200)
        found = plain.towards(density, disc, level, first, 200)
        np.testing.assert_allclose(found, expected, atol=2e-6 * 2**level * expected.max())
        assert not found[expected == 0].any()
        filled += expected.any()
    assert filled > 100


@pytest.mark.parametrize("level", [0, 3, 6])
def test_the_total_holds_every_galaxy(catalogue, level):
    z, _, _, weight = catalogue
    first, found = SurveyDensity.of_galaxies(*catalogue, Cosmology(0.25)).total(level)
    expected = plain.on_nodes(plain.ln_distance(z), weight, level, first, len(found))
    np.testing.assert_allclose(found, expected, atol=1e-4 * expected.max())
    assert found.sum() == pytest.approx(weight.sum(), rel=1e-6)
