"""Reading a cluster file, which is in dask-jobqueue's own format."""

import os
from pathlib import Path
from typing import Any

import dask.config
import yaml

from sirenscale.errors import InputError, suggest
from sirenscale.execution.batch.systems import SYSTEMS

#: Keys that dask-jobqueue has deprecated, with their successors.
_RENAMED = {
    "extra": "worker-extra-args",
    "env-extra": "job-script-prologue",
    "job-extra": "job-extra-directives",
    "header-skip": "job-directives-skip",
    "project": "account",
}
#: Keys whose value is a list of lines, and keys whose value is a single word.
_LISTS = ("worker-extra-args", "job-script-prologue", "job-directives-skip")
_WORDS = ("name", "queue", "account", "interface", "walltime", "resource-spec", "job-mem")


def read_settings(cluster: str | os.PathLike[str]) -> tuple[str, dict[str, Any]]:
    """The batch system's name, and its checked settings.

    `cluster` is a file, or just the name of a system. A setting that the file leaves out is taken
    from the user's Dask configuration, and then from dask-jobqueue's defaults.
    """
    path = Path(cluster).expanduser()
    if path.is_file():
        name, own = _read_file(path)
    elif str(cluster) in SYSTEMS:
        name, own = str(cluster), {}
    else:
        raise InputError(f"{cluster}: there is no such file. {suggest(str(cluster), SYSTEMS)}")
    if name not in SYSTEMS:
        raise InputError(
            f"{cluster}: the batch system {name!r} is not supported. {suggest(name, SYSTEMS)}"
        )
    defaults = _hyphenated(dask.config.get(f"jobqueue.{name}"))
    for key in own:
        if key not in {*defaults, *_RENAMED, "walltime"}:
            raise InputError(f"{cluster}: unknown key {key!r}. {suggest(key, defaults)}")
    settings = defaults | {key: value for key, value in own.items() if value is not None}
    for key, value in settings.items():
        if problem := _problem(name, key, value):
            raise InputError(f"{cluster}: {key} {problem}.")
    if (settings["processes"] or 0) > settings["cores"]:
        raise InputError(f"{cluster}: processes should be at most cores.")
    return name, {key: value for key, value in settings.items() if key not in _RENAMED}


def _hyphenated(settings: dict[Any, Any]) -> dict[str, Any]:
    """Dask takes both job_cpu and job-cpu. This writes every key in the second way."""
    return {str(key).replace("_", "-"): value for key, value in settings.items()}


def _read_file(path: Path) -> tuple[str, dict[str, Any]]:
    try:
        [(name, settings)] = yaml.safe_load(path.read_bytes())["jobqueue"].items()
        return str(name), _hyphenated(settings)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(
            f"{path}: cannot be read as YAML: {' '.join(str(error).split())}"
        ) from None
    except (KeyError, TypeError, ValueError, AttributeError):
        raise InputError(
            f"{path}: should hold `jobqueue:`, under that one batch system such as `slurm:`, and "
            "under that its settings."
        ) from None


def _problem(system: str, key: str, value: Any) -> str | None:
    """What is wrong with a setting, if anything. dask-jobqueue checks hardly any of them."""
    if value is None:
        return "is required" if key in ("cores", "memory", "disk") else None
    if key in _RENAMED:
        return f"is now called {_RENAMED[key]}"
    if key in ("cores", "processes", "job-cpu") and not (type(value) is int and value > 0):
        return "should be a whole number, at least 1"
    if key == "walltime" and not isinstance(value, str):
        return 'should be in quotes, such as "01:00:00"'  # YAML reads 1:00:00 as 3600
    if key in _WORDS and len(str(value).split()) != 1:
        return "should be one word"
    if key == "log-directory" and not isinstance(value, str):
        return "should be a path"
    if key == "scheduler-options" or (key == "job-extra-directives" and system == "htcondor"):
        return None if isinstance(value, dict) else "should be a table of keys and values"
    if key in _LISTS or key.endswith(("-directives", "-command-extra")):
        listed = isinstance(value, list) and all(isinstance(each, str | int) for each in value)
        return None if listed else "should be a list of lines"
    return None
