"""On clusters that the user has started."""

import logging
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import dask.config
import pytest
from distributed import Client, KilledWorker, LocalCluster
from execution import campaigns
from execution.campaigns import contents, until

import sirenscale as ss
from sirenscale.execution.tasks.attempt import Assignment, own_release, refusal
from sirenscale.store.files import Writer, exclusive


@pytest.fixture
def client():
    with (
        LocalCluster(
            n_workers=0,
            processes=False,
            protocol="tcp",
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            threads_per_worker=2,
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@contextmanager
def worker(client, first_on_path):
    """In a process of its own, which looks for modules in that folder first."""
    arguments = [client.scheduler.address, "--no-nanny", "--nthreads=1", "--host=127.0.0.1"]
    with subprocess.Popen(
        [sys.executable, "-m", "distributed.cli.dask_worker", "--no-dashboard", *arguments],
        cwd=first_on_path,
        env=campaigns.environment(),
        stderr=subprocess.DEVNULL,
    ) as process:
        try:
            yield
        finally:
            process.kill()


def test_a_users_client_gives_the_same_bytes_and_is_left_idle(client, study_file, store, clean):
    client.cluster.scale(2)
    client.wait_for_workers(2)
    ss.run(study_file, store, client)
    assert contents(store) == clean
    assert client.submit(abs, -1).result() == 1
    until(lambda: not client.cluster.scheduler.tasks)


def test_a_scheduler_is_used_by_its_address_once_a_worker_joins(client, study_file, store, clean):
    address = client.scheduler.address
    with campaigns.started("run", study_file, "-o", store, "--scheduler", address, "-j", 3) as run:
        until(lambda: len(client.cluster.scheduler.tasks) == 3)
        client.cluster.scale(1)
        status, messages = campaigns.finish(run)
    assert status == 0 and "Waiting for workers" in messages
    assert contents(store) == clean


def test_a_task_whose_result_dies_with_its_worker_does_not_hang_the_run(client, study_file, store):
    client.cluster.scale(1)
    client.wait_for_workers(1)
    died = KilledWorker("task", next(iter(client.cluster.scheduler.workers.values())), 1)
    with (
        mock.patch.object(client, "_gather_remote", side_effect=died),
        pytest.raises(ss.RunError, match="worker died"),
    ):
        ss.run(study_file, store, client)


def test_only_a_window_of_tasks_is_on_the_cluster(client, store, tmp_path):
    file = campaigns.saved(campaigns.study(realizations=4000), tmp_path)
    with campaigns.started(
        "run", file, "-o", store, "--scheduler", client.scheduler.address
    ) as run:
        until(lambda: len(client.cluster.scheduler.tasks) >= 64)
        run.terminate()
        assert campaigns.finish(run)[0] == 130
    submitted = {key for key, *_ in client.cluster.scheduler.transition_log}
    assert len(submitted) == 64 < ss.status(store)["tasks"]


def test_a_scheduler_that_goes_away_stops_the_run(client, study_file, store):
    address, scheduler = client.scheduler.address, client.cluster.scheduler
    briefly = campaigns.environment() | {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "10s"}
    with campaigns.started(
        "run", study_file, "-o", store, "--scheduler", address, env=briefly
    ) as run:
        until(lambda: len(scheduler.tasks) == 8)
        client.close()
        client.cluster.close()
        status, messages = campaigns.finish(run)
    assert status == 1 and "error: The connection to the Dask scheduler was lost" in messages


def test_an_address_with_no_scheduler_is_named(study_file, store):
    with socket.socket() as taken, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        taken.bind(("127.0.0.1", 0))
        address = "tcp://{}:{}".format(*taken.getsockname())
        with pytest.raises(ss.RunError, match=f"No connection to the scheduler at {address}"):
            ss.run(study_file, store, scheduler=address)


def test_a_worker_with_other_code_is_refused_before_any_work(client, study_file, store, tmp_path):
    copy = shutil.copytree(Path(ss.__file__).parent, tmp_path / "other/sirenscale")
    with (copy / "physics/hosts.py").open("a") as file:
        file.write("# edited\n")
    client.cluster.scale(1)
    with worker(client, copy.parent):
        client.wait_for_workers(2)
        with pytest.raises(ss.RunError, match=r"is refused\. It has SirenScale .* and the driver"):
            ss.run(study_file, store, client)
    assert ss.open_results(store)["rank"].isnull().all()


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("execution/plugins.py", "{original}# edited\n", "code of the plugin .* differs"),
        ("execution/plugins.py", "import absent\n", "plugin .* cannot be imported"),
        ("sirenscale/__init__.py", "", "cannot load SirenScale's tasks"),
    ],
)
def test_a_worker_that_joins_late_is_checked_too(
    client, study_file, store, tmp_path, file, text, message
):
    (path := tmp_path / "other" / file).parent.mkdir(parents=True)
    path.write_text(text.format(original=Path(__file__).with_name("plugins.py").read_text()))
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(ss.run, study_file, store, client)
        until(lambda: client.cluster.scheduler.tasks)
        with worker(client, tmp_path / "other"), pytest.raises(ss.RunError, match=message):
            running.result(timeout=180)
    assert ss.open_results(store)["rank"].isnull().all()


def test_a_worker_that_sees_only_a_copy_of_the_store_is_refused(study_file, store):
    ss.run(study_file, store)
    copy = shutil.copytree(store, store.with_name("copy.zarr"))
    with exclusive(store) as writer:
        assert refusal(Assignment(writer, own_release())) is None
        refused = refusal(Assignment(Writer(copy, writer.run), own_release()))
    assert f"It cannot see {copy}" in str(refused)
