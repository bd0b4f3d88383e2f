"""CSV and spaced text as a table. Arrow splits it into fields, a block of lines at a time."""

import io
import re
from collections.abc import Callable, Iterator, Mapping
from typing import IO, Any

from sirenscale.catalogs import table
from sirenscale.catalogs.layout import COMMENT, Layout, find_layout, split, squeeze
from sirenscale.catalogs.spelling import first_non_number, parse_numbers
from sirenscale.catalogs.table import Batch, Heading, from_arrow
from sirenscale.errors import InputError
from sirenscale.numerics.arrays import Floats

#: A line of nothing but these is an empty row, or a table's border.
_FILLER = ' \t,;|"+-='


class TextTable:
    def __init__(self, stream: IO[bytes], is_heading: Callable[[str], bool]) -> None:
        self._text = io.TextIOWrapper(stream, encoding="utf-8-sig", errors="replace")
        self._layout = find_layout(self._text, is_heading)
        self.headings = [Heading(name) for name in self._layout.names]

    def batches(self, columns: Mapping[int, type]) -> Iterator[Batch]:
        self._text.seek(0)
        lines_before = self._layout.start
        for _ in range(lines_before):
            self._text.readline()
        while text := self._text.read(table.BATCH_BYTES):
            block = _Block(text + self._text.readline(), lines_before, self._layout)
            yield from block.parse(columns)
            lines_before += block.length


class _Block:
    """Some whole lines of a file."""

    def __init__(self, text: str, lines_before: int, layout: Layout) -> None:
        self._text = _tidy(text, layout)
        self._lines_before, self._layout = lines_before, layout
        self.length = self._text.count("\n") - 1

    def parse(self, columns: Mapping[int, type]) -> Iterator[Batch]:
        for fields in self._fields(list(columns)).to_batches():
            yield {
                column: from_arrow(cells) if kind is str else self._numbers(cells, column)
                for (column, kind), cells in zip(columns.items(), fields.columns, strict=True)
            }

    def _fields(self, columns: list[int]) -> Any:
        """These columns, as an Arrow table of text."""
        import pyarrow as pa
        from pyarrow import csv

        misfits = []

        def set_aside(row: Any) -> str:
            if row.text.strip(_FILLER):
                misfits.append(row)
            return "skip"

        data, wanted = self._text.encode(), [str(column) for column in columns]
        names = [str(column) for column in range(len(self._layout.names))]
        fields = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            csv.ParseOptions(delimiter=self._layout.separator, invalid_row_handler=set_aside),
            csv.ConvertOptions(
                column_types=dict.fromkeys(wanted, pa.string()),
                include_columns=wanted,
                check_utf8=False,
            ),
        )
        if len(fields) < self.length:
            self._refuse_open_quotes()
        if misfits:
            row = misfits[0]
            text = row.text.partition("\n")[0]
            raise InputError(
                f"line {self._find(lambda line: line == text)} has {row.actual_columns} fields "
                f"where {len(names)} are expected: {text[:60]!r}. Mend it, or start it with #."
            )
        return fields

    def _refuse_open_quotes(self) -> None:
        """A quoted field may hold a line break, but not a line that looks like a row."""
        separator, width = self._layout.separator, len(self._layout.names)
        quoted = rf'"(?<=[\n{separator}]")(?:[^"]++|"")*+"?'
        for field in re.finditer(quoted, self._text):
            later_lines = field[0].split("\n")[1:]
            if any(line.count(separator) == width - 1 for line in later_lines):
                number = self._lines_before + self._text.count("\n", 0, field.start())
                raise InputError(
                    f'line {number} opens a quotation mark (") and does not close it. '
                    "Close it, or remove it."
                )

    def _numbers(self, cells: Any, column: int) -> Floats:
        separator, decimal = self._layout.separator, self._layout.decimal
        try:
            return parse_numbers(cells, decimal)
        except ValueError:
            cell = first_non_number(cells, decimal).strip()
        number = self._find(lambda line: split(line, separator)[column : column + 1] == [cell])
        raise InputError(
            f"line {number} has {cell[:40]!r} in column '{self._layout.names[column]}'. "
            f"Write a number like 0{decimal}25, or NaN where it is missing."
        )

    def _find(self, test: Callable[[str], bool]) -> str:
        """The number in the file of the first line that passes a test."""
        lines = enumerate(self._text.split("\n"), self._lines_before)
        # A row that runs over several lines may pass on none of them.
        unknown = f"{self._lines_before + 1} or a later one"
        return next((str(number) for number, line in lines if test(line)), unknown)


def _tidy(text: str, layout: Layout) -> str:
    """Plain CSV, in which every line follows a line break and keeps its number.

    Each step first looks for single characters, which is many times quicker than the step.
    """
    text = "\n" + text.replace("\ufeff", "") + ("" if text.endswith("\n") else "\n")
    if layout.separator == " " and _needs_squeezing(text):
        text = "\n".join(map(squeeze, text.split("\n")))
    if '"' in text:  # Arrow sees a quotation mark only at the very start of a field.
        text = text.replace(f'{layout.separator} "', f'{layout.separator}"')
    if any(mark in text for mark in "#%/"):
        text = re.sub(f"\n{COMMENT.pattern}.*", "\n", text)
    if layout.header and all(letter in text for letter in layout.header):  # in joined files
        text = re.sub(f"\n{re.escape(layout.header)}(?=\n)", "\n", text)
    return text


def _needs_squeezing(text: str) -> bool:
    if " " not in text:  # A single column
        return "\t" in text
    return any(gap in text for gap in ("\t", "#", "  ", "\n ", " \n"))
