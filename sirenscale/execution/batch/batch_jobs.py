"""The driver's side of a run in batch jobs: its scheduler, and its link to the supervisor."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from math import ceil
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any

import dask.config

from sirenscale.errors import RunError
from sirenscale.execution.clusters.child_process import ChildProcess
from sirenscale.execution.clusters.worker_settings import CERTIFICATE_FILE, KEY_FILE
from sirenscale.store.files import Writer

if TYPE_CHECKING:
    from distributed import Client, Scheduler, Security

    from sirenscale.execution.clusters.dispatch import Watch

#: How often the supervisor is told about the workers, at most. Its rounds are 1 s apart or more.
_REPORT_SECONDS = 0.2


class BatchJobs:
    """The jobs that `cluster`, a file or a batch system's name, describes for the store `root`.

    Making this object checks the settings, and submits nothing. Call `close` when done with it.
    """

    def __init__(self, cluster: str | os.PathLike[str], root: Path) -> None:
        self._supervisor = ChildProcess("sirenscale.execution.batch.supervisor_process")
        self._send((os.fspath(cluster), root, dask.config.get("jobqueue", {})))
        try:
            answer = self._expect_message()
        except BaseException:
            self._supervisor.kill()
            raise
        #: The script of a job, with stand-ins for the address and the names that a run chooses.
        self.script: str = answer[0]
        self._workers_per_job, self._logs, self._scheduler_options = answer[1:]
        self._has_jobs = False

    def close(self) -> None:
        """Ends the supervisor. One that is still cancelling jobs is left to finish that."""
        if self._has_jobs:
            self._supervisor.pipe.close()
        else:
            self._supervisor.kill()

    @contextmanager
    def client(
        self, workers: int, writer: Writer, dashboard: bool, note: Callable[[str], None]
    ) -> Iterator[tuple["Client", "Watch"]]:
        """Submits enough jobs for `workers` workers, and cancels them all at the end."""
        from sirenscale.execution.clusters.clients import private_client
        from sirenscale.execution.clusters.dask_internals import Keys

        # The keys lie in the run's staging folder, which the next run removes if this one cannot.
        keys, folder = Keys.temporary(), writer.staging / "keys"
        _save_for_workers(keys, folder)
        self._logs.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            # This comes after the scheduler has closed. Workers stop at that, even in an outage.
            stack.callback(self._wait_until_cancelled, note)
            # A worker holds only the task that it runs, so a killed job takes no other task along.
            client, scheduler = stack.enter_context(
                private_client(keys, self._scheduler_options, 1.0, dashboard)
            )
            stack.callback(self._send, None)
            jobs, self._has_jobs = ceil(workers / self._workers_per_job), True
            self._send((scheduler.address, folder, writer.run[:8], jobs))
            yield client, self._watch(scheduler, note)

    def _watch(self, scheduler: "Scheduler", note: Callable[[str], None]) -> "Watch":
        """Makes the function that trades news with the supervisor while tasks run."""
        from sirenscale.execution.clusters.dask_internals import worker_names

        due, any_task_ended = 0.0, False

        def watch(task_ended: bool) -> None:
            nonlocal due, any_task_ended
            any_task_ended |= task_ended
            if monotonic() < due:
                return
            # In a job with several workers, Dask names them JOB-0, JOB-1 and so on.
            workers = Counter(name.partition("-")[0] for name in worker_names(scheduler))
            self._send((workers, any_task_ended))
            due, any_task_ended = monotonic() + _REPORT_SECONDS, False
            while self._supervisor.pipe.poll():
                note(self._expect_message())

        return watch

    def _wait_until_cancelled(self, note: Callable[[str], None]) -> None:
        if self._has_jobs:
            while (message := self._receive()) is not None:
                if isinstance(message, str):  # a reason to stop no longer matters
                    note(message)
            self._supervisor.process.wait()

    def _send(self, message: object) -> None:
        with suppress(ConnectionError):  # the next `_receive` shows that the supervisor has ended
            self._supervisor.pipe.send(message)

    def _receive(self) -> Any:
        """The supervisor's next message, or None once it has ended."""
        try:
            return self._supervisor.pipe.recv()
        except (EOFError, ConnectionError):
            return None

    def _expect_message(self) -> Any:
        """The supervisor's next message. If that is an error, it is raised here."""
        message = self._receive()
        if message is None:
            raise RunError(
                "The process that looks after the jobs has stopped. Cancel any that are left in "
                "the queue, and run again."
            )
        if isinstance(message, Exception):
            raise message
        return message


def _save_for_workers(keys: "Security", folder: Path) -> None:
    """Saves the workers' key and certificate in a new folder that only this user can open."""
    folder.mkdir(mode=0o700)
    texts = keys.get_tls_config_for_role("worker")
    for name, text in ((CERTIFICATE_FILE, texts["cert"]), (KEY_FILE, texts["key"])):
        (folder / name).touch(mode=0o600)
        (folder / name).write_text(text)
