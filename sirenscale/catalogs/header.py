"""Tells a text table's header from the titles, comments and units around it."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from sirenscale.catalogs.spelling import MISSING, NUMBER

FRACTION = re.compile(r"\d[.,]\d")


@dataclass(frozen=True)
class Sample:
    """The first lines of a file, split into cells. Lines go by their numbers, from 0."""

    lines: dict[int, list[str]]
    comments: dict[int, list[str]]
    #: The lines that pass for rows: they hold a number, and the usual number of cells.
    rows: list[int]

    def fits(self, cells: list[str]) -> bool:
        """Whether there are as many cells as in a row, but for separators at the end of either."""
        shorter, longer = sorted((cells, self.lines[self.rows[-1]]), key=len)
        return not any(longer[len(shorter) :])


class Header(NamedTuple):
    """A line that could be the header. The greatest is taken, so earlier fields count for more."""

    known_and_fits: bool
    #: It has a name that the study looks for.
    known: bool
    uncommented: bool
    known_names: int
    names: int
    #: Files that were joined repeat their header, below rows.
    above_all_rows: bool
    #: Titles stand above the header, so the later of two equal lines wins.
    line: int
    cells: list[str]


def find_header(sample: Sample, is_heading: Callable[[str], bool]) -> Header | None:
    return max(_possible_headers(sample, is_heading), default=None)


def names_of(sample: Sample, header: Header | None) -> list[str]:
    """A name for each field of a row. Where there is no header, it is the field's number."""
    width = len(sample.lines[sample.rows[0]])
    if header is None:
        return [str(column) for column in range(width)]
    # A header that does not fit is kept whole, so that the first row is refused.
    return (header.cells + [""] * width)[:width] if sample.fits(header.cells) else header.cells


def first_row(sample: Sample, header: Header | None) -> int:
    """The line where the table starts. A faulty first row counts, so that it is refused."""
    lines = sample.lines
    if header is None:
        return min(n for n in lines if n == sample.rows[0] or _is_all_values(lines[n]))
    below = [n for n in lines if n > header.line]
    return next(n for n in below if not _is_units(lines[n], lines.get(n + 1, [])))


def _possible_headers(sample: Sample, is_heading: Callable[[str], bool]) -> Iterator[Header]:
    # A title or a header may hold a whole number, as in "Survey,2024", and so pass for a row.
    third_row = sample.rows[:3][-1]
    above = {n: cells for n, cells in sample.lines.items() if n < third_row}
    above |= {n: cells for n, cells in sample.comments.items() if n < sample.rows[0]}
    for n, cells in above.items():
        numbers = [*filter(NUMBER.fullmatch, cells)]
        if not all(map(str.isdigit, numbers)):
            continue
        known, fits = {*filter(is_heading, cells)}, sample.fits(cells)
        uncommented = n in sample.lines
        # A comment with a number, such as "# 3 Z_PHOT estimate", describes one column.
        only_words = not numbers and (known or not any(map(FRACTION.search, cells)))
        if (uncommented and known) or (only_words and fits and n < sample.rows[0]):
            rows_above = [sample.lines[row] for row in sample.rows if row < n]
            yield Header(
                known_and_fits=bool(known) and fits,
                known=bool(known),
                uncommented=uncommented,
                known_names=len(known - {"mag"}),  # It is a unit too.
                names=sum(bool(cell.strip("-=")) for cell in cells),
                # A "row" with a known name in it is a title.
                above_all_rows=all(any(map(is_heading, row)) for row in rows_above),
                line=n,
                cells=cells,
            )


def _is_all_values(cells: list[str]) -> bool:
    values = all(NUMBER.fullmatch(cell) or cell.lower() in MISSING for cell in cells)
    return values and any(map(FRACTION.search, cells))


def _is_units(cells: list[str], next_cells: list[str]) -> bool:
    """Whether a line below the header holds its units, or the dashes that underline it."""
    if any(map(NUMBER.fullmatch, cells)):
        return False
    if len(next_cells) > 1 and all(set(cell) == {"-"} for cell in next_cells):
        return True  # VizieR underlines its units, which may start with a digit: 10-17W/m2.
    return not any(
        cell[:1].isdigit() or FRACTION.search(cell) or cell.lower().strip("-") in MISSING - {""}
        for cell in cells
    )
