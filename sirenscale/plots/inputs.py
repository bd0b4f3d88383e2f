"""What goes into a posterior: the galaxies of a line of sight, and the detected events."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from sirenscale.diagnostics.text import counted
from sirenscale.errors import InputError
from sirenscale.numerics.arrays import Floats
from sirenscale.physics.cosmology import Cosmology
from sirenscale.plots import style
from sirenscale.plots.labels import (
    plain,
)

Samples = xr.Dataset | Sequence[xr.Dataset] | Mapping[str, xr.Dataset]


def _named(samples: Samples, needed: str, source: str) -> list[tuple[str, xr.Dataset]]:
    """The samples with the user's names for them, which may be empty."""
    named: list[tuple[str, Any]]
    if isinstance(samples, xr.Dataset):
        named = [("", samples)]
    elif isinstance(samples, Mapping):
        named = [(plain(name, 60), sample) for name, sample in samples.items()]
    else:
        named = [("", sample) for sample in samples]
    if not named or not all(
        isinstance(sample, xr.Dataset) and needed in sample and sample[needed].size
        for _, sample in named
    ):
        raise InputError(f"Expected what {source} returns, with at least one value of {needed!r}.")
    return named


def _figure(*labels: tuple[str, str]) -> tuple[style.Figure, list[Axes]]:
    """A row of empty panels, one for each pair of x and y `labels`."""
    figure = style.Figure((max(3.5 * len(labels), 4.5), 2.8), layout="constrained")
    panels = list(figure.subplots(1, len(labels), squeeze=False)[0])
    for ax, (xlabel, ylabel) in zip(panels, labels, strict=True):
        style.tidy(ax)
        ax.set_xlabel(xlabel, fontsize=style.NORMAL)
        ax.set_ylabel(ylabel, fontsize=style.NORMAL)
    return figure, panels


def _look(index: int) -> dict[str, Any]:
    """The style of a histogram. Dashes would hide its short steps, so line widths differ."""
    return style.line_style(index, width=(0.8, 1.2, 1.7)[index % 3]) | {"linestyle": "-"}


def _histogram(ax: Axes, values: Floats, bins: Floats, index: int, density: bool) -> None:
    heights, edges = np.histogram(values[np.isfinite(values)], bins, density=density)
    look = _look(index)
    ax.stairs(heights, edges, fill=True, color=look["color"], alpha=0.1, linewidth=0)
    ax.stairs(heights, edges, **look)


def plot_galaxies(galaxies: Samples, bins: int = 70, Om0: float = 0.25) -> style.Figure:
    """The distributions of redshift and, where known, of absolute magnitude.

    Takes what `ss.galaxies` returns, a list of them, or a dict of them by name. A grey curve is
    uniform in comoving volume over the same redshifts, as in Gair et al. 2023, Fig. 2.
    """
    samples = _named(galaxies, "z", "ss.galaxies")
    magnitudes = [sample["abs_mag"].values for _, sample in samples if "abs_mag" in sample]
    labels = [("Redshift $z$", "$p(z)$")]
    if magnitudes:
        labels.append((r"Absolute magnitude $M - 5\,\log\,h$", "$p(M)$ [mag$^{-1}$]"))
    figure, panels = _figure(*labels)
    z = np.concatenate([sample["z"].values for _, sample in samples])
    edges = np.histogram_bin_edges(z, bins, (0, z.max()))
    entries = []
    for index, (name, sample) in enumerate(samples):
        _histogram(panels[0], sample["z"].values, edges, index, density=True)
        if "abs_mag" in sample:
            shared = np.histogram_bin_edges(np.concatenate(magnitudes), max(bins // 2, 1))
            _histogram(panels[1], sample["abs_mag"].values, shared, index, density=True)
            panels[1].set_yscale("log")
            panels[1].locator_params("x", nbins=5)
        facts, area = counted(sample["z"].size, "galaxy", "galaxies"), sample.attrs.get("area_deg2")
        facts += f", {area:.3g} deg²" if area and np.isfinite(area) else ""
        los = plain(sample.attrs.get("los", ""))
        entries.append((Line2D([], [], **_look(index)), name or f"{los} ({facts})"))
    grid = np.linspace(0, z.max(), 200)
    volume = Cosmology(Om0).volume_element(grid)
    (line,) = panels[0].plot(grid, volume / np.trapezoid(volume, grid), color="0.55", linewidth=2)
    line.set_zorder(0.5)
    panels[0].set_xlim(left=0)
    style.add_legend(figure, [*entries, (line, "uniform in comoving volume")])
    return figure


def plot_events(events: Samples, bins: int = 25) -> style.Figure:
    """The observed distances of detected events, and their hosts' redshifts.

    Takes what `ss.events` returns, a list of them, or a dict of them by name. Vertical lines mark
    the thresholds, as in Perna et al. 2025, Fig. 3. Each sample has its own `bins`. Events of a
    detector have no observed distance, so their true one is shown.
    """
    samples = _named(events, "z_host", "ss.events")
    observed = ["dl" in sample for _, sample in samples]
    label = r"Observed distance $\hat{d}_L$" if all(observed) else "Distance $d_L$"
    figure, (distance, redshift) = _figure(
        (f"{label} [Mpc]", "Events per bin"), ("Host redshift $z$", "Events per bin")
    )
    entries = []
    for index, (name, sample) in enumerate(samples):
        z, threshold, look = sample["z_host"].values, float(sample["threshold"]), _look(index)
        if observed[index]:
            dl, facts = sample["dl"].values, f"below {threshold:g} Mpc"
            end = threshold if np.isfinite(threshold) else dl.max()
            distance.axvline(end, color=look["color"], linewidth=0.8, linestyle=":")
        else:
            dl, facts = sample["dl_true"].values, f"above an SNR of {threshold:g}"
            end = dl.max()
        _histogram(distance, dl, np.linspace(min(dl.min(), 0), end, bins + 1), index, density=False)
        _histogram(redshift, z, np.linspace(0, z.max(), bins + 1), index, density=False)
        entries.append((Line2D([], [], **look), name or f"{counted(dl.size, 'event')} {facts}"))
    style.add_legend(figure, entries)
    return figure
