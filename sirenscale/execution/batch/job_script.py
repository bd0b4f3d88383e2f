"""The script of a job that runs workers."""

import os
import re
import shlex
import sys
from pathlib import Path
from typing import Any

import dask.config

from sirenscale.errors import InputError
from sirenscale.execution.batch.cluster_file import read_settings
from sirenscale.execution.batch.systems import SYSTEMS
from sirenscale.execution.clusters.worker_settings import HTTP_ADDRESS, PRELOADS, WORKER_ENVIRONMENT
from sirenscale.store.files import PRIVATE

#: The files of a run's keys. The certificate signs itself.
CERTIFICATE, KEY = "certificate.pem", "key.pem"

_MARGIN_SECONDS = 300
_NOT_FOR_JOBS = ("name", "scheduler-options", "shared-temp-directory", "log-directory")


def _literal(text: str | Path) -> str:
    """One word for the shell. The break after each $ keeps HTCondor from seeing a macro."""
    if re.search(r"[\x00-\x1f\\]", str(text)):
        raise InputError(
            f"{str(text)!r} cannot stand in a job script. Choose a path with no backslash or "
            "line break."
        )
    return shlex.quote(str(text)).replace("$", "$''")


def _as_keywords(settings: dict[str, Any]) -> dict[str, Any]:
    return {key.replace("-", "_"): value for key, value in settings.items()}


class JobTemplate:
    """The jobs that the file or configuration name `cluster` describes, for the store `root`."""

    def __init__(self, cluster: str | os.PathLike[str], root: Path) -> None:
        self._cluster = cluster
        self._name, self._settings = read_settings(cluster)
        self.system = SYSTEMS[self._name]
        #: The workers in each job.
        self.processes: int = self._settings["processes"] or self._settings["cores"]
        logs = os.path.expandvars(self._settings["log-directory"] or "")
        self.logs = Path(logs).expanduser().absolute() if logs else root / PRIVATE / "logs"
        self.scheduler_options = _as_keywords(self._settings["scheduler-options"])
        if "host" not in self.scheduler_options:  # Dask refuses a host with an interface
            self.scheduler_options.setdefault("interface", self._settings["interface"])
        #: As that of a real job, but for the address and the names that each run chooses.
        self.script: str = self.job("tls://SCHEDULER", root / PRIVATE / "KEYS", "JOB").job_script()

    def log(self, name: str) -> Path:
        return self.logs / f"{name}.log"

    def job(self, address: str, keys: Path, name: str) -> Any:
        """A dask-jobqueue job, whose workers' names begin with `name`."""
        settings = self._settings
        options = _as_keywords({key: settings[key] for key in settings if key not in _NOT_FOR_JOBS})
        if self._name == "htcondor":
            options.pop("walltime", None)  # it has none, though a pool may set a limit
        exports = " ".join(f"{key}={_literal(value)}" for key, value in WORKER_ENVIRONMENT.items())
        options |= {
            "job_name": settings["name"],
            "processes": self.processes,
            "python": settings["python"] or _literal(sys.executable),
            "job_script_prologue": [
                f"exec >>{_literal(self.log(name))} 2>&1 || exit",
                f"export {exports}",
                *map(str, settings["job-script-prologue"]),
            ],
            # Where an option stands twice the last one counts, so the user's follow ours.
            "worker_extra_args": [*self._worker_options(keys), *settings["worker-extra-args"]],
        }
        try:
            # The job would else take its log folder from Dask's configuration.
            with dask.config.set({f"jobqueue.{self._name}.log-directory": None}):
                job = self.system.job_class(address, name=name, **options)
        except (ValueError, TypeError, KeyError) as error:
            raise InputError(f"{self._cluster}: {error}") from None
        job.submit_command += " " + shlex.join(self.system.log_options(self.log(name)))
        return job

    def _worker_options(self, keys: Path) -> list[str]:
        certificate = _literal(keys / CERTIFICATE)
        options = [
            "--nthreads 1",
            f"--tls-ca-file {certificate} --tls-cert {certificate}",
            f"--tls-key {_literal(keys / KEY)}",
            f"--no-dashboard --dashboard-address {HTTP_ADDRESS}",
            *(f"--preload {module}" for module in PRELOADS),
            f"--preload-nanny {PRELOADS[0]}",
        ]
        if walltime := self.system.seconds(self._settings.get("walltime") or ""):
            # The margin covers the worker's start, and the task that it has in hand.
            margin = min(_MARGIN_SECONDS, walltime // 3)
            options.append(f"--lifetime {walltime - margin}s --lifetime-stagger {margin // 5}s")
        return options
