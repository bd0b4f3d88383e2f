"""The events of an observing run on the sky, over the survey's footprint."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from sirenscale.diagnostics.text import counted
from sirenscale.errors import InputError
from sirenscale.numerics.arrays import Floats
from sirenscale.physics.footprint import Cap, Footprint, directions_at, positions_of
from sirenscale.plots import style
from sirenscale.plots.labels import plain

_SHADE = "0.86"
# A smaller footprint, in deg², would hide under an event's dot, so a cross marks it too.
_SMALLEST_VISIBLE = 30


def plot_sky(events: xr.Dataset, outlines: int = 50) -> style.Figure:
    """Where the events were observed, over the survey's footprint, in Mollweide's projection.

    Takes what `ss.events` returns for a study with a detector. The best-localised events, as many
    as `outlines`, are drawn with their 90% areas. Right ascension increases to the left.
    """
    if not (isinstance(events, xr.Dataset) and "footprint" in events.attrs):
        raise InputError("Expected what ss.events returns for a study with a detector.")
    figure = style.Figure((7, 3.7), layout="constrained")
    ax = figure.add_subplot(projection="mollweide")
    ax.set_xticks(_x(np.arange(60.0, 360, 60)), [f"{ra}°" for ra in range(60, 360, 60)])
    ax.set_yticks(np.radians([-60, -30, 0, 30, 60]))
    ax.tick_params(labelsize=style.SMALL, labelcolor="0.3")
    ax.grid(color="0.7", linewidth=0.4)

    footprint = Footprint(np.asarray(events.attrs["footprint"]))
    _shade(ax, footprint)
    area = (
        f"{footprint.area_deg2:,.0f}" if footprint.area_deg2 > 100 else f"{footprint.area_deg2:.3g}"
    )
    entries: list[style.Entry] = [(Patch(color=_SHADE), f"footprint, {area} deg²")]
    ra, dec, areas, listed = (
        events[key].values for key in ("ra", "dec", "area_deg2", "in_catalog")
    )
    outlined = np.argsort(areas, stable=True)[: max(outlines, 0)]
    size = 3 if len(ra) < 2000 else 1
    for rows, index, marker, host in [
        (~listed, 2, "o", "not in the catalogue"),
        (listed, 1, "D", "in the catalogue"),
    ]:
        colour = style.line_style(index)["color"]
        look = {"marker": marker, "color": colour, "linestyle": "", "markeredgewidth": 0}
        ax.plot(_x(ra[rows]), np.radians(dec[rows]), markersize=size + (marker == "D"), **look)
        for row in outlined[rows[outlined]]:
            ax.plot(*_outline(Cap(ra[row], dec[row], areas[row])), color=colour, linewidth=0.6)
        entries.append((Line2D([], [], markersize=4, **look), f"host {host} ({rows.sum():,})"))
    caption = [plain(events["los"].item()), counted(len(ra), "event")]
    if len(outlined):
        caption.append(f"90% areas of the {len(outlined):,} best localised")
    style.add_caption(figure, caption)
    style.add_legend(figure, entries)
    return figure


def _x(ra: Floats) -> Floats:
    """The map's longitude, in radians."""
    return np.asarray(np.radians(180 - ra % 360))


def _shade(ax: Axes, footprint: Footprint) -> None:
    ra, dec = np.linspace(0, 360, 721), np.linspace(-90, 90, 361)
    inside = footprint.contains(directions_at(*np.meshgrid(ra[1:] - 0.25, dec[1:] - 0.25)))
    colours, x = ListedColormap(["white", _SHADE]), np.radians(180 - ra)
    ax.pcolormesh(
        x, np.radians(dec), inside, cmap=colours, vmin=0, vmax=1, rasterized=True, zorder=0
    )
    if footprint.area_deg2 < _SMALLEST_VISIBLE:
        ra, dec = positions_of(footprint.draw(np.array([0.5])))
        ax.plot(_x(ra), np.radians(dec), "+", color="0.4", markersize=14)


def _outline(cap: Cap) -> tuple[Floats, Floats]:
    """The map's coordinates along a cap's edge, with a gap wherever it leaves the map."""
    east = np.array([-np.sin(np.radians(cap.ra)), np.cos(np.radians(cap.ra)), 0])
    turn = np.linspace(0, 2 * np.pi, 100)[:, None]
    across = np.cos(turn) * east + np.sin(turn) * np.cross(cap.centre, east)
    x, y, z = (np.cos(cap.radius) * cap.centre + np.sin(cap.radius) * across).T
    longitude, latitude = _x(np.degrees(np.arctan2(y, x))), np.arcsin(z.clip(-1, 1))
    gaps = np.flatnonzero(np.abs(np.diff(longitude)) > np.pi) + 1
    return np.insert(longitude, gaps, np.nan), np.insert(latitude, gaps, np.nan)
