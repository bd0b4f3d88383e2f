"""One figure for each bundled study that goes beyond the papers."""

import xarray as xr

import sirenscale as ss
from sirenscale.plots.style import H0_UNITS, Figure, line_style, marker

from .canvas import threshold_panels, with_legend
from .runs import Runs


def free_hosts(runs: Runs) -> Figure:
    """What each host model gains in bias and pays in width, where the truth is `fiducial`."""
    results = runs.results("free-hosts").sel(true_f_rate="fiducial", n_gw=500)
    table = ss.bias(results, "los").compute()
    figure, row = threshold_panels(table["threshold"], (2.7, 2.3))
    for ax, threshold in zip(row, table["threshold"], strict=True):
        ax.axhline(0, color="0.6", linewidth=0.7)
        for index, f_rate in enumerate(table["f_rate"].values):
            point = table.sel(threshold=threshold, f_rate=f_rate)
            x, y = point["width"].item(), point["bias"].item()
            errors = {"xerr": point["width_error"].item(), "yerr": point["bias_error"].item()}
            look = {"color": line_style(index)["color"], "markersize": 4, "linewidth": 1}
            ax.errorbar(x, y, fmt=marker(index), label=f_rate, **errors, **look)
        ax.set_xlabel(f"Posterior width [{H0_UNITS}]")
    row[0].set_ylabel(f"Bias of $H_0$ [{H0_UNITS}]")
    return with_legend(figure)


def _modelled_and_ignored(results: xr.Dataset, **facets: str) -> Figure:
    """PP curves of a study whose analysis first models the redshift errors, then ignores them."""
    results = results.rename(redshift_error="fault").assign_coords(fault=["modelled", "ignored"])
    return ss.plot_pp(results, hue="fault", **facets)


def redshift_errors(runs: Runs) -> Figure:
    results = runs.results("redshift-errors").sel(n_gw=200).rename(true_redshift_error="truth")
    return _modelled_and_ignored(results, row="threshold", col="truth")


def redshift_outliers(runs: Runs) -> Figure:
    return _modelled_and_ignored(runs.results("redshift-outliers").sel(los="narrow/all"))


FIGURES = {
    "o5-sky": lambda runs: ss.plot_sky(
        ss.events(runs.study("o5-depth"), threshold=12, true_mag_limit=19.5)
    ),
    "budget": lambda runs: ss.plot_budget(runs.results("budget")),
    "completeness": lambda runs: ss.plot_bias(runs.results("completeness")),
    "free-hosts": free_hosts,
    "redshift-errors": redshift_errors,
    "redshift-prior": lambda runs: ss.plot_bias(
        runs.results("redshift-prior"), hue="redshift_prior"
    ),
    "redshift-outliers": redshift_outliers,
    "matter-density": lambda runs: ss.plot_bias(runs.results("matter-density"), unit="percent"),
}
