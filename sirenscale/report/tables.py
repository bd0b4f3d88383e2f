"""The report's tables, as text."""

from dataclasses import dataclass

import pandas as pd

from sirenscale.diagnostics.assessment import Assessment
from sirenscale.diagnostics.text import cell_text

_MOST_ROWS = 1000
_HEADINGS = {
    "bias_error": "error",
    "bias_percent": "in %",
    "bias_sigma": "in widths",
    "edge_pull": "pull",
    "mean_rank": "rank",
    "coverage_68": "68%",
    "coverage_90": "90%",
    "p_value": "p",
}


@dataclass(frozen=True)
class HtmlTable:
    """The worst rows of an assessment."""

    title: str
    columns: list[tuple[str, bool]]  # each heading, and whether numbers stand below it
    rows: list[tuple[str, ...]]
    total: int  # rows, with those that are left out

    @classmethod
    def of(cls, title: str, assessment: Assessment) -> "HtmlTable":
        names = ["flagged"] if assessment.pooled else []
        names += ["n", "bias", "bias_error", "bias_percent", "bias_sigma"]
        if assessment.fixed:
            names = [*names, "edge_pull", "coverage_68", "coverage_90"]
        else:
            names = ["verdict", *names, "mean_rank", "coverage_68", "coverage_90", "p_value"]
        left_out = ("failed", "unfinished", "outside")
        names += [name for name in left_out if assessment.rows.get(name, pd.Series()).any()]
        frame = assessment.worst_first().head(_MOST_ROWS)[
            [*(assessment.varying or assessment.labels), *names]
        ]
        numbers = frame.select_dtypes("number")
        columns = [(_HEADINGS.get(name, name), name in numbers) for name in frame]
        rows = list(zip(*cell_text(frame).values(), strict=True))
        return cls(title, columns, rows, len(assessment.rows))
