"""A folder for a survey's large arrays, which all the processes of a run share."""

import hashlib
import json
import mmap
import shutil
import uuid
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr
from numpy.typing import NDArray

from sirenscale.store.files import unwritable
from sirenscale.surveys.scratch import Arrays, Kept

# Pages that have been read count towards a process's memory for as long as their file is mapped.
# So arrays that are larger than this in all are mapped afresh for each use.
_STAY_MAPPED_BYTES = 2**28
_INDEX = "index.json"


@dataclass(frozen=True)
class ScratchFolder:
    """A `Scratch` on disk. What one process has put here, the others only read."""

    folder: Path

    def __call__(self, name: str, parts: Callable[[], Iterable[Arrays]]) -> Kept:
        own = self.folder / hashlib.sha256(name.encode()).hexdigest()[:32]
        if not own.is_dir():
            self._write(own, parts())
        types = {
            key: descr_to_dtype(each)
            for key, each in json.loads((own / _INDEX).read_text()).items()
        }
        arrays = partial(self._mapped, own.name, types)
        size = sum(file.stat().st_size for file in own.iterdir())
        return arrays if size > _STAY_MAPPED_BYTES else cache(arrays)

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

    def _mapped(self, name: str, types: dict[str, np.dtype[Any]]) -> Arrays:
        return {
            key: _map(self.folder / name / str(number), dtype)
            for number, (key, dtype) in enumerate(types.items())
        }


def _map(path: Path, dtype: np.dtype[Any]) -> NDArray[Any]:
    if not path.stat().st_size:  # An empty file cannot be mapped.
        return np.empty(0, dtype)
    with path.open("rb") as file:
        # A private mapping counts as writable, so numba needs no second version of a kernel.
        return np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY), dtype)
