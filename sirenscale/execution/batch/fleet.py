"""Keeping the wanted number of jobs in the queue."""

import asyncio
import shlex
import subprocess
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from threading import Event
from time import monotonic
from typing import Any

from distributed import Client, Security

from sirenscale.errors import RunError
from sirenscale.execution.batch.jobs import CERTIFICATE, KEY, JobTemplate
from sirenscale.execution.dispatch import Watch
from sirenscale.execution.scheduler import private_client
from sirenscale.store.files import Writer

#: The queue is asked only while workers are missing, and less often while nothing changes.
_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 15.0
#: The rounds of jobs that may fail to bring a worker, or to finish a task, before the run stops.
_BARREN_ROUNDS, _FRUITLESS_ROUNDS = 3, 5
_COMMAND_SECONDS = 60


@contextmanager
def batch_client(
    template: JobTemplate, jobs: int, writer: Writer, dashboard: bool, note: Callable[[str], None]
) -> Iterator[tuple[Client, Watch]]:
    """The keys go with the run's staging folder, which the next run removes if this one cannot."""
    keys, folder = Security.temporary(), writer.staging / "keys"
    folder.mkdir(mode=0o700)
    for name, text in ((CERTIFICATE, keys.tls_worker_cert), (KEY, keys.tls_worker_key)):
        (folder / name).touch(mode=0o600)
        (folder / name).write_text(text)
    template.logs.mkdir(parents=True, exist_ok=True)
    # A worker holds only the task that it runs, so a job that is killed takes no other along.
    with (
        private_client(keys, template.scheduler_options, 1.0, dashboard) as (client, scheduler),
        ThreadPoolExecutor(1) as thread,
    ):
        fleet = Fleet(template, jobs, scheduler, folder, writer.run[:6], note)
        keeping = thread.submit(fleet.keep)

        def watch(progressed: bool) -> None:
            if progressed:
                fleet.fruitless = 0
            if keeping.done():
                keeping.result()

        try:
            yield client, watch
        finally:
            fleet.stop.set()


class Fleet:
    """dask-jobqueue's own clusters never replace a job, and wait for ever on one that fails."""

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
        self._jobs: dict[str, Any] = {}
        self._joined: set[str] = set()
        self._barren, self._trouble = 0, ""
        #: The jobs whose workers came and went since a task last ended.
        self.fruitless = 0
        self.stop = Event()

    def keep(self) -> None:
        """Until `stop` is set, or it is clear that no work will get done. Then cancels all jobs."""
        pause, due, before = _FIRST_PAUSE, 0.0, -1
        try:
            while not self.stop.is_set():
                if (workers := self._count_workers()) != before:
                    pause, due, before = _FIRST_PAUSE, min(due, monotonic() + _FIRST_PAUSE), workers
                if workers >= self._wanted * self._template.processes:
                    self._note(f"{workers:,} worker{'s' * (workers != 1)}")
                elif monotonic() >= due:
                    self._round()
                    pause, due = min(1.25 * pause, _LONGEST_PAUSE), monotonic() + pause
                self.stop.wait(0.2)
        finally:
            self._cancel(list(self._jobs))

    def _count_workers(self) -> int:
        names = [str(worker.name) for worker in list(self._scheduler.workers.values())]
        if new := {name.partition("-")[0] for name in names} - self._joined:
            self._joined |= new
            self._barren, self._trouble = 0, ""
        return len(names)

    def _round(self) -> None:
        try:
            listing = _call(self._template.system.listing()) if self._jobs else ""
        except RunError as error:  # batch systems are down at times, and their jobs go on
            self._note(str(error))
            return
        states, reasons, trouble = self._survey(listing)
        self._barren += bool(trouble)
        self._require_hope(trouble)
        while len(self._jobs) < self._wanted and not self.stop.is_set():
            if rejection := self._submit():
                # A queue that has taken our jobs before may only be busy.
                self._barren += 1 if self._joined else _BARREN_ROUNDS
                self._require_hope(rejection)
                break
            states["waiting"] += 1
        text = f"Jobs: {states['running']:,} running, {states['waiting']:,} waiting"
        text += f" ({', '.join(sorted(reasons))})" if reasons else ""
        self._note(" ".join(f"{text}. {self._trouble}".split()) if self._trouble else text)

    def _require_hope(self, trouble: str) -> None:
        self._trouble = trouble or self._trouble
        if trouble and self._barren >= _BARREN_ROUNDS and not self._count_workers():
            raise RunError(trouble)
        if self.fruitless >= _FRUITLESS_ROUNDS * self._wanted:
            raise RunError(
                f"{self.fruitless} jobs in a row ended with no task finished. Raise the walltime."
            )

    def _survey(self, listing: str) -> tuple[Counter[str], set[str], str]:
        """Forgets the jobs that ended. Gives the others' states, why they wait, and any failure."""
        states, reasons, trouble = Counter[str](), set(), ""
        listed = self._template.system.jobs(listing)
        self._count_workers()
        for name, job in list(self._jobs.items()):
            state, reason = listed.get(job.job_id, ("ended", ""))
            states[state] += 1
            if state == "waiting" and reason not in ("", "None"):
                reasons.add(reason)
            if state == "held":
                self._cancel([name])
                trouble = f"Job {job.job_id} was put on hold. {reason}"
            elif state != "ended":
                continue
            elif name in self._joined:
                self.fruitless += 1
            else:
                trouble = f"Job {job.job_id} ended with no worker. {self._last_words(name)}"
            del self._jobs[name]
        return states, reasons, trouble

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

    def _cancel(self, names: list[str]) -> None:
        if jobs := [self._jobs[name] for name in names]:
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
