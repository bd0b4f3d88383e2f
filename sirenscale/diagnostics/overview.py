"""The table that ends a run: the verdicts, cut down to fit one screen."""

import textwrap

import pandas as pd
import xarray as xr

from sirenscale.diagnostics.assessment import Assessment, notices
from sirenscale.diagnostics.text import aligned, counted, settings_text

_LINES, _WIDTH = 24, 100  # the size of a small terminal


def overview(results: xr.Dataset) -> str:
    """The table pooled by group, or its worst rows if not all fit. It has no final newline."""
    assessment = Assessment.of(results)
    head, foot = _heading(assessment), _key(assessment)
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
    lines = [line for text in (tally, *notices(rows), settings_text(same)) for line in _wrap(text)]
    if sound := assessment.sound():
        lines += _wrap(f"Calibrated throughout: {settings_text(sound, '; ')}.")
    return lines


def _body(assessment: Assessment, rows: pd.DataFrame) -> list[str]:
    """The `rows` as text. If they are too wide, the least important columns are left out."""
    if assessment.fixed:
        columns = ["n", "bias", "error", "edge_pull", "width", "coverage_68", "coverage_90"]
    else:
        columns = ["n", "mean_rank", "bias", "error", "width", "coverage_68", "verdict"]
    if assessment.pooled:
        columns.append("flagged")
    shares = [f"{k}/{n}" if n > 1 else "" for k, n in rows[["flagged", "n_los"]].to_numpy()]
    shown = rows.assign(flagged=shares, error=rows["bias_error"])[[*assessment.varying, *columns]]
    for optional in ("coverage_90", "coverage_68", "n", "mean_rank"):
        if optional in shown and max(map(len, aligned(shown))) > _WIDTH:
            shown = shown.drop(columns=optional)
    return aligned(shown, _WIDTH)


def _key(assessment: Assessment) -> list[str]:
    """The lines that explain the columns."""
    more = ["edge_pull: roughly the prior's share of the bias."] if assessment.fixed else []
    more += ["flagged: single lines of sight with a fault."] if assessment.pooled else []
    key = "bias: posterior mean - true H0. width: posterior standard deviation. Both in km/s/Mpc."
    return [key, *_wrap(" ".join(more))]


def _wrap(text: str) -> list[str]:
    return textwrap.wrap(text, _WIDTH, max_lines=2, placeholder=" ...")
