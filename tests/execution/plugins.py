"""A host model that holds up, fails or kills the worker that uses it."""

import os
import signal
import threading
import time
from pathlib import Path

import sirenscale as ss
from sirenscale.execution.tasks import task

# A worker imports this module before its first task, so here the drill can reach its settings.
if "SAVE_AFTER_EACH_PIECE" in os.environ:
    task.SAVE_SECONDS = 0


class Obstructed(ss.HostModel):
    columns = ("abs_mag",)

    def __init__(self, folder):
        self.folder = Path(folder)

    def weight(self, galaxies):
        # The driver's checks call this too, but from the main thread.
        in_worker = threading.current_thread() is not threading.main_thread()
        if in_worker and galaxies["abs_mag"][0] == -21:
            while (self.folder / "wait").exists():
                (self.folder / f"waiting.{os.getpid()}").touch()
                time.sleep(0.05)
            if (self.folder / "die").exists():
                os.kill(os.getpid(), signal.SIGKILL)
        return 1.0


class Slow(ss.HostModel):
    """No estimate knows what this costs."""

    def rate(self, z):
        time.sleep(0.003)
        return 1 + z
