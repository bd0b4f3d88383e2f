"""If one of these fails after an upgrade of Dask, mend `execution/clusters/dask_internals.py`."""

import asyncio
import logging
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest
from distributed import Worker
from execution.campaigns import listening

from sirenscale.execution.clusters import dask_internals
from sirenscale.execution.clusters.clients import private_client
from sirenscale.execution.clusters.dask_internals import Keys
from sirenscale.execution.clusters.worker_settings import HTTP_ADDRESS, PRELOAD


@pytest.fixture
def cluster():
    """A client, its scheduler, and a worker named "one", all in this process."""
    keys = Keys.temporary()
    with private_client(keys, {"host": "127.0.0.1"}, 1.0, False) as (client, scheduler):

        async def start():
            options = {"host": "127.0.0.1", "dashboard_address": HTTP_ADDRESS, "preload": [PRELOAD]}
            return await Worker(scheduler.address, name="one", security=keys, **options)

        worker = client.sync(start)
        yield client, scheduler, worker
        client.sync(worker.close)


def test_a_result_can_be_awaited_on_the_clients_event_loop(cluster):
    client, _, _ = cluster
    task = client.submit(abs, -1)

    async def result():
        return await client.gather(task, asynchronous=True)

    loop = dask_internals.event_loop(client)
    assert asyncio.run_coroutine_threadsafe(result(), loop).result() == 1


def test_a_cancelled_task_raises_one_of_the_connection_errors(cluster):
    client, _, _ = cluster
    task = client.submit(abs, -1, workers=["nobody"])
    task.cancel()
    with pytest.raises(dask_internals.CONNECTION_ERRORS):
        task.result()


def test_the_scheduler_knows_its_workers_names(cluster):
    assert dask_internals.worker_names(cluster[1]) == ["one"]


def test_the_preload_closes_the_http_ports(cluster):
    open_ports = {address.port for address in listening([psutil.Process()])}
    for server in cluster[1:]:
        assert server.port in open_ports and server.http_server.port not in open_ports


def test_dasks_logs_are_quiet_only_for_a_while(monkeypatch):
    # Dask adds no handler of its own if logging was already set up when it was imported.
    handler = logging.StreamHandler()
    monkeypatch.setattr(logging.getLogger("distributed"), "handlers", [handler])
    with dask_internals.quiet_logs():
        assert handler.level == logging.CRITICAL
    assert handler.level == logging.NOTSET


def test_dask_makes_its_connections_with_our_sockets_and_others_are_left_alone(cluster):
    client, scheduler, worker = cluster
    ends = [client.scheduler_comm, worker.batched_stream, scheduler.stream_comms[worker.address]]
    assert {type(end.comm.stream.socket).__name__ for end in ends} == {"_IndependentSocket"}
    assert ssl.SSLContext.sslsocket_class is ssl.SSLSocket


def test_a_broken_tls_connection_does_not_break_another():
    """With Dask's own keys this fails on some builds, such as conda-forge's with OpenSSL 3.6."""
    keys = Keys.temporary()
    client = keys.get_connection_args("client")["ssl_context"]
    server = keys.get_listen_args("scheduler")["ssl_context"]

    def connection():
        near, far = socket.socketpair()
        with ThreadPoolExecutor(1) as thread:
            accepted = thread.submit(server.wrap_socket, far, server_side=True)
            return client.wrap_socket(near), accepted.result()

    (broken, gone), (healthy, peer) = connection(), connection()
    with broken, healthy, peer:
        peer.send(b"a")
        assert healthy.recv(1) == b"a"  # and with it the end of the handshake
        healthy.setblocking(False)
        gone.close()
        with suppress(OSError):
            broken.recv(1)
        with pytest.raises(ssl.SSLWantReadError):
            healthy.recv(1)
