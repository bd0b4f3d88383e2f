"""Running a study: computing whatever its store lacks."""

import logging
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from sirenscale.errors import InputError, RunError
from sirenscale.execution import retries
from sirenscale.execution.placement import Placement
from sirenscale.execution.plan import Plan, make_plan
from sirenscale.execution.progress import ProgressBar
from sirenscale.execution.recorder import Recorder
from sirenscale.store import layout, new_dimensions, partial_saves, stored_galaxies
from sirenscale.store.files import Writer, exclusive
from sirenscale.store.ledger import Failure, Ledger, Outcome
from sirenscale.store.results import open_results
from sirenscale.store.root import exists
from sirenscale.store.tiling import Index
from sirenscale.store.variables import lost
from sirenscale.study.cube import describe
from sirenscale.study.load import StudyLike, load_study
from sirenscale.study.schema import Study
from sirenscale.study.sections import as_list

if TYPE_CHECKING:
    import xarray as xr
    from distributed import Client

log = logging.getLogger(__name__)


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
    """Runs, resumes or extends a study, and returns its results as `open_results` does.

    If the store holds more than the study asks for, only the study's own cells are returned.

    Tasks go to one of: `client`; the running Dask `scheduler` at that address; batch jobs, as the
    dask-jobqueue file or configuration name `cluster` describes them; or else this machine.
    `workers` counts worker processes. By default there is one for each core, or just this one for
    a small study. If some posteriors fail, all others are finished before a `RunError` says so.
    """
    loaded = load_study(study)
    with Placement(store, workers, client, cluster, scheduler, dashboard) as placement:
        finished = execute(loaded, placement, progress)
    require_success(finished, store)
    return finished.selection.take(open_results(store))


def execute(
    study: Study,
    placement: Placement,
    progress: bool = True,
    meanwhile: Callable[[], object] = lambda: None,
) -> Plan:
    """Computes what the store lacks, and returns the plan, whose ledger says how that went.

    `meanwhile` is called as the tasks begin, if this process will then mostly wait.
    """
    root = placement.root
    with ExitStack() as stack:
        # A new store comes into being only when the study has passed every check.
        writer = stack.enter_context(exclusive(root)) if exists(root) else None
        with tempfile.TemporaryDirectory(prefix="sirenscale-") as spool:
            plan = make_plan(study, root, Path(spool))
            if writer is None:
                writer = stack.enter_context(exclusive(root))
                if exists(root):
                    raise InputError(f"{root} was just made by another run.")
            ledger = _prepare_store(writer, plan, Path(spool))
        plan = replace(plan, ledger=ledger)

        total = int(ledger.cells[plan.wanted].sum())
        if (done := total - int(plan.left.sum())) == total:
            asked = plan.selection.asked.posteriors
            log.info("All %s posteriors are already in the store.", f"{asked:,}")
            return plan
        seconds = plan.task_seconds.sum()
        bar = stack.enter_context(ProgressBar(done, total, seconds, progress))
        if study.has_detector:
            _prepare_surveys(writer, plan, bar.note)
        compute = placement.open(stack, writer, int(np.count_nonzero(plan.left)), seconds, bar.note)
        if not placement.in_process:
            meanwhile()
        recorder = stack.enter_context(Recorder(writer, plan, ledger, bar))
        give_up = partial(_given_up, plan, ledger)
        for tasks in (_pending(plan), _saved_in_parts(writer, ledger)):
            with closing(retries.outcomes(compute, tasks, recorder.done, give_up)) as outcomes:
                for outcome in outcomes:
                    recorder.record(outcome)
    return plan


def require_success(plan: Plan, store: str | os.PathLike[str]) -> None:
    """Raises an error if, after a run, the store lacks any cell that the study asks for."""
    assert plan.ledger
    failures = [
        failure
        for index, own in plan.ledger.failures.items()
        for failure in own
        if plan.wanted[index]
    ]
    if asked := [each for each in failures if _is_asked_for(each, plan)]:
        raise RunError(
            f"{sum(each.posteriors for each in asked):,} of {plan.selection.asked.posteriors:,} "
            f"posteriors failed; the others are in {store}. `sirenscale status` lists them all.\n"
            f"{describe(asked[0].labels)}: {asked[0].error}"
        )
    lacking = int((plan.ledger.cells - plan.ledger.done)[plan.wanted].sum())
    if (left := lacking - sum(each.posteriors for each in failures)) > 0:
        raise RunError(f"{left:,} posteriors of {store} are still unfinished. Run it again.")


