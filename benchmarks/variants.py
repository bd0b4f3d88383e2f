"""How the time of a run changes with its workers, its features and its shape."""

from itertools import count
from unittest import mock

import inputs
from harness import best, fresh_run, heading, row, size, sized
from yardsticks import against_direct, bare_write, direct_seconds, imports

import sirenscale as ss
from sirenscale.execution.plan import make_plan
from sirenscale.inference.distance_only.standard_likelihood import StandardLikelihood
from sirenscale.study.load import bundled_studies

PLAIN = {
    "realizations": 1000,
    "catalog": {"kind": "uniform"},
    "los": [{"name": "a", "area_deg2": 1, "count": 4}],
    "events": {"threshold": [1550, 4250], "n_gw": [100, 200]},
    "truth": {"f_rate": "fiducial"},
    "f_rate": {"free": {"epsilon": {"min": 0, "max": 3}, "gamma": 1.82}},
}
INCOMPLETE = PLAIN | {
    "truth": {"f_rate": "fiducial", "mag_limit": 21},
    "analysis": {"completeness": "mice"},
}
MARGINALISED = PLAIN | {"analysis": {"f_rate": "free"}}

ONE_CONFIGURATION = {
    "realizations": 10_000,
    "catalog": {"kind": "clustered", "subsample": 3000},
    "los": [{"name": "a", "area_deg2": 0.1}],
}
MODELS = {f"m{n}": {"epsilon": n / 10} for n in range(30)}
#: Changes to ONE_CONFIGURATION.
SHAPES = {
    "100,000 realizations": {"realizations": 100_000},
    "1,000,000 realizations": {"realizations": 1_000_000},
    "5,000 lines of sight with 10": {
        "realizations": 10,
        "los": [{"name": "a", "area_deg2": 0.1, "count": 5000}],
    },
    "10,000 events": {"realizations": 2000, "events": {"n_gw": 10_000}},
    "`sigma_dl = 0.02`": {"events": {"sigma_dl": 0.02}},
    "2,001 points": {"realizations": 50_000, "H0": {"points": 2001}},
    "30 host models": {"f_rate": MODELS, "analysis": {"f_rate": list(MODELS)}},
}


def scaling(folder):
    heading("A long run")
    study = inputs.saved(inputs.settings("perna2025") | {"realizations": 400}, folder)
    one, two = (fresh_run(study, folder / "long.zarr", "-j", workers) for workers in (1, 2))
    row("`perna2025` with 400 realizations, `-j 1`", one.seconds, "`-j 2`", two.seconds)


def features(folder):
    heading("What each feature costs, in `ss.run`")
    stores = (folder / f"{number}.zarr" for number in count())

    def seconds(settings, repeats=3):
        study = inputs.fitted(settings)
        return best(lambda: ss.run(study, next(stores), workers=1, progress=False), repeats)

    plain = seconds(PLAIN)
    row("completeness", seconds(INCOMPLETE), "none", plain)

    events, curves = [], StandardLikelihood.curves

    def counting(likelihood, observed, points):
        events.append(observed.dl.size * (likelihood.refinement == 0))
        return curves(likelihood, observed, points)

    with mock.patch.object(StandardLikelihood, "curves", counting):
        marginalised = seconds(MARGINALISED, repeats=1)
    simulated = 4 * 1000 * 2 * 200  # lines of sight, realizations, thresholds and events
    nodes = sum(events) / simulated
    row("epsilon marginalised", marginalised, "fixed", plain, f"{nodes:.0f} nodes on average")


def shapes(folder):
    heading("Other shapes, on one core")
    store = folder / "shape.zarr"
    for case, change in SHAPES.items():
        file = inputs.saved(ONE_CONFIGURATION | change, folder)
        study, timing = ss.load_study(file), fresh_run(file, store, "-j", 1)
        each = direct_seconds(study.events.n_gw, 3000, study.H0.points)
        against_direct(case, timing, ss.status(store)["total"], each, cores=1)


def studies(folder):
    heading("The bundled studies, on one core")
    store = folder / "study.zarr"
    for name in sized(bundled_studies(), ["quickstart"]):
        study = inputs.bundled(name, folder)
        plan, timing = make_plan(study), fresh_run(study, store, "-j", 1)
        written = size(store)
        floor = imports() + bare_write(written, folder)
        notes = (
            f"`plan` is {plan.cpu_seconds / timing.seconds:.1f}× in time, "
            f"{plan.new_bytes / written:.1f}× in size"
        )
        row(f"`{name}`", timing.seconds, "imports and a bare write", floor, notes)
