"""Studies with a detector, from the study file to the store."""

import copy
import subprocess
import sys

import direct
import healpy
import numpy as np
import pandas as pd
import plain_run
import pytest
from mocks import run, uniformity

import sirenscale as ss
from sirenscale.cli.display import plan_text
from sirenscale.errors import InputError
from sirenscale.execution.plan import make_plan

#: A patch of the uniform universe, with events small enough for its galaxies to matter.
PATCH = {
    "catalog": {"kind": "uniform"},
    "los": [{"name": "patch", "area_deg2": 0.01}],
    "events": {"detector": "sharp", "n_gw": 20},
    "detector": {"sharp": {"area_deg2": 0.003}},
    "truth": {"hosts": "catalog"},
    "realizations": 6,
}
#: No galaxy that matters, so only the masses measure H0.
NO_GALAXIES = {
    "catalog": {"kind": "uniform"},
    "los": [{"name": "speck", "area_deg2": 0.01}],
    "events": {"detector": "O5"},
    "truth": {"f_rate": "no_luminosity"},
}


def changed(study, **tables):
    study = copy.deepcopy(study)
    for name, value in tables.items():
        study[name] = study.get(name, {}) | value if isinstance(value, dict) else value
    return study


def test_a_cell_is_plain_quadrature_over_its_events_and_galaxies(tmp_path):
    study = changed(
        PATCH,
        los=[{"name": "patch", "area_deg2": 0.01, "subsample": 40}],
        events={"n_gw": [2, 5], "threshold": [12, 20]},
        truth={"f_rate": "fiducial", "Om0": 0.3},
        analysis={"masses": ["truth", "low"], "detector": ["truth", "far"], "z_max": 1.3},
        masses={"low": {"peak": 30}},
        detector={"far": {"range_mpc": 550}},
        H0={"points": 81},
    )
    results = run(study, tmp_path)
    assert results["threshold"].attrs["units"] == "1"
    galaxies = ss.galaxies(tmp_path / "store.zarr")
    z, ra, dec, abs_mag = (galaxies[name].values for name in ("z", "ra", "dec", "abs_mag"))
    weights = direct.luminosity(abs_mag) ** 2.25 * direct.psi(z) * (z < 1.3)
    for threshold, n_gw, masses, detector in [(12, 5, "low", "truth"), (20, 2, "truth", "far")]:
        cell = {"threshold": threshold, "n_gw": n_gw, "realization": 3}
        events = ss.events(tmp_path / "store.zarr", **cell)
        observed = ["snr", "chirp_mass", "theta", "ra", "dec", "area_deg2"]
        assert events["in_catalog"].all() and np.isin(events["z_host"], z).all()
        plain = plain_run.log_likelihood(
            {name: events[name].values for name in observed},
            *(results["H0"].values, z, weights, ra, dec),
            plain_run.O5 | ({"range_mpc": 550} if detector == "far" else {}),
            threshold,
            plain_run.GWTC3 | ({"peak": 30} if masses == "low" else {}),
            Om0=0.3,
        )
        ours = results["log_posterior"].sel(**cell, masses=masses, assumed_detector=detector)
        assert direct.cdf_error(ours.squeeze(), plain, results["H0"].values) < 1e-3


