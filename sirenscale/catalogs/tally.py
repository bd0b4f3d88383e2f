"""Tells the user which columns were taken, and which rows were dropped and why."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

logger = logging.getLogger(__name__)

_MAX_LINES = 5


@dataclass
class Tally:
    """What became of one file."""

    path: Path
    took: str = ""
    kept: int = 0
    dropped: Counter[str] = field(default_factory=Counter)


#: One list for each `summarised` block that is open. Threads inside a block share it.
_held: list[list[Tally]] = []


@contextmanager
def summarised() -> Iterator[None]:
    """Merges the reports of the files read within it, and logs them when it ends without error."""
    _held.append([])
    try:
        yield
    finally:
        tallies = _held.pop()
    report(tallies)


def report(tallies: Sequence[Tally]) -> None:
    """Logs one line for all the files that gave the same columns."""
    if _held:
        _held[-1].extend(tallies)
        return
    groups: dict[str, list[Tally]] = {}
    for tally in tallies:
        groups.setdefault(tally.took, []).append(tally)
    lines = list(groups.items())
    if rest := [tally for _, group in lines[_MAX_LINES:] for tally in group]:
        lines[_MAX_LINES:] = [("columns with other names", rest)]
    for took, group in lines:
        kept = sum(tally.kept for tally in group)
        dropped = f"; dropped {why}" if (why := reasons(group)) else ""
        logger.info("%s: took %s; kept %s rows%s", files(group), took, f"{kept:,}", dropped)


def files(tallies: Sequence[Tally]) -> str:
    """Such as "a.csv and 2 more files"."""
    more = len(tallies) - 1
    return f"{tallies[0].path}" + (f" and {more:,} more file{'s' * (more > 1)}" if more else "")


def reasons(tallies: Iterable[Tally]) -> str:
    """How many rows were dropped for each of the commonest reasons."""
    dropped: Counter[str] = Counter()
    for tally in tallies:
        dropped.update(tally.dropped)
    return ", ".join(f"{rows:,} {why}" for why, rows in dropped.most_common(10))
