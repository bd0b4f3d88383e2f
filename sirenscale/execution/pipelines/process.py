"""Calling a pipeline in a process of its own, where no hang or crash of it can harm the worker."""

import signal
import tempfile
import weakref
from collections.abc import Generator
from contextlib import suppress
from multiprocessing.reduction import send_handle

from sirenscale.errors import InputError
from sirenscale.execution.clusters.child_process import ChildProcess
from sirenscale.execution.pipelines.server import CurveRequest
from sirenscale.numerics.arrays import Floats
from sirenscale.physics.assumptions import OutsidePipeline

_WAIT_SECONDS = 1.0  # between the chances that a waiting task gets to save its chunk
# A store keeps the traceback of each failure, so a longer one loses its middle.
_MOST_CHARACTERS = 3000


class PipelineProcess:
    """The process ends with this object, or with the worker, however that ends."""

    def __init__(self, choice: OutsidePipeline, code: str) -> None:
        self._choice, self._child = choice, ChildProcess("sirenscale.execution.pipelines.server")
        self._last_words = tempfile.TemporaryFile()  # noqa: SIM115 - it lasts as long as the process
        self._kill = weakref.finalize(self, self._child.kill)
        weakref.finalize(self, self._last_words.close)
        with suppress(ConnectionError):  # The first call reports it.
            send_handle(self._child.pipe, self._last_words.fileno(), self._child.process.pid)
            self._child.pipe.send((choice, code))

    @property
    def is_alive(self) -> bool:
        return self._child.process.poll() is None

    def log_likelihood(self, call: CurveRequest) -> Generator[None, None, Floats]:
        """Yields while it waits for the pipeline. Any failure of that is an `InputError`."""
        answer: Floats | str | None = None
        try:
            with suppress(EOFError, ConnectionError):
                self._child.pipe.send(call)
                # The pipeline's own subprocesses may keep the pipe open after it has died.
                while not (is_ready := self._child.pipe.poll(_WAIT_SECONDS)) and self.is_alive:
                    yield
                answer = self._child.pipe.recv() if is_ready else None
        finally:
            if answer is None:  # It has died, or this task was interrupted.
                self._kill()
        if answer is None:
            raise InputError(self._cause_of_death())
        if isinstance(answer, str):
            error = answer.strip().splitlines()[-1][:200]
            raise InputError(f"The pipeline raised {error}\n{_shortened(answer)}")
        return answer

    def _cause_of_death(self) -> str:
        self._last_words.seek(0)
        trace = self._last_words.read().decode(errors="replace")
        if trace.startswith("Timeout"):
            cause = f"passed its timeout of {self._choice.timeout:g} s"
        elif (status := self._child.process.returncode) == -signal.SIGKILL:
            cause = "was killed, as happens when memory runs out"
        elif status < 0:
            cause = f"crashed ({signal.strsignal(-status)})"
        else:
            cause = f"ended its process with the exit status {status}"
        return f"The pipeline {cause}.\n{_shortened(trace)}".strip()


def _shortened(trace: str) -> str:
    half = _MOST_CHARACTERS // 2
    return (trace if len(trace) <= 2 * half else f"{trace[:half]}\n...\n{trace[-half:]}").strip()
