"""A new detector needs no change in the package."""

import numpy as np
import pytest
from mocks import run, uniformity
from scipy.special import log_ndtr, ndtri

import sirenscale as ss
from sirenscale.physics import detectors


class LogNormal(detectors.DistanceDetector):
    """ln(observed / true) ~ Normal(0, sigma_dl)."""

    def log_likelihood(self, observed, true):
        residual = np.log(observed / true) / self.sigma_dl
        return -(residual**2) / 2 - np.log(np.sqrt(2 * np.pi) * self.sigma_dl * observed)

    def log_detection_probability(self, true, threshold):
        return log_ndtr(np.log(threshold / true) / self.sigma_dl)

    def observe(self, true, quantile):
        return true * np.exp(self.sigma_dl * ndtri(quantile))


class Misread(LogNormal):
    """It draws log-normal events, but analyses them as the papers' Gaussian ones."""

    def log_likelihood(self, observed, true):
        return detectors.GaussianDetector(self.sigma_dl).log_likelihood(observed, true)


def test_a_log_normal_detector_runs_a_calibrated_campaign(tmp_path, monkeypatch):
    monkeypatch.setitem(detectors.BUILT_IN, "log_normal", LogNormal)
    monkeypatch.setitem(detectors.BUILT_IN, "misread", Misread)
    study = {
        "realizations": 1000,
        "catalog": {"kind": "clustered"},
        "los": [{"name": "a", "area_deg2": 0.2}],
        "events": {"detector": ["distance", "log_normal", "misread"], "sigma_dl": 0.3},
    }
    rank = run(study, tmp_path)["rank"]
    assert uniformity(rank.sel(detector="distance")) > 1e-3
    assert uniformity(rank.sel(detector="log_normal")) > 1e-3
    assert uniformity(rank.sel(detector="misread")) < 1e-6
    events = ss.events(study, detector="log_normal", n_gw=200)
    assert events["dl"].min() > 0


def test_an_unknown_detector_is_refused():
    with pytest.raises(ss.InputError, match=r"events\.detector.*'distance'"):
        ss.load_study({"los": [{"name": "a", "z": [0.1]}], "events": {"detector": "distanse"}})
