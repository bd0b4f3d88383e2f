"""A Dask preload that keeps one broken TLS connection from breaking the others.

Some builds of Python leave the error in OpenSSL's queue, where the thread's next read on a healthy
connection finds it and fails (https://github.com/python/cpython/issues/148594).
"""

import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from distributed import Nanny


def _clearing(method: Callable[..., Any]) -> Callable[..., Any]:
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


class _Socket(ssl.SSLSocket):
    read = _clearing(ssl.SSLSocket.read)
    send = _clearing(ssl.SSLSocket.send)
    do_handshake = _clearing(ssl.SSLSocket.do_handshake)


def dask_setup(server: Any) -> None:
    ssl.SSLContext.sslsocket_class = _Socket
    if not isinstance(server, Nanny):
        server.http_server.stop()


@contextmanager
def independent_connections() -> Iterator[None]:
    """The same for a while, in a process that is not ours alone."""
    before, ssl.SSLContext.sslsocket_class = ssl.SSLContext.sslsocket_class, _Socket
    try:
        yield
    finally:
        ssl.SSLContext.sslsocket_class = before
