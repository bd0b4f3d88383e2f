"""A map of the verdicts of all configurations."""

import itertools
import math
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.patches import Patch

from sirenscale.diagnostics.cube import truth_is_fixed
from sirenscale.diagnostics.moments import bias
from sirenscale.diagnostics.pooling import Dims
from sirenscale.diagnostics.ranks import calibration
from sirenscale.diagnostics.verdicts import CALIBRATED, FAULTS, NO_VERDICT
from sirenscale.plots import style
from sirenscale.plots.facets import common, pooling_note, varying

# The colours differ in lightness too, and large cells also carry a sign.
_COLOURS = dict(zip(FAULTS, ("#0072B2", "#E8833A", "#3B1F4A", "#F0E442"), strict=True))
_COLOURS = {CALIBRATED: "#E4E4E4"} | _COLOURS | {NO_VERDICT: "#FFFFFF"}
_SIGNS = dict(
    zip(FAULTS, [("v", "white"), ("^", "black"), ("X", "white"), ("o", "black")], strict=True)
)
_MOST_COLUMNS, _MOST_NAMED_ROWS = 48, 48
_ROW, _LINE = 0.19, 13  # the height of a named row in inches, and of a line of labels in points


def plot_verdicts(results: xr.Dataset, dim: Dims = "realization") -> style.Figure:
    """The verdict of every configuration as one coloured cell. `dim` pools as in `calibration`.

    At a fixed true H0 there are no verdicts, and the colour is the bias less the prior's pull.
    """
    fixed = truth_is_fixed(results)
    if fixed:
        table = bias(results, dim)
        cells = (table["bias"] - table["edge_pull"]).compute()
    else:
        cells = calibration(results, dim)["verdict"].compute()
    cols: list[str] = [name for name in ("f_rate", "threshold", "n_gw") if name in varying(cells)]
    rows = [name for name in reversed(varying(cells)) if name not in cols]
    while cols and (not rows or math.prod(cells.sizes[name] for name in cols) > _MOST_COLUMNS):
        rows.append(cols.pop(0))
    matrix = cells.transpose(*rows, *cols, ...).values
    matrix = matrix.reshape(math.prod(cells.sizes[name] for name in rows), -1)
    down, across = matrix.shape

    named = down <= _MOST_NAMED_ROWS
    names = _row_names(cells, rows, by_group=not named)
    margin = 0.3 + 0.07 * max(map(len, names))
    width = float(np.clip(0.6 * across, 1.5, max(6.0, 0.24 * across)))
    height = _ROW * min(down, _MOST_NAMED_ROWS) + 0.3
    size = (
        max(width + margin + 1.2 + fixed, 4.5),
        max(height, 1.6 * fixed) + 0.2 * len(cols) + 0.2,
    )
    figure = style.Figure(size, layout="constrained")
    ax = figure.subplots()
    look: dict[str, Any] = {"aspect": "auto", "interpolation": "nearest"}
    if fixed:
        limit = float(np.nanmax(np.abs(matrix), initial=1e-3))
        image = ax.imshow(matrix, cmap="RdBu_r", vmin=-limit, vmax=limit, **look)
        bar = figure.colorbar(image, aspect=max(5 * height, 10), pad=0.02)
        bar.set_label(f"Bias − prior's pull\n[{style.H0_UNITS}]", fontsize=style.SMALL)
        bar.ax.tick_params(labelsize=style.SMALL)
    else:
        rgb = {verdict: to_rgb(colour) for verdict, colour in _COLOURS.items()}
        ax.imshow([[rgb[verdict] for verdict in row] for row in matrix], **look)
        style.add_legend(figure, _signs(ax, matrix, named))
    ax.tick_params(length=0, labelsize=style.SMALL)
    _label_rows(ax, names, named)
    _label_columns(ax, cells, cols, width)
    notes = [pooling_note(dim), "fixed true H0: no verdicts" * fixed]
    style.add_caption(figure, [*common(cells), *notes])
    return figure


def _signs(ax: Axes, matrix: np.ndarray, draw: bool) -> list[style.Entry]:
    """Mark the faults if there is room to `draw` them, and return the legend's entries."""
    entries: list[style.Entry] = []
    for verdict, colour in _COLOURS.items():
        y, x = np.nonzero(matrix == verdict)
        if verdict == NO_VERDICT and not len(x):
            continue
        handles: list[Artist] = [Patch(fc=colour, ec="0.5", lw=0.4)]
        if draw and verdict in _SIGNS:
            sign, ink = _SIGNS[verdict]
            handles += ax.plot(x, y, sign, color=ink, ms=4.5, mew=0, scalex=False, scaley=False)
        entries.append((tuple(handles), verdict))
    return entries


def _row_names(cells: xr.DataArray, rows: list[str], by_group: bool) -> list[str]:
    parts = []
    for name in rows:
        if name in ("los", "group", "f_rate"):
            grouped = name == "los" and by_group and "group" in cells.coords
            labels = cells["group" if grouped else name].values.tolist()
            texts = {label: style.plain(label) for label in set(labels)}
            parts.append([texts[label] for label in labels])
        else:
            parts.append([style.setting(label, symbols=False) for label in cells[name]])
    return [", ".join(names) for names in itertools.product(*parts)]


def _label_rows(ax: Axes, names: list[str], named: bool) -> None:
    """Name each run of equal rows once. Where names would collide, the longer run wins."""
    lengths = np.array([len(list(run)) for _, run in itertools.groupby(names)])
    starts = np.cumsum(lengths) - lengths
    centres = starts + (lengths - 1) / 2
    kept: list[int] = []
    for run in np.argsort(-lengths, kind="stable"):
        if np.all(abs(centres[kept] - centres[run]) >= 0.8 * len(names) / _MOST_NAMED_ROWS):
            kept.append(int(run))
    ax.set_yticks(centres[kept], [names[start] for start in starts[kept]])
    if len(lengths) <= _MOST_NAMED_ROWS:
        ink = "white" if named else "0.35"
        ax.hlines(starts[1:] - 0.5, *ax.get_xlim(), color=ink, linewidth=1.0 if named else 0.4)


def _label_columns(ax: Axes, cells: xr.DataArray, cols: list[str], inches: float) -> None:
    """One line of labels for each axis, the innermost next to the cells."""
    ax.set_xticks([])
    across = math.prod(cells.sizes[name] for name in cols)
    span = 1
    for level, name in enumerate(reversed(cols)):
        room = max(int(inches * span / across / 0.062), 3)
        texts = [style.plain(label, max(room, 5)) for label in cells[name].values.tolist()]
        size = style.SMALL * min(room / max(map(len, texts)), 1) - 0.8 * (level == 0)
        place: dict[str, Any] = {
            "textcoords": "offset points",
            "va": "bottom",
            "annotation_clip": False,
        }
        rise = 3 + _LINE * level
        for start in range(0, across, span):
            at, text = ((start + span / 2) / across, 1), texts[start // span % len(texts)]
            ax.annotate(text, at, (0, rise), "axes fraction", ha="center", size=size, **place)
        title = style.axis_name(cells[name])
        ax.annotate(
            title, (0, 1), (-5, rise), "axes fraction", ha="right", size=style.SMALL, **place
        )
        ink, weight = (
            ("0.2", 0.9) if level and level == len(cols) - 1 else ("white", 0.6 + 1.4 * level)
        )
        ax.vlines(np.arange(span, across, span) - 0.5, *ax.get_ylim(), color=ink, linewidth=weight)
        span *= len(texts)
