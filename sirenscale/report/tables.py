"""The report's tables, as text."""

from dataclasses import dataclass

from sirenscale.diagnostics.survey import Survey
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
class Table:
    """The worst rows of a survey."""

    title: str
    columns: list[tuple[str, bool]]  # each heading, and whether numbers stand below it
    rows: list[tuple[str, ...]]
    total: int  # rows, with those that are left out

    @classmethod
    def of(cls, title: str, survey: Survey) -> "Table":
        names = ["flagged"] if survey.pooled else []
        names += ["n", "bias", "bias_error", "bias_percent", "bias_sigma"]
        if survey.fixed:
            names = [*names, "edge_pull", "coverage_68", "coverage_90"]
        else:
            names = ["verdict", *names, "mean_rank", "coverage_68", "coverage_90", "p_value"]
        frame = survey.worst_first().head(_MOST_ROWS)[[*(survey.varying or survey.labels), *names]]
        numbers = frame.select_dtypes("number")
        columns = [(_HEADINGS.get(name, name), name in numbers) for name in frame]
        rows = list(zip(*cell_text(frame).values(), strict=True))
        return cls(title, columns, rows, len(survey.rows))
