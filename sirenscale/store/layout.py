"""The arrays of a store, and creating or growing them."""

import json
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil, prod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from zarr.codecs import BloscCodec, Crc32cCodec

from sirenscale.errors import RunError
from sirenscale.numerics.arrays import batches
from sirenscale.store import new_dimensions, root, variables
from sirenscale.store.files import PRIVATE, Damaged, Writer
from sirenscale.store.manifest import Manifest
from sirenscale.store.zarr_internals import chunk_files, metadata_files, open_array
from sirenscale.study import seeds
from sirenscale.study.cube import coordinate

#: This file exists while the arrays' own metadata may differ from the root's.
RESHAPING = f"{PRIVATE}/reshaping"
_PRIVATE_GROUP = {"zarr_format": 3, "node_type": "group"}
#: The root's zarr.json, and the private folder with its ledger, locks, spare copy and subfolders.
_OTHER_FILES = 9


@dataclass(frozen=True)
class _Array:
    dims: Sequence[str]
    chunks: Sequence[int]
    dtype: Any
    #: The labels, if the array is a coordinate.
    values: NDArray[Any] | None = None


def _coordinate(dim: str, values: NDArray[Any], chunk: int = 1024) -> _Array:
    return _Array([dim], [chunk], str if values.dtype == object else values.dtype, values)


