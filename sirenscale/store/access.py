"""Zarr's view of a store: chunks are checked as they are read, and synced as they are written."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import google_crc32c
import zarr
from zarr.abc.buffer import Buffer, BufferPrototype
from zarr.abc.store import ByteRequest
from zarr.storage import LocalStore

from sirenscale.store.files import Damaged, Writer


class CheckedStore(LocalStore):
    """Zarr's own check does not name the file, and it reads a lost chunk of labels as zeros.

    The arrays named in `complete` have all their chunks from the start.
    """

    def __init__(self, root: Path, complete: Collection[str] = (), read_only: bool = True) -> None:
        super().__init__(root, read_only=read_only)
        self._complete = complete
        self._is_open = True  # opening would make the folder again if it has been moved

    async def get(
        self,
        key: str,
        prototype: BufferPrototype | None = None,
        byte_range: ByteRequest | None = None,
    ) -> Buffer | None:
        found = await super().get(key, prototype, byte_range)
        array, _, name = key.partition("/")
        if not name.startswith("c") or byte_range:
            return found
        if found is None:
            if array in self._complete:
                raise Damaged(self.root, key, "is lost")
            return None
        data = found.as_numpy_array()
        body, stored = data[:-4], int.from_bytes(data[-4:].tobytes(), "little")
        if not len(body) or google_crc32c.value(body) != stored:
            raise Damaged(self.root, key)
        return found


class DurableStore(CheckedStore):
    """Zarr's own store neither syncs its files nor knows whose run it is."""

    def __init__(self, writer: Writer) -> None:
        super().__init__(writer.root, read_only=False)
        self._writer = writer

    async def set(self, key: str, value: Buffer) -> None:
        self.set_sync(key, value)

    def set_sync(self, key: str, value: Buffer) -> None:
        """Zarr's synchronous codec pipeline calls this one directly."""
        self._writer.write(key, value.as_numpy_array().data)


def open_array(writer: Writer, name: str) -> zarr.Array[Any]:
    array = zarr.open_array(DurableStore(writer), path=name, mode="r+", zarr_format=3)
    # Otherwise Zarr compares every chunk with NaN, and leaves out those that are.
    return array.with_config({"write_empty_chunks": True})
