"""Where tasks run: in this process, on local workers, in batch jobs, or on the user's cluster."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from importlib.util import find_spec
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING, Self

from sirenscale.errors import InputError
from sirenscale.execution.clusters.local import LocalWorkers
from sirenscale.store.files import Writer, local_path

if TYPE_CHECKING:
    from distributed import Client

    from sirenscale.execution.batch.job_script import JobTemplate
    from sirenscale.execution.retries import Compute

#: The estimated CPU time below which starting workers costs more than it saves.
_CLUSTER_SECONDS = 5.0


@dataclass
class Placement:
    """Enter it early: local workers then start while the study is still being planned."""

    store: str | os.PathLike[str]
    workers: int | None = None
    client: "Client | None" = None
    cluster: str | os.PathLike[str] | None = None
    scheduler: str | None = None
    dashboard: bool = False
    in_process: bool = field(default=False, init=False)
    _local: LocalWorkers | None = field(default=None, init=False)
    _jobs: "JobTemplate | None" = field(default=None, init=False)

    @cached_property
    def root(self) -> Path:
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
            from sirenscale.execution.batch.job_script import JobTemplate

            self._jobs = JobTemplate(self.cluster, self.root)
        elif not given and ((self.workers or 1) > 1 or self.dashboard):
            self._local = LocalWorkers()
        return self

    def __exit__(self, *error: object) -> None:
        if self._local:
            self._local.close()

    def open(
        self,
        stack: ExitStack,
        writer: Writer,
        tasks: int,
        seconds: float,
        note: Callable[[str], None],
    ) -> "Compute":
        """Gets ready for that much work. What it starts ends with `stack`."""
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
            from sirenscale.execution.batch.supervisor import batch_client

            jobs = ceil(min(tasks, self.workers or 1) / self._jobs.processes)
            batch = batch_client(self._jobs, jobs, writer, self.dashboard, note)
            client, watch = stack.enter_context(batch)
            return Dispatcher(client, assignment, watch)

        client = self.client or stack.enter_context(running_client(self.scheduler or ""))

        def stop_waiting(progressed: bool) -> None:
            if progressed:
                note("")

        dispatcher = Dispatcher(client, assignment, stop_waiting, self.workers)
        if not dispatcher.check_workers():
            note("Waiting for workers")
        return dispatcher

    @staticmethod
    def _cores(seconds: float) -> int:
        """Those worth using for that much work."""
        if seconds < _CLUSTER_SECONDS:
            return 1
        from dask.system import CPU_COUNT

        return int(CPU_COUNT)
