"""Trying failed tasks again, and giving up on them."""

from collections.abc import Callable, Generator, Iterable, Iterator

from sirenscale.errors import RunError
from sirenscale.execution.tasks.attempt import Result
from sirenscale.store.ledger import Outcome
from sirenscale.store.tiling import Index

#: Runs tasks, given whether they have failed before, and gives their results in any order.
Compute = Callable[[Iterable[Index], bool], Iterator[tuple[Index, Result]]]

ATTEMPTS = 3


def outcomes(
    compute: Compute, tasks: Iterable[Index], give_up: Callable[[Index, str], Outcome]
) -> Generator[Outcome, None, None]:
    """One for each task. Those that fail wait until all others are finished."""
    for number in range(1, ATTEMPTS + 1):
        failed = []
        for index, result in compute(tasks, number > 1):
            if isinstance(result, RunError):
                raise result
            if isinstance(result, Outcome):
                yield result
            elif number == ATTEMPTS:
                yield give_up(index, result)
            else:
                failed.append(index)
        if not (tasks := failed):
            return
