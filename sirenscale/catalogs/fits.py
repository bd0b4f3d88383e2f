"""FITS files as tables.

Astropy parses each header and each batch of rows, but is not given the file: `fits.open` would map
or unpack all the rows at once, and it never returns from some damaged gzip streams.
"""

import io
import warnings
from collections.abc import Iterator, Mapping
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from sirenscale.catalogs import table
from sirenscale.catalogs.table import Batch, Heading
from sirenscale.errors import InputError

_BLOCK, _CARD = 2880, 80


class FitsTable:
    """The columns of all of a file's tables. Where there are several, each is a group."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self.headings: list[Heading] = []
        #: For each column, the place in the file where its table's rows start.
        self._starts: list[int] = []
        with warnings.catch_warnings(action="ignore"):  # about cards that break the standard
            self._headers = dict(_table_headers(stream))
            for number, (start, header) in enumerate(self._headers.items(), 1):
                group = str(header.get("EXTNAME", number)) if len(self._headers) > 1 else ""
                for key, name in header["TTYPE*"].items():
                    unit = header.get(key.replace("TTYPE", "TUNIT"), "")
                    self.headings.append(Heading(str(name), group, str(unit)))
                    self._starts.append(start)

    def batches(self, columns: Mapping[int, type]) -> Iterator[Batch]:
        start, *others = {self._starts[column] for column in columns}
        if others:
            names = ", ".join(str(self.headings[column]) for column in columns)
            raise InputError(f"the columns {names} are in different tables. Choose from one.")
        header = self._headers[start]
        width, length = header["NAXIS1"], header["NAXIS2"]
        step = max(table.BATCH_BYTES // width, 1)
        self._stream.seek(start)
        for first in range(0, length, step):
            rows = min(step, length - first)
            data = self._stream.read(rows * width)
            if len(data) < rows * width:
                raise EOFError(f"it ends before its {length:,} rows do")
            with warnings.catch_warnings(action="ignore"):
                part = _parse(header, rows, data)
                batch = {column: _values(part, self.headings[column].name) for column in columns}
            yield batch


def _table_headers(stream: IO[bytes]) -> Iterator[tuple[int, Any]]:
    """The header of each table, with the place where its rows start."""
    from astropy.io.fits import Header

    while (block := stream.read(_BLOCK)).startswith((b"SIMPLE", b"XTENSION")):
        blocks = [block]
        while not any(block.startswith(b"END ", card) for card in range(0, _BLOCK, _CARD)):
            if not (block := stream.read(_BLOCK)):
                raise EOFError("it ends within a header")
            blocks.append(block)
        header = Header.fromstring(b"".join(blocks))
        if header.get("XTENSION") in ("BINTABLE", "TABLE"):
            yield stream.tell(), header
        stream.seek(max(header.data_size_padded, 0), io.SEEK_CUR)


def _parse(header: Any, rows: int, data: bytes) -> Any:
    """Some rows, as a table of their own."""
    from astropy.io.fits import BinTableHDU, TableHDU

    header = header.copy()
    header.update(NAXIS2=rows, PCOUNT=0)
    kind = TableHDU if header["XTENSION"] == "TABLE" else BinTableHDU
    padding = bytes(-len(data) % _BLOCK)
    return kind.fromstring(header.tostring().encode() + data + padding, uint=True)


def _values(hdu: Any, name: str) -> NDArray[Any]:
    """A column, with NaN for the nulls that Astropy gives as numbers."""
    column = hdu.columns[name]
    if hdu.header["XTENSION"] == "TABLE" and not column.format.startswith("A"):
        text = np.strings.strip(hdu.data.view(np.ndarray)[name])
        nulls = [b"", str(column.null or "").strip().encode()]
        return np.where(np.isin(text, nulls), np.nan, hdu.data[name])
    values = np.array(hdu.data[name])
    if isinstance(column.null, int):
        null = column.null * (column.bscale or 1) + (column.bzero or 0)
        return np.where(values == null, np.nan, values)
    return values
