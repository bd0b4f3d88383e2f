"""A map of the verdicts of all configurations."""

import itertools
import math
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.patches import Patch

from sirenscale.diagnostics.cube import truth_is_fixed
from sirenscale.diagnostics.moments import bias
from sirenscale.diagnostics.parameters import about, subject
from sirenscale.diagnostics.pooling import Dims
from sirenscale.diagnostics.ranks import calibration
from sirenscale.diagnostics.verdicts import CALIBRATED, NO_VERDICT, UNINFORMATIVE
from sirenscale.plots import style
from sirenscale.plots.curves import Placing
from sirenscale.plots.facets import chosen, common, pooling_note, varying
from sirenscale.plots.labels import (
    SELF_EXPLAINING,
    of_subject,
    plain,
    setting,
    short_axis_name,
    symbol_of,
    with_axis_titles,
)

# The colours differ in lightness too, and large cells also carry a sign: its marker and colour.
_COLOURS = {
    CALIBRATED: "#E4E4E4",
    UNINFORMATIVE: "#9DB8A5",
    "biased low": "#0072B2",
    "biased high": "#E8833A",
    "overconfident": "#3B1F4A",
    "underconfident": "#F0E442",
    NO_VERDICT: "#FFFFFF",
}
_SIGNS = {
    UNINFORMATIVE: ("$?$", "black"),
    "biased low": ("v", "white"),
    "biased high": ("^", "black"),
    "overconfident": ("X", "white"),
    "underconfident": ("o", "black"),
}
_CELLS: dict[str, Any] = {"aspect": "auto", "interpolation": "none"}  # sharp in vector files too
_MOST_COLUMNS, _MOST_NAMED_ROWS = 48, 48
_ROW, _LETTER = 0.19, 0.062  # inches: the height of a named row, and the width of a letter
_LINE = 13  # points: the height of a line of labels


def plot_verdicts(
    results: xr.Dataset,
    dim: Dims = "realization",
    *,
    x: str | None = None,
    y: str | None = None,
    parameter: str = "H0",
) -> style.Figure:
    """The verdict of every configuration as one coloured cell. `dim` pools as in `calibration`.

    `x` and `y` choose the axes along the map's sides. Any further axis then adds rows.
    At a fixed true H0 there are no verdicts, and the colour is the bias minus the prior's pull.
    `parameter` names a fitted parameter to take in place of H0, such as "Om0".
    """
    results = about(results, parameter)
    return draw_map(map_cells(results, dim), pooling_note(dim), x, y)


def map_cells(results: xr.Dataset, dim: Dims) -> xr.DataArray:
    """What the map shows: verdicts, or at a fixed true H0 the bias minus the prior's pull."""
    if truth_is_fixed(results):
        table = with_axis_titles(bias(results, dim))
        cells = table["bias"] - table["edge_pull"]
    else:
        cells = with_axis_titles(calibration(results, dim))["verdict"]
    return cells.compute().assign_attrs(parameter=subject(results).name, label=of_subject(results))


def draw_map(
    cells: xr.DataArray, note: str, x: str | None = None, y: str | None = None
) -> style.Figure:
    """Draws `map_cells`, with a `note` in the caption."""
    fixed, parameter = cells.dtype.kind == "f", cells.attrs["parameter"]
    cells = cells.isel({name: Placing.of(cells[name]).order for name in varying(cells)})
    rows, cols = _arrange(cells, x, y)
    matrix = cells.transpose(*rows, *cols, ...).values
    matrix = matrix.reshape(math.prod(cells.sizes[name] for name in rows), -1)
    down, across = matrix.shape
    roomy = down <= _MOST_NAMED_ROWS  # each row can have its name, and each cell its sign
    names = _row_names(cells, rows, by_group=not roomy)

    # In inches: the map, and what surrounds it. A colour bar needs more of both.
    width = float(np.clip(0.6 * across, 1.5, max(6.0, 0.24 * across)))
    height = max(_ROW * min(down, _MOST_NAMED_ROWS) + 0.3, 1.6 if fixed else 0)
    left = [*names, *(short_axis_name(cells[name]) for name in cols)]
    beside = 0.07 * max(map(style.letters, left)) + (2.5 if fixed else 1.5)
    above = 0.2 * len(cols) + 0.2
    figure = style.Figure((max(width + beside, 4.5), height + above), layout="constrained")
    ax = figure.subplots()
    if fixed:
        _draw_excess(figure, ax, matrix, height, cells.attrs["label"])
    else:
        style.add_legend(figure, _draw_verdicts(ax, matrix, signs=roomy))
    ax.tick_params(length=0, labelsize=style.SMALL)
    _label_rows(ax, names, roomy)
    _label_columns(ax, cells, cols, width)
    notes = [note, f"fixed true {parameter}: no verdicts" if fixed else ""]
    notes += [f"verdicts on {symbol_of(parameter)}"] * (parameter != "H0" and not fixed)
    style.add_caption(figure, [*common(cells), *notes])
    return figure


