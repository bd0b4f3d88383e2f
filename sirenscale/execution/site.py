"""Where tasks run: in this process, on local workers, in batch jobs, or on the user's cluster."""

import os
from contextlib import ExitStack
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import TYPE_CHECKING, Self

from sirenscale.errors import InputError
from sirenscale.execution.local import LocalWorkers

if TYPE_CHECKING:
    from distributed import Client

    from sirenscale.execution.retries import Compute
    from sirenscale.store.files import Writer

#: The estimated CPU time below which starting workers costs more than it saves.
_CLUSTER_SECONDS = 5.0


@dataclass
class Site:
    """Enter it early: local workers then start while the study is still being planned."""

    workers: int | None = None
    client: "Client | None" = None
    cluster: str | os.PathLike[str] | None = None
    scheduler: str | None = None
    dashboard: bool = False
    _local: LocalWorkers | None = field(default=None, init=False)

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
        if not given and ((self.workers or 1) > 1 or self.dashboard):
            self._local = LocalWorkers()
        return self

    def __exit__(self, *error: object) -> None:
        if self._local:
            self._local.close()

    def open(self, stack: ExitStack, writer: "Writer", tasks: int, seconds: float) -> "Compute":
        """Gets ready for that much work. What it starts ends with `stack`."""
        from sirenscale.execution.attempt import Assignment, attempt, forget, own_release

        if self.client or self.scheduler:
            from sirenscale.execution.dispatch import Dispatcher
            from sirenscale.execution.scheduler import running_client

            client = self.client or stack.enter_context(running_client(self.scheduler or ""))
            dispatcher = Dispatcher(client, Assignment(writer, own_release()), most=self.workers)
            dispatcher.check_workers()
            return dispatcher

        here, workers = Assignment(writer, None), self.workers or 1
        if self.workers is None and seconds > _CLUSTER_SECONDS:
            from dask.system import CPU_COUNT

            workers = CPU_COUNT
        workers = min(workers, tasks)
        if workers == 1 and not self._local:
            stack.callback(forget)
            return lambda indices, suspect: ((index, attempt(here, index)) for index in indices)

        local = self._local = self._local or LocalWorkers()
        from sirenscale.execution.dispatch import Dispatcher

        client = stack.enter_context(local.client(workers, self.dashboard))
        return Dispatcher(client, here, local.watch)
