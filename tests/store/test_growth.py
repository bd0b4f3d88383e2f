import re
import shutil
from unittest import mock

import numpy as np
import pytest
import xarray as xr
from execution.campaigns import contents, study

import sirenscale as ss
from sirenscale.cli.display import plan_text
from sirenscale.execution.plan import make_plan
from sirenscale.store.files import Writer

NEAR, FAR = study()["los"]
EVENTS = study()["events"]
HOSTS = {"f_rate": ["no_luminosity", "uniform"]}


def pixels(count, **keys):
    los = {"name": "p", "area_deg2": 0.01, "count": count} | keys
    return {"catalog": {"kind": "uniform"}, "los": [los]}


GROWTH = {
    "realizations": ({}, {"realizations": 19}),
    "los": ({}, {"los": [{"name": "first", "z": [0.1, 0.2]}, FAR, NEAR]}),
    "pixels": (pixels(2), pixels(3)),
    "isotropic": (pixels(2), pixels(2, isotropic=True)),
    "threshold": ({}, {"events": EVENTS | {"threshold": [500.5, 1550, 800]}}),
    "n_gw": ({"events": EVENTS | {"n_gw": 10}}, {"events": EVENTS | {"n_gw": [3, 10, 40]}}),
    "f_rate": ({"analysis": {"f_rate": "no_luminosity"}}, {}),
    "a word": ({"catalog": {"subsample": [2]}}, {"catalog": {"subsample": [2, "all"]}}),
    "a subsample": ({}, {"los": [NEAR, FAR, FAR | {"name": "few", "subsample": 2}]}),
    "a value to a list": ({}, {"events": EVENTS | {"sigma_dl": [0.1, 0.2]}}),
    "a default to a list": (
        {"analysis": {}},
        {"analysis": {"Om0": [0.3, 0.25]}, "truth": {"z_max": [1, "none"]}},
    ),
    "a list with truth": ({"analysis": {}}, {"analysis": {"Om0": [0.3, "truth"]}}),
    "a truth that is followed": ({"analysis": {}}, {"truth": HOSTS, "analysis": {}}),
    "a subsample to a list": ({"catalog": {"subsample": 2}}, {"catalog": {"subsample": [3, 2]}}),
    "a first subsample": ({}, {"catalog": {"subsample": [3, "all"]}}),
    "a new variable": (
        {"analysis": {}},
        {"analysis": {"redshift_likelihood": ["full", "standard"]}},
    ),
}


def corner(grown, old):
    """The cells of `grown` that were there before. They come first along every dimension."""
    return grown.isel({dim: slice(old.sizes[dim]) if dim in old.dims else 0 for dim in grown.dims})


@pytest.mark.parametrize(("before", "after"), GROWTH.values(), ids=GROWTH)
def test_growth_keeps_old_cells_and_gives_new_ones_as_a_fresh_run_does(store, before, after):
    old = ss.run(study(**before), store).load()
    grown = ss.run(study(**after), store).load()
    for name, values in old.data_vars.items():
        np.testing.assert_array_equal(corner(grown, old)[name], values)
    fresh = ss.run(study(**after), store.with_name("fresh.zarr")).load()
    assert grown["rank"].size > old["rank"].size and grown["rank"].notnull().all()
    # The tables depend on which cells are computed together, within the method's accuracy.
    fresh = fresh.drop_vars("log_posterior").sel({dim: grown[dim] for dim in grown["rank"].dims})
    xr.testing.assert_allclose(grown[list(fresh)], fresh[list(fresh)], rtol=1e-3, atol=1e-3)
    assert ss.verify(store) == {}
    assert files(store) == pytest.approx(make_plan(study(**after), store).files, abs=6)

    stored = contents(store)
    again = ss.run(study(**before), store).reset_coords(drop=True)
    xr.testing.assert_equal(again[list(old)], old.reset_coords(drop=True))
    assert contents(store) == stored


def files(store):
    return len(list(store.rglob("*")))


def test_growth_rewrites_no_chunk_that_was_full_and_plan_says_what_is_left(store):
    ss.run(study(realizations=4), store)
    before = {file: file.stat().st_ino for file in store.glob("log_posterior/c.*")}
    text = plan_text(make_plan(study(), store))
    assert re.search(r"in the store +64 of 96\n.*\nposteriors +32\ntasks +4\n", text)
    ss.run(study(), store)
    assert before == {file: file.stat().st_ino for file in before}


