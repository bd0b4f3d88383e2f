"""Arrays that are set aside: in memory at first, then in a temporary file."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from sirenscale.errors import RunError

#: For each spill. A cut of the sky has two open at a time.
MEMORY_BYTES = 2**27

#: Gives the array from one index up to another.
Kept = Callable[[int, int], NDArray[Any]]


class Spill:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._in_memory = self._on_disk = 0

    def keep(self, values: NDArray[Any]) -> Kept:
        """Sets a one-dimensional array aside, and returns the means to get its slices back."""
        if self._in_memory + values.nbytes <= MEMORY_BYTES:
            self._in_memory += values.nbytes
            return lambda start, stop: values[start:stop]
        offset, dtype = self._on_disk, values.dtype
        self._on_disk += values.nbytes
        self._file.seek(offset)
        self._file.write(np.ascontiguousarray(values).data)

        def read(start: int, stop: int) -> NDArray[Any]:
            self._file.seek(offset + start * dtype.itemsize)
            return np.frombuffer(self._file.read((stop - start) * dtype.itemsize), dtype)

        return read


@contextmanager
def open_spill() -> Iterator[Spill]:
    """The file has no name, so that even a killed run leaves nothing behind."""
    try:
        with tempfile.TemporaryFile(prefix="sirenscale-") as file:
            yield Spill(file)
    except OSError as error:
        raise RunError(
            f"Cannot set the catalogue's rows aside in {tempfile.gettempdir()}: "
            f"{error.strerror}. Set TMPDIR to a folder with more room."
        ) from error
