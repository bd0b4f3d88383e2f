"""Parquet and HDF5 files as tables."""

from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from typing import IO, Any

from sirenscale.catalogs import table
from sirenscale.catalogs.table import Batch, Heading, from_arrow
from sirenscale.errors import InputError
from sirenscale.numerics import arrays


class ParquetTable:
    def __init__(self, stream: IO[bytes]) -> None:
        from pyarrow.parquet import ParquetFile

        self._file = ParquetFile(stream, pre_buffer=False, buffer_size=2**20)
        schema = self._file.schema_arrow
        self.headings = [Heading(name) for name in schema.names]
        self._types = schema.types

    def batches(self, columns: Mapping[int, type]) -> Iterator[Batch]:
        names = {column: self.headings[column].name for column in columns}
        for column, name in names.items():
            if self._types[column].num_fields:
                raise InputError(f"column '{name}' holds an array in each row. Choose another.")
        for batch in self._file.iter_batches(
            table.BATCH_ROWS, columns=list(names.values()), use_threads=False
        ):
            yield {column: from_arrow(batch.column(name)) for column, name in names.items()}


class Hdf5Table:
    """Every one-dimensional dataset of a file, and every field of those that are tables."""

    def __init__(self, stream: IO[bytes]) -> None:
        if not find_spec("h5py"):
            raise InputError("reading HDF5 needs h5py. Install it, or save the table as Parquet.")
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
        for rows in arrays.batches(max(lengths.values()), table.BATCH_ROWS):
            yield {c: self._sources[c][rows] for c in columns}
