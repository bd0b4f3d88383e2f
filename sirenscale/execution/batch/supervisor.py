"""Keeping the wanted number of jobs in the queue."""

import asyncio
import shlex
import subprocess
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from threading import Event
from time import monotonic
from typing import Any, cast

from distributed import Client, Security

from sirenscale.errors import RunError
from sirenscale.execution.batch.job_script import CERTIFICATE, KEY, JobTemplate
from sirenscale.execution.batch.systems import Listed
from sirenscale.execution.clusters.clients import private_client
from sirenscale.execution.clusters.dispatch import Watch
from sirenscale.store.files import Writer

#: The queue is asked only while workers are missing, and less often while nothing changes.
_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 15.0
#: The run stops after so many rounds of jobs in a row that bring no worker,
_MAX_FAILED_ROUNDS = 3
#: or whose workers finish no task.
_MAX_IDLE_ROUNDS = 5
_COMMAND_SECONDS = 60


@contextmanager
def batch_client(
    template: JobTemplate, jobs: int, writer: Writer, dashboard: bool, note: Callable[[str], None]
) -> Iterator[tuple[Client, Watch]]:
    """A client whose workers come from `jobs` jobs, and a watch that raises if none will work."""
    # The keys go with the run's staging folder, which the next run removes if this one cannot.
    folder = writer.staging / "keys"
    keys = _new_keys(folder)
    template.logs.mkdir(parents=True, exist_ok=True)
    # A worker holds only the task that it runs, so a job that is killed takes no other along.
    with (
        private_client(keys, template.scheduler_options, 1.0, dashboard) as (client, scheduler),
        ThreadPoolExecutor(1) as thread,
    ):
        supervisor = Supervisor(template, jobs, scheduler, folder, writer.run[:6], note)
        keeping = thread.submit(supervisor.keep)

        def watch(progressed: bool) -> None:
            if progressed:
                supervisor.idle_jobs = 0
            if keeping.done():
                keeping.result()

        try:
            yield client, watch
        finally:
            supervisor.stop.set()


def _new_keys(folder: Path) -> Security:
    """Saves the workers' part in `folder`, which only this user can open."""
    keys = Security.temporary()
    folder.mkdir(mode=0o700)
    for name, text in ((CERTIFICATE, keys.tls_worker_cert), (KEY, keys.tls_worker_key)):
        (folder / name).touch(mode=0o600)
        (folder / name).write_text(text)
    return cast(Security, keys)


