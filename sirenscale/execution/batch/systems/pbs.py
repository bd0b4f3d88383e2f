"""PBS Professional, OpenPBS and Torque. A job's ID is "NUMBER.SERVER"."""

import getpass
import re
from collections.abc import Collection
from pathlib import Path

from dask_jobqueue.pbs import PBSJob

from sirenscale.execution.batch.systems.base import BatchSystem, ListedJob, State

#: By the letter in the attribute job_state. Any other letter means running.
_STATES: dict[str, State] = {
    "Q": "waiting", "T": "waiting", "W": "waiting", "H": "held", "C": "ended", "F": "ended",
}  # fmt: skip
_ID = r"(?m)^\d+(?:\.\S+)?$"


class PBS(BatchSystem):
    job_class = PBSJob
    walltime_formats = ("S", "M:S", "H:M:S")
    unreachable = r"cannot connect|connection refused|server shutting down"
    timed_out = r"timed out|end of file|communication failure|protocol error"
    already_gone = r"Unknown Job Id|Job has finished|nonexistent job id|invalid for state of job"

    def listing(self, ids: Collection[str]) -> dict[str, ListedJob]:
        # Jobs are asked for by their IDs, which also finds one that was sent to another server.
        named = self._ask(["qselect", "-u", getpass.getuser(), "-N", self._job.job_name])
        if not (wanted := sorted({*ids, *re.findall(_ID, named)})):
            return {}
        text = self._ask(["qstat", "-f", *wanted]).replace("\n\t", "")  # it wraps long lines
        finished = re.findall(r"(\S+) Job has finished", text)
        jobs = dict.fromkeys(finished, ListedJob("ended", "", ""))
        for record in text.split("Job Id: ")[1:]:
            fields = dict(re.findall(r"(?m)^ +(\S+) = (.*)", record))
            state = _STATES.get(fields.get("job_state", ""), "running")
            reason, log = fields.get("comment", ""), fields.get("Output_Path", "")
            jobs[record.split()[0]] = ListedJob(state, reason, log)
        return jobs

    def _submit_options(self, script: Path, log: Path) -> list[str]:
        # PBS replaces its output file when the job ends, so that must not be the log itself.
        return ["-j", "oe", "-o", str(log.with_name(f"{script.name}.pbs"))]

    def _job_id(self, output: str) -> str | None:
        found = re.search(_ID, output)
        return found[0] if found else None
