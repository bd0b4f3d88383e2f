"""Finding what is damaged or lost in a store, and putting it right."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from sirenscale.errors import RunError
from sirenscale.store import layout, ledger, root, stored_galaxies, variables
from sirenscale.store.files import Damaged, Writer, exclusive, local_path
from sirenscale.store.ledger import Ledger
from sirenscale.store.manifest import Manifest
from sirenscale.store.tiling import Index
from sirenscale.store.zarr_internals import CheckedStore, described_array


def verify(store: str | os.PathLike[str], repair: bool = False) -> dict[str, str]:
    """Reads every file, and returns those that are damaged or lost, each with what is wrong.

    With `repair`, metadata and labels are written anew, and damaged results and galaxies are
    removed, so that the next run computes or reads them again.
    """
    folder, found = local_path(store), dict[str, str]()
    with ExitStack() as stack:
        writer = stack.enter_context(exclusive(folder)) if repair and root.exists(folder) else None
        key = root.KEY
        try:
            root.read(folder)
        except Damaged as damage:
            found[key], key = damage.what, root.SPARE
        try:
            manifest = Manifest.read(folder, key)
        except Damaged:
            raise RunError(
                f"{folder}: {root.KEY} and its spare copy are damaged. Restore one from a backup."
            ) from None

        inspection = _Inspection(folder, manifest, root.read(folder, key))
        described = found | _by_key(inspection.description())
        galaxies, results = _by_key(inspection.galaxies()), _by_key(inspection.results())
        if writer and (described or (folder / layout.RESHAPING).exists()):
            layout.lay_out(writer, manifest)
        if writer and (galaxies or results):
            inspection.discard(writer, [*galaxies, *results])
    return described | galaxies | results


def _by_key(found: Iterator[Damaged]) -> dict[str, str]:
    return {damage.key: damage.what for damage in found}


def _damage(read: Callable[..., object], *arguments: Any) -> Iterator[Damaged]:
    """Calls `read`, and yields the damage that it meets, if any."""
    try:
        read(*arguments)
    except Damaged as damage:
        yield damage


class _Inspection:
    """Reads the three parts of a store: what follows from the study, galaxies, and results."""

    def __init__(self, folder: Path, manifest: Manifest, document: dict[str, Any]) -> None:
        self._folder, self._manifest, self._document = folder, manifest, document
        self._campaign, self._tiling = manifest.campaign, manifest.tiling
        # Read before the chunks: while a run writes, they can only be ahead of it.
        self._ledger = Ledger(folder, self._tiling)
        described = document["consolidated_metadata"]["metadata"]
        store = CheckedStore(folder, complete=described)
        self._arrays = {
            name: described_array(store, name, metadata) for name, metadata in described.items()
        }
        self._spoilt: list[Index] = []

    def description(self) -> Iterator[Damaged]:
        """The damage to metadata, labels and true values. These can be written again."""
        if not (self._folder / layout.RESHAPING).exists():
            yield from layout.damaged_metadata(self._folder, self._document)
        for name in variables.given(self._campaign):
            array = self._arrays[name]
            for index in np.ndindex(array.cdata_shape):
                yield from _damage(array.get_block_selection, index)

    def galaxies(self) -> Iterator[Damaged]:
        needed = (
            key
            for los, held in self._manifest.holdings.items()
            for key in stored_galaxies.keys(los, held)
        )
        kept = (
            f"{stored_galaxies.FOLDER}/{file.name}"
            for file in (self._folder / stored_galaxies.FOLDER).glob("*")
        )
        for key in dict.fromkeys(chain(needed, kept)):
            yield from _damage(stored_galaxies.load, self._folder, key)

    def results(self) -> Iterator[Damaged]:
        """The damage to the ledger and the chunks. On the way it counts what each chunk holds."""
        if self._ledger.damage:
            yield self._ledger.damage
        for index in np.ndindex(self._tiling.shape):
            yield from self._chunk(index)

    def _chunk(self, index: Index) -> Iterator[Damaged]:
        recorded, cells = int(self._ledger.done[index]), variables.cell_variables(self._campaign)
        region, finished, spoilt = self._tiling.region(index), int(self._ledger.cells[index]), False
        for key in variables.files(self._campaign, index):
            name = key.partition("/")[0]
            array, count = self._arrays[name], 0
            try:
                if recorded or (self._folder / key).exists():
                    dims = region if name in cells else variables.line_dims(self._campaign)
                    values = np.asarray(array[tuple(region[dim] for dim in dims)])
                    count = int(np.sum(~np.isnan(values[..., 0] if name == cells[0] else values)))
                    if name in variables.OF_PARAMETERS:
                        count = values.size * (self._folder / key).exists()
                if name in cells and count < recorded:
                    raise Damaged(self._folder, key, "lacks finished posteriors")
            except Damaged as damage:
                spoilt |= name in cells
                yield damage
            if name in cells:
                finished = min(finished, count)
        self._ledger.done[index] = 0 if spoilt else finished
        if spoilt:
            self._spoilt.append(index)

    def discard(self, writer: Writer, keys: list[str]) -> None:
        """Removes the damaged files `keys`.

        A chunk is removed from all arrays together, so that no rank stays without its posterior.
        """
        names = variables.cell_variables(self._campaign)
        chunks = [f"{name}/{variables.chunk_file(name, i)}" for i in self._spoilt for name in names]
        for key in [*reversed(chunks), *keys]:
            if key != ledger.KEY:
                (self._folder / key).unlink(missing_ok=True)
        self._ledger.forget(variables.lost(self._folder, self._campaign, self._ledger.done))
        self._ledger.save(writer)
