"""What ranges cost in plain posteriors, and how close they come to a dense direct sum."""

import time
from itertools import product
from unittest import mock

import numpy as np
from harness import duration, sized
from scipy.special import logsumexp

from sirenscale.api.draws import experiment_at
from sirenscale.inference import marginal
from sirenscale.inference.inference import Inference
from sirenscale.inference.likelihood import H0Points, with_grid
from sirenscale.inference.ranges import densities
from sirenscale.inference.ranges.integral import gauss_rule

SPANS = {"peak": (25, 45), "Om0": (0.1, 0.5), "Xi0": (0.5, 2), "gamma": (0, 4)}
#: The detector, the ranges, n_gw, and the nodes along each range of any direct sum.
CASES = [
    ("O5", ["peak"], 1000, 40),
    ("O5", ["peak"], 10_000, 0),
    ("distance", ["Xi0"], 1000, 40),
    ("distance", ["Xi0"], 10_000, 0),
    ("distance", ["gamma", "Om0", "Xi0"], 1000, 0),
    ("distance", ["gamma", "Om0", "Xi0"], 200, 14),
]


def study(detector, fitted, n_gw):
    """The truth has the usual values, and the analysis has ranges."""

    def spans(*keys):
        return {k: dict(zip(("min", "max"), SPANS[k], strict=True)) for k in keys if k in fitted}

    is_run = detector != "distance"
    return {
        "catalog": {"kind": "uniform"},
        "los": [{"name": "a", "area_deg2": 100 if is_run else 1}],
        "events": {"detector": detector, "n_gw": n_gw},
        "H0": {"true": 70},
        "truth": {"f_rate": "no_luminosity"} | ({"mag_limit": 18} if is_run else {}),
        "f_rate": {"own": {"gamma": 1.82} | spans("gamma")},
        "masses": {"own": spans("peak")},
        "analysis": {"f_rate": "own", "masses": "own" if is_run else "truth"} | spans("Om0", "Xi0"),
    }


def seconds_of(keys, realization, fix=False):
    """The CPU time to simulate and analyse one posterior, and the nodes that it takes."""
    campaign, cell, experiment = experiment_at(keys, {"los": None}, realization)
    analysis, stored = campaign.models.analysis(cell), H0Points(campaign.cube.H0)
    # The survey is set up and the events' code is compiled before the clock starts.
    list(experiment.posteriors([analysis.at([0.5] * len(analysis.ranges))], stored))
    analysis = analysis.at([0.46] * len(analysis.ranges)) if fix else analysis
    compute = marginal._Nodes.log_likelihood
    with mock.patch.object(marginal._Nodes, "log_likelihood", autospec=True) as counted:
        counted.side_effect, start = compute, time.process_time()
        list(experiment.posteriors([analysis], stored))
        return time.process_time() - start, counted.call_count


def cdf_error(keys, count):
    """The largest error of any marginal CDF, against `count` Gauss nodes along each range."""
    campaign, cell, experiment = experiment_at(keys, {"los": None}, 0)
    analysis = campaign.models.analysis(cell)
    likelihood, events = experiment.problem(analysis)
    grid, axes = Inference(likelihood).grid(events, 40, 120), range(len(analysis.ranges))
    points = with_grid(H0Points(np.array([70.0])), grid)
    ours, (x, weight) = likelihood.curves(events, points), gauss_rule(count)
    fitted = ours.densities[0, 0, 0]
    # The direct sum spans twice the part of the prior that ours has kept.
    windows = (fitted[:, :2] + np.diff(fitted[:, :2]) * [-0.5, 0.5]).clip(0, 1)

    def log_mass(curves):
        return curves.whole().ravel()[:-1] + np.log(grid.dH0)

    terms = np.array([
        log_mass(likelihood.at(windows[:, 0] + np.ptp(windows, 1) * x[node]).curves(events, points))
        + np.log(weight[node]).sum()
        for node in map(list, product(range(count), repeat=len(axes)))
    ])  # fmt: skip
    mass = np.exp(terms - logsumexp(terms)).reshape(*[count] * len(axes), -1)
    own = np.exp(log_mass(ours) - logsumexp(log_mass(ours)))
    errors = [np.abs(np.cumsum(own - mass.sum(tuple(axes)))).max()]
    for axis, each in enumerate(analysis.ranges):
        density = np.moveaxis(mass, axis, 0).reshape(count, -1).sum(axis=1) / weight
        both = np.array([fitted[axis], densities.packed(windows[None, axis], density[None])[0]])
        true = {each.name: np.linspace(each.min, each.max, 1000)}
        ranks = densities.summaries(both[None, None, :, None], [each], true)[f"rank_{each.name}"]
        errors.append(np.abs(np.diff(ranks)).max())
    return max(errors)


def ranges(_folder):
    print("\n### One posterior with ranges, beside a plain one\n")
    print("| Events | Ranges | `n_gw` | Nodes | Time | Plain posteriors | Error of a CDF |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for detector, fitted, n_gw, count in sized(CASES, [("distance", ["Xi0"], 100, 20)]):
        keys = study(detector, fitted, n_gw)
        realizations = range(sized(3, 1) if len(fitted) == 1 else 1)
        seconds, nodes = np.mean([seconds_of(keys, number) for number in realizations], axis=0)
        plain = np.mean([seconds_of(keys, number, fix=True)[0] for number in realizations])
        error = f"{cdf_error(keys, count):.1e}" if count else ""
        cells = [detector, ", ".join(fitted), f"{n_gw:,}", f"{nodes:.0f}", duration(seconds)]
        print(f"| {' | '.join(cells)} | {seconds / plain:.1f} | {error} |", flush=True)
