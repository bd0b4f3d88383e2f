"""Running a study: computing whatever its store lacks."""

import logging
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING

import numpy as np

from sirenscale.errors import InputError, RunError
from sirenscale.execution.plan import Plan, make_plan
from sirenscale.execution.progress import progress_bar
from sirenscale.execution.task import run_task, workspace
from sirenscale.store import layout, manifest, shelf
from sirenscale.store.chunks import Index
from sirenscale.store.files import Writer, exclusive, local_path
from sirenscale.store.ledger import Ledger, Outcome
from sirenscale.store.results import open_results
from sirenscale.study.cube import describe
from sirenscale.study.load import StudyLike, load_study

if TYPE_CHECKING:
    import xarray as xr
    from distributed import Client

log = logging.getLogger(__name__)

#: The estimated CPU time below which starting a cluster costs more than it saves.
_CLUSTER_SECONDS = 5.0
_SAVE_SECONDS = 0.5


def run(
    study: StudyLike,
    store: str | os.PathLike[str],
    client: "Client | None" = None,
    *,
    workers: int | None = None,
    progress: bool = True,
) -> "xr.Dataset":
    """Runs, resumes or extends a study, and returns `open_results(store)`.

    Tasks go to `client`, or else to `workers` processes on this machine: by default one for each
    core, or just this one for a small study. If some posteriors fail, all others are finished
    before a `RunError` says so.
    """
    require_success(execute(study, store, client, workers=workers, progress=progress), store)
    return open_results(store)


def execute(
    study: StudyLike,
    store: str | os.PathLike[str],
    client: "Client | None" = None,
    *,
    workers: int | None = None,
    progress: bool = True,
) -> Ledger:
    study, root = load_study(study), local_path(store)
    if workers is not None and workers < 1:
        raise InputError(f"The number of workers should be at least 1, not {workers}.")
    with ExitStack() as stack:
        # A new store comes into being only when the study has passed every check.
        writer = stack.enter_context(exclusive(root)) if manifest.exists(root) else None
        with tempfile.TemporaryDirectory(prefix="sirenscale-") as spool:
            plan = make_plan(study, root, Path(spool))
            if writer is None:
                writer = stack.enter_context(exclusive(root))
                if manifest.exists(root):
                    raise InputError(f"{root} was just made by another run.")
            _prepare_store(writer, plan, Path(spool))

        ledger = plan.ledger or Ledger(root, plan.manifest)
        if plan.left.any():
            outcomes = _outcomes(stack, writer, plan, client, workers)
            _follow(outcomes, writer, plan, ledger, progress)
        else:
            log.info("All %s posteriors are already in the store.", f"{ledger.done.sum():,}")
    return ledger


def require_success(ledger: Ledger, store: str | os.PathLike[str]) -> None:
    status = ledger.status()
    if status["failures"]:
        first = status["failures"][0]
        raise RunError(
            f"{status['failed']:,} of {status['total']:,} posteriors failed; the others "
            f"are in {store}. "
            f"`sirenscale status` lists them all.\n{describe(first['labels'])}: {first['error']}"
        )


def _prepare_store(writer: Writer, plan: Plan, spool: Path) -> None:
    if plan.before is None:
        layout.clear(writer)
    for file in spool.iterdir():
        writer.write(f"{shelf.FOLDER}/{file.name}", file.read_bytes())
    if plan.manifest.holdings:
        writer.sync(shelf.FOLDER)
    changed = plan.before is None or plan.before.attributes() != plan.manifest.attributes()
    if changed or (writer.root / layout.RESHAPING).exists():
        layout.lay_out(writer, plan.manifest)


def _pending(plan: Plan) -> Iterator[Index]:
    """In the cube's order, but long tasks first, so that none keeps the run waiting at its end."""
    seconds = plan.task_seconds.ravel()
    pending = np.flatnonzero(seconds)
    for flat in pending[np.argsort(-np.floor(np.log2(seconds[pending])), kind="stable")]:
        yield tuple(map(int, np.unravel_index(flat, plan.left.shape)))


def _outcomes(
    stack: ExitStack, writer: Writer, plan: Plan, client: "Client | None", workers: int | None
) -> Iterable[Outcome]:
    if client is None:
        if workers is None and plan.task_seconds.sum() > _CLUSTER_SECONDS:
            from dask.system import CPU_COUNT

            workers = min(CPU_COUNT, int(np.count_nonzero(plan.left)))
        if workers is None or workers == 1:
            stack.callback(workspace.cache_clear)
            return (run_task(writer, index) for index in _pending(plan))
        from sirenscale.execution.local import local_client

        client = stack.enter_context(local_client(workers))
    from sirenscale.execution.dispatch import dispatch

    return dispatch(client, writer, _pending(plan))


def _follow(
    outcomes: Iterable[Outcome], writer: Writer, plan: Plan, ledger: Ledger, show: bool
) -> None:
    """Records the outcomes as they come, and keeps what there is when the run is stopped."""
    seconds, saved = plan.task_seconds, 0.0
    try:
        with progress_bar(
            int(ledger.done.sum()), int(ledger.cells.sum()), seconds.sum(), show
        ) as advance:
            for outcome in outcomes:
                advance(outcome.done - int(ledger.done[outcome.index]), seconds[outcome.index])
                ledger.record(outcome)
                if monotonic() - saved > _SAVE_SECONDS:
                    ledger.save(writer)
                    saved = monotonic()
    finally:
        ledger.save(writer)
