"""What all figures share: colours, dashes, legends, captions, and display in a notebook."""

import io
import math
import re
from collections.abc import Sequence
from typing import Any

import matplotlib.figure
from matplotlib.artist import Artist
from matplotlib.axes import Axes

H0_UNITS = r"km s$^{-1}$ Mpc$^{-1}$"
SMALL, NORMAL = 8.5, 10.0  # font sizes, in points

# Colour-blind readers can tell Okabe and Ito's colours apart. The dashes serve in grey print.
_COLOURS = ("#000000", "#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
_DASHES = ("-", (0, (4, 1.5)), (0, (5, 1.2, 1, 1.2)), (0, (1, 1)), (0, (4, 1, 1, 1, 1, 1)))
_MARKERS = "osD^vPX"
#: For a line that guides the eye, such as that at zero.
GUIDE: dict[str, Any] = {"color": "0.6", "linewidth": 0.7, "zorder": 0.9}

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


def letters(text: str) -> int:
    """About how many letters wide `text` is drawn. A formula is far shorter than its source."""
    return len(re.sub(r"(?<!\\)\$.*?\$", "abcde", text))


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
    inches = 0.55 + 0.062 * max(map(letters, texts))  # of one column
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
