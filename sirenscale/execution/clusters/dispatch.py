"""Handing tasks to a Dask cluster, and collecting their results."""

import logging
import pickle
from asyncio import CancelledError, run_coroutine_threadsafe
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from itertools import islice
from queue import Empty, SimpleQueue
from time import monotonic

from distributed import Client, KilledWorker, secede
from distributed import Future as DaskFuture

from sirenscale.errors import RunError
from sirenscale.execution.clusters.dask_internals import CONNECTION_ERRORS, event_loop
from sirenscale.execution.tasks.attempt import Assignment, Result, attempt, refusal
from sirenscale.store import partial_saves
from sirenscale.store.tiling import Index

log = logging.getLogger(__name__)

#: A function that is called several times a second while tasks run, with whether one has just
#: ended or saved a part. It raises if the workers have gone and no others will come.
Watch = Callable[[bool], None]

#: The longest wait for a result before the `Watch` is called again. It keeps messages prompt.
_WATCH_SECONDS = 0.25
#: The cluster holds this many tasks, and `_TASKS_PER_WORKER` more for each worker: one that runs,
#: one that writes and one that waits. The spare ones keep new workers busy until they are counted.
_SPARE_TASKS, _TASKS_PER_WORKER = 64, 3
_LOST = "The connection to the Dask scheduler was lost. Run again to go on."


@dataclass(frozen=True)
class _Call:
    """A task, packed so that unpickling it runs it.

    A worker that is sent a function that it cannot import dies, and the driver never learns why.
    This way the import happens inside the task, so any error comes back as the task's result.
    """

    assignment: Assignment
    index: Index

    def __reduce__(self) -> tuple[Callable[..., Result], tuple[object, ...]]:
        # Dask's `secede` lets the worker start its next task while this one waits for the disk.
        return attempt, (self.assignment, self.index, secede)


class Dispatcher:
    """Runs tasks on a cluster, with at most `most` of them there at once if that is given.

    Tasks are submitted a few at a time, so that the driver's memory does not grow with the study.
    Each is released as it ends, since Dask would compute it again if its worker died.
    """

    def __init__(
        self,
        client: Client,
        assignment: Assignment,
        watch: Watch,
        most: int | None = None,
    ) -> None:
        self._client, self._assignment, self._watch, self._most = client, assignment, watch, most
        self._workers = 0
        self._saved, self._next_look = 0, 0.0

    def check_workers(self) -> int:
        """Checks the present workers, and counts them. Later ones are checked by their tasks."""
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
        """Yields the index and the result of each task, in the order in which they end.

        Tasks are `suspect` if they have failed before. Only one of these is submitted for each
        worker, so that a task which kills its worker does not take others along.
        """
        waiting, running = iter(tasks), dict[Future[Result], tuple[Index, "DaskFuture[Result]"]]()
        ended = SimpleQueue[Future[Result]]()
        loop = event_loop(self._client)
        # Counting workers is a call to the scheduler, so it is not done after every task.
        ended_since_count = _SPARE_TASKS
        try:
            while True:
                if ended_since_count >= _SPARE_TASKS or suspect:
                    self._count_workers()
                    ended_since_count = 0
                usual = _SPARE_TASKS + _TASKS_PER_WORKER * self._workers
                window = max(1, self._workers) if suspect else usual
                for index in islice(waiting, max(0, (self._most or window) - len(running))):
                    call = pickle.dumps(_Call(self._assignment, index))
                    task = self._client.submit(pickle.loads, call, pure=False)
                    future = run_coroutine_threadsafe(self._result(task), loop)
                    running[future] = index, task
                    future.add_done_callback(ended.put)
                if not running:
                    return
                try:
                    future = ended.get(timeout=_WATCH_SECONDS)
                except Empty:
                    ended_since_count = _SPARE_TASKS
                    self._watch(self._has_saved_more())
                    continue
                ended_since_count += 1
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
        """Waits for one task, and turns Dask's errors into results.

        `Client.get_executor` would do this, but it hangs if a worker dies while it sends a result.
        """
        try:
            result: Result = await self._client.gather(task, asynchronous=True)
        except KilledWorker:
            return "Its worker died each time. It may need more memory, or a longer walltime."
        except (CancelledError, *CONNECTION_ERRORS):
            return RunError(_LOST)
        except Exception as error:
            return _cannot_run(error)
        return result

    def _has_saved_more(self) -> bool:
        """Whether a long task has saved more of its chunk, which is progress too."""
        if monotonic() < self._next_look:
            return False
        before, self._saved = (
            self._saved,
            sum(partial_saves.counts(self._assignment.writer).values()),
        )
        self._next_look = monotonic() + partial_saves.LOOK_SECONDS
        return self._saved > before

    def _count_workers(self) -> None:
        try:
            self._workers = len(self._client.nthreads())
        except OSError:
            raise RunError(_LOST) from None


def _cannot_run(error: BaseException) -> RunError:
    """Explains an error that a worker raised. A task returns its errors, so an import failed."""
    cause = error.__cause__ or error
    return RunError(
        f"A worker cannot load SirenScale's tasks: {type(cause).__name__}: {cause}. Install "
        "the same SirenScale for all workers."
    )
