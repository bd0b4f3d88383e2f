"""Parquet files. In a partitioned dataset, a folder such as `field=A` adds a column."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote
from xml.etree import ElementTree

import pyarrow as pa
from pyarrow.parquet import ParquetFile

from sirenscale.catalogs.formats import contents
from sirenscale.catalogs.formats.contents import Batch, Contents, Heading, astropy_units


def read(path: Path, stream: IO[bytes]) -> Contents:
    file = ParquetFile(stream, pre_buffer=False, buffer_size=2**20)
    names, units = file.schema_arrow.names, _units(file.schema_arrow)
    keys = [[*map(unquote, folder.split("=", 1))] for folder in path.parent.parts if "=" in folder]
    headings = [Heading(name, unit=units.get(name, "")) for name in names]
    headings += [Heading(key, indirect=True) for key, _ in keys]

    def cells(rows: Any, column: int) -> Any:
        if column < len(names):
            return rows[names[column]]
        _, value = keys[column - len(names)]
        return pa.repeat(value.replace("__HIVE_DEFAULT_PARTITION__", ""), len(rows))

    def batches(wanted: Sequence[int]) -> Iterator[Batch]:
        stored = [names[column] for column in wanted if column < len(names)]
        for rows in file.iter_batches(contents.BATCH_ROWS, columns=stored, use_threads=False):
            yield Batch(partial(cells, rows))

    return Contents(headings, batches)


def _units(schema: Any) -> dict[str, str]:
    """Parquet has no standard place for units. They may be with the field, in YAML or in XML."""
    units = {field.name: (field.metadata or {}).get(b"unit", b"").decode() for field in schema}
    if yaml := (schema.metadata or {}).get(b"table_meta_yaml"):
        units |= astropy_units(yaml.splitlines())
    if votable := (schema.metadata or {}).get(b"IVOA.VOTable-Parquet.content"):
        fields = ElementTree.fromstring(votable).iterfind(".//{*}FIELD")
        units |= {field.get("name"): field.get("unit", "") for field in fields}
    return units
