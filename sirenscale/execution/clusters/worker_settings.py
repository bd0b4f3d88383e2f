"""What every worker that we start is given, here or in a batch job."""

WORKER_ENVIRONMENT = {
    # Freed arrays stay with the process. Handing them back, as Dask does by default, makes NumPy
    # fault every page in again.
    "MALLOC_TRIM_THRESHOLD_": str(2**30),
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # A worker holds no results to spill, so once paused it would never go on.
    "DASK_DISTRIBUTED__WORKER__MEMORY__PAUSE": "False",
    "DASK_DISTRIBUTED__WORKER__HTTP__ROUTES": "[]",
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
    "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "500ms",
}

#: Dask always opens an HTTP port, which asks for no keys. `listeners` closes it at once.
HTTP_ADDRESS = "127.0.0.1:0"
PRELOADS = ("sirenscale.execution.clusters.dask_internals",)
