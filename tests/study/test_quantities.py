"""Quantities and masks give what the bare numbers in our units give, or an error."""

import subprocess
import sys

import astropy.cosmology.units as cosmology_units
import astropy.units as u
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from astropy.coordinates import Angle, Distance
from astropy.table import Column, MaskedColumn
from astropy.utils.masked import Masked

import sirenscale as ss

H0, Z, DL = np.linspace(40, 120, 5), [0.1, 0.2], [460.0, 990.0]
PER_GPC = u.km / u.s / u.Gpc
STUDY = {"realizations": 30, "los": [{"name": "a", "z": Z}], "events": {"threshold": [1100, 1550]}}

IN_GPC = {
    "quantity": lambda values: values * u.Gpc,
    "list": lambda values: [values[0] * u.Gpc, 1000 * values[1] * u.Mpc],
    "column": lambda values: Column(values, unit="Gpc"),
    "masked column": lambda values: MaskedColumn(values, unit="Gpc"),
    "masked quantity": lambda values: Masked(values * u.Gpc),
    "distance": lambda values: Distance(values, u.Gpc),
    "xarray": lambda values: xr.DataArray(values, attrs={"units": "Gpc"}),
}
LAST_MASKED = {
    "numpy": lambda values: np.ma.masked_array(values, [0, 0, 1]),
    "column": lambda values: MaskedColumn(values, mask=[0, 0, 1]),
    "astropy": lambda values: Masked(np.array(values), [0, 0, 1]),
    "quantity": lambda values: Masked(values * u.one, [0, 0, 1]),
    "list": lambda values: [*values[:2], np.ma.masked],
}


@pytest.mark.parametrize("in_gpc", IN_GPC.values(), ids=IN_GPC)
def test_distances_are_converted(in_gpc):
    dl = in_gpc([0.46, 0.99])
    assert ss.log_likelihood(dl, H0, Z) == pytest.approx(ss.log_likelihood(DL, H0, Z))
    assert ss.detection_probability(dl, 0.2, 500) == pytest.approx(
        ss.detection_probability(DL, 0.2, 500)
    )
    assert ss.single_event_likelihood(dl, Z) == pytest.approx(ss.single_event_likelihood(DL, Z))
    assert ss.load_study(STUDY | {"events": {"threshold": in_gpc([1.1, 1.55])}}) == ss.load_study(
        STUDY
    )


def test_every_other_argument_is_converted():
    given = ss.log_likelihood(
        pd.Series(DL), 1000 * H0 * PER_GPC, Z * cosmology_units.redshift, [1, 2] * u.Lsun,
        10 * u.percent, 1.2 * u.Gpc, f_rate="fiducial", abs_mag=[-20, -21] * u.ABmag,
    )  # fmt: skip
    bare = ss.log_likelihood(DL, H0, Z, [1, 2], 0.1, 1200, f_rate="fiducial", abs_mag=[-20, -21])
    assert given == pytest.approx(bare)
    assert ss.single_event_likelihood(DL, Z, H0=60_000 * PER_GPC) == pytest.approx(
        ss.single_event_likelihood(DL, Z, H0=60)
    )


