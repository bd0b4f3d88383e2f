"""The keeping of jobs, against stand-ins for Slurm's commands and for the Dask scheduler."""

from types import SimpleNamespace

import pytest
from execution.campaigns import TESTS

import sirenscale as ss
from sirenscale.execution.batch import supervisor
from sirenscale.execution.batch.job_script import JobTemplate


@pytest.fixture
def keep(tmp_path, monkeypatch):
    """Keeps one job until `each_round` returns true. The commands are lines of shell."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(supervisor, "_FIRST_PAUSE", 0)

    def run(each_round, **commands):
        for name, line in (
            {"sbatch": "echo 7", "scancel": "echo $@ > cancelled"} | commands
        ).items():
            (tmp_path / name).write_text(f"#!/bin/sh\n{line}\n")
            (tmp_path / name).chmod(0o755)
        scheduler, notes = SimpleNamespace(address="tls://127.0.0.1:1", workers={}), []

        def note(text):
            notes.append(text)
            if each_round(len(notes), scheduler.workers):
                keeper.stop.set()

        template = JobTemplate(TESTS.parent / "deploy/slurm.yaml", tmp_path)
        keeper = supervisor.Supervisor(template, 1, scheduler, tmp_path, "run", note)
        keeper.keep()
        return notes

    return run


def join(workers, job):
    workers.clear()
    workers[0] = SimpleNamespace(name=f"run.job{job}-0")


def test_a_queue_that_does_not_answer_loses_no_job(keep, tmp_path):
    notes = keep(
        lambda number, workers: number == 6,
        sbatch="echo 7; echo 7 >> submitted",
        squeue="echo 'Socket timed out' >&2; exit 1",
    )
    assert notes[-1].endswith("squeue failed: Socket timed out")
    assert (tmp_path / "submitted").read_text() == (tmp_path / "cancelled").read_text() == "7\n"


def test_jobs_that_never_finish_a_task_are_not_replaced_for_ever(keep):
    with pytest.raises(ss.RunError, match="5 jobs in a row ended with no task finished"):
        keep(lambda number, workers: join(workers, number - 1), squeue="")


def test_jobs_that_write_no_log_point_to_the_file_system(keep):
    with pytest.raises(ss.RunError, match="It wrote no log: check that the nodes can see"):
        keep(lambda number, workers: False, squeue="")


def test_a_machine_that_cannot_submit_is_told_so(study_file, store, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    file = tmp_path / "pbs.yaml"
    file.write_text(
        "jobqueue: {pbs: {cores: 1, memory: 1GB, scheduler-options: {host: 127.0.0.1}}}"
    )
    with pytest.raises(ss.RunError, match="There is no qsub here"):
        ss.run(study_file, store, cluster=file)
