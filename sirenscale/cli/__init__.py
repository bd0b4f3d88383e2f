"""The command line. Each command imports what it needs, so that help and errors come at once."""

import atexit
import errno
import gc
import logging
import os
import signal
import sys

from sirenscale.errors import InputError, RunError


def main() -> None:
    """Exit status: 0 done; 1 something failed or is damaged; 2 bad input; 130 interrupted."""
    # Work is shared among processes. Idle BLAS threads would only spin and slow the start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects and no garbage, and what is left at the end needs no collecting.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    logger = logging.getLogger("sirenscale")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    from sirenscale.cli.commands import app

    try:
        app()
    except (InputError, RunError) as error:
        logger.error("error: %s", error)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        fix = " Free some space and run again; nothing is lost." if full else ""
        logger.error("error: %s: %s.%s", error.filename or "", error.strerror or error, fix)
        sys.exit(1)
