"""Starting a Python process that works for the driver, and notices when the driver has gone."""

import os
import signal
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from multiprocessing import Pipe

_PROGRAM = """
import sys
sys.path[:] = sys.argv[2:]
from multiprocessing.connection import Connection
from {module} import main
main(Connection(int(sys.argv[1])))
"""


class ChildProcess:
    """Runs `main(pipe)` of `module` in a new process, with `environment` added to ours.

    The pipe closes when the driver ends, however it ends. Unlike `multiprocessing`, this does not
    run the user's script again, so that script needs no `if __name__ == "__main__"`.
    """

    def __init__(self, module: str, environment: Mapping[str, str] | None = None) -> None:
        self.pipe, other_end = Pipe()
        program = _PROGRAM.format(module=module)
        with other_end:
            self.process = subprocess.Popen(
                [sys.executable, "-c", program, str(other_end.fileno()), *sys.path],
                env={**os.environ, **(environment or {})},
                stdin=subprocess.DEVNULL,
                stdout=2,  # stderr, so that a plugin's prints do not end up among the results
                pass_fds=[other_end.fileno()],
                start_new_session=True,  # Ctrl-C should reach the driver alone
            )

    def kill(self) -> None:
        """Ends the process and all that it has started, unless it has ended properly already."""
        self.pipe.close()
        if self.process.returncode != 0:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
