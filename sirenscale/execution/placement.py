"""Where tasks run: in this process, on local workers, in batch jobs, or on the user's cluster."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Self

from sirenscale.errors import InputError
from sirenscale.execution.clusters.local import LocalWorkers
from sirenscale.store.files import Writer, local_path

if TYPE_CHECKING:
    from distributed import Client

    from sirenscale.execution.batch.batch_jobs import BatchJobs
    from sirenscale.execution.retries import Compute

#: A study of fewer CPU seconds than this runs in the driver. Starting workers takes about two
#: seconds, which a second core only wins back on more work than that.
_CLUSTER_SECONDS = 5.0


@dataclass
class Placement:
    """The user's choice of where tasks run. The fields are the arguments of `sirenscale.run`.

    Enter it before the study is planned. Bad choices are then refused at once, and local workers
    start up while the plan is being made.
    """

    store: str | os.PathLike[str]
    workers: int | None = None
    client: "Client | None" = None
    cluster: str | os.PathLike[str] | None = None
    scheduler: str | None = None
    dashboard: bool = False
    #: Whether the driver computes the tasks itself. This is known once `open` has been called.
    in_process: bool = field(default=False, init=False)
    _local: LocalWorkers | None = field(default=None, init=False)
    _jobs: "BatchJobs | None" = field(default=None, init=False)

    @cached_property
    def root(self) -> Path:
        """The store's absolute path."""
        return local_path(self.store)

    def __enter__(self) -> Self:
        given = [name for name in ("client", "cluster", "scheduler") if getattr(self, name)]
        if len(given) > 1:
            raise InputError(f"Give a {given[0]} or a {given[1]}, not both.")
        if self.workers is not None and not (isinstance(self.workers, int) and self.workers > 0):
            raise InputError(f"The number of workers should be at least 1, not {self.workers!r}.")
        if self.dashboard and (self.client or self.scheduler):
            raise InputError("A cluster that is already running has its own dashboard.")
        if self.dashboard and not find_spec("bokeh"):
            raise InputError("The dashboard needs Bokeh: pip install bokeh")
        if self.cluster:
            from sirenscale.execution.batch.batch_jobs import BatchJobs

            self._jobs = BatchJobs(self.cluster, self.root)
        elif not given and ((self.workers or 1) > 1 or self.dashboard):
            self._local = LocalWorkers()
        return self

    def __exit__(self, *error: object) -> None:
        if self._local:
            self._local.close()
        if self._jobs:
            self._jobs.close()

    def open(
        self,
        stack: ExitStack,
        writer: Writer,
        tasks: int,
        seconds: float,
        note: Callable[[str], None],
    ) -> "Compute":
        """Starts workers for `tasks` tasks, which are estimated to take `seconds` of CPU in all.

        Returns the function that runs tasks on them. The workers end when `stack` is closed.
        `note` is given news for the user, such as that jobs are waiting in a queue.
        """
        from sirenscale.execution.tasks.attempt import Assignment, attempt, forget, own_release

        elsewhere = self.client or self.scheduler or self.cluster
        assignment = Assignment(writer, own_release() if elsewhere else None)
        if not elsewhere and not self._local:
            if self.workers == 1 or min(tasks, self._cores(seconds)) == 1:
                self.in_process = True
                stack.callback(forget)
                return lambda indices, suspect: ((i, attempt(assignment, i)) for i in indices)
            self._local = LocalWorkers()

        from sirenscale.execution.clusters.clients import running_client
        from sirenscale.execution.clusters.dispatch import Dispatcher

        if self._local:
            workers = min(tasks, self.workers or self._cores(seconds))
            client = stack.enter_context(self._local.client(workers, self.dashboard))
            return Dispatcher(client, assignment, self._local.watch)
        if self._jobs:
            batch = self._jobs.client(min(tasks, self.workers or 1), writer, self.dashboard, note)
            client, watch = stack.enter_context(batch)
            return Dispatcher(client, assignment, watch)

        client = self.client or stack.enter_context(running_client(self.scheduler or ""))

        def stop_waiting(task_ended: bool) -> None:
            if task_ended:
                note("")

        dispatcher = Dispatcher(client, assignment, stop_waiting, self.workers)
        if not dispatcher.check_workers():
            note("Waiting for workers")
        return dispatcher

    @staticmethod
    def _cores(seconds: float) -> int:
        """The number of this machine's cores that are worth using for `seconds` of work."""
        if seconds < _CLUSTER_SECONDS:
            return 1
        from dask.system import CPU_COUNT

        return int(CPU_COUNT)
