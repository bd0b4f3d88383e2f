"""Which chunks are finished, and which failed. Only the driver writes this."""

import io
import json
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from sirenscale.store.chunks import Index
from sirenscale.store.files import PRIVATE, Writer
from sirenscale.store.layout import cell_variables
from sirenscale.store.manifest import Manifest
from sirenscale.store.shelf import UNREADABLE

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


def chunk_file(variable: str, index: Sequence[int]) -> str:
    return ".".join(["c", *map(str, index), *"0" * (variable == "log_posterior")])


class Ledger:
    """It counts finished posteriors, so that a chunk becomes unfinished when the cube grows.

    It may lag behind the chunks, never run ahead: a task that finds its work done returns at once.
    """

    def __init__(self, root: Path, manifest: Manifest) -> None:
        self._root, self._variables = root, cell_variables(manifest.campaign)
        self._tiling, self._axes = manifest.tiling, manifest.campaign.cube.axes
        self.cells = self._tiling.cells()
        self.done = np.zeros_like(self.cells)
        self.failures: dict[Index, list[Failure]] = {}
        try:
            with (root / KEY).open("rb") as file, np.load(file) as arrays:
                done, failures = arrays["done"], json.loads(arrays["failures"].item())
            self.done[tuple(map(slice, done.shape))] = done
        except UNREADABLE:
            return  # the next run looks at every chunk, and so writes it anew
        self.failures = {tuple(index): [Failure(**f) for f in own] for index, own in failures}

    def record(self, outcome: Outcome) -> None:
        self.done[outcome.index] = outcome.done
        self.failures.pop(outcome.index, None)
        if outcome.failures:
            self.failures[outcome.index] = outcome.failures

    def failed(self, index: Index, error: str) -> Outcome:
        """That of a task that wrote nothing. Its labels are all that the chunk spans."""
        region, done = self._tiling.region(index), int(self.done[index])
        labels = {name: own[region[name]] for name, own in self._axes.items()}
        labels = {name: own[0] if len(own) == 1 else own for name, own in labels.items()}
        rows = f"{region['realization'].start} to {region['realization'].stop - 1}"
        failure = Failure(labels | {"realization": rows}, int(self.cells[index]) - done, error)
        return Outcome(index, done, [failure])

    def lost(self) -> list[Index]:
        """The chunks that hold finished posteriors by this record, but lack a file."""
        begun, lost = np.argwhere(self.done > 0).tolist(), set()
        for variable in self._variables:
            present = set(os.listdir(self._root / variable))  # noqa: PTH208
            lost |= {tuple(index) for index in begun if chunk_file(variable, index) not in present}
        return sorted(lost)

    def save(self, writer: Writer) -> None:
        file = io.BytesIO()
        failures = [(index, list(map(asdict, own))) for index, own in self.failures.items()]
        np.savez(file, done=self.done, failures=json.dumps(failures).encode())
        writer.sync(*self._variables)
        writer.write(KEY, file.getbuffer())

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
