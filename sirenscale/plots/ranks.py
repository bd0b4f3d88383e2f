"""PP plots: the distribution of the ranks, against the diagonal of a correct analysis."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from numpy.typing import ArrayLike

from sirenscale.diagnostics.cube import as_cube, truth_is_fixed
from sirenscale.diagnostics.parameters import about, subject
from sirenscale.diagnostics.pooling import Dims
from sirenscale.diagnostics.ranks import pp
from sirenscale.numerics.arrays import Ints
from sirenscale.plots import style
from sirenscale.plots.facets import Facets, Where, default_pool, pooling_note
from sirenscale.plots.labels import symbol_of, with_axis_titles

_GREYS = ("0.76", "0.85", "0.93")  # of the 1, 2 and 3σ bands


def plot_pp(
    results: xr.Dataset | ArrayLike,
    dim: Dims | None = None,
    *,
    row: str | None = None,
    col: str | None = None,
    hue: str | None = None,
    difference: bool = False,
    parameter: str = "H0",
) -> style.Figure:
    """PP curves with simultaneous 1, 2 and 3σ bands, laid out as Perna et al. 2025, Fig. 5.

    A curve below the diagonal means that H0 is biased low. `difference` subtracts the diagonal,
    which shows the thin bands of many realizations. `row`, `col` and `hue` name axes of the cube.
    `dim` pools as in `pp`; by default, many lines of sight are pooled by group. `results` may
    also be a plain array of ranks.
    `parameter` names a fitted parameter to take in place of H0, such as "Om0".
    """
    results = about(as_cube(results), parameter)
    dim = default_pool(results, dim)
    table = with_axis_titles(pp(results, dim).compute())
    level = table["level"].values
    base = level if difference else 0
    facets = Facets.plan(table["n"], row, col, hue)
    ylabel = "Fraction − level" if difference else "Fraction of realizations"
    figure, panels = facets.grid((2.05, 2.0), "Credible level", ylabel)
    sizes = {}
    for ax, panel in panels:
        shown = table.isel(panel)
        sizes[ax] = _size_text(shown["n"].values)
        # The band is that of the curve with the fewest realizations, which is the widest.
        fewest = shown.isel(_fewest(shown["n"]))
        lower, upper = (fewest[edge].values - base for edge in ("lower", "upper"))
        for low, high, grey in reversed(list(zip(lower, upper, _GREYS, strict=True))):
            ax.fill_between(level, low, high, color=grey, linewidth=0)
        ax.plot(level, level - base, color="0.45", linewidth=0.6)
        for curve in facets.curves:
            facets.draw(ax, curve, level, shown["fraction"].isel(curve.where).values.ravel() - base)
    _set_limits(panels[0][0], difference)

    notes = [pooling_note(dim), _place_sizes(sizes)]
    name = subject(results).name
    notes += [f"ranks of {symbol_of(name)}"] * (name != "H0")
    if truth_is_fixed(results):
        return facets.finish(figure, [*notes, f"fixed true {name}: ranks need not be uniform"])
    bands = [(Patch(color=_GREYS[1]), "1, 2, 3σ bands")] if table["n"].any() else []
    return facets.finish(figure, notes, bands)


def _fewest(n: xr.DataArray) -> Where:
    """Where `n` is smallest, but not zero."""
    index = np.unravel_index(np.where(n.values > 0, n.values, np.inf).argmin(), n.shape)
    return {str(name): int(at) for name, at in zip(n.dims, index, strict=True)}


def _size_text(n: Ints) -> str:
    """How many realizations the curves of one panel have."""
    n = n[n > 0]
    if not n.size:
        return "unfinished"
    return f"n {'=' if n.min() == n.max() else '≥'} {n.min():,}"


def _place_sizes(sizes: dict[Axes, str]) -> str:
    """Returns the number of realizations for the caption, or writes each panel's own into it."""
    if len(texts := set(sizes.values())) == 1:
        return texts.pop()
    for ax, text in sizes.items():
        # A legend without entries, since a legend finds a place that no curve crosses.
        ax.legend(handles=[], title=text, title_fontsize=style.SMALL, frameon=False, borderpad=0.1)
    return ""


def _set_limits(ax: Axes, difference: bool) -> None:
    ticks = [0, 0.25, 0.5, 0.75, 1]
    texts = [f"{tick:g}" for tick in ticks]
    ax.set_xlim(0, 1)
    ax.set_xticks(ticks, texts)
    if not difference:
        ax.set_ylim(-0.01, 1.01)
        ax.set_yticks(ticks, texts)
