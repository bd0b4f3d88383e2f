"""Against the real Slurm that tests/slurm-local starts. Each test sees only its own jobs."""

import os
import re
import signal
import stat
import subprocess
import sys
import threading
import uuid
from pathlib import Path
from unittest import mock

import psutil
import pytest
import yaml
from execution import campaigns
from execution.campaigns import blocked, command, contents, finish, listening, started, until
from test_docs import documented, shell

import sirenscale as ss
from sirenscale.execution.clusters.worker_settings import WORKER_ENVIRONMENT
from sirenscale.execution.placement import Placement

pytestmark = pytest.mark.skipif(
    "SLURM_LOCAL_DIR" not in os.environ,
    reason='there is no Slurm: start one with eval "$(tests/slurm-local start)"',
)
DEPLOY = campaigns.TESTS.parent / "deploy"


def call(*arguments, **options):
    return subprocess.check_output(list(map(str, arguments)), text=True, **options).split()


class Slurm:
    def __init__(self, folder):
        self.name, self._file = uuid.uuid4().hex, folder / "slurm.yaml"

    def file(self, **changes):
        """deploy/slurm.yaml, cut down to this machine."""
        settings = yaml.safe_load((DEPLOY / "slurm.yaml").read_text())
        own = {"cores": 1, "memory": "2GB", "interface": "lo"}
        settings["jobqueue"]["slurm"] |= own | {"name": self.name} | changes
        self._file.write_text(yaml.safe_dump(settings))
        return self._file

    def jobs(self, states="pending,running"):
        return call("squeue", "-h", "-o", "%i", "--name", self.name, "--states", states)

    def cancel(self):
        call("scancel", "--name", self.name)


@pytest.fixture
def slurm(tmp_path):
    yield (slurm := Slurm(tmp_path))
    slurm.cancel()


@pytest.fixture
def own_slurm(tmp_path, monkeypatch):
    """The folder of a second Slurm, which a test may disturb. Ask for it before `slurm`.

    Its commands time out sooner. While the file "linger" exists, a job that ends stays in the state
    CG for a while, as on a real cluster.
    """
    (epilog := tmp_path / "epilog").write_text('#!/bin/sh\n[ ! -e "${0%/*}/linger" ] || sleep 3\n')
    epilog.chmod(0o755)
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])
    monkeypatch.setenv("SLURM_LOCAL_PORT", str(16821 + 2 * worker))
    monkeypatch.setenv("SLURM_LOCAL_EXTRA", f"MessageTimeout=3\nEpilog={epilog}")
    for assignment in call(campaigns.TESTS / "slurm-local", "start")[1:]:
        monkeypatch.setenv(*assignment.split("="))
    yield Path(os.environ["SLURM_LOCAL_DIR"])
    call(campaigns.TESTS / "slurm-local", "stop")


def read_until(driver, text):
    """Waits for a message of the driver that contains `text`."""
    watchdog = threading.Timer(120, driver.kill)
    watchdog.start()
    try:
        assert any(text in line for line in driver.stderr), text
    finally:
        watchdog.cancel()


def test_a_campaign_whose_jobs_are_cancelled_midway_gives_the_bytes_of_a_local_run(
    slurm, study_file, gate, clean
):
    store = gate.parent / "it's $(a) 100%j.zarr"
    with started("run", study_file, "-o", store, "--cluster", slurm.file(), "-j", 2) as driver:
        until(lambda: len(blocked(gate.parent)) == 2 and ss.status(store)["done"])
        workers = [psutil.Process(number) for number in blocked(gate.parent)]
        assert workers[0].environ().items() >= WORKER_ENVIRONMENT.items()
        ports = listening([driver, *workers, *(worker.parent() for worker in workers)])
        assert [port.ip for port in ports] == ["127.0.0.1"] * 5  # with the nannies
        for port in ports:
            campaigns.require_keys(port)
        [key] = store.rglob("key.pem")
        assert [stat.S_IMODE(path.stat().st_mode) for path in (key, key.parent)] == [0o600, 0o700]

        first = slurm.jobs()
        slurm.cancel()
        until(lambda: not campaigns.alive(workers))
        until(lambda: len(set(slurm.jobs()) - set(first)) == 2, pause=0.2)
        gate.unlink()
        status, messages = finish(driver)
    assert status == 0, messages
    assert contents(store) == clean
    assert slurm.jobs() == [] and not list(store.rglob("*.pem"))


