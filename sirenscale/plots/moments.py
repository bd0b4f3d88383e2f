"""Bias against the number of events."""

from typing import Literal

import numpy as np
import xarray as xr
from matplotlib.lines import Line2D

from sirenscale.diagnostics.cube import truth_is_fixed
from sirenscale.diagnostics.moments import bias
from sirenscale.diagnostics.pooling import Dims
from sirenscale.errors import InputError, suggest
from sirenscale.plots import style
from sirenscale.plots.facets import Facets, chosen, default_pool, pooling_note

_UNITS = {
    "km/s/Mpc": ("bias", style.H0_UNITS),
    "percent": ("bias_percent", "%"),
    "sigma": ("bias_sigma", "posterior widths"),
}


def plot_bias(
    results: xr.Dataset,
    dim: Dims | None = None,
    *,
    x: str = "n_gw",
    unit: Literal["km/s/Mpc", "percent", "sigma"] = "km/s/Mpc",
    row: str | None = None,
    col: str | None = None,
    hue: str | None = None,
) -> style.Figure:
    """The bias of H0 against the axis `x`, with 1σ Monte Carlo errors.

    At a fixed true H0, pale lines show the pull of the prior (in km/s/Mpc only).
    `dim`, `row`, `col` and `hue` are as for `plot_pp`.
    """
    if unit not in _UNITS:
        raise InputError(f"Unknown unit {unit!r}. {suggest(unit, _UNITS)}")
    name, unit_text = _UNITS[unit]
    dim = default_pool(results, dim)
    table = bias(results, dim).compute()
    chosen("x", x, table["n"], [])
    table = table if x in table.dims else table.expand_dims(x)
    numeric = table[x].dtype.kind in "iuf"
    table = table.sortby(x) if numeric else table
    labels = table[x].values
    logarithmic = numeric and labels[0] > 0 and labels[-1] >= 4 * labels[0]
    place = np.log(labels) if logarithmic else labels if numeric else np.arange(len(labels))
    span = float(np.ptp(place)) or 1.0

    facets = Facets.plan(table["n"].isel({x: 0}, drop=True), row, col, hue)
    figure, panels = facets.grid(
        (2.3, 2.0), style.axis_name(table[x]), f"Bias of $H_0$ [{unit_text}]"
    )
    curves = list(facets.curves())
    # Curves stand side by side, so that their error bars do not hide each other.
    dodge = (np.arange(len(curves)) - (len(curves) - 1) / 2) * span * min(0.02, 0.1 / len(curves))
    show_pull = truth_is_fixed(results) and name == "bias"
    for ax, panel in panels:
        ax.axhline(0, color="0.6", linewidth=0.7)
        for (look, where, label), offset in zip(curves, dodge, strict=True):
            series, line = table.isel(panel | where), style.line_style(look)
            line["linestyle"] = line["linestyle"] if numeric else "none"
            values, errors = (series[key].values.ravel() for key in (name, f"{name}_error"))
            ax.plot(place + offset, values, marker=style.marker(look), ms=4, label=label, **line)
            ax.vlines(place + offset, values - errors, values + errors, line["color"], lw=1)
            if show_pull:
                pull = series["edge_pull"].values.ravel()
                ax.plot(
                    place + offset,
                    pull,
                    "_-" if numeric else "_",
                    color=line["color"],
                    lw=3,
                    mew=3,
                    alpha=0.2,
                )
    ax = panels[0][0]
    every = slice(None, None, -(-len(labels) // 6))
    ax.set_xticks(place[every], [style.plain(label, 14) for label in labels[every]])
    ax.set_xlim(place.min() - 0.12 * span, place.max() + 0.12 * span)
    if not numeric:
        for ax, _ in panels:
            ax.tick_params(axis="x", labelrotation=45)
    edges: list[style.Entry] = [(Line2D([], [], color="0.8", lw=3), "pull of the prior")]
    return facets.finish(figure, [pooling_note(dim)], edges * show_pull, markers=True)
