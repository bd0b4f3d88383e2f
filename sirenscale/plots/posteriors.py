"""Plots of single posteriors."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from sirenscale.diagnostics.cube import even_grid, required
from sirenscale.diagnostics.jumps import has_jumps
from sirenscale.numerics.arrays import Floats
from sirenscale.numerics.resampling import resample
from sirenscale.plots import style
from sirenscale.plots.facets import FEW_LINES, Facets
from sirenscale.plots.labels import with_axis_titles

_TRUTH: dict[str, Any] = {"color": "0.55", "linewidth": 0.9, "zorder": 1}
_VISIBLE = -8.0  # the H0 axis spans all where ln density is within this of its peak: 4σ
_HEADROOM = 3  # a panel's height is at most this many times its highest peak inside the prior


def plot_posteriors(
    results: xr.Dataset,
    *,
    row: str | None = None,
    col: str | None = None,
    hue: str | None = None,
) -> style.Figure:
    """The posteriors of one realization with its true H0, as in Perna et al. 2025, Fig. 6.

    Unless one is selected, it is the finished realization whose true H0 is nearest to the prior's
    centre. Of many lines of sight, the first of each group is drawn. `row`, `col` and `hue` name
    axes of the cube, "realization" among them.

    Each panel has its own vertical scale. A posterior that piles up at the prior's edge may leave
    it at the top, rather than flatten the others.
    """
    nodes, step = even_grid(results)
    cube = with_axis_titles(_examples(results, (row, col, hue)))
    facets = Facets.plan(cube["log_posterior"].isel(H0=0, drop=True), row, col, hue)
    figure, panels = facets.grid(
        (2.45, 1.75), f"$H_0$ [{style.H0_UNITS}]", "Posterior density", share_y=False
    )
    # Read only what fits into the figure, and in one go.
    places = [panel | curve.where for _, panel in panels for curve in facets.curves]
    shown = {name: slice(max(place[name] for place in places) + 1) for name in places[0]}
    cube = cube.isel(shown)
    needed = {name: required(cube, name) for name in ("log_posterior", "rank", "H0_true")}
    cube = xr.Dataset(needed, attrs=cube.attrs).compute()
    visible = []
    for ax, panel in panels:
        visible += _draw(ax, cube.isel(panel), facets, nodes[0], step)
    low, high = (np.nanmin(visible), np.nanmax(visible)) if visible else nodes[[0, -1]]
    margin = 0.04 * (high - low) + 1e-3 * step
    panels[0][0].set_xlim(max(low - margin, nodes[0]), min(high + margin, nodes[-1]))
    return facets.finish(figure, [], [(Line2D([], [], **_TRUTH), "true $H_0$")] if visible else [])


def _draw(ax: Axes, cells: xr.Dataset, facets: Facets, start: float, step: float) -> list[float]:
    """Fills one panel, and returns the values of H0 that its axis must include."""
    ends, truths, inner_peaks = [], set(), []
    for curve in facets.curves:
        cell = cells.isel(curve.where)
        log_p = cell["log_posterior"].values.ravel().astype(float)
        if not np.isfinite(log_p.max()):
            continue
        positions = np.arange(len(log_p), dtype=float)
        if not has_jumps(cell):
            positions = np.union1d(positions, _around_peak(log_p))
            log_p = resample(log_p, positions)
        H0 = start + step * positions
        facets.draw(ax, curve, H0, np.exp(log_p))
        ends += list(H0[log_p >= log_p.max() + _VISIBLE][[0, -1]])
        if log_p[[0, -1]].max() < log_p.max() + np.log(0.8):  # it falls off toward both edges
            inner_peaks.append(np.exp(log_p.max()))
        truths.add(cell["H0_true"].item())
    for truth in truths:
        ax.axvline(truth, **_TRUTH)
    if not truths:
        ax.text(0.5, 0.5, "unfinished", transform=ax.transAxes, ha="center", color="0.4")
    ax.set_ylim(0, min(ax.get_ylim()[1], _HEADROOM * max(inner_peaks, default=np.inf)))
    ax.locator_params("y", nbins=4, steps=[1, 2, 5, 10])
    return [*ends, *truths]


def _around_peak(log_p: Floats) -> Floats:
    """Enough positions, in steps, to draw a posterior however narrow it is."""
    (seen,) = np.nonzero(log_p > log_p.max() + 2 * _VISIBLE)
    return np.linspace(max(seen[0] - 1, 0), min(seen[-1] + 1, len(log_p) - 1), 600, dtype=float)


def _examples(results: xr.Dataset, drawn: tuple[str | None, ...]) -> xr.Dataset:
    """Picks a few lines of sight and one realization, unless these axes are to be `drawn`."""
    if results.sizes.get("los", 1) > FEW_LINES and "los" not in drawn:
        groups = pd.Series(results.coords.get("group", results["los"]).values)
        results = results.isel(los=groups.drop_duplicates().index[:FEW_LINES])
    if "realization" in results.dims and "realization" not in drawn:
        rank, truth = required(results, "rank"), required(results, "H0_true")
        missing = _per_realization(rank.isnull())
        off_centre = _per_realization(abs(truth - results["H0"].mean()).fillna(np.inf))
        results = results.isel(realization=np.lexsort([off_centre, missing])[0])
    return results


def _per_realization(cells: xr.DataArray) -> Floats:
    return cells.mean([name for name in cells.dims if name != "realization"]).values
