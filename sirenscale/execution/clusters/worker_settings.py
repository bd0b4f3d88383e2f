"""The settings of every worker that SirenScale starts, on this machine or in a batch job."""

WORKER_ENVIRONMENT = {
    # Keep up to 1 GiB of freed memory for reuse, in blocks of up to 32 MiB (the most that glibc
    # allows). Dask's default hands it back, and the system must then map every new array afresh.
    "MALLOC_TRIM_THRESHOLD_": str(2**30),
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    # Each worker has one core, so its linear algebra gets one thread. The last is for macOS.
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    # Dask pauses a worker that is short of memory until it has moved results to disk. Ours hold no
    # results, so they would stay paused.
    "DASK_DISTRIBUTED__WORKER__MEMORY__PAUSE": "False",
    # Serve no web pages, and spend less time on Dask's monitoring of itself.
    "DASK_DISTRIBUTED__WORKER__HTTP__ROUTES": "[]",
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
    "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "500ms",
}

#: Dask always opens an HTTP port, which asks for no keys. It is a free one on loopback, and the
#: preload closes it at once.
HTTP_ADDRESS = "127.0.0.1:0"
#: The module whose `dask_setup` Dask calls as a scheduler or a worker starts.
PRELOAD = "sirenscale.execution.clusters.dask_internals"

#: The files from which a worker in a batch job reads the run's TLS keys.
CERTIFICATE_FILE, KEY_FILE = "certificate.pem", "key.pem"
