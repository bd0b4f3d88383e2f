"""FITS tables, binary or ASCII.

Astropy parses each header and each batch of rows, but it is not given the file. `fits.open` would
map or unpack all the rows at once, and it never returns from some damaged gzip streams.
"""

import io
import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from sirenscale.catalogs.formats import contents
from sirenscale.catalogs.formats.contents import Batch, Contents, Heading, to_arrow
from sirenscale.errors import InputError


def read(path: Path, stream: IO[bytes]) -> Contents:
    headings, starts = [], []  # For each column, `starts` has the offset of its table's rows.
    headers = dict(_table_headers(stream))
    for number, (start, header) in enumerate(headers.items(), 1):
        group = str(header.get("EXTNAME", number)) if len(headers) > 1 else ""
        for key, name in header["TTYPE*"].items():
            unit = header.get(key.replace("TTYPE", "TUNIT"), "")
            headings.append(Heading(str(name), group, str(unit)))
            starts.append(start)

    def cells(start: int, hdu: Any, column: int) -> Any:
        if starts[column] != start:
            raise InputError(f"{headings[column]} and the redshift are in different tables.")
        return to_arrow(_masked_column(hdu, headings[column].name))

    def batches(wanted: Sequence[int]) -> Iterator[Batch]:
        stream.seek(start := starts[wanted[0]])
        header = headers[start]
        step = max(contents.BATCH_BYTES // header["NAXIS1"], 1)
        for first in range(0, header["NAXIS2"], step):
            hdu = _next_rows(stream, header, min(step, header["NAXIS2"] - first))
            yield Batch(partial(cells, start, hdu))

    return Contents(headings, batches)


def _table_headers(stream: IO[bytes]) -> Iterator[tuple[int, Any]]:
    """The header of each table, with the offset in the file at which its rows start."""
    from astropy.io.fits import Header

    while stream.read(8) in (b"SIMPLE  ", b"XTENSION"):
        stream.seek(-8, io.SEEK_CUR)
        header = Header.fromfile(stream)
        if header.get("XTENSION") in ("BINTABLE", "TABLE"):
            yield stream.tell(), header
        stream.seek(max(header.data_size_padded, 0), io.SEEK_CUR)


def _next_rows(stream: IO[bytes], header: Any, rows: int) -> Any:
    """The next rows of the stream, as an Astropy table of their own."""
    from astropy.io.fits import BinTableHDU, TableHDU

    if len(data := stream.read(rows * header["NAXIS1"])) < rows * header["NAXIS1"]:
        raise EOFError(f"it ends before its {header['NAXIS2']:,} rows do")
    kind = TableHDU if header["XTENSION"] == "TABLE" else BinTableHDU
    with warnings.catch_warnings(action="ignore"):
        header = header.copy()
        header.update(NAXIS2=rows, PCOUNT=0)
        padding = bytes(-len(data) % 2880)  # A FITS file is made of blocks of this size.
        return kind.fromstring(header.tostring().encode() + data + padding, uint=True)


def _masked_column(hdu: Any, name: str) -> Any:
    """A column with its nulls masked. Astropy itself gives them as ordinary numbers."""
    column, stored, values = hdu.columns[name], hdu.data.view(np.ndarray)[name], hdu.data[name]
    if hdu.header["XTENSION"] == "TABLE" and not column.format.startswith("A"):
        nulls = [b"", str(column.null or "").strip().encode()]
        return np.ma.array(values, mask=np.isin(np.strings.strip(stored), nulls))
    if not isinstance(column.null, int):
        return values
    # Unsigned integers are stored with an offset. By the standard TNULL is a stored value, and is
    # then negative or the largest one. But Astropy writes TNULL without the offset.
    by_astropy = values.dtype.kind == "u" and 0 <= column.null != np.iinfo(stored.dtype).max
    return np.ma.array(values, mask=(values if by_astropy else stored) == column.null)
