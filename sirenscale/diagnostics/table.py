"""The table of verdicts: as a DataFrame, as text, as CSV, and cut down to one screen."""

import re
import textwrap

import pandas as pd
import xarray as xr

from sirenscale.diagnostics.cube import axes, truth_is_fixed
from sirenscale.diagnostics.pooling import Dims
from sirenscale.diagnostics.survey import Survey, estimates, to_frame
from sirenscale.diagnostics.text import aligned, label_text
from sirenscale.diagnostics.verdicts import ALPHA

COLUMNS = (
    "n",
    "mean_rank",
    "bias",
    "bias_error",
    "coverage_68",
    "coverage_90",
    "p_value",
    "verdict",
)
_LINES, _WIDTH = 24, 100
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")


def summary(results: xr.Dataset, dim: Dims = "realization", alpha: float = ALPHA) -> pd.DataFrame:
    """A row per configuration: its labels, then `COLUMNS`, as `bias` and `calibration` define them.

    Three more columns appear where they apply: `edge_pull` at a fixed true H0, and the numbers of
    cells left out as `unfinished`, or as `outside` the range of `reweight`.
    `dim` names what to pool besides the realizations: "los", "group" or any other axis.
    """
    table = estimates(results, dim, alpha)
    extra = ["edge_pull"] if truth_is_fixed(results) else []
    extra += [name for name in ("unfinished", "outside") if name in table and table[name].any()]
    return to_frame(table)[[*axes(table["n"]), *COLUMNS, *extra]]


def to_text(frame: pd.DataFrame) -> str:
    """The whole table in aligned columns, with no final newline."""
    return "\n".join(aligned(frame))


def to_csv(frame: pd.DataFrame) -> str:
    """The table as CSV. A label that a spreadsheet would run as a formula gets a leading '."""

    def as_text(value: object) -> object:
        return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value

    words = frame.select_dtypes(exclude=["number", "bool"])
    frame = frame.assign(**{name: words[name].map(as_text) for name in words})
    return str(frame.to_csv(index=False, lineterminator="\n"))


def overview(results: xr.Dataset) -> str:
    """The table pooled by group, on one screen: the worst rows if not all fit. No final newline."""
    survey = Survey.of(results)
    rows, pooled = survey.rows, survey.rows["lines"].max() > 1
    head = _wrap(_headline(survey))
    same = [name for name in survey.labels if name not in survey.varying]
    if same:
        head += _wrap(", ".join(f"{name} = {label_text(rows[name].iloc[0])}" for name in same))

    if sound := [f"{name} = {label_text(label)}" for name, label in survey.sound()]:
        head += _wrap(f"Calibrated throughout: {'; '.join(sound)}.")

    notes = ["bias: posterior mean - true H0, in km/s/Mpc."]
    if survey.fixed:
        columns = ["n", "bias", "error", "edge_pull", "coverage_68", "coverage_90"]
        notes.append("edge_pull: roughly the prior's share of it.")
    else:
        columns = ["n", "mean_rank", "bias", "error", "coverage_68", "verdict"]
    if pooled:
        columns.append("flagged")
        notes.append("flagged: single lines of sight with a fault.")
    foot = _wrap(" ".join(notes))

    room = _LINES - len(head) - len(foot) - 4  # two blank lines, the header and the hint
    hint = "`sirenscale summary STORE` lists each line of sight; `sirenscale report STORE` plots."
    if len(rows) > room:
        rows = survey.worst_per_series().head(room)
        hint = (
            f"Worst first{', one n_gw of each' * ('n_gw' in survey.varying)}. "
            "All: `sirenscale summary STORE` or `sirenscale report STORE`."
        )
    shares = [f"{k}/{n}" if n > 1 else "" for k, n in rows[["flagged", "lines"]].to_numpy()]
    shown = rows.assign(flagged=shares, error=rows["bias_error"])[[*survey.varying, *columns]]
    for optional in ("coverage_90", "coverage_68", "mean_rank", "n"):
        if max(map(len, aligned(shown))) > _WIDTH:
            shown = shown.drop(columns=optional, errors="ignore")
    return "\n".join([*head, "", *aligned(shown, _WIDTH), "", *foot, hint])


def _headline(survey: Survey) -> str:
    rows = survey.rows
    text = f"{len(rows):,} configuration{'s' * (len(rows) != 1)}"
    if rows["lines"].max() > 1:
        text += ", pooled by group"
    text += ". No verdicts at a fixed true H0." if survey.fixed else f": {survey.tally()}."
    if unfinished := rows["unfinished"].sum():
        text += f" Unfinished and left out: {unfinished:,} posteriors."
    return text


def _wrap(text: str) -> list[str]:
    return textwrap.wrap(text, _WIDTH, max_lines=2, placeholder=" ...")
