"""Keeping the ledger and the progress bar up to date while tasks run."""

from contextlib import suppress
from threading import Event, Lock, Thread
from time import monotonic
from typing import Self

from sirenscale.execution.plan import Plan
from sirenscale.execution.progress import ProgressBar
from sirenscale.store import partial_saves
from sirenscale.store.files import StoreUnusable, Writer
from sirenscale.store.ledger import Ledger, Outcome
from sirenscale.store.tiling import Index
from sirenscale.store.variables import cell_variables

#: The ledger is saved at most this often, in seconds, which is about as often as a task ends.
_SAVE_SECONDS = 0.5
#: However large the ledger or slow the disk, the driver spends at most this share on saving it.
_SAVE_SHARE = 1 / 30


class Recorder:
    """Records each task's outcome, and what long tasks save before they end.

    A thread looks for the latter, because this process may be computing a task itself. When the
    `with` block ends, however it ends, the ledger is saved.
    """

    def __init__(self, writer: Writer, plan: Plan, ledger: Ledger, bar: ProgressBar) -> None:
        self._writer, self._plan, self._ledger, self._bar = writer, plan, ledger, bar
        self._arrays = cell_variables(plan.manifest.campaign)
        #: For each chunk, the posteriors that are finished, or have failed in this run.
        self._settled = ledger.done.copy()
        self._next_save, self._is_saved = 0.0, True
        self._lock, self._stop = Lock(), Event()
        self._thread = Thread(target=self._look_until_stopped, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._stop.set()
        self._thread.join()
        self._take_partial_saves()
        self._ledger.save(self._writer, self._arrays)

    def record(self, outcome: Outcome) -> None:
        with self._lock:
            self._take(outcome)
            self._save_if_due()

    def done(self, index: Index) -> int:
        """The posteriors that a chunk holds at this moment, as far as is known."""
        with self._lock:
            self._take_partial_saves()
            return int(self._ledger.done[index])

    def _look_until_stopped(self) -> None:
        while not self._stop.wait(partial_saves.LOOK_SECONDS):
            # If the disk is full, the next task that writes will report it.
            with self._lock, suppress(StoreUnusable, OSError):
                self._take_partial_saves()
                self._save_if_due()

    def _take_partial_saves(self) -> None:
        for index, settled in partial_saves.counts(self._writer).items():
            is_new = settled > self._settled[index]
            if is_new and (outcome := partial_saves.read(self._writer, index, settled)):
                self._take(outcome)

    def _take(self, outcome: Outcome) -> None:
        """The bar advances by the newly settled cells' share of their task's estimated time."""
        index = outcome.index
        new, finished = (
            outcome.settled - self._settled[index],
            outcome.done - self._ledger.done[index],
        )
        seconds = self._plan.task_seconds[index] * new / self._plan.left[index]
        self._bar.advance(int(finished), seconds, failed=int(new - finished))
        self._settled[index], self._is_saved = outcome.settled, False
        self._ledger.record(outcome)

    def _save_if_due(self) -> None:
        if not self._is_saved and (start := monotonic()) > self._next_save:
            self._ledger.save(self._writer, self._arrays)
            self._is_saved = True
            self._next_save = start + max(_SAVE_SECONDS, (monotonic() - start) / _SAVE_SHARE)
