"""Surveys from a study file: their footprints, their pieces, their limits and their set-up."""

import gc
import sys

import numpy as np
import pandas as pd
import psutil
import pytest
from mocks import run

import sirenscale as ss
from sirenscale.catalogs import pieces
from sirenscale.errors import InputError
from sirenscale.execution.plan import make_plan
from sirenscale.physics.footprint import Footprint
from sirenscale.store import chunks
from sirenscale.store.manifest import Manifest
from sirenscale.store.scratch_folder import ScratchFolder
from sirenscale.study import ingest

RUN = {"events": {"detector": "O5", "n_gw": 20}, "realizations": 4}
UNIFORM = RUN | {"catalog": {"kind": "uniform"}, "los": [{"name": "a", "area_deg2": 1}]}


@pytest.fixture(scope="module")
def octant(tmp_path_factory):
    u = np.random.default_rng(0).random((4, 30_000))
    columns = [90 * u[0], np.degrees(np.arcsin(u[1])), 0.8 * np.cbrt(u[2]), -19 - 3 * u[3]]
    table = pd.DataFrame(dict(zip(("ra", "dec", "z", "abs_mag"), columns, strict=True)))
    path = tmp_path_factory.mktemp("octant") / "octant.parquet"
    table.to_parquet(path, row_group_size=7000)
    return str(path), table


@pytest.fixture
def small_pieces(monkeypatch):
    for module in (pieces, ingest):
        monkeypatch.setattr(module, "PIECE", 8000)


def area_of(study):
    return Footprint(ss.events(study).attrs["footprint"]).area_deg2


def test_a_files_footprint_is_where_its_galaxies_are(octant):
    path, table = octant
    assert area_of(RUN | {"los": [{"name": "a", "path": path}]}) == pytest.approx(5157, rel=0.01)
    whole = RUN | {"catalog": {"path": path}, "los": [{"name": "a", "area_deg2": 41_253}]}
    assert ss.galaxies(whole).sizes["galaxy"] == len(table)
    # A quarter of this cone lies in the octant.
    cone = whole | {"los": [{"name": "a", "ra": 0, "dec": 90, "radius_deg": 60}]}
    assert area_of(cone) == pytest.approx(41_253 / 16, rel=0.01)
    np.testing.assert_array_equal(ss.galaxies(cone)["z"], np.sort(table["z"][table["dec"] > 30]))


def test_a_file_in_pieces_gives_the_likelihood_of_all_its_galaxies(octant, small_pieces, tmp_path):
    path, table = octant
    study = RUN | {"los": [{"name": "a", "path": path}], "H0": {"points": 21}}
    study["truth"] = {"hosts": "catalog", "f_rate": "no_redshift"}
    results, store = run(study, tmp_path), tmp_path / "store.zarr"
    held = Manifest.read(store).holdings["a"]
    assert (held.count, len(held.pieces)) == (len(table), 4)
    np.testing.assert_array_equal(ss.galaxies(store)["z"], np.sort(table["z"]))
    events = ss.events(store)
    assert events.equals(ss.events(study))

    weights = 10 ** (-0.4 * 2.25 * table["abs_mag"])
    for rows, is_same in [(slice(None), True), (slice(None, None, 4), False)]:
        z, ra, dec, w = (each.values[rows] for each in (table.z, table.ra, table.dec, weights))
        ours = results["log_posterior"].sel(realization=0).squeeze().values
        plain = ss.log_likelihood(events, results["H0"].values, z, w, ra=ra, dec=dec, detector="O5")
        assert (np.ptp(ours - plain) < 0.01) == is_same

    (store / held.pieces[2]).unlink()
    with pytest.raises(ss.RunError, match="is lost"):
        ss.galaxies(store)
    assert held.pieces[2] in str(ss.verify(store))
    assert run(study | {"realizations": 5}, tmp_path)["rank"].notnull().all()


def test_a_subsample_of_a_file_in_pieces_has_its_size(octant, small_pieces, tmp_path):
    study = RUN | {"los": [{"name": "a", "path": octant[0]}]}
    study["catalog"] = {"subsample": [100, 20_000, "all"]}
    assert run(study, tmp_path)["n_galaxies"].values.ravel().tolist() == [100, 20_000, 30_000]
    for size in (100, 20_000):
        assert ss.galaxies(tmp_path / "store.zarr", subsample=size).sizes["galaxy"] == size


def test_a_change_in_any_piece_is_refused(octant, small_pieces, tmp_path):
    table, path = octant[1].copy(), tmp_path / "own.parquet"
    study = RUN | {"los": [{"name": "a", "path": str(path)}]}
    table.to_parquet(path)
    run(study, tmp_path)
    table.loc[20_001, "ra"] += 1
    table.to_parquet(path)
    with pytest.raises(InputError, match="the galaxies of 'a' have changed: ra"):
        run(study, tmp_path)


