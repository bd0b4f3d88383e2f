"""What all batch systems have in common: running their commands, and telling failures apart.

dask-jobqueue can submit and cancel too. But it has no time limit, does not tell an outage from a
rejection, and takes a cancellation that failed for one that worked.
"""

import os
import re
import shlex
import subprocess
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Collection
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple

State = Literal["waiting", "running", "held", "ended"]

#: A command is ended after this long. Slurm's own limit is 10 s by default, and HTCondor's 20 s.
_COMMAND_SECONDS = 60
_SECONDS_PER_UNIT = {"D": 86_400, "H": 3_600, "M": 60, "S": 1}
#: Users set these for their own use of Slurm. They hide jobs from `squeue`, and make `scancel`
#: pass over a job without a word.
_FILTER_VARIABLES = ("SQUEUE_", "SCANCEL_")


class ListedJob(NamedTuple):
    """What the batch system's listing says of one job."""

    state: State
    #: Why the job waits or is held, in the system's words.
    reason: str
    #: Text that contains the name of the job's script. It identifies a job whose ID we never got.
    label: str


class Rejected(Exception):
    """The batch system will not take the job."""


class NoAnswer(Exception):
    """A command got no proper answer. It may or may not have had its effect."""


class Unreachable(NoAnswer):
    """A command did not get through to the batch system, and so had no effect."""


class BatchSystem(ABC):
    """One batch system. `job` is a dask-jobqueue job, and shows the user's settings."""

    #: dask-jobqueue's class for a job, which writes the script.
    job_class: ClassVar[Any]
    #: The ways to write a walltime, in days (D), hours (H), minutes (M) and seconds (S).
    walltime_formats: ClassVar[tuple[str, ...]]
    #: For how many seconds a listing may lack a job that exists. Some sites serve listings from a
    #: cache that is up to 60 s old.
    listing_delay: ClassVar[float] = 90

    #: Patterns of error messages. They mean that the system could not be reached; that it gave no
    #: answer in time; and that a job has already left the queue.
    unreachable: ClassVar[str]
    timed_out: ClassVar[str]
    already_gone: ClassVar[str]

    def __init__(self, job: Any) -> None:
        self._job = job

    @classmethod
    def seconds(cls, walltime: str) -> int | None:
        """The length of a walltime, or None if it is not a length, as with UNLIMITED."""
        for form in cls.walltime_formats:
            pattern = re.sub("[DHMS]", r"(?P<\g<0>>\\d+)", form)
            if found := re.fullmatch(pattern, walltime):
                parts = found.groupdict().items()
                return sum(int(number) * _SECONDS_PER_UNIT[unit] for unit, number in parts)
        return None

    def submit(self, script: Path, log: Path) -> str:
        """Submits a script, and returns the new job's ID."""
        options = self._submit_options(script, log)
        command = [*shlex.split(self._job.submit_command), *options, str(script)]
        try:
            done = _run(command)
        except FileNotFoundError:
            raise Rejected(
                f"There is no {command[0]} here. Run this on a node that can submit jobs."
            ) from None
        if done.returncode == 0 and (job_id := self._job_id(done.stdout)):
            return job_id
        words = _message(done)
        if done.returncode and re.search(self.unreachable, words, re.IGNORECASE):
            raise Unreachable(words)
        if done.returncode <= 0 or re.search(self.timed_out, words, re.IGNORECASE):
            raise NoAnswer(words)
        raise Rejected(f"The job was rejected: {words}")

    def cancel(self, ids: Collection[str]) -> None:
        """Cancels jobs, some of which may have ended already. Raises unless all are dealt with."""
        for command in self.cancel_commands(ids):
            self._ask(command)

    def cancel_commands(self, ids: Collection[str]) -> list[list[str]]:
        """The commands that cancel these jobs."""
        return [[*shlex.split(self._job.cancel_command), *ids]] if ids else []

    @abstractmethod
    def listing(self, ids: Collection[str]) -> dict[str, ListedJob]:
        """The user's jobs by their IDs. `ids` are our jobs, which may show where to look."""

    @abstractmethod
    def _submit_options(self, script: Path, log: Path) -> list[str]:
        """What we add to the command that submits `script`, whose output belongs in `log`."""

    @abstractmethod
    def _job_id(self, output: str) -> str | None:
        """The ID in the output of a submission, written as `listing` writes it."""

    def _ask(self, command: list[str]) -> str:
        """The output of a command that lists or cancels. A job that has gone is no error."""
        try:
            done = _run(command)
        except OSError as error:
            raise Unreachable(f"{command[0]}: {error.strerror}") from None
        errors = [line for line in done.stderr.splitlines() if line.strip()]
        harmless = errors and all(re.search(self.already_gone, line) for line in errors)
        if done.returncode and not harmless:
            # The error may be repeated for each of hundreds of jobs.
            raise NoAnswer(textwrap.shorten(_message(done), 200))
        return done.stdout + done.stderr


def _run(command: list[str]) -> subprocess.CompletedProcess[str]:
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(_FILTER_VARIABLES)
    }
    try:
        return subprocess.run(
            command,
            env=environment,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_COMMAND_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise NoAnswer(f"{command[0]} was still waiting after {_COMMAND_SECONDS} s") from None


def _message(done: subprocess.CompletedProcess[str]) -> str:
    """A failed command's own words, on one line."""
    text = (done.stderr or done.stdout).partition("Extra Info:")[0]  # HTCondor adds a page of it
    words = " ".join(text.split())
    return words or f"{done.args[0]} printed nothing, and its exit status was {done.returncode}"
