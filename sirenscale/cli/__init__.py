"""The command line. Each command imports what it needs, so that help and errors come at once."""

import atexit
import gc
import logging
import os
import signal
import sys

from sirenscale.errors import InputError, RunError

log = logging.getLogger("sirenscale")


def main() -> None:
    """Runs one command.

    The exit status is 0 when it is done, 1 if something failed or is damaged, 2 for bad input, and
    130 if it was interrupted.
    """
    # Work is shared among processes. Idle BLAS threads would only spin and slow the start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Python's garbage collector would slow both the start and the exit. Imports make many objects
    # but no garbage, and what is left at the exit is freed with the process.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    logging.getLogger().addHandler(logging.NullHandler())  # libraries' logs are not for users

    stopped = []

    def interrupt(number: int, frame: object) -> None:
        stopped.append(number)
        raise KeyboardInterrupt

    try:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # nohup has us ignore SIGHUP
                signal.signal(number, interrupt)
        _dispatch()
    finally:
        if stopped:  # a library may have turned the interruption into an error of its own
            sys.exit(130)


def _dispatch() -> None:
    from sirenscale.cli.commands import app

    try:
        app()
    except (InputError, RunError) as error:
        log.error("error: %s", error)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except OSError as error:
        log.error("error: %s", f"{error.filename}: {error.strerror}." if error.filename else error)
        sys.exit(1)
    except MemoryError:
        log.error("error: out of memory. Give it more memory, or lower catalog.subsample.")
        sys.exit(1)
