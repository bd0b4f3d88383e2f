"""Plots of how precisely H0 is measured."""

from typing import Literal

import numpy as np
import xarray as xr
from matplotlib.colors import Normalize

from sirenscale.diagnostics.moments import bias
from sirenscale.diagnostics.parameters import about
from sirenscale.diagnostics.pooling import Dims
from sirenscale.errors import InputError
from sirenscale.plots import style
from sirenscale.plots.curves import CurvePlot, along, slant_if_crowded
from sirenscale.plots.facets import Facets, default_pool, pooling_note
from sirenscale.plots.labels import axis_name, in_unit, of_subject, with_axis_titles

_MOST_NUMBERED = 8  # with more cells along a side of a map, they have no room for their numbers


def plot_precision(
    results: xr.Dataset,
    dim: Dims | None = None,
    *,
    x: str = "n_gw",
    y: str | None = None,
    unit: Literal["km/s/Mpc", "percent"] = "km/s/Mpc",
    row: str | None = None,
    col: str | None = None,
    hue: str | None = None,
    parameter: str = "H0",
) -> style.Figure:
    """The posteriors' mean standard deviation against the axis `x`, or as a map over `x` and `y`.

    `dim`, `row`, `col` and `hue` are as for `plot_pp`. A map has no `hue`.
    `parameter` names a fitted parameter to take in place of H0, such as "Om0".
    """
    results = about(results, parameter)
    column, unit_text = in_unit("width", unit, ["km/s/Mpc", "percent"])
    label = f"Width of {of_subject(results, unit_text)}"
    dim = default_pool(results, dim, x)
    table = bias(results, dim)
    if y is None:
        plot = CurvePlot.of(table, column, x, label, row, col, hue)
        plot.figure.axes[0].set_ylim(bottom=0)
        return plot.facets.finish(plot.figure, [pooling_note(dim)])
    if hue is not None or x == y:
        raise InputError("A map needs two different axes as x and y, and has no hue.")
    figure, facets = _map(with_axis_titles(table.compute()), column, label, x, y, row, col)
    return facets.finish(figure, [pooling_note(dim)])


def _map(
    table: xr.Dataset, column: str, label: str, x: str, y: str, row: str | None, col: str | None
) -> tuple[style.Figure, Facets]:
    """One cell for each pair of labels, with the same colour scale in all panels."""
    table, across = along(table, "x", x)
    table, up = along(table, "y", y)
    facets = Facets.plan(table["n"].isel({x: 0, y: 0}, drop=True), row, col, None, hues_to_try=[])
    figure, panels = facets.grid((2.6, 2.1), axis_name(table[x]), axis_name(table[y]))
    widths = np.ma.masked_invalid(table[column].values)
    scale = Normalize(widths.min(), widths.max()) if widths.count() else Normalize(0, 1)
    for ax, panel in panels:
        values = table[column].isel(panel).transpose(y, x, ...).values
        values = values.reshape(len(up.texts), len(across.texts))
        edges = (np.arange(size + 1) - 0.5 for size in reversed(values.shape))
        mesh = ax.pcolormesh(*edges, values, cmap="viridis_r", norm=scale)
        ax.tick_params(length=0)
        if max(values.shape) <= _MOST_NUMBERED:
            for at_y, at_x in np.argwhere(np.isfinite(values)):
                value = values[at_y, at_x]
                ink = "black" if scale(value) < 0.45 else "white"
                ax.text(
                    at_x,
                    at_y,
                    f"{value:.1f}" if value >= 1 else f"{value:.2g}",
                    color=ink,
                    size=style.SMALL,
                    ha="center",
                    va="center",
                )
    for axis, placing in ((panels[0][0].xaxis, across), (panels[0][0].yaxis, up)):
        every = -(-len(placing.texts) // _MOST_NUMBERED)
        axis.set_ticks(range(0, len(placing.texts), every), placing.texts[::every])
    slant_if_crowded([ax for ax, _ in panels])
    bar = figure.colorbar(mesh, ax=[ax for ax, _ in panels], pad=0.02)
    bar.set_label(label, fontsize=style.NORMAL)
    bar.ax.tick_params(labelsize=style.SMALL)
    figure.set_figwidth(figure.get_figwidth() + 0.7)
    return figure, facets
