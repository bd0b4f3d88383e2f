from functools import cache, partial

import healpy as hp
import numpy as np
import pytest
from scipy import stats

from sirenscale.physics.cosmology import MICE_COSMOLOGY
from sirenscale.physics.footprint import DIRECTION, Cap, positions_of
from sirenscale.physics.luminosity import MICE
from sirenscale.physics.magnitude_limit import MagnitudeLimit
from sirenscale.universes.built_in import UNIVERSES
from sirenscale.universes.three_dimensions import POPULATION, VOLUME, MockSky

CAP = Cap(0, 80, 100)  # It holds the pole, and crosses ra = 0.
each_universe = pytest.mark.parametrize("name", UNIVERSES)


@cache
def sky_of(name, cap=CAP):
    return MockSky(UNIVERSES[name], cap, partial(np.random.default_rng, 0))


def joined(pieces):
    pieces = list(pieces)
    assert all((np.diff(piece.z) >= 0).all() for piece in pieces)
    columns = [{"z": piece.z, **piece.columns} for piece in pieces]
    return {key: np.concatenate([each[key] for each in columns]) for key in columns[0]}


@cache
def complete(name):
    return joined(sky_of(name).galaxies(None, 1, np.random.default_rng(1)))


def in_shells(z, weights=None):
    """The density in shells 20 Mpc/h deep, from z = 0.3 to 0.9."""
    edges = np.arange(850, 2200, 20.0)
    counts = np.histogram(MICE_COSMOLOGY.comoving_distance(z), edges, weights=weights)[0]
    return counts / np.diff(edges**3)


@each_universe
def test_the_counts_and_luminosities_are_those_of_a_line_of_sight(name):
    universe, galaxies = UNIVERSES[name], complete(name)
    assert sky_of(name).footprint.contains(galaxies[DIRECTION]).all()
    assert sky_of(name).expected_count() == pytest.approx(universe.expected_count(100), rel=1e-3)
    edges = [0.2, 0.6, 1.0, 1.417]
    expected = np.diff([universe.expected_count(100, z) for z in edges])
    tolerance = 0.08 if name == "clustered" else 0.005
    np.testing.assert_allclose(np.histogram(galaxies["z"], edges)[0], expected, rtol=tolerance)
    expected = MICE.faint_weight(-np.inf, 2.25) / MICE.faint_weight(-np.inf, 0)
    found = np.mean(MICE.luminosity(galaxies["abs_mag"]) ** 2.25)
    assert found == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize(("name", "fits"), [("clustered", True), ("uniform", False)])
def test_only_clustered_has_the_rms_overdensity_of_mice_in_cones_of_one_degree(name, fits):
    galaxies = complete(name)
    vectors = hp.ang2vec(*positions_of(galaxies[DIRECTION].astype(int)), lonlat=True)
    centres = hp.ang2vec(
        *positions_of(sky_of(name, Cap(0, 80, 60)).footprint.draw(np.arange(20) / 20)), lonlat=True
    )
    cones = [galaxies["z"][vectors @ centre > np.cos(np.radians(1))] for centre in centres]
    for low, high, mice in [(0.1, 0.4, 0.60), (0.4, 0.8, 0.34)]:
        rms = np.mean([UNIVERSES[name].overdensity(z, low, high).std() for z in cones])
        assert (rms == pytest.approx(mice, rel=0.2)) == fits


@pytest.mark.parametrize(("name", "coherent"), [("clustered", True), ("uniform", False)])
def test_only_in_clustered_do_neighbouring_pixels_share_their_structure(name, coherent):
    galaxies = complete(name)
    rows = (galaxies["z"] > 0.3) & (galaxies["z"] < 0.32)
    counts = np.bincount(galaxies[DIRECTION][rows].astype(int) >> 12, minlength=12 * 4**7)
    inner = hp.query_disc(2**7, CAP.centre, 0.85 * CAP.radius, nest=True)
    neighbours = hp.get_all_neighbours(2**7, inner, nest=True)[0]
    assert (stats.spearmanr(counts[inner], counts[neighbours]).pvalue < 1e-3) == coherent


def test_bright_galaxies_cluster_more_than_faint_ones_by_the_bias_law():
    galaxies = complete("clustered")
    x = MICE.luminosity(galaxies["abs_mag"])
    bright, faint = (
        UNIVERSES["clustered"].overdensity(galaxies["z"][rows], 0.3, 1.4)
        for rows in (x > 2, x < 0.5)
    )
    expected = (0.833 + 0.171 * x[x > 2].mean()) / (0.833 + 0.171 * x[x < 0.5].mean())
    assert bright @ faint / (faint @ faint) == pytest.approx(expected, rel=0.1)


@each_universe
def test_a_limited_survey_is_like_the_bright_part_of_a_complete_one(name):
    limit, everything = MagnitudeLimit(21, UNIVERSES[name].k_correction), complete(name)
    seen = joined(sky_of(name).galaxies(limit, 1, np.random.default_rng(2)))
    assert (seen["abs_mag"] <= limit.absolute(seen["z"]) + 2e-6).all()
    for margin, alike in [(0, True), (0.1, False)]:
        bright = everything["abs_mag"] <= limit.absolute(everything["z"]) + margin
        assert (abs(len(seen["z"]) - bright.sum()) < 5 * np.sqrt(bright.sum())) == alike
        for key in ("z", "abs_mag"):
            assert (stats.ks_2samp(seen[key], everything[key][bright]).pvalue > 1e-3) == alike


def test_tracers_fill_the_volume_and_follow_the_field_of_the_galaxies():
    sky = sky_of("clustered")
    tracers = joined(sky.tracers(np.random.default_rng(3)))
    volume = 4 / 3 * np.pi * np.ptp(MICE_COSMOLOGY.comoving_distance([0.032, 1.417]) ** 3)
    faint = tracers[POPULATION] == 0
    assert tracers[VOLUME][faint].sum() == pytest.approx(
        volume * sky.footprint.sky_fraction, rel=0.03
    )
    weights = tracers[VOLUME] * UNIVERSES["clustered"].mean_density(tracers["z"])
    traced = in_shells(tracers["z"][faint], weights[faint])
    assert np.corrcoef(traced, in_shells(complete("clustered")["z"]))[0, 1] > 0.95
    assert np.corrcoef(traced, in_shells(complete("uniform")["z"]))[0, 1] < 0.5


@pytest.mark.parametrize(("name", "count"), [("uniform", 4_770_585), ("clustered", 3_797_103)])
def test_a_seed_gives_the_galaxies_that_it_gave_before(name, count):
    """Stores rely on this. If it has to change, add a revision in `store/revisions.py`."""
    assert len(complete(name)["z"]) == count
