"""The store of a measurement from real events. It is small, and so is written whole."""

import json
import os
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from sirenscale.errors import InputError, RunError
from sirenscale.store.files import local_path, unwritable

if TYPE_CHECKING:
    import xarray as xr

FORMAT = 1
#: The attribute that marks such a store. Its value is the format.
_MARK = "sirenscale_measurement"


def is_measurement(folder: Path) -> bool:
    try:
        return _MARK in json.loads((folder / "zarr.json").read_bytes())["attributes"]
    except (OSError, ValueError, KeyError, TypeError):
        return False


def require_free(store: str | os.PathLike[str]) -> None:
    """Refuses a path that holds anything but an earlier measurement, or cannot be written."""
    folder = local_path(store)
    if is_measurement(folder):
        arrays = open_measurement(folder).variables
        own = {"zarr.json", *arrays}
        if others := sorted(
            p.name for p in folder.iterdir() if p.name not in own and p.name[0] != "."
        ):
            raise InputError(
                f"{folder} also holds {others[0]}, which would be lost. Move that, or choose "
                "another path with -o."
            )
    elif folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} exists and is not a measurement. Choose another path with -o.")
    parent = next(parent for parent in folder.parents if parent.exists())
    if not (parent.is_dir() and os.access(parent, os.W_OK)):
        raise InputError(f"{folder} cannot be written. Choose another path with -o.")


def write(measured: "xr.Dataset", store: str | os.PathLike[str]) -> None:
    """An earlier measurement is replaced only once the new one is whole."""
    require_free(store)
    folder = local_path(store)
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=f".{folder.name}-", dir=folder.parent) as beside:
            new = Path(beside) / "new"
            with warnings.catch_warnings(action="ignore"):  # Zarr warns of consolidated metadata.
                measured.assign_attrs({_MARK: FORMAT}).to_zarr(new, zarr_format=3)
            if folder.exists():
                folder.rename(Path(beside) / "old")
            new.rename(folder)
    except OSError as error:
        raise unwritable(folder, error) from None


def open_measurement(folder: Path) -> "xr.Dataset":
    """The whole measurement, in memory."""
    import xarray as xr

    try:
        measured = xr.load_dataset(folder, engine="zarr")
    except Exception as error:  # On a damaged file, the libraries raise errors of every kind.
        raise RunError(f"{folder} is damaged ({error}). Delete it, and measure again.") from error
    if (found := measured.attrs.pop(_MARK)) > FORMAT:
        raise InputError(
            f"{folder} has format {found}, from a newer SirenScale. Upgrade to open it."
        )
    return measured
