"""Compare the detector `O4` with the public alerts of that run.

They are data/o4_alerts.tsv in the folder SIRENSCALE_TEST_DATA.
"""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import sirenscale as ss

IMAGE = Path(__file__).parents[1] / "docs" / "images" / "o4-alerts.png"
#: The survey is too small to hold a host, so all hosts are smooth.
STUDY = {
    "catalog": {"kind": "uniform"},
    "los": [{"name": "speck", "area_deg2": 0.01}],
    "events": {"detector": "O4", "threshold": 9, "n_gw": 20_000},
    "H0": {"true": 70},
    "truth": {"f_rate": "no_luminosity"},
}
LABELS = {"distance": "Distance [Mpc]", "area": "90% area [deg²]"}


def plot(alerts, model):
    figure = Figure((10, 3), layout="constrained")
    *panels, joint = figure.subplots(1, 3)
    names = (f"{len(alerts)} alerts", "detector O4")
    for ax, (column, label) in zip(panels, LABELS.items(), strict=True):
        for events, name, colour in zip((alerts, model), names, ("k", "#D55E00"), strict=True):
            ax.ecdf(events[column], label=name, color=colour)
        ax.set(xscale="log", xlabel=label, ylabel="Share of events below")
    joint.plot(*model.head(1000).values.T, ".", color="#D55E00", alpha=0.4, markersize=3)
    joint.plot(*alerts.values.T, "k.", markersize=3)
    joint.set(xscale="log", yscale="log", xlabel=LABELS["distance"], ylabel=LABELS["area"])
    panels[0].set_xlim(150, 15_000)
    panels[1].set_xlim(5, 100_000)
    panels[0].legend(frameon=False, loc="upper left")
    figure.savefig(IMAGE, dpi=110, metadata={"Software": None})


def main():
    if "SIRENSCALE_TEST_DATA" not in os.environ:
        sys.exit("Set SIRENSCALE_TEST_DATA to the folder that holds data/o4_alerts.tsv.")
    table = pd.read_csv(Path(os.environ["SIRENSCALE_TEST_DATA"], "data", "o4_alerts.tsv"), sep="\t")
    table, events = table[table["classification"] == "BBH"], ss.events(STUDY)
    alerts = pd.DataFrame({"distance": table["distance"], "area": table["area(90)"]})
    model = pd.DataFrame({"distance": events["dl_true"], "area": events["area_deg2"]})
    plot(alerts, model)
    for name, own in {"alerts": alerts, "O4": model}.items():
        medians, logs = own.median(), np.log(own)
        print(
            f"{name:7} median {medians['distance']:,.0f} Mpc and {medians['area']:,.0f} deg²; "
            f"their logarithms scatter by {logs['distance'].std():.2f} and "
            f"{logs['area'].std():.2f}, with a correlation of {logs.corr().iloc[0, 1]:.2f}"
        )


if __name__ == "__main__":
    main()