@pytest.mark.parametrize(
    ("before", "after", "message"),
    [
        ({}, {"seed": 4}, "seed was 3 and is now 4"),
        ({}, {"H0": {"points": 31}}, "H0.points was 21 and is now 31"),
        ({}, {"events": EVENTS | {"sigma_dl": 0.1}}, "events.sigma_dl was 0.2 and is now 0.1"),
        (
            {},
            {"events": EVENTS | {"sigma_dl": [0.3, 0.1]}},
            "now [0.3, 0.1]. Write events.sigma_dl = 0.2, or",
        ),
        ({}, {"truth": {"Om0": 0.3}}, "truth.Om0 was 0.25 and is now 0.3"),
        ({}, {"los": [NEAR, FAR | {"z": [1] * 4}]}, "z was [0.1, 0.15, 0.3, 0.4] and is now [1.0,"),
        (pixels(2), pixels(1, isotropic=True), "'p/all' was 2 and is now 1"),
        ({}, {"H0": {"points": 21, "max": 100}}, "H0.max was 120.0 and is now 100.0"),
        (pixels(2, isotropic=True), pixels(3, isotropic=True), "'p/all' was 2 and is now 3"),
        (
            {"f_rate": {"own": {"gamma": 1}}, "analysis": {"f_rate": "own"}},
            {"f_rate": {"own": {"gamma": 2}}, "analysis": {"f_rate": "own"}},
            "f_rate.own.gamma was 1.0 and is now 2.0",
        ),
    ],
)
def test_any_other_change_is_refused_with_the_key_and_both_values(store, before, after, message):
    ss.run(study(**before), store)
    stored = contents(store), (store / "zarr.json").read_bytes()
    with pytest.raises(ss.InputError, match=re.escape(message)):
        ss.run(study(**after), store)
    assert (contents(store), (store / "zarr.json").read_bytes()) == stored


def test_a_file_may_move_but_its_galaxies_may_not_change(store, tmp_path):
    def run(name, z):
        np.savetxt(tmp_path / name, z, header="z", comments="")
        return ss.run(study(los=[{"name": "own", "path": str(tmp_path / name)}]), store).load()

    xr.testing.assert_equal(run("a.csv", [0.1, 0.2]), run("b.csv", [0.1, 0.2]))
    with pytest.raises(ss.InputError, match=r"galaxies of 'own' have changed: z had 2 .* has 3"):
        run("b.csv", [0.1, 0.2, 0.3])


def test_a_store_that_is_being_grown_reads_as_the_old_or_the_new_after_every_write(store):
    before, after = (
        study(realizations=n, **keys) for n, keys in zip((2, 3), GROWTH["a word"], strict=True)
    )
    old, real, copies = ss.run(before, store).load(), Writer.write, []

    def write(writer, key, data):
        real(writer, key, data)
        if not key.endswith("/zarr.json") and (store / "_sirenscale/reshaping").exists():
            copies.append(shutil.copytree(store, store.with_name(f"{len(copies)}.zarr")))

    with mock.patch.object(Writer, "write", write):
        ss.run(after, store)
    sizes = set()
    for copy in copies:
        found = ss.open_results(copy).load()
        sizes.add(found["rank"].size)
        np.testing.assert_array_equal(corner(found, old)["log_posterior"], old["log_posterior"])
        assert found["subsample"].values.tolist() in ([2], ["2", "all"])
        assert found["rank"].count() == ss.status(copy)["done"] == old["rank"].size
    assert sizes == {32, 96}

    ss.run(after, copies[1])
    assert contents(copies[1]) == contents(store)
    xr.testing.assert_identical(ss.run(before, copies[-3]).load(), old)
    xr.testing.assert_identical(xr.open_zarr(copies[-3], consolidated=False).load(), old)


def test_results_that_were_opened_before_growth_can_still_be_read(store):
    lazy = ss.run(study(), store)
    old = lazy.compute()
    ss.run(study(realizations=9, **GROWTH["threshold"][1]), store)
    xr.testing.assert_identical(lazy.compute(), old)
