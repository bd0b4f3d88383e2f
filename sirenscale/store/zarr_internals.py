"""All that relies on how Zarr works inside, beyond the interface that it promises to keep.

tests/store/test_zarr_internals.py has a test for each assumption, so that a new release of Zarr
that breaks one says which.
"""

import re
import warnings
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

import google_crc32c
import zarr
from zarr.abc.buffer import Buffer, BufferPrototype
from zarr.abc.store import ByteRequest
from zarr.storage import LocalStore, MemoryStore, StorePath

from sirenscale.store.files import Damaged, Writer

_CHUNK_NAME = re.compile(r"c(\.\d+)+")


def chunk_name(index: Sequence[int]) -> str:
    """The name that Zarr gives to the file of a chunk of numbers, such as c.3.0.7."""
    return ".".join(["c", *map(str, index)])


def chunk_index(name: str) -> tuple[int, ...]:
    return tuple(map(int, name.split(".")[1:]))


def chunk_files(folder: Path) -> list[Path]:
    """The chunks that an array of numbers has on disk."""
    return [file for file in folder.glob("c.*") if _CHUNK_NAME.fullmatch(file.name)]


class CheckedStore(LocalStore):
    """A store for reading, which names any file that is damaged or lost.

    Zarr's own test of the checksum does not name the file, and Zarr reads a lost chunk of labels
    as zeros. The arrays named in `complete` must have all their chunks. `after_read` may raise an
    error to reject what was just read.
    """

    def __init__(
        self,
        root: Path,
        complete: Collection[str] = (),
        read_only: bool = True,
        after_read: Callable[[], None] | None = None,
    ) -> None:
        super().__init__(root, read_only=read_only)
        self._complete, self._after_read = complete, after_read
        self._is_open = True  # opening would make the folder again if it has been moved

    async def get(
        self,
        key: str,
        prototype: BufferPrototype | None = None,
        byte_range: ByteRequest | None = None,
    ) -> Buffer | None:
        found = await super().get(key, prototype, byte_range)
        if self._after_read:
            self._after_read()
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


class _DurableStore(CheckedStore):
    """A store that writes through a `Writer`, which syncs each file and shuts out an old run."""

    def __init__(self, writer: Writer) -> None:
        super().__init__(writer.root, read_only=False)
        self._writer = writer

    async def set(self, key: str, value: Buffer) -> None:
        self.set_sync(key, value)

    def set_sync(self, key: str, value: Buffer) -> None:
        """Zarr's synchronous codec pipeline calls this one directly."""
        self._writer.write(key, value.as_numpy_array().data)


def open_array(writer: Writer, name: str) -> zarr.Array[Any]:
    """An array of the store, for reading and writing."""
    array = zarr.open_array(_DurableStore(writer), path=name, mode="r+", zarr_format=3)
    # Otherwise Zarr compares every chunk with NaN, and leaves out those that are.
    return array.with_config({"write_empty_chunks": True})


def described_array(store: CheckedStore, name: str, metadata: dict[str, Any]) -> zarr.Array[Any]:
    """An array as `metadata` describes it, whatever its own zarr.json says."""
    return zarr.Array.from_dict(StorePath(store, name), metadata)


def metadata_files(
    attributes: dict[str, Any], arrays: dict[str, dict[str, Any]]
) -> dict[str, bytes]:
    """Each zarr.json of a group, by its path. `arrays` has the arguments of `create_array`."""
    documents: dict[str, Buffer] = {}
    store = MemoryStore(documents)
    group = zarr.create_group(store, attributes=attributes)
    for name, arguments in arrays.items():
        group.create_array(name, **arguments)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Consolidated metadata is currently not part")
        zarr.consolidate_metadata(store)
    return {key: document.to_bytes() for key, document in documents.items()}
