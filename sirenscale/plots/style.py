"""What all figures share: colours, dashes, wording, and display in a notebook."""

import io
import math
from collections.abc import Sequence
from typing import Any

import matplotlib.figure
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties, findfont, get_font

from sirenscale.diagnostics.text import label_text, shorten

H0_UNITS = r"km s$^{-1}$ Mpc$^{-1}$"
SMALL, NORMAL = 8.5, 10.0  # font sizes, in points

# Colour-blind readers can tell Okabe and Ito's colours apart. The dashes serve in grey print.
_COLOURS = ("#000000", "#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
_DASHES = ("-", (0, (4, 1.5)), (0, (5, 1.2, 1, 1.2)), (0, (1, 1)), (0, (4, 1, 1, 1, 1, 1)))
_MARKERS = "osD^vPX"
_SYMBOLS = {
    "threshold": r"$d_\mathrm{thr}$",
    "n_gw": r"$N_\mathrm{GW}$",
    "sigma_dl": r"$\sigma_{d_L}/d_L$",
    "Om0": r"$\Omega_\mathrm{m}$",
    "z_max": r"$z_\mathrm{max}$",
}

Entry = tuple[Artist | tuple[Artist, ...], str]  # of a legend


class Figure(matplotlib.figure.Figure):
    """A matplotlib figure that Jupyter can show although pyplot does not know it."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=110, metadata={"Software": None})
        return buffer.getvalue()


def line_style(index: int, width: float = 1.4) -> dict[str, Any]:
    """The look of the `index`th curve in a panel."""
    colour, dashes = _COLOURS[index % len(_COLOURS)], _DASHES[index % len(_DASHES)]
    return {"color": colour, "linestyle": dashes, "linewidth": width}


def marker(index: int) -> str:
    """The marker that goes with `line_style(index)`."""
    return _MARKERS[index % len(_MARKERS)]


def plain(value: object, width: int = 32) -> str:
    """A user's label as text that matplotlib draws as it is, in at most `width` characters.

    A $ would start a formula, so it is escaped. So is any character that the font lacks.
    """
    families = FontProperties().get_family()
    fonts = [get_font(findfont(FontProperties(family=[family]))) for family in families]
    drawable = (
        char if any(font.get_char_index(ord(char)) for font in fonts) else ascii(char)[1:-1]
        for char in label_text(value)
    )
    return shorten("".join(drawable), width).replace("$", r"\$")


def axis_name(coord: xr.DataArray) -> str:
    """An axis of the cube by its symbol, or else by its key, with its unit."""
    name, unit = str(coord.name), _unit(coord)
    return _SYMBOLS.get(name, plain(name)) + (f" [{unit}]" if unit else "")


def setting(coord: xr.DataArray) -> str:
    """One label of an axis as a panel's title: by its symbol, and a line of sight by name alone."""
    name, label = str(coord.name), coord.item()
    if name in ("los", "group"):
        return plain(label)
    return keyed(coord, None if isinstance(label, str) else _SYMBOLS.get(name))


def keyed(coord: xr.DataArray, key: str | None = None) -> str:
    """One label of an axis with its key, such as "threshold = 500 Mpc"."""
    label = coord.item()
    unit = "" if isinstance(label, str) else _unit(coord)
    return f"{key or plain(coord.name)} = {plain(label)} {unit}".strip()


def _unit(coord: xr.DataArray) -> str:
    unit = coord.attrs.get("units", "1")
    return "" if unit == "1" else plain(unit)


def tidy(ax: Axes) -> None:
    """Gives a panel ticks on all four sides, pointing inward."""
    ax.tick_params(direction="in", top=True, right=True, labelsize=SMALL, which="both")
    for spine in ax.spines.values():
        spine.set_in_layout(False)  # they take no room outside the panel, and are slow to measure


def add_legend(figure: Figure, entries: Sequence[Entry]) -> None:
    """Adds a legend below the panels, in as many columns as fit. The figure grows to hold it."""
    if not entries:
        return
    handles, texts = zip(*entries, strict=True)
    inches = 0.5 + 0.06 * max(map(len, texts))  # of one column
    most = max(int(figure.get_figwidth() / inches), 1)
    rows = math.ceil(len(texts) / most)
    legend = figure.legend(
        handles,
        ["-"] * len(texts),
        loc="outside lower center",
        ncols=math.ceil(len(texts) / rows),
        frameon=False,
        fontsize=SMALL,
        handlelength=2.6,
        columnspacing=1.4,
    )
    # Set afterwards, since matplotlib drops a label that starts with an underscore.
    for shown, text in zip(legend.get_texts(), texts, strict=True):
        shown.set_text(text)
    figure.set_figheight(figure.get_figheight() + 0.19 * rows + 0.1)


def add_caption(figure: Figure, parts: Sequence[str]) -> None:
    """Writes above the panels what they all share. The figure grows to hold them."""
    lines: list[str] = []
    letters = 14 * figure.get_figwidth()  # that fit on a line
    for part in filter(None, parts):
        if lines and len(lines[-1]) + len(part) < letters:
            lines[-1] += f";  {part}"
        else:
            lines.append(part)
    if lines:
        figure.suptitle("\n".join(lines), fontsize=SMALL, color="0.25")
        figure.set_figheight(figure.get_figheight() + 0.16 * len(lines) + 0.05)
