"""Getting a Dask client, for a scheduler that we start or for one that is already running."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, cast

import dask.config
from distributed import Client, Scheduler, SpecCluster

from sirenscale.errors import RunError
from sirenscale.execution.clusters.dask_internals import Keys, quiet_logs
from sirenscale.execution.clusters.worker_settings import HTTP_ADDRESS, PRELOAD

log = logging.getLogger(__name__)


@contextmanager
def private_client(
    keys: Keys, options: dict[str, Any], tasks_per_worker: float, dashboard: bool
) -> Iterator[tuple[Client, Scheduler]]:
    """Starts a scheduler in this process, which only holders of `keys` can join, and its client.

    `options` go to the scheduler, and give for example the host to listen on. The scheduler sends
    each worker `tasks_per_worker` tasks at a time.
    """
    options = options | {
        "protocol": "tls",
        "security": keys,
        "dashboard": dashboard,
        "dashboard_address": HTTP_ADDRESS,
        "preload": [] if dashboard else [PRELOAD],
        # A task is reported once it has lost two workers. `retries` decides what happens then.
        "allowed_failures": 1,
    }
    settings = {
        "distributed.scheduler.http.routes": ["distributed.http.statics"] * dashboard,
        "distributed.scheduler.worker-saturation": tasks_per_worker,
        # Dask's monitoring of itself would take time from handing out tasks.
        "distributed.worker.profile.enabled": False,
        "distributed.admin.tick.interval": "500ms",
    }
    with ExitStack() as stack:
        stack.enter_context(quiet_logs())
        with dask.config.set(settings):
            try:
                cluster = SpecCluster(
                    scheduler={"cls": Scheduler, "options": options}, security=keys
                )
            except RuntimeError as error:
                cause = error.__cause__ or error
                raise RunError(
                    f"The Dask scheduler cannot start: {cause.__cause__ or cause}"
                ) from None
        stack.enter_context(cluster)
        if dashboard:
            port = cluster.scheduler_info["services"]["dashboard"]
            log.warning(
                "Dashboard, for every user of this machine: http://127.0.0.1:%d/status", port
            )
        client = stack.enter_context(Client(cluster, set_as_default=False))
        yield client, cast(Scheduler, cluster.scheduler)


@contextmanager
def running_client(address: str) -> Iterator[Client]:
    """Connects to the user's own scheduler. Any TLS keys come from their Dask configuration."""
    # Given no keys, Dask calls the function that this setting names to get them.
    keys = None if dask.config.get("distributed.client.security-loader") else Keys()
    with quiet_logs():
        try:
            client = Client(address, security=keys, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise RunError(f"No connection to the scheduler at {address}: {error}") from None
        with client:
            yield client
