import direct
import numpy as np
import pytest
from mocks import H0, around_peak, detections, run
from scipy.special import logsumexp

import sirenscale as ss
from sirenscale.inference.distance_only.full_likelihood import importance


def full_likelihood(dl, H0, z, sigma, **more):
    error = {"sigma": sigma, "scaling": "z"}
    return ss.log_likelihood(dl, H0, z, redshift_error=error, redshift_likelihood="full", **more)


def posterior_nodes(observed, sigma, count):
    z = observed * np.linspace(1 - 7 * sigma, 1 + 8 * sigma, count)
    return z, np.log(direct.volume(z) / z) - 0.5 * ((observed - z) / (sigma * z)) ** 2


@pytest.mark.parametrize("sigma", [0.003, 0.03])
@pytest.mark.parametrize("threshold", [45, 1550])
def test_one_galaxy_is_the_integral_over_its_redshift(sigma, threshold):
    dl = detections(np.random.default_rng(0), np.array([0.01]), np.ones(1), 200, 0.05, threshold)
    given = {"sigma_dl": 0.05, "threshold": threshold}
    grid = around_peak(lambda H0: full_likelihood(dl, H0, [0.0101], sigma, **given), 31)
    z, log_prior = posterior_nodes(0.0101, sigma, 200)
    each = [direct.log_likelihood(dl, grid, np.array([own]), **given) for own in z]
    exact = logsumexp(each + log_prior[:, None], axis=0)
    assert direct.cdf_error(full_likelihood(dl, grid, [0.0101], sigma, **given), exact, grid) < 1e-3


def test_two_galaxies_are_the_double_integral_within_the_monte_carlo_error():
    observed, w = np.array([0.11, 0.1]), np.array([1.0, 2.0])
    dl = detections(np.random.default_rng(1), observed, w, 60, 0.1, 550)
    given, grid = {"sigma_dl": 0.1, "threshold": 550}, np.linspace(55, 90, 71)
    (z1, prior1), (z2, prior2) = (posterior_nodes(own, 0.05, 60) for own in observed)
    d = direct.distance(np.array([z1, z2]))[..., None] / grid
    density = w[:, None, None, None] * np.exp(-50 * (dl / d[..., None] - 1) ** 2) / d[..., None]
    detected = w[:, None, None] * ss.detection_probability(d.ravel(), **given).reshape(d.shape)
    pairs = np.log(density[0][:, None] + density[1]).sum(-1) - 60 * np.log(
        detected[0][:, None] + detected[1]
    )
    exact = logsumexp(pairs + np.add.outer(prior1, prior2)[..., None], axis=(0, 1))

    ours = full_likelihood(dl, grid, observed, 0.05, weights=w, **given)
    standard = ss.log_likelihood(
        dl, grid, observed, w, redshift_error={"sigma": 0.05, "scaling": "z"}, **given
    )
    assert direct.cdf_error(ours, exact, grid) < importance.MAX_DISAGREEMENT
    assert direct.cdf_error(standard, exact, grid) > 0.1


def test_for_one_galaxy_only_the_full_likelihood_covers(tmp_path):
    """Gair et al. 2023, Fig. 9."""
    errors = {"0%": 0, "0.3%": 0.003, "3%": 0.03}
    study = {
        "realizations": 400,
        "los": [{"name": "one", "z": [0.01]}],
        "events": {"sigma_dl": 0.05},
        "redshift_error": {
            name: {"sigma": sigma, "scaling": "z"} for name, sigma in errors.items()
        },
        "truth": {"redshift_error": list(errors)},
        "analysis": {"redshift_likelihood": ["standard", "full"]},
    }
    rank = run(study, tmp_path)["rank"].squeeze()
    covered = (abs(rank - 0.5) < 0.34).mean("realization")
    standard, complete = covered.transpose("redshift_likelihood", ...).values
    np.testing.assert_allclose(complete, 0.68, atol=0.08)  # 3.4 standard errors
    assert standard[1] < 0.6
    assert standard[2] < 0.2
    np.testing.assert_array_equal(*rank.sel(true_redshift_error="0%"))


@pytest.mark.parametrize("limit", [("MAX_DRAWS", 4000), ("MAX_WORK", 3e9)], ids=str)
def test_a_posterior_that_does_not_converge_fails_and_the_others_are_kept(
    tmp_path, monkeypatch, limit
):
    monkeypatch.setattr(importance, *limit)
    study = {
        "realizations": 2,
        "los": [{"name": "few", "z": np.geomspace(0.02, 0.2, 8)}],
        "events": {"sigma_dl": 0.03, "n_gw": [1, 300]},
        "truth": {"redshift_error": "gair"},
        "analysis": {"redshift_likelihood": "full"},
    }
    with pytest.raises(ss.RunError, match="effective sample size"):
        run(study, tmp_path)
    results = ss.open_results(tmp_path / "store.zarr")
    assert (results["ess"].sel(n_gw=1) >= importance.MIN_EFFECTIVE_DRAWS).all()
    assert results["log_posterior"].sel(n_gw=300).isnull().all()
    status = ss.status(tmp_path / "store.zarr")
    assert (status["done"], status["failed"]) == (2, 2)


def test_a_dense_catalogue_is_refused():
    with pytest.raises(ss.InputError, match="10,000 galaxies"):
        full_likelihood([500], H0, np.linspace(0.1, 1, 10_001), 0.01)
