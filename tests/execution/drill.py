"""The fault drill: SIGKILL at random moments, while a store is created, filled and grown.

    PYTHONPATH=tests python -m execution.drill --kills 200 --seed 1

After each kill, all that the store shows must be right. Running the same command again must then
give the very bytes of a run that nothing disturbed.
"""

import argparse
import math
import random
import shutil
import tempfile
import time
from collections import Counter
from contextlib import suppress
from itertools import cycle
from pathlib import Path

import numpy as np
from execution import campaigns
from execution.campaigns import alive, contents, finish, kill, saved, started, until, workers

import sirenscale as ss
from sirenscale.store import layout, root

#: Who is killed, and in which part of the run: while the store lacks its shape, and afterwards.
EARLY = [("driver", "layout"), ("both", "layout"), ("driver", "start")]
LATE = [("workers", "work"), ("both", "work"), ("worker", "work"), ("driver", "work")]
_RUNS_PER_STAGE, _KILLS_PER_RUN = 4, 3


def stages(folder):
    """The name, the study and the store of each stage. Most grow the store of the one before."""
    rng = np.random.default_rng(0)
    for name in "abc":
        np.savetxt(folder / f"{name}.csv", rng.uniform(0.02, 0.6, 200), header="z", comments="")
    lines = [{"name": name, "path": f"{name}.csv"} for name in "abc"]
    first = campaigns.study(
        los=lines[:2],
        realizations=18,
        catalog={"subsample": [40]},
        events={"threshold": 800, "n_gw": 5},
        analysis={"f_rate": "uniform"},
    )
    grown = campaigns.study(
        los=lines,
        realizations=19,
        catalog={"subsample": [40, "all"]},
        events={"threshold": [800, 1550], "n_gw": [5, 10]},
    )
    yield "new", first, "out.zarr"
    yield "grown", grown, "out.zarr"
    yield "new dimension", grown | {"truth": {"Om0": [0.3, 0.25]}}, "out.zarr"
    yield "long tasks", campaigns.slow(realizations=12), "long.zarr"


def _identity(file):
    with suppress(FileNotFoundError):
        return file.stat().st_mtime_ns
    return None


def strike(arguments, store, victim, moment, most, rng):
    """Runs the command once, and counts the kills. If they spare the driver, it must finish."""

    def written():
        return {(file.name, file.stat().st_ino) for file in (store / "rank").glob("c.*")}

    def wait():
        before, tasks = written(), rng.randint(1, 3)
        marker, staged = _identity(store / layout.RESHAPING), set(store.glob("*/staging/*"))
        ready = {
            "start": lambda: set(store.glob("*/staging/*")) - staged,
            "layout": lambda: _identity(store / layout.RESHAPING) != marker or written() != before,
            "work": lambda: len(written() - before) >= tasks,
        }[moment]
        until(lambda: ready() or driver.poll() is not None, pause=0.005)
        time.sleep(rng.uniform(0, {"start": 0.05, "layout": 0.04, "work": 0.03}[moment]))

    kills, family, spared = 0, [], victim.startswith("worker")
    settings = campaigns.environment() | {"SAVE_AFTER_EACH_PIECE": "1"}
    with started(*arguments, env=settings) as driver:
        for _ in range(most if spared else 1):
            wait()
            if driver.poll() is not None:
                break
            if not spared:
                driver.suspend()  # at this very moment, however long finding its children takes
            family += driver.children(recursive=True)
            targets = {"driver": [driver], "both": [driver, *family]}.get(victim, workers(driver))
            kill(targets[:1] if victim == "worker" else targets)
            kills += bool(targets)
        status, messages = finish(driver)
    assert status == 0 or (kills and not spared), messages
    until(lambda: not alive(family))
    return kills


def require_no_wrong_number(store, clean):
    if root.exists(store):
        found = ss.open_results(store).load()
        corner = {dim: slice(found.sizes[dim]) if dim in found.dims else 0 for dim in clean.dims}
        expected = clean.isel(corner)
        for name, values in found.data_vars.items():
            same = values.values == expected[name].values
            assert (same | np.isnan(values.values)).all(), name
        assert ss.status(store)["done"] <= found["rank"].count()
        assert ss.verify(store) == {}


def drill(folder, kills, seed):
    """Counts the kills by stage, victim, and the state in which each left the store."""
    rng, early, late, tally = random.Random(seed), cycle(EARLY), cycle(LATE), Counter()
    references = []
    for stage, settings, name in stages(folder):
        with campaigns.small_chunks():
            file, undisturbed = saved(settings, folder), folder / f"clean-{name}"
            results = ss.run(file, undisturbed, workers=1, progress=False).load()
        references.append((stage, settings, folder / name, results, contents(undisturbed)))
    share = math.ceil(kills / len(references))  # so that a short drill reaches every stage

    while tally.total() < kills:
        for _, _, store, _, _ in references:
            shutil.rmtree(store, ignore_errors=True)
        for stage, settings, store, results, clean in references:
            arguments = ["run", saved(settings, folder), "-o", store, "-j", 2]
            goal = min(kills, tally.total() + share)
            for run in range(_RUNS_PER_STAGE):
                if not (most := min(_KILLS_PER_RUN, goal - tally.total())):
                    break
                victim, moment = next(late if run % 2 else early)
                struck = strike(arguments, store, victim, moment, most, rng)
                reshaping = (store / layout.RESHAPING).exists() or not root.exists(store)
                tally[stage, victim, "laying out" if reshaping else "laid out"] += struck
                require_no_wrong_number(store, results)
                if contents(store) == clean:
                    break
            with campaigns.small_chunks():
                ss.run(arguments[1], store, workers=1, progress=False)
            assert contents(store) == clean
            assert ss.verify(store) == {}
            assert not list((store / "_sirenscale/staging").iterdir())
    return tally


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        tally = drill(Path(scratch), given.kills, given.seed)
    for case, number in sorted(tally.items()):
        print(f"{number:4}  {', '.join(case)}")
    print(f"{tally.total()} kills, and every store ended bit-identical to a clean run.")
