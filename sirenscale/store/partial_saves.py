"""How a long task tells the driver what it has saved so far.

Dask carries a task's result only when the task ends. Until then, the task keeps an empty file in
the run's staging folder, whose name holds its chunk's index and the number of finished posteriors.
"""

from contextlib import suppress
from pathlib import Path

from sirenscale.store.files import Writer
from sirenscale.store.tiling import Index

#: How often the driver looks for these files. A shared disk is slow to list.
LOOK_SECONDS = 2.0

_PREFIX = "saved"


def note(writer: Writer, index: Index, done: int, earlier: int) -> None:
    """Says that the chunk now holds `done` posteriors, in place of any note for `earlier`."""
    with suppress(OSError):  # the posteriors are safe, and only the progress bar lags
        _file(writer, index, done).touch()
        _file(writer, index, earlier).unlink(missing_ok=True)


def counts(writer: Writer) -> dict[Index, int]:
    """The finished posteriors of each chunk that this run has saved in parts."""
    found: dict[Index, int] = {}
    for file in writer.staging.glob(f"{_PREFIX}.*"):
        done, *numbers = map(int, file.name.split(".")[1:])
        found[tuple(numbers)] = max(done, found.get(tuple(numbers), 0))
    return found


def _file(writer: Writer, index: Index, done: int) -> Path:
    return writer.staging / ".".join(map(str, [_PREFIX, done, *index]))
