"""Time and memory of the diagnostics on a cube of 946,800 posteriors, each beside a bare read.

    python benchmarks/diagnostics.py [STORE]
    python benchmarks/diagnostics.py --power    # instead: the smallest faults that verdicts find

The cube is run into STORE, which is kept, or else into a temporary folder (1.2 GB). The cube ten
times as large is the same store opened ten times and joined along `los`, so all of it is read.
Each job has a process of its own, and its time leaves out the imports.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import xarray as xr
from harness import sized
from scipy.optimize import brentq
from scipy.special import ndtr

import sirenscale as ss
from sirenscale.diagnostics import bands
from sirenscale.diagnostics.overview import overview
from sirenscale.report.page import write_report

STUDY = {
    "seed": 1,
    "realizations": 100,
    "catalog": {"kind": "clustered", "subsample": 3000},
    "los": [
        {"name": f"{area}deg2", "area_deg2": area, "count": count, "isotropic": True}
        for area, count in sized([(1, 100), (10, 100), (100, 60)], [(1, 2)])
    ],
    "events": {"threshold": sized([500, 1550, 4250], 1550), "n_gw": sized([100, 200, 500], 10)},
    "H0": {"min": 40, "max": 120, "points": 401},
    "truth": {"f_rate": "fiducial"},
    "analysis": {"f_rate": ["fiducial", "no_luminosity", "no_redshift", "uniform"]},
}


def read(results, *names):
    """Read and decode every chunk, and do nothing with it."""
    for name in names:
        data = results[name].data
        data.map_blocks(
            lambda block: np.zeros((1,) * block.ndim), chunks=(1,) * data.ndim
        ).compute()


def report(results):
    with tempfile.TemporaryDirectory() as folder:
        write_report(results, path := Path(folder, "report.html"))
        return f"{path.stat().st_size / 1e6:.1f} MB"


JOBS = {
    "read summaries": lambda results: read(results, "rank", "mean", "std", "H0_true"),
    "summary": ss.summary,
    "overview, with its read": lambda results: overview(results.drop_dims("H0").compute()),
    "report": report,
    "read posteriors": lambda results: read(results, "log_posterior"),
    "reweight": lambda results: ss.bias(ss.reweight(results, 50, 100)).compute(),
    "reweight, off the grid": lambda results: ss.bias(ss.reweight(results, 40.1, 119.9)).compute(),
    "hpd coverage": lambda results: ss.coverage(results, interval="hpd").compute(),
}


def measure(job, store, copies):
    """Seconds, peak megabytes, and what the job has to say."""
    parts = [ss.open_results(store) for _ in range(copies)]
    parts = [part.assign_coords(los=part["los"] + f"#{index}") for index, part in enumerate(parts)]
    results = xr.concat(parts, "los", data_vars="minimal", coords="minimal", compat="override")
    start = time.perf_counter()
    answer = JOBS[job](results)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / (1e6 if sys.platform == "darwin" else 1e3)
    return seconds, megabytes, answer if job == "report" else ""


def main(store):
    size = ss.run(STUDY, store)["rank"].size
    spawn = multiprocessing.get_context("spawn")
    print(f"{'job':24}{'posteriors':>12}{'seconds':>9}{'× read':>8}{'peak MB':>9}")
    with ProcessPoolExecutor(1, spawn, max_tasks_per_child=sized(1, None)) as pool:
        for copies, jobs in [(1, JOBS), (10, ["read posteriors", "reweight", "hpd coverage"])]:
            for job in jobs:
                seconds, megabytes, note = pool.submit(measure, job, store, copies).result()
                if job.startswith("read"):
                    bare = seconds
                figures = f"{size * copies:12,}{seconds:9.2f}{seconds / bare:8.1f}{megabytes:9.0f}"
                print(f"{job:24}{figures}  {note}", flush=True)


def smallest_faults(noise, rows):
    """The shift (in widths) and the excess scatter that are found in 80% of the sets of `noise`."""
    n = noise.shape[1]

    def surplus_power(offsets):
        curves = bands.count_below(ndtr(offsets)[..., None]) / n
        return np.mean(bands.p_value(curves, np.array(n)) <= 0.05 / rows) - 0.8

    far, tolerance = 9 / np.sqrt(n), 0.02 / np.sqrt(n)
    shift = brentq(lambda shift: surplus_power(noise + shift), 0, far, xtol=tolerance)
    scale = brentq(lambda scale: surplus_power(noise * scale), 1, 1 + far, xtol=tolerance)
    return f"{shift:.3f} ({scale:.2f})"


def power():
    rng = np.random.default_rng(0)
    print("realizations: shift (too narrow by) in tables of 1, 36 and 1,000 rows")
    for n, sets in sized([(100, 2000), (1000, 2000), (10_000, 400)], [(100, 100)]):
        noise = rng.normal(size=(sets, n))
        print(f"{n:12,}:", *(smallest_faults(noise, rows) for rows in (1, 36, 1000)), sep="  ")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("store", nargs="?")
    parser.add_argument("--power", action="store_true")
    arguments = parser.parse_args()
    if arguments.power:
        power()
    else:
        with tempfile.TemporaryDirectory() as folder:
            main(arguments.store or Path(folder, "cube.zarr"))
