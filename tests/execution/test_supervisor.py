"""Keeping and cancelling jobs, against stand-ins for Slurm's commands and for the clock."""

import os
from collections import Counter

import pytest
from execution.campaigns import TESTS

import sirenscale as ss
from sirenscale.execution.batch import submitted, supervisor
from sirenscale.execution.batch.job_script import JobTemplate

#: These keep the queue in a file, with a line for each job as `squeue` would print it.
COMMANDS = {
    "sbatch": 'echo >>count; n=$(wc -l <count); echo "$n|$state|$reason|$3" >>queue; '
    'echo "Submitted batch job $n"',
    "squeue": "cat queue",
    "scancel": 'for n; do sed -i "/^$n|/d" queue; done',
}
ABSENT = "echo 'Unable to contact slurm controller (connect failure)' >&2; exit 1"
TIMEOUT = "echo 'Socket timed out on send/recv operation' >&2; exit 1"


class Cluster:
    """A supervisor that wants two jobs. Ten seconds pass with each of its notes."""

    def __init__(self, folder):
        self.folder, self.now, self.notes, self.most_jobs = folder, 1.0, [], 0
        self.until = lambda: False
        for name in ("queue", "count"):
            (folder / name).touch()
        self.behave()
        template = JobTemplate(TESTS.parent / "deploy/slurm.yaml", folder)
        jobs = submitted.SubmittedJobs(template, "tls://127.0.0.1:1", folder, "run")
        self.supervisor = supervisor.Supervisor(jobs, 2, self.note)

    def behave(self, state="PD", reason="None", **commands):
        """Sets the state of new jobs, and replaces commands with other lines of shell."""
        for name, line in (COMMANDS | commands).items():
            (self.folder / name).write_text(f"#!/bin/sh\nstate={state} reason='{reason}'\n{line}\n")
            (self.folder / name).chmod(0o755)

    def note(self, text):
        self.now += 10
        self.notes.append(text)
        self.most_jobs = max(self.most_jobs, len(self.queue()))
        if self.until():
            self.supervisor.stop.set()

    def keep(self, seconds):
        end = self.now + seconds
        self.until = lambda: self.now >= end
        self.supervisor.stop.clear()
        self.supervisor.keep_jobs()

    def join(self, *jobs):
        self.supervisor.observe(Counter(f"run.job{job}" for job in jobs), task_ended=False)

    def queue(self):
        return [int(row.split("|")[0]) for row in (self.folder / "queue").read_text().splitlines()]


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    """However the test goes, it must never have had more than two jobs."""
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(supervisor, "_FIRST_PAUSE", 0)
    cluster = Cluster(tmp_path)
    for module in (submitted, supervisor):
        monkeypatch.setattr(module, "monotonic", lambda: cluster.now)
    yield cluster
    assert cluster.most_jobs <= 2


def test_a_listing_that_is_a_minute_old_loses_no_job(cluster):
    cluster.behave(squeue="")
    cluster.keep(70)
    cluster.behave()
    cluster.keep(200)
    assert cluster.queue() == [1, 2]


def test_a_job_that_is_never_listed_is_kept_if_it_has_workers_and_else_cancelled(cluster):
    cluster.behave(squeue="")
    cluster.join(0)
    cluster.keep(120)
    assert cluster.queue() == [1, 3]
    cluster.supervisor.cancel_jobs()
    assert cluster.queue() == []


def test_a_job_on_its_way_back_into_the_queue_is_not_replaced(cluster):
    cluster.behave(state="CG")
    cluster.keep(200)
    assert cluster.queue() == [1, 2]


def test_a_job_is_not_replaced_while_it_cannot_be_cancelled(cluster):
    cluster.behave(state="RH", scancel=TIMEOUT)
    cluster.keep(200)
    assert cluster.queue() == [1, 2]


@pytest.mark.parametrize("reason", ["JobHeldAdmin", "launch failed requeued held"])
def test_held_jobs_stop_the_run_after_three_rounds(cluster, reason):
    cluster.behave(reason=reason)
    with pytest.raises(ss.RunError, match=f"Job 6 was put on hold: {reason}"):
        cluster.keep(200)
    assert cluster.queue() == []


