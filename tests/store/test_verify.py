import shutil

import numpy as np
import pytest
from execution import campaigns
from execution.campaigns import command, contents

import sirenscale as ss
from sirenscale.store import stored_galaxies


def flip(file):
    data = bytearray(file.read_bytes())
    data[len(data) // 2] ^= 1
    file.write_bytes(data)


def cut(file):
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])


def lose(file):
    file.unlink()


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A study with a file and a subsample, and its finished store."""
    folder = tmp_path_factory.mktemp("original")
    np.savetxt(folder / "own.csv", np.linspace(0.02, 0.5, 100), header="z", comments="")
    los = [{"name": "own", "path": str(folder / "own.csv")}]
    settings = campaigns.study(los=los, catalog={"subsample": 20})
    with campaigns.small_chunks():
        ss.run(settings, folder / "out.zarr", progress=False)
    return settings, folder / "out.zarr"


@pytest.fixture
def copy(original, store):
    return shutil.copytree(original[1], store)


def whole_galaxies(store):
    file = max((store / stored_galaxies.FOLDER).iterdir(), key=lambda file: file.stat().st_size)
    return str(file.relative_to(store))


@pytest.mark.parametrize("harm", [flip, cut, lose])
@pytest.mark.parametrize(
    "key",
    [
        "log_posterior/c.0.1.0.0.1.0",
        "rank/c.0.0.0.0.0",
        "n_galaxies/c.0",
        "H0_true/c.0.0",
        "threshold/c.0",
        "los/c/0",
        "mean/zarr.json",
        "zarr.json",
        "_sirenscale/root.json",
        "_sirenscale/progress.npz",
        whole_galaxies,
    ],
)
def test_damage_to_any_file_is_found_and_repaired(original, copy, key, harm):
    key = key(copy) if callable(key) else key
    harm(copy / key)
    assert list(ss.verify(copy)) == [key]
    assert list(ss.verify(copy, repair=True)) == [key]
    waiting = 16 if key == "n_galaxies/c.0" else 0  # for the task that writes that file
    assert ss.status(copy)["done"] + waiting == int(ss.open_results(copy)["rank"].count())
    ss.run(original[0], copy)
    assert contents(copy) == contents(original[1])
    assert ss.verify(copy) == {}


def test_repair_marks_only_the_damaged_chunk_unfinished_in_every_array(copy):
    flip(copy / "log_posterior/c.0.1.0.0.1.0")
    ss.verify(copy, repair=True)
    assert ss.verify(copy) == {}
    results = ss.open_results(copy)
    assert [int(results[name].count()) for name in ("rank", "mean", "std", "median")] == [40] * 4


def test_a_lost_array_is_repaired(original, copy):
    shutil.rmtree(copy / "std")
    assert len(ss.verify(copy, repair=True)) == 5
    ss.run(original[0], copy)
    assert contents(copy) == contents(original[1])


def test_an_older_version_of_a_chunk_is_found(original, copy):
    ss.run(original[0] | {"realizations": 8}, copy)
    shutil.copy(original[1] / "mean/c.0.0.0.0.1", copy / "mean")
    assert ss.verify(copy) == {"mean/c.0.0.0.0.1": "lacks finished posteriors"}


def test_a_changed_digit_in_the_stored_study_is_found(copy):
    text = (copy / "zarr.json").read_text()
    (copy / "zarr.json").write_text(text.replace('seed\\":3', 'seed\\":2'))
    with pytest.raises(ss.RunError, match=r"zarr\.json is damaged"):
        ss.open_results(copy)


def test_a_store_whose_root_and_spare_are_both_lost_is_not_overwritten(original, copy):
    cut(copy / "zarr.json")
    lose(copy / "_sirenscale/root.json")
    with pytest.raises(ss.RunError, match="spare copy are damaged"):
        ss.verify(copy, repair=True)
    lose(copy / "zarr.json")
    with pytest.raises(ss.RunError, match="holds posteriors"):
        ss.run(original[0], copy)
    assert contents(copy) == contents(original[1])


@pytest.mark.parametrize(
    ("key", "harm"), [("mean/c.0.0.0.0.1", flip), ("H0_true/c.0.0", lose), ("threshold/c.0", lose)]
)
def test_reading_a_damaged_file_names_it_and_the_cure(copy, key, harm):
    harm(copy / key)
    with pytest.raises(ss.RunError, match=rf"{key} is (damaged|lost)\. Run `sirenscale verify"):
        ss.open_results(copy).load()


def test_a_run_that_meets_a_damaged_chunk_finishes_the_others(original, copy):
    flip(copy / "log_posterior/c.0.0.0.0.1.0")
    grown = original[0] | {"realizations": 8}
    with pytest.raises(ss.RunError, match=r"8 of 64 posteriors failed.*\n.*is damaged"):
        ss.run(grown, copy)
    ss.verify(copy, repair=True)
    assert ss.run(grown, copy)["log_posterior"].notnull().all()


def test_a_run_writes_a_damaged_ledger_and_array_metadata_anew(original, copy):
    flip(copy / "_sirenscale/progress.npz")
    flip(copy / "rank/zarr.json")
    with pytest.raises(ss.RunError, match=r"progress\.npz is damaged"):
        ss.status(copy)
    ss.run(original[0], copy)
    assert contents(copy) == contents(original[1]) and ss.verify(copy) == {}


def test_commands_exit_with_1_until_the_damage_is_repaired(copy):
    flip(copy / "mean/c.0.0.0.0.1")
    commands = (["summary"], ["verify"], ["verify", "--repair"], ["verify"])
    assert [command(*each, copy)[0] for each in commands] == [1, 1, 0, 0]
