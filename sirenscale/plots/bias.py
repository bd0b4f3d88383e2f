"""Plots of the bias of H0."""

from typing import Any, Literal

import xarray as xr
from matplotlib.lines import Line2D

from sirenscale.diagnostics.cube import truth_is_fixed
from sirenscale.diagnostics.moments import bias
from sirenscale.diagnostics.parameters import about
from sirenscale.diagnostics.pooling import Dims
from sirenscale.plots import style
from sirenscale.plots.curves import CurvePlot
from sirenscale.plots.facets import default_pool, pooling_note
from sirenscale.plots.labels import in_unit, of_subject

_PALE: dict[str, Any] = {"linewidth": 3, "markeredgewidth": 3, "alpha": 0.2}


def plot_bias(
    results: xr.Dataset,
    dim: Dims | None = None,
    *,
    x: str = "n_gw",
    unit: Literal["km/s/Mpc", "percent", "sigma"] = "km/s/Mpc",
    row: str | None = None,
    col: str | None = None,
    hue: str | None = None,
    parameter: str = "H0",
) -> style.Figure:
    """The bias of H0 against the axis `x`, with 1σ Monte Carlo errors.

    At a fixed true H0, pale lines show the pull of the prior (in km/s/Mpc only).
    `dim`, `row`, `col` and `hue` are as for `plot_pp`.
    `parameter` names a fitted parameter to take in place of H0, such as "Om0".
    """
    results = about(results, parameter)
    column, unit_text = in_unit("bias", unit, ["km/s/Mpc", "percent", "sigma"])
    dim = default_pool(results, dim, x)
    plot = CurvePlot.of(
        bias(results, dim), column, x, f"Bias of {of_subject(results, unit_text)}", row, col, hue
    )
    show_pull = truth_is_fixed(results) and column == "bias"
    for ax, panel in plot.panels:
        ax.axhline(0, **style.GUIDE)
        for curve in plot.facets.curves if show_pull else []:
            pull, colour = (
                plot.values("edge_pull", panel, curve),
                style.line_style(curve.look)["color"],
            )
            ax.plot(plot.places(curve), pull, "_-", color=colour, **_PALE)
    extra = [(Line2D([], [], color="0.8", lw=3), "pull of the prior")] if show_pull else []
    return plot.facets.finish(plot.figure, [pooling_note(dim)], extra)
