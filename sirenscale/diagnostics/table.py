"""The table of verdicts: as a DataFrame, as text, as CSV, and cut down to one screen."""

import re
import textwrap

import pandas as pd
import xarray as xr

from sirenscale.diagnostics.assessment import Assessment, estimates, notices, to_frame
from sirenscale.diagnostics.cube import axes, finished, truth_is_fixed
from sirenscale.diagnostics.fair_sample import checked
from sirenscale.diagnostics.pooling import Dims, Pooling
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
_LINES, _WIDTH = 24, 100  # the size of a small terminal
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")


def summary(results: xr.Dataset, dim: Dims = "realization", alpha: float = ALPHA) -> pd.DataFrame:
    """A row per configuration: its labels, then `COLUMNS`, as `bias` and `calibration` define them.

    More columns appear where they apply: `edge_pull` at a fixed true H0, and the numbers of cells
    that are left out because they `failed`, are `unfinished`, or lie `outside` the range of
    `reweight`.
    `dim` names what to pool besides the realizations: "los", "group" or any other axis.
    """
    pool = Pooling.of(results, dim)
    table = pool.table(estimates(finished(checked(results, pool, for_verdicts=True)), pool, alpha))
    frame = to_frame(table)
    extra = ["edge_pull"] if truth_is_fixed(results) else []
    extra += [
        name for name in ("failed", "unfinished", "outside") if name in frame and frame[name].any()
    ]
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
    assessment = Assessment.of(results)
    head, foot = _heading(assessment), _wrap(_key(assessment))
    room = _LINES - len(head) - len(foot) - 4  # two blank lines, the header and the hint
    rows = assessment.rows
    hint = "`sirenscale summary STORE` lists each line of sight; `sirenscale report STORE` plots."
    if len(rows) > room:
        rows = assessment.worst_per_series().head(room)
        order = "Worst first, one n_gw of each" if "n_gw" in assessment.varying else "Worst first"
        hint = f"{order}. All: `sirenscale summary STORE` or `sirenscale report STORE`."
    return "\n".join([*head, "", *_body(assessment, rows), "", *foot, hint])


def _heading(assessment: Assessment) -> list[str]:
    """The count of verdicts, the labels that all rows share, and those that never fail."""
    rows = assessment.rows
    tally = counted(len(rows), "configuration")
    if assessment.pooled:
        tally += ", pooled by group"
    tally += ". No verdicts at a fixed true H0." if assessment.fixed else f": {assessment.tally()}."
    same = [
        (name, rows[name].iloc[0]) for name in assessment.labels if name not in assessment.varying
    ]
    lines = _wrap(tally) + notices(rows) + _wrap(settings_text(same))
    if sound := assessment.sound():
        lines += _wrap(f"Calibrated throughout: {settings_text(sound, '; ')}.")
    return lines


def _body(assessment: Assessment, rows: pd.DataFrame) -> list[str]:
    """The `rows` as text. If they are too wide, the least important columns are left out."""
    if assessment.fixed:
        columns = ["n", "bias", "error", "edge_pull", "coverage_68", "coverage_90"]
    else:
        columns = ["n", "mean_rank", "bias", "error", "coverage_68", "verdict"]
    if assessment.pooled:
        columns.append("flagged")
    shares = [f"{k}/{n}" if n > 1 else "" for k, n in rows[["flagged", "n_los"]].to_numpy()]
    shown = rows.assign(flagged=shares, error=rows["bias_error"])[[*assessment.varying, *columns]]
    for optional in ("coverage_90", "coverage_68", "mean_rank", "n"):
        if optional in shown and max(map(len, aligned(shown))) > _WIDTH:
            shown = shown.drop(columns=optional)
    return aligned(shown, _WIDTH)


def _key(assessment: Assessment) -> str:
    key = "bias: posterior mean - true H0, in km/s/Mpc."
    if assessment.fixed:
        key += " edge_pull: roughly the prior's share of it."
    if assessment.pooled:
        key += " flagged: single lines of sight with a fault."
    return key


def _wrap(text: str) -> list[str]:
    return textwrap.wrap(text, _WIDTH, max_lines=2, placeholder=" ...")
