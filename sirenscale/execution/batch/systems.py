"""What dask-jobqueue does not know of each batch system: its queue, and its way to write times."""

import getpass
import re
import signal
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

State = Literal["waiting", "running", "held", "ended"]

# Importing dask-jobqueue makes Ctrl-C exit at once, with status 0.
_on_interrupt = signal.getsignal(signal.SIGINT)
from dask_jobqueue.htcondor import HTCondorJob  # noqa: E402
from dask_jobqueue.pbs import PBSJob  # noqa: E402
from dask_jobqueue.slurm import SLURMJob  # noqa: E402

signal.signal(signal.SIGINT, _on_interrupt)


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
    logging: Callable[[Path], list[str]]
    #: The seconds in each field of a walltime, by the walltime's separators.
    clock: dict[str, tuple[int, ...]]

    def jobs(self, listing: str) -> dict[str, tuple[State, str]]:
        rows = re.findall(self.row, listing, re.MULTILINE)
        return {job: (self.states.get(state, "running"), reason) for job, state, reason in rows}

    def seconds(self, walltime: str) -> int | None:
        """None for what is no length of time, such as UNLIMITED."""
        fields, units = re.split("[-:]", walltime), self.clock.get(re.sub(r"\d", "", walltime))
        if not units or not all(fields):
            return None
        return sum(int(field) * unit for field, unit in zip(fields, units, strict=True))


_DAY, _HOUR = 86_400, 3_600

SYSTEMS = {
    "slurm": System(
        SLURMJob,
        lambda: ["squeue", "--me", "--all", "--noheader", "--format=%i %t %r"],
        r"^(\d+) (\w+) (.*)$",
        {"PD": "waiting", "CF": "waiting", "CG": "ended"},
        lambda log: [f"--output={str(log).replace('%', '%%')}", "--open-mode=append"],
        {
            "": (60,),
            ":": (60, 1),
            "::": (_HOUR, 60, 1),
            "-": (_DAY, _HOUR),
            "-:": (_DAY, _HOUR, 60),
            "-::": (_DAY, _HOUR, 60, 1),
        },
    ),
    "htcondor": System(
        HTCondorJob,
        lambda: ["condor_q", "-autoformat:j", "JobStatus", 'HoldReason ?: ""'],
        r"^(\d+\.\d+) (\d) ?(.*)$",
        {"1": "waiting", "3": "ended", "4": "ended", "5": "held"},
        lambda log: [],
        {"::": (_HOUR, 60, 1)},
    ),
    "pbs": System(
        PBSJob,
        lambda: ["qstat", "-u", getpass.getuser()],
        r"^(\d+)\S* .* ([A-Z]) +\S+ *()$",
        {"Q": "waiting", "W": "waiting", "H": "held", "E": "ended", "C": "ended", "F": "ended"},
        lambda log: ["-j", "oe", "-o", f"{log}.pbs"],
        {"": (1,), ":": (60, 1), "::": (_HOUR, 60, 1)},
    ),
}
