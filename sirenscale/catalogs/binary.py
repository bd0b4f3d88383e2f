"""Parquet, FITS and HDF5 files as tables."""

import warnings
from collections.abc import Iterator, Mapping
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from sirenscale.catalogs import table
from sirenscale.catalogs.table import Batch, Heading, from_arrow
from sirenscale.errors import InputError

_FITS_BLOCK = 2880


class ParquetTable:
    def __init__(self, stream: IO[bytes]) -> None:
        from pyarrow.parquet import ParquetFile

        self._file = ParquetFile(stream, pre_buffer=False, buffer_size=2**20)
        self.headings = [Heading(name) for name in self._file.schema_arrow.names]

    def batches(self, columns: Mapping[int, type]) -> Iterator[Batch]:
        names = {column: self.headings[column].name for column in columns}
        for batch in self._file.iter_batches(
            table.BATCH_ROWS, columns=list(names.values()), use_threads=False
        ):
            yield {column: from_arrow(batch.column(name)) for column, name in names.items()}


class FitsTable:
    """The columns of all of a file's tables. Where there are several, each is a group."""

    def __init__(self, stream: IO[bytes]) -> None:
        from astropy.io import fits

        self._stream = stream
        with warnings.catch_warnings(action="ignore"):  # about cards that break the standard
            self._hdus = fits.open(stream, memmap=False)
            tables = {
                number: hdu
                for number, hdu in enumerate(self._hdus)
                if isinstance(hdu, fits.BinTableHDU | fits.TableHDU)
            }
            self._sources = [(n, name) for n, hdu in tables.items() for name in hdu.columns.names]
        self.headings = [
            Heading(name, (tables[n].name or str(n)) if len(tables) > 1 else "")
            for n, name in self._sources
        ]

    def batches(self, columns: Mapping[int, type]) -> Iterator[Batch]:
        numbers = {self._sources[column][0] for column in columns}
        if len(numbers) > 1:
            names = ", ".join(str(self.headings[column]) for column in columns)
            raise InputError(f"the columns {names} are in different tables. Choose from one.")
        hdu = self._hdus[numbers.pop()]
        width, length = hdu.header["NAXIS1"], hdu.header["NAXIS2"]
        step = max(table.BATCH_BYTES // width, 1)
        # Each batch is parsed as a table of its own, because astropy would map or unpack them all.
        self._stream.seek(hdu.fileinfo()["datLoc"])
        for start in range(0, length, step):
            rows = min(step, length - start)
            data = self._stream.read(rows * width)
            if len(data) < rows * width:
                raise EOFError(f"it ends before its {length:,} rows do")
            with warnings.catch_warnings(action="ignore"):
                header = hdu.header.copy()
                header.update(NAXIS2=rows, PCOUNT=0)
                padding = bytes(-len(data) % _FITS_BLOCK)
                part = type(hdu).fromstring(header.tostring().encode() + data + padding, uint=True)
                batch = {c: _fits_column(part, self._sources[c][1]) for c in columns}
            yield batch


def _fits_column(hdu: Any, name: str) -> NDArray[Any]:
    values, column = np.array(hdu.data[name]), hdu.columns[name]
    if isinstance(column.null, int):
        null = column.null * (column.bscale or 1) + (column.bzero or 0)
        return np.where(values == null, np.nan, values)
    return values


class Hdf5Table:
    """Every one-dimensional dataset of a file, and every field of those that are tables."""

    def __init__(self, stream: IO[bytes]) -> None:
        import h5py

        self.headings: list[Heading] = []
        self._sources: list[Any] = []

        def visit(path: str, item: Any) -> None:
            if not isinstance(item, h5py.Dataset) or item.ndim != 1:
                return
            if fields := item.dtype.names:
                self.headings += [Heading(name, path) for name in fields]
                self._sources += [item.fields(name) for name in fields]
            else:
                group, _, name = path.rpartition("/")
                self.headings.append(Heading(name, group))
                self._sources.append(item)

        self._file = h5py.File(stream)
        self._file.visititems(visit)

    def batches(self, columns: Mapping[int, type]) -> Iterator[Batch]:
        lengths = {column: len(self._sources[column]) for column in columns}
        if len(set(lengths.values())) > 1:
            sizes = ", ".join(f"{self.headings[c]} has {n:,} rows" for c, n in lengths.items())
            raise InputError(f"{sizes}. Choose columns of one length.")
        for start in range(0, max(lengths.values()), table.BATCH_ROWS):
            yield {c: self._sources[c][start : start + table.BATCH_ROWS] for c in columns}
