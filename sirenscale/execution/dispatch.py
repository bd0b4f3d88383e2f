"""Keeping a Dask cluster supplied with tasks."""

from collections.abc import Iterable, Iterator
from itertools import islice

from distributed import Client, as_completed

from sirenscale.execution.task import run_task
from sirenscale.store.chunks import Index
from sirenscale.store.files import Writer
from sirenscale.store.ledger import Outcome


def dispatch(client: Client, writer: Writer, tasks: Iterable[Index]) -> Iterator[Outcome]:
    """Only a window of tasks is on the cluster at a time, and finished ones are released."""
    waiting, running = iter(tasks), as_completed(loop=client.loop)

    def submit(count: int) -> None:
        for index in islice(waiting, count):
            running.add(client.submit(run_task, writer, index, pure=False))

    submit(4 * max(1, sum(client.nthreads().values())))
    for future in running:
        outcome = future.result()
        future.release()
        submit(1)
        yield outcome
