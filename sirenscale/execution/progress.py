"""The progress bar."""

import sys
from datetime import timedelta
from time import monotonic
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

#: The pause between two updates, in a log file and on a screen.
_LOG_SECONDS, _SCREEN_SECONDS = 30, 0.25


class ProgressBar:
    """Shows how far a run is. Tasks differ in cost, so it goes by their estimated `seconds`.

    A terminal gets a bar, a notebook a line that rewrites itself, and a log a line now and then.
    """

    def __init__(self, done: int, total: int, seconds: float, show: bool) -> None:
        self._first = self._done = done
        self._failed = 0
        self._total, self._note, self._shown, self._show = total, "", "", show
        console = Console(stderr=True)
        self._notebook = console.is_jupyter
        self._live = show and console.is_interactive and not self._notebook
        self._bar = Progress(
            BarColumn(20),
            TextColumn("{task.description}", markup=False),
            console=console,
            refresh_per_second=4,
            speed_estimate_period=600,
            get_time=monotonic,
            redirect_stdout=False,
        )
        self._start = self._printed = monotonic()
        self._task = self._bar.add_task("", total=seconds)

    def __enter__(self) -> Self:
        self._update(at_once=self._live or self._notebook)
        if self._live:
            self._bar.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._update(at_once=self._done > self._first, last=True)
        if self._live:
            self._bar.stop()
        elif self._notebook and self._show:
            sys.stderr.write("\n")

    def advance(self, posteriors: int, seconds: float, failed: int = 0) -> None:
        """Adds finished and failed posteriors, and the time that was estimated for them."""
        self._done += posteriors
        self._failed += failed
        self._bar.advance(self._task, seconds)
        self._update()

    def note(self, text: str) -> None:
        """Says what the workers are doing, such as waiting in a queue."""
        if text != self._note:
            self._note = text
            if self._done == self._first:
                self._start = monotonic()  # the first wait is no part of the rate
            self._update(at_once=True)

    def _update(self, at_once: bool = False, last: bool = False) -> None:
        now = monotonic()
        pause = _SCREEN_SECONDS if self._live or self._notebook else _LOG_SECONDS
        if not self._show or not (at_once or now - self._printed > pause):
            return
        text = self._text(now - self._start, last)
        if self._live:
            self._bar.update(self._task, description=text)
        else:
            sys.stderr.write(f"\r{text:{len(self._shown)}}" if self._notebook else f"{text}\n")
            sys.stderr.flush()
        self._printed, self._shown = now, text

    def _text(self, elapsed: float, last: bool) -> str:
        text = f"{self._done:,} of {self._total:,} posteriors"
        if self._failed:
            text += f", {self._failed:,} failed"
        if self._done > self._first:
            rate = (self._done - self._first) / elapsed
            text += f", {rate:,.{0 if rate >= 10 else 2}f}/s"
        if last:
            return f"{text}, took {timedelta(seconds=round(elapsed))}"
        if (left := self._bar.tasks[0].time_remaining) is not None:
            text += f", {timedelta(seconds=left)} left"
        return f"{text}. {self._note}" if self._note else text
