"""The tables that the commands `summary` and `budget` print."""

import logging

import pandas as pd
from typer import echo

from sirenscale.diagnostics.assessment import notices
from sirenscale.diagnostics.budget import budget
from sirenscale.diagnostics.cube import TABLE_INPUTS
from sirenscale.diagnostics.formats import format_table
from sirenscale.diagnostics.summary import summary
from sirenscale.errors import InputError
from sirenscale.store.results import load_variables

log = logging.getLogger(__name__)


def print_summary(store: str, pooled: list[str], format: str) -> None:
    _print(summary(load_variables(store, TABLE_INPUTS), pooled), format)


def print_budget(
    store: str, pooled: list[str], format: str, reference: list[str], near: float | None
) -> None:
    """`reference` holds texts such as "f_rate=fiducial"."""
    labels = {}
    for text in reference:
        axis, equals, label = text.partition("=")
        if not equals:
            raise InputError(
                f"--reference takes AXIS=LABEL, such as f_rate=fiducial, not {text!r}."
            )
        labels[axis.strip()] = label.strip()
    _print(budget(load_variables(store, TABLE_INPUTS), labels or None, pooled, near=near), format)


def _print(table: pd.DataFrame, format: str) -> None:
    """The table goes to stdout, and the notes on it to stderr, so that a saved file stays clean."""
    echo(format_table(table, format), nl=False)
    for notice in notices(table):
        log.info(notice)
