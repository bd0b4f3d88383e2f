import direct
import numpy as np
import pytest
from mocks import H0, volume_limited
from scipy.stats import norm

import sirenscale as ss

Z = volume_limited(np.random.default_rng(0), 300)


def test_any_grid_of_H0_gives_the_same_curve():
    dl, uneven = [400.0, 900.0, 1500.0], np.array([20, 40, 40.5, 70, 120, 300])
    values = ss.log_likelihood(dl, uneven, Z)
    np.testing.assert_allclose(
        values[1:5], ss.log_likelihood(dl, H0, Z)[[0, 1, 60, 160]], atol=1e-4
    )
    assert ss.log_likelihood(dl, 70, Z) == pytest.approx(values[3], abs=1e-4)
    assert not ss.log_likelihood([], H0, Z).any()


def test_a_host_model_multiplies_the_weights():
    rng = np.random.default_rng(1)
    abs_mag, w, dl = rng.normal(-20, 1, 300), rng.random(300), [500, 1000]
    product = w * direct.psi(Z) * direct.luminosity(abs_mag) ** 2.25
    ours = ss.log_likelihood(dl, H0, Z, w, f_rate="fiducial", abs_mag=abs_mag)
    assert direct.cdf_error(ours, direct.log_likelihood(np.array(dl), H0, Z, product), H0) < 1e-4


def test_the_single_event_likelihood_is_the_distribution_of_detections():
    """Perna et al. 2025, Eq. 18."""
    dl, w, d = np.linspace(-500, 1550, 4001), np.linspace(1, 2, 300), direct.distance(Z) / 70
    density = ss.single_event_likelihood(dl, Z, w)
    exact = norm.pdf(dl[:, None], d, 0.2 * d) @ w / (norm.cdf(1550, d, 0.2 * d) @ w)
    np.testing.assert_allclose(density, exact, rtol=1e-3, atol=1e-12)
    assert np.trapezoid(density, dl) == pytest.approx(1, abs=1e-4)


def test_the_detection_probability_falls_through_a_half_at_the_threshold():
    expected = [1, norm.cdf(5), 0.5, norm.cdf(-2.5)]
    assert ss.detection_probability([0, 775, 1550, 3100]) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"dl": [2000]}, "dl holds 2000, but should be at most 1550, the threshold"),
        ({"dl": [np.nan]}, "dl holds nan, but should be finite"),
        ({"dl": [[1, 2]]}, "one dimension"),
        ({"z": [0.1, -0.1]}, "z holds -0.1, but should be positive"),
        ({"z": [3000]}, "at most 20"),
        ({"z": []}, "no possible host"),
        ({"z_max": 0.001}, "no possible host"),
        ({"weights": [1, 2]}, "weights has 2 values, and z has 300"),
        ({"weights": -np.ones(300)}, "weights holds -1"),
        ({"H0": [0, 70]}, "H0 holds 0"),
        ({"sigma_dl": 20}, "sigma_dl"),
        ({"selction": "step"}, "Did you mean 'selection'"),
        ({"redshift_error": "gaer"}, "Did you mean 'gair'"),
        ({"f_rate": "fiducial"}, "abs_mag"),
        ({"completeness": "mice"}, "needs mag_limit, area_deg2"),
        ({"mag_limit": 19}, "no effect"),
    ],
    ids=str,
)
def test_bad_arguments_are_refused_by_name(change, message):
    with pytest.raises(ss.InputError, match=message):
        ss.log_likelihood(**{"dl": [500], "H0": H0, "z": Z} | change)
