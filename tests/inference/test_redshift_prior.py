"""The prior "catalog": what it follows, and what it must not give away."""

import direct
import numpy as np
import pytest
from mocks import H0, detections, run, uniformity

import sirenscale as ss
from sirenscale.inference.observed_catalog import ObservedCatalog
from sirenscale.inference.smooth_hosts import AssumedRedshifts
from sirenscale.physics.cosmology import MICE_COSMOLOGY
from sirenscale.physics.galaxies import Galaxies
from sirenscale.physics.hosts import BUILT_IN
from sirenscale.physics.redshift_errors import RedshiftError

Z = np.linspace(0.001, 1.5, 3000)


def survey(rng, size):
    """Redshifts with n(z) ∝ z² exp(-(z / 0.25)^1.5)."""
    return 0.25 * rng.gamma(2, size=size) ** (1 / 1.5)


def fitted(z, model="uniform", **columns):
    galaxies = Galaxies.sorted(z, columns, None)
    catalog = ObservedCatalog(galaxies, MICE_COSMOLOGY, complete=galaxies)
    recipe = AssumedRedshifts(RedshiftError(0.03), "catalog", BUILT_IN[model])
    return galaxies, recipe.make(catalog).prior


def shape(values):
    return values / values.sum()


def test_it_follows_a_survey():
    _, prior = fitted(survey(np.random.default_rng(0), 100_000))
    true = shape(Z**2 * np.exp(-((Z / 0.25) ** 1.5)))
    assert np.abs(np.cumsum(shape(prior.density(Z)[0]) - true)).max() < 0.005


def test_its_few_bright_galaxies_follow_the_tail_of_a_survey_too():
    rng, found, true = np.random.default_rng(0), 0, 0
    for _ in range(10):
        z, abs_mag = survey(rng, 30_000), -20 - 2.5 * np.log10(0.2 + rng.exponential(size=30_000))
        _, prior = fitted(z, "no_redshift", abs_mag=abs_mag)
        found += shape(prior.density(Z).sum(axis=0)) @ (Z > 1)
        true += np.mean(z > 1)
    assert found == pytest.approx(true, rel=0.2)


def test_it_ends_with_a_slice():
    _, prior = fitted(np.random.default_rng(0).uniform(0.4, 0.8, 5000))
    assert prior.density.z_range == pytest.approx((0.4, 0.8), abs=0.002)


def test_it_shows_no_cluster():
    rng = np.random.default_rng(0)
    z = survey(rng, 20_000)
    cluster = rng.normal(0.3, 0.002, 1000)  # six times the field's density there
    near = np.array([0.27, 0.3, 0.33])
    field, both = (fitted(own)[1].density(near)[0] for own in (z, np.append(z, cluster)))
    before, at, behind = both / field
    assert at / np.sqrt(before * behind) < 1.02


def test_it_shows_no_single_galaxy_however_heavy():
    rng = np.random.default_rng(0)
    z, abs_mag = np.append(survey(rng, 200), 0.2), np.append(np.full(200, -19.0), -25)
    density = fitted(z, "no_redshift", abs_mag=abs_mag)[1].density(Z)[0]
    alike = fitted(z)[1].density(Z)[0]
    heavy, light = (np.interp([0.1, 0.2, 0.4], Z, own) for own in (density, alike))
    assert np.ptp(np.log(heavy / light)) < 0.5


def test_it_depends_on_the_luminosity_in_a_file_that_is_limited_in_flux():
    rng = np.random.default_rng(0)
    z, abs_mag = 0.5 * rng.random(300_000) ** (1 / 3), rng.uniform(-23, -18, 300_000)
    kept = abs_mag + 5 * np.log10(direct.distance(z) / 100) + 25 < 19
    galaxies, prior = fitted(z[kept], "no_redshift", abs_mag=abs_mag[kept])
    means = prior.density(Z) @ Z / prior.density(Z).sum(axis=1)
    assert len(means) >= 5
    assert means[-1] < means[0] / 2
    for number, mean in enumerate(means):
        own = galaxies[prior.classes == number]
        weight = direct.luminosity(own.columns["abs_mag"]) ** 2.25
        assert mean == pytest.approx(np.average(own.z, weights=weight), rel=0.03)


def test_with_few_galaxies_it_is_the_volume(tmp_path):
    study = {
        "realizations": 3,
        "los": [{"name": "a", "z": np.linspace(0.1, 0.2, 29)}],
        "truth": {"redshift_error": "gair"},
        "analysis": {"redshift_prior": ["catalog", "volume", "flat"]},
    }
    catalog, volume, flat = run(study, tmp_path)["mean"].squeeze()
    np.testing.assert_array_equal(catalog, volume)
    assert (flat < volume).all()


def test_a_file_gives_the_direct_sum_with_its_fitted_prior(tmp_path):
    rng = np.random.default_rng(0)
    z, abs_mag = survey(rng, 1500), rng.uniform(-22, -19, 1500)
    error = {"sigma": 0.04, "scaling": "1+z"}
    study = {
        "realizations": 1,
        "los": [{"name": "a", "z": z, "abs_mag": abs_mag}],
        "redshift_error": {"photo": error},
        "truth": {"redshift_error": "photo", "f_rate": "no_redshift"},
    }
    ours, seen = run(study, tmp_path).squeeze(), ss.galaxies(study, realization=0)
    _, prior = fitted(z, "no_redshift", abs_mag=abs_mag)
    grid = direct.redshift_grid(0.03, top=2.5, breaks=prior.density.z_range)
    weight = direct.luminosity(seen["abs_mag"].values) ** 2.25
    priors = prior.density(grid[0])[prior.classes]
    hosts = direct.smoothed(grid, seen["z_observed"].values, weight, **error, prior=priors)
    exact = direct.log_likelihood(ss.events(study)["dl"].values, H0, grid[0], hosts)
    assert direct.cdf_error(ours["log_posterior"], exact, H0) < 1e-3


def test_on_bare_arrays_it_is_fitted_to_the_observed_redshifts():
    rng, ranks = np.random.default_rng(0), {"catalog": [], "volume": []}
    for H0_true in rng.uniform(40, 120, 60):
        z = survey(rng, 50_000)
        observed = z + 0.05 * (1 + z) * rng.standard_normal(len(z))
        dl = detections(rng, z, np.ones(len(z)), 1000, 0.2, 1550, H0_true)
        for prior, own in ranks.items():
            given = {"redshift_error": {"sigma": 0.05}, "redshift_prior": prior}
            own.append(
                np.interp(H0_true, H0, direct.cdf(ss.log_likelihood(dl, H0, observed, **given), H0))
            )
    assert uniformity(ranks["catalog"]) > 1e-3
    assert uniformity(ranks["volume"]) < 1e-6