def test_a_wrong_partition_fails_at_once_in_slurms_words(slurm, study_file, store):
    status, messages = command("run", study_file, "-o", store, "--cluster", slurm.file(queue="no"))
    assert status == 1
    assert re.fullmatch("error: The job was rejected: .*invalid partition.*\n", messages)


def test_a_job_that_crashes_stops_the_run_in_its_own_words(slurm, study_file, store):
    file = slurm.file(python="/no/python")
    with pytest.raises(ss.RunError, match=r"ended with no worker.*\n.*/no/python: No such file"):
        ss.run(study_file, store, cluster=file)
    assert slurm.jobs() == []


def test_waiting_jobs_show_as_waiting_and_ctrl_c_cancels_them(slurm, study_file, store):
    file = slurm.file(**{"cores": 2, "job-extra-directives": ["--begin=now+1hour"]})
    with started("run", study_file, "-o", store, "--cluster", file, "-j", 5) as driver:
        assert driver.stderr.readline() == "0 of 96 posteriors. Jobs: 0 running, 3 waiting\n"
        assert driver.stderr.readline().endswith("3 waiting (BeginTime)\n")
        assert len(slurm.jobs()) == 3
        driver.send_signal(signal.SIGINT)
        assert finish(driver)[0] == 130
    assert slurm.jobs() == [] and not list(store.rglob("*.pem"))


def test_even_a_driver_that_is_killed_leaves_no_job(slurm, study_file, store, gate, clean):
    """Slurm runs one singleton job at a time, so the other is waiting."""
    file = slurm.file(**{"job-extra-directives": ["--dependency=singleton"]})
    with started("run", study_file, "-o", store, "--cluster", file, "-j", 2) as driver:
        until(lambda: blocked(gate.parent) and slurm.jobs("pending"), pause=0.2)
        driver.kill()
    until(lambda: len(slurm.jobs("cancelled,completed")) == 2, pause=0.2)
    assert len(list(store.rglob("*.log"))) == 1  # the waiting job never started
    gate.unlink()
    ss.run(study_file, store)
    assert contents(store) == clean and not list(store.rglob("*.pem"))


def test_held_jobs_stop_the_run_with_slurms_reason(slurm, study_file, store):
    file = slurm.file(**{"job-extra-directives": ["--hold"]})
    with pytest.raises(ss.RunError, match=r"Job \d+ was put on hold: JobHeldUser"):
        ss.run(study_file, store, cluster=file)
    assert len(slurm.jobs("all")) == 3 and slurm.jobs() == []


def test_filters_in_the_environment_hide_no_job(slurm, study_file, store, gate, clean):
    file = slurm.file(**{"job-extra-directives": ["--dependency=singleton"]})
    filters = campaigns.environment() | {"SQUEUE_PARTITION": "other", "SCANCEL_PARTITION": "other"}
    with started("run", study_file, "-o", store, "--cluster", file, "-j", 2, env=filters) as driver:
        read_until(driver, "Jobs: 1 running, 1 waiting (Dependency)")
        gate.unlink()
        assert finish(driver)[0] == 0
    assert contents(store) == clean
    assert len(slurm.jobs("all")) == 2 and slurm.jobs() == []


def test_a_requeued_job_is_waited_for(own_slurm, slurm, study_file, store, gate, clean):
    with started("run", study_file, "-o", store, "--cluster", slurm.file()) as driver:
        until(lambda: blocked(gate.parent))
        [job] = slurm.jobs()
        (linger := gate.with_name("linger")).touch()
        call("scontrol", "requeue", job)
        read_until(driver, "1 waiting (BeginTime)")
        linger.unlink()
        call("scontrol", "update", f"JobId={job}", "StartTime=now")  # not in two minutes
        gate.unlink()
        assert finish(driver)[0] == 0
    assert contents(store) == clean
    assert slurm.jobs("all") == [job] and slurm.jobs() == []


