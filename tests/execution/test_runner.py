import errno
import os
import shutil
import subprocess
from collections import Counter
from unittest import mock

import pytest
from execution import campaigns
from execution.campaigns import contents, study

import sirenscale as ss
from sirenscale.cli.display import status_text
from sirenscale.execution.retries import ATTEMPTS
from sirenscale.execution.tasks import attempt

FAR = (1, 0, 0, 0, 1)


@pytest.fixture
def tasks(monkeypatch):
    """Counts the calls of each task. A task in `tasks.errors` fails that many times."""
    calls, real = Counter(), attempt.run_task
    calls.errors = Counter()

    def run_task(writer, index, make_way):
        calls[index] += 1
        if calls[index] <= calls.errors[index]:
            raise ZeroDivisionError("no luck")
        return real(writer, index, make_way)

    monkeypatch.setattr(attempt, "run_task", run_task)
    return calls


def test_running_again_computes_only_what_is_missing(study_file, store, tasks, clean):
    ss.run(study_file, store)
    assert sorted(tasks.values()) == [1] * 8
    tasks.clear()
    before = {file: file.stat().st_ino for file in store.rglob("*") if file.is_file()}
    ss.run(study_file, store)
    assert not tasks
    assert before == {file: file.stat().st_ino for file in store.rglob("*") if file.is_file()}

    (store / "mean/c.1.0.0.0.1").unlink()
    ss.run(study_file, store)
    assert tasks == {FAR: 1}
    assert contents(store) == clean


def test_a_task_that_fails_once_is_tried_again(study_file, store, tasks, clean):
    tasks.errors[FAR] = ATTEMPTS - 1
    ss.run(study_file, store)
    assert contents(store) == clean


def test_a_task_that_keeps_failing_is_recorded_and_left_to_the_next_run(
    study_file, store, tasks, clean
):
    tasks.errors[FAR] = ATTEMPTS
    with pytest.raises(ss.RunError, match=r"8 of 96 posteriors failed.*\n.*no luck"):
        ss.run(study_file, store)
    assert tasks[FAR] == ATTEMPTS
    status = ss.status(store)
    assert (status["total"], status["done"], status["failed"]) == (96, 88, 8)
    assert status_text(status).splitlines()[-1] == (
        "failed: los = far, threshold = 800, n_gw = [5, 10], f_rate = ['uniform', 'own'], "
        "realization = 4 to 5: ZeroDivisionError: no luck"
    )
    ss.run(study_file, store)
    assert contents(store) == clean
    assert ss.status(store)["failures"] == []


def test_a_cube_larger_than_the_free_disk_is_refused_before_anything_is_written(store):
    usage = shutil.disk_usage(store.parent)._replace(free=1000)
    with (
        mock.patch("shutil.disk_usage", return_value=usage),
        pytest.raises(ss.InputError, match=r"needs about .* free"),
    ):
        ss.run(study(), store)
    assert not store.exists()


@pytest.mark.parametrize("room", [0, 5, 24, 45, 60])
def test_a_quota_that_fills_at_any_point_stops_the_run_and_loses_nothing(
    study_file, store, clean, room
):
    full = OSError(errno.EDQUOT, os.strerror(errno.EDQUOT))
    with (
        mock.patch("os.fsync", side_effect=[None] * room + [full] * 100),
        pytest.raises(ss.RunError, match=r"quota exceeded\. Free some space and run again"),
    ):
        ss.run(study_file, store)
    ss.run(study_file, store)
    assert contents(store) == clean


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", disk]
    if os.geteuid() != 0 or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root's rights on Linux")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk_stops_the_workers_with_one_line(study_file, small_disk, gate, clean):
    store, filler = small_disk / "out.zarr", small_disk / "filler"
    with campaigns.started("run", study_file, "-o", store, "-j", 2) as driver:
        campaigns.until(lambda: len(campaigns.blocked(gate.parent)) == 2)
        with pytest.raises(OSError, match="No space"):
            filler.write_bytes(bytes(2**23))
        gate.unlink()
        status, messages = campaigns.finish(driver)
    assert status == 1
    assert [line for line in messages.splitlines() if " of 96 posteriors" not in line] == [
        f"error: {store}: No space left on device. Free some space and run again; nothing is lost."
    ]
    filler.unlink()
    ss.run(study_file, store)
    assert contents(store) == clean


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"workers": 0}, "at least 1"),
        ({"workers": 1.5}, "at least 1"),
        ({"cluster": "slurm", "scheduler": "tcp://127.0.0.1:1"}, "not both"),
        ({"scheduler": "tcp://127.0.0.1:1", "dashboard": True}, "its own dashboard"),
        ({"cluster": "slrum"}, "no such file. Did you mean 'slurm'"),
    ],
)
def test_a_bad_choice_of_workers_is_refused_before_anything_is_written(store, options, message):
    with pytest.raises(ss.InputError, match=message):
        ss.run(study(), store, **options)
    assert not store.exists()
