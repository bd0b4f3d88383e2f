"""A host model that holds up, fails or kills the worker that uses it."""

import os
import signal
import threading
import time
from pathlib import Path

import sirenscale as ss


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
