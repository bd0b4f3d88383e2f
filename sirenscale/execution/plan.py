"""Planning a run: every check, and what is left to do. Nothing here writes to the store."""

import json
import os
import shutil
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sirenscale.errors import InputError
from sirenscale.physics.galaxies import Galaxies
from sirenscale.store import chunks, manifest, stored_galaxies, variables
from sirenscale.store.files import local_path, require_ours
from sirenscale.store.ledger import Ledger
from sirenscale.store.manifest import Holding, Manifest
from sirenscale.store.root import exists
from sirenscale.study import checks, cost, growth, ingest, viability
from sirenscale.study.campaign import Campaign
from sirenscale.study.load import StudyLike, load_study
from sirenscale.study.sky import Sample, Sky

MAX_TASKS = 5_000_000
_COMPRESSION = 0.85


@dataclass(frozen=True)
class Plan:
    manifest: Manifest
    #: What the store said before, if there was one.
    before: Manifest | None
    ledger: Ledger | None
    costs: dict[str, cost.Cost]

    @cached_property
    def left(self) -> NDArray[np.int32]:
        """The posteriors that each chunk lacks."""
        return self.ledger.cells - self.ledger.done if self.ledger else self.manifest.tiling.cells()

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

    @property
    def cpu_seconds(self) -> float:
        reading = sum(cost.reading(held.count) for held in self._new_holdings)
        return float(cost.START + reading + self.task_seconds.sum())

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


def make_plan(
    source: StudyLike, store: str | os.PathLike[str] | None = None, spool: Path | None = None
) -> Plan:
    """The galaxies that the store lacks are left in the folder `spool`, if there is one."""
    study, root = load_study(source), None if store is None else local_path(store)
    if root:
        require_ours(root)
    before = Manifest.read(root) if root and exists(root) else None
    campaign = Campaign.of(study, before.campaign if before else None)
    if before:
        for key, old, new in growth.changes(before.campaign, campaign):
            raise _refusal(root, f"{key} was {_show(old)} and is now {_show(new)}")
    checks.check_study(campaign)
    code = manifest.code_hashes(campaign)
    for name, old in (before.code if before else {}).items():
        if code.get(name) != old:
            raise _refusal(root, f"the code of {name} has changed")

    grown = before is None or before.campaign.cube.axes != campaign.cube.axes
    hosts = viability.Viability()
    holdings = _read_files(campaign, before, root, spool, hosts, check_stored=grown)
    if grown:
        sky = Sky(campaign, {}.__getitem__)  # type: ignore[arg-type]
        for los in viability.doubtful(campaign):
            hosts.check(sky, los)
        hosts.finish()

    costs = cost.costs(campaign, {los: held.count for los, held in holdings.items()})
    if before:
        planned = replace(before, campaign=campaign, holdings=holdings, code=code)
    else:
        planned = Manifest(campaign, chunks.choose(campaign, costs), holdings, code)
    if (tasks := int(np.prod(planned.tiling.shape, dtype=float))) > MAX_TASKS:
        raise InputError(f"The study needs {tasks:,} tasks; the limit is {MAX_TASKS:,}. Split it.")
    plan = Plan(planned, before, _ledger(root, planned) if root and before else None, costs)
    _require_space(plan, root or Path.cwd())
    return plan


def _ledger(root: Path, planned: Manifest) -> Ledger:
    ledger = Ledger(root, planned.tiling)
    ledger.forget(variables.lost(root, planned.campaign, ledger.done))
    return ledger


def _read_files(
    campaign: Campaign,
    before: Manifest | None,
    root: Path | None,
    spool: Path | None,
    hosts: viability.Viability,
    check_stored: bool,
) -> dict[str, Holding]:
    """Reads and checks the lines of sight that the store lacks, or whose files have changed."""
    stamps, columns = ingest.stamps(campaign), ingest.needs(campaign).keys()
    holdings: dict[str, Holding] = {}
    if root and before:
        same = {
            name
            for name in before.campaign.entries
            if growth.reads_alike(before.campaign, campaign, name)
        }
        holdings = {
            los: held
            for los, held in before.holdings.items()
            if stamps[los] in (None, held.stamp)
            and campaign.lines[los].entry in same
            and columns <= held.sha256.keys()
            and (root / stored_galaxies.key(los, held.sha256)).exists()
        }
        if check_stored:
            stored = stored_galaxies.StoredSky(root, replace(before, campaign=campaign))
            for los in holdings:
                hosts.check(stored, los)

    latest: dict[str, Galaxies] = {}
    sky = Sky(campaign, latest.pop)
    for los, galaxies in ingest.read(campaign, [los for los in stamps if los not in holdings]):
        # Optional columns are stored too, but no result depends on them, so they are not hashed.
        needed = galaxies.with_only(columns)
        held = holdings[los] = stored_galaxies.holding(needed, stamps[los])
        if before and (old := before.holdings.get(los)):
            for column in old.sha256.keys() & held.sha256.keys():
                if old.sha256[column] != held.sha256[column]:
                    raise _refusal(
                        root,
                        f"the galaxies of {los!r} have changed: {column} had {old.count:,} "
                        f"values with the hash {old.sha256[column][:8]}, and has "
                        f"{held.count:,} with {held.sha256[column][:8]}",
                    )
        latest[los] = needed
        hosts.check(sky, los)
        if spool:
            file = spool / Path(stored_galaxies.key(los, held.sha256)).name
            file.write_bytes(stored_galaxies.pack(Sample.whole(galaxies)))
    return {los: holdings[los] for los in stamps}


def _require_space(plan: Plan, root: Path) -> None:
    folder = next(path for path in (root, *root.parents) if path.is_dir())
    needed = plan.new_bytes
    if needed > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"The store needs about {needed / 1e9:,.2f} GB, and {folder} has "
            f"{free / 1e9:,.2f} GB free. "
            "Choose another disk with -o, or fewer realizations or H0.points."
        )


def _show(value: object) -> str:
    return "not given" if value is None else json.dumps(value, ensure_ascii=False)[:80]


def _refusal(root: Path | None, change: str) -> InputError:
    return InputError(
        f"{root} holds another study: {change}. A store can only grow. Undo that, or "
        "choose a new one with -o."
    )
