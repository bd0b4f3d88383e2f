"""Running a study: computing whatever its store lacks."""

import logging
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING

import numpy as np

from sirenscale.errors import InputError, RunError
from sirenscale.execution import retries
from sirenscale.execution.plan import Plan, make_plan
from sirenscale.execution.progress import progress_bar
from sirenscale.execution.site import Site
from sirenscale.store import layout, manifest, shelf
from sirenscale.store.chunks import Index
from sirenscale.store.files import Writer, exclusive, local_path
from sirenscale.store.ledger import Ledger, Outcome
from sirenscale.store.results import open_results
from sirenscale.study.cube import describe
from sirenscale.study.load import StudyLike, load_study
from sirenscale.study.schema import Study

if TYPE_CHECKING:
    import xarray as xr
    from distributed import Client

log = logging.getLogger(__name__)

_SAVE_SECONDS = 0.5


def run(
    study: StudyLike,
    store: str | os.PathLike[str],
    client: "Client | None" = None,
    *,
    workers: int | None = None,
    cluster: str | os.PathLike[str] | None = None,
    scheduler: str | None = None,
    dashboard: bool = False,
    progress: bool = True,
) -> "xr.Dataset":
    """Runs, resumes or extends a study, and returns `open_results(store)`.

    Tasks go to one of: `client`; the running Dask `scheduler` at that address; batch jobs, as the
    dask-jobqueue file or configuration name `cluster` describes them; or else this machine.
    `workers` counts worker processes. By default there is one for each core, or just this one for
    a small study. If some posteriors fail, all others are finished before a `RunError` says so.
    """
    loaded = load_study(study)
    with Site(workers, client, cluster, scheduler, dashboard) as site:
        ledger = execute(loaded, store, site, progress)
    require_success(ledger, store)
    return open_results(store)


def execute(
    study: Study,
    store: str | os.PathLike[str],
    site: Site,
    progress: bool = True,
    meanwhile: Callable[[], object] = lambda: None,
) -> Ledger:
    """`meanwhile` is called as the tasks begin, after which this process mostly waits."""
    root = local_path(store)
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
            tasks, seconds = int(np.count_nonzero(plan.left)), plan.task_seconds.sum()
            compute = site.open(stack, writer, tasks, seconds)
            meanwhile()
            outcomes = retries.outcomes(compute, _pending(plan), ledger.failed)
            stack.callback(outcomes.close)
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
    writer.write_all({f"{shelf.FOLDER}/{file.name}": file.read_bytes for file in spool.iterdir()})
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


def _follow(
    outcomes: Iterable[Outcome], writer: Writer, plan: Plan, ledger: Ledger, show: bool
) -> None:
    """Records the outcomes as they come, and keeps what there is when the run is stopped."""
    seconds, due = plan.task_seconds, 0.0
    try:
        with progress_bar(
            int(ledger.done.sum()), int(ledger.cells.sum()), seconds.sum(), show
        ) as advance:
            for outcome in outcomes:
                advance(outcome.done - int(ledger.done[outcome.index]), seconds[outcome.index])
                ledger.record(outcome)
                if (now := monotonic()) > due:
                    ledger.save(writer)
                    # However large the ledger or slow the disk, saving takes a fixed share.
                    due = now + max(_SAVE_SECONDS, 30 * (monotonic() - now))
    finally:
        ledger.save(writer)
