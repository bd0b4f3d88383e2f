"""Compare the `clustered` universe with a real cone of MICE, and time the built-in universes.

The cone, of radius 1°, is data/micecat_cone.parquet in the folder SIRENSCALE_TEST_DATA.
"""

import os
import sys
import time
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from harness import sized
from matplotlib.figure import Figure
from numpy.polynomial.polynomial import polyval

from sirenscale.physics.cosmology import MICE_COSMOLOGY
from sirenscale.universes.built_in import MICE_COUNTS, MICE_EDGES, UNIVERSES

IMAGE = Path(__file__).parents[1] / "docs" / "images" / "stand-in.png"
STAND_IN = UNIVERSES["clustered"]
AREA = np.pi  # deg²
CONES = sized(300, 3)
RMS_RANGES = [(0.1, 0.4), (0.4, 0.8), (0.8, 1.4)]
KEPT_EDGES = [0.1, 0.2, 0.3, 0.4]


def measure(z, mag):
    """The statistics of one cone, by quantity and redshift range."""
    counts = np.histogram(z, MICE_EDGES)[0] / AREA
    rms = {d: [STAND_IN.overdensity(z, *span, d).std() for span in RMS_RANGES] for d in (20, 80)}
    kept = np.histogram(z[mag < 19.5], KEPT_EDGES)[0] / np.histogram(z, KEPT_EDGES)[0]
    return pd.concat(
        {
            name: pd.Series(values, [f"{low} to {high}" for low, high in spans])
            for name, spans, values in [
                ("galaxies per deg²", pairwise(MICE_EDGES), counts),
                *((f"rms δ in {depth} Mpc/h", RMS_RANGES, rms[depth]) for depth in rms),
                ("share with r < 19.5", pairwise(KEPT_EDGES), kept),
            ]
        }
    )


def draw_cone(rng):
    galaxies = STAND_IN.draw(AREA, rng)
    z = galaxies.z
    dimming = MICE_COSMOLOGY.distance_modulus(z) + polyval(z, STAND_IN.k_correction)
    return z, galaxies.columns["abs_mag"] + dimming


def plot(real, mocks):
    bins = np.linspace(*STAND_IN.z_range, 170)
    mean = np.diff([STAND_IN.expected_count(AREA, z) for z in bins])
    figure = Figure(figsize=(9, 6), layout="constrained")
    panels = figure.subplots(1 + len(mocks), 2, sharex=True, sharey="col")
    cones = [("MICE", "C1", real), *(("stand-in", "C0", z) for z in mocks)]
    for (left, right), (name, color, z) in zip(panels, cones, strict=True):
        counts = np.histogram(z, bins)[0]
        for axes, unit, label in [(left, 1, "galaxies per bin"), (right, mean, "1 + δ")]:
            axes.stairs(counts / unit, bins, fill=True, color=color, label=name)
            axes.stairs(mean / unit, bins, baseline=None, color="k", label="mean of the stand-in")
            axes.set(ylabel=label, xlim=(0, bins[-1]))
        left.legend(loc="upper left", frameon=False)
    for axes in panels[-1]:
        axes.set_xlabel("redshift")
    figure.savefig(IMAGE, dpi=110)


def milliseconds(universe, area, rng):
    """The median processor time for a line of sight."""
    clock = [time.process_time()]
    for _ in range(sized(15, 1)):
        universe.draw(area, rng)
        clock.append(time.process_time())
    return 1e3 * np.median(np.diff(clock))


def main():
    if "SIRENSCALE_TEST_DATA" not in os.environ:
        sys.exit("Set SIRENSCALE_TEST_DATA to the folder that holds data/micecat_cone.parquet.")
    cone = pd.read_parquet(Path(os.environ["SIRENSCALE_TEST_DATA"], "data", "micecat_cone.parquet"))
    rng = np.random.default_rng(0)
    plot(cone.z, [draw_cone(rng)[0] for _ in range(2)])

    mocks = pd.DataFrame(measure(*draw_cone(rng)) for _ in range(CONES))
    table = pd.DataFrame({"real cone": measure(cone.z, cone.r_des_true)})
    table["stand-in"], table["scatter"] = mocks.mean(), mocks.std()
    table.loc["galaxies per deg²", "MICE"] = MICE_COUNTS
    print(table.round(3).to_string(na_rep=""), end="\n\n")

    for name, universe in UNIVERSES.items():
        for area in (0.001, 1, 10, 100):
            ms, count = milliseconds(universe, area, rng), universe.expected_count(area)
            print(f"{name:9} {area:5} deg²  {ms:5.1f} ms  {1e6 * ms / count:7.1f} ns per galaxy")


if __name__ == "__main__":
    main()
