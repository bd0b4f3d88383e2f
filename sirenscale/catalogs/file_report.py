"""Tells the user which columns were taken, and which rows were dropped and why."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

logger = logging.getLogger(__name__)


@dataclass
class FileReport:
    """What became of one file."""

    path: Path
    #: The needed columns, in words, and the number of rows that were kept.
    took: str = ""
    kept: int = 0
    #: The number of rows that were dropped for each reason.
    dropped: Counter[str] = field(default_factory=Counter)
    #: The optional columns that could not be used, each with the reason.
    left_out: dict[str, str] = field(default_factory=dict)
    #: For ra and dec, if they have no unit: whether a value shows that they are not in radians.
    too_large_for_radians: dict[str, bool] = field(default_factory=dict)


def log_reports(reports: Sequence[FileReport]) -> None:
    """Logs one line for all the files that gave the same columns."""
    groups: dict[str, list[FileReport]] = {}
    for report in reports:
        has_room = report.took in groups or len(groups) < 5  # Many files must fit on a screen.
        groups.setdefault(report.took if has_room else "other columns", []).append(report)
    for took, group in groups.items():
        line = f"{file_names(group)}: took {took}; kept {sum(r.kept for r in group):,} rows"
        line += f"; dropped {why}" if (why := dropped_rows(group)) else ""
        if left_out := {key: why for report in group for key, why in report.left_out.items()}:
            line += f"; left out the optional {' and '.join(left_out)}: {min(left_out.values())}"
        logger.info("%s", line)


def file_names(reports: Sequence[FileReport]) -> str:
    """Words such as "a.csv and 2 more files"."""
    more = len(reports) - 1
    return f"{reports[0].path}" + (f" and {more:,} more file{'s' * (more > 1)}" if more else "")


def dropped_rows(reports: Sequence[FileReport]) -> str:
    """In words, how many rows were dropped for each of the commonest reasons."""
    dropped = sum((report.dropped for report in reports), Counter[str]())
    return ", ".join(f"{rows:,} {why}" for why, rows in dropped.most_common(10))
