"""Figs. 3 to 8 and A.1 of Perna et al. 2025, and what changes with all the galaxies."""

import numpy as np

import sirenscale as ss
from sirenscale.plots.style import NORMAL, SMALL, Figure, line_style, marker

from .canvas import REDSHIFT, panels, threshold_panels, with_legend
from .runs import Runs

AREA = "10deg2"  # of Figs. 5 to 8
SINGLE, ISOTROPIC = f"{AREA}/000", f"{AREA}/all"


def detected_events(runs: Runs) -> Figure:
    """The events of one realization on a line of sight of 1 deg², for each threshold."""
    study = runs.example_study("perna2025")
    events = [ss.events(study, "1deg2/000", threshold) for threshold in study.events.threshold]
    return ss.plot_events(events)


def single_events(runs: Runs) -> Figure:
    """Eq. 18 for each area and host model, normalised at the nearest threshold."""
    study = runs.example_study("perna2025")
    dl = np.geomspace(100, max(study.events.threshold), 300)
    settings = {
        "H0": study.H0.true,
        "sigma_dl": study.events.sigma_dl,
        "threshold": min(study.events.threshold),
        "z_max": study.truth.z_max,
    }
    figure, grid = panels(1, len(study.los), (2.5, 2.4), sharex=True, sharey=True)
    for ax, entry in zip(grid.flat, study.los, strict=True):
        found = ss.galaxies(study, f"{entry.name}/000")
        for index, f_rate in enumerate(study.analysis.f_rate):
            values = ss.single_event_likelihood(
                dl, found["z"], abs_mag=found["abs_mag"], f_rate=f_rate, **settings
            )
            ax.loglog(dl, values, label=f_rate, **line_style(index))
        ax.set_title(f"{entry.area_deg2:g} deg²", fontsize=NORMAL)
        ax.set(xlabel=r"Observed distance $\hat{d}_L$ [Mpc]", xlim=dl[[0, -1]])
    grid[0, 0].set(ylabel="Likelihood [Mpc$^{-1}$]", ylim=(1e-6, None))
    return with_legend(figure)


def subsamples(runs: Runs) -> Figure:
    """Redshifts and magnitudes of a subsample and of all galaxies, in the paper's 20 bins."""
    study = runs.study("perna2025-full")
    size = study.catalog.subsample[0]
    columns = {"z": REDSHIFT, "abs_mag": r"Absolute magnitude $M - 5\,\log\,h$"}
    figure, grid = panels(len(study.los), 2, (3.3, 1.6), sharex="col", sharey="col")
    for row, entry in zip(grid, study.los, strict=True):
        whole, part = (ss.galaxies(study, f"{entry.name}/000", subsample=n) for n in ("all", size))
        for ax, column in zip(row, columns, strict=True):
            heights, edges = np.histogram(whole[column], 20, density=True)
            ax.stairs(heights, edges, fill=True, color="0.8", label="all galaxies")
            heights, _ = np.histogram(part[column], edges, density=True)
            ax.stairs(heights, edges, label=f"{size:,} of them", color=line_style(1)["color"])
        note = f"{entry.area_deg2:g} deg²: {whole.sizes['galaxy']:,} galaxies"
        row[0].text(0.04, 0.85, note, transform=row[0].transAxes, size=SMALL)
        row[0].set_ylabel("$p(z)$")
        row[1].set(ylabel="$p(M)$ [mag$^{-1}$]", yscale="log")
    for ax, label in zip(grid[-1], columns.values(), strict=True):
        ax.set_xlabel(label)
    return with_legend(figure)


def subsampling(runs: Runs) -> Figure:
    """The mean rank of each line of sight: with all its galaxies, against with a subsample."""
    results = runs.results("perna2025-full", AREA).sel(n_gw=500).drop_sel(los=ISOTROPIC)
    ranks = ss.calibration(results)["mean_rank"].compute()
    figure, row = threshold_panels(ranks["threshold"], (2.3, 2.3))
    models = list(enumerate(["fiducial", "no_luminosity", "no_redshift"]))
    for ax, threshold in zip(row, ranks["threshold"], strict=True):
        ax.axhline(0.5, color="0.7", linewidth=0.6)
        ax.axvline(0.5, color="0.7", linewidth=0.6)
        for index, f_rate in reversed(models):  # the right one on top
            points = ranks.sel(threshold=threshold, f_rate=f_rate).transpose("subsample", "los")
            look = {"color": line_style(index)["color"], "markersize": 3, "markeredgewidth": 0}
            ax.plot(*points.values, marker(index), label=f_rate, alpha=0.75, **look)
        ax.set(xlabel="Mean rank, subsampled", xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    row[0].set_ylabel("Mean rank, all galaxies")
    return with_legend(figure)


def _pp(runs: Runs, los: str) -> Figure:
    return ss.plot_pp(runs.results("perna2025", AREA).sel(los=los))


def _posteriors(runs: Runs, los: str, threshold: float, n_gw: int) -> Figure:
    cube = runs.example("perna2025", AREA)
    return ss.plot_posteriors(cube.sel(los=los, threshold=threshold, n_gw=n_gw))


FIGURES = {
    "perna-3": detected_events,
    "perna-4": single_events,
    "perna-5": lambda runs: _pp(runs, SINGLE),
    "perna-6": lambda runs: _posteriors(runs, SINGLE, 1550, 200),
    "perna-7": lambda runs: _pp(runs, ISOTROPIC),
    "perna-8": lambda runs: _posteriors(runs, ISOTROPIC, 4250, 500),
    "perna-a1": subsamples,
    "perna-subsampling": subsampling,
}
