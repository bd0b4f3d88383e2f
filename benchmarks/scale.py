"""The driver's cost per task and its memory as tasks multiply, and the cost of resuming.

python benchmarks/scale.py [--tasks 10000 100000] [--empty]

Each task computes and writes one posterior. With --empty the workers do nothing, so that the
driver alone sets the pace.
"""

import argparse
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from multiprocessing import get_context
from pathlib import Path
from unittest import mock

import harness
import inputs

import sirenscale as ss

WORKERS = 2
IMPORTS = (
    "import sirenscale.cli.commands, sirenscale.execution.runner, sirenscale.diagnostics.overview, "
    "dask.array"
)


def one_posterior_each(campaign, costs):
    return dict.fromkeys(campaign.cube.sizes, 1)


def drive(tasks, store, empty):
    """Seconds of wall time and of the driver's CPU per task, and the driver's peak bytes."""
    from sirenscale.execution.placement import Placement
    from sirenscale.execution.runner import execute
    from sirenscale.store.ledger import Outcome

    study = {
        "realizations": tasks // 10,
        "los": [{"name": f"line{number}", "z": [0.1]} for number in range(10)],
        "events": {"threshold": 1550, "n_gw": 1},
        "H0": {"points": 21},
    }
    start, nothing = (
        [],
        mock.patch("sirenscale.execution.clusters.dispatch._Call", lambda _, i: Outcome(i, 1)),
    )
    with (
        mock.patch("sirenscale.store.chunks.choose", one_posterior_each),
        nothing if empty else nullcontext(),
        Placement(store, WORKERS) as placement,
    ):
        plan = execute(
            ss.load_study(study),
            placement,
            meanwhile=lambda: start.extend([time.perf_counter(), time.process_time()]),
        )
    assert plan.ledger.status()["tasks_done"] == tasks
    return (
        (time.perf_counter() - start[0]) / tasks,
        (time.process_time() - start[1]) / tasks,
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024,
    )


def many_tasks(counts, empty):
    print("| Tasks | Wall time per task | Driver's CPU per task | Driver's memory | `status` |")
    print("|--:|--:|--:|--:|--:|")
    for tasks in counts:
        with (
            tempfile.TemporaryDirectory() as folder,
            ProcessPoolExecutor(1, get_context("spawn")) as fresh,
        ):
            store = Path(folder) / "out.zarr"
            wall, cpu, memory = fresh.submit(drive, tasks, store, empty).result()
            status = harness.command("status", store).seconds
        print(
            f"| {tasks:,} | {wall * 1e3:.1f} ms | {cpu * 1e3:.2f} ms | {memory / 1e6:.0f} MB "
            f"| {status:.2f} s |",
            flush=True,
        )


def resuming():
    with tempfile.TemporaryDirectory() as folder:
        arguments = ["run", inputs.campaign(Path(folder)), "-o", Path(folder) / "out.zarr"]
        harness.command(*arguments)
        again = harness.best(lambda: harness.command(*arguments), 5)
    floor = harness.best(lambda: harness.python("-c", IMPORTS), 5)
    print(
        f"\nA finished campaign, run again with its table: {again:.2f} s. Imports: {floor:.2f} s."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--tasks", type=int, nargs="*", default=harness.sized([10_000, 100_000], [20])
    )
    parser.add_argument("--empty", action="store_true")
    given = parser.parse_args()
    many_tasks(given.tasks, given.empty)
    resuming()
