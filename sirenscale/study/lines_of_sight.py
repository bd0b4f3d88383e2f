"""The lines of sight that a study names."""

import glob
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sirenscale.catalogs.request import Pixels
from sirenscale.errors import InputError
from sirenscale.study import seeds
from sirenscale.study.schema import MAX_LINES, LineOfSight, Study

_COMPRESSION = (".gz", ".bz2", ".xz", ".zst", ".lz4")


@dataclass(frozen=True)
class Line:
    label: str
    #: The name of its [[los]].
    entry: str
    #: The file that holds its galaxies, if it has one of its own.
    file: str | None = None
    isotropic: bool = False

    @property
    def group(self) -> str:
        """Lines of sight of one group are alike, and can be pooled."""
        return self.label if self.isotropic else self.entry


def is_pattern(path: Path) -> bool:
    return glob.has_magic(str(path)) and not path.exists()


def matches(path: Path) -> list[Path]:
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
    if files := matches(path):
        return files
    if path.is_dir():
        raise InputError(
            f"{path} is a folder with no Parquet file in it. "
            f"Name its files with a glob, such as {path.name}/*.fits."
        )
    raise InputError(f"{path}: there is no such file. Paths are relative to the study file.")


def pixels(study: Study, entry: LineOfSight) -> Pixels:
    seed = seeds.key(study.seed, "pixels", entry.name)
    return Pixels(entry.name, entry.area_deg2 or 0, entry.count or 1, seed)


def area_deg2(entry: LineOfSight) -> float | None:
    if entry.radius_deg:
        return float(4 * np.pi * np.degrees(np.sin(np.radians(entry.radius_deg) / 2)) ** 2)
    return entry.area_deg2


def expand(study: Study, known: Sequence[Line] = ()) -> list[Line]:
    """All lines of sight. Where an entry's files are gone, its `known` ones stand."""
    lines: list[Line] = []
    for entry in study.los:
        own = [line for line in known if line.entry == entry.name and not line.isotropic]
        if not (own and entry.path and not matches(entry.path)):
            own = _lines_of(study, entry)
        lines += own
        if entry.isotropic:
            lines.append(Line(f"{entry.name}/all", entry.name, isotropic=True))
    label, count = Counter(line.label for line in lines).most_common(1)[0]
    if count > 1:
        raise InputError(
            f"{count} lines of sight have the label {label!r}. Rename a file or [[los]]."
        )
    if len(lines) > MAX_LINES + len(study.los):
        raise InputError(
            f"A study can have at most {MAX_LINES:,} lines of sight, not {len(lines):,}."
        )
    return lines


def _lines_of(study: Study, entry: LineOfSight) -> list[Line]:
    if entry.kind == "pixels":
        return [Line(label, entry.name) for label in pixels(study, entry).labels]
    if entry.path is None:
        return [Line(entry.name, entry.name)]
    files = require_files(entry.path)
    if is_pattern(entry.path):
        names = [_stem(file) for file in files]
        if len(set(names)) < len(names):  # The folders of a partitioned dataset tell them apart.
            top = os.path.commonpath(files)
            names = [(file.parent.relative_to(top) / _stem(file)).as_posix() for file in files]
        return [
            Line(f"{entry.name}/{n}", entry.name, str(f)) for n, f in zip(names, files, strict=True)
        ]
    if entry.isotropic:
        raise InputError(f"[[los]] {entry.name!r}: isotropic needs pixels or a glob, not one file.")
    return [Line(entry.name, entry.name, str(entry.path))]


def _stem(file: Path) -> str:
    return Path(file.stem).stem if file.suffix.lower() in _COMPRESSION else file.stem
