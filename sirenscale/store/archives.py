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
    """Gives the arrays of the file `key`, in order, and raises `Damaged` if it cannot.

    An error inside the `with` block counts as damage too, since the arrays were not as expected.
    """
    try:
        data = (root / key).read_bytes()
    except FileNotFoundError:
        raise Damaged(root, key, "is lost") from None
    try:
        # `read` tests each member's checksum first. np.load alone could parse a damaged header.
        with zipfile.ZipFile(io.BytesIO(data)) as members:
            yield [np.load(io.BytesIO(members.read(name))) for name in members.namelist()]
    except _UNREADABLE:
        raise Damaged(root, key) from None
