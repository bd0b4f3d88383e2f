"""The promise: an analysis that follows the truth gives uniform ranks.

This is the quick form of the sweep in `consistent_studies`. Some keys of each study are settled,
so that it meets a fault that the code could have. Its other keys are random.
"""

from dataclasses import replace

import pytest
from consistent_studies import TRUTH, Case, p_value
from test_docs import ROOT, documented, shell

from sirenscale.physics import assumptions
from sirenscale.physics.cosmology import Cosmology
from sirenscale.physics.smooth_density import MeanPopulation

PLAIN = {
    "f_rate": "no_luminosity",
    "sigma_dl": 0.2,
    "z_max": "none",
    "subsample": "all",
    "isotropic": False,
    "redshift_likelihood": "standard",
}
VOLUME = {"redshift_prior": "volume"}
#: For each study its sky, the keys that are settled, and an analysis that must fail it.
STUDIES = {
    "limit": ("uniform", {"mag_limit": 19.5, "redshift_error": "photo", "threshold": 1550}, VOLUME),
    "outliers": (
        "uniform",
        {"mag_limit": 19.5, "redshift_error": "outliers", "threshold": 1550},
        VOLUME,
    ),
    "depth": (
        "uniform",
        {"mag_limit": "none", "redshift_error": "large", "threshold": 4250},
        VOLUME,
    ),
    "survey": (
        "survey",
        {"mag_limit": "none", "redshift_error": "photo", "threshold": 1550},
        VOLUME,
    ),
    "luminous": (
        "flux_limited",
        {"f_rate": "fiducial", "mag_limit": "none", "redshift_error": "large", "threshold": 2500},
        {"redshift_prior": "flat"},
    ),
    "columns": (
        "slice",
        {"f_rate": "massive", "mag_limit": 19.5, "redshift_error": "none", "threshold": 2500},
        {"completeness": "none"},
    ),
    "clustered": (
        "clustered",
        {"mag_limit": 18.5, "redshift_error": "none", "threshold": 4250},
        {"completeness": "none"},
    ),
}
RANDOM = (1, 5)
#: A sound code fails any of these tests with a probability of 1e-3.
LEAST_P = 1e-3 / (len(STUDIES) + len(RANDOM) + 1)


def test_the_sweep_draws_every_key_of_the_truth():
    """Those that need a detector are drawn in `consistent_runs`."""
    assert TRUTH.keys() == assumptions.TRUTH.keys() - {"masses", "hosts"}


@pytest.mark.parametrize("name", STUDIES)
def test_following_the_truth_is_calibrated_and_a_fault_is_not(name, tmp_path):
    sky, settled, fault = STUDIES[name]
    case = Case(list(STUDIES).index(name), tmp_path, sky, **PLAIN | settled).size()
    assert p_value(case.ranks()) > LEAST_P
    assert p_value(case.ranks("faulty", **fault)) < LEAST_P


@pytest.mark.parametrize("seed", RANDOM)
def test_a_random_study_is_calibrated(seed, tmp_path):
    assert p_value(Case(seed, tmp_path).size(300).ranks()) > LEAST_P


def test_hidden_hosts_must_fill_the_volumes_of_the_catalogue(tmp_path, monkeypatch):
    settled = {"Om0": 0.4, "mag_limit": 19.5, "redshift_error": "none", "threshold": 4250}
    case = Case(0, tmp_path, "uniform", **PLAIN | settled).size()
    assert p_value(case.ranks()) > LEAST_P
    hidden = MeanPopulation.hidden
    monkeypatch.setattr(
        MeanPopulation,
        "hidden",
        lambda own, *given: hidden(replace(own, cosmology=Cosmology(0.4)), *given),
    )
    assert p_value(case.ranks("faulty")) < LEAST_P


def test_the_long_form_runs_as_the_manual_says():
    [command] = documented("the sweep")
    assert "The least of 1 p-values" in shell(command.replace("0 100", "4 5"), ROOT)
