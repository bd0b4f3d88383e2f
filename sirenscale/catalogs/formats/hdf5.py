"""HDF5 files. Every one-dimensional dataset is a column, and so is every field of a table."""

import io
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Any

import numpy as np

from sirenscale.catalogs.formats.contents import Contents, Heading, astropy_units, from_arrays
from sirenscale.errors import InputError


def read(path: Path, stream: IO[bytes]) -> Contents:
    if not find_spec("h5py"):
        raise InputError("reading HDF5 needs h5py. Install it, or save the table as Parquet.")
    import h5py

    # HDF5 needs the path to find the other files that links and virtual datasets lead to.
    file = h5py.File(path if isinstance(stream, io.BufferedReader) else stream)
    columns, datasets, seen, advice = [], [], set(), ""
    for group, name, item, is_link in sorted(_walk(file, "", False, ()), key=lambda it: it[3]):
        own_path = f"{group}/{name}".lstrip("/")
        if item is None:
            advice = f"Its link '{own_path}' leads to a dataset that is missing or out of reach."
        elif "pandas_type" in item.attrs:
            advice = (
                "The file was written by pandas, and needs PyTables. Convert it in Python: "
                f"pandas.read_hdf({path.name!r}, {own_path!r}).to_parquet('galaxies.parquet')"
            )
        elif isinstance(item, h5py.Dataset) and item.ndim == 1:
            indirect, units = is_link or item in seen, _units(file, own_path, item)
            seen.add(item)
            for field in item.dtype.names or [None]:
                unit = units.get(field, "")
                heading = Heading(field or name, own_path if field else group, unit, indirect)
                columns.append((heading, item.fields(field) if field else item))
                datasets.append(item)
    contents = from_arrays(columns, advice, lambda c: _check(datasets[c], path.parent, advice))
    return replace(contents, close=file.close)


def _walk(group: Any, path: str, is_link: bool, above: tuple[Any, ...]) -> Iterator[Any]:
    """Each item's group, name and object, and whether a link led there. h5py's walk skips links."""
    import h5py

    for name in sorted(group):
        link, item = group.get(name, getlink=True), None
        # A link may be broken or lead to itself, and from a packed file it reaches no other file.
        with suppress(KeyError, RuntimeError):
            if not (isinstance(link, h5py.ExternalLink) and group.file.driver == "fileobj"):
                item = group[name]
        linked = is_link or not isinstance(link, h5py.HardLink)
        yield path, name, item, linked
        if isinstance(item, h5py.Group) and item not in (*above, group):
            yield from _walk(item, f"{path}/{name}".lstrip("/"), linked, (*above, group))


def _units(file: Any, path: str, dataset: Any) -> dict[Any, str]:
    """The unit of each field of a table. That of a plain dataset has the key None."""
    if (yaml := file.get(f"{path}.__table_column_meta__")) is not None:
        return astropy_units(yaml[:])
    stated = [dataset.attrs[key] for key in dataset.attrs if key.lower() in ("unit", "units")]
    texts = [os.fsdecode(unit) for unit in np.ravel(stated[:1]) if isinstance(unit, str | bytes)]
    return {None: "".join(texts)}


def _check(dataset: Any, folder: Path, advice: str) -> None:
    """Refuses a dataset on which HDF5 would fail obscurely, or silently give zeros."""
    import h5py

    if dataset.is_virtual and dataset.file.driver == "fileobj":
        raise InputError(f"'{dataset.name}' is a virtual dataset. Unpack the file to read it.")
    for _, name, inside, _ in dataset.virtual_sources() if dataset.is_virtual else ():
        # These are the places where HDF5 looks. "." means the dataset's own file.
        places = [dataset.file.filename] if name == "." else [name, Path(name).name]
        found = next((folder / place for place in places if (folder / place).is_file()), None)
        if found is None or (source := h5py.File(found).get(inside)) is None:
            raise InputError(f"'{dataset.name}' takes rows from {name}:{inside}, which is missing.")
        _check(source, found.parent, advice)
    settings = dataset.id.get_create_plist()
    for code, _, _, name in map(settings.get_filter, range(settings.get_nfilters())):
        if not h5py.h5z.filter_avail(code):
            raise InputError(
                f"'{dataset.name}' is compressed with the filter {name.decode().split(';')[0]!r} "
                f"({code}), which is not installed. Install hdf5plugin, and set the environment "
                f"variable HDF5_PLUGIN_PATH to the folder hdf5plugin.PLUGIN_PATH. {advice}".strip()
            )
