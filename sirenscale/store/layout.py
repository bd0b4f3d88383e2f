"""The arrays of a store, and creating or growing them."""

import json
import shutil
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numpy.typing import NDArray
from zarr.abc.buffer import Buffer
from zarr.codecs import BloscCodec, Crc32cCodec
from zarr.storage import MemoryStore

from sirenscale.errors import RunError
from sirenscale.numerics.arrays import batches
from sirenscale.store import root
from sirenscale.store.access import open_array
from sirenscale.store.files import PRIVATE, Damaged, Writer
from sirenscale.store.manifest import Manifest
from sirenscale.store.variables import (
    DESCRIPTIONS,
    attributes,
    cell_variables,
    line_dims,
    line_variables,
)
from sirenscale.study import seeds
from sirenscale.study.cube import Label, text

#: Exists while the arrays' own metadata may differ from the root's.
RESHAPING = f"{PRIVATE}/reshaping"
_PRIVATE_GROUP = {"zarr_format": 3, "node_type": "group"}


@dataclass(frozen=True)
class _Spec:
    dims: Sequence[str]
    chunks: Sequence[int]
    dtype: Any
    values: NDArray[Any] | None = None


def _coordinate(dim: str, labels: Sequence[Label] | NDArray[Any], chunk: int = 1024) -> _Spec:
    if not isinstance(labels, np.ndarray) and any(isinstance(label, str) for label in labels):
        return _Spec([dim], [chunk], str, np.array([text(label) for label in labels], object))
    values = np.array(labels)
    return _Spec([dim], [chunk], values.dtype, values)


def _specs(manifest: Manifest) -> dict[str, _Spec]:
    """Chunk lengths never depend on the present sizes, so growth leaves old chunks valid."""
    campaign, chunks = manifest.campaign, manifest.chunks
    cube = campaign.cube
    specs = {name: _coordinate(name, labels) for name, labels in cube.axes.items()}
    specs["group"] = _coordinate("los", [campaign.lines[los].group for los in cube.axes["los"]])
    specs["realization"] = _coordinate("realization", np.arange(cube.realizations), 2**16)
    specs["H0"] = _coordinate("H0", cube.H0, len(cube.H0))
    length = min(16 * chunks["realization"], 2**16)
    specs["H0_true"] = _Spec(["los", "realization"], [2**17 // length, length], np.float64)
    for name in cell_variables(campaign):
        own = chunks | ({"H0": len(cube.H0)} if name == "log_posterior" else {})
        specs[name] = _Spec(list(own), list(own.values()), np.float32)
    for name in line_variables(campaign):
        dims = line_dims(campaign)
        specs[name] = _Spec(dims, [chunks[dim] for dim in dims], np.float64)
    return specs


def _metadata(manifest: Manifest, specs: dict[str, _Spec]) -> dict[str, Buffer]:
    """All the zarr.json files, by key."""
    cube, documents = manifest.campaign.cube, dict[str, Buffer]()
    sizes = cube.sizes | {"H0": len(cube.H0)}
    store = MemoryStore(documents)
    group = zarr.create_group(store, attributes=manifest.attributes())
    for name, spec in specs.items():
        own = attributes(name)
        if spec.values is None:
            own["coordinates"] = "group"
        if name == "H0_true":
            own["drawn_from"] = "prior" if manifest.campaign.study.H0.true == "prior" else "fixed"
        group.create_array(
            name,
            shape=tuple(sizes[dim] for dim in spec.dims),
            chunks=tuple(spec.chunks),
            dtype=spec.dtype,
            fill_value=np.nan if spec.values is None else None,
            compressors=[
                BloscCodec(cname="lz4", clevel=1, shuffle="shuffle", blocksize=2**18),
                Crc32cCodec(),
            ],
            # "." needs fewer inodes. Words take other keys than numbers, so that an axis can gain
            # its first word while readers of the old metadata still find the numbers.
            chunk_key_encoding={"name": "default", "separator": "/" if spec.dtype is str else "."},
            dimension_names=spec.dims,
            attributes=dict(own),
        )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Consolidated metadata is currently not part")
        zarr.consolidate_metadata(store)
    return documents


def clear(writer: Writer) -> None:
    """Removes what a creation that was killed left behind, which may be of another study."""
    if any((writer.root / "log_posterior").glob("c.*")):
        raise RunError(
            f"{writer.root} holds posteriors, but its zarr.json is gone. Restore it from a copy."
        )
    for name in DESCRIPTIONS:
        for folder in (writer.root / name, writer.root / f"true_{name}"):
            shutil.rmtree(folder, ignore_errors=True)


def lay_out(writer: Writer, manifest: Manifest) -> None:
    """Creates the store, or gives it the shape of a grown study.

    Readers go by the root's metadata, which is written last and at once. Until then they see the
    old store, and a run that was killed on the way is simply done again.
    """
    specs = _specs(manifest)
    documents = _metadata(manifest, specs)
    sealed = root.seal(documents.pop(root.KEY).to_bytes())
    writer.write(RESHAPING, b"")
    writer.write(f"{PRIVATE}/zarr.json", json.dumps(_PRIVATE_GROUP).encode())
    writer.write_all({key: document.to_bytes for key, document in documents.items()})
    for name, spec in specs.items():
        if spec.values is not None:
            open_array(writer, name)[:] = spec.values

    campaign, H0_true = manifest.campaign, open_array(writer, "H0_true")
    labels, realizations = campaign.cube.axes["los"], np.arange(campaign.cube.realizations)
    for rows in batches(len(labels), H0_true.chunks[0]):
        H0_true[rows] = np.array(
            [seeds.true_H0(campaign.study, los, realizations) for los in labels[rows]]
        )
    writer.sync(*specs, ".")
    writer.write(root.KEY, sealed)
    writer.write(root.SPARE, sealed)
    writer.sync(".", PRIVATE)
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
