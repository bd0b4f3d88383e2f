"""Workers on this machine. Starting them imports nothing heavy, so it can be done first."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing import Pipe
from typing import TYPE_CHECKING

from sirenscale.errors import RunError
from sirenscale.execution.clusters.worker_settings import WORKER_ENVIRONMENT

if TYPE_CHECKING:
    from distributed import Client

_STOPPED = "The local workers have stopped. Run again to go on, or use -j 1 to do without them."


class LocalWorkers:
    """The driver's end of `pool`, which loads its modules while the driver reads catalogues."""

    def __init__(self) -> None:
        self._pipe, theirs = Pipe()
        path = os.pathsep.join(entry or os.curdir for entry in sys.path)
        with theirs:
            self._process = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-m",
                    "sirenscale.execution.clusters.worker_pool",
                    str(theirs.fileno()),
                ],
                env=os.environ | WORKER_ENVIRONMENT | {"PYTHONPATH": path},
                stdin=subprocess.DEVNULL,
                stdout=2,  # a plugin's prints are no data
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C is for the driver alone
            )

    @contextmanager
    def client(self, workers: int, dashboard: bool) -> Iterator["Client"]:
        from sirenscale.execution.clusters.clients import private_client

        try:
            keys = self._pipe.recv()
        except EOFError:
            raise RunError(_STOPPED) from None
        # Each worker holds its next task, and so never waits for the scheduler.
        with private_client(keys, {"host": "127.0.0.1"}, 2.0, dashboard) as (client, scheduler):
            try:
                with suppress(BrokenPipeError):  # `watch` reports it
                    self._pipe.send((scheduler.address, workers))
                yield client
            finally:
                self._pipe.close()  # at which the pool ends its workers and itself
                with suppress(subprocess.TimeoutExpired):
                    self._process.wait(1)

    def watch(self, progressed: bool) -> None:
        if self._process.poll() is not None:
            raise RunError(_STOPPED)

    def close(self) -> None:
        """Workers hold nothing that is not on disk, and all their writes are atomic."""
        self._pipe.close()
        if self._process.returncode != 0:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
