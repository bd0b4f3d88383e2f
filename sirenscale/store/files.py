"""Writing to a store: one driver at a time, and each file whole or not at all."""

import errno
import fcntl
import os
import shlex
import shutil
import uuid
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from sirenscale.errors import InputError, RunError

#: The group that holds all that is not part of the cube.
PRIVATE = "_sirenscale"

_FULL = (errno.ENOSPC, errno.EDQUOT)


class StoreUnusable(RunError):
    """No task can write, so the run stops."""


class Damaged(RunError):
    """The file `key` of a store is not as it was written."""

    def __init__(self, root: Path, key: str, what: str = "is damaged") -> None:
        super().__init__(root, key, what)
        self.root, self.key, self.what = root, key, what

    def __str__(self) -> str:
        repair = shlex.join(["sirenscale", "verify", "--repair", str(self.root)])
        return f"{self.root / self.key} {self.what}. Run `{repair}`, then the study again."


def unwritable(root: Path, error: OSError) -> StoreUnusable:
    fix = "Free some space" if error.errno in _FULL else "Put that right"
    return StoreUnusable(f"{root}: {error.strerror}. {fix} and run again; nothing is lost.")


def local_path(store: str | os.PathLike[str]) -> Path:
    if "://" in os.fspath(store):
        raise InputError(
            f"{store}: a store must be a local path, as only those have atomic writes."
        )
    return Path(store).expanduser().resolve()


@dataclass(frozen=True)
class Writer:
    """Writes files by way of a folder that belongs to one run.

    The next run removes that folder. This clears what a kill left half written, and it locks out
    workers that outlive their driver, since they can no longer rename anything into the store.
    """

    root: Path
    run: str

    @property
    def staging(self) -> Path:
        return self.root / PRIVATE / "staging" / self.run

    def is_current(self) -> bool:
        return os.access(self.staging, os.W_OK)

    def write(self, key: str, data: bytes | memoryview) -> None:
        target, partial = self.root / key, self.staging / uuid.uuid4().hex
        try:
            with partial.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            target.parent.mkdir(parents=True, exist_ok=True)
            partial.replace(target)
        except OSError as error:
            with suppress(OSError):
                partial.unlink()
            if not self.staging.is_dir():
                raise StoreUnusable(
                    f"{self.root}: the store is gone, or another run took it over."
                ) from None
            raise unwritable(self.root, error) from None

    def write_all(self, files: Mapping[str, Callable[[], bytes]]) -> None:
        """Side by side, since a file system syncs many small files in the time of one."""
        pool = ThreadPoolExecutor(8)
        try:
            list(pool.map(lambda key: self.write(key, files[key]()), files))
        finally:
            pool.shutdown(cancel_futures=True)

    def sync(self, *folders: str) -> None:
        """Makes earlier writes to these folders survive a power cut."""
        for folder in folders:
            descriptor = os.open(self.root / folder, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            except OSError as error:
                raise unwritable(self.root, error) from None
            finally:
                os.close(descriptor)


def require_ours(root: Path) -> None:
    """Refuses a path that is neither a SirenScale store, nor an empty folder, nor free."""
    if root.exists() and not (root / PRIVATE).is_dir() and (root.is_file() or any(root.iterdir())):
        raise InputError(
            f"{root} exists and is not a SirenScale store. Choose another path with -o."
        )


@contextmanager
def exclusive(root: Path) -> Iterator[Writer]:
    """The right to write. The system releases the lock when the process ends, however it ends."""
    require_ours(root)
    writer = Writer(root, uuid.uuid4().hex)
    with ExitStack() as stack:
        try:
            writer.staging.parent.mkdir(parents=True, exist_ok=True)
            # Only flock tells the threads of a process apart, and only lockf reaches other nodes
            # on every shared file system.
            for lock in (fcntl.flock, fcntl.lockf):
                file = stack.enter_context((root / PRIVATE / lock.__name__).open("a"))
                lock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            for stale in list(writer.staging.parent.iterdir()):
                # Renaming shuts a live writer out at once, which emptying the folder does not.
                shutil.rmtree(stale.rename(stale.with_name(uuid.uuid4().hex)), ignore_errors=True)
            writer.staging.mkdir()
        except BlockingIOError:
            raise InputError(f"{root} is in use by another run. Wait for it, or stop it.") from None
        except OSError as error:
            if error.errno in _FULL:
                raise unwritable(root, error) from None
            raise InputError(
                f"{root} cannot be written or locked: {error.strerror}. Choose another path."
            ) from None
        stack.callback(shutil.rmtree, writer.staging, ignore_errors=True)
        yield writer
