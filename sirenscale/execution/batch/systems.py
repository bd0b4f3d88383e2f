"""What dask-jobqueue does not know of each batch system: its queue, and its way to write times."""

import getpass
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal
from unittest import mock

import distributed  # noqa: F401  # the slow part of the next import, which keeps the patch brief

# Importing dask-jobqueue sets a signal handler. Off the main thread that raises, and on it Ctrl-C
# would exit at once, with status 0.
with mock.patch("signal.signal"):
    from dask_jobqueue.htcondor import HTCondorJob
    from dask_jobqueue.pbs import PBSJob
    from dask_jobqueue.slurm import SLURMJob

State = Literal["waiting", "running", "held", "ended"]
#: The state of each job, and any reason for it, by the job's id.
Listed = dict[str, tuple[State, str]]

_SECONDS = {"D": 86_400, "H": 3_600, "M": 60, "S": 1}


@dataclass(frozen=True)
class System:
    job_class: Any
    #: The command that lists the user's jobs.
    listing: Callable[[], list[str]]
    #: Finds a job's id, its state and any reason for that in a line of the listing.
    row: str
    #: Any other state counts as running.
    states: dict[str, State]
    #: Options of the submit command that keep the system's own words about a job by its log.
    log_options: Callable[[Path], list[str]]
    #: The forms of a walltime, in days (D), hours (H), minutes (M) and seconds (S).
    walltimes: tuple[str, ...]

    def jobs(self, listing: str) -> Listed:
        rows = re.findall(self.row, listing, re.MULTILINE)
        return {job: (self.states.get(state, "running"), reason) for job, state, reason in rows}

    def seconds(self, walltime: str) -> int | None:
        """None for what is no length of time, such as UNLIMITED."""
        for form in self.walltimes:
            pattern = "".join(rf"(?P<{c}>\d+)" if c in _SECONDS else c for c in form)
            if found := re.fullmatch(pattern, walltime):
                return sum(int(n) * _SECONDS[unit] for unit, n in found.groupdict().items())
        return None


SYSTEMS = {
    "slurm": System(
        SLURMJob,
        listing=lambda: ["squeue", "--me", "--all", "--noheader", "--format=%i %t %r"],
        row=r"^(\d+) (\w+) (.*)$",
        states={"PD": "waiting", "CF": "waiting", "CG": "ended"},
        log_options=lambda log: [f"--output={str(log).replace('%', '%%')}", "--open-mode=append"],
        walltimes=("M", "M:S", "H:M:S", "D-H", "D-H:M", "D-H:M:S"),
    ),
    "htcondor": System(
        HTCondorJob,
        listing=lambda: ["condor_q", "-autoformat:j", "JobStatus", 'HoldReason ?: ""'],
        row=r"^(\d+\.\d+) (\d) ?(.*)$",
        states={"1": "waiting", "3": "ended", "4": "ended", "5": "held"},
        log_options=lambda log: [],
        walltimes=("H:M:S",),
    ),
    "pbs": System(
        PBSJob,
        listing=lambda: ["qstat", "-u", getpass.getuser()],
        row=r"^(\d+)\S* .* ([A-Z]) +\S+ *()$",
        states={
            "Q": "waiting",
            "W": "waiting",
            "H": "held",
            "E": "ended",
            "C": "ended",
            "F": "ended",
        },
        log_options=lambda log: ["-j", "oe", "-o", f"{log}.pbs"],
        walltimes=("S", "M:S", "H:M:S"),
    ),
}
