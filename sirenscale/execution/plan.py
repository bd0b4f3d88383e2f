"""Planning a run: every check, and what is left to do. Nothing here writes to the store."""

import logging
import os
import shutil
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil, prod
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from sirenscale.errors import InputError
from sirenscale.execution import catalog_files
from sirenscale.store import chunks, fingerprints, layout, new_dimensions, revisions, variables
from sirenscale.store.files import local_path, require_ours
from sirenscale.store.ledger import Ledger
from sirenscale.store.manifest import Holding, Manifest, with_own_versions
from sirenscale.store.root import exists
from sirenscale.study import checks, cost, growth, survey_sizes
from sirenscale.study.campaign import Campaign
from sirenscale.study.load import StudyLike, load_study, written_paths
from sirenscale.study.schema import Study
from sirenscale.study.selection import Selection

if TYPE_CHECKING:
    from sirenscale.study.forecast import Forecast

log = logging.getLogger(__name__)

MAX_TASKS = 5_000_000
#: The size of stored posteriors over their size in memory, as measured on the bundled studies.
_COMPRESSION = 0.85


@dataclass(frozen=True)
class Plan:
    #: What the store will record. Its campaign has the stored cells and those that are asked for.
    manifest: Manifest
    #: What the store recorded before, if there was one.
    before: Manifest | None
    ledger: Ledger | None
    costs: dict[str, cost.Cost]
    #: The cells that the study asks for.
    selection: Selection
    #: With a detector: what the events of each survey and truth will be like.
    forecasts: list["Forecast"]

    @cached_property
    def wanted(self) -> NDArray[np.bool_]:
        """Whether each chunk has cells that the study asks for. A task fills its whole chunk."""
        return self.manifest.tiling.holding(self.selection.positions)

    @cached_property
    def left(self) -> NDArray[np.int32]:
        """The number of posteriors that this run will compute in each chunk."""
        done = self.ledger.done if self.ledger else 0
        return (self.manifest.tiling.cells() - done) * self.wanted

    @cached_property
    def task_seconds(self) -> NDArray[np.float64]:
        """The estimated CPU time of each chunk's task."""
        cube, lengths = self.manifest.campaign.cube, self.manifest.chunks
        blocks = ceil(cube.realizations / lengths["realization"])
        lines = np.array(
            [self.costs[los].total(cube.realizations, blocks) for los in cube.axes["los"]]
        )
        starts = np.arange(0, len(lines), lengths["los"])
        cells = np.diff(starts, append=len(lines)) * (cube.posteriors // len(lines))
        each = (np.add.reduceat(lines, starts) / cells).reshape(-1, *[1] * (self.left.ndim - 1))
        return np.asarray(self.left * each + cost.TASK * (self.left > 0))

    @cached_property
    def tasks_of_lines(self) -> dict[str, int]:
        """For each line of sight that has cells left, the number of tasks that it takes part in."""
        tasks = np.count_nonzero(self.left.reshape(len(self.left), -1), axis=1)
        labels, length = self.manifest.campaign.cube.axes["los"], self.manifest.chunks["los"]
        counts = {str(los): int(tasks[place // length]) for place, los in enumerate(labels)}
        return {los: count for los, count in counts.items() if count}

    @cached_property
    def set_up(self) -> survey_sizes.SetUp:
        """That of the surveys of a study with a detector."""
        campaign, total = self.manifest.campaign, np.zeros(2)
        counts = {los: held.count for los, held in self.manifest.holdings.items()}
        of_entries: dict[str, survey_sizes.SetUp] = {}
        for los in self.tasks_of_lines if campaign.study.has_detector else ():
            # The surveys that one [[los]] draws from a built-in universe are alike.
            alike = los if los in counts else campaign.lines[los].entry
            if alike not in of_entries:
                of_entries[alike] = survey_sizes.set_up(campaign, los, counts)
            total += of_entries[alike]
        return survey_sizes.SetUp(*total.tolist())

    @property
    def cpu_seconds(self) -> float:
        reading = sum(cost.reading(held.count) for held in self._new_holdings)
        return float(cost.START + reading + self.set_up.seconds + self.task_seconds.sum())

    @property
    def _new_holdings(self) -> list[Holding]:
        old = self.before.holdings if self.before else {}
        return [held for los, held in self.manifest.holdings.items() if los not in old]

    @property
    def new_bytes(self) -> int:
        """The estimated size of what the store lacks."""
        campaign = self.manifest.campaign
        values = len(campaign.cube.H0) + len(variables.cell_variables(campaign)) - 1
        # Files may give up to five columns even where the study needs only z.
        galaxies = sum(8 * held.count * max(len(held.sha256), 5) for held in self._new_holdings)
        return int(4 * values * int(self.left.sum()) * _COMPRESSION) + galaxies

    @property
    def edge_shares(self) -> dict[str, float]:
        """For each line of sight from files, the share of detected hosts in its last tenth."""
        return self.manifest.edge_shares

    @property
    def files(self) -> int:
        """The number of files and folders of the finished store, which is what a quota counts."""
        return layout.count_files(self.manifest)


def make_plan(
    source: StudyLike, store: str | os.PathLike[str] | None = None, spool: Path | None = None
) -> Plan:
    """The galaxies that the store lacks are left in the folder `spool`, if there is one."""
    study, root = load_study(source), None if store is None else local_path(store)
    if root:
        require_ours(root)
    try:
        plan = _plan_more(study, root, spool) if root and exists(root) else _plan_new(study, spool)
    except growth.Conflict as conflict:
        raise InputError(
            f"{root} holds another study: {conflict}. {conflict.advice}, or choose a new store "
            "with -o."
        ) from None
    _require_space(plan, root or Path.cwd())
    return plan


def _plan_new(study: Study, spool: Path | None) -> Plan:
    campaign = Campaign.of(study)
    checks.check_study(campaign)
    code, models = fingerprints.code_hashes(campaign), fingerprints.built_in_models(campaign)
    galaxies = catalog_files.GalaxyChecks(campaign)
    holdings = galaxies.read_files({}, {}, spool)
    galaxies.finish()
    seconds = _pipeline_seconds(campaign, {})
    costs = _costs(campaign, holdings, seconds)
    lengths = chunks.choose(campaign, costs)
    manifest = Manifest(
        campaign,
        lengths,
        holdings,
        code,
        models,
        written_paths(study),
        galaxies.edge_shares,
        pipeline_seconds=seconds,
    )
    _require_few_tasks(manifest)
    return Plan(
        manifest, None, None, costs, Selection.of(campaign, campaign.cube), galaxies.forecasts
    )


def _plan_more(study: Study, root: Path, spool: Path | None) -> Plan:
    """The plan for a store that exists: to resume it, to grow it, or to take a part of it."""
    before = Manifest.read(root)
    catalog_files.require_changed_paths(study, before)
    asked = Campaign.of(study, list(before.campaign.lines.values()))
    campaign = growth.join(before.campaign, asked)
    checks.check_study(campaign)
    for name in fingerprints.changed(before.campaign, before.code, before.built_in_models):
        raise growth.Conflict(f"the code of {name} has changed")

    reused = catalog_files.reusable(campaign, asked, before, root)
    galaxies = catalog_files.GalaxyChecks(campaign)
    holdings = galaxies.read_files(reused, before.holdings, spool)
    has_grown = campaign.cube.axes != before.campaign.cube.axes
    if has_grown or study.has_detector or reused.keys() - before.edge_shares.keys():
        galaxies.check_stored(before, root, reused)
        galaxies.finish()

    manifest = Manifest(
        campaign,
        # With the length 1 along a new dimension, the stored chunks stay valid as they are.
        {dim: before.chunks.get(dim, 1) for dim in campaign.cube.sizes},
        holdings,
        fingerprints.code_hashes(campaign),
        fingerprints.built_in_models(campaign) | before.built_in_models,
        before.paths | written_paths(study),
        before.edge_shares | galaxies.edge_shares,
        versions=with_own_versions(before.versions),
        pipeline_seconds=_pipeline_seconds(campaign, before.pipeline_seconds),
    )
    _require_few_tasks(manifest)
    ledger = Ledger(root, manifest.tiling)
    if not new_dimensions.changes_files(before, manifest):  # otherwise the run checks this later
        ledger.forget(variables.lost(root, campaign, ledger.done))
    selection = Selection.of(asked, campaign.cube)
    costs = _costs(campaign, holdings, manifest.pipeline_seconds)
    plan = Plan(manifest, before, ledger, costs, selection, galaxies.forecasts)

    obstacle = revisions.obstacle(before.campaign, before.revisions)
    if plan.left.any() or campaign.cube.sizes != before.campaign.cube.sizes:
        if obstacle:
            raise InputError(f"Nothing can be added to {root}. {obstacle}")
        return plan
    if obstacle:
        log.warning("This version would compute %s otherwise. %s", root, obstacle)
    # A run that computes nothing leaves no trace of its version.
    unchanged = replace(manifest, revisions=before.revisions, versions=before.versions)
    return replace(plan, manifest=unchanged)


def _pipeline_seconds(campaign: Campaign, known: cost.PipelineSeconds) -> cost.PipelineSeconds:
    if not campaign.uses_pipelines:
        return {}
    from sirenscale.execution.pipelines.timing import measure

    return measure(campaign, known)


def _costs(
    campaign: Campaign, holdings: dict[str, Holding], seconds: cost.PipelineSeconds
) -> dict[str, cost.Cost]:
    own = cost.costs(campaign, {los: held.count for los, held in holdings.items()})
    calls = cost.of_pipelines(campaign, seconds)
    return {los: cost.Cost(each.setup, each.per_realization + calls) for los, each in own.items()}


def _require_few_tasks(manifest: Manifest) -> None:
    if (tasks := prod(manifest.tiling.shape)) > MAX_TASKS:
        raise InputError(f"The study needs {tasks:,} tasks; the limit is {MAX_TASKS:,}. Split it.")


def _require_space(plan: Plan, root: Path) -> None:
    folder = next(path for path in (root, *root.parents) if path.is_dir())
    scratch = plan.set_up.scratch_bytes
    needed = plan.new_bytes + scratch
    if needed > (free := shutil.disk_usage(folder).free):
        while_running = " while its surveys are set up" if scratch else ""
        fewer = "galaxies or analyses" if scratch > needed / 2 else "realizations or H0.points"
        raise InputError(
            f"The store needs about {needed / 1e9:,.2f} GB{while_running}, and {folder} has "
            f"{free / 1e9:,.2f} GB free. Choose another disk with -o, or fewer {fewer}."
        )
