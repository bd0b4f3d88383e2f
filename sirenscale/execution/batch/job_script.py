"""The script of a job that runs workers. dask-jobqueue writes it, with our options added."""

import os
import re
import shlex
import sys
from pathlib import Path
from typing import Any

import dask.config
from distributed import Security

from sirenscale.errors import InputError
from sirenscale.execution.batch.cluster_file import read_settings
from sirenscale.execution.batch.systems import SYSTEMS
from sirenscale.execution.clusters.worker_settings import (
    CERTIFICATE_FILE,
    HTTP_ADDRESS,
    KEY_FILE,
    PRELOAD,
    WORKER_ENVIRONMENT,
)
from sirenscale.store.files import PRIVATE

#: Workers retire this long before the walltime. That covers their start, which can take a minute
#: on a busy file system, and their closing, in which Dask waits 30 s for a running task.
_MARGIN_SECONDS = 300
#: The settings that dask-jobqueue's job class does not take, or that we handle ourselves.
_NOT_FOR_JOBS = ("name", "scheduler-options", "shared-temp-directory", "log-directory")


class JobTemplate:
    """The jobs that `cluster`, a file or a batch system's name, describes for the store `root`."""

    def __init__(self, cluster: str | os.PathLike[str], root: Path) -> None:
        self._cluster = cluster
        self._name, self._settings = read_settings(cluster)
        #: The number of workers in each job.
        self.processes: int = self._settings["processes"] or self._settings["cores"]
        logs = os.path.expandvars(self._settings["log-directory"] or "")
        self.logs = Path(logs).expanduser().absolute() if logs else root / PRIVATE / "logs"
        self.scheduler_options = _as_keywords(self._settings["scheduler-options"])
        if "host" not in self.scheduler_options:  # Dask refuses a host together with an interface
            self.scheduler_options.setdefault("interface", self._settings["interface"])
        example = self._job("tls://SCHEDULER", root / PRIVATE / "KEYS", "JOB")
        #: The script of a job, with stand-ins for the address and the names that a run chooses.
        self.script: str = example.job_script()
        self.system = SYSTEMS[self._name](example)

    def log(self, name: str) -> Path:
        """The file that gets the output of the job `name`."""
        return self.logs / f"{name}.log"

    def script_for(self, address: str, keys: Path, name: str) -> str:
        """The script of the job `name`, whose workers join `address` with the keys in `keys`."""
        return str(self._job(address, keys, name).job_script())

    def _job(self, address: str, keys: Path, name: str) -> Any:
        settings = self._settings
        options = _as_keywords({key: settings[key] for key in settings if key not in _NOT_FOR_JOBS})
        if self._name == "htcondor":
            options.pop("walltime", None)  # HTCondor has no walltime; ours only retires workers
        exports = " ".join(f"{key}={_quoted(value)}" for key, value in WORKER_ENVIRONMENT.items())
        certificate = _quoted(keys / CERTIFICATE_FILE)
        options |= {
            "job_name": settings["name"],
            "processes": self.processes,
            "python": settings["python"] or _quoted(sys.executable),
            # The certificate signs itself, so it is also its own authority.
            "security": Security(
                tls_ca_file=certificate,
                tls_worker_cert=certificate,
                tls_worker_key=_quoted(keys / KEY_FILE),
            ),
            "job_script_prologue": [
                f"exec >>{_quoted(self.log(name))} 2>&1 || exit",
                f"export {exports}",
                *map(str, settings["job-script-prologue"]),
            ],
            # If an option is given twice the last one counts, so the user's come after ours.
            "worker_extra_args": [*self._worker_options(), *settings["worker-extra-args"]],
        }
        try:
            # Otherwise the job would take a second log folder from Dask's configuration.
            with dask.config.set({f"jobqueue.{self._name}.log-directory": None}):
                return SYSTEMS[self._name].job_class(address, name=name, **options)
        except (ValueError, TypeError, KeyError) as error:
            raise InputError(f"{self._cluster}: {error}") from None

    def _worker_options(self) -> list[str]:
        options = [
            "--nthreads 1",
            f"--no-dashboard --dashboard-address {HTTP_ADDRESS}",
            f"--preload {PRELOAD} --preload-nanny {PRELOAD}",
        ]
        if walltime := SYSTEMS[self._name].seconds(self._settings.get("walltime") or ""):
            margin = min(_MARGIN_SECONDS, walltime // 3)
            # The stagger keeps all workers from retiring in the same second.
            options.append(f"--lifetime {walltime - margin}s --lifetime-stagger {margin // 5}s")
        return options


def _quoted(text: str | Path) -> str:
    """Quotes text as one word for the shell.

    HTCondor would expand $(...) even within quotes, so an empty string is put after each $.
    """
    if re.search(r"[\x00-\x1f\\]", str(text)):
        raise InputError(
            f"{str(text)!r} cannot stand in a job script. Choose a path with no backslash or "
            "line break."
        )
    return shlex.quote(str(text)).replace("$", "$''")


def _as_keywords(settings: dict[str, Any]) -> dict[str, Any]:
    """The same settings, with the underscores that Python's keyword arguments need."""
    return {key.replace("-", "_"): value for key, value in settings.items()}
