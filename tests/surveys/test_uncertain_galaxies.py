import numpy as np
import plain_surveys as plain
import pytest
from astropy.cosmology import FlatLambdaCDM
from scipy.stats import norm

from sirenscale.physics.cosmology import Cosmology
from sirenscale.physics.footprint import directions_at
from sirenscale.physics.redshift_errors import RedshiftError
from sirenscale.physics.redshift_posteriors import RedshiftModel
from sirenscale.physics.smooth_density import RedshiftPrior, SmoothDensity
from sirenscale.surveys.pixel_tables import PixelTables
from sirenscale.surveys.scratch import in_memory
from sirenscale.surveys.sorted_galaxies import Weighted
from sirenscale.surveys.survey_density import SurveyDensity
from sirenscale.surveys.uncertain_galaxies import SpreadGalaxies, UncertainRedshifts

DEPTH, Z_MAX = 0.6, 0.45
TABLE_Z = np.linspace(0, DEPTH, 2000)
#: Two classes of galaxies, one of which fades out.
PER_VOLUME = np.array([np.ones(2000), np.exp(-((TABLE_Z / 0.3) ** 2))])


def plain_posteriors(z, observed, classes, error):
    """As (galaxy, z), on a fine and even grid that covers the prior."""
    sky = FlatLambdaCDM(H0=100, Om0=0.25)
    prior = np.array([np.interp(z, TABLE_Z, row) for row in PER_VOLUME])[classes]
    prior *= sky.differential_comoving_volume(z).value
    observed = observed - error.bias
    stray = 4 * np.pi * sky.differential_comoving_volume(np.abs(observed)).value
    stray *= (observed > 0) * (observed < DEPTH) / sky.comoving_volume(DEPTH).value
    likelihood = (1 - error.outlier_fraction) * norm.pdf(observed[:, None], z, error.width(z))
    joint = prior * (likelihood + error.outlier_fraction * stray[:, None])
    return joint / joint.sum(axis=1, keepdims=True)


@pytest.mark.parametrize(
    "error",
    [
        RedshiftError(0.03, "1+z", outlier_fraction=0.1, bias=0.01),
        RedshiftError(0.001, "constant"),
        RedshiftError(0.05, "z"),
    ],
    ids=["photometric", "narrow", "proportional"],
)
def test_each_galaxy_is_spread_by_its_redshift_posterior(error):
    rng, size = np.random.default_rng(0), 200
    ra, dec = 10 ** rng.uniform(-1, 1, size) * rng.normal(size=(2, size))
    weight, classes, true = (
        rng.lognormal(size=size),
        rng.integers(2, size=size),
        rng.uniform(0.01, DEPTH, size),
    )
    observed = true + error.bias + error.width(true) * rng.normal(size=size)
    prior = RedshiftPrior(SmoothDensity(TABLE_Z, PER_VOLUME, Cosmology(0.25)))
    model = RedshiftModel(error, prior, Cosmology(0.25), DEPTH)
    pieces = [
        (Weighted(observed[rows], weight[rows], directions_at(ra[rows], dec[rows])), classes[rows])
        for rows in (slice(0, 50), slice(50, None))
    ]
    assumed = UncertainRedshifts(model, lambda z: (1 + z) ** 2, Z_MAX, Cosmology(0.3))
    galaxies = SpreadGalaxies(in_memory, "", 4, lambda: pieces, assumed)
    density = SurveyDensity(PixelTables(in_memory, "", galaxies), None)

    z = (np.arange(24_000) + 0.5) * DEPTH / 24_000
    hosts = plain_posteriors(z, observed, classes, error) * (1 + z) ** 2 * (z < Z_MAX)
    x = plain.ln_distance(z, 0.3)
    for order, level in [(0, 0), (4, 1), (4, 3), (4, 4), (2, 5), (7, 2), (5, 7)]:
        disc, first = plain.disc_around(0, 0, order, rng), int(12 / 0.1 * 2**level) - 80
        along = (weight * plain.factors_at(disc, ra, dec)) @ hosts
        expected = plain.on_nodes(x, along, level, first, 100)
        found = plain.towards(density, disc, level, first, 100)
        assert expected.any()
        np.testing.assert_allclose(found, expected, atol=1e-4 * expected.max())