def test_a_run_outlasts_its_controller(own_slurm, slurm, study_file, store, gate, clean):
    """The controller hangs at the start, is down in the middle of the run, and again at its end."""

    def controller():
        return psutil.Process(int((own_slurm / "slurmctld.pid").read_text()))

    def stop_controller():
        (process := controller()).terminate()
        until(lambda: not campaigns.alive([process]))

    controller().suspend()
    with started("run", study_file, "-o", store, "--cluster", slurm.file()) as driver:
        try:
            read_until(driver, "Socket timed out on send/recv operation). Trying again")
        finally:
            controller().resume()  # it now accepts the job whose submission timed out
        until(lambda: blocked(gate.parent))
        assert len(slurm.jobs("all")) == 1

        [supervisor] = driver.children()
        supervisor.suspend()  # so that it first misses the job when the controller is down
        try:
            slurm.cancel()
            until(lambda: slurm.jobs("cancelled"), pause=0.2)
            stop_controller()
        finally:
            supervisor.resume()
        read_until(driver, "Unable to contact slurm controller (connect failure)). Trying again")
        subprocess.run(["slurmctld"], check=True)
        until(lambda: len(blocked(gate.parent)) == 2)  # the worker of a second job

        stop_controller()
        gate.unlink()
        read_until(driver, "cannot be cancelled yet")
        subprocess.run(["slurmctld"], check=True)
        assert finish(driver)[0] == 0
    assert contents(store) == clean
    assert len(slurm.jobs("all")) == 2 and slurm.jobs() == []


def test_the_driver_as_a_job_requeues_itself_and_goes_on(slurm, study_file, store, gate, clean):
    with (
        mock.patch.object(Placement, "open", side_effect=KeyboardInterrupt),
        pytest.raises(KeyboardInterrupt),
    ):
        ss.run(study_file, store)  # an empty store with small chunks
    environment = campaigns.environment()
    environment["PATH"] = f"{Path(sys.executable).parent}:{environment['PATH']}"
    options = ["--parsable", f"--job-name={slurm.name}", "--time=30", DEPLOY / "driver.sbatch"]
    [job] = call(
        "sbatch", *options, study_file, "-o", store, "-j", 2, env=environment, cwd=gate.parent
    )
    until(lambda: blocked(gate.parent))
    call("scancel", "--batch", "--signal=USR1", job)  # as Slurm does before the walltime ends
    until(lambda: slurm.jobs("pending"), pause=0.2)
    gate.unlink()
    call("scontrol", "update", f"JobId={job}", "StartTime=now+3")  # not in two minutes
    until(lambda: slurm.jobs("completed"), pause=0.2)
    assert contents(store) == clean
    assert "Interrupted" in (gate.parent / f"slurm-{job}.out").read_text()


def test_a_run_can_be_started_off_the_main_thread(slurm, study_file, store, clean):
    """In a new process, since importing dask-jobqueue there for the first time would fail."""
    code = (
        "import sys, concurrent.futures, sirenscale as ss\n"
        "from execution.campaigns import small_chunks\n"
        "with small_chunks(), concurrent.futures.ThreadPoolExecutor() as threads:\n"
        "    threads.submit(ss.run, *sys.argv[1:3], cluster=sys.argv[3]).result()"
    )
    call(sys.executable, "-c", code, study_file, store, slurm.file(), env=campaigns.environment())
    assert contents(store) == clean


@pytest.mark.parametrize("line", documented("Slurm"))
def test_a_command_of_the_manual_does_its_work(slurm, study_file, tmp_path, line):
    """With two workers, the small cluster file, and a small study under each name."""
    slurm.file()
    (tmp_path / "quickstart").symlink_to(study_file)
    (tmp_path / "deploy").symlink_to(DEPLOY)
    sbatch = {"SBATCH_JOB_NAME": slurm.name, "SBATCH_TIMELIMIT": "30"}
    printed = shell(
        re.sub(r"-j \d+", "-j 2", line), tmp_path, PYTHONPATH=str(campaigns.TESTS), **sbatch
    )
    until(lambda: not slurm.jobs(), pause=0.2)
    if line.startswith("sirenscale plan"):
        assert f"#SBATCH -J {slurm.name}" in printed
    else:
        [store] = tmp_path.glob("*.zarr")
        assert ss.status(store)["done"] == 96
        assert slurm.jobs("all")
