"""The progress bar."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

_LOG_SECONDS = 30


@contextmanager
def progress_bar(
    done: int, total: int, seconds: float, show: bool
) -> Iterator[Callable[[int, float], None]]:
    """Gives a function to call with each task's new posteriors and its share of `seconds`.

    The bar goes by estimated time, as tasks differ in cost. A log file gets a line now and then.
    """
    console = Console(stderr=True, quiet=not show)
    columns = (
        BarColumn(24),
        TextColumn("{task.description}"),
        TimeRemainingColumn(elapsed_when_finished=True),
    )
    start, first = monotonic(), done
    logged = start
    with Progress(
        *columns,
        console=console,
        refresh_per_second=4,
        speed_estimate_period=600,
        disable=not show,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(f"{done:,} of {total:,} posteriors", total=seconds)

        def advance(posteriors: int, share: float) -> None:
            nonlocal done, logged
            done, now = done + posteriors, monotonic()
            text = f"{done:,} of {total:,} posteriors, {(done - first) / (now - start):,.0f}/s"
            bar.update(task, advance=share, description=text)
            if not (console.is_interactive or console.is_jupyter) and now - logged > _LOG_SECONDS:
                console.print(bar.get_renderable())
                logged = now

        yield advance
        bar.update(task, completed=seconds)
