"""Plots of a measurement from real events."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from sirenscale.diagnostics.cube import required
from sirenscale.numerics.arrays import Floats
from sirenscale.numerics.resampling import resample
from sirenscale.plots import style
from sirenscale.plots.facets import Facets
from sirenscale.plots.labels import plain

_H0_LABEL = f"$H_0$ [{style.H0_UNITS}]"
_NAMED_EVENTS = 6  # There are so many colours besides the black of the combined posterior.
_FEWEST_POINTS = 800  # of a curve, so that a narrow peak is drawn smoothly


def plot_measurement(
    measured: xr.Dataset, *, row: str | None = None, col: str | None = None
) -> style.Figure:
    """Each event's likelihood, and the combined posterior with its 68.3% interval.

    Each analysis has a panel, and `row` and `col` name their axes. Of many events, the six with the
    highest peaks are named.
    """
    likelihoods = required(measured, "log_likelihood")
    if "event" not in likelihoods.dims:
        likelihoods = likelihoods.expand_dims("event")
    cells = required(measured, "mode").drop_vars("event", errors="ignore")
    facets = Facets.plan(cells, row, col, None, hues_to_try=[])
    figure, panels = facets.grid((2.6, 1.9), _H0_LABEL, "Density", share_y=False)
    peaks = likelihoods.max([dim for dim in likelihoods.dims if dim != "event"]).values
    named = sorted(np.argsort(-peaks, stable=True)[:_NAMED_EVENTS].tolist())
    others: dict[str, Any] = {"color": "0.7", "linewidth": 0.5}
    combined = style.line_style(0, 1.8)
    looks = {event: style.line_style(place + 1, 1.1) for place, event in enumerate(named)}
    for ax, panel in panels:
        cell = measured.isel(panel)
        H0, density = _curves(cell["log_posterior"])
        inside = (cell["low"].item() <= H0) & (cell["high"].item() >= H0)
        ax.fill_between(H0, density[0], where=inside.tolist(), color="0.9", linewidth=0)
        ax.plot(H0, density[0], **combined, zorder=2)
        for event, curve in enumerate(_curves(likelihoods.isel(panel))[1]):
            ax.plot(H0, curve, **looks.get(event, others), zorder=3 if event in looks else 1.5)
        _frame(ax, H0)
    entries: list[style.Entry] = [(Line2D([], [], **combined), "combined")]
    entries += [
        (Line2D([], [], **looks[at]), plain(likelihoods["event"].values[at])) for at in named
    ]
    if len(peaks) > len(named):
        entries.append((Line2D([], [], **others), f"{len(peaks) - len(named):,} more"))
    return facets.finish(figure, ["shaded: the shortest 68.3% interval"], entries)


def plot_analyses(
    measured: xr.Dataset, *, row: str | None = None, col: str | None = None, hue: str | None = None
) -> style.Figure:
    """The combined posteriors of a measurement's analyses, side by side.

    Above each curve stand its mode and its shortest 68.3% interval. By default the curves are the
    variants. `row`, `col` and `hue` name axes of the measurement.
    """
    facets = Facets.plan(required(measured, "mode"), row, col, hue)
    figure, panels = facets.grid((2.9, 2.2), _H0_LABEL, "Posterior density", share_y=False)
    for ax, panel in panels:
        cells = [measured.isel(panel | curve.where) for curve in facets.curves]
        for curve, cell in zip(facets.curves, cells, strict=True):
            H0, density = _curves(cell["log_posterior"])
            facets.draw(ax, curve, H0, density[0])
        top = ax.dataLim.ymax
        spacing = top * min(0.07, 0.6 / len(cells))
        for place, (curve, cell) in enumerate(zip(facets.curves, cells, strict=True)):
            height, look = 1.03 * top + spacing * (len(cells) - place), style.line_style(curve.look)
            ax.plot([cell["low"].item(), cell["high"].item()], [height] * 2, **look)
            marker = style.marker(curve.look)
            ax.plot(
                cell["mode"].item(), height, marker=marker, ms=4, color=look["color"], clip_on=False
            )
        _frame(ax, H0)
    return facets.finish(figure, ["above: the mode and the shortest 68.3% interval"])


def _curves(log_density: xr.DataArray) -> tuple[Floats, Floats]:
    """Enough values of H0 for smooth lines, and the densities there as (curve, H0)."""
    stored = log_density["H0"].values
    rows = log_density.transpose(..., "H0").values.reshape(-1, len(stored)).astype(float)
    positions = np.linspace(0, len(stored) - 1, max(_FEWEST_POINTS, len(stored)))
    # Interpolation rings beside the steep drop to an H0 that allows no host, so that is left out.
    rows[rows < rows.max(axis=1, keepdims=True) - 50] = -np.inf
    return np.interp(positions, np.arange(len(stored)), stored), np.exp(resample(rows, positions))


def _frame(ax: Axes, H0: Floats) -> None:
    ax.set_xlim(H0[0], H0[-1])
    ax.set_ylim(0, 1.06 * ax.dataLim.ymax)
    ax.locator_params("y", nbins=4, steps=[1, 2, 5, 10])
