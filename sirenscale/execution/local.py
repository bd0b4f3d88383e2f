"""A Dask cluster on this machine."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

import dask.config
from distributed import Client, LocalCluster


@contextmanager
def _without_main() -> Iterator[None]:
    """Keeps new worker processes from running the user's script again, which they do not need."""
    main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main


@contextmanager
def local_client(workers: int) -> Iterator[Client]:
    """It listens on loopback only, and only to holders of keys that never leave memory."""
    settings = {
        "distributed.scheduler.http.routes": [],
        "distributed.worker.http.routes": [],
        "distributed.worker.profile.enabled": False,
        "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 2**30,
        "distributed.nanny.pre-spawn-environ.MALLOC_MMAP_THRESHOLD_": 2**25,
    }
    with (
        dask.config.set(settings),
        _without_main(),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            security=True,
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            memory_limit=None,
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client
