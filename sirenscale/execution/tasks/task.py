"""One task: fill in what one chunk of the store lacks."""

import threading
from collections.abc import Callable
from functools import cache, lru_cache

import numpy as np
from threadpoolctl import ThreadpoolController

from sirenscale.execution.tasks.chunk import Chunk, Workspace
from sirenscale.numerics.arrays import reuse_freed_memory
from sirenscale.store.files import Writer
from sirenscale.store.ledger import Outcome
from sirenscale.store.tiling import Index

# Tasks share their process's caches and BLAS settings, so they take turns to compute. They also
# take turns to write, which bounds the chunks that wait for a slow disk.
_computing, _writing = threading.Lock(), threading.Lock()
_thread_pools = cache(ThreadpoolController)


@lru_cache(maxsize=1)
def workspace(writer: Writer) -> Workspace:
    reuse_freed_memory()
    return Workspace(writer)


def run_task(writer: Writer, index: Index, make_way: Callable[[], None]) -> Outcome:
    """Finished cells are never changed, so running a task twice does no harm.

    `make_way` is called when only writing is left, so that the next task can begin.
    """
    # With one thread, matrix products round the same way in every process.
    with _computing, _thread_pools().limit(limits=1):
        chunk = Chunk(workspace(writer), index)
        lacking = int(chunk.missing.sum())
        failures = list(chunk.compute())
        gained = sum(failure.posteriors for failure in failures) < lacking
        if gained or not lacking:  # in a finished chunk, the facts may be what was lost
            chunk.write_line_facts()
    if gained:
        with _writing:
            make_way()
            chunk.write()
    return Outcome(index, int(np.sum(~np.isnan(chunk.values["rank"]))), failures)
