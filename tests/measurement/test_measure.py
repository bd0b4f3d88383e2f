"""`ss.measure` gives the plain sum over hosts, under each analysis, and refuses bad studies."""

import healpy as hp
import numpy as np
import pytest
import tomli_w
import xarray as xr
from measurement.made_maps import blob, cdf_gap, flat, galaxies, numerator, plain_numerator, saved
from scipy.stats import norm
from typer.testing import CliRunner

import sirenscale as ss
from sirenscale.cli.commands import app
from sirenscale.diagnostics.measurement import AT_EDGE, ONLY_PRIOR, analysis_table
from sirenscale.physics.cosmology import MICE_COSMOLOGY
from sirenscale.physics.luminosity import MICE
from sirenscale.physics.magnitude_limit import MagnitudeLimit

H0 = np.linspace(40, 120, 161)
HOST = {"ra": 45, "dec": 14, "z": 0.035, "sigma_z": 0.003}


@pytest.fixture
def study(tmp_path, monkeypatch):
    """One map, and a few hundred galaxies that are taken as complete."""
    monkeypatch.chdir(tmp_path)
    galaxies(300).assign(mag=12.0).to_csv("galaxies.csv", index=False)
    return {
        "catalog": {"path": "galaxies.csv", "k_correction": [0]},
        "events": {"skymaps": saved(blob(), "one.fits", MJD_OBS=58000.5), "detector": "O3"},
        "analysis": {"hosts": "catalog"},
    }


@pytest.mark.parametrize("error", [0.01, 0.05, 0.2, 1.0])
@pytest.mark.parametrize("count", [1, 300])
def test_the_numerator_is_the_plain_sum(study, error, count):
    hosts = galaxies(count) if count > 1 else galaxies(1).assign(z=0.04, ra=41, dec=11)
    hosts.to_csv("galaxies.csv", index=False)
    study["events"]["skymaps"] = saved(blob(error=error), "other.fits")
    expected = plain_numerator(blob(error=error), H0, *hosts.values.T, 1)
    assert cdf_gap(numerator(ss.measure(study)), expected) < 2e-4


def test_the_summaries_do_not_depend_on_the_stored_points(study):
    galaxies(1).assign(z=0.04, ra=41, dec=11).to_csv("galaxies.csv", index=False)
    study["events"]["skymaps"] = saved(blob(error=0.01), "other.fits")
    coarse, fine = (ss.measure(study | {"H0": {"points": points}}) for points in (5, 8001))
    density = np.exp(fine["log_posterior"])
    assert density.integrate("H0") == pytest.approx(1, abs=1e-4)
    assert coarse["mode"] == pytest.approx(density.idxmax().item(), abs=0.01)
    assert coarse["mean"] == pytest.approx((density * density.H0).integrate("H0").item(), abs=0.01)
    ends = [coarse["low"].item(), coarse["high"].item()]
    assert np.diff(density.cumulative_integrate("H0").interp(H0=ends)) == pytest.approx(
        0.683, abs=1e-3
    )
    assert np.divide(*density.interp(H0=ends).values) == pytest.approx(1, abs=0.01)


def test_the_missing_hosts_are_those_of_the_luminosity_function(study):
    """The faint galaxies that the file does list are dropped, so that none counts twice."""
    listed = galaxies(20_000, depth=0.3).assign(mag=[12.0, 16.0] * 10_000)
    listed.to_csv("galaxies.csv", index=False)
    study["analysis"] = {"completeness": "mice", "mag_limit": 14}
    measured = ss.measure(study)
    z, pixel = np.meshgrid(np.arange(0.0005, 0.3, 0.001), np.flatnonzero(flat(blob())["PROB"]))
    per_volume = MagnitudeLimit(14).missing_weight(z[0], MICE, 0)
    weight = np.resize(per_volume * MICE_COSMOLOGY.volume_element(z[0]), z.size) * 0.001
    ra, dec = hp.pix2ang(32, pixel.ravel(), nest=True, lonlat=True)
    every = measured.isel(H0=slice(None, None, 8))
    missing = plain_numerator(blob(), H0[::8], z.ravel(), ra, dec, weight * hp.nside2pixarea(32))
    seen = plain_numerator(blob(), H0[::8], *listed.values[::2, :3].T, 1)
    np.testing.assert_allclose(numerator(every), (seen + missing) / max(seen + missing), rtol=3e-3)
    posterior = np.exp(every["log_posterior"].values)
    share = np.trapezoid(posterior * seen / (seen + missing)) / np.trapezoid(posterior)
    assert measured["catalog_share"].item() == pytest.approx(share, rel=0.01)


