"""Whatever a store has been through, a study gets from it what it would get from a new one."""

import random
import shutil
from unittest import mock

import numpy as np
import pytest
from execution.campaigns import contents, study

import sirenscale as ss
from sirenscale.execution.plan import make_plan
from sirenscale.execution.tasks import attempt
from sirenscale.store import new_dimensions
from sirenscale.store.files import Writer

NEAR, FAR = study()["los"]
EVENTS = study()["events"]
CHOICES = {
    ("events", "threshold"): [800, 1550, [1550, 800]],
    ("events", "sigma_dl"): [None, None, [0.1, 0.2]],
    ("truth", "f_rate"): [None, None, "own", ["own", "uniform"]],
    ("truth", "Om0"): [None, None, [0.25, 0.4]],
    ("analysis", "f_rate"): [None, None, "uniform", "own", ["truth", "uniform"]],
    ("analysis", "Om0"): [None, None, 0.25, ["truth", 0.4], [0.4, 0.25]],
}


def random_study(rng):
    settings = study(
        realizations=rng.randint(1, 3),
        los=rng.choice([[NEAR], [FAR], [FAR, NEAR]]),
        events={"n_gw": 5},
        truth={},
        analysis={},
    )
    for (table, key), values in CHOICES.items():
        if value := rng.choice(values):
            settings[table][key] = value
    return settings | ({"f_rate": {"own": {"gamma": 6}}} if "own" in str(settings) else {})


@pytest.mark.parametrize("seed", range(4))
def test_any_series_of_studies_gets_what_new_stores_would_give(tmp_path, seed):
    rng, store, accepted = random.Random(seed), tmp_path / "out.zarr", 0
    while accepted < 4:
        settings = random_study(rng)
        try:
            found = ss.run(settings, store, workers=1, progress=False)["mean"]
        except ss.InputError as error:
            assert "or a list that holds it" in str(error)
            continue
        accepted += 1
        fresh = ss.run(settings, tmp_path / f"{accepted}.zarr", workers=1, progress=False)["mean"]
        assert found.sizes == fresh.sizes
        np.testing.assert_allclose(found.sel({dim: fresh[dim] for dim in fresh.dims}), fresh, 1e-3)
    assert ss.verify(store) == {}


def test_a_study_that_asks_for_less_computes_only_its_own_chunks(store):
    ss.run(study(), store)
    settings = study(realizations=3, los=[FAR], events=EVENTS | {"threshold": [500, 1550]})
    assert (make_plan(settings, store).left > 0).sum() == 1
    found = ss.run(settings, store)
    assert found["threshold"].values.tolist() == [1550, 500] and found["rank"].notnull().all()
    whole = ss.open_results(store)["rank"]
    assert whole["threshold"].values.tolist() == [800, 1550, 500]
    assert whole.sel(threshold=[800, 1550]).notnull().all()
    assert whole.sel(threshold=500, los="near").isnull().all()


def test_a_failure_in_cells_that_a_study_no_longer_asks_for_does_not_fail_it(store):
    real = attempt.run_task

    def run_task(writer, index, make_way):
        return 1 / 0 if index[0] == 1 else real(writer, index, make_way)

    with mock.patch.object(attempt, "run_task", run_task):
        with pytest.raises(ss.RunError, match="48 of 96 posteriors failed"):
            ss.run(study(), store)
        assert ss.run(study(los=[NEAR]), store)["rank"].notnull().all()


@pytest.mark.parametrize("links", [True, False], ids=["hard links", "no hard links"])
def test_a_kill_at_any_step_of_adding_a_dimension_leaves_the_old_store_or_the_new(store, links):
    small = {"realizations": 2, "los": [NEAR], "events": {"n_gw": 5}}
    before = study(**small, catalog={"subsample": 3})
    after = study(
        **small,
        catalog={"subsample": [2, 3]},
        analysis=before["analysis"] | {"redshift_likelihood": ["full", "standard"]},
    )
    other = before | {"truth": {"Om0": [0.3, 0.25], "z_max": ["none", 1]}}
    old, copies = ss.run(before, store).load(), []
    untouched = contents(store)

    def copying(function):
        def step(*arguments):
            function(*arguments)
            described = str(arguments[1]).endswith("/zarr.json")  # these are written in threads
            if not described and (store / "_sirenscale/reshaping").exists():
                copies.append(shutil.copytree(store, store.with_name(f"{len(copies)}.zarr")))

        return step

    link = copying(new_dimensions.os.link) if links else mock.Mock(side_effect=PermissionError)
    with (
        mock.patch.object(Writer, "write", copying(Writer.write)),
        mock.patch("os.link", link),
        mock.patch.object(new_dimensions, "remove_strays", copying(new_dimensions.remove_strays)),
    ):
        ss.run(after, store)

    grown = []
    for copy in copies if links else copies[-8:]:
        found = ss.open_results(copy).load()
        grown.append("subsample" in found.dims)
        first = found.isel(dict.fromkeys(found.sizes.keys() - old.sizes.keys(), 0))
        for name in old:
            np.testing.assert_array_equal(first[name], old[name])
        assert found["rank"].count() == ss.status(copy)["done"] == old["rank"].size
        assert ss.verify(copy) == {}
    assert {*grown} == {True, False}

    linked = copies[-4]  # the new names are there, but the root still describes the old cube
    assert "subsample" not in ss.open_results(linked).dims and contents(linked) != untouched
    undone, changed = (shutil.copytree(linked, store.with_name(name)) for name in "ab")
    ss.run(before, undone)
    assert contents(undone) == untouched
    ss.run(other, undone)
    ss.run(other, changed)
    assert contents(changed) == contents(undone)
    for copy in (linked, copies[-2]):
        ss.run(after, copy)
        assert contents(copy) == contents(store)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (None, "moved or deleted"),
        ({"seed": 4}, "another study"),
        ({"events": EVENTS | {"threshold": [1550, 800]}}, "another study"),
        ({"realizations": 5}, "another study"),
        ({"events": EVENTS | {"sigma_dl": [0.1, 0.2]}}, "another study"),
    ],
)
def test_open_results_never_show_the_numbers_of_another_store(store, change, message):
    opened = ss.run(study(), store)
    opened.compute()
    shutil.rmtree(store)
    if change:
        ss.run(study(**change), store)
    with pytest.raises(ss.RunError, match=message):
        opened["mean"].compute()


def test_open_results_must_be_opened_again_when_their_store_gains_a_dimension(store):
    opened = ss.run(study(), store)
    ss.run(study(events=EVENTS | {"sigma_dl": [0.2, 0.1]}), store)
    with pytest.raises(ss.RunError, match="Open them again"):
        opened["mean"].compute()
