"""Spreading the axes of a cube over the rows, columns and curves of a figure."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from sirenscale.diagnostics.cube import axes, variable
from sirenscale.diagnostics.pooling import Dims
from sirenscale.errors import InputError, suggest
from sirenscale.plots import style

FEW_LINES = 6  # more lines of sight than this do not get panels of their own by default
_MOST_PANELS, _MOST_COLUMNS, _MOST_CURVES = 60, 6, 35
# The built-in host models keep their look in every figure, whichever of them are selected.
_HOST_MODELS = ["fiducial", "no_luminosity", "no_redshift", "uniform"]

Where = dict[str, int]


def default_pool(results: xr.Dataset, dim: Dims | None) -> Dims:
    """`dim`, or else the least pooling that leaves few enough lines of sight to draw."""
    if dim is not None:
        return dim
    if variable(results, "rank").sizes.get("los", 1) <= FEW_LINES:
        return "realization"
    few = "group" in results.coords and len(set(results["group"].values)) <= FEW_LINES
    return "group" if few else "los"


def pooling_note(dim: Dims) -> str:
    """What a caption must say about `dim`."""
    words = {"group": "each group's lines of sight", "los": "all lines of sight"}
    names = [dim] if isinstance(dim, str) else dim
    pooled = [words.get(name, style.plain(name)) for name in names if name != "realization"]
    return f"pooled over {', '.join(pooled)}" if pooled else ""


def varying(cells: xr.DataArray) -> list[str]:
    """The axes with more than one label."""
    names = [*axes(cells), "realization"]
    return [name for name in names if cells.sizes.get(name, 1) > 1]


def common(cells: xr.DataArray) -> list[str]:
    """The settings that all of `cells` share."""
    names = [name for name in (*axes(cells), "realization") if name in cells.coords]
    single = [cells[name].squeeze() for name in names if cells[name].size == 1]
    return [style.setting(coord, symbols=False) for coord in single]


def chosen(role: str, name: str | None, cells: xr.DataArray, taken: Sequence[str]) -> list[str]:
    """The user's choice of axis for a `role`; nothing if they made none or it does not vary."""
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
    hue: list[str]

    @classmethod
    def plan(
        cls, cells: xr.DataArray, row: str | None, col: str | None, hue: str | None
    ) -> "Facets":
        """Follow the user's choices, then Perna et al. 2025, Fig. 5. Further axes add rows."""
        rows = chosen("row", row, cells, [])
        cols = chosen("col", col, cells, rows)
        hues = chosen("hue", hue, cells, rows + cols)
        free = [name for name in varying(cells) if name not in rows + cols + hues]

        def take(*wishes: str) -> list[str]:
            found = [name for name in wishes if name in free][:1]
            free[:] = [name for name in free if name not in found]
            return found

        further = [name for name in free if name not in ("los", "group", "threshold", "n_gw")]
        hues = hues or take("f_rate", *reversed(further))
        cols = cols or take("n_gw", "threshold", *reversed(free))
        return cls(cells, free + rows, cols, hues)

    def _places(self, names: list[str], most: int) -> list[Where]:
        indices = itertools.product(*(range(self.cells.sizes[name]) for name in names))
        return [dict(zip(names, index, strict=True)) for index in itertools.islice(indices, most)]

    def _title(self, where: Where) -> str:
        return "\n".join(style.setting(self.cells[name][index]) for name, index in where.items())

    def curves(self) -> Iterator[tuple[int, Where, str]]:
        """For each curve of a panel: the index of its style, where it is, and its name."""
        labels = self.cells[self.hue[0]].values.tolist() if self.hue else []
        built_in = labels and all(label in _HOST_MODELS for label in labels)
        for index, where in enumerate(self._places(self.hue, _MOST_CURVES)):
            look = _HOST_MODELS.index(labels[index]) if built_in else index
            yield look, where, style.plain(labels[index]) if labels else ""

    def grid(
        self, size: tuple[float, float], xlabel: str, ylabel: str, share_y: bool = True
    ) -> tuple[style.Figure, list[tuple[Axes, Where]]]:
        """An empty figure with panels of about `size` inches, and where in `cells` each one is."""
        wrap = not self.rows
        cols = self._places(self.cols, _MOST_PANELS if wrap else _MOST_COLUMNS)
        rows = self._places(self.rows, _MOST_PANELS // len(cols))
        across = math.ceil(len(cols) / math.ceil(len(cols) / 4)) if wrap else len(cols)
        down = math.ceil(len(rows) * len(cols) / across)
        scale = 1.5 if across * down == 1 else 1
        width = scale * size[0] * across + 0.6 + 0.2 * len(self.rows)
        figure = style.Figure((max(width, 4), scale * size[1] * down + 0.7), layout="constrained")
        slots = figure.subplots(
            down, across, sharex=True, sharey="all" if share_y else "row", squeeze=False
        ).ravel()
        panels = []
        for index, (row, col) in enumerate(itertools.product(rows, cols)):
            ax = slots[index]
            style.tidy(ax)
            if wrap or index < across:
                ax.set_title(self._title(col), fontsize=style.NORMAL)
            if index % across == 0:
                ax.set_ylabel(ylabel, fontsize=style.NORMAL)
            if index + across >= len(rows) * len(cols):
                ax.set_xlabel(xlabel, fontsize=style.NORMAL)
                ax.tick_params(labelbottom=True)
            if row and index % across == across - 1:
                ax.annotate(
                    self._title(row),
                    (1, 0.5),
                    (5, 0),
                    "axes fraction",
                    "offset points",
                    rotation=-90,
                    ha="left",
                    va="center",
                    multialignment="center",
                    fontsize=style.NORMAL if len(row) == 1 else style.SMALL,
                )
            panels.append((ax, row | col))
        for ax in slots[len(panels) :]:
            ax.remove()
        return figure, panels

    def finish(
        self,
        figure: style.Figure,
        notes: Sequence[str],
        extra: Sequence[style.Entry],
        markers: bool = False,
    ) -> style.Figure:
        """Add the caption with `notes`, and the legend with `extra` entries."""
        entries: list[style.Entry] = []
        for look, where, name in self.curves():
            if where:
                line = Line2D([], [], marker=style.marker(look) * markers, **style.line_style(look))
                line.set_markersize(4)
                brief = self.hue[0] == "f_rate"
                entries.append((line, name if brief else self._title(where)))
        drawn, total = len(figure.axes) * max(len(entries), 1), int(np.prod(self.cells.shape))
        cut = f"only {drawn:,} of {total:,} curves fit: select fewer" if drawn < total else ""
        style.add_caption(figure, [*common(self.cells), *notes, cut])
        style.add_legend(figure, [*entries, *extra])
        return figure
