"""The report's tables, with each cell as text."""

from dataclasses import dataclass

import pandas as pd

from sirenscale.diagnostics.assessment import Assessment, sign_disagrees
from sirenscale.diagnostics.text import cell_text, for_reading, holds_numbers
from sirenscale.report.systematics import Systematics

_MOST_ROWS = 1000  # a browser sorts and filters this many at once
_HEADINGS = {
    "bias_error": "error",
    "bias_percent": "in %",
    "bias_sigma": "in widths",
    "edge_pull": "pull",
    "mean_rank": "rank",
    "coverage_68": "68%",
    "coverage_90": "90%",
    "p_value": "p",
    "shift_error": "error",
    "shift_sigma": "in widths",
    "shift_sigma_error": "error",
    "n_gw_limit": "limit",
    "n_gw_limit_error": "error",
    "changes_sign": "changes sign",
}


@dataclass(frozen=True)
class HtmlTable:
    """The first rows of a table."""

    title: str
    #: The heading of each column, and its CSS classes.
    columns: list[tuple[str, str]]
    #: How many of the first columns hold labels.
    labels: int
    rows: list[tuple[str, ...]]
    #: The number of rows, including those that are left out.
    total: int

    @classmethod
    def of_verdicts(cls, title: str, assessment: Assessment) -> "HtmlTable":
        """The rows of an assessment, worst first."""
        names = ["flagged"] if assessment.pooled else []
        names += ["n", "bias", "bias_error", "bias_percent", "bias_sigma", "width"]
        if assessment.fixed:
            names = [*names, "edge_pull", "coverage_68", "coverage_90"]
        else:
            names = ["verdict", *names, "mean_rank", "coverage_68", "coverage_90", "p_value"]
        rows = assessment.worst_first()
        rows = rows.assign(
            verdict=rows["verdict"].mask(sign_disagrees(rows), rows["verdict"] + " †"),
            flagged=rows["flagged"].where(rows["n_los"] > 1),
        )
        return cls._of(title, rows, assessment.varying or assessment.labels, names)

    @classmethod
    def of_budget(cls, systematics: Systematics) -> "HtmlTable":
        names = ["shift", "shift_error", "shift_sigma", "shift_sigma_error"]
        names += ["n_gw_limit", "n_gw_limit_error", "changes_sign"]
        labels = [*systematics.reference.axes, *systematics.places]
        return cls._of("The budget of systematics", for_reading(systematics.rows), labels, names)

    @classmethod
    def _of(
        cls, title: str, rows: pd.DataFrame, labels: list[str], names: list[str]
    ) -> "HtmlTable":
        left_out = [name for name in ("failed", "unfinished", "outside") if name in rows]
        frame = rows.head(_MOST_ROWS)[
            [*labels, *names, *(name for name in left_out if rows[name].any())]
        ]
        columns = [
            (
                _HEADINGS.get(name, name),
                "label " * (name in labels) + "number" * holds_numbers(frame, name),
            )
            for name in frame
        ]
        texts = list(zip(*cell_text(frame).values(), strict=True))
        return cls(title, columns, len(labels), texts, len(rows))
