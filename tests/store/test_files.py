"""Locking and syncing, on file systems that lack one call or another."""

import errno
import os
import stat
import subprocess
import sys
from unittest import mock

import pytest

import sirenscale as ss
from sirenscale.store.files import StoreUnusable, exclusive

#: What Cray's DVS answers to `flock`.
ENOTSUPP = 524


def failing(call, number):
    return mock.patch(call, side_effect=OSError(number, os.strerror(number)))


@pytest.mark.parametrize(
    ("missing", "number"), [("fcntl.flock", ENOTSUPP), ("fcntl.lockf", errno.ENOLCK)]
)
def test_either_kind_of_lock_alone_keeps_a_second_run_out(tmp_path, missing, number):
    second_run = (
        "import pathlib, sys; from unittest import mock\n"
        "from sirenscale.store.files import exclusive\n"
        f"with mock.patch({missing!r}, side_effect=OSError({number}, '')):\n"
        "    with exclusive(pathlib.Path(sys.argv[1])): pass"
    )
    command = [sys.executable, "-c", second_run, tmp_path]
    with failing(missing, number), exclusive(tmp_path) as writer:
        with pytest.raises(ss.InputError, match="in use by another run"), exclusive(tmp_path):
            pass
        # The refused attempt of this process must not have released the lock.
        assert b"in use by another run" in subprocess.run(command, capture_output=True).stderr
        writer.write("file", b"still ours")
    assert subprocess.run(command).returncode == 0


def test_a_lock_that_answers_permission_denied_is_taken(tmp_path):
    with (
        failing("fcntl.lockf", errno.EACCES),
        pytest.raises(ss.InputError, match="in use by another run"),
        exclusive(tmp_path),
    ):
        pass


def test_a_file_system_with_no_locks_is_refused(tmp_path):
    with (
        failing("fcntl.flock", errno.ENOLCK),
        failing("fcntl.lockf", errno.ENOLCK),
        pytest.raises(ss.InputError, match="cannot be written or locked: No locks"),
        exclusive(tmp_path),
    ):
        pass


def test_a_study_runs_where_folders_cannot_be_synced(tmp_path):
    def fsync(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(errno.EINVAL, "Invalid argument")

    study = {
        "realizations": 2,
        "los": [{"name": "one", "z": [0.1]}],
        "events": {"threshold": 1550, "n_gw": 1},
    }
    with mock.patch("os.fsync", fsync):
        assert ss.run(study, tmp_path / "out.zarr", workers=1)["rank"].notnull().all()


def test_a_disk_error_while_syncing_a_folder_is_still_an_error(tmp_path):
    with (
        exclusive(tmp_path) as writer,
        failing("os.fsync", errno.EIO),
        pytest.raises(StoreUnusable, match="Input/output error"),
    ):
        writer.sync(".")
