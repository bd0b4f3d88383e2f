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
    """Exit status: 0 done; 1 something failed or is damaged; 2 bad input; 130 interrupted."""
    # Work is shared among processes. Idle BLAS threads would only spin and slow the start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects and no garbage, and what is left at the end needs no collecting.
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
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                signal.signal(number, interrupt)
        _dispatch()
    finally:
        if stopped:  # whatever error a library has made of the interruption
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
        log.error("error: out of memory. Run it with more, or with a smaller catalog.subsample.")
        sys.exit(1)
