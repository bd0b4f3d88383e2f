import direct
import numpy as np
import pytest
from mocks import H0, detections, run, uniformity, volume_limited

import sirenscale as ss
from sirenscale.inference.sky_trend import sky_trend
from sirenscale.physics.assumptions import Observation
from sirenscale.physics.hosts import BUILT_IN
from sirenscale.study.campaign import Campaign
from sirenscale.study.observing import CatalogChoice, Observer
from sirenscale.study.sky import Sky

SURVEY = {"area_deg2": 0.3, "k_correction": [0, 0.5], "depth": 0.8, "completeness": "mice"}


@pytest.fixture
def dl():
    rng = np.random.default_rng(0)
    return detections(rng, volume_limited(rng, 5000, 0.8), np.ones(5000), 200, 0.2, 1550)


def test_with_no_galaxy_the_universe_is_smooth(dl):
    z, dz = direct.redshift_grid(0.2, top=0.8, breaks=[0.8])
    smooth = direct.log_likelihood(dl, H0, z, direct.volume(z) * dz * direct.psi(z) * (z < 0.8))
    ours = ss.log_likelihood(dl, H0, [], f_rate="fiducial", abs_mag=[], mag_limit=-10, **SURVEY)
    assert direct.cdf_error(ours, smooth, H0) < 1e-3


def test_with_a_very_faint_limit_nothing_is_added(dl):
    z = volume_limited(np.random.default_rng(1), 300, 0.8)
    complete = ss.log_likelihood(dl, H0, z)
    np.testing.assert_allclose(ss.log_likelihood(dl, H0, z, mag_limit=40, **SURVEY), complete)
    assert (
        direct.cdf_error(ss.log_likelihood(dl, H0, z, mag_limit=19, **SURVEY), complete, H0) > 0.1
    )


def test_a_line_of_sight_with_no_bright_galaxy_is_ordinary(tmp_path):
    study = {
        "realizations": 5,
        "catalog": {"kind": "uniform"},
        "los": [{"name": "a", "area_deg2": 0.1}],
        "truth": {"mag_limit": 5},
        "analysis": {"completeness": "mice"},
    }
    assert ss.galaxies(study, realization=0).sizes["galaxy"] == 0
    assert np.isfinite(run(study, tmp_path)["log_posterior"]).all()
    with pytest.raises(ss.InputError, match=r"'a/000'.*no possible host"):
        run(study | {"analysis": {"completeness": "none"}}, tmp_path / "uncorrected")


def test_left_out_it_is_the_true_luminosity_function_of_the_uniform_universe(tmp_path):
    study = {
        "realizations": 5,
        "catalog": {"kind": "uniform"},
        "los": [{"name": "a", "area_deg2": 1}],
        "truth": {"mag_limit": 19.5, "f_rate": "fiducial", "Om0": 0.31},
    }
    named = run(study | {"analysis": {"completeness": "mice"}}, tmp_path / "named")
    np.testing.assert_allclose(run(study, tmp_path)["rank"], named["rank"], atol=1e-3)


def test_a_large_clustered_sky_has_a_mean_of_its_own_and_a_small_one_shows_none():
    def trend(area_deg2):
        study = {"catalog": {"kind": "clustered"}, "los": [{"name": "a", "area_deg2": area_deg2}]}
        observer = Observer(Sky(Campaign.of(ss.load_study(study)), files=None))
        catalog = observer.cached(CatalogChoice("a/000", "a/000", "all", Observation(mag_limit=15)))
        whole, z = catalog.load(), np.linspace(0.6, 1.4, 2000)
        mean = whole.population.hidden(BUILT_IN["uniform"], whole.limit)(z)[0]
        factor = sky_trend([catalog], BUILT_IN["uniform"])(z)[0]
        count = np.ptp(whole.complete.z.searchsorted([0.6, 1.4]))
        return factor, np.trapezoid(mean * factor, z) / count

    assert trend(50)[1] == pytest.approx(1, abs=0.004)
    assert np.abs(trend(0.1)[0] - 1).max() < 1e-3


def test_evolution_that_the_universe_lacks_biases_H0(tmp_path):
    study = {
        "realizations": 200,
        "catalog": {"kind": "uniform"},
        "los": [{"name": "a", "area_deg2": 5}],
        "events": {"threshold": 4250},
        "luminosity_function": {"still": {"Q": 0}, "brighter": {"Q": 1}, "denser": {"P": 1}},
        "truth": {"mag_limit": 19.5},
        "analysis": {"completeness": ["still", "brighter", "denser"]},
    }
    still, *evolving = run(study, tmp_path)["rank"].squeeze()
    assert uniformity(still) > 1e-3
    assert all(uniformity(rank) < 1e-6 and rank.mean() < 0.5 for rank in evolving)


def test_a_believed_limit_decides_which_galaxies_of_a_file_are_added(tmp_path):
    rng = np.random.default_rng(0)
    study = {
        "realizations": 3,
        "los": [
            {"name": "a", "z": volume_limited(rng, 500), "abs_mag": rng.uniform(-22, -19, 500)}
        ],
        "truth": {"mag_limit": [20, 40]},
        "analysis": {"mag_limit": [20, 40], "completeness": ["truth", "none"]},
    }
    mean = run(study, tmp_path)["mean"]
    added, plain = mean.sel(completeness="truth"), mean.sel(completeness="none")
    np.testing.assert_array_equal(added.sel(mag_limit=40), plain.sel(mag_limit=40))
    assert (added.sel(mag_limit=20) != plain.sel(mag_limit=20)).all()
