"""The quick form of the sweep in `consistent_runs`: following the truth gives uniform ranks."""

import pytest
from consistent_runs import TRUTH, Case
from consistent_studies import p_value

from sirenscale.physics import assumptions

PLAIN = {"detector": "own", "threshold": 12, "event_area": 10, "subsample": 200_000}
PLAIN |= {"f_rate": "no_luminosity", "z_max": "none", "mag_limit": "none", "redshift_error": "none"}
#: For each study its sky, the keys that are settled, and an analysis that must fail it.
STUDIES = {
    "flux_limited": (
        {"mag_limit": 19.5, "masses": "gwtc3", "hosts": "everywhere", "survey_area": 41_253},
        {"detector": "O3"},
    ),
    "survey": (
        {"redshift_error": "photo", "masses": "bns", "hosts": "catalog"},
        {"redshift_prior": "volume"},
    ),
    "clustered": (
        {"masses": "heavy", "hosts": "everywhere", "survey_area": 20_000},
        {"detector": "O3"},
    ),
}
#: A sound code fails any of these tests with a probability of 1e-3.
LEAST_P = 1e-3 / len(STUDIES)


def test_the_sweep_draws_every_key_of_the_truth():
    assert TRUTH.keys() == assumptions.TRUTH.keys()


@pytest.mark.parametrize("sky", STUDIES)
def test_following_the_truth_is_calibrated_and_a_fault_is_not(sky, tmp_path):
    settled, fault = STUDIES[sky]
    case = Case(0, tmp_path, sky, **PLAIN | settled).size(400)
    assert p_value(case.ranks()) > LEAST_P
    assert p_value(case.ranks("faulty", **fault)) < LEAST_P
