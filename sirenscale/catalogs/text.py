"""CSV and spaced text as a table.

Arrow parses a block of lines at a time. A block that it refuses is read again row by row, which
forgives what people type and names the line that is wrong.
"""

import csv
import io
import re
from collections.abc import Callable, Iterator, Mapping
from typing import IO, Any

import numpy as np

from sirenscale.catalogs import table
from sirenscale.catalogs.layout import COMMENT, MISSING, find_layout, squeeze
from sirenscale.catalogs.table import Batch, Heading, from_arrow
from sirenscale.errors import InputError

_COMMENT_LINES = re.compile(f"^{COMMENT.pattern}.*", re.MULTILINE)
_NULLS = sorted({spell(word) for word in MISSING for spell in (str.lower, str.upper, str.title)})
# With decimal commas a point may group thousands, and the other way round: neither is guessed.
_TO_PYTHON = {".": str.maketrans("−dD", "-ee"), ",": str.maketrans("−dD,.", "-ee.,")}


class TextTable:
    def __init__(self, stream: IO[bytes], is_heading: Callable[[str], bool]) -> None:
        self._text = io.TextIOWrapper(stream, encoding="utf-8-sig", errors="replace")
        self._layout = find_layout(self._text, is_heading)
        self.headings = [Heading(name) for name in self._layout.names]

    def batches(self, columns: Mapping[int, type]) -> Iterator[Batch]:
        self._text.seek(0)
        for _ in range(self._layout.start):
            self._text.readline()
        lines_before, block = self._layout.start, ""
        while text := self._text.read(table.BATCH_BYTES):
            lines_before += block.count("\n")
            block = self._tidy(text + self._text.readline())
            batch = self._parse_quickly(block, columns)
            yield batch or self._parse_by_row(block, columns, lines_before)

    def _tidy(self, block: str) -> str:
        """With comments blanked, and one space between spaced fields. Lines keep their numbers."""
        if self._layout.separator == " " and not _single_spaced(block):
            block = "\n".join(map(squeeze, block.split("\n")))
        if "#" in block or "%" in block or "/" in block:
            block = _COMMENT_LINES.sub("", block)
        return block

    def _parse_quickly(self, block: str, columns: Mapping[int, type]) -> Batch | None:
        import pyarrow as pa
        from pyarrow import csv as arrow

        data = block.encode()
        types = {
            str(c): pa.string() if kind is str else pa.float64() for c, kind in columns.items()
        }
        names = [str(column) for column in range(len(self.headings))]
        try:
            parsed = arrow.read_csv(
                pa.BufferReader(data),
                arrow.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
                arrow.ParseOptions(delimiter=self._layout.separator),
                arrow.ConvertOptions(
                    column_types=types,
                    include_columns=list(types),
                    null_values=_NULLS,
                    decimal_point=self._layout.decimal,
                ),
            )
        except pa.ArrowInvalid:
            return None
        if '"' in block and len(parsed) != sum(map(bool, block.split("\n"))):
            return None  # A quotation mark may have swallowed rows.
        return {c: from_arrow(pa.concat_arrays(parsed[str(c)].chunks)) for c in columns}

    def _parse_by_row(self, block: str, columns: Mapping[int, type], lines_before: int) -> Batch:
        names = list(self._layout.names)
        values: dict[int, list[Any]] = {column: [] for column in columns}
        rows = csv.reader(
            io.StringIO(block), delimiter=self._layout.separator, skipinitialspace=True
        )
        end = lines_before
        for row in rows:
            line, end = end + 1, lines_before + rows.line_num
            cells = [cell.strip().lstrip("\ufeff") for cell in row]
            if not any(cells) or cells == names:  # Joined files repeat their header.
                continue
            if end > line and self._holds_a_row(cells):
                raise InputError(f'line {line} opens a quotation mark (") and does not close it.')
            if any(cells[len(names) :]) or any(names[len(cells) :]):
                raise InputError(
                    f"line {line} has {len(cells)} fields where {len(names)} are expected: "
                    f"{self._layout.separator.join(row)[:60]!r}. Mend it, or start it with #."
                )
            for column, kind in columns.items():
                cell = cells[column] if column < len(cells) else ""
                values[column].append(cell if kind is str else self._number(cell, column, line))
        return {column: np.array(values[column], kind) for column, kind in columns.items()}

    def _holds_a_row(self, cells: list[str]) -> bool:
        later_lines = [line for cell in cells for line in cell.split("\n")[1:]]
        width = len(self.headings)
        return any(line.count(self._layout.separator) == width - 1 for line in later_lines)

    def _number(self, cell: str, column: int, line: int) -> float:
        if cell.lower() in MISSING:
            return np.nan
        try:
            return float(cell.translate(_TO_PYTHON[self._layout.decimal]))
        except ValueError:
            raise InputError(
                f"line {line} has {cell[:40]!r} in column '{self.headings[column]}'. Write a "
                f"number like 0{self._layout.decimal}25, or NaN where it is missing."
            ) from None


def _single_spaced(block: str) -> bool:
    if " " not in block:
        return "\t" not in block
    return block[0] != " " and not any(gap in block for gap in ("\t", "#", "  ", "\n ", " \n"))
