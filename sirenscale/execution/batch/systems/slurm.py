"""Slurm.

One Slurm may serve several clusters, each with its own job numbers. A job that was sent to a named
cluster has the ID "NUMBER;CLUSTER", as `sbatch --parsable` writes it.
"""

import os
import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from dask_jobqueue.slurm import SLURMJob

from sirenscale.execution.batch.systems.base import BatchSystem, ListedJob, State

#: The final states in `man squeue`. CG (completing) is not one: a requeued job passes through it.
_ENDED = {"BF", "CA", "CD", "DL", "F", "NF", "OOM", "PR", "TO"}
_WAITING = {"PD", "CF", "RF", "RQ"}
_HELD = {"RD", "RH", "SE"}


class Slurm(BatchSystem):
    job_class = SLURMJob
    walltime_formats = ("M", "M:S", "H:M:S", "D-H", "D-H:M", "D-H:M:S")
    unreachable = (
        r"connect failure|connection failure|connection refused|standby mode|can't be reached now"
        r"|unable to create job record|temporarily (unable|unavailable|disabled)"
    )
    timed_out = r"timed out|zero bytes|(send|receive|shutdown) failure|unexpected message"
    already_gone = r"Invalid job id|already completing or completed"

    def listing(self, ids: Collection[str]) -> dict[str, ListedJob]:
        # With --states=all, a job that has ended is still listed for some minutes.
        squeue = ["squeue", "--me", "--all", "--states=all", "--noheader", "--format=%i|%t|%r|%o"]
        jobs = {}
        for cluster in {*_by_cluster(ids), *self._requested_clusters()} or {""}:
            rows = self._ask([*squeue, *_cluster_option(cluster)])
            for number, code, reason, script in re.findall(r"(?m)^(\d+)\|(\w+)\|(.*?)\|(.*)", rows):
                reason = "" if reason == "None" else reason
                jobs[_id(number, cluster)] = ListedJob(_state(code, reason), reason, script)
        return jobs

    def cancel_commands(self, ids: Collection[str]) -> list[list[str]]:
        return [
            ["scancel", *_cluster_option(cluster), *numbers]
            for cluster, numbers in _by_cluster(ids).items()
        ]

    def _submit_options(self, script: Path, log: Path) -> list[str]:
        # Slurm's own words, as on reaching the walltime, go to the log too. It expands a single %.
        return [f"--output={str(log).replace('%', '%%')}", "--open-mode=append"]

    def _job_id(self, output: str) -> str | None:
        found = re.search(
            r"(?m)^(?:Submitted batch job )?(\d+)(?:(?: on cluster |;)(\S+))?$", output
        )
        return _id(*found.groups()) if found else None

    def _requested_clusters(self) -> set[str]:
        """The clusters that the user asks for. A job whose ID we never got may be on any."""
        lists = re.findall(r"\s(?:-M\s*|--clusters?[=\s]+)['\"]?([\w.,-]+)", self._job.job_header)
        lists += [os.environ.get(name, "") for name in ("SBATCH_CLUSTERS", "SLURM_CLUSTERS")]
        return set(",".join(lists).split(",")) - {"", "all"}


def _state(code: str, reason: str) -> State:
    if code in _ENDED:
        return "ended"
    # Most held jobs are PD, with a reason such as JobHeldUser or "launch failed requeued held".
    if code in _HELD or (code == "PD" and re.search("(?i)held|hold", reason)):
        return "held"
    return "waiting" if code in _WAITING else "running"


def _id(number: str, cluster: str | None) -> str:
    return f"{number};{cluster}" if cluster else number


def _by_cluster(ids: Collection[str]) -> dict[str, list[str]]:
    """The job numbers on each cluster. The default cluster has the empty name."""
    numbers = defaultdict(list)
    for job_id in ids:
        number, _, cluster = job_id.partition(";")
        numbers[cluster].append(number)
    return numbers


def _cluster_option(cluster: str) -> list[str]:
    return [f"--clusters={cluster}"] if cluster else []