def test_the_analysts_galaxies_have_positions_and_magnitudes_within_the_limit():
    study = UNIFORM | {"los": [{"name": "a", "ra": 10, "dec": -40, "radius_deg": 2}]}
    study |= {"truth": {"mag_limit": 19.5, "redshift_error": "gair"}}
    first, other = (ss.galaxies(study, realization=number) for number in (0, 3))
    assert first.equals(other)
    assert 19.49 < first["mag"].max() < 19.50001
    assert 1.9 < np.abs(first["dec"] + 40).max() < 2.03
    assert 0.01 < (first["z_observed"] - first["z"]).std() < 0.02


def test_a_survey_is_set_up_once_and_leaves_nothing_in_the_store(tmp_path, monkeypatch):
    written, write, choose = [], ScratchFolder._write, chunks.choose
    monkeypatch.setattr(chunks, "choose", lambda *given: choose(*given) | {"realization": 1})

    def counted(self, target, parts):
        written.append(target.name)
        write(self, target, parts)

    monkeypatch.setattr(ScratchFolder, "_write", counted)
    run(UNIFORM | {"truth": {"mag_limit": 22, "redshift_error": "gair"}}, tmp_path)
    assert 5 < len(written) == len(set(written))
    assert not list((tmp_path / "store.zarr").rglob("index.json"))


def test_plugins_of_one_class_keep_their_own_weights(tmp_path):
    plugins = {
        name: {"plugin": "sirenscale.physics.hosts:PowerLaw", "epsilon": epsilon}
        for name, epsilon in (("a", 0.0), ("b", 2.25))
    }
    study = UNIFORM | {"f_rate": plugins, "truth": {"mag_limit": 22, "f_rate": "b"}}
    study["analysis"] = {"f_rate": ["a", "b", "uniform", "no_redshift"]}
    study["truth"]["hosts"] = "catalog"
    a, b, uniform, no_redshift = (
        run(study, tmp_path)["mean"].squeeze().transpose("f_rate", ...).values
    )
    np.testing.assert_allclose([a, b], [uniform, no_redshift], rtol=1e-4)
    assert not np.allclose(a, b, rtol=1e-4)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"los": [{"name": "a", "area_deg2": 41_253}]}, "the limit is 250,000,000"),
        ({"los": [{"name": "a", "z": [0.1]}]}, "without positions"),
        (
            {
                "los": [{"name": "a", "area_deg2": 200}],
                "f_rate": {"free": {"epsilon": {"min": 0, "max": 2}}},
                "analysis": {"f_rate": "free"},
            },
            "with such ranges in f_rate the limit is 5,000,000",
        ),
    ],
)
def test_a_survey_that_cannot_be_made_is_refused_at_plan(changes, message):
    with pytest.raises(InputError, match=message):
        make_plan(UNIFORM | changes)


def test_files_that_cannot_be_a_survey_are_refused_at_plan(octant, tmp_path, monkeypatch):
    path, table = octant
    table[["z"]].to_csv(tmp_path / "z.csv")
    with pytest.raises(InputError, match="which a study with a detector needs"):
        make_plan(RUN | {"los": [{"name": "a", "path": str(tmp_path / "z.csv")}]})
    table.assign(ra=4 * table["ra"]).to_csv(tmp_path / "north.csv")
    north = {"catalog": {"path": str(tmp_path / "north.csv")}}
    with pytest.raises(InputError, match="takes the whole of"):
        make_plan(RUN | north | {"los": [{"name": "a", "area_deg2": 6000}]})
    monkeypatch.setattr(ingest, "MAX_SURVEY_GALAXIES", 1000)
    with pytest.raises(InputError, match="has more than 1,000 galaxies"):
        make_plan(RUN | {"los": [{"name": "a", "path": path}]})


def test_a_limit_that_hides_every_galaxy_leaves_the_smooth_hosts(tmp_path):
    study = UNIFORM | {"truth": {"mag_limit": 5, "redshift_error": ["none", "gair"]}}
    assert run(study, tmp_path)["rank"].notnull().all()
    assert ss.galaxies(study).sizes["galaxy"] == 0


@pytest.mark.skipif(sys.platform != "linux", reason="psutil lists mapped files only on Linux")
def test_a_finished_run_holds_none_of_its_scratch_files(tmp_path):
    gc.disable()
    try:
        run(UNIFORM, tmp_path)
        held = [each.path for each in psutil.Process().memory_maps()]
    finally:
        gc.enable()
    assert [path for path in held if str(tmp_path) in path] == []
