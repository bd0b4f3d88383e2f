"""HTCondor. Its queue is kept by a daemon called the schedd, and a pool may have several."""

import re
import shlex
from collections.abc import Collection
from itertools import pairwise
from pathlib import Path

from dask_jobqueue.htcondor import HTCondorJob

from sirenscale.execution.batch.systems.base import BatchSystem, ListedJob, State

#: By the number in the attribute JobStatus. Any other number means running.
_STATES: dict[str, State] = {"1": "waiting", "3": "ended", "4": "ended", "5": "held"}
#: The HoldReasonCode of a job that is held only while `condor_submit -spool` sends its files.
_SPOOLING = "16"
#: The attribute that we give each job, with the name of its script.
_LABEL = "SirenScaleScript"


class HTCondor(BatchSystem):
    job_class = HTCondorJob
    walltime_formats = ("H:M:S",)
    # `condor_q` asks the schedd itself, and that drops a job as soon as it ends.
    listing_delay = 0
    unreachable = r"can't find address|failed to connect"
    timed_out = r"timed out|timeout|CEDAR|SECMAN"
    already_gone = r"Job \S+ (not found|already marked for removal)"

    def listing(self, ids: Collection[str]) -> dict[str, ListedJob]:
        columns = ["JobStatus", "HoldReasonCode", _LABEL, 'HoldReason ?: ""']
        ours = ["-constraint", f"isString({_LABEL})"]
        rows = self._ask(["condor_q", *self._schedd(), *ours, "-autoformat:j", *columns])
        jobs = {}
        for job_id, status, hold, label, reason in re.findall(
            r"(?m)^(\d+\.\d+) (\d) (\S+) (\S+) ?(.*)", rows
        ):
            spooling = (status, hold) == ("5", _SPOOLING)
            state = "waiting" if spooling else _STATES.get(status, "running")
            jobs[job_id] = ListedJob(state, reason, label)
        return jobs

    def cancel_commands(self, ids: Collection[str]) -> list[list[str]]:
        command = shlex.split(self._job.cancel_command)
        schedd = [] if "-name" in command else self._schedd()
        return [[*command, *schedd, *ids]] if ids else []

    def _submit_options(self, script: Path, log: Path) -> list[str]:
        return ["-append", f'MY.{_LABEL} = "{script.name}"']

    def _job_id(self, output: str) -> str | None:
        found = re.search(r"submitted to cluster (\d+)|^(\d+)\.0 - ", output)
        return f"{found[1] or found[2]}.0" if found else None

    def _schedd(self) -> list[str]:
        """The options that lead to the schedd which `submit-command-extra` names, if any."""
        options = []
        for option, value in pairwise(shlex.split(self._job.submit_command)):
            if re.fullmatch("--?(n|name|r|remote)", option):
                options += ["-name", value]
            elif re.fullmatch("--?(p|pool)", option):
                options += ["-pool", value]
        return options
