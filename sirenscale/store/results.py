"""Reading a store."""

import os
from math import prod
from typing import TYPE_CHECKING, Any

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
    results = _open(root)
    for name, variable in results.data_vars.items():
        # Whole stored chunks, joined until they are large enough to repay a Dask task.
        chunks = dict(zip(variable.dims, variable.encoding["chunks"], strict=True))
        for dim in reversed([dim for dim in manifest.chunks if dim in chunks]):
            joined = chunks[dim] * max(1, _DASK_VALUES // prod(chunks.values()))
            chunks[dim] = min(joined, variable.sizes[dim])
        results[name] = variable.variable.chunk(chunks, name=f"{name}-{os.urandom(8).hex()}")
    return results


def open_summaries(store: str | os.PathLike[str]) -> "xr.Dataset":
    """All but the posteriors, in memory: quicker for one table than a Dask graph."""
    root = local_path(store)
    Manifest.read(root)
    return _open(root).drop_vars("log_posterior").load()


def _open(root: os.PathLike[str]) -> "xr.Dataset":
    import xarray as xr

    return xr.open_dataset(root, engine="zarr", consolidated=True, cache=False)


def status(store: str | os.PathLike[str]) -> dict[str, Any]:
    """`total`, `done` and `failed` in posteriors, `tasks` and `tasks_done`, and the `failures`."""
    root = local_path(store)
    return Ledger(root, Manifest.read(root)).status()