def smooth_and_listed(event, bounds, galaxies, z, volume):
    """The weights, times the sky factor, of the galaxies and of smooth hosts at the redshifts `z`.

    There is one host in a unit of volume. `bounds` has the footprint's ranges of finest pixels.
    """
    nside = plain_run.nside_of(event["area_deg2"])
    edges = np.arange(12 * nside**2 + 1) * (2**13 // nside) ** 2
    below = np.append(0, np.cumsum(np.diff(bounds) * (np.arange(len(bounds) - 1) % 2 == 0)))
    covered = np.diff(np.interp(edges, bounds, below)) / edges[1]
    centres = healpy.pix2ang(nside, np.arange(len(covered)), nest=True, lonlat=True)
    factor = plain_run.sky_factor(event, *centres) * 4 * np.pi / len(covered)
    smooth = volume * (factor.sum() - (z < 1.417) * (factor @ covered))
    listed = galaxies["weight"] * plain_run.sky_factor(event, galaxies["ra"], galaxies["dec"])
    return np.append(listed, smooth)


def test_with_hosts_everywhere_a_cell_is_plain_quadrature_across_the_footprints_edge(tmp_path):
    study = changed(
        NO_GALAXIES,
        los=[{"name": "half", "ra": 0, "dec": 60, "radius_deg": 90, "subsample": 3000}],
        events={"detector": "wide", "n_gw": 6},
        detector={"wide": {"area_deg2": 1000, "area_scatter": 0.5}},
        analysis={"masses": "light"},
        masses={"light": {"m_max": 30, "peak": 25}},
        H0={"points": 21},
        realizations=1,
    )
    results, events = run(study, tmp_path).squeeze(), ss.events(study)
    galaxies = {name: values.values for name, values in ss.galaxies(study).items()}
    bounds, H0 = events.attrs["footprint"], results["H0"].values
    sky = 4 * np.pi * np.diff(bounds)[::2].sum() / (12 * 4**13)
    nodes, shares = np.polynomial.legendre.leggauss(120)
    ends = np.log([[0.005, 1.417], [1.417, 10]])
    z = np.exp(ends[:, :1] + np.diff(ends) * (nodes + 1) / 2).ravel()
    volume = direct.volume(z) * z * (np.diff(ends) * shares / 2).ravel()
    galaxies["weight"] = np.full(len(galaxies["z"]), sky * volume[z < 1.417].sum() / 3000)
    every_z, light = np.append(galaxies["z"], z), plain_run.GWTC3 | study["masses"]["light"]

    total = np.append(galaxies["weight"], volume * (4 * np.pi - sky * (z < 1.417)))
    weights = total * direct.psi(every_z)
    plain = -6 * plain_run.log_denominator(H0, every_z, weights, plain_run.O5, 12, light)
    shares_outside = []
    for event in events.to_dataframe().to_dict("records"):
        weights = smooth_and_listed(event, bounds, galaxies, z, volume) * direct.psi(every_z)
        plain += plain_run.log_numerator(event, H0, every_z, weights, plain_run.O5, light)
        shares_outside.append(weights[-240:-120].sum() / weights[:-120].sum())
    assert any(0.05 < share < 0.95 for share in shares_outside)
    assert direct.cdf_error(results["log_posterior"], plain, H0) < 1e-3


def test_a_grown_store_equals_one_that_was_run_at_once(tmp_path):
    whole = changed(PATCH, events={"n_gw": [20, 7], "threshold": [12, 15]}, realizations=9)
    whole = changed(whole, analysis={"masses": ["gwtc3", "low"]}, masses={"low": {"peak": 30}})
    run(PATCH, tmp_path / "grown")
    grown, at_once = run(whole, tmp_path / "grown"), run(whole, tmp_path / "at_once")
    difference = grown["rank"] - at_once["rank"]
    assert difference.size == 72
    assert np.abs(difference).max(skipna=False) < 2e-4
    with pytest.raises(InputError, match=r"detector\.sharp\.range_mpc was 500"):
        run(
            changed(whole, detector={"sharp": {"area_deg2": 0.003, "range_mpc": 9}}),
            tmp_path / "grown",
        )


def test_masses_alone_measure_H0_and_a_wrong_peak_moves_it(tmp_path):
    study = changed(
        NO_GALAXIES,
        events={"n_gw": 1000},
        H0={"true": 70},
        analysis={"masses": ["gwtc3", "low_peak"]},
        masses={"low_peak": {"peak": 30}},
        realizations=20,
    )
    means = run(study, tmp_path)[["mean", "std"]].mean("realization").squeeze()
    assert means["std"].sel(masses="gwtc3") == pytest.approx(2.5, abs=0.15)
    assert means["mean"].sel(masses="gwtc3") == pytest.approx(70, abs=2)
    assert means["mean"].diff("masses").item() == pytest.approx(18, abs=1)


def test_O4_has_the_distances_and_areas_of_the_public_alerts(shared):
    alerts = pd.read_csv(shared / "data" / "o4_alerts.tsv", sep="\t")
    alerts = alerts[alerts["classification"] == "BBH"]
    study = changed(NO_GALAXIES, events={"detector": "O4", "threshold": 9, "n_gw": 5000})
    events = ss.events(changed(study, H0={"true": 70}))
    assert events["dl_true"].median() == pytest.approx(alerts["distance"].median(), rel=0.1)
    assert events["area_deg2"].median() == pytest.approx(alerts["area(90)"].median(), rel=0.1)
    scatter = np.log(alerts["area(90)"]).std()
    assert np.log(events["area_deg2"]).std() == pytest.approx(scatter, rel=0.1)


def require_calibrated(study, folder):
    """The twin is a range that is 20% too long, on the first 200 realizations."""
    own = study.get("detector", {}).get(study["events"]["detector"], {})
    far = own | {"range_mpc": 1.2 * own.get("range_mpc", 500)}
    results = run(changed(study, realizations=2000), folder / "right")
    assert uniformity(results["rank"]) > 1e-3
    wrong = changed(study, realizations=200, detector={"far": far}, analysis={"detector": "far"})
    assert uniformity(run(wrong, folder / "wrong")["rank"]) < 1e-3


def test_a_partial_footprint_with_a_magnitude_limit_is_calibrated(tmp_path):
    study = changed(
        NO_GALAXIES,
        los=[{"name": "survey", "area_deg2": 10_000}],
        events={"detector": "near", "n_gw": 20},
        detector={"near": {"range_mpc": 50, "area_deg2": 20}},
        truth={"f_rate": "fiducial", "mag_limit": 16},
    )
    assert 0.05 < ss.events(changed(study, events={"n_gw": 1000}))["in_catalog"].mean() < 0.25
    require_calibrated(study, tmp_path)


def test_the_mice_cone_is_calibrated(shared, tmp_path):
    study = changed(
        PATCH,
        los=[{"name": "cone", "path": str(shared / "data" / "micecat_cone.parquet")}],
        detector={"sharp": {"area_deg2": 0.3}},
    )
    del study["catalog"]
    require_calibrated(study, tmp_path)


def test_2mpp_is_calibrated(shared, tmp_path):
    study = {
        "los": [{"name": "2mpp", "path": str(shared / "data" / "2mpp.csv")}],
        "events": {"detector": "near", "n_gw": 20},
        "detector": {"near": {"range_mpc": 170, "area_deg2": 20}},
        "truth": {"masses": "bns"},
    }
    require_calibrated(study, tmp_path)


def test_plan_says_what_the_events_will_be_like():
    study = changed(
        NO_GALAXIES,
        los=[{"name": "survey", "area_deg2": 20_000}],
        events={"detector": "O3", "n_gw": 4000},
        truth={"f_rate": "fiducial", "mag_limit": 16, "masses": "bns"},
        H0={"true": 70},
    )
    plan, events = make_plan(study), ss.events(study)
    [forecast] = plan.forecasts
    assert forecast.distance == pytest.approx(np.median(events["dl_true"].values), rel=0.1)
    assert forecast.area_deg2 == pytest.approx(np.median(events["area_deg2"].values), rel=0.15)
    assert forecast.in_catalog == pytest.approx(np.mean(events["in_catalog"].values), abs=0.04)
    assert f"host in catalogue  {100 * forecast.in_catalog:.0f}% of events" in plan_text(plan)


def test_a_realization_with_an_impossible_event_fails_alone(tmp_path):
    study = changed(PATCH, events={"n_gw": 1}, analysis={"z_max": 0.7}, realizations=30)
    study = changed(study, los=[{"name": "patch", "area_deg2": 0.1, "subsample": 30}])
    with pytest.raises(ss.RunError):
        run(study, tmp_path)
    failed = ss.open_results(tmp_path / "store.zarr")["rank"].isnull().values.ravel()
    assert 0 < failed.sum() < 30
    [failure] = ss.status(tmp_path / "store.zarr")["failures"]
    assert "an event has no possible host" in failure["error"]
    assert failure["labels"]["realization"] == np.flatnonzero(failed).tolist()


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"events": {"detector": ["O5", "distance"]}}, "different kinds of event"),
        ({"analysis": {"detector": "distance"}}, "different kinds of event"),
        ({"events": {"detector": "O6"}}, "there is no model 'O6'"),
        ({"detector": {"o5": {}}}, "that name is built in"),
        ({"events": {"threshold": 1550}}, "signal-to-noise ratio from 5 to 200"),
        ({"events": {"sigma_dl": 0.2}}, "events.sigma_dl does not go with a detector"),
        ({"analysis": {"sigma_dl": 0.2}}, "analysis.sigma_dl does not go with a detector"),
        ({"events": {"n_gw": 50_000}}, "the limit is 20,000"),
        ({"analysis": {"selection": "step"}}, "does not combine with a detector"),
        ({"analysis": {"gw_likelihood": "unnormalized"}}, "does not combine with a detector"),
        ({"analysis": {"redshift_likelihood": "full"}}, "does not combine with a detector"),
        ({"truth": {"double_count": True}}, "does not combine with a detector"),
        ({"los": [{"name": "a", "area_deg2": 1, "count": 2, "isotropic": True}]}, "isotropic does"),
        ({"truth": {"hosts": "everywhere"}, "analysis": {"hosts": "catalog"}}, "part of the sky"),
        ({"analysis": {"mag_limit": 20}}, "belief about truth.mag_limit"),
        ({"events": {"detector": "distance"}}, "truth.hosts has no effect without a detector"),
        ({"masses": {"odd": {"m_max": 30}}}, "peak should lie between m_min and m_max"),
        ({"masses": {"odd": {"m_max": 6}}}, "m_max should be at least m_min"),
    ],
)
def test_what_cannot_combine_is_refused_at_plan(tables, message):
    with pytest.raises(InputError, match=message):
        make_plan(changed(PATCH, **tables))


def test_the_papers_model_does_not_import_numba(tmp_path):
    code = (
        "import sys, sirenscale as ss\n"
        "study = {'los': [{'name': 'a', 'z': [0.1, 0.2]}], 'realizations': 2}\n"
        f"ss.run(study, {str(tmp_path / 'a.zarr')!r}, workers=1, progress=False)\n"
        "ss.events(study), ss.log_likelihood([300], [70], [0.1])\n"
        "assert 'numba' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
