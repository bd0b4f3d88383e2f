"""Bias against the number of events."""

import math
from typing import Any, Literal

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from sirenscale.diagnostics.cube import truth_is_fixed
from sirenscale.diagnostics.moments import bias
from sirenscale.diagnostics.pooling import Dims
from sirenscale.errors import InputError, suggest
from sirenscale.numerics.arrays import Floats
from sirenscale.plots import style
from sirenscale.plots.facets import Facets, chosen, default_pool, pooling_note

_UNITS = {
    "km/s/Mpc": ("bias", style.H0_UNITS),
    "percent": ("bias_percent", "%"),
    "sigma": ("bias_sigma", "posterior widths"),
}
_PALE: dict[str, Any] = {"linewidth": 3, "markeredgewidth": 3, "alpha": 0.2}
_MOST_TICKS, _MOST_LETTERS = 6, 30  # along a panel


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
    numeric = table[x].dtype.kind in "iuf" and bool(np.isfinite(table[x].values).all())
    table = table.sortby(x) if numeric else table
    place = _scale(table[x].values) if numeric else np.arange(table.sizes[x], dtype=float)
    span = float(np.ptp(place)) or 1.0

    facets = Facets.plan(table["n"].isel({x: 0}, drop=True), row, col, hue)
    xlabel, ylabel = style.axis_name(table[x]), f"Bias of $H_0$ [{unit_text}]"
    figure, panels = facets.grid((2.3, 2.0), xlabel, ylabel)
    # Curves stand side by side, so that their error bars do not hide each other.
    count = len(facets.curves)
    offsets = (np.arange(count) - (count - 1) / 2) * span * min(0.02, 0.1 / count)
    show_pull = truth_is_fixed(results) and name == "bias"
    for ax, panel in panels:
        ax.axhline(0, color="0.6", linewidth=0.7)
        for (look, where, label), offset in zip(facets.curves, offsets, strict=True):
            series, at, line = table.isel(panel | where), place + offset, style.line_style(look)
            if not numeric:
                line["linestyle"] = "none"
            values, errors = (series[key].values.ravel() for key in (name, f"{name}_error"))
            ax.plot(at, values, marker=style.marker(look), ms=4, label=label, **line)
            ax.vlines(at, values - errors, values + errors, line["color"], lw=1)
            if show_pull:
                pull = series["edge_pull"].values.ravel()
                ax.plot(at, pull, "_-" if numeric else "_", color=line["color"], **_PALE)
    _label_x([ax for ax, _ in panels], place, table[x].values, 0.12 * span if numeric else 0.5)
    extra = [(Line2D([], [], color="0.8", lw=3), "pull of the prior")] if show_pull else []
    return facets.finish(figure, [pooling_note(dim)], extra, markers=True)


def _label_x(panels: list[Axes], place: Floats, labels: np.ndarray, margin: float) -> None:
    """Ticks at a few of the `labels`, slanted if they would touch. The panels share their axis."""
    some = slice(None, None, math.ceil(len(labels) / _MOST_TICKS))
    texts = [style.plain(label, 14) for label in labels[some]]
    panels[0].set_xticks(place[some], texts)
    panels[0].set_xlim(place.min() - margin, place.max() + margin)
    if len(texts) * max(map(len, texts)) > _MOST_LETTERS:
        for ax in panels:
            ax.tick_params(axis="x", labelrotation=45)


def _scale(labels: Floats) -> Floats:
    """Where to draw increasing numbers: on a logarithmic scale if they span a factor of 4."""
    return np.log(labels) if labels[0] > 0 and labels[-1] >= 4 * labels[0] else labels
