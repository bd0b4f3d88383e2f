"""Spreading the axes of a cube over the rows, columns and curves of a figure.

As in xarray and seaborn, the panels are called *facets*, and the axis of the curves is the *hue*.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from sirenscale.diagnostics.cube import CIRCUMSTANCES, axes, required
from sirenscale.diagnostics.pooling import Dims
from sirenscale.errors import InputError, suggest
from sirenscale.numerics.arrays import Floats
from sirenscale.plots import style
from sirenscale.plots.labels import (
    keyed,
    plain,
    setting,
)

#: More lines of sight than this do not get panels of their own by default.
FEW_LINES = 6
# A figure has at most the first number of panels, which fill a page of a journal. With a `row` or a
# `col` from the user it may have the second. 7 colours and 5 dashes tell 35 curves apart.
_DEFAULT_PANELS, _MOST_PANELS = 12, 60
_MOST_COLUMNS, _MOST_CURVES = 6, 35
_LETTERS = 24  # that fit across a panel in the normal font
_WRAP_AFTER = 4  # panels, if only one axis makes them
# The built-in host models keep their look in every figure, whichever of them are selected.
_HOST_MODELS = ["fiducial", "no_luminosity", "no_redshift", "uniform"]

Where = dict[str, int]  # a position in the cube, for `isel`


class Curve(NamedTuple):
    """One of the curves that every panel has."""

    look: int  # for `style.line_style` and `style.marker`
    where: Where
    name: str


def default_pool(results: xr.Dataset, dim: Dims | None, x: str = "n_gw") -> Dims:
    """The user's `dim`, or else the least pooling that leaves few enough panels.

    The axis `x` and the curves take no panels.
    """
    if dim is not None:
        return dim
    rank = required(results, "rank")
    others = [name for name in varying(rank) if name not in ("los", "realization", "n_gw", x)]
    hue = default_hues(others)[:1]
    panels_each = math.prod(rank.sizes[name] for name in others if name not in hue)
    few = min(max(_DEFAULT_PANELS // panels_each, 1), FEW_LINES)
    if x == "los" or rank.sizes.get("los", 1) <= few:
        return "realization"
    groups = len(set(np.ravel(results["group"]))) if "group" in results.coords else math.inf
    return "group" if x == "group" or groups <= few else "los"


def default_hues(free: list[str]) -> list[str]:
    """The axes that are best compared within a panel, best first: the assumptions."""
    assumptions = [name for name in reversed(free) if name not in CIRCUMSTANCES]
    return [name for name in ("variant", "f_rate") if name in free] + assumptions


def pooling_note(dim: Dims) -> str:
    """The words that tell a reader of the figure what `dim` has pooled."""
    words = {"group": "each group's lines of sight", "los": "all lines of sight"}
    names = [dim] if isinstance(dim, str) else dim
    pooled = [words.get(name, plain(name)) for name in names if name != "realization"]
    return f"pooled over {', '.join(pooled)}" if pooled else ""


def varying(cells: xr.DataArray) -> list[str]:
    """The axes with more than one label."""
    names = [*axes(cells), "realization"]
    return [name for name in names if cells.sizes.get(name, 1) > 1]


def common(cells: xr.DataArray) -> list[str]:
    """The labels that all of `cells` share, for a caption."""
    names = [name for name in (*axes(cells), "realization") if name in cells.coords]
    return [keyed(cells[name].squeeze()) for name in names if cells[name].size == 1]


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
    most_panels: int
    #: The position along axes of which only one label is drawn, to keep the panels few.
    fixed: Where
    #: For the legend: a line of each curve that has been drawn, by its look.
    _drawn: dict[int, Line2D] = field(default_factory=dict)

    @classmethod
    def plan(
        cls,
        cells: xr.DataArray,
        row: str | None,
        col: str | None,
        hue: str | None,
        hues_to_try: Sequence[str] | None = None,
    ) -> "Facets":
        """Follows the user's choices, and otherwise Perna et al. 2025, Fig. 5.

        The curves are the first of `hues_to_try` that is free, and by default an assumption. Axes
        that are left over add rows. If that makes too many panels, only the greatest number of
        events is drawn.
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

        hues = hues or take(*(default_hues(free) if hues_to_try is None else hues_to_try))
        most, fixed = _MOST_PANELS if row or col else _DEFAULT_PANELS, {}
        if math.prod(cells.sizes[name] for name in free + rows + cols) > most and take("n_gw"):
            fixed = {"n_gw": int(cells["n_gw"].values.argmax())}
        cols = cols or take("n_gw", "threshold", *reversed(free))
        return cls(cells.isel(fixed), free + rows, cols, hues, most, fixed)

    @cached_property
    def curves(self) -> list[Curve]:
        """The curves of each panel."""
        if not self.hue:
            return [Curve(0, {}, "")]
        (axis,) = self.hue
        labels = self.cells[axis].values.tolist()
        built_in = all(label in _HOST_MODELS for label in labels)
        return [
            Curve(_HOST_MODELS.index(label) if built_in else at, {axis: at}, plain(label))
            for at, label in enumerate(labels[:_MOST_CURVES])
        ]

    def grid(
        self, size: tuple[float, float], xlabel: str, ylabel: str, share_y: bool = True
    ) -> tuple[style.Figure, list[tuple[Axes, Where]]]:
        """An empty figure with panels of about `size` inches, and where in `cells` each one is."""
        wrap = not self.rows
        cols = self._places(self.cols, self.most_panels if wrap else _MOST_COLUMNS)
        rows = self._places(self.rows, self.most_panels // len(cols))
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
            title = _folded(self._title(col)) if wrap or index < across else ""
            ax.set_title(title, y=1, size=_font_size(title))
            if index % across == 0:
                ax.set_ylabel(ylabel, fontsize=style.NORMAL)
            if index + across >= count:
                ax.set_xlabel(xlabel, fontsize=style.NORMAL if count == 1 else _font_size(xlabel))
                ax.tick_params(labelbottom=True)
            if row and index % across == across - 1:
                _name_row(ax, _folded(self._title(row)))
            panels.append((ax, row | col | self.fixed))
        for ax in slots[count:]:
            ax.remove()
        return figure, panels

    def draw(self, ax: Axes, curve: Curve, x: Floats, y: Floats, **options: Any) -> None:
        """Draws one of the `curves` in a panel, and keeps it for the legend if any of it shows."""
        known = np.isfinite(y)
        if not known.any():
            return
        look: dict[str, Any] = style.line_style(curve.look) | {"label": curve.name} | options
        if not (known[1:] & known[:-1]).any():
            look["linestyle"] = "none"
        (line,) = ax.plot(x, y, **look)
        if curve.look not in self._drawn or look["linestyle"] != "none":
            self._drawn[curve.look] = line

    def finish(
        self, figure: style.Figure, notes: Sequence[str], extra: Sequence[style.Entry] = ()
    ) -> style.Figure:
        """Adds the caption with `notes`, and the legend with `extra` entries after the curves."""
        entries: list[style.Entry] = [
            (self._drawn[look], self._title(where))
            for look, where, _ in self.curves
            if where and look in self._drawn
        ]
        panels = sum(ax.get_label() != "<colorbar>" for ax in figure.axes)
        drawn, total = panels * len(self.curves), self.cells.size
        cut = f"only {drawn:,} of {total:,} curves fit: select fewer" if drawn < total else ""
        style.add_caption(figure, [*common(self.cells), *notes, cut])
        style.add_legend(figure, [*entries, *extra])
        return figure

    def _places(self, names: list[str], most: int) -> list[Where]:
        """The first `most` combinations of these axes' labels."""
        indices = itertools.product(*(range(self.cells.sizes[name]) for name in names))
        return [dict(zip(names, index, strict=True)) for index in itertools.islice(indices, most)]

    def _title(self, where: Where) -> str:
        return "\n".join(setting(self.cells[name][index]) for name, index in where.items())


def _folded(title: str) -> str:
    """Puts a label below the name of its axis, where the two would be wider than their panel."""
    lines = title.split("\n")
    return "\n".join(
        line.replace(" = ", "\n= ", 1) if style.letters(line) > _LETTERS else line for line in lines
    )


def _font_size(title: str) -> float:
    """A title of several lines, or one that would be wider than its panel, is set smaller."""
    return style.NORMAL if style.letters(title) <= _LETTERS and "\n" not in title else style.SMALL


def _name_row(ax: Axes, title: str) -> None:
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
        fontsize=_font_size(title),
    )
