"""Keeping a Dask cluster supplied with tasks."""

import logging
import pickle
from asyncio import CancelledError, run_coroutine_threadsafe
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from itertools import islice
from queue import Empty, SimpleQueue

from distributed import Client, KilledWorker, secede
from distributed import Future as DaskFuture
from distributed.client import FutureCancelledError
from distributed.comm.core import CommClosedError

from sirenscale.errors import RunError
from sirenscale.execution.tasks.attempt import Assignment, Result, attempt, refusal
from sirenscale.store.tiling import Index

log = logging.getLogger(__name__)

#: Called often, with whether a task has just ended. It raises if no more workers will come.
Watch = Callable[[bool], None]

_LOOK_SECONDS = 0.25
_WINDOW = 64
_LOST = "The connection to the Dask scheduler was lost. Run again to go on."


@dataclass(frozen=True)
class _Call:
    """Unpickling this runs the task.

    A worker that cannot import a function that it is sent dies without a word to the driver. Here
    the import happens inside the task, so its error comes back.
    """

    assignment: Assignment
    index: Index

    def __reduce__(self) -> tuple[Callable[..., Result], tuple[object, ...]]:
        # A task that has seceded leaves its worker free for the next, while it waits for the disk.
        return attempt, (self.assignment, self.index, secede)


class Dispatcher:
    """Only a window of tasks is on the cluster at a time, and finished ones are released."""

    def __init__(
        self,
        client: Client,
        assignment: Assignment,
        watch: Watch,
        most: int | None = None,
    ) -> None:
        self._client, self._assignment, self._watch, self._most = client, assignment, watch, most
        self._workers = 0

    def check_workers(self) -> int:
        """Checks and counts those that are there now. A later one is checked by its first task."""
        try:
            answers = self._client.run(refusal, self._assignment)
        except Exception as error:
            raise _cannot_run(error) from None
        for refused in filter(None, answers.values()):
            raise refused
        if max(self._client.nthreads().values(), default=1) > 1:
            log.info("A worker runs one task at a time. Use more workers, with one thread each.")
        return len(answers)

    def __call__(self, tasks: Iterable[Index], suspect: bool) -> Iterator[tuple[Index, Result]]:
        """`suspect` tasks go one to a worker, so that one that kills it takes no other along."""
        waiting, running = iter(tasks), dict[Future[Result], tuple[Index, "DaskFuture[Result]"]]()
        ended = SimpleQueue[Future[Result]]()
        loop = self._client.loop.asyncio_loop  # type: ignore[union-attr]
        since_count = _WINDOW
        try:
            while True:
                if since_count >= _WINDOW or suspect:
                    self._count_workers()
                    since_count = 0
                window = max(1, self._workers) if suspect else _WINDOW + 3 * self._workers
                for index in islice(waiting, max(0, (self._most or window) - len(running))):
                    call = pickle.dumps(_Call(self._assignment, index))
                    task = self._client.submit(pickle.loads, call, pure=False)
                    future = run_coroutine_threadsafe(self._result(task), loop)
                    running[future] = index, task
                    future.add_done_callback(ended.put)
                if not running:
                    return
                try:
                    future = ended.get(timeout=_LOOK_SECONDS)
                except Empty:
                    since_count = _WINDOW
                    self._watch(False)
                    continue
                since_count += 1
                self._watch(True)
                index, task = running.pop(future)
                task.release()
                yield index, future.result()
        except Exception:
            if self._client.status != "running":
                raise RunError(_LOST) from None
            raise
        finally:
            for _, task in running.values():
                task.release()

    async def _result(self, task: "DaskFuture[Result]") -> Result:
        """Dask's own executor hangs if a worker dies while a result is being fetched from it."""
        try:
            result: Result = await self._client.gather(task, asynchronous=True)
        except KilledWorker:
            return "Its worker died each time. It may need more memory, or a longer walltime."
        except (CancelledError, FutureCancelledError, CommClosedError):
            return RunError(_LOST)
        except Exception as error:
            return _cannot_run(error)
        return result

    def _count_workers(self) -> None:
        try:
            self._workers = len(self._client.nthreads())
        except OSError:
            raise RunError(_LOST) from None


def _cannot_run(error: BaseException) -> RunError:
    """`attempt` raises nothing, so this came from loading it."""
    cause = error.__cause__ or error
    return RunError(
        f"A worker cannot load SirenScale's tasks: {type(cause).__name__}: {cause}. Install "
        "the same SirenScale for all workers."
    )
