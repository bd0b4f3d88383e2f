"""Workers on this machine: the driver's side. The other side is `worker_pool`."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from sirenscale.errors import RunError
from sirenscale.execution.clusters.child_process import ChildProcess
from sirenscale.execution.clusters.worker_settings import WORKER_ENVIRONMENT

if TYPE_CHECKING:
    from distributed import Client

_STOPPED = "The local workers have stopped."
_ADVICE = "Run again to go on, or use -j 1 to do without them."


class LocalWorkers:
    """Make this early: the pool then imports its modules while the driver reads catalogues."""

    def __init__(self) -> None:
        self._pool = ChildProcess("sirenscale.execution.clusters.worker_pool", WORKER_ENVIRONMENT)

    @contextmanager
    def client(self, workers: int, dashboard: bool) -> Iterator["Client"]:
        """Starts a scheduler and `workers` workers. They all end with the `with` block."""
        from sirenscale.execution.clusters.clients import private_client

        pipe = self._pool.pipe
        try:
            keys = pipe.recv()
        except EOFError:
            raise RunError(f"{_STOPPED} {_ADVICE}") from None
        # Each worker holds two tasks, so that it never has to wait for its next one.
        with private_client(keys, {"host": "127.0.0.1"}, 2.0, dashboard) as (client, scheduler):
            try:
                with suppress(BrokenPipeError):  # `watch` reports that the pool has ended
                    pipe.send((scheduler.address, workers))
                yield client
            finally:
                pipe.close()  # the pool then ends its workers, and itself
                with suppress(subprocess.TimeoutExpired):
                    self._pool.process.wait(1)

    def watch(self, task_ended: bool) -> None:
        """Raises if the pool has ended, with the reason that it sent, if any."""
        if self._pool.process.poll() is not None:
            reason = _STOPPED
            with suppress(EOFError, ConnectionError):
                if self._pool.pipe.poll():
                    reason = self._pool.pipe.recv()
            raise RunError(f"{reason} {_ADVICE}")

    def close(self) -> None:
        """Kills any workers that are left. That is safe, since they write files whole or not."""
        self._pool.kill()
