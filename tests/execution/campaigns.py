"""Small studies with many tasks, and running them as commands.

Run as a script, this is `sirenscale` with chunks that small.
"""

import hashlib
import os
import signal
import socket
import ssl
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest import mock

import psutil
import tomli_w

TESTS = Path(__file__).parents[1]


def study(**changes):
    """96 posteriors in 8 tasks."""
    return {
        "seed": 3,
        "realizations": 6,
        "los": [
            {"name": "near", "z": [0.02, 0.05, 0.11, 0.2], "abs_mag": [-20] * 4},
            {"name": "far", "z": [0.1, 0.15, 0.3, 0.4], "abs_mag": [-21] * 4},
        ],
        "events": {"threshold": [800, 1550], "n_gw": [5, 10], "sigma_dl": 0.2},
        "H0": {"min": 40, "max": 120, "points": 21},
        "analysis": {"f_rate": ["uniform", "no_luminosity"]},
    } | changes


def obstructed(folder, **changes):
    """With a host model whose tasks on the line of sight "far" obey the files in `folder`."""
    model = {"plugin": "execution.plugins:Obstructed", "folder": str(folder)}
    return study(f_rate={"own": model}, analysis={"f_rate": ["uniform", "own"]}, **changes)


def slow(**changes):
    """With a host model that is called for each realization, so that each is a piece of a task."""
    model = {
        "f_rate": {"slow": {"plugin": "execution.plugins:Slow"}},
        "truth": {"redshift_error": "gair"},
        "analysis": {"f_rate": "slow", "redshift_error": "none"},
    }
    return study(**model | changes)


def _choose(campaign, costs):
    return dict.fromkeys(campaign.cube.sizes, 1) | {"n_gw": 2, "f_rate": 2, "realization": 4}


def small_chunks():
    return mock.patch("sirenscale.store.chunks.choose", _choose)


def contents(store):
    """A hash of each chunk of each array."""
    files = (file for file in Path(store).glob("[!_]*/**/*") if file.is_file())
    return {
        str(file.relative_to(store)): hashlib.sha256(file.read_bytes()).hexdigest()
        for file in files
        if file.name != "zarr.json"
    }


def saved(settings, folder):
    (folder / "study.toml").write_text(tomli_w.dumps(settings))
    return folder / "study.toml"


def environment():
    path = os.pathsep.join(filter(None, [str(TESTS), os.environ.get("PYTHONPATH")]))
    return os.environ | {"PYTHONPATH": path}


@contextmanager
def started(*arguments, **options):
    """The running command. It and its workers are ended afterwards."""
    with psutil.Popen(
        [sys.executable, "-m", "execution.campaigns", *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        **{"env": environment()} | options,
    ) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                process.terminate()  # so that it cancels its jobs
                with suppress(psutil.TimeoutExpired):
                    process.wait(30)
                kill([process])


def finish(process):
    """Its exit status and its messages."""
    messages = process.communicate(timeout=300)[1]
    assert "Traceback" not in messages and "Warning" not in messages, messages
    return process.returncode, messages


def command(*arguments, **options):
    with started(*arguments, **options) as process:
        return finish(process)


def kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def alive(processes):
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            found += [process] * (process.status() != psutil.STATUS_ZOMBIE)
    return found


def workers(driver):
    """The children of the driver's pool."""
    with suppress(psutil.NoSuchProcess):
        return alive(worker for pool in driver.children() for worker in pool.children())
    return []


def listening(processes):
    return [
        connection.laddr
        for process in processes
        for connection in process.net_connections()
        if connection.status == psutil.CONN_LISTEN
    ]


def require_keys(port):
    """The port speaks TLS, and says nothing to a client that shows no certificate."""
    keyless = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    keyless.check_hostname, keyless.verify_mode = False, ssl.CERT_NONE
    with keyless.wrap_socket(socket.create_connection(port, timeout=120)) as connection:
        try:
            answer = connection.recv(1)
        except (ssl.SSLError, ConnectionError):
            answer = b""
    assert answer == b""


def until(condition, pause=0.02):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(pause)
    return found


def blocked(folder):
    """The processes that the file "wait" holds up, or has held up."""
    return [int(file.suffix[1:]) for file in folder.glob("waiting.*")]


if __name__ == "__main__":
    from sirenscale.cli import main

    # Tests that run in the background, or under nohup, inherit these signals as ignored.
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    with small_chunks():
        main()
