"""One try at a task on a worker.

The worker first checks that it has the driver's code and can see the store. Any error is returned
and not raised, so that the driver alone decides whether to try again.
"""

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

#: What a try gives: its outcome, the text of an error that is worth another try, or an error that
#: ends the run.
Result = Outcome | str | RunError

_DECISIVE_PACKAGES = (
    "numerics", "physics", "universes", "simulation", "inference", "study", "store", "execution",
    "pipelines",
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
    """What the driver tells each worker about the run."""

    writer: Writer
    #: The driver's `own_release`, or None where the workers are sure to share its installation.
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
