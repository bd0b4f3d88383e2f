"""The record of the jobs that we have submitted.

A job stays in the record until the batch system has accepted its cancellation, even if the job
seems to have ended. Only then may another take its place. So whatever a listing leaves out, we
never hold more jobs than were asked for, and we forget none.
"""

import re
import tempfile
from collections.abc import Collection
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from time import monotonic

from sirenscale.execution.batch.job_script import JobTemplate
from sirenscale.execution.batch.systems.base import NoAnswer, Rejected, State, Unreachable


@dataclass
class Job:
    """What we know of one job."""

    #: Our name for it, which its script, its log and its workers carry.
    name: str
    #: When it was last known to exist, on the clock `time.monotonic`.
    last_seen: float
    #: The batch system's name for it. This is None while its submission has had no answer.
    id: str | None = None
    #: None means that it has been missing from the listing for too long.
    state: State | None = "waiting"
    reason: str = ""


class SubmittedJobs:
    """The jobs of the run `run`. Their workers join the scheduler at `address`, using `keys`."""

    def __init__(self, template: JobTemplate, address: str, keys: Path, run: str) -> None:
        self.template, self._address, self._keys = template, address, keys
        self._prefix, self._numbers = f"{run}.job", count()
        self.jobs: dict[str, Job] = {}
        #: Whether any submission has gone unanswered, so that a job may exist without our knowing.
        self._in_doubt = False

    @property
    def ids(self) -> list[str]:
        return [job.id for job in self.jobs.values() if job.id]

    def submit(self) -> None:
        """Submits one more job. One that gets no answer is kept: it may be in the queue."""
        name = f"{self._prefix}{next(self._numbers)}"
        with tempfile.TemporaryDirectory(prefix="sirenscale-") as folder:
            script = Path(folder, f"{name}.sh")
            script.write_text(self.template.script_for(self._address, self._keys, name))
            job = self.jobs[name] = Job(name, monotonic())
            try:
                job.id = self.template.system.submit(script, self.template.log(name))
            except (Rejected, Unreachable):
                del self.jobs[name]
                raise
            except NoAnswer:
                self._in_doubt = True
                raise
            finally:
                job.last_seen = monotonic()

    def refresh(self, with_workers: Collection[str]) -> None:
        """Updates each job from a new listing. The jobs named in `with_workers` surely exist."""
        system = self.template.system
        listing, strays = system.listing(self.ids), []
        for job_id, listed in listing.items():
            if found := re.search(rf"({re.escape(self._prefix)}\d+)\.sh", listed.label):
                if job := self.jobs.get(found[1]):
                    job.id = job.id or job_id
                elif listed.state != "ended":
                    strays.append(job_id)  # it turned up after we had given up on it
        now = monotonic()
        for job in self.jobs.values():
            if job.id in listing:
                job.state, job.reason, _ = listing[job.id]
                job.last_seen = now
            elif job.name in with_workers:
                job.state, job.last_seen = "running", now
            elif now - job.last_seen >= system.listing_delay:
                job.state = None
        system.cancel(strays)

    def cancel(self, jobs: Collection[Job]) -> None:
        """Cancels these jobs and takes them out of the record. If that fails, they stay in it."""
        self.template.system.cancel([job.id for job in jobs if job.id])
        for job in jobs:
            del self.jobs[job.name]

    def cancel_all(self) -> None:
        """Raises `NoAnswer` while a job may be left. Call it again later, in that case."""
        if self._in_doubt:
            self.cancel([job for job in self.jobs.values() if job.id])
            self.refresh(with_workers=())
        self.cancel([job for job in self.jobs.values() if job.id or job.state is None])
        if self.jobs:
            raise NoAnswer("a submission timed out, and its job may yet appear")
