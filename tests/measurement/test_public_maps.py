"""The public maps of real events, on the catalogue 2M++."""

import json

import numpy as np
import pytest
from measurement.made_maps import cdf_gap, numerator

import sirenscale as ss
from sirenscale.diagnostics.measurement import AT_EDGE, ONLY_PRIOR, analysis_table
from sirenscale.measurement.map_files import read_map
from sirenscale.numerics.highest_density import mode_and_interval

C = 299_792.458
GW170817 = {"skymaps": "skymaps/GW170817.multiorder.fits", "detector": "O3", "masses": "bns"}
WIDE = {"min": 10, "max": 220, "points": 211}


@pytest.fixture(autouse=True)
def _among_the_data(shared, monkeypatch):
    monkeypatch.chdir(shared / "data")


def with_cubic_selection(measured):
    """ln L under the selection H0³, which holds for hosts that are near and uniform."""
    return np.log(numerator(measured) + 1e-30) - 3 * np.log(measured["H0"].values)


def test_the_posteriors_match_those_of_plain_quadrature(shared):
    for case in json.loads((shared / "reference" / "skymaps.json").read_text()):
        analysis, H0 = case["settings"], case["H0"]
        study = {
            "catalog": {"path": case["catalog"]},
            "detector": {"own": analysis.pop("detector")},
            "events": {
                "skymaps": case["skymap"],
                "detector": "own",
                "threshold": analysis.pop("threshold"),
            },
            "analysis": analysis,
            "H0": {"min": H0[0], "max": H0[-1], "points": len(H0)},
        }
        assert cdf_gap(np.exp(ss.measure(study)["log_posterior"]), case["posterior"]) < 1e-4


def test_GW170817_with_its_counterpart():
    """The expected values are from an independent sum, with a flat prior on the host's velocity."""
    host = {"ra": 197.4487, "dec": -23.3839, "z": 3017 / C, "sigma_z": 200 / C}
    events = {"skymaps": "skymaps/GW170817_skymap.fits.gz", "counterparts": {"GW170817": host}}
    study = {"events": GW170817 | events, "analysis": {"redshift_prior": "flat"}, "H0": WIDE}
    measured = ss.measure(study)
    found = [measured[key].item() for key in ("mode", "low", "high")]
    assert found == pytest.approx([74.5, 61.5, 92.5], abs=0.5)


def test_GW170817_as_a_dark_siren():
    study = {
        "catalog": {"path": "2mpp.csv"},
        "events": GW170817 | {"skymaps": "skymaps/GW170817_skymap.fits.gz"},
        "analysis": {"hosts": "catalog", "redshift_error": "peculiar", "redshift_prior": "flat"},
        "redshift_error": {"peculiar": {"sigma": 200 / C, "scaling": "constant"}},
        "H0": WIDE,
    }
    log_p = with_cubic_selection(ss.measure(study))
    print(10 + np.array(mode_and_interval(log_p, 0.68)))
    assert 10 + np.array(mode_and_interval(log_p, 0.68)) == pytest.approx([83, 63, 126], abs=1)


def test_GW190814_piles_up_at_the_edge_only_without_its_missing_hosts():
    """A complete catalogue does so only for light binaries, as heavy ones are heard far past it."""
    study = {
        "catalog": {"path": "2mpp.csv", "columns": {"mag": "Ks"}, "k_correction": [0]},
        "events": {"skymaps": "skymaps/S190814bv_LALInference.v1.fits.gz", "detector": "O3"},
        "analysis": {"mag_limit": 11.5, "completeness": "K", "masses": ["bns", "gwtc3"]},
        "luminosity_function": {
            "K": {"phi_star": 0.0116, "M_star": -23.39, "alpha": -1.09, "M_faint": -19}
        },
        "variant": {"complete": {"completeness": "none", "hosts": "catalog", "mag_limit": "none"}},
        "H0": {"min": 20, "max": 140},
    }
    measured = ss.measure(study)
    over_prior = 120 * np.exp(measured["log_posterior"].sel(H0=20))
    print(over_prior, analysis_table(measured).to_string())
    assert over_prior.sel(variant="baseline").max() < 1.2
    assert over_prior.sel(variant="complete", masses="bns") > 2
    notes = analysis_table(measured).set_index(["variant", "masses"])["note"]
    assert set(notes["baseline"]) == {ONLY_PRIOR}
    assert notes["complete", "bns"] == AT_EDGE


@pytest.mark.parametrize(
    ("name", "area"),
    [
        ("GW170818.multiorder.fits", 39),
        ("GW231223_032836_GWTC4.fits.gz", 3640),
        ("simulated_bayestar_101.multiorder.fits", 2.3),
    ],
)
def test_a_public_map_has_its_known_area(shared, name, area):
    assert read_map(shared / "data" / "skymaps" / name).area_deg2(0.9) == pytest.approx(
        area, rel=0.02
    )


def test_two_forms_of_one_event_and_a_map_without_distances_are_refused():
    for maps, cause in {"GW170817*": "maps of one event", "GW150914*": "no distances"}.items():
        with pytest.raises(ss.InputError, match=cause):
            ss.measure({"events": GW170817 | {"skymaps": f"skymaps/{maps}"}})


@pytest.mark.parametrize("name", ["GW170817.multiorder.fits", "GW231223_032836_GWTC4.fits.gz"])
def test_joining_alike_pixels_keeps_their_summed_likelihood(shared, name):
    sky_map = read_map(shared / "data" / "skymaps" / name)
    weight, every = sky_map.sky_share / sky_map.sky_share.min(), sky_map.distances
    distance = np.median(every.sigma) * np.linspace(0, 10, 100)
    joined, expected = every.joined(weight), weight @ every.likelihood(distance)
    assert len(joined) < len(every) / 2
    np.testing.assert_allclose(
        joined.likelihood(distance).sum(0), expected, 1e-3, 1e-5 * max(expected)
    )
