from dataclasses import replace
from functools import cache, partial

import healpy as hp
import numpy as np
import plain_surveys as plain
import pytest
from astropy.cosmology import FlatLambdaCDM
from scipy import stats

from sirenscale.inference.observing_run.host_density import Discs
from sirenscale.numerics import splines
from sirenscale.physics.assumptions import Analysis, Truth
from sirenscale.physics.cosmology import MICE_COSMOLOGY
from sirenscale.physics.footprint import DIRECTION, Cap, Footprint, positions_of
from sirenscale.physics.hosts import BUILT_IN
from sirenscale.physics.luminosity import MICE
from sirenscale.physics.magnitude_limit import MagnitudeLimit
from sirenscale.physics.redshift_errors import RedshiftError
from sirenscale.physics.smooth_fit import RedshiftBins
from sirenscale.store.scratch_folder import ScratchFolder
from sirenscale.study import seeds
from sirenscale.surveys.mocks_and_files import FileCatalog, MockCatalog
from sirenscale.surveys.survey import Survey
from sirenscale.universes.built_in import UNIVERSES
from sirenscale.universes.three_dimensions import MockSky

CAP = Cap(0, 70, 2000)
DENSITY = MICE.faint_weight(np.array(-np.inf), 0).item()


def limit(mag):
    return MagnitudeLimit(mag, UNIVERSES["uniform"].k_correction) if mag < np.inf else None


def mock(name, kept):
    sky = MockSky(UNIVERSES[name], CAP, partial(np.random.default_rng, 0))
    return MockCatalog(sky, kept, seeds.generator)


def file(mag, kept):
    """The galaxies of `uniform` that are brighter than `mag`, as a file that does not say so."""
    (piece,) = mock("uniform", kept).pieces(limit(mag))
    directions = piece.columns[DIRECTION].astype(np.int32)
    columns = dict(zip(("ra", "dec"), positions_of(directions), strict=True))
    galaxies = replace(piece, columns=columns | {"abs_mag": piece.columns["abs_mag"].astype(float)})
    z_range = tuple(RedshiftBins.covering(galaxies.z, MICE_COSMOLOGY).edges[[0, -1]])
    footprint = Footprint.around(directions)
    return FileCatalog(
        lambda: galaxies, lambda: [galaxies], len(piece), footprint, z_range, MICE_COSMOLOGY
    )


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    scratch = ScratchFolder(tmp_path_factory.mktemp("scratch"))
    catalogs = {
        "uniform": partial(mock, "uniform", 0.2),
        "clustered": partial(mock, "clustered", 0.2),
        "complete file": partial(file, np.inf, 0.01),
        "thinning file": partial(file, 19.5, 0.2),
    }
    return cache(lambda name: Survey(name, catalogs[name](), scratch, limit, seeds.generator))


def following(truth, **changes):
    shared = ("f_rate", "z_max", "redshift_error", "hosts", "mag_limit")
    return Analysis(**{key: getattr(truth, key) for key in shared} | changes)


def drawn(hosts, size=200_000):
    """Hosts that are spread evenly over the shells, and the weight that each stands for."""
    rng = np.random.default_rng(0)
    shells = np.flatnonzero(hosts.weights * (hosts.edges[1:] > 0.02))
    shell = rng.choice(shells, size)
    found = hosts.draw(shell, rng.random((size, 6)))
    assert ((found.z >= hosts.edges[shell]) & (found.z <= hosts.edges[shell + 1])).all()
    return found, hosts.weights[shell] * len(shells) / size


def in_pixel(density, order, pixel):
    """The weight at the nodes of level 0 from z = 0.04 on."""
    disc = Discs(np.array([order]), np.array([0, 1]), np.array([pixel]), np.ones(1))
    return plain.towards(density, disc, 0, 94, 70)


@pytest.mark.parametrize(
    ("name", "truth"),
    [
        ("uniform", Truth(mag_limit=19.5, f_rate=BUILT_IN["fiducial"])),
        ("uniform", Truth(mag_limit=19.5, hosts="catalog", z_max=0.5)),
        ("complete file", Truth(f_rate=BUILT_IN["no_luminosity"], z_max=3)),
        ("thinning file", Truth()),
    ],
)
def test_the_simulator_draws_the_hosts_that_a_right_analysis_expects(survey, name, truth):
    hosts, weight = drawn(survey(name).true_hosts(truth, truth.f_rate))
    # These pixels lie inside the footprint, on its edge and outside it.
    pixels, x = (
        hp.ang2pix(2, hosts.ra, hosts.dec, nest=True, lonlat=True),
        np.log(MICE_COSMOLOGY.scaled_distance(hosts.z)),
    )
    for changes, fits in [({}, True), ({"Om0": 0.5}, False)]:
        density = survey(name).host_density(truth, following(truth, **changes), truth.f_rate)
        residuals = []
        for pixel in (3, 7, 15, 40):
            rows = pixels == pixel
            first, shares = splines.shares(x[rows] / 0.1)
            nodes = np.add.outer(np.arange(4), first).ravel()
            found, variance, count = (
                np.bincount(nodes, ((shares * weight[rows]) ** power).ravel(), 200)[94:164]
                for power in (1, 2, 0)
            )
            expected = in_pixel(density, 1, pixel)
            assert not (fits and found[expected == 0].any())
            # Every fourth node is taken, since nearer ones share hosts.
            residuals += list(((found - expected) / np.sqrt(variance + 1e-300))[count > 150][::4])
        assert len(residuals) > 5
        assert (stats.chi2.sf(np.sum(np.square(residuals)), len(residuals)) > 1e-3) == fits


