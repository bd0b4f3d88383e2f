"""A Dask preload that leaves a scheduler or a worker with no port but its TLS one."""

from distributed import Scheduler, Worker


def dask_setup(server: Scheduler | Worker) -> None:
    server.http_server.stop()
