"""CSV and spaced text. Arrow splits it into fields, one block of lines at a time."""

import io
import re
from collections.abc import Callable, Iterator, Sequence
from typing import IO, Any

import pyarrow as pa
from pyarrow import csv

from sirenscale.catalogs.formats import contents
from sirenscale.catalogs.formats.contents import Batch, Contents
from sirenscale.catalogs.formats.text_layout import COMMENT, TextLayout, find_layout, split, squeeze
from sirenscale.errors import InputError


def read(stream: IO[bytes], is_column_name: Callable[[str], bool]) -> Contents:
    """`is_column_name` knows the names that the study looks for, which reveal the header."""
    file = io.TextIOWrapper(stream, encoding="utf-8-sig", errors="replace")
    layout = find_layout(file, is_column_name)

    def batches(wanted: Sequence[int]) -> Iterator[Batch]:
        file.seek(0)
        for _ in range(lines_before := layout.first_row):
            file.readline()
        while text := file.read(contents.BATCH_BYTES):
            text = _tidy(text + file.readline(), layout)
            lines = range(lines_before + 1, lines_before + text.count("\n"))
            yield _parse(text, lines, layout, wanted)
            lines_before += len(lines)

    return Contents(layout.headings, batches)


def _tidy(text: str, layout: TextLayout) -> str:
    """The lines as plain CSV. Each follows a line break, and comments become empty lines."""
    # Each step first looks for single characters, which is many times quicker than the step itself.
    text = "\n" + text.replace("\ufeff", "") + ("" if text.endswith("\n") else "\n")
    gaps = ("\t", "#", "  ", "\n ", " \n") if " " in text else ("\t",)
    if layout.separator == " " and any(gap in text for gap in gaps):
        text = "\n".join(map(squeeze, text.split("\n")))
    if '"' in text:  # Arrow sees a quotation mark only at the very start of a field.
        text = text.replace(f'{layout.separator} "', f'{layout.separator}"')
    if any(mark in text for mark in "#%/"):
        text = re.sub(f"\n{COMMENT.pattern}.*", "\n", text)
    if layout.header and all(letter in text for letter in layout.header):  # Joined files repeat it.
        text = re.sub(f"\n{re.escape(layout.header)}(?=\n)", "\n", text)
    return text


def _parse(text: str, lines: range, layout: TextLayout, wanted: Sequence[int]) -> Batch:
    """The wanted columns of tidied text, whose `lines` have these numbers in the file."""
    separator, width, misfits = layout.separator, len(layout.headings), []

    def first_line_that(test: Callable[[str], bool]) -> str:
        found = (n for n, line in enumerate(text.split("\n"), lines.start - 1) if test(line))
        return f"line {next(found, f'{lines.start} or a later one')}"

    def locate(column: int, cell: str) -> str:
        return first_line_that(lambda line: split(line, separator)[column : column + 1] == [cell])

    def set_aside(row: Any) -> str:
        if row.text.strip(' \t,;|"+-='):  # Otherwise it is an empty row, or a table's border.
            misfits.append((row.text.partition("\n")[0], row.actual_columns))
        return "skip"

    data, types = text.encode(), {str(column): pa.string() for column in wanted}
    fields = csv.read_csv(
        pa.BufferReader(data),
        csv.ReadOptions(
            use_threads=False, block_size=len(data) + 1, column_names=[*map(str, range(width))]
        ),
        csv.ParseOptions(delimiter=separator, invalid_row_handler=set_aside),
        csv.ConvertOptions(column_types=types, include_columns=[*types], check_utf8=False),
    )
    if len(fields) < len(lines):
        # A quoted field may hold a line break, but not a line that looks like a row.
        for field in re.finditer(rf'"(?<=[\n{separator}]")(?:[^"]++|"")*+"?', text):
            if any(line.count(separator) == width - 1 for line in field[0].split("\n")[1:]):
                number = lines[text.count("\n", 1, field.start())]
                raise InputError(
                    f'line {number} opens a quotation mark ("). Close it or remove it.'
                )
    if misfits:
        line, count = misfits[0]
        raise InputError(
            f"{first_line_that(line.__eq__)} has {count} fields where {width} are expected: "
            f"{line[:60]!r}. Mend it, or start it with #."
        )
    return Batch(lambda column: fields[str(column)].combine_chunks(), layout.decimal_mark, locate)
