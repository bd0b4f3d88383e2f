"""Writing safely to a store.

Only one run may write to a store at a time, and a file appears either whole or not at all.
"""

import errno
import fcntl
import os
import shlex
import shutil
import threading
import uuid
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from sirenscale.errors import InputError, RunError

#: The folder in a store for everything that is not part of the cube, such as progress and logs.
PRIVATE = "_sirenscale"

_FULL = (errno.ENOSPC, errno.EDQUOT)
#: How file systems answer when they have no way to sync a folder.
_CANNOT_SYNC = (errno.EINVAL, errno.EBADF, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP)
#: How a lock answers when another process holds it. POSIX allows both.
_LOCK_IS_TAKEN = (errno.EAGAIN, errno.EACCES)

#: One lock for each store that this process has written to, which keeps its threads apart.
_thread_locks: dict[Path, threading.Lock] = {}


class StoreUnusable(RunError):
    """The store cannot be written. Trying a task again would not help, so the run stops."""


class Damaged(RunError):
    """The file `key` of a store is not as it was written."""

    def __init__(self, root: Path, key: str, what: str = "is damaged") -> None:
        super().__init__(root, key, what)
        self.root, self.key, self.what = root, key, what

    def __str__(self) -> str:
        repair = shlex.join(["sirenscale", "verify", "--repair", str(self.root)])
        return f"{self.root / self.key} {self.what}. Run `{repair}`, then the study again."


def unwritable(root: Path, error: OSError) -> StoreUnusable:
    """Turns the error of a failed write into a message for the user."""
    fix = "Free some space" if error.errno in _FULL else "Put that right"
    return StoreUnusable(f"{root}: {error.strerror}. {fix} and run again; nothing is lost.")


def local_path(store: str | os.PathLike[str]) -> Path:
    """The store's absolute path. A URL is refused, since a kill could leave half a file there."""
    if "://" in os.fspath(store):
        raise InputError(
            f"{store}: a store must be a local path, as only those have atomic writes."
        )
    return Path(store).expanduser().resolve()


@dataclass(frozen=True)
class Writer:
    """Writes each file in the run's own staging folder, and then renames it into the store.

    The next run removes the staging folder. That clears away any half-written files. It also shuts
    out workers that have outlived their driver, since they have nowhere left to write.
    """

    root: Path
    #: A random name that tells this run from all others.
    run: str

    @property
    def staging(self) -> Path:
        return self.root / PRIVATE / "staging" / self.run

    def is_current(self) -> bool:
        """Whether this process can see the store, and no later run has taken it over."""
        return os.access(self.staging, os.W_OK)

    def write(self, key: str, data: bytes | memoryview) -> None:
        """Writes the file whose path within the store is `key`."""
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
        """Writes several files, each given as a function that returns its bytes.

        They are written in parallel, since a disk syncs several small files as fast as one.
        """
        pool = ThreadPoolExecutor(8)
        try:
            list(pool.map(lambda key: self.write(key, files[key]()), files))
        finally:
            pool.shutdown(cancel_futures=True)

    def sync(self, *folders: str) -> None:
        """Makes earlier writes to these folders survive a power cut, where that can be done."""
        for folder in folders:
            descriptor = os.open(self.root / folder, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            except OSError as error:
                if error.errno not in _CANNOT_SYNC:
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
    """Locks the store for one run, and gives that run's `Writer`."""
    require_ours(root)
    writer = Writer(root, uuid.uuid4().hex)
    with ExitStack() as stack:
        try:
            writer.staging.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(_locked(root))
            for stale in list(writer.staging.parent.iterdir()):
                # Renaming shuts a live writer out at once, which emptying the folder does not.
                shutil.rmtree(stale.rename(stale.with_name(uuid.uuid4().hex)), ignore_errors=True)
            writer.staging.mkdir()
        except OSError as error:
            if error.errno in _FULL:
                raise unwritable(root, error) from None
            raise InputError(
                f"{root} cannot be written or locked: {error.strerror}. Choose another path."
            ) from None
        stack.callback(shutil.rmtree, writer.staging, ignore_errors=True)
        yield writer


@contextmanager
def _locked(root: Path) -> Iterator[None]:
    """Takes every kind of lock that the file system offers, and needs at least one.

    Some cluster file systems have only `flock`, some only `lockf`, and on some only one of the two
    reaches other nodes. The operating system releases both when the process ends, however it ends.
    """
    in_use = InputError(f"{root} is in use by another run. Wait for it, or stop it.")
    # `lockf` does not keep the threads of one process apart, so that is done first.
    thread_lock = _thread_locks.setdefault(root.resolve(), threading.Lock())
    if not thread_lock.acquire(blocking=False):
        raise in_use
    with ExitStack() as stack:
        stack.callback(thread_lock.release)
        locks, unsupported = {"flock": fcntl.flock, "lockf": fcntl.lockf}, []
        for name, lock in locks.items():
            file = stack.enter_context((root / PRIVATE / name).open("a"))
            try:
                lock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError as error:
                if error.errno in _LOCK_IS_TAKEN:
                    raise in_use from None
                unsupported.append(error)
        if len(unsupported) == len(locks):
            raise unsupported[0]
        yield
