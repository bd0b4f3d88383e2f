"""Single posteriors."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.lines import Line2D

from sirenscale.diagnostics.cube import has_jumps, variable
from sirenscale.diagnostics.patches import interpolate
from sirenscale.diagnostics.posteriors import even_grid
from sirenscale.physics.arrays import Floats
from sirenscale.plots import style
from sirenscale.plots.facets import FEW_LINES, Facets

_TRUTH: dict[str, Any] = {"color": "0.55", "linewidth": 0.9, "zorder": 1}
_VISIBLE = -8.0  # log density, relative to the peak


def _examples(results: xr.Dataset, drawn: set[str | None]) -> xr.Dataset:
    """Few lines of sight and one realization, except along the axes that are to be `drawn`."""
    if results.sizes.get("los", 1) > FEW_LINES and "los" not in drawn:
        groups = pd.Series(results.coords.get("group", results["los"]).values)
        results = results.isel(los=groups.drop_duplicates().index[:FEW_LINES])
    if "realization" in results.dims and "realization" not in drawn:
        rank, truth = variable(results, "rank"), variable(results, "H0_true")
        missing, off_centre = (
            part.mean([name for name in part.dims if name != "realization"]).values
            for part in (rank.isnull(), abs(truth - results["H0"].mean()).fillna(np.inf))
        )
        results = results.isel(realization=np.lexsort([off_centre, missing])[0])
    return results


def _smooth(log_p: Floats, jumps: bool) -> tuple[Floats, Floats]:
    """Positions (in steps) and densities that draw a posterior however narrow it is."""
    if jumps:
        return np.arange(len(log_p), dtype=float), np.exp(log_p.astype(float))
    last = len(log_p) - 1
    (seen,) = np.nonzero(log_p > log_p.max() + 2 * _VISIBLE)
    close = np.linspace(max(seen[0] - 1, 0), min(seen[-1] + 1, last), 600)
    positions = np.union1d(close, np.arange(last + 1)).astype(float)
    return positions, np.exp(interpolate(log_p.astype(float), positions))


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
    """
    nodes, step = even_grid(results)
    cube = _examples(results, {row, col, hue})
    log_p = cube["log_posterior"]
    facets = Facets.plan(log_p.isel(H0=0, drop=True), row, col, hue)
    figure, panels = facets.grid(
        (2.3, 1.75), f"$H_0$ [{style.H0_UNITS}]", "Posterior density", share_y=False
    )
    # Read only what fits into the figure, and in one go.
    places = [panel | where for _, panel in panels for _, where, _ in facets.curves()]
    extent = {name: slice(max(place[name] for place in places) + 1) for name in places[0]}
    cube = log_p.to_dataset().assign(H0_true=variable(cube, "H0_true")).isel(extent).compute()
    limits = []
    for ax, panel in panels:
        truths = set()
        for look, where, name in facets.curves():
            cell = cube.isel(panel | where)
            values = cell["log_posterior"].values.ravel()
            if not np.isfinite(values.max()):
                continue
            positions, density = _smooth(values, has_jumps(cell.assign_attrs(results.attrs)))
            H0 = nodes[0] + step * positions
            ax.plot(H0, density, label=name, **style.line_style(look))
            truth = cell["H0_true"].item()
            limits += [*H0[density >= density.max() * np.exp(_VISIBLE)][[0, -1]], truth]
            truths.add(truth)
        for truth in truths:
            ax.axvline(truth, **_TRUTH)
        if not truths:
            ax.text(0.5, 0.5, "unfinished", transform=ax.transAxes, ha="center", color="0.4")
    for ax, _ in panels:
        ax.set_ylim(bottom=0)
    low, high = (np.nanmin(limits), np.nanmax(limits)) if limits else nodes[[0, -1]]
    margin = 0.04 * (high - low) + 1e-3 * step
    panels[0][0].set_xlim(max(low - margin, nodes[0]), min(high + margin, nodes[-1]))
    return facets.finish(figure, [], [(Line2D([], [], **_TRUTH), "true $H_0$")])
