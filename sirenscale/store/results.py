"""Reading a store."""

import json
import os
from collections.abc import Sequence
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING

from sirenscale.errors import RunError
from sirenscale.store import measurements, revisions, root, variables
from sirenscale.store.files import local_path
from sirenscale.store.ledger import Ledger
from sirenscale.store.manifest import Manifest
from sirenscale.store.zarr_internals import CheckedStore
from sirenscale.study import growth

if TYPE_CHECKING:
    import xarray as xr

_DASK_VALUES = 2**23  # 32 MiB


def open_results(store: str | os.PathLike[str]) -> "xr.Dataset":
    """The cube as a lazy Dataset, also while a run writes to it. Unfinished cells are NaN.

    The store of a measurement from real events is small, and is loaded whole.
    """
    folder = local_path(store)
    if measurements.is_measurement(folder):
        return measurements.open_measurement(folder)
    manifest = Manifest.read(folder)
    results = _open(folder, manifest)
    for name, variable in results.data_vars.items():
        # Whole stored chunks, joined until they are large enough to repay a Dask task.
        chunks = dict(zip(variable.dims, variable.encoding["chunks"], strict=True))
        for dim in reversed([dim for dim in manifest.chunks if dim in chunks]):
            joined = chunks[dim] * max(1, _DASK_VALUES // prod(chunks.values()))
            chunks[dim] = min(joined, variable.sizes[dim])
        results[name] = variable.variable.chunk(chunks, name=f"{name}-{os.urandom(8).hex()}")
    return results


def load_variables(store: str | os.PathLike[str], names: Sequence[str]) -> "xr.Dataset":
    """Only these variables, in memory: quicker for one table than a Dask graph."""
    folder = local_path(store)
    return _open(folder, Manifest.read(folder))[list(names)].load()


def _open(folder: Path, manifest: Manifest) -> "xr.Dataset":
    import xarray as xr

    store = CheckedStore(
        folder, variables.given(manifest.campaign), after_read=_SameStore(folder, manifest)
    )
    results = xr.open_dataset(store, engine="zarr", consolidated=True, cache=False)  # type: ignore[arg-type]
    # A failed cell is NaN, as an unfinished one is. This lets a summary tell them apart.
    if failures := Ledger(folder, manifest.tiling).status()["failures"]:
        results.attrs["failures"] = json.dumps(failures)
    return results


class _SameStore:
    """Raises an error when it is called, if the store no longer has the cells it was opened with.

    A lazy Dataset keeps its labels in memory, but reads its numbers from disk each time. Without
    this check it would show the numbers of whichever store has taken that path since.
    """

    def __init__(self, folder: Path, opened: Manifest) -> None:
        self._folder, self._opened = folder, opened.attributes()
        self._accepted: tuple[int, ...] | None = None

    def __call__(self) -> None:
        try:
            file = (self._folder / root.KEY).stat()
        except FileNotFoundError:
            raise self._error("has been moved or deleted") from None
        if (identity := (file.st_ino, file.st_ctime_ns, file.st_size)) != self._accepted:
            attributes = root.read(self._folder)["attributes"]
            if not self._opened.items() <= attributes.items():
                self._compare(*map(Manifest.from_attributes, (self._opened, attributes)))
            self._accepted = identity

    def _compare(self, opened: Manifest, now: Manifest) -> None:
        if not _has_grown_into(opened, now):
            raise self._error("has been replaced by the store of another study")
        if opened.chunks != now.chunks:
            raise self._error("has been given another layout")

    def _error(self, what: str) -> RunError:
        return RunError(
            f"{self._folder} {what} since these results were opened. Open them again with "
            "ss.open_results. To keep results apart from their store, call .load() on them."
        )


def _has_grown_into(old: Manifest, new: Manifest) -> bool:
    """Whether each cell of `old` is still in its place in `new`, and means the same."""
    try:
        joined = growth.join(old.campaign, new.campaign).cube
    except growth.Conflict:
        return False
    return (
        (joined.axes, joined.sizes) == (new.campaign.cube.axes, new.campaign.cube.sizes)
        and old.code.items() <= new.code.items()
        and old.built_in_models.items() <= new.built_in_models.items()
        and (old.revisions == new.revisions or not revisions.obstacle(old.campaign, old.revisions))
        and all(
            held.sha256.items() <= new.holdings[los].sha256.items()
            for los, held in old.holdings.items()
        )
    )
