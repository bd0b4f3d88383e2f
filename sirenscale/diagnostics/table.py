"""The table of verdicts: as a DataFrame, as text, as CSV, and cut down to one screen."""

import re
import textwrap

import pandas as pd
import xarray as xr

from sirenscale.diagnostics.cube import axes, finished, truth_is_fixed
from sirenscale.diagnostics.pooling import Dims, Pool
from sirenscale.diagnostics.survey import Survey, estimates, to_frame
from sirenscale.diagnostics.text import aligned, counted, settings_text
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
    pool = Pool.of(results, dim)
    table = pool.table(estimates(finished(results), pool, alpha))
    frame = to_frame(table)
    extra = ["edge_pull"] if truth_is_fixed(results) else []
    extra += [name for name in ("unfinished", "outside") if name in frame and frame[name].any()]
    return frame[[*axes(table["n"]), *COLUMNS, *extra]]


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
    head, foot = _heading(survey), _wrap(_key(survey))
    room = _LINES - len(head) - len(foot) - 4  # two blank lines, the header and the hint
    rows = survey.rows
    hint = "`sirenscale summary STORE` lists each line of sight; `sirenscale report STORE` plots."
    if len(rows) > room:
        rows = survey.worst_per_series().head(room)
        order = "Worst first, one n_gw of each" if "n_gw" in survey.varying else "Worst first"
        hint = f"{order}. All: `sirenscale summary STORE` or `sirenscale report STORE`."
    return "\n".join([*head, "", *_body(survey, rows), "", *foot, hint])


def _heading(survey: Survey) -> list[str]:
    """The tally, the labels that all rows share, and those with which nothing fails."""
    rows = survey.rows
    tally = counted(len(rows), "configuration")
    if survey.pooled:
        tally += ", pooled by group"
    tally += ". No verdicts at a fixed true H0." if survey.fixed else f": {survey.tally()}."
    if unfinished := rows["unfinished"].sum():
        tally += f" Unfinished and left out: {counted(unfinished, 'posterior')}."
    same = [(name, rows[name].iloc[0]) for name in survey.labels if name not in survey.varying]
    lines = _wrap(tally) + _wrap(settings_text(same))
    if sound := survey.sound():
        lines += _wrap(f"Calibrated throughout: {settings_text(sound, '; ')}.")
    return lines


def _body(survey: Survey, rows: pd.DataFrame) -> list[str]:
    """`rows` as text. If they are too wide, the least telling columns go first."""
    if survey.fixed:
        columns = ["n", "bias", "error", "edge_pull", "coverage_68", "coverage_90"]
    else:
        columns = ["n", "mean_rank", "bias", "error", "coverage_68", "verdict"]
    if survey.pooled:
        columns.append("flagged")
    shares = [f"{k}/{n}" if n > 1 else "" for k, n in rows[["flagged", "lines"]].to_numpy()]
    shown = rows.assign(flagged=shares, error=rows["bias_error"])[[*survey.varying, *columns]]
    for optional in ("coverage_90", "coverage_68", "mean_rank", "n"):
        if optional in shown and max(map(len, aligned(shown))) > _WIDTH:
            shown = shown.drop(columns=optional)
    return aligned(shown, _WIDTH)


def _key(survey: Survey) -> str:
    key = "bias: posterior mean - true H0, in km/s/Mpc."
    if survey.fixed:
        key += " edge_pull: roughly the prior's share of it."
    if survey.pooled:
        key += " flagged: single lines of sight with a fault."
    return key


def _wrap(text: str) -> list[str]:
    return textwrap.wrap(text, _WIDTH, max_lines=2, placeholder=" ...")
