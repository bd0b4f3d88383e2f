"""Which chunks are finished, and which failed. Only the driver writes this."""

import io
import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from sirenscale.store import root
from sirenscale.store.archives import archive
from sirenscale.store.files import PRIVATE, Damaged, Writer, local_path
from sirenscale.store.tiling import Index, Tiling

KEY = f"{PRIVATE}/progress.npz"


@dataclass(frozen=True)
class Failure:
    labels: dict[str, Any]
    posteriors: int
    error: str


@dataclass(frozen=True)
class Outcome:
    """Of one task, after its chunks are on disk."""

    index: Index
    #: The finished posteriors that the chunk now holds.
    done: int
    failures: list[Failure] = field(default_factory=list)


class Ledger:
    """It counts finished posteriors, so that a chunk becomes unfinished when the cube grows.

    It may lag behind the chunks, never run ahead: a task that finds its work done returns at once.
    """

    def __init__(self, folder: Path, tiling: Tiling) -> None:
        self.cells = tiling.cells()
        self.done = np.zeros_like(self.cells)
        self.failures: dict[Index, list[Failure]] = {}
        #: Why nothing could be read. A run then looks at every chunk, and so writes it anew.
        self.damage: Damaged | None = None
        try:
            with archive(folder, KEY) as (done, text):
                failures = json.loads(text.item())
                # It is of a larger cube than `tiling` if a run has grown the store since.
                shared = tuple(map(slice, map(min, done.shape, self.done.shape)))
                self.done[shared] = np.minimum(done[shared], self.cells[shared])
        except Damaged as damage:
            self.damage = damage
        else:
            self.failures = {tuple(index): [Failure(**f) for f in own] for index, own in failures}

    def record(self, outcome: Outcome) -> None:
        self.done[outcome.index] = outcome.done
        self.failures.pop(outcome.index, None)
        if outcome.failures:
            self.failures[outcome.index] = outcome.failures

    def forget(self, indices: Iterable[Index]) -> None:
        for index in list(indices):
            self.done[index] = 0

    def save(self, writer: Writer, variables: Sequence[str] = ()) -> None:
        """What was written to the arrays `variables` is made to last first."""
        file = io.BytesIO()
        failures = [(index, list(map(asdict, own))) for index, own in self.failures.items()]
        np.savez(file, done=self.done, failures=json.dumps(failures).encode())
        writer.sync(*variables)
        writer.write(KEY, file.getvalue())

    def status(self) -> dict[str, Any]:
        """Counts of posteriors and of tasks, and the failures."""
        failures = [failure for own in self.failures.values() for failure in own]
        return {
            "total": int(self.cells.sum()),
            "done": int(self.done.sum()),
            "failed": sum(failure.posteriors for failure in failures),
            "tasks": self.cells.size,
            "tasks_done": int(np.sum(self.done == self.cells)),
            "failures": list(map(asdict, failures)),
        }


def status(store: str | os.PathLike[str]) -> dict[str, Any]:
    """`total`, `done` and `failed` in posteriors, `tasks` and `tasks_done`, and the `failures`."""
    folder = local_path(store)
    layout = json.loads(root.read(folder)["attributes"]["layout"])
    ledger = Ledger(folder, Tiling(layout["sizes"], layout["chunks"]))
    if ledger.damage:
        raise ledger.damage
    return ledger.status()
