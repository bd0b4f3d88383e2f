"""A folder for a survey's large arrays, which all the processes of a run share."""

import hashlib
import json
import mmap
import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
from cachetools import LRUCache
from numpy.lib.format import descr_to_dtype, dtype_to_descr
from numpy.typing import NDArray

from sirenscale.numerics.arrays import Ints
from sirenscale.store.files import unwritable
from sirenscale.surveys.scratch import Arrays, Kept

# Pages that have been read count towards a process's memory for as long as their file is mapped.
# So an array that is larger than the first of these is mapped afresh for each use, and the others
# stay mapped up to the second in all.
_LARGE_BYTES, _MAPPED_BYTES = 2**28, 3 * 2**29
_INDEX = "index.json"


class ScratchFolder:
    """A `Scratch` on disk. What one process has put here, the others only read."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        #: Each mapping holds a file open, so even a tiny one counts for a 128th of the capacity.
        self.mapped = LRUCache[Path, NDArray[Any]](
            _MAPPED_BYTES, lambda array: max(array.nbytes, _MAPPED_BYTES // 128)
        )

    def __call__(self, name: str, parts: Callable[[], Iterable[Arrays]]) -> Kept:
        own = self.folder / hashlib.sha256(name.encode()).hexdigest()[:32]
        if not own.is_dir():
            self._write(own, parts())
        return _KeptOnDisk(self, own)

    def _write(self, target: Path, parts: Iterable[Arrays]) -> None:
        """The folder appears whole, under its name, or not at all."""
        partial_folder = self.folder / uuid.uuid4().hex
        files: dict[str, IO[bytes]] = {}
        types: dict[str, np.dtype[Any]] = {}
        try:
            partial_folder.mkdir()
            with ExitStack() as stack:
                for part in parts:
                    for key, values in part.items():
                        if key not in files:
                            file = (partial_folder / str(len(files))).open("wb")
                            files[key], types[key] = stack.enter_context(file), values.dtype
                        files[key].write(np.ascontiguousarray(values, types[key]).data)
            index = {key: dtype_to_descr(each) for key, each in types.items()}
            (partial_folder / _INDEX).write_text(json.dumps(index))
            partial_folder.rename(target)
        except OSError as error:
            if not target.is_dir():  # Otherwise another process was quicker to make the same.
                raise unwritable(self.folder, error) from None
        finally:
            shutil.rmtree(partial_folder, ignore_errors=True)


class _KeptOnDisk(Kept):
    def __init__(self, scratch: ScratchFolder, folder: Path) -> None:
        self._scratch, index = scratch, json.loads((folder / _INDEX).read_text())
        self._files = {key: folder / str(number) for number, key in enumerate(index)}
        self._types = {key: descr_to_dtype(each) for key, each in index.items()}
        self._is_large = {
            key: file.stat().st_size > _LARGE_BYTES for key, file in self._files.items()
        }

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)

    def __getitem__(self, key: str) -> NDArray[Any]:
        file, mapped = self._files[key], self._scratch.mapped
        if self._is_large[key]:
            return _map(file, self._types[key])
        if file not in mapped:
            mapped[file] = _map(file, self._types[key])
        return mapped[file]

    def take(self, key: str, starts: Ints, length: int) -> NDArray[Any]:
        if not self._is_large[key]:
            return self[key].take(np.add.outer(starts, np.arange(length)))
        size = self._types[key].itemsize
        with self._files[key].open("rb", buffering=0) as file:
            read = partial(os.pread, file.fileno(), length * size)
            data = bytearray().join(map(read, (starts * size).tolist()))
        return np.frombuffer(data, self._types[key]).reshape(-1, length)


def _map(path: Path, dtype: np.dtype[Any]) -> NDArray[Any]:
    if not path.stat().st_size:  # An empty file cannot be mapped.
        return np.empty(0, dtype)
    with path.open("rb") as file:
        # A private mapping counts as writable, so numba needs no second version of a kernel.
        return np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY), dtype)