def test_an_event_outside_the_footprint_has_smooth_hosts_and_says_little(study):
    galaxies(20_000).query("dec < -60").assign(mag=13.0).to_csv("galaxies.csv", index=False)
    study["events"] |= {"skymaps": saved(blob(40, radius=8), "near.fits"), "masses": "bns"}
    with pytest.raises(ss.InputError, match="near has no possible host at any H0"):
        ss.measure(study)
    study["analysis"] = {"completeness": "mice", "mag_limit": -10}  # Hosts are then uniform.
    measured = ss.measure(study)
    assert measured["catalog_share"] < 1e-20
    assert measured["n_galaxies"] == 0
    assert analysis_table(measured)["note"].item() == ONLY_PRIOR


@pytest.mark.parametrize("source", ["model", "column"])
def test_redshift_errors_spread_each_galaxy(study, source):
    hosts = galaxies(3).assign(z=[0.02, 0.035, 0.05], ra=[40, 43, 37], dec=[10, 8, 12])
    listed = np.array([0.001, 0.0043, 0.009]) * (source == "column")
    hosts.assign(z_err=listed).to_csv("galaxies.csv", index=False)
    study["events"]["skymaps"] = saved(blob(error=0.04), "other.fits")
    study["analysis"] |= {"redshift_error": "own", "redshift_prior": "volume"}
    study["redshift_error"] = {"own": {"sigma": 0.002, "scaling": "constant"}}
    study["redshift_error"]["own"] |= {"column": "z_err"} if source == "column" else {}
    z, expected = np.linspace(1e-4, 0.12, 2000), 0
    for (observed, ra, dec), sigma in zip(hosts.values, np.hypot(listed, 0.002), strict=True):
        weight = norm.pdf(observed, z, sigma) * MICE_COSMOLOGY.volume_element(z)
        expected += plain_numerator(
            blob(error=0.04), H0, z, ra + 0 * z, dec + 0 * z, weight / weight.sum()
        )
    assert cdf_gap(numerator(ss.measure(study)), expected) < 5e-4


@pytest.mark.parametrize("sigma_z", [0, 0.003])
def test_a_counterpart_is_one_host_in_its_own_pixel(study, sigma_z):
    events = study["events"] | {"counterparts": {"one": HOST | {"sigma_z": sigma_z}}}
    z = HOST["z"] + sigma_z * np.linspace(-6, 6, 301)
    weight = norm.pdf(np.linspace(-6, 6, 301)) * MICE_COSMOLOGY.volume_element(z)
    expected = plain_numerator(blob(), H0, z, HOST["ra"] + 0 * z, HOST["dec"] + 0 * z, weight)
    for own in ({}, study):
        assert cdf_gap(numerator(ss.measure(own | {"events": events})), expected) < 1e-4


def test_each_cell_is_the_analysis_that_its_labels_name(study):
    study["events"]["threshold"] = [10, 20]
    study["analysis"] |= {"Om0": [0.2, 0.9]}
    study["variant"] = {"other": {"masses": "own", "f_rate": "no_redshift"}}
    study["masses"] = {"own": {"peak": [20, 40]}}
    measured = ss.measure(study)
    assert set(measured["log_posterior"].dims) == {"threshold", "Om0", "variant", "own_peak", "H0"}
    assert measured["log_likelihood"].dims == ("event", *measured["log_posterior"].dims)
    study["events"]["threshold"], study["masses"]["own"]["peak"] = 20, 20
    study["analysis"] |= {"Om0": 0.9, **study.pop("variant")["other"]}
    cell = measured.sel(threshold=20, Om0=0.9, variant="other", own_peak=20, drop=True)
    xr.testing.assert_allclose(cell["log_posterior"], ss.measure(study)["log_posterior"])
    assert len(np.unique(measured["mean"])) == 12  # The baseline does not use the swept masses.


def test_each_run_and_population_has_its_own_selection(study):
    second = {
        "skymaps": saved(blob(100), "two.fits"),
        "detector": "old",
        "masses": "bns",
        "threshold": 9,
    }
    study["detector"] = {"old": {"range_mpc": 80}}
    groups = [study["events"], second]
    both = ss.measure(study | {"events": groups})
    alone = [ss.measure(study | {"events": group}) for group in groups]
    xr.testing.assert_allclose(
        both["log_likelihood"], xr.concat([own["log_likelihood"] for own in alone], "event")
    )
    assert np.ptp((both["log_posterior"] - both["log_likelihood"].sum("event")).values) < 1e-4


