"""Spreading the axes of a cube over the rows, columns and curves of a figure.

As in xarray and seaborn, the panels are called *facets*, and the axis of the curves is the *hue*.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from sirenscale.diagnostics.cube import CIRCUMSTANCES, axes, required
from sirenscale.diagnostics.pooling import Dims
from sirenscale.errors import InputError, suggest
from sirenscale.plots import style

FEW_LINES = 6  # more lines of sight than this do not get panels of their own by default
_MOST_PANELS, _MOST_COLUMNS, _MOST_CURVES = 60, 6, 35
_WRAP_AFTER = 4  # panels, if only one axis makes them
# The built-in host models keep their look in every figure, whichever of them are selected.
_HOST_MODELS = ["fiducial", "no_luminosity", "no_redshift", "uniform"]

Where = dict[str, int]  # a position in the cube, for `isel`


class Curve(NamedTuple):
    """One of the curves that every panel has."""

    look: int  # for `style.line_style` and `style.marker`
    where: Where
    name: str


def default_pool(results: xr.Dataset, dim: Dims | None) -> Dims:
    """The user's `dim`, or else the least pooling that leaves few lines of sight to draw."""
    if dim is not None:
        return dim
    if required(results, "rank").sizes.get("los", 1) <= FEW_LINES:
        return "realization"
    few = "group" in results.coords and len(set(results["group"].values)) <= FEW_LINES
    return "group" if few else "los"


def pooling_note(dim: Dims) -> str:
    """The words that tell a reader of the figure what `dim` has pooled."""
    words = {"group": "each group's lines of sight", "los": "all lines of sight"}
    names = [dim] if isinstance(dim, str) else dim
    pooled = [words.get(name, style.plain(name)) for name in names if name != "realization"]
    return f"pooled over {', '.join(pooled)}" if pooled else ""


def varying(cells: xr.DataArray) -> list[str]:
    """The axes with more than one label."""
    names = [*axes(cells), "realization"]
    return [name for name in names if cells.sizes.get(name, 1) > 1]


def common(cells: xr.DataArray) -> list[str]:
    """The labels that all of `cells` share, for a caption."""
    names = [name for name in (*axes(cells), "realization") if name in cells.coords]
    return [style.keyed(cells[name].squeeze()) for name in names if cells[name].size == 1]


def chosen(role: str, name: str | None, cells: xr.DataArray, taken: Sequence[str]) -> list[str]:
    """Checks the axis `name` that the user chose for a `role`, such as "row".

    The list holds that axis. It is empty if the user chose none, or if the axis has one label.
    """
    known = [other for other in dict.fromkeys(axes(cells) + varying(cells)) if other not in taken]
    if name is not None and name not in known:
        raise InputError(f"Cannot draw {role}={name!r} here. {suggest(name, known)}")
    return [name] if name is not None and name in varying(cells) else []


