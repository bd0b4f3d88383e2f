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
    """A column's name, and the HDF5 group or FITS table that holds it."""

    name: str
    group: str = ""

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
    if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
        # Without its validity bitmap, the array can be shared with NumPy.
        valid, data = column.buffers()
        bare = pa.Array.from_buffers(column.type, len(column), [None, data], 0, column.offset)
        values = np.from_dlpack(bare)
        if not column.null_count:
            return values
        known = np.unpackbits(np.frombuffer(valid, np.uint8), bitorder="little").view(bool)
        return np.where(known[column.offset :][: len(column)], values, np.nan)
    coded = column.dictionary_encode()
    words = np.array([*map(str, coded.dictionary.to_pylist()), ""], dtype=np.dtypes.StringDType())
    codes = np.nan_to_num(from_arrow(coded.indices), nan=-1).astype(np.intp)
    texts: NDArray[Any] = words[codes]
    return texts