def _arrays(manifest: Manifest) -> dict[str, _Array]:
    """All arrays of a store. No chunk's length depends on a size that can grow."""
    campaign, chunks = manifest.campaign, manifest.chunks
    cube = campaign.cube
    arrays = {name: _coordinate(name, coordinate(labels)) for name, labels in cube.axes.items()}
    groups = [campaign.lines[los].group for los in cube.axes["los"]]
    arrays["group"] = _coordinate("los", coordinate(groups))
    arrays["realization"] = _coordinate("realization", np.arange(cube.realizations), 2**16)
    arrays["H0"] = _coordinate("H0", cube.H0, len(cube.H0))
    length = min(16 * chunks["realization"], 2**16)
    arrays["H0_true"] = _Array(["los", "realization"], [2**17 // length, length], np.float64)
    for name in variables.cell_variables(campaign):
        own = chunks | ({"H0": len(cube.H0)} if name == "log_posterior" else {})
        arrays[name] = _Array(list(own), list(own.values()), np.float32)
    for name in variables.line_variables(campaign):
        dims = variables.line_dims(campaign)
        arrays[name] = _Array(dims, [chunks[dim] for dim in dims], np.float64)
    return arrays


def _shape(array: _Array, manifest: Manifest) -> tuple[int, ...]:
    cube = manifest.campaign.cube
    sizes = cube.sizes | {"H0": len(cube.H0)}
    return tuple(sizes[dim] for dim in array.dims)


def _dims(arrays: dict[str, _Array]) -> dict[str, Sequence[str]]:
    return {name: array.dims for name, array in arrays.items()}


def _zarr_arguments(name: str, array: _Array, manifest: Manifest) -> dict[str, Any]:
    campaign = manifest.campaign
    attributes: dict[str, Any] = variables.attributes(name, campaign)
    if array.values is None:
        attributes["coordinates"] = "group"
    if name == "H0_true":
        is_drawn = manifest.campaign.study.H0.true == "prior"
        attributes["drawn_from"] = "prior" if is_drawn else "fixed"
    elif name in variables.OF_PARAMETERS and name.endswith("_true"):
        is_drawn = campaign.drawn.get(name.removesuffix("_true"), False)
        attributes["drawn_from"] = "prior" if is_drawn else "fixed"
    elif name.startswith("rank_") and (fitted := campaign.fitted.get(name.removeprefix("rank_"))):
        attributes["prior"] = [fitted.min, fitted.max]
    # With "." a chunk needs no folders, and so fewer inodes. Words are kept under other names than
    # numbers, so that an axis can gain its first word while old readers still find the numbers.
    separator = "/" if array.dtype is str else "."
    return {
        "shape": _shape(array, manifest),
        "chunks": tuple(array.chunks),
        "dtype": array.dtype,
        "fill_value": np.nan if array.values is None else None,
        "compressors": [
            BloscCodec(cname="lz4", clevel=1, shuffle="shuffle", blocksize=2**18),
            Crc32cCodec(),
        ],
        "chunk_key_encoding": {"name": "default", "separator": separator},
        "dimension_names": array.dims,
        "attributes": attributes,
    }


def count_files(manifest: Manifest) -> int:
    """About how many files and folders the finished store has."""
    count = _OTHER_FILES + sum(1 + len(held.pieces) for held in manifest.holdings.values())
    for array in _arrays(manifest).values():
        lengths = zip(_shape(array, manifest), array.chunks, strict=True)
        count += prod(ceil(size / chunk) for size, chunk in lengths)
        count += 3 if array.dtype is str else 2  # its zarr.json and its folders
    return count


def clear(writer: Writer) -> None:
    """Removes what was left by a run that was killed while it created the store."""
    if chunk_files(writer.root / "log_posterior"):
        raise RunError(
            f"{writer.root} holds posteriors, but its zarr.json is gone. Restore it from a copy."
        )
    for name in variables.possible_names():
        shutil.rmtree(writer.root / name, ignore_errors=True)


def lay_out(writer: Writer, manifest: Manifest, before: Manifest | None = None) -> None:
    """Creates the store, or gives the store that `before` describes the shape of a grown study.

    Readers go by the root's metadata, which is written last and at once. Until then they see the
    old store, and a run that was killed on the way is simply done again.
    """
    if before and (writer.root / RESHAPING).exists():
        lay_out(writer, before)  # the run that was killed may have been of another study
    arrays = _arrays(manifest)
    documents = metadata_files(
        manifest.attributes(),
        {name: _zarr_arguments(name, array, manifest) for name, array in arrays.items()},
    )
    sealed = root.seal(documents.pop(root.KEY))
    writer.write(RESHAPING, b"")
    writer.write(f"{PRIVATE}/zarr.json", json.dumps(_PRIVATE_GROUP).encode())
    writer.write_all({key: document.__bytes__ for key, document in documents.items()})
    for name, array in arrays.items():
        if array.values is not None:
            open_array(writer, name)[:] = array.values
    if before:
        new_dimensions.link_chunks(writer, _dims(_arrays(before)), _dims(arrays))
        new_dimensions.fill_new_variables(writer, before, manifest)

    campaign, H0_true = manifest.campaign, open_array(writer, "H0_true")
    labels, realizations = campaign.cube.axes["los"], np.arange(campaign.cube.realizations)
    for rows in batches(len(labels), H0_true.chunks[0]):
        H0_true[rows] = np.array(
            [seeds.true_H0(campaign.study, los, realizations) for los in labels[rows]]
        )
    writer.sync(*arrays, ".")
    writer.write(root.KEY, sealed)
    writer.write(root.SPARE, sealed)
    writer.sync(".", PRIVATE)
    new_dimensions.remove_strays(writer.root, _dims(arrays))
    (writer.root / RESHAPING).unlink()


def damaged_metadata(folder: Path, document: dict[str, Any]) -> Iterator[Damaged]:
    """The files that differ from what the root's `document` says of them."""
    expected = document["consolidated_metadata"]["metadata"] | {PRIVATE: _PRIVATE_GROUP}
    for name, metadata in expected.items():
        key = f"{name}/zarr.json"
        try:
            if json.loads((folder / key).read_bytes()) != metadata:
                yield Damaged(folder, key)
        except FileNotFoundError:
            yield Damaged(folder, key, "is lost")
        except ValueError:
            yield Damaged(folder, key)
    try:
        root.read(folder, root.SPARE)
    except Damaged as damage:
        yield damage


def is_settled(folder: Path) -> bool:
    """Whether tasks can rely on each array's own metadata."""
    unsettled = (folder / RESHAPING).exists() or any(damaged_metadata(folder, root.read(folder)))
    return not unsettled
