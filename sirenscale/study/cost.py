"""Estimates of CPU time. They size the tasks, and tell the user what to expect."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from sirenscale.inference.distance_only.standard_likelihood import lattice_step
from sirenscale.inference.posterior.grid import SmoothGrid
from sirenscale.inference.smooth_hosts import AssumedRedshifts
from sirenscale.physics.assumptions import Analysis
from sirenscale.physics.detectors import DistanceDetector
from sirenscale.physics.redshift_errors import EXACT
from sirenscale.study.campaign import Campaign
from sirenscale.study.cube import Cube, Labels
from sirenscale.study.lines_of_sight import area_deg2

# Seconds on one core of the machine in docs/performance.md.
START, TASK = 1.6, 0.012
_GALAXY_DRAWN, _GALAXY_WEIGHED, _GALAXY_OBSERVED = 2e-8, 1e-8, 2.7e-8
_FILE, _GALAXY_READ = 2e-3, 2e-7
_HOSTS, _BLOCK = 4e-4, 1.5e-3  # however few the galaxies, and the realizations
_EVENT, _DRAW = 1.4e-7, 5e-6  # the second for each realization and threshold
_TABLE = 8e-4  # at sigma_dl = 0.2
_DETECTION, _TOEPLITZ = 1.2e-8, 8e-9  # for each element
_VALUE_STORED, _VALUE_SUMMED = 6e-9, 1e-8
_SMOOTHING, _FULL, _FULL_ONE_GALAXY = 2.5e-4, 0.25, 0.01  # _FULL at sigma_dl = 0.1
# With a detector: for each event, to simulate it and find its pixels and then for each analysis;
# and for a truth's or an analysis's tables of masses.
_RUN_EVENT, _RUN_ANALYSIS, _RUN_TABLES = 7e-6, 9e-6, 0.02
# By the number of ranges: the nodes at which ln L is computed, and the seconds that the sums over
# its polynomial take for one posterior.
_NODES, _POLYNOMIAL = (1, 14, 60, 200), (0, 3e-4, 3e-3, 4e-2)
# Over wider ranges than these the hosts change completely, and the nodes grow with the width.
_SMOOTH_SPANS = {"epsilon": 4, "gamma": 10}
# At so many times these spans in all, realizations were seen to share hardly any of their nodes.
_UNSHARED = 28
# The guess for a pipeline that was too slow to be timed. It gives each call a task of its own.
_SLOW_PIPELINE = 120.0

#: The measured time of one call of each pipeline, or None where that was too long to wait for.
PipelineSeconds = dict[str, float | None]


@dataclass(frozen=True)
class Cost:
    """The CPU time of one line of sight, over all its configurations, in seconds."""

    #: Spent again by each task that it is split into along `realization`.
    setup: float
    per_realization: float

    def total(self, realizations: int, blocks: int = 1) -> float:
        return blocks * self.setup + realizations * self.per_realization


def reading(galaxies: int) -> float:
    """To read, check and keep a line of sight that comes from files."""
    return _FILE + _GALAXY_READ * galaxies


class SkySize(NamedTuple):
    """How many galaxies the events of a line of sight come from."""

    #: The galaxies of each member, and the most of them that its own subsample keeps.
    whole: float
    kept: float
    #: The number of members, which is 1 unless the events are isotropic.
    members: int


def sky_sizes(campaign: Campaign, counts: Mapping[str, int]) -> dict[str, SkySize]:
    """The size of each line of sight. `counts` has the numbers of galaxies in files."""
    found = {}
    for name, entry in campaign.entries.items():
        labels = campaign.groups[name]
        if universe := campaign.universe(entry):
            galaxies = universe.expected_count(area_deg2(entry) or 0)
        else:
            galaxies = len(entry.z) if entry.z else float(np.mean([counts[los] for los in labels]))
        found[name] = galaxies, min(galaxies, entry.subsample or galaxies)
    return {
        los: SkySize(*found[line.entry], len(campaign.members(los)))
        for los, line in campaign.lines.items()
    }


def costs(campaign: Campaign, counts: Mapping[str, int]) -> dict[str, Cost]:
    """The cost of each line of sight. `counts` has the numbers of galaxies in files."""
    cases = sky_sizes(campaign, counts)
    known = {case: _cost(campaign, campaign.cube, case) for case in set(cases.values())}
    return {los: known[case] for los, case in cases.items()}


def of_pipelines(campaign: Campaign, seconds: PipelineSeconds) -> float:
    """The time that users' pipelines take for one realization of one line of sight."""
    cube, total = campaign.cube, 0.0
    for cell in cube.combinations(*cube.truth_keys, *cube.analysis_keys) if seconds else ():
        if pipeline := campaign.models.analysis(cell).pipeline:
            total += seconds[str(pipeline)] or _SLOW_PIPELINE
    return total * len(cube.values("threshold")) * len(cube.values("n_gw"))


def of_cell(
    campaign: Campaign, size: SkySize, cell: Labels, thresholds: list[float], n_gw: list[int]
) -> Cost:
    """The cost of the one truth and one analysis of `cell`, at these thresholds and `n_gw`."""
    axes: dict[str, list[Any]] = {"threshold": thresholds, "n_gw": n_gw}
    return _cost(campaign, replace(campaign.cube, axes=axes, fixed=dict(cell)), size)


