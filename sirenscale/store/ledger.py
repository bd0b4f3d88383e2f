"""The ledger: a file that says how much of each chunk is finished, and what has failed.

Only the driver, which is the process that the user started, writes it.
"""

import io
import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sirenscale.store import root
from sirenscale.store.archives import archive
from sirenscale.store.files import PRIVATE, Damaged, Writer, local_path
from sirenscale.store.tiling import Index, Tiling

KEY = f"{PRIVATE}/progress.npz"


@dataclass(frozen=True)
class Failure:
    """Some posteriors that could not be computed, and why."""

    #: For each dimension a label, or a list of them. `realization` may also read "3 to 7".
    labels: dict[str, Any]
    posteriors: int
    error: str


@dataclass(frozen=True)
class Outcome:
    """What a task reports, once its results are on disk."""

    index: Index
    #: The finished posteriors that the chunk now holds.
    done: int
    failures: list[Failure] = field(default_factory=list)

    @property
    def settled(self) -> int:
        """The number of posteriors that are finished or have failed."""
        return self.done + sum(failure.posteriors for failure in self.failures)


class Ledger:
    """The number of finished posteriors in each chunk.

    A count, unlike a flag, makes a chunk unfinished again when the cube grows into it. The ledger
    may lag behind the chunks, since a task that finds its work done returns at once. It must never
    run ahead of them.
    """

    def __init__(self, folder: Path, tiling: Tiling) -> None:
        self.dims, self.cells = list(tiling.sizes), tiling.cells()
        self.done = np.zeros_like(self.cells)
        self.failures: dict[Index, list[Failure]] = {}
        #: Why the file could not be read. A run then looks at every chunk, and writes it anew.
        self.damage: Damaged | None = None
        try:
            with archive(folder, KEY) as (done, text, *names):
                # Ledgers of 0.2.0 do not name their dimensions. They are still those of the
                # store, because a run saves the ledger anew before it adds one.
                dims = names[0].tolist() if names else list(_stored_tiling(folder).sizes)
                failures = json.loads(text.item()) if dims == self.dims else []
                self._take_counts(done, dims)
        except Damaged as damage:
            self.damage = damage
        else:
            self.failures = {tuple(index): [Failure(**f) for f in own] for index, own in failures}

    def _take_counts(self, done: NDArray[np.int32], dims: list[str]) -> None:
        """Takes the counts of a ledger that may be from before or after the cube has grown.

        Along a dimension that only one of the two cubes has, the old cells are in the first chunk.
        """
        done = done[tuple(slice(None) if dim in self.dims else 0 for dim in dims)]
        done = np.expand_dims(done, [axis for axis, dim in enumerate(self.dims) if dim not in dims])
        shared = tuple(map(slice, map(min, done.shape, self.done.shape)))
        self.done[shared] = np.minimum(done[shared], self.cells[shared])

    def record(self, outcome: Outcome) -> None:
        self.done[outcome.index] = outcome.done
        self.failures.pop(outcome.index, None)
        if outcome.failures:
            self.failures[outcome.index] = outcome.failures

    def forget(self, indices: Iterable[Index]) -> None:
        for index in list(indices):
            self.done[index] = 0

    def save(self, writer: Writer, variables: Sequence[str] = ()) -> None:
        """The arrays in `variables` are synced first, so a power cut cannot leave it ahead."""
        file = io.BytesIO()
        failures = [(index, list(map(asdict, own))) for index, own in self.failures.items()]
        np.savez(file, done=self.done, failures=json.dumps(failures).encode(), dims=self.dims)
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


def _stored_tiling(folder: Path) -> Tiling:
    layout = json.loads(root.read(folder)["attributes"]["layout"])
    return Tiling(layout["sizes"], layout["chunks"])


def status(store: str | os.PathLike[str]) -> dict[str, Any]:
    """`total`, `done` and `failed` in posteriors, `tasks` and `tasks_done`, and the `failures`."""
    folder = local_path(store)
    ledger = Ledger(folder, _stored_tiling(folder))
    if ledger.damage:
        raise ledger.damage
    return ledger.status()
