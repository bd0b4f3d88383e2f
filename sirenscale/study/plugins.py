"""The user's own classes that a study file names: finding them, and noticing when they change."""

import hashlib
import inspect
import pkgutil
from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import Field

from sirenscale.errors import InputError

PluginName = Annotated[str, Field(pattern=r"^[\w.]+:[\w.]+$")]
Base = TypeVar("Base")


def plugin_class(name: str, base: type[Base]) -> type[Base]:
    """The subclass of `base` that `name`, as module:Class, stands for."""
    try:
        found = pkgutil.resolve_name(name)
    except Exception as error:
        raise InputError(
            f"The plugin {name} cannot be imported: {error}. Install its package, or add its "
            "folder to PYTHONPATH."
        ) from error
    # A study file is data, so it may not name any other thing to call.
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(f"The plugin {name} is not a subclass of sirenscale.{base.__name__}.")
    return found


def code_hash(name: str, base: type) -> str:
    """A hash of the source files of a plugin's class, and of the user's classes under it."""
    digest = hashlib.sha256()
    for cls in plugin_class(name, base).__mro__:
        if issubclass(cls, base) and not cls.__module__.startswith("sirenscale."):
            try:
                digest.update(Path(inspect.getfile(cls)).read_bytes())
            except (OSError, TypeError) as error:
                raise InputError(f"The plugin {name} must be in a module's file.") from error
    return digest.hexdigest()
