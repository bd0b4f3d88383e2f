"""Labels and numbers as text, the same in the terminal, the plots and the report."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

#: How the results in a table are rounded. Any other column holds labels, words or counts.
_FORMATS = {
    "mean_rank": ".3f",
    "bias": "+z.2f",
    "bias_error": ".2f",
    "error": ".2f",
    "bias_percent": "+z.1f",
    "bias_sigma": "+z.2f",
    "edge_pull": "+z.2f",
    "mass_pull": "+z.1f",
    "width": ".2f",
    "coverage_68": ".2f",
    "coverage_90": ".2f",
    "p_value": ".2g",
    "shift": "+z.2f",
    "shift_error": ".2f",
    "shift_sigma": "+z.2f",
    "shift_sigma_error": ".2f",
    "n_gw_limit": ".0f",
    "n_gw_limit_error": ".0f",
    **dict.fromkeys(("H0", "low", "high", "median", "area_deg2"), ".1f"),
    **dict.fromkeys(("catalog_share", "least_share", "greatest_share"), ".3f"),
}
# These are in the parameter's units. If all widths or shifts are below `_FINE`, as those of Om0
# are, they get two more digits.
_IN_UNITS = ("bias", "bias_error", "error", "edge_pull", "width", "shift", "shift_error")
_FINE = 0.2
# Below this a p-value is only an upper bound (see `bands`), and at last it underflows to 0.
_SMALLEST_P = 1e-9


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
    """Cuts `text` to `width`. It loses its middle, since labels often differ at their ends."""
    if len(text) <= width:
        return text
    tail = (width - 1) // 2
    return f"{text[: width - 1 - tail]}~{text[len(text) - tail :]}"


def listed(words: Sequence[str], conjunction: str = "and") -> str:
    """Such as "a, b and c"."""
    return words[0] if len(words) == 1 else f"{', '.join(words[:-1])} {conjunction} {words[-1]}"


def for_reading(frame: pd.DataFrame) -> pd.DataFrame:
    """The table with each bound on `n_gw_limit` moved into that column, where it has no value."""
    if not {"n_gw_limit", "n_gw_bound"} <= set(frame):
        return frame
    limit = frame["n_gw_limit"].astype(object).where(frame["n_gw_bound"] == "", frame["n_gw_bound"])
    return frame.assign(n_gw_limit=limit).drop(columns="n_gw_bound")


def holds_numbers(frame: pd.DataFrame, name: str) -> bool:
    """Whether a column of a table holds numbers, which are aligned to the right."""
    return name in _FORMATS or frame[name].dtype.kind in "iuf"


def cell_text(frame: pd.DataFrame) -> dict[str, list[str]]:
    """Each column of a table as text. A missing number is a dash."""
    scale = [frame[name].abs().max() for name in ("width", "shift") if name in frame]
    is_fine = any(0 < own < _FINE for own in scale)

    def text(name: str, value: Any) -> str:
        if pd.isna(value):
            return "-"
        if name not in _FORMATS or isinstance(value, str):
            return label_text(value)
        if name == "p_value" and value < _SMALLEST_P:
            return f"<{_SMALLEST_P:g}"
        if name in _IN_UNITS and is_fine:
            return format(value, _FORMATS[name].replace(".2f", ".4f"))
        # A small width or error keeps a digit, so that it does not read as zero.
        is_small = 0 < value < 0.0095 and name.endswith(("width", "error"))
        return format(value, ".1g" if is_small else _FORMATS[name])

    return {name: [text(name, value) for value in frame[name].tolist()] for name in frame}


def aligned(frame: pd.DataFrame, widest: int | None = None) -> list[str]:
    """The header and the rows as lines. Labels are shortened so that none exceeds `widest`."""
    columns = {name: [name, *cells] for name, cells in cell_text(frame).items()}
    widths = {name: max(map(len, cells)) for name, cells in columns.items()}
    labels = [name for name in columns if name not in (*_FORMATS, "n", "verdict", "flagged")]
    while widest and labels and sum(widths.values()) + 2 * (len(widths) - 1) > widest:
        longest = max(labels, key=widths.__getitem__)
        if widths[longest] <= 3:
            break
        widths[longest] -= 1
    for name, cells in columns.items():
        pad = str.rjust if holds_numbers(frame, name) else str.ljust
        columns[name] = [pad(shorten(cell, widths[name]), widths[name]) for cell in cells]
    return ["  ".join(row).rstrip() for row in zip(*columns.values(), strict=True)]
