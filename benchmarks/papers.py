"""The studies of Perna et al. 2025 and of Gair et al. 2023."""

from functools import partial

import inputs
import numpy as np
from baseline import direct_sum_with_kernels
from harness import best, fresh_run, heading, row, sized
from yardsticks import against_direct, direct_seconds

import sirenscale as ss

UNCERTAIN = {
    "catalog": {"kind": "clustered"},
    "truth": {"redshift_error": "gair"},
    "analysis": {"redshift_prior": "volume"},
}
#: The galaxies of Gair's cones.
D15, D21 = sized(48_028, 100), 944


def perna(folder):
    heading("Perna et al. 2025")
    store = folder / "perna.zarr"
    subsampled = fresh_run(inputs.bundled("perna2025", folder), store, "-j", 2)
    total = ss.status(store)["total"]
    against_direct("`perna2025`", subsampled, total, direct_seconds(), cores=2)
    each, beside = direct_seconds(points=161), "direct sum on its 161 points"
    against_direct("the same", subsampled, total, each, cores=2, beside=beside)

    whole = inputs.settings("perna2025")
    whole["catalog"]["subsample"] = "all"
    for case, study in {
        "every galaxy": inputs.saved(whole, folder),
        "`perna2025-full`: both": inputs.bundled("perna2025-full", folder),
    }.items():
        timing = fresh_run(study, store, "-j", 2)
        row(case, timing.seconds, "`perna2025`", subsampled.seconds, f"{timing.gigabytes:.2f} GB")


def gair(folder):
    heading("Uncertain redshifts")
    store = folder / "gair.zarr"
    study = UNCERTAIN | {"los": [inputs.gair_cone("D15")], "realizations": 10_000}
    timing = fresh_run(inputs.saved(study, folder), store, "-j", 2)
    total = ss.status(store)["total"]
    arrays = inputs.distances(200), np.linspace(40, 120, 161), inputs.redshifts(D15)
    sums = (partial(direct_sum_with_kernels, *arrays, dtype=own) for own in ("float32", "float64"))
    each, beside = min(map(best, sums)), "direct sum with kernels"
    against_direct(f"D15, {total:,} realizations", timing, total, each, cores=2, beside=beside)


def full(folder):
    heading("The full likelihood")
    store, draws = folder / "full.zarr", 400
    for sigma_dl in sized([0.1, 0.2], [0.2]):
        study = UNCERTAIN | {
            "realizations": 100,
            "los": [inputs.gair_cone("D21")],
            "events": {"sigma_dl": sigma_dl},
            "analysis": UNCERTAIN["analysis"] | {"redshift_likelihood": "full"},
        }
        timing = fresh_run(inputs.saved(study, folder), store, "-j", 1)
        ess = ss.open_results(store)["ess"]
        case = f"D21, full, sigma_dl = {sigma_dl} (ESS {ess.mean().values:.0f})"
        each, beside = draws * direct_seconds(200, D21, 161), f"{draws} exact-redshift direct sums"
        against_direct(case, timing, ess.size, each, cores=1, beside=beside)
