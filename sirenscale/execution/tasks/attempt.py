"""A task as a worker sees it: first the checks, then the work, and any error as a value."""

import hashlib
import socket
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.metadata import version
from pathlib import Path

from sirenscale.errors import InputError, RunError
from sirenscale.execution.tasks.task import run_task, workspace
from sirenscale.store import fingerprints
from sirenscale.store.files import StoreUnusable, Writer
from sirenscale.store.ledger import Outcome
from sirenscale.store.manifest import Manifest
from sirenscale.store.tiling import Index

#: An outcome; the error of a task that may be tried again; or one that ends the run.
Result = Outcome | str | RunError

_DECISIVE_PACKAGES = (
    "numerics", "physics", "universes", "simulation", "inference", "study", "store", "execution",
)  # fmt: skip


@cache
def own_release() -> str:
    """The version, and a hash of the source that decides what a task writes."""
    package, digest = Path(__file__).parents[2], hashlib.sha256()
    for part in _DECISIVE_PACKAGES:
        for file in sorted((package / part).rglob("*.py")):
            digest.update(file.read_bytes())
    return f"{version('sirenscale')} (source {digest.hexdigest()[:8]})"


@dataclass(frozen=True)
class Assignment:
    writer: Writer
    #: That of the driver, for workers that need not share its installation.
    release: str | None


def attempt(
    assignment: Assignment, index: Index, make_way: Callable[[], None] = lambda: None
) -> Result:
    if refused := refusal(assignment):
        return refused
    try:
        return run_task(assignment.writer, index, make_way)
    except StoreUnusable as error:
        return error
    except (InputError, RunError) as error:
        return str(error)
    except Exception as error:
        return f"{type(error).__name__}: {error}"


@lru_cache(maxsize=1)
def refusal(assignment: Assignment) -> RunError | None:
    """Why this process may not work on the run, if it may not."""
    reason = _objection(assignment)
    return RunError(f"A worker on {socket.gethostname()} is refused. {reason}") if reason else None


def _objection(assignment: Assignment) -> str | None:
    writer, wanted = assignment.writer, assignment.release
    if wanted and wanted != own_release():
        return f"It has SirenScale {own_release()}, and the driver {wanted}. Install the same."
    if not writer.is_current():
        return f"It cannot see {writer.root}. Put the store on a file system that all nodes share."
    try:
        stored = Manifest.read(writer.root)
        for name in fingerprints.changed(stored.campaign, stored.code, stored.built_in_models):
            return f"Its code of {name} differs from the driver's. Install the same, or restart it."
    except (InputError, RunError) as error:
        return str(error)
    return None


def forget() -> None:
    """Frees what this process kept of the last run."""
    workspace.cache_clear()
