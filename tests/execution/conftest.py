import signal
from importlib import import_module

import pytest
from execution import campaigns

import sirenscale as ss

# Some tests use the supervisor's modules directly. Their dask-jobqueue would take over Ctrl-C.
_handler = signal.getsignal(signal.SIGINT)
import_module("dask_jobqueue")
signal.signal(signal.SIGINT, _handler)


@pytest.fixture
def small_chunks():
    with campaigns.small_chunks():
        yield


@pytest.fixture
def store(tmp_path, small_chunks):
    return tmp_path / "out.zarr"


@pytest.fixture(scope="session")
def clean(tmp_path_factory):
    """The contents of `campaigns.obstructed`, run in this process with nothing in its way."""
    folder = tmp_path_factory.mktemp("clean")
    with campaigns.small_chunks():
        ss.run(campaigns.obstructed(folder), folder / "out.zarr", workers=1, progress=False)
    return campaigns.contents(folder / "out.zarr")


@pytest.fixture
def study_file(tmp_path):
    return campaigns.saved(campaigns.obstructed(tmp_path), tmp_path)


@pytest.fixture
def gate(tmp_path):
    """While this file exists, a run of `study_file` on workers stays halfway."""
    file = tmp_path / "wait"
    file.touch()
    yield file
    file.unlink(missing_ok=True)
