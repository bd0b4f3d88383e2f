"""Exported files hold the mock, in each code's own names and units, and the truth apart."""

import json

import astropy.units as u
import h5py
import healpy
import numpy as np
import pytest
from execution import campaigns
from pipelines.test_mock import PAPERS, RUN
from typer.testing import CliRunner

import sirenscale as ss
from sirenscale.cli.commands import app

STUDY = RUN | {"realizations": 3, "events": {"detector": "O5", "threshold": [12, 20], "n_gw": 3}}
CELL = {"threshold": 20, "realization": 2}
SELECT = ["--select", "threshold=20", "--select", "realization=2"]


def export(study, folder, *options):
    arguments = ["export", str(campaigns.saved(study, folder)), "-o", str(folder / "out")]
    sizes = ["--samples", "200", "--injections", "500"]
    result = CliRunner().invoke(app, [*arguments, *sizes, *options], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return folder / "out" / "mock"


def read(file, name, unit):
    """An array, converted from the unit that its file states."""
    with h5py.File(file) as root:
        return u.Quantity(root[name][()], root[name].attrs["units"]).to_value(unit)


@pytest.mark.parametrize(
    ("layout", "sample", "injection", "galaxy"),
    [
        ("sirenscale", "mock.h5:samples/dl", "mock.h5:injections/dl", "mock.h5:galaxies/ra"),
        ("chimera", "samples.h5:posteriors/dL", "injections.h5:dL", "galaxies.h5:ra_gal"),
        (
            "icarogw",
            "samples.h5:event_00002/luminosity_distance",
            "injections.h5:luminosity_distance",
            "galaxies.h5:ra",
        ),
        ("gwcosmo", None, "injections.h5:dl", "galaxies.h5:ra"),
    ],
)
def test_a_layout_holds_the_mock_and_no_truth(layout, sample, injection, galaxy, tmp_path):
    folder, mock = export(STUDY, tmp_path, *SELECT, "--layout", layout), ss.mock(STUDY, **CELL)
    for place, unit, expected in [
        (sample, "Mpc", mock.samples(200)["dl"][2]),
        (injection, "Mpc", mock.injections(500)["dl"]),
        (galaxy, "deg", mock.galaxies["ra"]),
    ]:
        if place:
            file, name = place.split(":")
            np.testing.assert_allclose(np.atleast_2d(read(folder / file, name, unit))[-1], expected)

    events, truth = ss.events(STUDY, **CELL), folder.parent / "truth.h5"
    with h5py.File(truth) as root:
        assert root["H0_true"][()] == events["H0_true"]
        assert root["H0_true"].attrs["units"] == "km/s/Mpc"
    for secret in (events["H0_true"], events["dl_true"][0]):
        assert secret.values.tobytes() in truth.read_bytes()
        assert not any(secret.values.tobytes() in file.read_bytes() for file in folder.iterdir())


def test_the_samples_for_gwcosmo_lie_where_their_sky_map_says(tmp_path):
    folder = export(STUDY, tmp_path, *SELECT, "--layout", "gwcosmo")
    event = json.loads((folder / "events.json").read_text())["event_00001"]
    samples = np.genfromtxt(folder / event["posterior_file_path"], names=True)
    expected = ss.mock(STUDY, **CELL).samples(200)["dl"][1]
    np.testing.assert_allclose(samples["luminosity_distance"], expected)
    probability = healpy.read_map(folder / event["skymap_path"])
    nside = healpy.get_nside(probability)
    assert probability.sum() == pytest.approx(1) and (probability > 0).mean() < 0.5
    assert probability[healpy.ang2pix(nside, np.pi / 2 - samples["dec"], samples["ra"])].all()


def test_the_papers_events_are_exported_and_nothing_is_overwritten(tmp_path):
    file = export(PAPERS, tmp_path) / "mock.h5"
    np.testing.assert_array_equal(read(file, "events/dl", "Mpc"), ss.events(PAPERS)["dl"])
    with pytest.raises(ss.InputError, match="exists already"):
        export(PAPERS, tmp_path)


@pytest.mark.parametrize(
    ("study", "options", "message"),
    [
        (PAPERS, ["--layout", "chimera"], "only a study with a detector"),
        (PAPERS, ["--select", "realization=7"], "no realization 7"),
        (PAPERS, ["--select", "realization"], "takes AXIS=LABEL"),
        (PAPERS, ["--select", "realization=0", "--select", "realization=1"], "twice"),
        (STUDY, [], "Say which threshold"),
    ],
)
def test_a_bad_choice_is_refused_and_leaves_no_files(study, options, message, tmp_path):
    with pytest.raises(ss.InputError, match=message):
        export(study, tmp_path, *options)
    assert [file.name for file in tmp_path.iterdir()] == ["study.toml"]
