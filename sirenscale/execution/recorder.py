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
            self._show(outcome.index, outcome.done, sum(f.posteriors for f in outcome.failures))
            self._ledger.record(outcome)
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
        for index, done in partial_saves.counts(self._writer).items():
            if done > self._ledger.done[index]:
                self._show(index, done)
                self._ledger.done[index] = done

    def _show(self, index: Index, done: int, failed: int = 0) -> None:
        """Advances the bar to a chunk's new count, by those cells' share of the estimated time."""
        new = done - int(self._ledger.done[index])
        share = (new + failed) / int(self._plan.left[index])
        self._bar.advance(new, share * self._plan.task_seconds[index])
        self._is_saved = False

    def _save_if_due(self) -> None:
        if not self._is_saved and (start := monotonic()) > self._next_save:
            self._ledger.save(self._writer, self._arrays)
            self._is_saved = True
            self._next_save = start + max(_SAVE_SECONDS, (monotonic() - start) / _SAVE_SHARE)
