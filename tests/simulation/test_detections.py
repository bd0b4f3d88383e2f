import direct
import numpy as np
import pytest
from mocks import volume_limited
from scipy.stats import chisquare, ks_2samp, kstest

import sirenscale as ss


def study(z, n_gw=40_000, abs_mag=None, **events):
    los = {"name": "a", "z": z} | ({} if abs_mag is None else {"abs_mag": abs_mag})
    return {"los": [los], "events": {"n_gw": n_gw, **events}, "H0": {"true": 70}}


@pytest.mark.parametrize(
    ("sigma_dl", "threshold"), [(0.02, 1550), (0.2, 700), (0.3, 1550), (0.5, 4250)]
)
def test_events_are_those_of_the_papers_rejection_loop(sigma_dl, threshold):
    rng = np.random.default_rng(0)
    z, abs_mag = volume_limited(rng, 5000, 0.7), rng.normal(-20, 0.7, 5000)
    w = direct.psi(z) * direct.luminosity(abs_mag) ** 2.25
    dl, host = direct.rejection_loop(z, w, 70, 40_000, sigma_dl, threshold, rng)
    given = study(z, abs_mag=abs_mag, sigma_dl=sigma_dl, threshold=threshold)

    def agreement(f_rate):
        ours = ss.events(given | {"truth": {"f_rate": f_rate}})
        pairs = [
            (ours["dl"], dl),
            (ours["z_host"], z[host]),
            (ours["dl"] / direct.distance(ours["z_host"].values), dl / direct.distance(z[host])),
        ]
        return min(ks_2samp(*pair).pvalue for pair in pairs)

    assert agreement("fiducial") > 1e-3
    assert agreement("no_luminosity") < 1e-6


def test_hosts_far_beyond_the_threshold_follow_their_detection_probability():
    """All in one slice, and too rarely detected for the rejection loop."""
    z = 0.1 * (1 + 0.0002 * np.arange(5))
    threshold = 0.92 * direct.distance(z[0]) / 70
    hosts = ss.events(study(z, 100_000, sigma_dl=0.02, threshold=threshold))["z_host"].values
    counts = np.unique(hosts, return_counts=True)[1]
    chance = ss.detection_probability(direct.distance(z) / 70, 0.02, threshold)
    assert chisquare(counts, chance / chance.sum() * len(hosts)).pvalue > 1e-3
    assert chisquare(counts).pvalue < 1e-9


def test_events_depend_on_their_labels_alone():
    z = np.linspace(0.05, 0.5, 50)
    alone = study(z, 100, threshold=1550) | {"H0": {}, "realizations": 18}
    among = alone | {
        "realizations": 500,
        "los": [{"name": "first", "z": [0.1]}, *alone["los"]],
        "events": {"n_gw": [500, 100], "threshold": [500, 1550]},
    }
    dl = ss.events(alone, realization=17)["dl"].values
    np.testing.assert_array_equal(ss.events(among, "a", 1550, 17)["dl"][:100], dl)
    renamed = alone | {"los": [{"name": "b", "z": z}]}
    for other in (
        ss.events(alone, realization=16),
        ss.events(alone | {"seed": 1}, realization=17),
        ss.events(renamed, realization=17),
    ):
        assert not np.isin(other["dl"], dl).any()


@pytest.mark.parametrize(("sky_selection", "share"), [("per_los", 0.5), ("pooled", 0.75)])
def test_pooled_events_follow_the_true_galaxy_counts(tmp_path, sky_selection, share):
    for name, count in (("rich", 300), ("poor", 100)):
        (tmp_path / f"{name}.csv").write_text("z\n" + "0.1\n" * count)
    given = study([], 20_000) | {
        "los": [{"name": "sky", "path": str(tmp_path / "*.csv"), "isotropic": True}],
        "catalog": {"subsample": 10},
        "truth": {"sky_selection": sky_selection},
    }
    member = ss.events(given, "sky/all")["member"]
    assert (member == "sky/rich").mean() == pytest.approx(share, abs=0.015)


def test_double_counting_squares_the_density():
    z = np.append(np.linspace(0.1, 0.101, 30), np.linspace(0.25, 0.251, 10))
    given = study(z, threshold=10_000) | {"truth": {"double_count": [False, True]}}
    near = [
        (ss.events(given, true_double_count=twice)["z_host"] < 0.2).mean()
        for twice in (False, True)
    ]
    assert near == pytest.approx([0.75, 0.9], abs=0.01)


def test_a_range_in_the_truth_is_drawn_for_each_realization():
    given = study([0.1, 0.1001], 4000, [-20, -21], threshold=10_000) | {
        "f_rate": {"free": {"epsilon": {"min": -1, "max": 3}}},
        "truth": {"f_rate": "free"},
    }
    drawn = [ss.events(given, realization=number) for number in range(40)]
    epsilon = np.array([events.attrs["epsilon"] for events in drawn])
    assert kstest(epsilon, "uniform", (-1, 4)).pvalue > 1e-3
    bright = [(events["z_host"] > 0.1).mean() for events in drawn]
    np.testing.assert_allclose(bright, 1 / (1 + 10 ** (-0.4 * epsilon)), atol=0.035)
