"""Phrases that several parts of the report share."""

from collections.abc import Iterable

import pandas as pd
import xarray as xr

from sirenscale.diagnostics.text import counted, label_text


def place(results: xr.Dataset, row: pd.Series, names: Iterable[str]) -> str:
    """Where a row of a table lies along the axes `names`, such as "on “a” with 500 events"."""
    phrases = []
    for name in names:
        label = label_text(row[name])
        if name in ("los", "group"):
            phrases.append(f"on “{label}”")
        elif name == "n_gw":
            phrases.append(f"with {counted(row[name], 'event')}")
        elif name == "threshold":
            unit = results[name].attrs.get("units", "1")
            phrases.append(f"at a threshold of {label}" + f" {unit}" * (unit != "1"))
        else:
            phrases.append(f"at {name} = {label}")
    return " ".join(phrases)


def with_error(value: float, error: float) -> str:
    """Such as "+1.20 ± 0.05". A single realization gives no error."""
    digits = 4 if 0 < error < 0.005 else 2
    return f"{value:+z.{digits}f}" + ("" if pd.isna(error) else f" ± {error:.{digits}f}")


def span(values: pd.Series) -> str:
    """Such as "0.12 to 0.80", or one number if they all round to it."""
    least, most = (
        f"{value:.2f}" if value > 0.05 else f"{value:.2g}" for value in values.agg(["min", "max"])
    )
    return least if least == most else f"{least} to {most}"


def sentence(*parts: str) -> str:
    """Joins the `parts` that are not empty, and starts them with a capital letter."""
    text = " ".join(filter(None, parts))
    return text[0].upper() + text[1:]
