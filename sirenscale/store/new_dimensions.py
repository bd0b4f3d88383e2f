"""Giving the stored cells their place in a cube that has gained dimensions.

A chunk has the length 1 along each new dimension, and the old cells come first there. The bytes of
their chunks therefore stay valid, and only the names of the files gain an index:

    rank/c.3.0.0.0.7  becomes  rank/c.3.0.0.0.0.7

The new names are made beside the old ones, which go only when the root describes the new cube. So a
kill at any point leaves either the old store or the new one, whole.
"""

import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from sirenscale.store import variables
from sirenscale.store.files import Writer, unwritable
from sirenscale.store.manifest import Manifest
from sirenscale.store.zarr_internals import chunk_files, chunk_index, chunk_name, open_array

Dims = Mapping[str, Sequence[str]]


def changes_files(old: Manifest, new: Manifest) -> bool:
    """Whether the stored cells need other files: under other names, or for another variable."""
    before, after = (variables.cell_variables(each.campaign) for each in (old, new))
    return old.chunks != new.chunks or before != after


def link_chunks(writer: Writer, old: Dims, new: Dims) -> None:
    """Gives each chunk its second name. `old` and `new` have the dimensions of each array."""
    for name, dims in old.items():
        if len(new[name]) == len(dims):
            continue
        for file in chunk_files(writer.root / name):
            position = dict(zip(dims, chunk_index(file.name), strict=True))
            key = f"{name}/{chunk_name([position.get(dim, 0) for dim in new[name]])}"
            try:
                os.link(file, writer.root / key)
            except OSError:  # some file systems have no hard links
                writer.write(key, file.read_bytes())


def fill_new_variables(writer: Writer, old: Manifest, new: Manifest) -> None:
    """Writes the old cells' values of any variable that only the new cells call for."""
    added = set(variables.cell_variables(new.campaign))
    added -= set(variables.cell_variables(old.campaign))
    for name in sorted(added):
        array, ranks = open_array(writer, name), open_array(writer, "rank")
        for file in chunk_files(writer.root / "rank"):
            if len(index := chunk_index(file.name)) == len(new.chunks):
                region = tuple(new.tiling.region(index).values())
                array[region] = np.where(
                    np.isnan(ranks[region]), np.nan, variables.UNUSED_VALUES[name]
                )


def remove_strays(root: Path, arrays: Dims) -> None:
    """Removes all that is no part of these arrays: old names, and what a killed run had begun."""
    try:
        for name in variables.possible_names() - arrays.keys():
            shutil.rmtree(root / name, ignore_errors=True)
        for name, dims in arrays.items():
            for file in chunk_files(root / name):
                if len(chunk_index(file.name)) != len(dims):
                    file.unlink()
    except OSError as error:
        raise unwritable(root, error) from None
