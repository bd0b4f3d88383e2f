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
    | {"<na>", "indef", "–", "—", "#div/0!", "#name?", "#num!", "#ref!", "#value!"}
)
#: A line that starts with one of these marks is a comment, unless it is a spreadsheet's error.
COMMENT = re.compile(r'[ \t]*(?:"?#(?!N/A|[A-Z/0]+[!?])|%|//)+')

_NUMBER = re.compile(r"[-+−]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eEdD][-+−]?\d+)?")
_FRACTION = re.compile(r"\d[.,]\d")
#: The sample ends after this many lines with a fraction in them, or this many lines of any kind.
_SAMPLE_FRACTIONS, _SAMPLE_LINES = 20, 5000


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
    fractions = 0
    for number, line in enumerate(lines):
        if mark := COMMENT.match(line):
            comments[number] = line[mark.end() :]
        elif line.strip(' \t\n,;|"'):
            sample[number] = line
            fractions += bool(_FRACTION.search(line))
            if fractions == _SAMPLE_FRACTIONS or len(sample) == _SAMPLE_LINES:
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
    """How well a separator fits, and the layout that it gives. Lines go by their numbers."""
    rows = {n: _split(line, separator) for n, line in sample.items()}
    numbers = {n: found for n, row in rows.items() if (found := [*filter(_NUMBER.fullmatch, row)])}
    if not numbers:
        return None
    # Counted from the end, so that a tie goes to a row and not to a title.
    width = Counter(len(rows[n]) for n in reversed(numbers)).most_common(1)[0][0]
    full = [n for n in numbers if len(rows[n]) == width]
    last = full[-1]

    # A header has no fractions, and few lines above it that pass for rows. It may be a comment,
    # and the nearest of those wins.
    lines = {
        n: rows[n] for n in rows if n < full[:3][-1] and all(map(str.isdigit, numbers.get(n, ())))
    }
    lines |= {n: _split(comments[n], separator) for n in reversed(comments) if n < full[0]}
    ratings = {}
    for n, cells in lines.items():
        known, fits = any(map(is_heading, cells)), _fits(cells, rows[last])
        plain = fits and n < full[0] and not any(map(_NUMBER.fullmatch, cells))
        if plain or (known and (fits or n in rows)):
            ratings[n] = known and fits, known, n in rows, sum(map(bool, cells))

    if ratings:
        header = max(ratings, key=ratings.__getitem__)
        names = lines[header]
        if _fits(names, rows[last]):
            names = [*names, ""][:width]
        start = min(n for n in rows if n > header and (n in numbers or _has_values(rows[n])))
        score = (*ratings[header][:2], width > 1)
    else:
        names, start, score = [str(column) for column in range(width)], full[0], (False,) * 3
    found = [cell for n in full for cell in numbers[n]]
    commas, points = (sum(mark in cell for cell in found) for mark in ",.")
    numeric = (len(found) + sum(rows[n].count("") for n in full)) / (width * len(rows))
    layout = Layout(separator, "," if commas > points else ".", names, start)
    return (*score, numeric, commas + points > 0, width), layout


def _fits(header: list[str], row: list[str]) -> bool:
    """Whether they have the same fields, but for a separator at the end of one."""
    shorter, longer = sorted((header, row), key=len)
    return longer[len(shorter) :] in ([], [""])


def _has_values(row: list[str]) -> bool:
    """False for the units or the dashes below a header."""
    numeric = any(cell[:1].isdigit() or _FRACTION.search(cell) for cell in row)
    return numeric or any(cell.lower().strip("-") in MISSING - {""} for cell in row)