def test_an_outage_of_ten_minutes_is_shown_and_waited_out(cluster):
    cluster.behave(sbatch=ABSENT)
    cluster.keep(600)
    assert "does not answer (Unable to contact slurm controller" in cluster.notes[-1]
    cluster.behave()
    cluster.keep(10)
    assert cluster.queue() == [1, 2]


def test_an_outage_without_end_stops_only_a_run_that_has_no_workers(cluster):
    cluster.behave(squeue=TIMEOUT)
    cluster.join(0)
    cluster.keep(1000)
    cluster.join()
    with pytest.raises(ss.RunError, match=r"not answered for 15 minutes \(Socket timed out"):
        cluster.keep(10)
    assert cluster.queue() == [1, 2]


def test_a_submission_that_times_out_but_arrives_is_found_and_not_repeated(cluster):
    cluster.behave(sbatch=f"({COMMANDS['sbatch']}) >/dev/null; {TIMEOUT}")
    cluster.keep(200)
    assert cluster.queue() == [1, 2]
    cluster.supervisor.cancel_jobs()
    assert cluster.queue() == []


def test_a_job_that_arrives_as_the_run_ends_is_cancelled(cluster):
    cluster.behave(sbatch=f"({COMMANDS['sbatch']}) >/dev/null; {TIMEOUT}", squeue="")
    cluster.keep(10)
    cluster.until = lambda: len(cluster.notes) == 4 and cluster.behave()
    cluster.supervisor.cancel_jobs()
    assert len(cluster.notes) == 4 and cluster.queue() == []


@pytest.mark.parametrize("run_ends", [False, True])
def test_a_job_that_arrives_after_it_was_replaced_is_cancelled(cluster, run_ends):
    cluster.behave(sbatch=f'echo "99|PD|None|$3" >late; {TIMEOUT}')
    cluster.keep(10)
    cluster.behave()
    cluster.keep(120)
    assert cluster.queue() == [1, 2]
    with (cluster.folder / "queue").open("a") as queue:
        queue.write((cluster.folder / "late").read_text())
    if run_ends:
        cluster.supervisor.cancel_jobs()
    else:
        cluster.keep(10)
    assert cluster.queue() == ([] if run_ends else [1, 2])


def test_cancelling_waits_out_an_outage(cluster):
    cluster.keep(10)
    cluster.behave(scancel=ABSENT)
    cluster.until = lambda: cluster.now > 600 and cluster.behave()
    cluster.supervisor.cancel_jobs()
    assert "cannot be cancelled yet" in cluster.notes[-1] and cluster.queue() == []


def test_jobs_that_cannot_be_cancelled_are_named(cluster):
    cluster.keep(10)
    cluster.behave(scancel=ABSENT)
    with pytest.raises(ss.RunError, match=r"could not be cancelled .* run `scancel 1 2`"):
        cluster.supervisor.cancel_jobs()


def test_jobs_on_another_cluster_are_listed_and_cancelled_there(cluster):
    elsewhere = 'case "$*" in *--clusters=far*) ;; *) exit;; esac; '
    cluster.behave(
        sbatch=COMMANDS["sbatch"] + " on cluster far",
        squeue=elsewhere + COMMANDS["squeue"],
        scancel=elsewhere + COMMANDS["scancel"],
    )
    cluster.keep(200)
    assert cluster.queue() == [1, 2]
    cluster.supervisor.cancel_jobs()
    assert cluster.queue() == []


def test_jobs_that_never_finish_a_task_are_not_replaced_for_ever(cluster):
    cluster.behave(state="TO")
    cluster.join(*range(12))
    cluster.join()
    with pytest.raises(ss.RunError, match="10 jobs in a row ended with no task finished"):
        cluster.keep(200)


def test_jobs_that_write_no_log_point_to_the_file_system(cluster):
    cluster.behave(state="F")
    with pytest.raises(ss.RunError, match="It wrote no log: check that the nodes can see"):
        cluster.keep(200)


def test_a_machine_that_cannot_submit_is_told_so(study_file, store, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    file = tmp_path / "pbs.yaml"
    file.write_text(
        "jobqueue: {pbs: {cores: 1, memory: 1GB, scheduler-options: {host: 127.0.0.1}}}"
    )
    with pytest.raises(ss.RunError, match="There is no qsub here"):
        ss.run(study_file, store, cluster=file)
