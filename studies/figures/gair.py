"""Figs. 1 to 11 of Gair et al. 2023."""

from collections.abc import Callable

import numpy as np
import xarray as xr

import sirenscale as ss
from sirenscale.physics.cosmology import MICE_COSMOLOGY
from sirenscale.plots.style import NORMAL, Figure, line_style

from .canvas import REDSHIFT, panels, with_legend
from .runs import Runs

#: Draws a cube, in the rows, columns and hues that its keywords name.
Plot = Callable[..., Figure]
#: Gives the cube of a bundled study: all its realizations, or one as an example.
Load = Callable[[str], xr.Dataset]

#: For each inconsistency of Fig. 11: its study, and the axis that goes from right to wrong.
INCONSISTENCIES = {
    "double counting": ("gair2023-double-counting", "true_double_count"),
    "step selection": ("gair2023-step", "selection"),
    "ignored cut": ("gair2023-z-max", "z_max"),
    "unnormalized": ("gair2023-unnormalized", "gw_likelihood"),
}


def _distance_error(sigma_dl: float) -> str:
    return rf"$\sigma_{{d_L}}/d_L$ = {sigma_dl:g}"


def detection(runs: Runs) -> Figure:
    """The detection probability against the true distance."""
    events = runs.study("gair2023-exact").events
    dl = np.linspace(0, 2.5 * events.threshold, 400)
    figure, [[ax]] = panels(1, 1, (4.4, 2.6))
    for index, sigma_dl in enumerate(events.sigma_dl):
        found = ss.detection_probability(dl, sigma_dl, events.threshold)
        ax.plot(dl, found, label=_distance_error(sigma_dl), **line_style(index))
    ax.axvline(events.threshold, color="0.55", linewidth=0.9, label="threshold")
    ax.set(xlabel="True distance $d_L$ [Mpc]", ylabel=r"$P_\mathrm{det}$", xlim=dl[[0, -1]])
    return with_legend(figure)


def densities(runs: Runs) -> Figure:
    """Each line of sight's true redshifts, and Eq. 13 where the paper takes them as uncertain."""
    exact, uncertain = runs.study("gair2023-exact"), runs.study("gair2023-uncertain")
    z = np.linspace(0, exact.truth.z_max, 561)
    volume = MICE_COSMOLOGY.volume_element(z)
    volume /= np.trapezoid(volume, z)
    figure, grid = panels(2, 2, sharex=True, sharey=True)
    for ax, los in zip(grid.flat, (entry.name for entry in exact.los), strict=True):
        true = ss.galaxies(exact, los)["z"].values
        heights, edges = np.histogram(true, z[::8], density=True)
        ax.stairs(heights, edges, fill=True, color="0.8", label="true redshifts")
        ax.plot(z, volume, label="uniform in comoving volume", **line_style(2))
        if los in (entry.name for entry in uncertain.los):
            observed = ss.galaxies(uncertain, los, realization=0)["z_observed"].values
            look = line_style(1) | {"linestyle": "-"}
            ax.plot(z, ss.redshift_density(z, observed), label="from observed redshifts", **look)
        ax.set_title(f"{los}: {len(true):,} galaxies", fontsize=NORMAL)
        ax.set(xlabel=REDSHIFT, ylabel="$p(z)$", xlim=z[[0, -1]])
        ax.label_outer()
    return with_legend(figure)


def host_likelihood(runs: Runs) -> Figure:
    """An event at the threshold, at the prior's largest H0: how far its likelihood reaches."""
    study = runs.study("gair2023-exact")
    dl, H0, z = study.events.threshold, study.H0.max, np.geomspace(0.2, 2, 120)
    figure, [[ax]] = panels(1, 1, (4.4, 2.6))
    for index, sigma_dl in enumerate(study.events.sigma_dl):
        # With one host that is always detected, this is the distance likelihood itself.
        values = [
            ss.single_event_likelihood(dl, host, H0=H0, sigma_dl=sigma_dl, threshold=1e6)
            for host in z
        ]
        ax.semilogy(z, values, label=_distance_error(sigma_dl), **line_style(index))
    ax.axvline(study.truth.z_max, color="0.55", linewidth=0.9, label="last hosts")
    ax.set(xlabel=REDSHIFT, ylabel="Likelihood [Mpc$^{-1}$]", xlim=z[[0, -1]], ylim=(1e-9, 1e-2))
    ax.set_title(f"Observed at {dl:g} Mpc, $H_0$ = {H0:g}", fontsize=NORMAL)
    return with_legend(figure)


def _posteriors(runs: Runs, name: str) -> Figure:
    return ss.plot_posteriors(runs.example(name), row="sigma_dl", hue="los")


def _one_galaxy(plot: Plot, load: Load) -> Figure:
    names = {"true_redshift_error": "δz/z", "redshift_likelihood": "likelihood"}
    return plot(load("gair2023-one-galaxy").rename(names), col="δz/z", hue="likelihood")


def _inconsistencies(plot: Plot, load: Load) -> Figure:
    """A column for each inconsistency, with its consistent twin above it."""
    cubes = [
        load(name).rename({axis: "analysis"}).assign_coords(analysis=["consistent", "inconsistent"])
        for name, axis in INCONSISTENCIES.values()
    ]
    cases = xr.DataArray(list(INCONSISTENCIES), dims="case", name="case")
    cube = xr.concat(cubes, cases, data_vars="all")
    figure = plot(cube, row="analysis", col="case", hue="sigma_dl")
    for ax, title in zip(figure.axes, INCONSISTENCIES, strict=False):  # the top row
        ax.set_title(title, fontsize=NORMAL)
    return figure


def _plot_shapes(cube: xr.Dataset, **facets: str) -> Figure:
    """Posteriors scaled to their peaks: those piled up at the prior's edge dwarf the rest."""
    figure = ss.plot_posteriors(cube, **facets)
    for ax in figure.axes:
        for line in ax.lines:
            line.set_ydata(line.get_ydata() / np.max(line.get_ydata()))
        ax.set_ylim(0, 1.08)
        if ax.get_ylabel():
            ax.set_ylabel("Posterior / peak")
        ax.label_outer()
    H0 = cube["H0"].values
    figure.axes[0].set_xlim(H0[0] - 5, H0[-1] + 5)
    return figure


FIGURES = {
    "gair-1": detection,
    "gair-2": densities,
    "gair-3": lambda runs: _posteriors(runs, "gair2023-exact"),
    "gair-4": host_likelihood,
    "gair-5": lambda runs: ss.plot_pp(runs.results("gair2023-exact"), difference=True),
    "gair-6": lambda runs: _posteriors(runs, "gair2023-uncertain"),
    "gair-7": lambda runs: ss.plot_pp(runs.results("gair2023-uncertain"), difference=True),
    "gair-8": lambda runs: _one_galaxy(ss.plot_posteriors, runs.example),
    "gair-9": lambda runs: _one_galaxy(ss.plot_pp, runs.results),
    "gair-10": lambda runs: ss.plot_posteriors(runs.example("gair2023-no-clustering")),
    "gair-11": lambda runs: _inconsistencies(_plot_shapes, runs.example),
    "gair-11-pp": lambda runs: _inconsistencies(ss.plot_pp, runs.results),
}
