"""The process that starts the workers on this machine, and replaces those that die.

Dask's `LocalCluster` does the same, but each of its workers imports everything anew and runs the
user's script again. This pool imports once, and forks the workers from that. Eight workers then
start with a fifth of the CPU time, and half of the memory.
"""

import asyncio
import gc
import logging
import multiprocessing
import os
import signal
import sys
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection, wait
from typing import TYPE_CHECKING

from sirenscale.execution.clusters.worker_settings import HTTP_ADDRESS, PRELOAD

if TYPE_CHECKING:
    from distributed import Security

#: On macOS a forked process may crash in the system's libraries, so there each starts afresh.
_START_METHOD = "spawn" if sys.platform == "darwin" else "fork"
#: The run stops when a worker has died at its start this many times in a row. A fault that lasts
#: is then reported within seconds, and a few unlucky deaths do no harm.
_MAX_FAILED_STARTS = 5
#: What a worker reports once it has joined the scheduler. Any other report is an error.
_JOINED = "joined"


def main(driver: Connection) -> None:
    """Sends the driver new keys, gets back an address and a number of workers, and starts them."""
    with suppress(EOFError, ConnectionError):
        gc.disable()  # imports make no garbage, so looking for it would only take time
        from sirenscale.execution.clusters.dask_internals import Keys

        keys = Keys.temporary()
        driver.send(keys)
        import_module("sirenscale.execution.tasks.attempt")
        gc.freeze()  # otherwise each worker's collector would touch, and so copy, shared memory
        gc.enable()
        # Where workers are spawned, Python cleans up after those that we kill. It need not say so.
        sys.warnoptions.append("ignore:resource_tracker")
        address, count = driver.recv()
        _keep_running([_Worker(address, keys) for _ in range(count)], driver)
    for child in multiprocessing.active_children():
        child.kill()
        child.join()
    os._exit(0)  # a normal exit would unload every module, and keep the driver waiting


def _keep_running(workers: list["_Worker"], driver: Connection) -> None:
    """Restarts each worker that ends, until the driver has gone or one of them cannot start."""
    while True:
        ended = wait([driver, *(worker.process.sentinel for worker in workers)])
        if driver in ended:
            return
        for worker in workers:
            if worker.process.sentinel in ended and (reason := worker.restart()):
                return driver.send(
                    f"A local worker died at its start {_MAX_FAILED_STARTS} times: {reason}."
                )


class _Worker:
    """The process of one worker, which can be started again and again."""

    def __init__(self, address: str, keys: "Security") -> None:
        self._address, self._keys, self._failed_starts = address, keys, 0
        self._start()

    def restart(self) -> str | None:
        """Replaces the ended process. After too many failed starts, returns the reason instead."""
        self.process.join()
        status = self.process.exitcode or 0
        report = f"its exit status was {status}"
        if status < 0:
            report = f"it got signal {-status} ({signal.strsignal(-status)})"
        with self._reports, suppress(EOFError):
            if self._reports.poll():
                report = self._reports.recv()
        self._failed_starts = 0 if report == _JOINED else self._failed_starts + 1
        if self._failed_starts >= _MAX_FAILED_STARTS:
            return report
        self._start()
        return None

    def _start(self) -> None:
        self._reports, other_end = multiprocessing.Pipe(duplex=False)
        with other_end:
            self.process = multiprocessing.get_context(_START_METHOD).Process(  # type: ignore[attr-defined]
                target=_run_worker, args=(self._address, self._keys, other_end)
            )
            self.process.start()


def _run_worker(address: str, keys: "Security", pool: Connection) -> None:
    """Runs one Dask worker, and tells the pool whether it could start."""
    from distributed import Worker

    async def work() -> None:
        try:
            worker = await Worker(
                address,
                nthreads=1,
                host="127.0.0.1",
                security=keys,
                memory_limit=0,
                death_timeout=60,  # seconds to wait for the scheduler, as in a batch job
                dashboard_address=HTTP_ADDRESS,
                preload=[PRELOAD],
            )
        except Exception as error:
            pool.send(str(error.__cause__ or error).rstrip("."))
            os._exit(1)
        pool.send(_JOINED)
        await worker.finished()
        os._exit(0)

    logging.disable(logging.ERROR)  # the driver reports what goes wrong, in fewer words
    asyncio.run(work())