def test_every_key_of_a_study_with_a_unit_is_converted():
    def study(ra, radius, area, low, delay, limit, abs_mag):
        return ss.load_study(
            {
                "catalog": {"kind": "uniform"},
                "los": [
                    {"name": "cone", "ra": ra, "dec": -ra, "radius_deg": radius},
                    {"name": "own", "z": Z, "abs_mag": abs_mag, "area_deg2": area},
                ],
                "H0": {"min": low},
                "truth": {"mag_limit": limit},
                "f_rate": {"own": {"delay": {"t_min_myr": delay}}},
            }
        )

    assert study(30, 0.5, 2, 50, 100, [19, "none"], [-20, -21]) == study(
        Angle("2h"), 30 * u.arcmin, 7200 * u.arcmin**2, 50_000 * PER_GPC, 0.1 * u.Gyr,
        [19 * u.ABmag, "none"], [-20, -21] * u.mag,
    )  # fmt: skip


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ss.log_likelihood(DL * u.s, H0, Z), "dl has the unit s, which cannot be .* Mpc"),
        (lambda: ss.log_likelihood(DL, H0, Z * u.Mpc), "z has the unit Mpc, .* a pure number"),
        (lambda: ss.log_likelihood(DL * u.Mpc / cosmology_units.littleh, H0, Z), "littleh"),
        (lambda: ss.detection_probability(DL, sigma_dl=0.2 * u.Gpc), "sigma_dl: .* unit Gpc"),
        (lambda: ss.load_study(STUDY | {"H0": {"min": 50 * u.km}}), "H0.min: .* unit km"),
        (lambda: ss.events(STUDY, threshold=[1100, 1550]), "threshold takes one label"),
        (lambda: ss.events(STUDY, threshold=1100, realization=[0, 1]), "realization takes one"),
        (lambda: ss.events(STUDY, threshold=1100, realization="first"), "no realization 'first'"),
        (lambda: ss.galaxies(STUDY, los=["a", "b"]), "los takes one label"),
        (lambda: ss.galaxies(STUDY, realization=slice(3)), "realization takes one label"),
    ],
)
def test_a_wrong_unit_or_a_list_of_labels_is_refused_by_name(call, message):
    with pytest.raises(ss.InputError, match=message):
        call()


@pytest.mark.parametrize("masked", LAST_MASKED.values(), ids=LAST_MASKED)
def test_a_masked_galaxy_is_dropped_and_counted(masked, caplog):
    three, right = [*Z, 0.3], ss.log_likelihood(DL, H0, Z)
    assert ss.log_likelihood(DL, H0, three) != pytest.approx(right)
    assert ss.log_likelihood(DL, H0, masked([*Z, np.nan])) == pytest.approx(right)
    assert "Dropped 1 of 3 galaxies" in caplog.text
    assert ss.log_likelihood(DL, H0, three, masked([1, 1, -99])) == pytest.approx(right)
    assert ss.redshift_density(Z, masked(three)) == pytest.approx(ss.redshift_density(Z, Z))
    for columns in ((masked(three), [-20, -21, -22]), (three, masked([-20, -21, 99]))):
        los = dict(zip(("name", "z", "abs_mag"), ("a", *columns), strict=True))
        [found] = ss.load_study({"los": [los]}).los
        assert (found.z, found.abs_mag) == (Z, [-20, -21])


@pytest.mark.parametrize("masked", LAST_MASKED.values(), ids=LAST_MASKED)
def test_any_other_masked_value_is_refused(masked):
    for call in (
        lambda: ss.log_likelihood(masked([*DL, 500]), H0, Z),
        lambda: ss.log_likelihood(DL, masked([50, 60, 70]), Z),
        lambda: ss.detection_probability(masked([*DL, 500])),
        lambda: ss.load_study(STUDY | {"events": {"threshold": masked([*DL, 500])}}),
    ):
        with pytest.raises(ss.InputError, match="masked"):
            call()


def test_labels_and_the_arguments_of_diagnostics_are_converted(tmp_path):
    results = ss.run(STUDY, tmp_path / "out.zarr", progress=False)
    for label in (1.1 * u.Gpc, results["threshold"][0]):
        xr.testing.assert_identical(
            ss.events(STUDY, threshold=label), ss.events(STUDY, threshold=1100)
        )
    xr.testing.assert_identical(ss.reweight(results, 50_000 * PER_GPC), ss.reweight(results, 50))
    xr.testing.assert_allclose(ss.coverage(results, [50] * u.percent), ss.coverage(results, [0.5]))


def test_bare_numbers_do_not_import_astropy():
    code = (
        f"import sys, sirenscale as ss; ss.load_study({STUDY});"
        "ss.log_likelihood([500], 70, [0.1]); assert 'astropy' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_list_where_a_plot_takes_one_name_gets_our_own_error(tmp_path):
    results = ss.run(STUDY, tmp_path / "out.zarr", progress=False)
    for plot, option in (
        (ss.plot_pp, "row"),
        (ss.plot_bias, "x"),
        (ss.plot_bias, "unit"),
        (ss.plot_posteriors, "hue"),
    ):
        with pytest.raises(ss.InputError, match="Give one name"):
            plot(results, **{option: ["threshold", "n_gw"]})
