"""What every file format offers: named columns, in batches of rows."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

#: Bound the memory that one batch takes, for formats stored by column and by row.
BATCH_ROWS = 2**18
BATCH_BYTES = 2**24

#: Columns by their position in the file. A missing number is NaN, and missing text is "".
Batch = dict[int, NDArray[Any]]


class Heading(NamedTuple):
    """A column's name, the HDF5 group or FITS table that holds it, and its unit in FITS."""

    name: str
    group: str = ""
    unit: str = ""

    def __str__(self) -> str:
        return f"{self.group}/{self.name}" if self.group else self.name


class Table(Protocol):
    """An open file. Where it has no header, the columns' names are their numbers."""

    headings: list[Heading]

    def batches(self, columns: Mapping[int, type]) -> Iterator[Batch]:
        """The columns at these positions. Formats without types read them as `float` or `str`."""


def from_arrow(column: Any) -> NDArray[Any]:
    """An Arrow array in NumPy. Its own `to_numpy` would import pandas, at 0.3 s a process."""
    import pyarrow as pa

    if pa.types.is_decimal(column.type):
        column = column.cast(pa.float64())
    if pa.types.is_boolean(column.type):
        column = column.cast(pa.uint8())
    if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
        if not column.null_count:
            return np.from_dlpack(column)
        known = np.from_dlpack(column.drop_null())
        numbers = np.full(len(column), np.nan, np.result_type(known, np.nan))
        numbers[from_arrow(column.is_valid()).view(bool)] = known
        return numbers
    # Each distinct word is converted once.
    coded = column.cast(pa.large_string()).dictionary_encode(null_encoding="encode")
    words = np.array([word or "" for word in coded.dictionary.to_pylist()], np.dtypes.StringDType())
    texts: NDArray[Any] = words[from_arrow(coded.indices)]
    return texts
