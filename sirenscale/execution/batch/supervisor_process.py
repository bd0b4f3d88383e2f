"""The process in which the supervisor runs. `batch_jobs` holds the driver's end of the exchange.

There are two reasons for a process of its own. It outlives a driver that is killed, and so can
still cancel the jobs. And importing dask-jobqueue takes over Ctrl-C, or fails outside the main
thread, which must not happen in the user's process.
"""

import signal
import sys
from contextlib import suppress
from multiprocessing.connection import Connection
from threading import Thread

import dask.config

from sirenscale.errors import InputError, RunError
from sirenscale.execution.batch.job_script import JobTemplate
from sirenscale.execution.batch.submitted import SubmittedJobs
from sirenscale.execution.batch.supervisor import Supervisor


def main(driver: Connection) -> None:
    """Describes the jobs to the driver, and then keeps them running for as long as it asks."""
    # A signal that is sent to all of the user's processes ends the driver, and that ends this one.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: None)

    with suppress(EOFError, ConnectionError):  # the driver has gone before any job was submitted
        cluster, root, configuration = driver.recv()
        dask.config.update(dask.config.config, {"jobqueue": configuration})
        try:
            template = JobTemplate(cluster, root)
        except (InputError, OSError) as error:
            return driver.send(error)
        driver.send(
            (template.script, template.processes, template.logs, template.scheduler_options)
        )
        if request := driver.recv():
            address, keys, run, wanted = request
            _supervise(driver, SubmittedJobs(template, address, keys, run), wanted)


def _supervise(driver: Connection, submitted: SubmittedJobs, wanted: int) -> None:
    """Sends the driver each new note as text, and each reason to stop as an error."""
    last_message: object = None

    def tell(message: str | Exception) -> None:
        nonlocal last_message
        if message != last_message:
            last_message = message
            with suppress(ConnectionError):
                driver.send(message)

    def listen() -> None:
        with suppress(EOFError, ConnectionError):
            while news := driver.recv():
                supervisor.observe(*news)
        supervisor.stop.set()

    supervisor = Supervisor(submitted, wanted, tell)
    Thread(target=listen, daemon=True).start()
    try:
        supervisor.keep_jobs()
    except (RunError, OSError) as error:
        tell(error)
    finally:
        try:
            supervisor.cancel_jobs()
        except RunError as error:
            sys.stderr.write(f"{error}\n")  # the driver may have ended by now
