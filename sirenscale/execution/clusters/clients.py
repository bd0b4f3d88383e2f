"""A Dask scheduler in this process, open only to holders of the run's keys."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import dask.config
from distributed import Client, Scheduler, Security, SpecCluster
from distributed.utils import silence_logging_cmgr

from sirenscale.errors import RunError
from sirenscale.execution.clusters.dask_internals import independent_connections
from sirenscale.execution.clusters.worker_settings import HTTP_ADDRESS, PRELOADS

log = logging.getLogger(__name__)


@contextmanager
def private_client(
    keys: Security, options: dict[str, Any], saturation: float, dashboard: bool
) -> Iterator[tuple[Client, Any]]:
    """A client and its scheduler. `options` are the latter's, such as the host to listen on."""
    options = options | {
        "protocol": "tls",
        "security": keys,
        "dashboard": dashboard,
        "dashboard_address": HTTP_ADDRESS,
        "preload": [] if dashboard else list(PRELOADS),
        "allowed_failures": 1,
    }
    settings = {
        "distributed.scheduler.http.routes": ["distributed.http.statics"] * dashboard,
        "distributed.scheduler.worker-saturation": saturation,
        "distributed.worker.profile.enabled": False,
        "distributed.admin.tick.interval": "500ms",
    }
    with ExitStack() as stack:
        stack.enter_context(silence_logging_cmgr(logging.CRITICAL))
        stack.enter_context(independent_connections())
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
        yield stack.enter_context(Client(cluster, set_as_default=False)), cluster.scheduler


@contextmanager
def running_client(address: str) -> Iterator[Client]:
    """Of the user's own scheduler. Any keys come from their Dask configuration."""
    with silence_logging_cmgr(logging.CRITICAL), independent_connections():
        try:
            client = Client(address, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise RunError(f"No connection to the scheduler at {address}: {error}") from None
        with client:
            yield client
