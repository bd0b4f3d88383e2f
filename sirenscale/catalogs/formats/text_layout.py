"""Works out a text table's separator, header and decimal mark from its first lines.

Each separator is tried, and the one that gives the best table wins. Scores are tuples, in which
an earlier item counts for more. Lines are kept in dictionaries by their numbers, counted from 0.
"""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from sirenscale.catalogs.formats.cells import MISSING
from sirenscale.catalogs.formats.contents import Heading
from sirenscale.errors import InputError

#: The start of a comment. A spreadsheet's errors, such as #N/A, are not comments.
COMMENT = re.compile(r'[ \t]*(?:"?#(?!N/A|[A-Z/0]+[!?])|%|//)+')
_NUMBER = re.compile(r"[-+−]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eEdD][-+−]?\d+)?")
_FRACTION = re.compile(r"\d[.,]\d")
#: So many lines with a fraction in them outvote any titles. The search stops at the second number.
_ENOUGH_FRACTIONS, _MAX_LINES = 20, 5000


class TextLayout(NamedTuple):
    separator: str
    decimal_mark: str
    #: If there is no header, the columns' names are their numbers.
    headings: list[Heading]
    #: The text of the header's line, unless there is none or it is a comment.
    header: str
    first_row: int


def find_layout(text: Iterable[str], is_column_name: Callable[[str], bool]) -> TextLayout:
    lines, comments, fractions = {}, {}, 0
    for number, line in enumerate(text):
        if mark := COMMENT.match(line):
            comments[number] = line[mark.end() :]
        elif line.strip(' \t\n,;|"'):
            lines[number] = line.removesuffix("\n")
            fractions += bool(_FRACTION.search(line))
            if fractions == _ENOUGH_FRACTIONS or len(lines) == _MAX_LINES:
                break
    if "\0" in (characters := "".join(lines.values())):
        raise InputError(
            "it is not in a format that SirenScale reads. If it is an archive, unpack it. "
            "If it is UTF-16 text, save it as 'CSV UTF-8'."
        )
    separators = [*(mark for mark in "\t;|," if mark in characters), " "]
    tried = [found for s in separators if (found := _try(s, lines, comments, is_column_name))]
    if not tried:
        raise InputError("it has no rows of numbers. Give a table with one galaxy in each row.")
    return max(tried, key=lambda score_and_layout: score_and_layout[0])[1]


def squeeze(line: str) -> str:
    """A line of spaced text with one space between its fields, and no comment at its end."""
    line = " ".join(line.split())
    return re.sub(r'("[^"]*")| # .*', r"\1", line) if " # " in line else line


def split(line: str, separator: str) -> list[str]:
    """The fields of a line, without quotation marks or padding."""
    line = squeeze(line) if separator == " " else line
    [cells] = csv.reader([line], delimiter=separator, skipinitialspace=True)
    return [*map(str.strip, cells)]


def _try(
    separator: str, lines: dict[int, str], comments: dict[int, str], is_name: Callable[[str], bool]
) -> tuple[tuple[float, ...], TextLayout] | None:
    """The score and the layout that a separator gives, or None if it gives no numbers."""
    cells = {n: split(line, separator) for n, line in lines.items()}
    numbers = {n: found for n in cells if (found := [*filter(_NUMBER.fullmatch, cells[n])])}
    if not numbers:
        return None
    # Rows are the lines that have a number and the commonest width. In a tie, later lines win.
    [(width, _)] = Counter(len(cells[n]) for n in reversed(numbers)).most_common(1)
    rows = [n for n in numbers if len(cells[n]) == width]
    commented = {n: split(line, separator) for n, line in comments.items() if n < rows[0]}
    header = max(_possible_headers(cells, commented, rows, is_name), default=None)
    if header is None:  # A faulty first row must count as a row, so that it is refused.
        first = min(n for n in cells if n == rows[0] or _is_all_values(cells[n]))
        line, headings = "", [Heading(str(column)) for column in range(width)]
    else:
        below = [n for n in cells if n > header.line]
        first = next(n for n in below if not _is_units(cells[n], cells.get(n + 1, [])))
        units = dict(enumerate(cells[below[0]])) if below[0] < first else {}
        # A header that does not fit is kept whole, so that the first row is refused.
        names = (header.cells + [""] * width)[:width] if header.fits else header.cells
        headings = [Heading(name, unit=units.get(n, "")) for n, name in enumerate(names)]
        line = lines.get(header.line, "")
    rows = [n for n in rows if n >= first]
    values = [number for n in rows for number in numbers[n]]
    commas, points = (sum(mark in number for number in values) for mark in ",.")
    missing = sum(cell.lower() in MISSING for n in rows for cell in cells[n])
    share_of_values = (len(values) + missing) / (width * len(cells))
    header_score = (*header.score[:2], bool(line) and width > 1) if header else (False,) * 3
    score = (*header_score, share_of_values, commas + points > 0, width)
    line = squeeze(line) if separator == " " else line
    return score, TextLayout(separator, "," if commas > points else ".", headings, line, first)


class _PossibleHeader(NamedTuple):
    score: tuple[int, ...]
    #: Titles stand above the header, so the later of two lines with equal scores wins.
    line: int
    cells: list[str]
    #: Whether it is as wide as a row, apart from separators at the end of either.
    fits: bool


def _possible_headers(
    lines: dict[int, Any], comments: dict[int, Any], rows: list[int], is_name: Callable[[str], bool]
) -> Iterable[_PossibleHeader]:
    # A title or a header may hold a whole number, as in "Survey,2024", and so pass for a row.
    for n, cells in ({n: lines[n] for n in lines if n < rows[:3][-1]} | comments).items():
        numbers, known = [*filter(_NUMBER.fullmatch, cells)], {*filter(is_name, cells)}
        shorter, longer = sorted((cells, lines[rows[-1]]), key=len)
        fits = not any(longer[len(shorter) :])
        # A comment with a number, such as "# 3 Z_PHOT estimate", only describes one column.
        only_words = not numbers and (known or not any(map(_FRACTION.search, cells)))
        plain_header = n in lines and known and all(map(str.isdigit, numbers))
        if plain_header or (only_words and fits and n < rows[0]):
            score = (
                bool(known) and fits,
                bool(known),
                n in lines,
                len(known - {"mag"}),  # "mag" is a unit too.
                sum(bool(cell.strip("-=")) for cell in cells),
                # Joined files repeat the header below real rows, which hold no column's name.
                all(any(map(is_name, lines[row])) for row in rows if row < n),
            )
            yield _PossibleHeader(score, n, cells, fits)


def _is_all_values(cells: list[str]) -> bool:
    values = all(_NUMBER.fullmatch(cell) or cell.lower() in MISSING for cell in cells)
    return values and any(map(_FRACTION.search, cells))


def _is_units(cells: list[str], next_cells: list[str]) -> bool:
    """Whether a line below the header holds its units, or the dashes that underline it."""
    if any(map(_NUMBER.fullmatch, cells)):
        return False
    if len(next_cells) > 1 and all(set(cell) == {"-"} for cell in next_cells):
        return True  # VizieR underlines its units, which may start with a digit: 10-17W/m2.
    return not any(
        cell[:1].isdigit() or _FRACTION.search(cell) or cell.lower().strip("-") in MISSING - {""}
        for cell in cells
    )
