"""Formats that their library reads in one piece: NumPy, VOTable, ECSV, IPAC and CDS tables."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from sirenscale.catalogs.formats.contents import Contents, Heading, from_arrays
from sirenscale.errors import InputError

#: Astropy takes about 11 times the size of an ECSV file in memory: 5.5 GB at this limit.
MAX_TEXT_BYTES = 500_000_000


def read_numpy(path: Path, stream: IO[bytes]) -> Contents:
    """An .npy or .npz file. Arrays of Python objects are not loaded, as that could run code."""
    loaded = np.load(path, "r") if path.suffix == ".npy" else np.load(stream)
    arrays = {"": loaded} if isinstance(loaded, np.ndarray) else loaded
    columns, advice = [], ""
    for name in arrays:
        try:
            array = arrays[name]
        except ValueError:
            advice = f"Its array '{name}' holds Python objects. Save it as numbers or as text."
            continue
        if array.dtype.names and array.ndim == 1:
            columns += [(Heading(field, name), array[field]) for field in array.dtype.names]
        elif array.ndim == 1:
            columns.append((Heading(name or "0"), array))
        elif array.ndim == 2 and array.shape[0] >= array.shape[1]:
            columns += [(Heading(str(n), name), values) for n, values in enumerate(array.T)]
        elif array.ndim > 1 and not name:
            advice = f"Its array has the shape {array.shape}. Save it with one row per galaxy."
    return from_arrays(columns, advice)


def read_votable(path: Path, stream: IO[bytes]) -> Contents:
    from astropy.io.votable import parse

    tables = list(parse(io.BytesIO(_all_bytes(path, stream, "votable"))).iter_tables())
    columns: list[tuple[Heading, Any]] = []
    for number, table in enumerate(tables, 1):
        group = str(table.name or number) if len(tables) > 1 else ""
        columns += _columns(table.to_table(use_names_over_ids=True), group)
    return from_arrays(columns)


def read_ascii(astropy_format: str, path: Path, stream: IO[bytes]) -> Contents:
    from astropy.io import ascii

    data = _all_bytes(path, stream, f"ascii.{astropy_format}")
    lines = [line.decode("utf-8-sig", "replace") for line in data.splitlines()]
    missing = [("", "0"), ("null", "0")]  # The Gaia archive writes null. Astropy masks the 0.
    table = ascii.read(lines, format=astropy_format, guess=False, fill_values=missing)
    return from_arrays(list(_columns(table)))


def _all_bytes(path: Path, stream: IO[bytes], format_: str) -> bytes:
    if len(data := stream.read(MAX_TEXT_BYTES + 1)) > MAX_TEXT_BYTES:
        raise InputError(
            f"this format is read whole, up to {MAX_TEXT_BYTES / 1e6:g} MB. Convert it in Python: "
            f"astropy.table.Table.read({path.name!r}, format={format_!r}).write('galaxies.parquet')"
        )
    return data


def _columns(table: Any, group: str = "") -> Iterator[tuple[Heading, Any]]:
    """The columns of an Astropy table. A SkyCoord `c` gives the two columns `c.ra` and `c.dec`."""
    from astropy.table import represent_mixins_as_columns

    for name, column in represent_mixins_as_columns(table).columns.items():
        yield Heading(name, group, str(column.unit or "")), column.data
