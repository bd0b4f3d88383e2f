"""PP plots."""

import numpy as np
import xarray as xr
from matplotlib.patches import Patch

from sirenscale.diagnostics.cube import truth_is_fixed
from sirenscale.diagnostics.pooling import Dims
from sirenscale.diagnostics.ranks import SIGMAS, pp
from sirenscale.plots import style
from sirenscale.plots.facets import Facets, Where, default_pool, pooling_note

_GREYS = dict(zip(SIGMAS, ("0.76", "0.85", "0.93"), strict=True))


def _fewest(n: xr.DataArray) -> Where:
    index = np.unravel_index(np.where(n > 0, n, np.inf).argmin(), n.shape)
    return {str(name): int(at) for name, at in zip(n.dims, index, strict=True)}


def plot_pp(
    results: xr.Dataset,
    dim: Dims | None = None,
    *,
    row: str | None = None,
    col: str | None = None,
    hue: str | None = None,
    difference: bool = False,
) -> style.Figure:
    """PP curves with simultaneous 1, 2 and 3σ bands, laid out as Perna et al. 2025, Fig. 5.

    A curve below the diagonal means that H0 is biased low. `difference` subtracts the diagonal,
    which shows the thin bands of many realizations. `row`, `col` and `hue` name axes of the cube.
    `dim` pools as in `pp`; by default, many lines of sight are pooled by group.
    """
    dim = default_pool(results, dim)
    curves, fixed = pp(results, dim).compute(), truth_is_fixed(results)
    level = curves["level"].values
    base = level * difference
    facets = Facets.plan(curves["n"], row, col, hue)
    ylabel = "Fraction − level" if difference else "Fraction of realizations"
    figure, panels = facets.grid((2.05, 2.0), "Credible level", ylabel)
    for ax, panel in panels:
        shown = curves.isel(panel)
        sizes = shown["n"].values[shown["n"].values > 0]
        note = "unfinished"
        if sizes.size:
            # The band is that of the curve with the fewest realizations, which is the widest.
            fewest = shown.isel(_fewest(shown["n"]))
            for sigma in reversed(SIGMAS):
                low, high = (fewest[edge].sel(sigma=sigma) - base for edge in ("lower", "upper"))
                ax.fill_between(level, low, high, color=_GREYS[sigma], linewidth=0)
            note = f"n {'=' if sizes.min() == sizes.max() else '≥'} {sizes.min():,}"
        ax.plot(level, level - base, color="0.45", linewidth=0.6)
        for look, where, name in facets.curves():
            fraction = shown["fraction"].isel(where).values.ravel()
            ax.plot(level, fraction - base, label=name, **style.line_style(look))
        ax.text(0.05, 0.05 if difference else 0.89, note, transform=ax.transAxes, size=style.SMALL)
    ax, ticks = panels[0][0], [0, 0.25, 0.5, 0.75, 1]
    ax.set_xlim(0, 1)
    ax.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    if not difference:
        ax.set_ylim(-0.01, 1.01)
        ax.set_yticks(ticks, [f"{tick:g}" for tick in ticks])
    if fixed:
        return facets.finish(
            figure, [pooling_note(dim), "fixed true H0: ranks need not be uniform"], []
        )
    bands: list[style.Entry] = [(Patch(color=_GREYS[2]), "1, 2, 3σ bands")]
    return facets.finish(figure, [pooling_note(dim)], bands)
