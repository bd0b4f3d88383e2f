"""One task: fill in what one chunk of the store lacks."""

import threading
from collections.abc import Callable
from functools import cache, lru_cache
from time import monotonic

from threadpoolctl import ThreadpoolController

from sirenscale.execution.tasks.chunk import Chunk, Workspace
from sirenscale.numerics.arrays import reuse_freed_memory
from sirenscale.store import partial_saves
from sirenscale.store.files import Writer
from sirenscale.store.ledger import Outcome
from sirenscale.store.tiling import Index

#: A long task saves its chunk this often. Writing the largest chunk takes about 1% of that time.
SAVE_SECONDS = 10.0

# Tasks share their process's caches and BLAS settings, so they take turns to compute. They also
# take turns to write, which bounds the chunks that wait for a slow disk.
_computing, _writing = threading.Lock(), threading.Lock()
_thread_pools = cache(ThreadpoolController)


@lru_cache(maxsize=1)
def workspace(writer: Writer) -> Workspace:
    """The `Workspace` of a run. A process keeps only that of its latest run."""
    reuse_freed_memory()
    return Workspace(writer)


def run_task(writer: Writer, index: Index, make_way: Callable[[], None]) -> Outcome:
    """Fills the chunk `index`. Finished cells are never changed, so running it twice does no harm.

    `make_way` is called when only writing is left, so that the next task can begin.
    """
    # With one thread, matrix products round the same way in every process.
    with _computing, _thread_pools().limit(limits=1):
        chunk = Chunk(workspace(writer), index)
        saved, noted, save_at = chunk.done, 0, monotonic() + SAVE_SECONDS
        for _ in chunk.compute():
            if monotonic() > save_at:
                # If this worker was cut off, another may have its task, and be further on.
                if chunk.done > saved and chunk.done > chunk.count_stored():
                    chunk.write_line_facts()
                    chunk.write()
                    saved = chunk.done
                so_far = Outcome(index, chunk.done, list(chunk.failures()))
                if so_far.settled > noted:
                    partial_saves.note(writer, so_far, noted)
                noted, save_at = so_far.settled, monotonic() + SAVE_SECONDS
        if chunk.done:  # also in a chunk that was finished, since these may be what was lost
            chunk.write_line_facts()
    if chunk.done > saved:
        with _writing:
            make_way()
            chunk.write()
    return Outcome(index, chunk.done, list(chunk.failures()))
