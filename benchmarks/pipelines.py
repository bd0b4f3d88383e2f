"""Our own cost for each call of a pipeline; and, where it is installed, CHIMERA's time beside ours.

All figures are CPU times, which include every thread and every process that was started.
"""

import os
import sys
import tempfile
import tomllib
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from harness import duration, sized

import sirenscale as ss

EXAMPLES = Path(__file__).parents[1] / "examples"
PAPERS = {"catalog": {"kind": "clustered"}, "los": [{"name": "sky", "area_deg2": 1}]}
STUDIES = {
    "papers' model, 1 deg², 200 events": PAPERS,
    "the same with redshift errors": PAPERS | {"truth": {"redshift_error": "gair"}},
    "O5, 5,000 deg² to magnitude 17, 200 events": {
        "catalog": {"kind": "uniform"},
        "los": [{"name": "survey", "area_deg2": 5000}],
        "events": {"detector": "O5"},
        "truth": {"mag_limit": 17},
    },
}


def timed(call, *arguments):
    """The result of a call, and its CPU time."""
    start = sum(os.times()[:4])
    return call(*arguments), sum(os.times()[:4]) - start


def run(study, realizations):
    with tempfile.TemporaryDirectory() as folder:
        ss.run(
            study | {"realizations": realizations}, f"{folder}/a.zarr", workers=1, progress=False
        )


def set_up_and_each(study, more):
    """The time for a study of one realization, and for each of `more` further ones."""
    run(study, 1)  # This pays for the imports.
    _, one = timed(run, study, 1)
    _, many = timed(run, study, 1 + more)
    return one, (many - one) / more


def overhead():
    print("Our own cost for each call of a pipeline")
    instant = {"analysis": {"pipeline": "own"}, "pipeline": {"own": {"plugin": "calls:Instant"}}}
    for title in list(STUDIES)[: sized(None, 1)]:
        _, each = set_up_and_each(STUDIES[title] | instant, sized(200, 2))
        print(f"{title}: {1000 * each:.1f} ms")


def chimera(count):
    sys.path.append(str(EXAMPLES))
    from chimera_pipeline import Chimera

    study = tomllib.loads((EXAMPLES / "chimera.toml").read_text("utf-8"))
    study["H0"]["points"] = 41  # CHIMERA's time grows in proportion to this.
    H0, pipeline = np.linspace(40, 120, study["H0"]["points"]), Chimera()

    def compiled(mock):
        likelihood = pipeline.set_up(mock, H0)
        float(likelihood(H0=70.0))
        return likelihood

    mocks = [ss.mock(study, realization=number) for number in range(count)]
    pipeline.prepare(mocks[0])
    seconds = []
    for mock in mocks:
        likelihood, set_up = timed(compiled, mock)
        _, curve = timed(lambda own: [float(own(H0=float(value))) for value in H0], likelihood)
        seconds.append((set_up, curve))
    set_up, curve = np.median(seconds, axis=0)

    study["analysis"]["pipeline"] = "sirenscale"
    our_set_up, ours = set_up_and_each(study, 3000)
    print(f"\nOne posterior of examples/chimera.toml, the median of {count} mocks")
    print(f"CHIMERA: {duration(curve)}, after {duration(set_up)} of set-up for each mock")
    print(f"SirenScale: {duration(ours)}, after {duration(our_set_up)} of set-up for all mocks")
    print(
        f"ratio: {curve / ours:,.0f} without set-up, {(set_up + curve) / ours:,.0f} with CHIMERA's"
    )


if __name__ == "__main__":
    overhead()
    if find_spec("CHIMERA"):
        chimera(count=3)
    else:
        print("\nFor the comparison with CHIMERA: pip install chimera-gw")
