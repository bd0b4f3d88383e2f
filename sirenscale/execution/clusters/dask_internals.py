"""Everything that relies on parts of Dask that are not in its documented interface.

If a new release of Dask changes one of them, `tests/execution/test_dask_internals.py` fails, and
this is the one file to mend.
"""

import logging
import ssl
from asyncio import AbstractEventLoop
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import Any

from distributed import Client, Nanny, Scheduler, Security, Worker
from distributed.client import FutureCancelledError
from distributed.comm.core import CommClosedError
from distributed.utils import silence_logging_cmgr

#: What waiting for a task raises when the client has lost its scheduler.
CONNECTION_ERRORS = (FutureCancelledError, CommClosedError)


def event_loop(client: Client) -> AbstractEventLoop:
    """The asyncio loop on which the client talks to its scheduler, in a thread of its own."""
    loop: AbstractEventLoop = client.loop.asyncio_loop  # type: ignore[union-attr]
    return loop


def worker_names(scheduler: Scheduler) -> list[str]:
    """The names of the workers that a scheduler in this process has now."""
    # The scheduler's thread may change the table meanwhile, so it is copied first.
    return [str(worker.name) for worker in list(scheduler.workers.values())]


def quiet_logs() -> AbstractContextManager[None]:
    """Hides Dask's logs for a while. They report each lost worker with pages of tracebacks."""
    return silence_logging_cmgr(logging.CRITICAL)


def dask_setup(server: Scheduler | Worker | Nanny) -> None:
    """Called by Dask as it starts a server that has this module as a preload.

    A nanny is the process that restarts a worker in a batch job if the worker dies.
    """
    if not isinstance(server, Nanny):
        server.http_server.stop()  # Dask has no option to do without this port
    if not isinstance(server.security, Keys):
        # The command `dask worker` makes its own keys. Its process is not the user's, and runs
        # nothing else, so there the cure below can be applied to all connections.
        ssl.SSLContext.sslsocket_class = _IndependentSocket


class Keys(Security):
    """Dask's TLS keys, with a cure for a fault in some builds of Python.

    When a connection breaks, these builds leave its error in OpenSSL's queue. The next read on a
    healthy connection finds it there, and fails too (https://github.com/python/cpython/issues/148594).
    Only connections that are made with these keys are changed.
    """

    def get_connection_args(self, role: str) -> dict[str, Any]:
        return _with_independent_sockets(Security.get_connection_args(self, role))

    def get_listen_args(self, role: str) -> dict[str, Any]:
        return _with_independent_sockets(Security.get_listen_args(self, role))


def _with_independent_sockets(arguments: dict[str, Any]) -> dict[str, Any]:
    if context := arguments["ssl_context"]:
        context.sslsocket_class = _IndependentSocket
    return arguments


def _clearing_errors(method: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps a socket's method so that it leaves no error in OpenSSL's queue."""

    def call(socket: ssl.SSLSocket, *arguments: Any) -> Any:
        try:
            return method(socket, *arguments)
        except OSError as error:
            if not isinstance(error, ssl.SSLError):
                # Python empties the queue whenever it raises an SSLError, and offers no other way.
                with suppress(ssl.SSLError):
                    ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).set_ciphers("no such cipher")
            raise

    return call


class _IndependentSocket(ssl.SSLSocket):
    read = _clearing_errors(ssl.SSLSocket.read)
    send = _clearing_errors(ssl.SSLSocket.send)
    do_handshake = _clearing_errors(ssl.SSLSocket.do_handshake)