def per_volume(density, order, pixel):
    """The weight per (Mpc/h)³ at z from 0.1 to 8, in bins a factor of 1.5 apart in distance."""
    sky, z = FlatLambdaCDM(H0=100, Om0=0.25), np.geomspace(0.02, 10, 3000)
    volumes = np.diff(sky.comoving_volume(z).value) / hp.nside2npix(2**order)
    expected = plain.on_nodes(plain.ln_distance(np.sqrt(z[1:] * z[:-1])), volumes, 0, 94, 70)
    found, expected = (
        each[10:62].reshape(-1, 4).sum(1) for each in (in_pixel(density, order, pixel), expected)
    )
    return found / expected


@pytest.mark.parametrize(
    ("name", "mag_limit", "tolerance"),
    [("uniform", 19.5, 0.05), ("complete file", np.inf, 0.12), ("thinning file", np.inf, 0.08)],
)
def test_the_density_of_hosts_has_no_step_or_gap_on_either_side_of_the_edge(
    survey, name, mag_limit, tolerance
):
    truth = Truth(mag_limit=mag_limit)
    density = survey(name).host_density(truth, following(truth), truth.f_rate)
    inside, outside = hp.ang2pix(4, 0, 70, nest=True, lonlat=True), 150
    assert survey(name).catalog.footprint.share_of(2, np.array([inside, outside])).tolist() == [
        1,
        0,
    ]
    # The nearest bins of the sparse files hold few galaxies.
    np.testing.assert_allclose(per_volume(density, 2, inside)[2:], DENSITY, rtol=tolerance)
    np.testing.assert_allclose(per_volume(density, 2, outside), DENSITY, rtol=0.08)
    only_listed = following(truth, hosts="catalog", completeness=None)
    assert (
        per_volume(survey(name).host_density(truth, only_listed, truth.f_rate), 2, inside)[-1] == 0
    )


def test_a_wrong_luminosity_function_changes_the_hosts_that_are_not_seen(survey):
    truth = Truth(mag_limit=19.5)
    right, doubled = (
        survey("uniform").host_density(truth, following(truth, completeness=function), truth.f_rate)
        for function in (MICE, replace(MICE, phi_star=2 * MICE.phi_star))
    )
    np.testing.assert_allclose(per_volume(right, 2, 150), DENSITY, rtol=2e-3)
    found = per_volume(doubled, 2, 150) / DENSITY
    assert found[0] < 1.3
    np.testing.assert_allclose(found[5:], 2, rtol=2e-3)


def test_hidden_hosts_of_clustered_have_the_mean_weight_that_the_analysis_adds(survey):
    truth = Truth(mag_limit=19.5, f_rate=BUILT_IN["fiducial"], hosts="catalog")
    hosts = survey("clustered").true_hosts(truth, truth.f_rate)
    mean = survey("clustered").mean_true_hosts(truth, truth.f_rate)
    for z in (0.3, 0.6, 1.5):
        found, expected = (each.weights[each.edges[1:] < z].sum() for each in (hosts, mean))
        assert found == pytest.approx(expected, rel=0.06)
    (found, weight), (expected, mean_weight) = drawn(hosts), drawn(mean)
    share = np.average(expected.in_catalog, weights=mean_weight)
    assert np.average(found.in_catalog, weights=weight) == pytest.approx(share, rel=0.1)


def test_a_survey_is_observed_once(survey):
    truth = Truth(mag_limit=19.5, redshift_error=RedshiftError(0.02, "1+z"))
    ((piece, observed),), ((_, again),) = (survey("uniform").observed(truth) for _ in range(2))
    np.testing.assert_array_equal(observed, again)
    assert stats.kstest((observed - piece.z) / (0.02 * (1 + piece.z)), "norm").pvalue > 1e-3


def test_the_right_redshift_prior_leaves_the_mean_density_of_hosts_as_it_is(survey):
    truth = Truth(mag_limit=19.5, redshift_error=RedshiftError(0.04, "1+z"))
    for prior, is_flat in [("catalog", True), ("volume", False)]:
        analysis = following(truth, redshift_prior=prior)
        found = per_volume(survey("uniform").host_density(truth, analysis, truth.f_rate), 0, 0)
        assert np.allclose(found, DENSITY, rtol=0.01) == is_flat
