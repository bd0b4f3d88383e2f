"""Reading a store."""

import json
import os
from collections.abc import Sequence
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING

from sirenscale.store import variables
from sirenscale.store.access import CheckedStore
from sirenscale.store.files import local_path
from sirenscale.store.ledger import Ledger
from sirenscale.store.manifest import Manifest

if TYPE_CHECKING:
    import xarray as xr

_DASK_VALUES = 2**23  # 32 MiB


def open_results(store: str | os.PathLike[str]) -> "xr.Dataset":
    """The cube as a lazy Dataset, also while a run writes to it. Unfinished cells are NaN."""
    root = local_path(store)
    manifest = Manifest.read(root)
    results = _open(root, manifest)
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
    root = local_path(store)
    return _open(root, Manifest.read(root))[list(names)].load()


def _open(root: Path, manifest: Manifest) -> "xr.Dataset":
    import xarray as xr

    store = CheckedStore(root, complete=variables.given(manifest.campaign))
    results = xr.open_dataset(store, engine="zarr", consolidated=True, cache=False)  # type: ignore[arg-type]
    # A failed cell is NaN, as an unfinished one is. This lets a summary tell them apart.
    if failures := Ledger(root, manifest.tiling).status()["failures"]:
        results.attrs["failures"] = json.dumps(failures)
    return results