class Supervisor:
    """Submits jobs, and replaces those that end. `note` is given their state in words.

    dask-jobqueue's own clusters never replace a job, and wait for ever on one that fails.
    """

    def __init__(
        self,
        template: JobTemplate,
        wanted: int,
        scheduler: Any,
        keys: Path,
        run: str,
        note: Callable[[str], None],
    ) -> None:
        self._template, self._wanted, self._scheduler = template, wanted, scheduler
        self._keys, self._note = keys, note
        self._names = (f"{run}.job{number}" for number in count())
        #: dask-jobqueue's jobs by name, while they are in the queue.
        self._jobs: dict[str, Any] = {}
        #: The names of the jobs that have brought a worker.
        self._joined: set[str] = set()
        #: The rounds with a failure since a job last brought a worker, and the latest failure.
        self._failed_rounds, self._failure = 0, ""
        #: The jobs whose workers came and went since a task last ended.
        self.idle_jobs = 0
        self.stop = Event()

    def keep(self) -> None:
        """Until `stop` is set, or it is clear that no work will get done. Then cancels all jobs."""
        pause, due, before = _FIRST_PAUSE, 0.0, None
        try:
            while not self.stop.is_set():
                workers = self._roll_call()
                if workers != before:
                    before = workers
                    pause = _FIRST_PAUSE
                    due = min(due, monotonic() + pause)
                if workers >= self._wanted * self._template.processes:
                    self._note(f"{workers:,} worker{'s' * (workers != 1)}")
                elif monotonic() >= due:
                    self._round()
                    due = monotonic() + pause
                    pause = min(1.25 * pause, _LONGEST_PAUSE)
                self.stop.wait(0.2)
        finally:
            self._cancel(list(self._jobs.values()))

    def _roll_call(self) -> int:
        """Counts the workers. A job that has brought its first one clears all failures."""
        workers = list(self._scheduler.workers.values())  # which another thread changes
        jobs = {str(worker.name).partition("-")[0] for worker in workers}
        if not jobs <= self._joined:
            self._joined |= jobs
            self._failed_rounds, self._failure = 0, ""
        return len(workers)

    def _round(self) -> None:
        """Compares the jobs with the queue, and submits those that are missing."""
        try:
            listing = _call(self._template.system.listing()) if self._jobs else ""
        except RunError as error:  # batch systems are down at times, and their jobs go on
            self._note(str(error))
            return
        listed = self._template.system.jobs(listing)
        self._forget_ended(listed)
        self._top_up()
        self._note(self._describe(listed))

    def _forget_ended(self, listed: Listed) -> None:
        self._roll_call()
        failure = ""
        for name, job in list(self._jobs.items()):
            state, reason = listed.get(job.job_id, ("ended", ""))
            if state in ("waiting", "running"):
                continue
            del self._jobs[name]
            if state == "held":
                self._cancel([job])
                failure = f"Job {job.job_id} was put on hold. {reason}"
            elif name in self._joined:
                self.idle_jobs += 1
            else:
                failure = f"Job {job.job_id} ended with no worker. {self._last_words(name)}"
        if failure:
            self._fail(failure)
        if self.idle_jobs >= _MAX_IDLE_ROUNDS * self._wanted:
            raise RunError(
                f"{self.idle_jobs} jobs in a row ended with no task finished. Raise the walltime."
            )

    def _top_up(self) -> None:
        while len(self._jobs) < self._wanted and not self.stop.is_set():
            if rejection := self._submit():
                # A queue that has run our jobs before may only be busy.
                self._fail(rejection, rounds=1 if self._joined else _MAX_FAILED_ROUNDS)
                return

    def _fail(self, failure: str, rounds: int = 1) -> None:
        """Raises once too many rounds have failed, unless some workers are still there."""
        self._failed_rounds += rounds
        self._failure = failure
        if self._failed_rounds >= _MAX_FAILED_ROUNDS and not self._roll_call():
            raise RunError(failure)

    def _describe(self, listed: Listed) -> str:
        # A job that is not listed was submitted a moment ago.
        states = [listed.get(job.job_id, ("waiting", "")) for job in self._jobs.values()]
        waiting = [reason for state, reason in states if state == "waiting"]
        text = f"Jobs: {len(states) - len(waiting):,} running, {len(waiting):,} waiting"
        if reasons := set(waiting) - {"", "None"}:
            text += f" ({', '.join(sorted(reasons))})"
        if self._failure:
            text += f". {' '.join(self._failure.split())}"
        return text

    def _last_words(self, name: str) -> str:
        log = self._template.log(name)
        if not log.exists():
            return f"It wrote no log: check that the nodes can see {log.parent}."
        lines = [line.strip() for line in log.read_text(errors="replace").splitlines()]
        telling = [line for line in lines if line and " - INFO - " not in line] or lines
        return f"From {log}:\n{telling[-1]}" if telling else f"Its log, {log}, is empty."

    def _submit(self) -> str:
        """The batch system's words, if it refuses."""
        job = self._template.job(self._scheduler.address, self._keys, next(self._names))
        try:
            asyncio.run(job.start())
        except FileNotFoundError as error:
            return f"There is no {error.filename} here. Run this on a node that can submit jobs."
        except (RuntimeError, ValueError) as error:
            return "The job was rejected: " + " ".join(str(error).split("stderr:")[-1].split())
        self._jobs[job.name] = job
        return ""

    def _cancel(self, jobs: list[Any]) -> None:
        if jobs:
            with suppress(RunError):  # some may have ended already
                _call([*shlex.split(jobs[0].cancel_command), *(job.job_id for job in jobs)])


def _call(command: list[str]) -> str:
    try:
        done = subprocess.run(
            command,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_COMMAND_SECONDS,
            start_new_session=True,  # a second Ctrl-C must not stop the cancelling
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise RunError(f"{command[0]} failed: {error}") from None
    if done.returncode:
        raise RunError(f"{command[0]} failed: {' '.join(done.stderr.split())}")
    return done.stdout
