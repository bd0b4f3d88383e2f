"""The tables that the commands `summary`, `budget` and `measure` print."""

import logging

import pandas as pd
import xarray as xr
from typer import echo

from sirenscale.diagnostics.assessment import notices
from sirenscale.diagnostics.budget import budget
from sirenscale.diagnostics.cube import TABLE_INPUTS
from sirenscale.diagnostics.formats import format_table
from sirenscale.diagnostics.measurement import NOTES, analysis_table, event_table
from sirenscale.diagnostics.parameters import about, table_inputs
from sirenscale.diagnostics.summary import summary
from sirenscale.errors import InputError
from sirenscale.store.files import local_path
from sirenscale.store.measurements import is_measurement
from sirenscale.store.results import load_variables, open_results

log = logging.getLogger(__name__)


def print_summary(store: str, pooled: list[str], format: str, parameter: str) -> None:
    if is_measurement(local_path(store)) and not pooled and parameter == "H0":
        print_measurement(open_results(store), format)
        return
    _print(summary(_load(store, parameter), pooled), format)


def print_budget(
    store: str,
    pooled: list[str],
    format: str,
    reference: list[str],
    near: float | None,
    parameter: str,
) -> None:
    """`reference` holds texts such as "f_rate=fiducial"."""
    labels = read_labels(reference, "--reference")
    _print(budget(_load(store, parameter), labels or None, pooled, near=near), format)


def read_labels(texts: list[str], option: str) -> dict[str, str]:
    """The labels, by axis, that were given to an `option` as AXIS=LABEL."""
    labels: dict[str, str] = {}
    for text in texts:
        axis, equals, label = text.partition("=")
        if not equals:
            raise InputError(f"{option} takes AXIS=LABEL, such as f_rate=fiducial, not {text!r}.")
        if labels.setdefault(axis.strip(), label.strip()) != label.strip():
            raise InputError(f"{option} gives {axis.strip()} twice. Give one label for each axis.")
    return labels


def print_measurement(measured: xr.Dataset, format: str) -> None:
    """The events come first, so that the result is the last thing on the screen."""
    analyses = analysis_table(measured)
    # In the formats for files, stdout holds one table and nothing else.
    echo(format_table(event_table(measured)), err=format != "text")
    echo(format_table(analyses, format), nl=False)
    log.info("\nH0 is the mode in km/s/Mpc, and low to high is the shortest 68.3% interval.")
    for note, meaning in NOTES.items():
        if any(note in notes for notes in analyses["note"]):
            log.info("%s: %s", note.capitalize(), meaning)


def _load(store: str, parameter: str) -> xr.Dataset:
    if parameter == "H0":
        return load_variables(store, TABLE_INPUTS)
    return table_inputs(about(open_results(store), parameter)).compute()


def _print(table: pd.DataFrame, format: str) -> None:
    """The table goes to stdout, and the notes on it to stderr, so that a saved file stays clean."""
    echo(format_table(table, format), nl=False)
    for notice in notices(table):
        log.info(notice)
