"""Finds the files that a study's `path` names. It may be a file, a glob or a folder."""

import glob
from pathlib import Path

from sirenscale.errors import InputError


def is_pattern(path: Path) -> bool:
    """Whether the path is a glob. A file that exists is not, even if its name holds * or [."""
    return glob.has_magic(str(path)) and not path.exists()


def matching_files(path: Path) -> list[Path]:
    """The files that a path or a glob names, in order. A folder stands for its Parquet files."""
    if path.is_dir():
        # As in Arrow, names that start with these marks are not part of a dataset.
        inside = (file.relative_to(path) for file in path.rglob("*.parquet") if file.is_file())
        return sorted(path / f for f in inside if all(part[0] not in "._" for part in f.parts))
    if not is_pattern(path):
        return [path] if path.is_file() else []
    # The pattern starts below the deepest folder that exists, whose name may hold * or [ itself.
    folder = next(parent for parent in path.parents if parent.is_dir())
    found = glob.glob(str(path.relative_to(folder)), root_dir=folder, recursive=True)  # noqa: PTH207
    return sorted(file for name in found if (file := folder / name).is_file())


def require_files(path: Path) -> list[Path]:
    """As `matching_files`, but it is an error if there are none."""
    if files := matching_files(path):
        return files
    if path.is_dir():
        raise InputError(
            f"{path} is a folder with no Parquet file in it. "
            f"Name its files with a glob, such as {path.name}/*.fits."
        )
    raise InputError(f"{path}: there is no such file. Paths are relative to the study file.")
