"""What every format's reader gives: the columns' headings, and the rows in batches."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import yaml

from sirenscale.errors import InputError
from sirenscale.numerics import arrays

#: A batch's size in formats that are stored by column, and in those stored by row. Either takes
#: some tens of megabytes, and is large enough for Python's own overhead not to count.
BATCH_ROWS, BATCH_BYTES = 2**18, 2**24


class Heading(NamedTuple):
    name: str
    #: The HDF5 group that holds the column, or its table in a file that has several.
    group: str = ""
    unit: str = ""
    #: An HDF5 link or the key of a Parquet partition. It gives way to a column of the file itself.
    indirect: bool = False

    def __str__(self) -> str:
        return f"{self.group}/{self.name}" if self.group else self.name


@dataclass(frozen=True)
class Batch:
    """Some rows of a file. Here and elsewhere, a column is known by its place in the headings."""

    #: Gives a column as an Arrow array, in which a masked value is null.
    cells: Callable[[int], Any]
    decimal_mark: str = "."
    #: Given a column and the text of one of its cells, tells the user where that cell is.
    locate: Callable[[int, str], str] = lambda column, cell: "a row"


@dataclass(frozen=True)
class Contents:
    headings: Sequence[Heading]
    #: Reads the rows of the given columns. The first of them, the redshift, decides the table.
    batches: Callable[[Sequence[int]], Iterator[Batch]]
    #: What to tell a user who asks for a column that is not found, if the format knows a cause.
    advice: str = ""
    close: Callable[[], None] = lambda: None


def from_arrays(
    columns: list[tuple[Heading, Any]], advice: str = "", check: Callable[[int], None] | None = None
) -> Contents:
    """The contents of a file whose columns slice like NumPy arrays. `check` may refuse a column."""

    def cells(leader: int, rows: slice, column: int) -> Any:
        (heading, values), (other, expected) = columns[column], columns[leader]
        if len(values) != len(expected):
            raise InputError(
                f"{heading} has {len(values):,} rows, but {other} has {len(expected):,}. "
                "Choose columns of the same length."
            )
        if check and rows.start == 0:
            check(column)
        return to_arrow(values[rows])

    def batches(wanted: Sequence[int]) -> Iterator[Batch]:
        for rows in arrays.batches(len(columns[wanted[0]][1]), BATCH_ROWS):
            yield Batch(partial(cells, wanted[0], rows))

    return Contents([heading for heading, _ in columns], batches, advice)


def to_arrow(values: Any) -> Any:
    """A NumPy array as an Arrow array, which has no big-endian or extended-precision numbers."""
    kind = values.dtype.newbyteorder("=")
    plain = np.asarray(values, float if kind == np.longdouble else kind)
    if plain.ndim > 1:
        return pa.nulls(len(plain), pa.list_(pa.null()))  # Only its type is needed, to refuse it.
    return pa.array(plain, mask=np.asarray(values.mask) if np.ma.is_masked(values) else None)


def astropy_units(yaml_lines: Sequence[bytes]) -> dict[str, str]:
    """The columns' units, from the YAML that Astropy saves with a table in Parquet or HDF5."""
    header = yaml.load(b"\n".join(yaml_lines), yaml.BaseLoader)  # This loader builds no objects.
    return {column["name"]: column.get("unit", "") for column in header["datatype"]}
