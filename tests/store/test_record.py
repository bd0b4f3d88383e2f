"""A store's record stays true: of its files, its models and the versions that wrote it."""

import json
import shutil
from dataclasses import dataclass
from unittest import mock

import numpy as np
import pytest
from execution.campaigns import saved, study

import sirenscale as ss
from sirenscale.physics.hosts import BUILT_IN, PowerLaw
from sirenscale.store import manifest
from sirenscale.study import ingest


def with_file(folder, path, **changes):
    return saved(study(los=[{"name": "own", "path": path}], **changes), folder)


@pytest.fixture
def project(tmp_path, small_chunks):
    """A folder with a study file, its catalogue and its store."""
    (tmp_path / "project/data").mkdir(parents=True)
    np.savetxt(tmp_path / "project/data/a.csv", [0.1, 0.2], header="z", comments="")
    return tmp_path / "project"


@pytest.mark.parametrize(
    ("old", "new"),
    [("data/a.csv", "data/b.csv"), ("data/a.csv", "a.csv"), ("data/*.csv", "other/*.csv")],
)
def test_a_path_that_was_changed_must_name_a_file(project, old, new):
    ss.run(with_file(project, old), project / "out.zarr")
    with pytest.raises(ss.InputError, match="there is no such file"):
        ss.run(with_file(project, new, realizations=7), project / "out.zarr")


@pytest.mark.parametrize("path", ["data/a.csv", "data/*.csv"])
def test_a_folder_that_was_moved_without_its_catalogue_still_grows(project, path):
    ss.run(with_file(project, path), project / "out.zarr")
    shutil.rmtree(project / "data")
    moved = project.rename(project.with_name("moved"))
    grown = ss.run(with_file(moved, path, realizations=7), moved / "out.zarr")
    assert grown["rank"].notnull().all()


def as_version(number):
    real = manifest.version
    return mock.patch.object(
        manifest, "version", lambda name: number if name == "sirenscale" else real(name)
    )


def test_a_store_names_each_version_that_computed_cells(store):
    for number, realizations in (("1.0", 2), ("1.1", 2), ("1.2", 3), ("1.2", 4)):
        with as_version(number):
            results = ss.run(study(realizations=realizations), store)
    versions = json.loads(results.attrs["versions"])
    assert (versions["sirenscale"], versions["numpy"]) == ("1.0, 1.2", np.__version__)


def test_another_version_reads_the_files_again_and_compares_their_galaxies(project):
    real = ingest.read

    def misread(*arguments):
        return ((los, galaxies[:1]) for los, galaxies in real(*arguments))

    with as_version("0.0"), mock.patch.object(ingest, "read", misread):
        ss.run(with_file(project, "data/a.csv"), project / "out.zarr")
    with pytest.raises(ss.InputError, match="files are the same, but they are now read otherwise"):
        ss.run(with_file(project, "data/a.csv", realizations=7), project / "out.zarr")


@dataclass(frozen=True)
class Bright(ss.HostModel):
    limit: float
    columns = ("abs_mag",)

    def weight(self, galaxies):
        return 1.0 + (galaxies["abs_mag"] < self.limit)


@pytest.mark.parametrize(
    ("model", "same", "edited"),
    [
        (PowerLaw(2.25, 1.82), PowerLaw(2.25, 1.82), PowerLaw(2.25, 1.83)),
        (PowerLaw(2.25), PowerLaw(2.25), PowerLaw(2.24)),
        (PowerLaw(), PowerLaw(), PowerLaw(1)),
        (Bright(-20.5), Bright(-20.5), Bright(-20.4)),
    ],
)
def test_a_built_in_host_model_that_was_edited_grows_no_old_store(store, model, same, edited):
    def run(own, realizations):
        with mock.patch.dict(BUILT_IN, mine=own):
            ss.run(study(realizations=realizations, analysis={"f_rate": "mine"}), store)

    run(model, 2)
    run(same, 3)
    with pytest.raises(ss.InputError, match="the built-in f_rate 'mine' has changed"):
        run(edited, 4)
