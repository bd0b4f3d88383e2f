"""Drawing a column of a table, with its errors, against one axis of the cube."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from sirenscale.numerics.arrays import Floats, Ints
from sirenscale.plots import style
from sirenscale.plots.facets import Curve, Facets, Where, chosen, default_hues, varying
from sirenscale.plots.labels import SELF_EXPLAINING, axis_name, plain, with_axis_titles

_MOST_TICKS, _MOST_LETTERS = 8, 30  # that fit along a panel


@dataclass(frozen=True)
class Placing:
    """Where the labels of an axis are drawn: numbers at their values, and words after them.

    An axis can hold both, as in mag_limit = [19, 21, "none"]. A line joins only the numbers.
    """

    #: The indices that sort the labels from left to right. The other fields are in that order.
    order: Ints
    places: Floats
    texts: list[str]
    #: How many of the labels are numbers.
    numbers: int
    is_logarithmic: bool

    @classmethod
    def of(cls, coord: xr.DataArray) -> "Placing":
        labels = coord.values.tolist()
        values = np.array(pd.to_numeric(labels, errors="coerce"), float)
        if coord.dtype == bool or coord.name in SELF_EXPLAINING:
            values[:] = np.nan
        values[~np.isfinite(values)] = np.nan
        order = np.argsort(values, kind="stable")  # NaN, which is each word, comes last
        numbers = np.sort(values[~np.isnan(values)])
        is_logarithmic = _is_more_even_in_logarithms(numbers)
        scaled = np.log(numbers) if is_logarithmic else numbers
        # Words stand apart by the mean step, but by no less than their texts need.
        step = np.ptp(scaled) / min(len(scaled) - 1, 4) if len(set(scaled)) > 1 else 1.0
        last = scaled[-1] if len(scaled) else -1.0
        words = last + step * np.arange(1, len(labels) - len(numbers) + 1)
        places = np.append(numbers, np.exp(words) if is_logarithmic else words)
        texts = [plain(_rounded(labels[index]), 20) for index in order]
        return cls(order, places, texts, len(numbers), is_logarithmic)

    def label(self, panels: list[Axes]) -> None:
        """Sets the scale and the ticks of the x axis, which the `panels` share."""
        first = panels[0]
        if self.is_logarithmic:
            first.set_xscale("log")
            first.xaxis.set_minor_locator(NullLocator())
        scaled = np.log(self.places) if self.is_logarithmic else self.places
        # Each word has a tick. A number has one unless it would crowd the one before it.
        ticked = [0]
        for index in range(1, len(scaled)):
            room = (scaled[index] - scaled[ticked[-1]]) * _MOST_TICKS >= np.ptp(scaled)
            if room or index >= self.numbers:
                ticked.append(index)
        texts = [self.texts[index] for index in ticked]
        first.set_xticks(self.places[ticked], texts)
        margin = 0.08 * np.ptp(scaled) if self.numbers > 1 else 0.5
        limits = np.array([scaled[0] - margin, scaled[-1] + margin])
        first.set_xlim(*(np.exp(limits) if self.is_logarithmic else limits))
        slant_if_crowded(panels)


def slant_if_crowded(panels: list[Axes]) -> None:
    """Slants the labels of the x axis if they would touch."""
    for ax in panels:
        texts = ax.get_xticklabels()
        if len(texts) * max((len(text.get_text()) for text in texts), default=0) > _MOST_LETTERS:
            for text in texts:
                text.set(rotation=40, ha="right", rotation_mode="anchor")


def _rounded(label: object) -> object:
    return float(f"{label:.6g}") if isinstance(label, float) else label


def _is_more_even_in_logarithms(numbers: Floats) -> bool:
    """Whether increasing `numbers` span a factor of 4, and crowd less on a logarithmic scale."""
    if len(numbers) < 2 or numbers[0] <= 0 or numbers[-1] < 4 * numbers[0]:
        return False
    linear, logarithmic = (np.diff(x).min() / np.ptp(x) for x in (numbers, np.log(numbers)))
    return bool(logarithmic >= linear)


def along(table: xr.Dataset, role: str, axis: str) -> tuple[xr.Dataset, Placing]:
    """The table with the user's `axis` as a dimension, sorted as it will be drawn."""
    chosen(role, axis, table["n"], [])
    table = table if axis in table.dims else table.expand_dims(axis)
    placing = Placing.of(table[axis])
    return table.isel({axis: placing.order}), placing


@dataclass(frozen=True)
class CurvePlot:
    """A figure with its curves drawn, which still lacks its caption and its legend."""

    figure: style.Figure
    facets: Facets
    panels: list[tuple[Axes, Where]]
    #: The table as it was drawn, sorted along x.
    table: xr.Dataset
    placing: Placing

    @classmethod
    def of(
        cls,
        table: xr.Dataset,
        column: str,
        x: str,
        ylabel: str,
        row: str | None,
        col: str | None,
        hue: str | None,
    ) -> "CurvePlot":
        """Draws `column` against `x`, with the bars of its `_error`."""
        table, placing = along(with_axis_titles(table.compute()), "x", x)
        cells = table["n"].isel({x: 0}, drop=True)
        free = varying(cells)
        facets = Facets.plan(cells, row, col, hue, [*default_hues(free), *reversed(free)])
        figure, panels = facets.grid((2.5, 2.0), axis_name(table[x]), ylabel)
        plot = cls(figure, facets, panels, table, placing)
        for ax, panel in panels:
            for curve in facets.curves:
                values, errors = (
                    plot.values(key, panel, curve) for key in (column, f"{column}_error")
                )
                places = plot.places(curve)
                facets.draw(
                    ax, curve, places, values, marker=style.marker(curve.look), markersize=4
                )
                colour = style.line_style(curve.look)["color"]
                ax.vlines(places, values - errors, values + errors, colour, linewidth=1)
        placing.label([ax for ax, _ in panels])
        return plot

    def values(self, column: str, panel: Where, curve: Curve) -> Floats:
        """The points of one curve in one panel."""
        return self._with_breaks(self.table[column].isel(panel | curve.where).values.ravel())

    def places(self, curve: Curve) -> Floats:
        """The x of a curve's points. With no line to follow, the curves stand side by side."""
        places, curves = self.placing.places, self.facets.curves
        if self.placing.numbers < 2:
            places = places + (curves.index(curve) - (len(curves) - 1) / 2) * min(
                0.1, 0.6 / len(curves)
            )
        return self._with_breaks(places)

    def _with_breaks(self, points: Floats) -> Floats:
        """Puts NaN before each word's point, which ends the line there."""
        return np.insert(
            points.astype(float), np.arange(max(self.placing.numbers, 1), len(points)), np.nan
        )
