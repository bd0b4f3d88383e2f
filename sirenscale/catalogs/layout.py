"""Works out a text table's separator, decimal mark and header from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from sirenscale.errors import InputError

#: How programs write a missing value, in lower case.
MISSING = frozenset(
    {"", "-", "--", "---", ".", "...", "?", "\\n", "na", "n/a", "#n/a", "nan", "none", "null"}
    | {"<na>", "indef", "–", "—"}
)
#: A line that starts with one of these marks is a comment. "#N/A" is a spreadsheet's empty cell.
COMMENT = re.compile(r'[ \t]*(?:"?#(?!N/A)|%|//)+')

_NUMBER = re.compile(r"[-+−]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eEdD][-+−]?\d+)?")
_SAMPLE_ROWS = 40


@dataclass(frozen=True)
class Layout:
    separator: str
    decimal: str
    #: One for each field of a row: its heading, or its number where there is no header.
    names: Sequence[str]
    #: How many lines come before the first row.
    start: int


def squeeze(line: str) -> str:
    """A line of spaced text with one space between fields, and no comment at its end."""
    return " ".join(line.split()).partition(" # ")[0]


def find_layout(lines: Iterable[str], is_heading: Callable[[str], bool]) -> Layout:
    """The reading of the first lines that makes most sense.

    `is_heading` knows the names that the study looks for, which tell a header from a title.
    """
    comments: dict[int, str] = {}
    sample: dict[int, str] = {}
    for number, line in enumerate(lines):
        if mark := COMMENT.match(line):
            comments[number] = line[mark.end() :]
        elif line.strip(' \t\n,;|"'):
            sample[number] = line
            if len(sample) == _SAMPLE_ROWS:
                break
    text = "".join(sample.values())
    if "\0" in text:
        raise InputError(
            "it is not Parquet, FITS, HDF5 or UTF-8 text. Unpack an archive, and save a "
            "spreadsheet or UTF-16 text as 'CSV UTF-8'."
        )
    readings = [
        reading
        for separator in "\t;|, "
        if separator in text or separator == " "
        if (reading := _read_as(separator, sample, comments, is_heading))
    ]
    if not readings:
        raise InputError("it has no rows of numbers. Check that it is the catalogue you meant.")
    return max(readings, key=lambda reading: reading[0])[1]


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = squeeze(line)
    if '"' not in line:
        return [cell.strip() for cell in line.split(separator)]
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _read_as(
    separator: str,
    sample: dict[int, str],
    comments: dict[int, str],
    is_heading: Callable[[str], bool],
) -> tuple[tuple[float, ...], Layout] | None:
    """How well a separator fits, and the layout that it gives."""
    rows = {number: _split(line, separator) for number, line in sample.items()}
    numbers = {n: found for n, row in rows.items() if (found := [*filter(_NUMBER.fullmatch, row)])}
    if not numbers:
        return None
    # Counted from the end, so that a tie goes to a row and not to a title.
    width = Counter(len(rows[n]) for n in reversed(numbers)).most_common(1)[0][0]
    full = [n for n in numbers if len(rows[n]) == width]

    def rate(row: list[str]) -> tuple[bool, bool, int]:
        """Whether it names a known column, whether it fits the rows, and how full it is."""
        named = [cell for cell in row if cell.lower() not in MISSING]
        fits = len(row) == width or (
            len(named) == min(len(row), width)
            and abs(len(row) - width) == 1
            and not (row if len(row) > width else rows[full[0]])[-1]
        )
        return any(map(is_heading, named)), fits, len(named)

    # A title can pass for a row, so a known heading may come after the first one.
    above = {n: row for n, row in rows.items() if n < full[-1] and n not in numbers}
    above |= {n: rows[n] for n in list(numbers)[:1] if n < full[-1] and rate(rows[n])[0]}
    for n in reversed(comments):
        if n < full[0] and rate(row := _split(comments[n], separator))[1]:
            above[n] = row
    ratings = {n: rate(row) for n, row in above.items()}
    headers = [n for n, (known, fits, _) in ratings.items() if known or (fits and n < full[0])]
    header = max(headers, key=lambda n: (*ratings[n][:2], n in rows, ratings[n][2]), default=-1)
    known, fits, _ = ratings.get(header, (False, False, 0))

    names = above[header] if known or fits else [str(column) for column in range(width)]
    if fits:
        names = [*names, ""][:width]
    start = min(n for n in (numbers if known else full) if n > header)
    found = [cell for n in full for cell in numbers[n]]
    commas, points = (sum(mark in cell for cell in found) for mark in ",.")
    blanks = sum(rows[n].count("") for n in full)
    share = (len(found) + blanks) / (width * len(rows))
    score = (known and fits, known, fits and width > 1, share, commas + points > 0, width)
    return score, Layout(separator, "," if commas > points else ".", names, start)