def _arrange(cells: xr.DataArray, x: str | None, y: str | None) -> tuple[list[str], list[str]]:
    """The axes that make the rows, and those that make the columns, outermost first."""
    cols = chosen("x", x, cells, [])
    inner = chosen("y", y, cells, cols)
    free = [name for name in reversed(varying(cells)) if name not in cols + inner]
    if x is not None:
        return free + inner, cols
    cols = [name for name in ("f_rate", "threshold", "n_gw") if name in free]
    rows = [name for name in free if name not in cols] + inner
    while cols and (not rows or math.prod(cells.sizes[name] for name in cols) > _MOST_COLUMNS):
        rows.insert(len(rows) - len(inner), cols.pop(0))
    return rows, cols


def _draw_excess(
    figure: style.Figure, ax: Axes, excess: np.ndarray, height: float, label: str
) -> None:
    limit = float(np.nanmax(np.abs(excess), initial=1e-3))
    image = ax.imshow(excess, cmap="RdBu_r", vmin=-limit, vmax=limit, **_CELLS)
    bar = figure.colorbar(image, aspect=max(5 * height, 10), pad=0.02)
    bar.set_label(f"Bias − prior's pull\n{label}", fontsize=style.SMALL)
    bar.ax.tick_params(labelsize=style.SMALL)


def _draw_verdicts(ax: Axes, matrix: np.ndarray, signs: bool) -> list[style.Entry]:
    """Colours the cells, and returns the legend's entries."""
    rgb = {verdict: to_rgb(colour) for verdict, colour in _COLOURS.items()}
    ax.imshow([[rgb[verdict] for verdict in row] for row in matrix], **_CELLS)
    entries: list[style.Entry] = []
    for verdict, colour in _COLOURS.items():
        y, x = np.nonzero(matrix == verdict)
        if not len(x):
            continue
        handles: list[Artist] = [Patch(fc=colour, ec="0.5", lw=0.4)]
        if signs and verdict in _SIGNS:
            sign, ink = _SIGNS[verdict]
            handles += ax.plot(
                x, y, ls="", marker=sign, color=ink, ms=4.5, mew=0, scalex=False, scaley=False
            )
        entries.append((tuple(handles), verdict))
    return entries


def _row_names(cells: xr.DataArray, rows: list[str], by_group: bool) -> list[str]:
    """A name for each row. With `by_group`, a line of sight goes by its group's."""
    parts = []
    for name in rows:
        if name in SELF_EXPLAINING:
            grouped = name == "los" and by_group and "group" in cells.coords
            labels = cells["group" if grouped else name].values.tolist()
            texts = {label: plain(label) for label in set(labels)}
            parts.append([texts[label] for label in labels])
        else:
            parts.append([setting(label) for label in cells[name]])
    return [", ".join(names) for names in itertools.product(*parts)]


def _label_rows(ax: Axes, names: list[str], roomy: bool) -> None:
    """Names each run of rows with equal names once. Where names collide, the longer run wins."""
    lengths = np.array([len(list(run)) for _, run in itertools.groupby(names)])
    starts = np.cumsum(lengths) - lengths
    centres = starts + (lengths - 1) / 2
    kept: list[int] = []
    for run in np.argsort(-lengths, kind="stable"):
        if np.all(abs(centres[kept] - centres[run]) >= 0.8 * len(names) / _MOST_NAMED_ROWS):
            kept.append(int(run))
    ax.set_yticks(centres[kept], [names[start] for start in starts[kept]])
    if len(lengths) <= _MOST_NAMED_ROWS:
        ink = "white" if roomy else "0.35"
        ax.hlines(starts[1:] - 0.5, *ax.get_xlim(), color=ink, linewidth=1.0 if roomy else 0.4)


def _label_columns(ax: Axes, cells: xr.DataArray, cols: list[str], inches: float) -> None:
    """Writes a line of labels for each axis. The fastest-changing one is next to the cells."""
    ax.set_xticks([])
    across = math.prod(cells.sizes[name] for name in cols)
    span = 1  # how many columns one label covers
    for level, name in enumerate(reversed(cols)):
        letters = max(int(inches * span / across / _LETTER), 3)  # that fit above these columns
        texts = [plain(label, max(letters, 5)) for label in cells[name].values.tolist()]
        size = style.SMALL * min(letters / max(map(len, texts)), 1) - (0.8 if level == 0 else 0)
        write = partial(
            ax.annotate,
            xycoords="axes fraction",
            textcoords="offset points",
            va="bottom",
            annotation_clip=False,
        )
        rise = 3 + _LINE * level
        for start, text in zip(range(0, across, span), itertools.cycle(texts)):
            write(text, ((start + span / 2) / across, 1), (0, rise), ha="center", size=size)
        write(short_axis_name(cells[name]), (0, 1), (-5, rise), ha="right", size=style.SMALL)
        # White gaps widen outward, and the outermost of several axes gets dark lines.
        outermost = 0 < level == len(cols) - 1
        ink, weight = ("0.2", 0.9) if outermost else ("white", 0.6 + 1.4 * level)
        ax.vlines(np.arange(span, across, span) - 0.5, *ax.get_ylim(), color=ink, linewidth=weight)
        span *= len(texts)
