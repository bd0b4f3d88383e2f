"""The process that `local` starts: it imports everything once, and forks the workers from that.

It replaces workers that die, and ends with them when the driver does. Unlike Dask's own local
cluster, it never runs the user's script again, so that needs no `__main__` guard.
"""

import asyncio
import gc
import logging
import multiprocessing
import os
import sys
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import TYPE_CHECKING

from sirenscale.execution.clusters.worker_settings import HTTP_ADDRESS, PRELOADS

if TYPE_CHECKING:
    from distributed import Security


def serve(driver: Connection) -> None:
    """Sends the driver new keys, and gets back the scheduler's address and a number of workers."""
    gc.disable()
    from distributed import Security

    keys = Security.temporary()
    driver.send(keys)
    import_module("sirenscale.execution.tasks.attempt")
    logging.disable(logging.ERROR)
    gc.freeze()  # or each worker's collector would walk, and so copy, all that they share
    gc.enable()

    address, count = driver.recv()
    fork, workers = multiprocessing.get_context("fork"), dict[int, BaseProcess]()
    while True:
        while len(workers) < count:
            worker = fork.Process(target=lambda: asyncio.run(_work(address, keys)))
            worker.start()
            workers[worker.sentinel] = worker
        for ended in wait([driver, *workers]):
            if not isinstance(ended, int):
                return
            workers[ended].join()
            if workers.pop(ended).exitcode == os.EX_UNAVAILABLE:
                return


async def _work(address: str, keys: "Security") -> None:
    from distributed import Worker

    try:
        worker = await Worker(
            address,
            nthreads=1,
            host="127.0.0.1",
            security=keys,
            memory_limit=0,
            death_timeout=60,
            dashboard_address=HTTP_ADDRESS,
            preload=list(PRELOADS),
        )
    except Exception as error:
        sys.stderr.write(f"A worker cannot start: {error.__cause__ or error}\n")
        os._exit(os.EX_UNAVAILABLE)
    await worker.finished()
    os._exit(0)


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError):
        serve(Connection(int(sys.argv[1])))
    for child in multiprocessing.active_children():
        child.kill()
        child.join()
    os._exit(0)  # unloading the modules would keep the driver waiting