def _is_asked_for(failure: Failure, plan: Plan) -> bool:
    """Whether any of the failed cells is one that the study asks for."""
    for name, axis in plan.manifest.campaign.cube.axes.items():
        asked = {axis[position] for position in plan.selection.positions[name]}
        if asked.isdisjoint(as_list(failure.labels.get(name, axis))):
            return False
    rows = failure.labels.get("realization", 0)
    first = int(rows.split()[0]) if isinstance(rows, str) else min(as_list(rows))
    return first < plan.selection.asked.realizations


def _prepare_store(writer: Writer, plan: Plan, spool: Path) -> Ledger:
    """Creates or grows the store, moves the galaxies from `spool` into it, and gives its ledger."""
    ledger = plan.ledger or Ledger(writer.root, plan.manifest.tiling)
    if plan.before is None:
        layout.clear(writer)
        ledger.save(writer)  # before the store exists, so that one without a ledger has lost it
    writer.write_all(
        {f"{stored_galaxies.FOLDER}/{file.name}": file.read_bytes for file in spool.iterdir()}
    )
    if plan.manifest.holdings:
        writer.sync(stored_galaxies.FOLDER)
    changes_files = plan.before and new_dimensions.changes_files(plan.before, plan.manifest)
    if changes_files:
        ledger.save(writer)  # with the names of its dimensions, so that it suits either cube
    changed = plan.before is None or plan.before.attributes() != plan.manifest.attributes()
    if changed or not layout.is_settled(writer.root):
        layout.lay_out(writer, plan.manifest, plan.before)
    if changes_files:
        ledger.forget(lost(writer.root, plan.manifest.campaign, ledger.done))
    return ledger


def _prepare_surveys(writer: Writer, plan: Plan, note: Callable[[str], None]) -> None:
    """Sets up each survey that several tasks will read. A single task sets up its own."""
    from sirenscale.store.scratch_folder import ScratchFolder
    from sirenscale.study.surveys import Surveys

    sky = stored_galaxies.StoredSky(writer.root, plan.manifest, writer)
    scratch = ScratchFolder(writer.staging)
    surveys = Surveys(sky, scratch)
    for los, tasks in plan.tasks_of_lines.items():
        if tasks > 1:
            note("setting up the surveys")
            surveys.prepare(los)
    surveys.survey.cache_clear()
    scratch.mapped.clear()
    note("")


def _pending(plan: Plan) -> Iterator[Index]:
    """The tasks to run. The long ones go first, so that none keeps the run waiting at its end."""
    seconds = plan.task_seconds.ravel()
    pending = np.flatnonzero(seconds)
    for flat in pending[np.argsort(-np.floor(np.log2(seconds[pending])), kind="stable")]:
        yield tuple(map(int, np.unravel_index(flat, plan.left.shape)))


def _saved_in_parts(writer: Writer, ledger: Ledger) -> Iterator[Index]:
    """The tasks to run once more, at the very end, in case a part has replaced their whole chunk.

    A worker whose node was cut off may finish a write long after another has taken over its task.
    Nearly always these tasks find their work done, and return at once.
    """
    yield from (index for index in partial_saves.counts(writer) if index not in ledger.failures)


def _given_up(plan: Plan, ledger: Ledger, index: Index, error: str) -> Outcome:
    """The outcome of a task that could not finish. Its labels are all that its chunk spans."""
    region, labels = plan.manifest.tiling.region(index), {}
    for name, axis in plan.manifest.campaign.cube.axes.items():
        own = axis[region[name]]
        labels[name] = own[0] if len(own) == 1 else own
    labels["realization"] = f"{region['realization'].start} to {region['realization'].stop - 1}"
    done = int(ledger.done[index])
    return Outcome(index, done, [Failure(labels, int(ledger.cells[index]) - done, error)])
