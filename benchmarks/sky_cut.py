"""Cutting 100 pixels from a large Parquet file, beside a bare read plus `ang2pix`.

    python benchmarks/sky_cut.py [--rows 50000000] [--area 10] [--count 100]

The file is an octant of the sky in random order, made in the temporary folder and then deleted.
Each side runs in a process of its own, and imports are not timed. At full size it exits with 1 if
the cut takes more than 3 times the baseline or 1.5 GB.
"""

import argparse
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import healpy as hp
import numpy as np
import pandas  # noqa: F401  (Arrow imports it on first use, and imports are not timed)
import pyarrow as pa
import pyarrow.parquet as pq
from harness import sized

from sirenscale.catalogs.request import Pixels, Request
from sirenscale.catalogs.sky.cut import cut_sky
from sirenscale.catalogs.sky.pixels import PixelSearch

MAX_RATIO = 3
MAX_GB = 1.5
ROW_GROUP = 2**20
SCHEMA = pa.schema(dict.fromkeys(["ra", "dec", "z", "abs_mag"], pa.float64()))


def write_octant(path: Path, rows: int) -> int:
    rng = np.random.default_rng(0)
    with pq.ParquetWriter(path, SCHEMA) as writer:
        for start in range(0, rows, ROW_GROUP):
            u = rng.random((4, min(ROW_GROUP, rows - start)))
            columns = [90 * u[0], np.degrees(np.arcsin(u[1])), 1.4 * np.cbrt(u[2]), -19 - 3 * u[3]]
            writer.write_table(pa.table(columns, schema=SCHEMA))
    return rows


def bare(path: Path, region: Pixels) -> int:
    rows, nside = 0, PixelSearch(region).nside
    with pq.ParquetFile(path, pre_buffer=False) as file:
        for batch in file.iter_batches(ROW_GROUP, use_threads=False):
            ra, dec = np.from_dlpack(batch["ra"]), np.from_dlpack(batch["dec"])
            rows += len(hp.ang2pix(nside, ra, dec, lonlat=True))
    return rows


def cut(path: Path, region: Pixels) -> int:
    request = Request(needs={"abs_mag": "the benchmark"})
    return sum(len(galaxies) for _, galaxies in cut_sky([path], request, [region]))


def timed(function, *arguments) -> tuple[int, float, float, float]:
    """The rows handled, wall and CPU seconds, and the process's peak memory in GB."""
    wall, cpu = time.perf_counter(), time.process_time()
    rows = function(*arguments)
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9
    return rows, time.perf_counter() - wall, time.process_time() - cpu, peak


def measure(title: str, function, *arguments) -> tuple[float, float, float]:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        rows, wall, cpu, peak = pool.submit(timed, function, *arguments).result()
    print(f"{title:<20}{rows:>12,} rows {wall:6.1f} s wall {cpu:6.1f} s CPU {peak:5.2f} GB")
    return wall, cpu, peak


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=sized(50_000_000, 100_000))
    parser.add_argument("--area", type=float, default=10, help="of a pixel, in square degrees")
    parser.add_argument("--count", type=int, default=100)
    options = parser.parse_args()
    region = Pixels("pixels", options.area, options.count, seed=1)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "octant.parquet")
        measure("write the file", write_octant, path, options.rows)
        bare_wall, bare_cpu, _ = measure("bare read + ang2pix", bare, path, region)
        wall, cpu, peak = measure("cut_sky", cut, path, region)
    print(f"ratio: {wall / bare_wall:.2f} wall, {cpu / bare_cpu:.2f} CPU (limit {MAX_RATIO})")
    return sized(int(wall / bare_wall > MAX_RATIO or peak > MAX_GB), 0)


if __name__ == "__main__":
    sys.exit(main())