def test_the_command_prints_both_tables_and_writes_a_store(study, tmp_path):
    study["events"]["counterparts"] = {"one": HOST}
    (tmp_path / "real.toml").write_text(tomli_w.dumps(study | {"H0": {"min": 20, "max": 50}}))
    for _ in range(2):  # The second measurement replaces the first.
        printed = CliRunner().invoke(app, ["measure", "real.toml"], catch_exceptions=False).stdout
    assert all(word in printed for word in ("area_deg2", "n_galaxies", "catalog_share", AT_EDGE))
    assert CliRunner().invoke(app, ["summary", "real.zarr"]).stdout == printed
    assert len(CliRunner().invoke(app, ["summary", "real.zarr", "--csv"]).stdout.split("\n")) == 3
    stored = ss.open_results("real.zarr")
    xr.testing.assert_allclose(stored["log_posterior"], ss.measure("real.toml")["log_posterior"])
    with pytest.raises(ss.InputError, match="holds a measurement"):
        ss.status("real.zarr")
    with pytest.raises(ss.InputError, match="sirenscale measure"):
        ss.run("real.toml", "other.zarr")
    (tmp_path / "real.zarr" / "notes.txt").touch()
    for store, cause in {"real.zarr": "notes.txt", "galaxies.csv": "not a measurement"}.items():
        with pytest.raises(ss.InputError, match=cause):
            ss.measure(study, store)


def test_the_plots_draw_each_event_and_each_variant(study):
    for number in range(7):
        saved(blob(105 + 10 * number), f"$many{number}.fits")
    study["events"]["skymaps"] = "*.fits"
    measured = ss.measure(study | {"variant": {"near": {"z_max": 0.06}}})
    figure = ss.plot_measurement(measured)
    assert [len(ax.lines) for ax in figure.axes] == [9, 9]
    x, y = figure.axes[1].lines[0].get_data()
    assert x[y.argmax()] == pytest.approx(measured["mode"].sel(variant="near").item(), abs=0.2)
    side_by_side = ss.plot_analyses(measured)
    assert [text.get_text() for text in side_by_side.legends[0].texts] == ["baseline", "near"]
    one = measured.sel(variant="near", event="one")
    for own in (figure, side_by_side, ss.plot_measurement(one), ss.plot_analyses(one)):
        assert own._repr_png_()


@pytest.mark.parametrize(
    ("table", "header", "cause"),
    [
        (blob(90), {"MJD_OBS": 58000.500001}, "their times differ by less than a second"),
        (flat(blob()), {}, "their pixels are the same"),
    ],
)
def test_an_event_that_is_given_twice_is_refused_before_the_catalogue_is_read(
    study, table, header, cause
):
    saved(table, "two.fits", **header)
    study["events"]["skymaps"], study["catalog"]["path"] = "*.fits", "no such file"
    with pytest.raises(ss.InputError, match=f"one.fits and .*two.fits .*{cause}"):
        ss.measure(study)


@pytest.mark.parametrize(
    ("tables", "cause"),
    [
        ({"analysis": {"hosts": "everywhere"}}, r"(?s)mag_limit = .*luminosity_function.*none"),
        ({"analysis": {"mag_limit": 14}}, "state the catalogue's magnitude limit"),
        ({"analysis": {"completeness": "mice"}}, "analysis.mag_limit"),
        ({"analysis": {"selection": "step"}}, "analysis.selection does not apply"),
        (
            {"analysis": {"f_rate": "a"}, "f_rate": {"a": {"gamma": {"min": 0, "max": 1}}}},
            "a range",
        ),
        ({"analysis": {"masses": "bns"}, "events": {"masses": "gwtc3"}}, "masses has no effect"),
        ({"truth": {"Om0": 0.3}}, "truth belongs to a simulation"),
        ({"events": {"skymaps": "maps/*.fits"}}, "there is no file"),
        ({"events": {"skymaps": ["one.fits", "*.fits"]}}, "one.fits is named twice"),
        ({"events": {"detector": "distance"}}, "not chosen by their distance"),
        ({"events": {"detector": "O9"}}, "events.detector: there is no model 'O9'"),
        ({"events": {"masses": "bnss"}}, "events.masses: .*'bns'"),
        ({"events": {"threshold": 1550}}, "events.threshold"),
        ({"events": {"counterparts": {"onee": HOST}}}, "Did you mean 'one'"),
        ({"events": {"counterparts": {"one": HOST | {"ra": 220}}}}, "outside the map's"),
        ({"events": {"counterparts": {"one": HOST | {"z": 3017}}}}, "counterparts.one.z"),
    ],
)
def test_a_bad_study_is_refused_with_its_cause(study, tables, cause):
    with pytest.raises(ss.InputError, match=cause):
        ss.measure(study | {key: study.get(key, {}) | own for key, own in tables.items()})
