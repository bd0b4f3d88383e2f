"""No store mixes two analyses. SirenScale 0.2.0 wrote these stores; never remake them."""

import json
import shutil
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import xarray as xr
from execution.campaigns import contents, study

import sirenscale as ss
from sirenscale.store import revisions, root
from sirenscale.store.revisions import Revision

UNCHANGED = ["other-Om0", "ignored-errors", "errors", "double", "limit", "step"]
CHANGED = ["errors-Om0", "outliers-Om0", "double-Om0", "limit-Om0"]


@pytest.fixture
def stores(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("version-0.2.0.zip"), tmp_path)
    return tmp_path


def study_of(store, prior="volume", **changes):
    settings = json.loads(root.read(store)["attributes"]["study"]) | changes
    settings["analysis"] |= {"redshift_prior": prior} if prior else {}
    return settings


def run(settings, store):
    return ss.run(settings, store, workers=1, progress=False).load()


@pytest.mark.parametrize("name", [*UNCHANGED, *CHANGED, "edge"])
def test_an_old_store_opens_whole(stores, name):
    store = stores / f"{name}.zarr"
    assert ss.verify(store) == {}
    assert ss.summary(ss.open_results(store))["n"].min() == 3
    assert ss.events(store, realization=2).sizes["event"] == 20
    assert ss.galaxies(store, realization=2).sizes["galaxy"] > 0


@pytest.mark.parametrize("name", UNCHANGED)
def test_a_store_whose_cells_are_the_same_today_grows(stores, name):
    store = stores / f"{name}.zarr"
    old, settings = ss.open_results(store).load(), study_of(store, realizations=4)
    xr.testing.assert_equal(run(settings, store).isel(realization=slice(3)), old)
    today = run(settings, stores / "new.zarr").isel(realization=slice(3))
    np.testing.assert_allclose(today["rank"], old["rank"], atol=1e-3)


@pytest.mark.parametrize("name", CHANGED)
def test_a_store_whose_cells_differ_today_takes_no_more(stores, name, caplog):
    store = stores / f"{name}.zarr"
    old, stored = ss.open_results(store).load(), contents(store)
    assert abs(run(study_of(store), stores / "new.zarr")["mean"] - old["mean"]).max() > 1e-3

    xr.testing.assert_equal(run(study_of(store), store), old)
    assert "would compute" in caplog.text
    with pytest.raises(ss.InputError, match=r"Nothing can be added.*own Om0.*into a new store"):
        run(study_of(store, realizations=4), store)
    assert contents(store) == stored
    next(store.glob("rank/c.*")).unlink()
    with pytest.raises(ss.InputError, match="Nothing can be added"):
        run(study_of(store), store)


def test_an_old_store_has_the_volume_prior_where_that_matters(stores):
    store = stores / "errors.zarr"
    old = ss.open_results(store).load()
    with pytest.raises(ss.InputError, match=r'Write analysis\.redshift_prior = "volume"'):
        run(study_of(store, None, realizations=4), store)
    both = run(study_of(store, ["catalog", "volume"]), store)
    xr.testing.assert_equal(both.sel(redshift_prior="volume", drop=True), old)

    store = stores / "ignored-errors.zarr"
    assert run(study_of(store, None, realizations=4), store)["rank"].notnull().all()


def test_stores_of_the_first_release_lack_the_revisions_of_the_second(stores):
    document = root.read(store := stores / "step.zarr")
    document["attributes"]["versions"] = json.dumps({"sirenscale": "0.1.0"})
    (store / root.KEY).write_bytes(root.seal(json.dumps(document).encode()))
    with pytest.raises(ss.InputError, match="normalised more accurately"):
        run(study_of(store, realizations=4), store)


def test_a_store_records_its_revisions_for_later_and_earlier_versions(store):
    ss.run(study(), store)
    later = (*revisions.REVISIONS, Revision("later", "the sky has turned", lambda campaign: True))
    with (
        mock.patch.object(revisions, "REVISIONS", later),
        pytest.raises(ss.InputError, match="Since it was written, the sky has turned"),
    ):
        ss.run(study(realizations=7), store)
    with (
        mock.patch.object(revisions, "CURRENT", revisions.CURRENT[:-1]),
        pytest.raises(ss.InputError, match="Upgrade SirenScale"),
    ):
        ss.run(study(realizations=7), store)
