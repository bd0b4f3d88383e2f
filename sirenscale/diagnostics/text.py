"""Labels and numbers as text, the same in the terminal, the plots and the report."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

_FORMATS = {
    "mean_rank": ".3f",
    "bias": "+z.2f",
    "bias_error": ".2f",
    "error": ".2f",
    "bias_percent": "+z.1f",
    "bias_sigma": "+z.2f",
    "edge_pull": "+z.2f",
    "coverage_68": ".2f",
    "coverage_90": ".2f",
    "p_value": ".2g",
}


def label_text(value: object) -> str:
    """A label on one line, spelt as in a study file."""
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, float | np.floating):
        return str(value).removesuffix(".0")
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in str(value))


def settings_text(settings: Iterable[tuple[str, object]], separator: str = ", ") -> str:
    """Axes with their labels, such as "n_gw = 200, f_rate = uniform"."""
    return separator.join(f"{name} = {label_text(label)}" for name, label in settings)


def counted(number: int, noun: str, plural: str = "") -> str:
    """Such as "1 event" or "2,000 events"."""
    return f"1 {noun}" if number == 1 else f"{number:,} {plural or noun + 's'}"


def shorten(text: str, width: int) -> str:
    """`text` with its middle left out if it is too long: labels often differ only at their ends."""
    if len(text) <= width:
        return text
    tail = (width - 1) // 2
    return f"{text[: width - 1 - tail]}~{text[len(text) - tail :]}"


def cell_text(frame: pd.DataFrame) -> dict[str, list[str]]:
    """Each column of a table as text; a missing number is a dash."""

    def text(name: str, value: object) -> str:
        if pd.isna(value):
            return "-"
        return format(value, _FORMATS[name]) if name in _FORMATS else label_text(value)

    return {name: [text(name, value) for value in frame[name].tolist()] for name in frame}


def aligned(frame: pd.DataFrame, widest: int | None = None) -> list[str]:
    """A header and the rows, numbers to the right. Words are shortened to fit into `widest`."""
    columns = {name: [name, *cells] for name, cells in cell_text(frame).items()}
    widths = {name: max(map(len, cells)) for name, cells in columns.items()}
    labels = [name for name in columns if name not in (*_FORMATS, "n", "verdict", "flagged")]
    while widest and labels and sum(widths.values()) + 2 * (len(widths) - 1) > widest:
        longest = max(labels, key=widths.__getitem__)
        if widths[longest] <= 3:
            break
        widths[longest] -= 1
    for name, cells in columns.items():
        pad = str.rjust if pd.api.types.is_numeric_dtype(frame[name]) else str.ljust
        columns[name] = [pad(shorten(cell, widths[name]), widths[name]) for cell in cells]
    return ["  ".join(row).rstrip() for row in zip(*columns.values(), strict=True)]
