"""How a long task tells the driver what it has done so far.

Dask carries a task's result only when the task ends. Until then, the task keeps a note in the run's
staging folder. The note's name holds the chunk's index and its count of settled posteriors, which
are those that are saved or have failed. So the driver needs to read only the notes that are new.
"""

import json
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from sirenscale.store.files import Writer
from sirenscale.store.ledger import Failure, Outcome
from sirenscale.store.tiling import Index

#: How often the driver looks for notes, in seconds. A shared disk is slow to list.
LOOK_SECONDS = 2.0

_PREFIX = "settled"


def note(writer: Writer, outcome: Outcome, earlier: int) -> None:
    """Leaves a note of the outcome so far, in place of the one with the count `earlier`."""
    with suppress(OSError):  # the posteriors are safe, and only the progress bar lags
        _file(writer, outcome.index, outcome.settled).write_text(json.dumps(asdict(outcome)))
        _file(writer, outcome.index, earlier).unlink(missing_ok=True)


def counts(writer: Writer) -> dict[Index, int]:
    """The count of settled posteriors in each chunk that has a note."""
    found: dict[Index, int] = {}
    for file in writer.staging.glob(f"{_PREFIX}.*"):
        settled, *numbers = map(int, file.name.split(".")[1:])
        found[tuple(numbers)] = max(settled, found.get(tuple(numbers), 0))
    return found


def read(writer: Writer, index: Index, settled: int) -> Outcome | None:
    """The outcome in a note, or None if that is still being written or has just been replaced."""
    try:
        fields = json.loads(_file(writer, index, settled).read_text())
    except (OSError, ValueError):
        return None
    return Outcome(index, fields["done"], [Failure(**each) for each in fields["failures"]])


def _file(writer: Writer, index: Index, settled: int) -> Path:
    return writer.staging / ".".join(map(str, [_PREFIX, settled, *index]))