@dataclass(frozen=True)
class Facets:
    """A grid of panels for `cells`, an array with one element for each curve."""

    cells: xr.DataArray
    rows: list[str]
    cols: list[str]
    hue: list[str]  # one axis, or none

    @classmethod
    def plan(
        cls, cells: xr.DataArray, row: str | None, col: str | None, hue: str | None
    ) -> "Facets":
        """Follows the user's choices, and otherwise Perna et al. 2025, Fig. 5.

        Axes that are left over add rows.
        """
        rows = chosen("row", row, cells, [])
        cols = chosen("col", col, cells, rows)
        hues = chosen("hue", hue, cells, rows + cols)
        free = [name for name in varying(cells) if name not in rows + cols + hues]

        def take(*wishes: str) -> list[str]:
            """The first of `wishes` that is still free, if any."""
            for name in wishes:
                if name in free:
                    free.remove(name)
                    return [name]
            return []

        assumptions = [name for name in free if name not in CIRCUMSTANCES]
        hues = hues or take("f_rate", *reversed(assumptions))
        cols = cols or take("n_gw", "threshold", *reversed(free))
        return cls(cells, free + rows, cols, hues)

    @cached_property
    def curves(self) -> list[Curve]:
        """The curves of each panel."""
        if not self.hue:
            return [Curve(0, {}, "")]
        (axis,) = self.hue
        labels = self.cells[axis].values.tolist()
        built_in = all(label in _HOST_MODELS for label in labels)
        return [
            Curve(_HOST_MODELS.index(label) if built_in else at, {axis: at}, style.plain(label))
            for at, label in enumerate(labels[:_MOST_CURVES])
        ]

    def grid(
        self, size: tuple[float, float], xlabel: str, ylabel: str, share_y: bool = True
    ) -> tuple[style.Figure, list[tuple[Axes, Where]]]:
        """An empty figure with panels of about `size` inches, and where in `cells` each one is."""
        wrap = not self.rows
        cols = self._places(self.cols, _MOST_PANELS if wrap else _MOST_COLUMNS)
        rows = self._places(self.rows, _MOST_PANELS // len(cols))
        count = len(rows) * len(cols)
        across = math.ceil(count / math.ceil(count / _WRAP_AFTER)) if wrap else len(cols)
        down = math.ceil(count / across)
        scale = 1.5 if count == 1 else 1
        width = scale * size[0] * across + 0.6 + 0.2 * len(self.rows)
        figure = style.Figure((max(width, 4), scale * size[1] * down + 0.7), layout="constrained")
        slots = figure.subplots(down, across, sharex=True, sharey=share_y, squeeze=False).ravel()
        panels = []
        for index, (row, col) in enumerate(itertools.product(rows, cols)):
            ax = slots[index]
            style.tidy(ax)
            # With `y` given, matplotlib does not measure the whole panel to place each title.
            ax.set_title(self._title(col) if wrap or index < across else "", y=1, size=style.NORMAL)
            if index % across == 0:
                ax.set_ylabel(ylabel, fontsize=style.NORMAL)
            if index + across >= count:
                ax.set_xlabel(xlabel, fontsize=style.NORMAL)
                ax.tick_params(labelbottom=True)
            if row and index % across == across - 1:
                _name_row(ax, self._title(row), style.NORMAL if len(row) == 1 else style.SMALL)
            panels.append((ax, row | col))
        for ax in slots[count:]:
            ax.remove()
        return figure, panels

    def finish(
        self,
        figure: style.Figure,
        notes: Sequence[str],
        extra: Sequence[style.Entry],
        markers: bool = False,
    ) -> style.Figure:
        """Adds the caption with `notes`, and the legend with `extra` entries."""
        entries: list[style.Entry] = []
        for look, where, name in self.curves if self.hue else []:
            marker = style.marker(look) if markers else ""
            line = Line2D([], [], marker=marker, markersize=4, **style.line_style(look))
            entries.append((line, name if self.hue == ["f_rate"] else self._title(where)))
        drawn, total = len(figure.axes) * len(self.curves), self.cells.size
        cut = f"only {drawn:,} of {total:,} curves fit: select fewer" if drawn < total else ""
        style.add_caption(figure, [*common(self.cells), *notes, cut])
        style.add_legend(figure, [*entries, *extra])
        return figure

    def _places(self, names: list[str], most: int) -> list[Where]:
        """The first `most` combinations of these axes' labels."""
        indices = itertools.product(*(range(self.cells.sizes[name]) for name in names))
        return [dict(zip(names, index, strict=True)) for index in itertools.islice(indices, most)]

    def _title(self, where: Where) -> str:
        return "\n".join(style.setting(self.cells[name][index]) for name, index in where.items())


def _name_row(ax: Axes, title: str, size: float) -> None:
    """Writes a title to the right of a row's last panel."""
    ax.annotate(
        title,
        xy=(1, 0.5),
        xycoords="axes fraction",
        xytext=(5, 0),
        textcoords="offset points",
        rotation=-90,
        ha="left",
        va="center",
        multialignment="center",
        fontsize=size,
    )
