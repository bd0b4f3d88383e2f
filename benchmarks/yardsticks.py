"""The times that ours stand beside: baselines to beat, and floors that no code can beat."""

import io
import os
from functools import cache, partial

import numpy as np
from baseline import direct_sum, plain_loop
from harness import best, duration, python, row, sized
from inputs import distances, redshifts
from matplotlib.figure import Figure

#: The pairs of an event and a galaxy that a direct sum is timed on, at most.
TIMED_PAIRS = sized(3e8, 1e6)


@cache
def direct_seconds(n_gw=200, galaxies=3000, points=401):
    """One posterior by the fastest of three direct sums. A long one is timed on fewer points."""
    timed = int(np.clip(TIMED_PAIRS // (n_gw * galaxies), 1, points))
    arrays = distances(n_gw), np.linspace(40, 120, timed), redshifts(galaxies), np.ones(galaxies)
    sums = [partial(direct_sum, dtype=dtype) for dtype in (np.float32, np.float64)]
    sums += [plain_loop] * (n_gw * galaxies < 1e8)  # It holds all pairs in memory at once.
    return min(best(partial(each, *arrays)) for each in sums) * points / timed


def against_direct(case, timing, posteriors, each, cores, beside="direct sum"):
    """The row of a run, beside as many direct sums of `each` seconds as it has posteriors."""
    cost = duration(timing.seconds * cores / posteriors)
    notes = f"{cost} a posterior and core, {timing.gigabytes:.2f} GB"
    row(case, timing.seconds, beside, each * posteriors, notes, cores)


@cache
def imports():
    libraries = "numpy, scipy.special, zarr, xarray, dask.array, pydantic"
    return best(partial(python, "-c", f"import {libraries}"))


def bare_write(count, folder):
    """The seconds that writing and syncing so many bytes takes, in pieces of 8 MB."""
    piece, file = os.urandom(min(count, 8_000_000)), folder / "bare"

    def write():
        with file.open("wb") as stream:
            for _ in range(max(1, round(count / len(piece)))):
                stream.write(piece)
            os.fsync(stream.fileno())

    seconds = best(write, 1)
    file.unlink()
    return seconds


def bare_read(folder, pattern="*"):
    """The seconds that finding and reading the files takes, with no decoding."""

    def read():
        return [len(file.read_bytes()) for file in folder.rglob(pattern) if file.is_file()]

    return best(read, 1)


def render(figure):
    figure.savefig(io.BytesIO(), format="png")


def empty_panels(like):
    """The seconds that Matplotlib takes for a figure of that size with as many empty panels."""

    def draw():
        figure = Figure(like.get_size_inches(), like.dpi, layout="constrained")
        figure.subplots(*like.axes[0].get_gridspec().get_geometry())
        render(figure)

    return best(draw)
