"""Estimates of CPU time. They size the tasks, and tell the user what to expect."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from sirenscale.physics.grid import SmoothGrid
from sirenscale.physics.hosts import HostFamily
from sirenscale.physics.redshifts import EXACT
from sirenscale.study.campaign import Campaign
from sirenscale.study.cube import ANALYSIS_KEYS, TRUTH_KEYS
from sirenscale.study.lines import area_deg2

# Seconds on one core of the machine in docs/performance.md.
START, TASK = 1.6, 0.012
_GALAXY_DRAWN, _GALAXY_WEIGHED, _GALAXY_OBSERVED = 2e-8, 1e-8, 3e-8
_EVENT = 1.6e-7
_TABLE = 1.5e-3  # at sigma_dl = 0.2
_VALUE_STORED, _VALUE_SUMMED = 8e-9, 1.2e-8
_SMOOTHING, _FULL, _FULL_ONE_GALAXY = 3.5e-4, 0.4, 0.01  # _FULL at sigma_dl = 0.1


@dataclass(frozen=True)
class Cost:
    """Of one line of sight, over all its configurations, in seconds."""

    #: Spent again by each task that it is split into along `realization`.
    setup: float
    per_realization: float

    def total(self, realizations: int, blocks: int = 1) -> float:
        return blocks * self.setup + realizations * self.per_realization


def costs(campaign: Campaign, counts: Mapping[str, int]) -> dict[str, Cost]:
    """For each line of sight. `counts` has the numbers of galaxies in files."""
    found = {}
    for name, entry in campaign.entries.items():
        labels = campaign.groups[name]
        if universe := campaign.universe(entry):
            galaxies = universe.expected_count(area_deg2(entry) or 0)
        else:
            galaxies = len(entry.z) if entry.z else float(np.mean([counts[los] for los in labels]))
        found[name] = galaxies, min(galaxies, entry.subsample or galaxies)
    cases = {
        (line.entry, line.isotropic): (*found[line.entry], len(campaign.members(los)))
        for los, line in campaign.lines.items()
    }
    known = {case: _cost(campaign, *case) for case in set(cases.values())}
    return {los: known[cases[line.entry, line.isotropic]] for los, line in campaign.lines.items()}


def _cost(campaign: Campaign, whole: float, most: float, members: int) -> Cost:
    cube = campaign.cube
    thresholds, n_gw = len(cube.values("threshold")), max(cube.values("n_gw"))
    posteriors = thresholds * len(cube.values("n_gw"))
    setup, each = _GALAXY_DRAWN * whole * (members if most == whole else 1), 0.0
    for cell in cube.combinations(*TRUTH_KEYS):
        truth, sigma_dl = campaign.models.truth(cell), cell["sigma_dl"]
        galaxies = members * (most if cell["subsample"] == "all" else min(most, cell["subsample"]))
        table = members * _TABLE * max(0.5, 0.2 / sigma_dl) * (min(most, 300) / 400 + 0.25)
        weighing = _GALAXY_WEIGHED * galaxies + members * 4e-4
        each += _EVENT * thresholds * n_gw + weighing * isinstance(truth.f_rate, HostFamily)
        setup += weighing
        grid = len(SmoothGrid.resolving(cube.H0[0], cube.H0[-1], sigma_dl, n_gw))
        for own in cube.combinations(*ANALYSIS_KEYS):
            analysis = campaign.models.analysis(cell | {key: own[key] for key in ANALYSIS_KEYS})
            models = (
                (40, 900)[len(m.ranges) - 1] if isinstance(m := analysis.f_rate, HostFamily) else 1
            )
            nodes = grid + analysis.has_jumps * (20 * n_gw + min(galaxies, 200 * n_gw))
            values = _VALUE_SUMMED * nodes + _VALUE_STORED * len(cube.H0)
            each += posteriors * values * (1 + models) / 2
            setup += models * (table + _GALAXY_WEIGHED * galaxies)
            if analysis.is_full:
                each += posteriors * (
                    _FULL * min(0.1 / sigma_dl, 2) ** 2.5 if galaxies > 1 else _FULL_ONE_GALAXY
                )
            elif truth.redshift_error != EXACT:
                fixed = members * _SMOOTHING if analysis.redshift_error.sigma else table
                each += models * (_GALAXY_OBSERVED * galaxies + fixed)
    return Cost(setup, each)
