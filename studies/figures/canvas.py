"""Empty panels in the look of SirenScale's plots, and saving a figure."""

from pathlib import Path

import numpy as np
import xarray as xr
from PIL import Image

from sirenscale.plots import style
from sirenscale.plots.labels import setting

DPI = 150
REDSHIFT = "Redshift $z$"


def panels(
    rows: int, cols: int, size: tuple[float, float] = (3.3, 2.1), **shared: str | bool
) -> tuple[style.Figure, np.ndarray]:
    """A figure, and a (rows, cols) array of panels of about `size` inches each."""
    figure = style.Figure((size[0] * cols + 0.4, size[1] * rows + 0.4), layout="constrained")
    grid = figure.subplots(rows, cols, squeeze=False, **shared)
    for ax in grid.flat:
        style.tidy(ax)
    return figure, grid


def threshold_panels(
    thresholds: xr.DataArray, size: tuple[float, float]
) -> tuple[style.Figure, np.ndarray]:
    """A figure, and a row of panels with the same axes, each with a threshold as its title."""
    figure, [row] = panels(1, thresholds.size, size, sharex=True, sharey=True)
    for ax, threshold in zip(row, thresholds, strict=True):
        ax.set_title(setting(threshold), fontsize=style.NORMAL)
    return figure, row


def with_legend(figure: style.Figure) -> style.Figure:
    """Names each labelled curve once, below the panels."""
    handles = {}
    for ax in figure.axes:
        found, labels = ax.get_legend_handles_labels()
        handles |= dict(zip(labels, found, strict=True))
    style.add_legend(figure, [(handle, label) for label, handle in handles.items()])
    return figure


def save(figure: style.Figure, path: Path) -> None:
    """In the format of the suffix. A PNG gets a palette, which more than halves its size."""
    figure.savefig(path, dpi=DPI)
    if path.suffix == ".png":
        with Image.open(path) as image:
            small = image.convert("RGB").quantize(256)
        small.save(path, optimize=True)
