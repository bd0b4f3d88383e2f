import re
import signal
import subprocess
import sys
from urllib.request import ProxyHandler, build_opener

import psutil
import pytest
from distributed import Client, Security
from execution import campaigns
from execution.campaigns import alive, blocked, command, contents, finish, listening, started, until

import sirenscale as ss
from sirenscale.execution.clusters.worker_settings import WORKER_ENVIRONMENT


def test_two_workers_give_the_bytes_of_one_and_leave_no_process(study_file, store, clean):
    before = psutil.Process().children(recursive=True)
    results = ss.run(study_file, store, workers=2)
    assert contents(store) == clean
    assert results["rank"].notnull().all()
    assert psutil.Process().children(recursive=True) == before


def test_a_script_needs_no_main_guard(tmp_path, study_file):
    script = tmp_path / "script.py"
    script.write_text(
        "import sirenscale as ss\n"
        "print('once')\n"
        "print(int(ss.run('study.toml', 'out.zarr', workers=2, progress=False)['rank'].count()))\n"
    )
    done = subprocess.run(
        [sys.executable, "-W", "error", script],
        cwd=tmp_path,
        env=campaigns.environment(),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "once\n96\n", "")


def test_a_run_in_progress_is_closed_to_others_but_can_be_read(study_file, store, gate, clean):
    with started("run", study_file, "-o", store, "-j", 2) as driver:
        until(lambda: len(blocked(gate.parent)) == 2 and ss.status(store)["done"])
        ports = listening([driver, *driver.children(recursive=True)])
        assert [port.ip for port in ports] == ["127.0.0.1"] * 3  # scheduler and workers
        for port in ports:
            campaigns.require_keys(port)
        with pytest.raises(OSError):
            address = "tls://{}:{}".format(*listening([driver])[0])
            Client(address, security=Security.temporary(), timeout=1)
        worker = psutil.Process(blocked(gate.parent)[0])
        assert worker.environ().items() >= WORKER_ENVIRONMENT.items()

        with pytest.raises(ss.InputError, match="in use by another run"):
            ss.run(study_file, store)
        with pytest.raises(ss.InputError, match="in use by another run"):
            ss.verify(store, repair=True)
        assert ss.verify(store) == {}
        rank = ss.open_results(store)["rank"]
        assert rank.sel(los="near").notnull().any() and rank.sel(los="far").isnull().all()

        gate.unlink()
        assert finish(driver)[0] == 0
    assert contents(store) == clean


def test_the_dashboard_is_served_on_loopback_on_request(study_file, store, gate):
    pytest.importorskip("bokeh")
    with started("run", study_file, "-o", store, "--dashboard") as driver:
        address = driver.stderr.readline().split()[-1]
        until(lambda: blocked(gate.parent))
        assert [port.ip for port in listening([driver])] == ["127.0.0.1"] * 2
        with build_opener(ProxyHandler({})).open(address) as page:
            assert b"Dask" in page.read()
        gate.unlink()
        assert finish(driver)[0] == 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_stopped_run_ends_its_workers_and_resumes(study_file, store, gate, clean, number):
    with started("run", study_file, "-o", store, "-j", 2) as driver:
        until(lambda: blocked(gate.parent) and ss.status(store)["done"])
        family = driver.children(recursive=True)
        driver.send_signal(number)
        status, messages = finish(driver)
    if number != signal.SIGKILL:
        assert status == 130
        assert messages.endswith("Interrupted. The same command goes on from here.\n")
    until(lambda: not alive(family))
    assert 0 < ss.status(store)["done"] < 96
    ss.run(study_file, store, workers=1)
    assert contents(store) == clean


def test_tasks_that_kill_their_workers_are_recorded_and_no_others(study_file, store, clean):
    (store.parent / "die").touch()
    status, messages = command("run", study_file, "-o", store, "-j", 2)
    assert status == 1
    assert re.search("48 of 96 posteriors failed.*\nlos = far, .*worker died", messages)
    assert [ss.status(store)[count] for count in ("done", "failed")] == [48, 48]
    ss.run(study_file, store, workers=1)
    assert contents(store) == clean


def test_a_run_whose_pool_is_killed_says_so(study_file, store, gate):
    with started("run", study_file, "-o", store, "-j", 2) as driver:
        until(lambda: blocked(gate.parent))
        family = driver.children(recursive=True)
        campaigns.kill(driver.children())
        status, messages = finish(driver)
    assert status == 1 and "error: The local workers have stopped" in messages
    until(lambda: not alive(family))


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("os.kill(os.getpid(), signal.SIGKILL)", "it got signal 9 (Killed"),
        ("os._exit(3)", "its exit status was 3"),
        ("raise OSError('no ports are free')", "no ports are free"),
    ],
)
def test_workers_that_die_at_their_start_stop_the_run(study_file, store, tmp_path, fault, reason):
    starts = tmp_path / "starts"
    (tmp_path / "sitecustomize.py").write_text(
        "import os, signal\n"
        "def break_dask():\n"
        "    import distributed\n"
        "    def start(*arguments, **options):\n"
        f"        with open({str(starts)!r}, 'a') as file: file.write('.')\n"
        f"        {fault}\n"
        "    distributed.Worker = start\n"
        "os.register_at_fork(after_in_child=break_dask)\n"
    )
    environment = campaigns.environment()
    environment["PYTHONPATH"] += f":{tmp_path}"
    status, messages = command("run", study_file, "-o", store, "-j", 2, env=environment)
    assert status == 1 and f"error: A local worker died at its start 5 times: {reason}" in messages
    assert 5 <= len(starts.read_text()) <= 10
