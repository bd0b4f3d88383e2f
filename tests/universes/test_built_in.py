import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM
from numpy.polynomial.polynomial import polyval
from scipy import stats

from sirenscale.physics.cosmology import MICE_COSMOLOGY, MICE_OM0, Cosmology
from sirenscale.physics.luminosity import MICE
from sirenscale.universes.built_in import MICE_COUNTS, MICE_EDGES, UNIVERSES

UNIFORM, CLUSTERED = UNIVERSES["uniform"], UNIVERSES["clustered"]
each_universe = pytest.mark.parametrize("universe", UNIVERSES.values(), ids=UNIVERSES)


def volume(z, area_deg2):
    sky = FlatLambdaCDM(H0=100, Om0=MICE_OM0).comoving_volume(z).value
    return sky * area_deg2 / (4 * np.pi * np.degrees(1) ** 2)


def cones(universe, area_deg2, count):
    rng = np.random.default_rng(0)
    return (universe.draw(area_deg2, rng) for _ in range(count))


@pytest.fixture(scope="module")
def uniform():
    return next(cones(UNIFORM, 100, 1))


@each_universe
@pytest.mark.parametrize("area", [0.001, 0.3, 20])
def test_galaxies_are_sorted_and_within_the_limits(universe, area):
    galaxies = next(cones(universe, area, 1))
    assert galaxies.area_deg2 == area
    assert (np.diff([universe.z_range[0], *galaxies.z, universe.z_range[1]]) > 0).all()
    abs_mag = galaxies.columns["abs_mag"]
    assert abs_mag.shape == galaxies.z.shape
    assert ((abs_mag > -25) & (abs_mag < MICE.M_faint)).all()


@each_universe
def test_galaxies_depend_only_on_the_generator(universe):
    first, second = cones(universe, 1, 2)
    again = next(cones(universe, 1, 1))
    np.testing.assert_array_equal(first.z, again.z)
    np.testing.assert_array_equal(first.columns["abs_mag"], again.columns["abs_mag"])
    assert first.z[0] != second.z[0]


@each_universe
@pytest.mark.parametrize("area", [0.001, 1])
@pytest.mark.parametrize("z_max", [0.3, np.inf])
def test_the_mean_count_is_the_expected_count(universe, area, z_max):
    counts = [len(galaxies.below(z_max)) for galaxies in cones(universe, area, 200)]
    expected = universe.expected_count(area, z_max)
    assert stats.ttest_1samp(counts, expected).pvalue > 1e-3
    assert stats.ttest_1samp(counts, 2 * expected).pvalue < 1e-3


@pytest.mark.parametrize("z_max", [0.01, 0.3, 1.417])
def test_uniform_has_the_density_of_the_schechter_function(z_max):
    expected = MICE.faint_weight(-np.inf, 0) * volume(z_max, 7)
    assert UNIFORM.expected_count(7, z_max) == pytest.approx(expected, rel=1e-4)


def test_uniform_is_uniform_in_comoving_volume_and_not_in_distance(uniform):
    z = np.linspace(0.1, 1.417, 30)
    counts = np.diff(uniform.z.searchsorted(z))
    for measure, fits in [(volume(z, 1), True), (Cosmology(0.3).comoving_distance(z) ** 3, False)]:
        expected = np.diff(measure) * counts.sum() / np.ptp(measure)
        assert (stats.chisquare(counts, expected).pvalue > 1e-3) == fits


@pytest.mark.parametrize("epsilon", [-2, 0, 3])
@pytest.mark.parametrize(
    ("function", "fits"), [(MICE, True), (replace(MICE, M_star=-20.42), False)]
)
def test_only_its_own_schechter_function_completes_uniform(uniform, epsilon, function, fits):
    """The weight between magnitudes, into the far bright tail, is as the integral says."""
    edges = np.array([-np.inf, -23.2, -22.8, -22.4, -22, -21.5, -21, -20, -19, MICE.M_faint])
    abs_mag = uniform.columns["abs_mag"]
    found = np.histogram(abs_mag, edges, weights=function.luminosity(abs_mag) ** epsilon)[0]
    mean, variance = (
        -np.diff(function.faint_weight(edges, power)) * volume(1.417, 100)
        for power in (epsilon, 2 * epsilon)
    )
    assert (stats.chi2.sf(np.sum((found - mean) ** 2 / variance), len(found)) > 1e-3) == fits


@each_universe
def test_a_magnitude_limit_keeps_the_share_that_it_keeps_in_mice(universe):
    near = [galaxies.below(0.4) for galaxies in cones(universe, 30, 10)]
    z = np.concatenate([galaxies.z for galaxies in near])
    abs_mag = np.concatenate([galaxies.columns["abs_mag"] for galaxies in near])
    mag = abs_mag + MICE_COSMOLOGY.distance_modulus(z) + polyval(z, universe.k_correction)
    kept = stats.binned_statistic(z, mag < 19.5, bins=[0.1, 0.2, 0.3, 0.4]).statistic
    np.testing.assert_allclose(kept, [0.79, 0.32, 0.06], atol=0.04)


def test_clustered_has_the_counts_of_mice_in_each_redshift_range():
    counts = np.diff([CLUSTERED.expected_count(1, z) for z in MICE_EDGES])
    np.testing.assert_allclose(counts, MICE_COUNTS, rtol=0.2)


@pytest.mark.parametrize(("low", "high", "mice"), [(0.1, 0.4, 0.60), (0.4, 0.8, 0.34)])
@pytest.mark.parametrize(("name", "fits"), [("clustered", True), ("uniform", False)])
def test_only_clustered_has_the_rms_overdensity_of_mice(name, fits, low, high, mice):
    universe = UNIVERSES[name]
    rms = [universe.overdensity(one.z, low, high).std() for one in cones(universe, np.pi, 40)]
    assert (np.mean(rms) == pytest.approx(mice, rel=0.2)) == fits


def test_clustered_has_the_schechter_luminosities_on_average():
    abs_mag = np.concatenate([one.columns["abs_mag"] for one in cones(CLUSTERED, 30, 4)])
    expected = MICE.faint_weight(-np.inf, 2.25) / MICE.faint_weight(-np.inf, 0)
    assert np.mean(MICE.luminosity(abs_mag) ** 2.25) == pytest.approx(expected, rel=0.02)


def test_bright_galaxies_cluster_more_than_faint_ones_by_the_bias_law():
    galaxies = next(cones(CLUSTERED, 100, 1))
    x = MICE.luminosity(galaxies.columns["abs_mag"])
    bright, faint = (CLUSTERED.overdensity(galaxies.z[rows], 0.3, 1.4) for rows in (x > 2, x < 0.5))
    expected = (0.833 + 0.171 * x[x > 2].mean()) / (0.833 + 0.171 * x[x < 0.5].mean())
    assert expected > 1.4
    assert bright @ faint / (faint @ faint) == pytest.approx(expected, rel=0.07)


def test_drawing_imports_neither_scipy_nor_astropy():
    code = """
import sys, numpy
from sirenscale.physics import delay
from sirenscale.universes import built_in
built_in.UNIVERSES["clustered"].draw(0.1, numpy.random.default_rng(0))
sys.exit(bool({"scipy", "astropy", "colossus"} & set(sys.modules)))
"""
    subprocess.run([sys.executable, "-c", code], check=True)
