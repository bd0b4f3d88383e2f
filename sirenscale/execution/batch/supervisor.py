"""Keeping the wanted number of jobs in the queue, and giving up when no work will get done.

dask-jobqueue's own clusters cannot do this: they never replace a job that has ended, and they wait
for ever on one that is rejected or crashes.
"""

import shlex
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from threading import Event
from time import monotonic, sleep

from sirenscale.errors import RunError
from sirenscale.execution.batch.submitted import Job, SubmittedJobs
from sirenscale.execution.batch.systems.base import NoAnswer, Rejected

#: The shortest and the longest pause between two rounds, in seconds. A round asks for the queue
#: and submits what is missing. The pause grows, since all users of a cluster share its controller.
_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 15.0
#: How long to keep trying when the batch system does not answer. A restart takes a few minutes.
_OUTAGE_SECONDS = 15 * 60
#: The run stops after this many rounds in a row in which a job failed. One or two may be bad luck.
_MAX_FAILED_ROUNDS = 3
#: It also stops when all jobs have been replaced this many times without a task being finished.
_MAX_IDLE_ROUNDS = 5


class Supervisor:
    """Keeps `wanted` jobs submitted. It tells the user how they are doing by calling `note`."""

    def __init__(self, submitted: SubmittedJobs, wanted: int, note: Callable[[str], None]) -> None:
        self._submitted, self._wanted, self._note = submitted, wanted, note
        #: The number of workers that each job has now, by the job's name.
        self._workers = Counter[str]()
        #: The names of the jobs that have ever had a worker.
        self._started: set[str] = set()
        #: The rounds with a failure since a job last started a worker, and the latest failure.
        self._failed_rounds, self._failure = 0, ""
        #: The jobs whose workers have come and gone since a task last ended.
        self._idle_jobs = 0
        #: When the batch system stopped answering, if it has.
        self._outage_began: float | None = None
        self.stop = Event()

    def observe(self, workers: Counter[str], task_ended: bool) -> None:
        """Takes the driver's news: the workers of each job, and whether any task has ended."""
        if not self._started.issuperset(workers):
            self._started.update(workers)
            self._failed_rounds, self._failure = 0, ""
        self._workers = workers
        if task_ended:
            self._idle_jobs = 0

    def keep_jobs(self) -> None:
        """Goes on until `stop` is set. Raises `RunError` if it is clear that no work gets done."""
        pauses, due, before = _pauses(), 0.0, 0
        while not self.stop.is_set():
            workers = self._workers.total()
            if workers != before:
                before, pauses = workers, _pauses()
                due = min(due, monotonic() + _FIRST_PAUSE)
            if workers >= self._wanted * self._submitted.template.processes:
                self._outage_began = None
                self._note(f"{workers:,} worker{'s' * (workers != 1)}")
            elif monotonic() >= due:
                self._round()
                due = monotonic() + next(pauses)
            self.stop.wait(_FIRST_PAUSE / 5)

    def cancel_jobs(self) -> None:
        """Cancels all jobs, and waits out an outage. Raises `RunError` if some may be left."""
        deadline = monotonic() + _OUTAGE_SECONDS
        for pause in _pauses():
            try:
                return self._submitted.cancel_all()
            except NoAnswer as error:
                if monotonic() > deadline:
                    commands = self._submitted.template.system.cancel_commands(self._submitted.ids)
                    raise RunError(
                        f"The jobs could not be cancelled ({error}). Check the queue"
                        + "".join(f", and run `{shlex.join(command)}`" for command in commands)
                        + "."
                    ) from None
                self._note(
                    f"The jobs cannot be cancelled yet ({error}). Trying again; "
                    "Ctrl-C leaves that to a process in the background"
                )
            sleep(pause)

    def _round(self) -> None:
        """Compares our jobs with the queue, and replaces those that are of no more use."""
        try:
            if self._submitted.jobs:
                self._submitted.refresh(with_workers=self._workers)
                self._drop_finished_jobs()
            self._submit_missing_jobs()
        except NoAnswer as error:
            self._outage_began = self._outage_began or monotonic()
            if monotonic() - self._outage_began > _OUTAGE_SECONDS and not self._workers:
                raise RunError(
                    f"The batch system has not answered for {_OUTAGE_SECONDS // 60} minutes "
                    f"({error}). Run again when it is back."
                ) from None
            self._note(f"The batch system does not answer ({error}). Trying again")
            return
        if all(job.id for job in self._submitted.jobs.values()):
            self._outage_began = None
        self._note(self._describe_jobs())

    def _drop_finished_jobs(self) -> None:
        jobs = self._submitted.jobs.values()
        finished = [job for job in jobs if job.state not in ("waiting", "running")]
        self._submitted.cancel(finished)
        failures = []
        for job in finished:
            if job.state == "held":
                failures.append(f"Job {job.id} was put on hold: {job.reason}")
            elif job.name in self._started:
                self._idle_jobs += 1
            elif job.id:
                failures.append(self._explain_failure(job))
        if failures:
            self._fail(failures[-1])
        if self._idle_jobs >= _MAX_IDLE_ROUNDS * self._wanted:
            raise RunError(
                f"{self._idle_jobs} jobs in a row ended with no task finished. Raise the walltime."
            )

    def _submit_missing_jobs(self) -> None:
        try:
            while len(self._submitted.jobs) < self._wanted and not self.stop.is_set():
                self._submitted.submit()
        except Rejected as error:
            if not self._started:
                raise RunError(str(error)) from None
            self._fail(str(error))  # the same script has run before, so the queue may just be full

    def _fail(self, failure: str) -> None:
        """Counts a failed round. After too many the run stops, unless some workers are left."""
        self._failed_rounds += 1
        self._failure = failure
        if self._failed_rounds >= _MAX_FAILED_ROUNDS and not self._workers:
            raise RunError(failure)

    def _explain_failure(self, job: Job) -> str:
        how = "ended with" if job.state == "ended" else "is no longer listed, and had"
        log = self._submitted.template.log(job.name)
        return f"Job {job.id} {how} no worker. {_end_of_log(log)}"

    def _describe_jobs(self) -> str:
        jobs = self._submitted.jobs.values()
        waiting = [job for job in jobs if job.state == "waiting"]
        text = f"Jobs: {len(jobs) - len(waiting):,} running, {len(waiting):,} waiting"
        reasons = {job.reason if job.id else "submitted with no answer" for job in waiting}
        if reasons := reasons - {""}:
            text += f" ({', '.join(sorted(reasons))})"
        if self._failure:
            text += f". {' '.join(self._failure.split())}"
        return text


def _pauses() -> Iterator[float]:
    """Pauses that grow by a quarter each time, and so reach the longest after about a minute."""
    pause = _FIRST_PAUSE
    while True:
        yield pause
        pause = min(1.25 * pause, _LONGEST_PAUSE)


def _end_of_log(log: Path) -> str:
    """The last line of a job's log that is more than Dask's routine chatter."""
    if not log.exists():
        return f"It wrote no log: check that the nodes can see {log.parent}."
    lines = [line.strip() for line in log.read_text(errors="replace").splitlines()]
    telling = [line for line in lines if line and " - INFO - " not in line] or lines
    return f"From {log}:\n{telling[-1]}" if telling else f"Its log, {log}, is empty."