def _cost(campaign: Campaign, cube: Cube, size: SkySize) -> Cost:
    """The cost of all configurations of `cube` on one line of sight."""
    if campaign.study.has_detector:
        return _run_cost(campaign, cube)
    whole, most, members = size
    thresholds, n_gw = len(cube.values("threshold")), cube.most_events
    posteriors = thresholds * len(cube.values("n_gw"))
    setup, each = _GALAXY_DRAWN * whole * (members if most == whole else 1), 0.0
    observed: dict[object, float] = {}  # cells that bin the same galaxies do so once
    for cell in cube.combinations(*cube.truth_keys):
        truth = campaign.models.truth(cell)
        galaxies = members * (most if cell["subsample"] == "all" else min(most, cell["subsample"]))
        table = members * _tables(cube, truth.detector, most)
        weighing = _GALAXY_WEIGHED * galaxies + members * _HOSTS
        setup += weighing + members * _BLOCK
        each += _EVENT * thresholds * n_gw + _DRAW * thresholds
        each += weighing * bool(truth.ranges)
        for own in cube.combinations(*cube.analysis_keys):
            analysis = campaign.models.analysis(
                cell | {key: own[key] for key in cube.analysis_keys}
            )
            models, error = _nodes(analysis), analysis.redshift_error
            setup += models * (table + _GALAXY_WEIGHED * galaxies)
            each += models * table * min(_roughness(analysis) / _UNSHARED, 1) ** 2 * (models > 1)
            each += posteriors * _posterior(cube, analysis, galaxies)
            if truth.redshift_error != EXACT and not analysis.is_full:
                each += models * (members * _SMOOTHING if error.sigma else table)
                assumed = AssumedRedshifts.of(analysis, analysis.f_rate)
                catalog = cell["subsample"], truth.observation
                key = (catalog, assumed, models) if error.sigma else object()
                observed[key] = models * _GALAXY_OBSERVED * galaxies
    return Cost(setup, each + sum(observed.values()))


def _run_cost(campaign: Campaign, cube: Cube) -> Cost:
    """For an observing run. Once its survey is set up, the number of galaxies does not matter."""
    setup, each = 0.0, 0.0
    events = len(cube.values("threshold")) * cube.most_events
    for cell in cube.combinations(*cube.truth_keys):
        setup += _RUN_TABLES
        each += _RUN_EVENT * events
        each += _RUN_TABLES * bool(campaign.models.truth(cell).ranges)
        for own in cube.combinations(*cube.analysis_keys):
            analysis = campaign.models.analysis(
                cell | {key: own[key] for key in cube.analysis_keys}
            )
            nodes, count = _nodes(analysis), len(analysis.ranges)
            stretching = 1.5 if analysis.ranges_of("Om0", "w0", "Xi0") else 1
            setup += _RUN_TABLES * nodes
            each += _RUN_ANALYSIS * events * nodes * stretching + _POLYNOMIAL[count]
            # Each thousand events meet new nodes. With one range, half have been met before.
            each += _RUN_TABLES * nodes * min(events / 1000, 1) * min(count / 2, 1)
    return Cost(setup, each)


def _roughness(analysis: Analysis) -> float:
    spans = [(own.max - own.min) / _SMOOTH_SPANS.get(own.name, np.inf) for own in analysis.ranges]
    return float(np.prod(np.maximum(spans, 1)))


def _nodes(analysis: Analysis) -> float:
    """The number of times that an analysis evaluates its likelihood."""
    return _NODES[len(analysis.ranges)] * _roughness(analysis)


def _tables(cube: Cube, detector: DistanceDetector, galaxies: float) -> float:
    """The time for the tables of one host model on one line of sight: ln F, P_det and Toeplitz."""
    step = lattice_step(detector, cube.most_events)
    nodes, hosts = np.log(cube.H0[-1] / cube.H0[0]) / step + 8, min(galaxies, 9 / step)
    density = _TABLE * detector.table_cost * (min(galaxies, 300) / 400 + 0.25)
    detection = _DETECTION * len(cube.values("threshold")) * nodes * hosts
    return float(density + detection + _TOEPLITZ * nodes * 4 / step)


def _posterior(cube: Cube, analysis: Analysis, galaxies: float) -> float:
    """The time for one posterior, once its tables are made."""
    n_gw = cube.most_events
    nodes: float = len(
        SmoothGrid.resolving(cube.H0[0], cube.H0[-1], analysis.detector.narrowest_width(n_gw))
    )
    if analysis.has_jumps:
        nodes += 20 * n_gw + min(galaxies, 200 * n_gw)
    seconds = _VALUE_SUMMED * nodes + _VALUE_STORED * len(cube.H0)
    if analysis.is_full:
        sharpness = min(0.1 / analysis.detector.resolution, 5)  # there it reaches its limit
        seconds += _FULL * sharpness**3 if galaxies > 1 else _FULL_ONE_GALAXY
    polynomial = _POLYNOMIAL[len(analysis.ranges)] * _roughness(analysis)
    return float(seconds * (1 + _nodes(analysis)) / 2 + polynomial)
