"""The process in which a pipeline runs. The worker's side is `process`."""

import faulthandler
import os
import select
import signal
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle

import numpy as np

from sirenscale.errors import RunError
from sirenscale.numerics.arrays import Floats
from sirenscale.physics.assumptions import OutsidePipeline
from sirenscale.pipelines.mock import Columns, Mock
from sirenscale.pipelines.pipeline import Pipeline
from sirenscale.study.plugins import code_hash, plugin_class


@dataclass(frozen=True)
class CurveRequest:
    """A request for one curve of ln L."""

    #: The mock without its events, or None if that of the call before still holds.
    shared: Mock | None
    events: Columns
    seed: int
    H0: Floats


class Server:
    """Keeps a pipeline, and what it has prepared, from one call to the next.

    A step that passes its timeout ends the process, after its traceback has been written to the
    file descriptor `last_words`. `code` is the hash of the plugin that the store has recorded.
    """

    def __init__(self, choice: OutsidePipeline, code: str, last_words: int) -> None:
        self._choice, self._code, self._last_words = choice, code, last_words
        self._pipeline: Pipeline | None = None
        self._is_prepared = False

    def answer(self, call: CurveRequest) -> Floats | str:
        """What the pipeline returns, or the traceback of what it raises."""
        if call.shared is not None:
            self._shared, self._is_prepared = call.shared, False
        try:
            if self._pipeline is None:
                kind = plugin_class(self._choice.plugin, Pipeline)  # type: ignore[type-abstract]
                # This process may have been started long after the run, in place of one that died.
                if code_hash(self._choice.plugin, Pipeline) != self._code:
                    raise RunError("Its file has changed since the run began. Undo that change.")
                with self._time_limit():
                    self._pipeline = kind(**self._choice.keywords)
            if not self._is_prepared:
                with self._time_limit():
                    self._pipeline.prepare(_protected(self._shared))
                self._is_prepared = True
            mock = _protected(replace(self._shared, events=call.events, seed=call.seed))
            with self._time_limit():
                result = self._pipeline.log_likelihood(mock, call.H0.copy())
                return np.asarray(np.ma.asarray(result, float).filled(np.nan))
        except (Exception, SystemExit) as error:
            assert error.__traceback__
            return "".join(traceback.format_exception(None, error, error.__traceback__.tb_next))

    @contextmanager
    def _time_limit(self) -> Iterator[None]:
        # This timer runs outside the interpreter, so it also ends a hang in compiled code.
        faulthandler.dump_traceback_later(self._choice.timeout, exit=True, file=self._last_words)
        try:
            yield
        finally:
            faulthandler.cancel_dump_traceback_later()


def _protected(mock: Mock) -> Mock:
    """A copy through which a pipeline cannot change what later calls are given."""
    for values in (*mock.galaxies.values(), *mock.unlisted.values()):
        values.flags.writeable = False
    return replace(mock, galaxies=dict(mock.galaxies), unlisted=dict(mock.unlisted))


def end_with(pipe: Connection) -> None:
    """Ends this process, and all that it has started, as soon as the pipe's other end closes."""

    def watch() -> None:
        hang_up = select.poll()
        hang_up.register(pipe, select.POLLHUP)
        hang_up.poll()
        os.killpg(0, signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()


def main(pipe: Connection) -> None:
    end_with(pipe)
    with suppress(EOFError, ConnectionError):
        last_words = recv_handle(pipe)
        faulthandler.enable(last_words)
        choice, code = pipe.recv()
        server = Server(choice, code, last_words)
        while True:
            pipe.send(server.answer(pipe.recv()))
