"""Works out a text table's separator and decimal mark from its first lines.

Each separator is tried in turn, and the one that gives the best table wins.
"""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sirenscale.catalogs.header import FRACTION, Sample, find_header, first_row, names_of
from sirenscale.catalogs.spelling import MISSING, NUMBER
from sirenscale.errors import InputError

#: A line that starts with one of these marks is a comment, unless it is a spreadsheet's error.
COMMENT = re.compile(r'[ \t]*(?:"?#(?!N/A|[A-Z/0]+[!?])|%|//)+')

#: The sample ends after this many lines with a fraction in them, or this many lines of any kind.
_SAMPLE_FRACTIONS, _SAMPLE_LINES = 20, 5000


@dataclass(frozen=True)
class Layout:
    separator: str
    decimal: str
    #: One for each field of a row: its heading, or its number where there is no header.
    names: Sequence[str]
    #: The header's line, unless there is none or it is a comment.
    header: str
    #: How many lines come before the first row.
    start: int


class _Merit(NamedTuple):
    """How good a table a separator gives. Earlier fields count for more."""

    header_known_and_fits: bool
    header_known: bool
    header_of_several_columns: bool
    #: Of all the cells, those that hold a number or say that it is missing.
    share_of_values: float
    has_fractions: bool
    width: int


def find_layout(text: Iterable[str], is_heading: Callable[[str], bool]) -> Layout:
    """`is_heading` knows the names that the study looks for, which tell a header from a title."""
    lines, comments = _first_lines(text)
    characters = "".join(lines.values())
    if "\0" in characters:
        raise InputError(
            "it is not Parquet, FITS, HDF5 or UTF-8 text. Unpack an archive, and save a "
            "spreadsheet or UTF-16 text as 'CSV UTF-8'."
        )
    separators = [*(mark for mark in "\t;|," if mark in characters), " "]
    readings = [found for s in separators if (found := _read_as(s, lines, comments, is_heading))]
    if not readings:
        raise InputError(
            "it has no rows of numbers. Give a table as CSV, spaced text, Parquet, FITS or HDF5."
        )
    _, layout = max(readings, key=lambda reading: reading[0])
    return layout


def squeeze(line: str) -> str:
    """A line of spaced text with one space between fields, and no comment at its end."""
    return " ".join(line.split()).partition(" # ")[0]


def split(line: str, separator: str) -> list[str]:
    """A line's fields, without quotation marks or padding."""
    line = squeeze(line) if separator == " " else line
    [cells] = csv.reader([line], delimiter=separator, skipinitialspace=True)
    return [*map(str.strip, cells)]


def _first_lines(text: Iterable[str]) -> tuple[dict[int, str], dict[int, str]]:
    """The first lines that are not empty, and the comments among them, by their numbers from 0."""
    lines, comments, fractions = {}, {}, 0
    for number, line in enumerate(text):
        if mark := COMMENT.match(line):
            comments[number] = line[mark.end() :]
        elif line.strip(' \t\n,;|"'):
            lines[number] = line.removesuffix("\n")
            fractions += bool(FRACTION.search(line))
            if fractions == _SAMPLE_FRACTIONS or len(lines) == _SAMPLE_LINES:
                break
    return lines, comments


def _read_as(
    separator: str,
    lines: dict[int, str],
    comments: dict[int, str],
    is_heading: Callable[[str], bool],
) -> tuple[_Merit, Layout] | None:
    """The table that a separator gives, or None if it has no numbers."""
    cells = {n: split(line, separator) for n, line in lines.items()}
    numbers = {n: found for n in cells if (found := [*filter(NUMBER.fullmatch, cells[n])])}
    if not numbers:
        return None
    # Counted from the end, so that a tie goes to a row and not to a title.
    [(width, _)] = Counter(len(cells[n]) for n in reversed(numbers)).most_common(1)
    rows = [n for n in numbers if len(cells[n]) == width]
    sample = Sample(cells, {n: split(line, separator) for n, line in comments.items()}, rows)
    header = find_header(sample, is_heading)

    start = first_row(sample, header)
    rows = [n for n in rows if n >= start]

    in_rows = [number for n in rows for number in numbers[n]]
    commas, points = (sum(mark in number for number in in_rows) for mark in ",.")
    missing = sum(cell.lower() in MISSING for n in rows for cell in cells[n])
    merit = _Merit(
        header_known_and_fits=header is not None and header.known_and_fits,
        header_known=header is not None and header.known,
        header_of_several_columns=header is not None and header.uncommented and width > 1,
        share_of_values=(len(in_rows) + missing) / (width * len(cells)),
        has_fractions=commas + points > 0,
        width=width,
    )
    line = lines.get(header.line, "") if header else ""
    return merit, Layout(
        separator,
        decimal="," if commas > points else ".",
        names=names_of(sample, header),
        header=squeeze(line) if separator == " " else line,
        start=start,
    )
