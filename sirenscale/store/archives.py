"""Reading the .npz files that a store keeps beside its arrays."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sirenscale.store.files import Damaged

_UNREADABLE = (ValueError, KeyError, EOFError, RuntimeError, OSError, zipfile.BadZipFile)


@contextmanager
def archive(root: Path, key: str) -> Iterator[list[NDArray[Any]]]:
    """Its arrays, in order. If they are not what the block expects, that is damage too."""
    try:
        data = (root / key).read_bytes()
    except FileNotFoundError:
        raise Damaged(root, key, "is lost") from None
    try:
        # np.load would parse a header before its checksum, and skip that if it stops early.
        with zipfile.ZipFile(io.BytesIO(data)) as members:
            yield [np.load(io.BytesIO(members.read(name))) for name in members.namelist()]
    except _UNREADABLE:
        raise Damaged(root, key) from None
