import direct
import numpy as np
import pytest
from mocks import H0, detections, run, volume_limited

import sirenscale as ss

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
