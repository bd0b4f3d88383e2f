"""Plots of the shift of H0 between analyses of the same events."""

from typing import Literal

import xarray as xr
from matplotlib.patches import Patch

from sirenscale.diagnostics.budget import LIMIT
from sirenscale.diagnostics.cube import H0_is_fixed
from sirenscale.diagnostics.parameters import about, subject
from sirenscale.diagnostics.pooling import Dims
from sirenscale.diagnostics.shifts import Labels, Pairs
from sirenscale.errors import InputError
from sirenscale.plots import style
from sirenscale.plots.curves import CurvePlot
from sirenscale.plots.facets import default_pool, pooling_note
from sirenscale.plots.labels import in_unit, of_subject, plain, symbol_of

_BAND_GREY = "0.9"


def plot_budget(
    results: xr.Dataset,
    reference: Labels = None,
    dim: Dims | None = None,
    *,
    near: float | None = None,
    within: float | None = None,
    x: str = "n_gw",
    row: str | None = None,
    col: str | None = None,
    hue: str | None = None,
    parameter: str = "H0",
) -> style.Figure:
    """The shift of each analysis, in posterior widths, against the number of events.

    A curve leaves the grey band at the `n_gw_limit` of `ss.budget`. `reference`, `near` and
    `within` are as for `ss.shift`, and `dim`, `row`, `col` and `hue` as for `plot_pp`.
    `parameter` names a fitted parameter to take in place of H0, such as "Om0".
    """
    results = about(results, parameter)
    dim = default_pool(results, dim, x)
    pairs = Pairs.of(results, reference, dim).near(near, within)
    plot = _draw(pairs, "sigma", x, row, col, hue)
    for ax, _ in plot.panels:
        ax.axhspan(-LIMIT, LIMIT, color=_BAND_GREY, linewidth=0, zorder=0)
    band = (Patch(color=_BAND_GREY), "within half a width")
    return plot.facets.finish(plot.figure, [pooling_note(dim), _reference_note(pairs)], [band])


def plot_shift(
    results: xr.Dataset,
    reference: Labels = None,
    dim: Dims | None = None,
    *,
    unit: Literal["km/s/Mpc", "sigma"] = "km/s/Mpc",
    row: str | None = None,
    col: str | None = None,
    hue: str | None = None,
    parameter: str = "H0",
) -> style.Figure:
    """The shift of each analysis against the true H0, in eight equal parts of the prior.

    `reference` is as for `ss.shift`, and `dim`, `row`, `col` and `hue` are as for `plot_pp`.
    `parameter` names a fitted parameter to take in place of H0, such as "Om0".
    """
    results = about(results, parameter)
    if H0_is_fixed(results):
        raise InputError("The true H0 is fixed here. ss.plot_budget draws the shift at that value.")
    dim = default_pool(results, dim)
    pairs = Pairs.of(results, reference, dim).across_prior()
    plot = _draw(pairs, unit, "H0_true", row, col, hue)
    return plot.facets.finish(plot.figure, [pooling_note(dim), _reference_note(pairs)])


def _draw(
    pairs: Pairs, unit: str, x: str, row: str | None, col: str | None, hue: str | None
) -> CurvePlot:
    """Draws every analysis but the reference, whose shift is zero by definition."""
    column, unit_text = in_unit("shift", unit, ["km/s/Mpc", "sigma"])
    table = pairs.table()
    if x not in pairs.reference.axes:
        table[column] = table[column].where(~pairs.reference.mask)
    name = subject(pairs.results).name
    label = f"Shift [{unit_text}]" if name == "H0" else f"Shift of {of_subject(pairs.results)}"
    label = f"Shift of {symbol_of(name)} / width" if unit == "sigma" else label
    plot = CurvePlot.of(table, column, x, label, row, col, hue)
    for ax, _ in plot.panels:
        ax.axhline(0, **style.GUIDE)
    return plot


def _reference_note(pairs: Pairs) -> str:
    return f"relative to {plain(pairs.reference.name, 60)}"
