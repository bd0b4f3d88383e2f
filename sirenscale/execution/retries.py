"""Trying failed tasks again, and giving up on them."""

from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator

from sirenscale.errors import RunError
from sirenscale.execution.tasks.attempt import Result
from sirenscale.store.ledger import Outcome
from sirenscale.store.tiling import Index

#: A function that runs tasks, and yields each one's index and result, in any order. Its second
#: argument says whether these tasks have failed before.
Compute = Callable[[Iterable[Index], bool], Iterator[tuple[Index, Result]]]

#: How often a task is tried. A lost node may spoil one try or two; a fault in the task spoils all.
ATTEMPTS = 3


def outcomes(
    compute: Compute,
    tasks: Iterable[Index],
    done: Callable[[Index], int],
    give_up: Callable[[Index, str], Outcome],
) -> Generator[Outcome, None, None]:
    """Runs the tasks, and yields their outcomes.

    A task that fails is tried again after all the others have finished. If its last try fails too,
    `give_up` makes an outcome from its error. `done` counts the posteriors in a task's chunk. The
    tries are counted anew whenever that has grown, so a task may outlast many jobs' walltimes.
    """
    failures = Counter[tuple[Index, int]]()
    while True:
        failed = []
        for index, result in compute(tasks, bool(failures)):
            if isinstance(result, RunError):
                raise result
            if isinstance(result, Outcome):
                yield result
                continue
            failures[state := (index, done(index))] += 1
            if failures[state] == ATTEMPTS:
                yield give_up(index, result)
            else:
                failed.append(index)
        if not (tasks := failed):
            return
