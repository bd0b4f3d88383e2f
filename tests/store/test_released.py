"""A store of each released format opens whole, and grows as it would have when it was written."""

import json
import shutil
from pathlib import Path

import pytest
import xarray as xr

import sirenscale as ss


@pytest.fixture(params=["format-1"])
def store(request, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name(f"{request.param}.zip"), tmp_path / "store.zarr")
    return tmp_path / "store.zarr"


def test_it_opens_whole(store):
    assert ss.verify(store) == {}
    assert ss.status(store)["done"] == 48
    results = ss.open_results(store)
    assert results["log_posterior"].notnull().all()
    assert len(ss.summary(results)) == 16


def test_it_grows_and_its_old_cells_are_what_a_run_gives_today(store):
    old = ss.open_results(store).load()
    study = json.loads(old.attrs["study"]) | {"realizations": 5}
    grown = ss.run(study, store, progress=False)
    xr.testing.assert_equal(grown.isel(realization=slice(3)), old)

    for chunk in store.glob("log_posterior/c.*"):
        chunk.unlink()
    ss.verify(store, repair=True)
    again = ss.run(study, store, progress=False).isel(realization=slice(3))
    xr.testing.assert_allclose(again, old, rtol=1e-3, atol=1e-3)
