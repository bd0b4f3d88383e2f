import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import xarray as xr
from execution.campaigns import contents, study

import sirenscale as ss
from sirenscale.store import root
from sirenscale.store.files import exclusive

WORDS = {"catalog": {"subsample": [2, "all"]}}


@pytest.mark.parametrize("consolidated", [None, False])
def test_plain_xarray_opens_a_store_with_no_warning(store, consolidated):
    ours = ss.run(study(**WORDS), store)
    plain = xr.open_zarr(store, consolidated=consolidated)
    xr.testing.assert_identical(plain.load(), ours.load())
    assert plain["log_posterior"].dims == (
        *("los", "threshold", "n_gw", "f_rate", "subsample", "realization", "H0"),
    )
    assert plain["subsample"].values.tolist() == ["2", "all"]
    assert all({"units", "long_name"} <= set(each.attrs) for each in plain.variables.values())


def test_every_array_has_a_checksum_that_plain_zarr_checks(store):
    ss.run(study(**WORDS), store)
    described = root.read(store)["consolidated_metadata"]["metadata"]
    assert {array["codecs"][-1]["name"] for array in described.values()} == {"crc32c"}
    data = bytearray((file := store / "mean/c.0.0.0.0.0.0").read_bytes())
    data[20] ^= 1
    file.write_bytes(data)
    with pytest.raises(ValueError, match="checksum"):
        xr.open_zarr(store)["mean"].load()


def test_status_reads_no_array_and_imports_no_heavy_library(store):
    ss.run(study(), store)
    shutil.rmtree(store / "log_posterior")
    code = "import sys, sirenscale as ss; print(ss.status(sys.argv[1])['done'], *sys.modules)"
    done, *modules = subprocess.check_output([sys.executable, "-c", code, store], text=True).split()
    assert done == "96"
    assert {"zarr", "scipy", "pydantic", "dask"}.isdisjoint(modules)


@pytest.mark.parametrize("name", ["notes.txt", "zarr.json"])
def test_a_folder_that_is_not_a_store_is_never_written_to(store, name):
    store.mkdir()
    (store / name).write_text("{}")
    for action in (lambda: ss.run(study(), store), lambda: ss.verify(store, repair=True)):
        with pytest.raises(ss.InputError, match="not a SirenScale store"):
            action()
    assert [file.name for file in store.iterdir()] == [name]


def test_a_url_is_refused():
    with pytest.raises(ss.InputError, match="must be a local path"):
        ss.run(study(), "file:///out.zarr")


def test_a_store_of_a_newer_format_is_refused(store, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(root, "FORMAT", root.FORMAT + 1)
        ss.run(study(), store)
    with pytest.raises(ss.InputError, match="from a newer SirenScale"):
        ss.open_results(store)


def test_a_second_driver_in_the_same_process_is_refused(store):
    with exclusive(store), pytest.raises(ss.InputError, match="in use by another run"):
        ss.run(study(), store)


def test_a_worker_of_an_earlier_run_cannot_write(store):
    with exclusive(store) as old:
        pass
    old.staging.mkdir()  # as a killed driver leaves it
    old.write("first", b"")
    with exclusive(store), pytest.raises(ss.RunError, match="another run took it over"):
        old.write("second", b"")
    assert (store / "first").exists() and not (store / "second").exists()


def test_a_moved_store_opens_and_resumes_with_its_catalogue_gone(store, tmp_path):
    np.savetxt(file := tmp_path / "galaxies.csv", [0.05, 0.1, 0.3], header="z", comments="")
    settings = study(los=[{"name": "own", "path": str(file)}])
    expected, before = ss.run(settings, store).load(), contents(store)
    file.unlink()
    moved = store.rename(tmp_path / "moved.zarr")
    xr.testing.assert_identical(ss.open_results(moved).load(), expected)
    (moved / "rank/c.0.0.0.0.0").unlink()
    ss.run(settings, moved)
    assert contents(moved) == before and not store.exists()
    assert json.loads(expected.attrs["catalogs"])["own"]["count"] == 3
