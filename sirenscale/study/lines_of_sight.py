"""Expands each [[los]] table of a study into its lines of sight, and gives them their labels."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sirenscale.catalogs.request import Pixels
from sirenscale.errors import InputError
from sirenscale.physics.footprint import Cap
from sirenscale.study import seeds
from sirenscale.study.file_paths import is_pattern, matching_files, require_files
from sirenscale.study.schema import Study
from sirenscale.study.sections import MAX_LINES, LineOfSight

#: The centre of a built-in survey that gives only its area, as (ra, dec) in degrees.
DEFAULT_CENTRE = (180.0, 30.0)

#: A label leaves out such a suffix together with the one before it, as in "a.csv.gz".
_COMPRESSION = (".gz", ".bz2", ".xz", ".zst", ".lz4")


@dataclass(frozen=True)
class ResolvedLineOfSight:
    """One label on the cube's `los` axis. A [[los]] table may give many of them."""

    label: str
    #: The name of the [[los]] table that it comes from.
    entry: str
    #: The file that holds its galaxies, if it has one of its own.
    file: str | None = None
    #: Whether this is the label NAME/all, which draws its events from all the table's others.
    isotropic: bool = False

    @property
    def group(self) -> str:
        """The name of a set of lines of sight that are alike, so their results can be pooled."""
        return self.label if self.isotropic else self.entry


def pixels(study: Study, entry: LineOfSight) -> Pixels:
    """The HEALPix pixels that a [[los]] table asks for."""
    seed = seeds.key(study.seed, "pixels", entry.name)
    return Pixels(entry.name, entry.area_deg2 or 0, entry.count or 1, seed)


def area_deg2(entry: LineOfSight) -> float | None:
    """The area of each of the table's lines of sight, if the study states it."""
    if entry.radius_deg:
        return float(4 * np.pi * np.degrees(np.sin(np.radians(entry.radius_deg) / 2)) ** 2)
    return entry.area_deg2


def cap(entry: LineOfSight) -> Cap:
    """The sky that a cone covers, or a survey of a built-in universe."""
    ra, dec = (entry.ra or 0, entry.dec or 0) if entry.radius_deg else DEFAULT_CENTRE
    return Cap(ra, dec, area_deg2(entry) or 0)


def expand(study: Study, known: Sequence[ResolvedLineOfSight] = ()) -> list[ResolvedLineOfSight]:
    """All the study's lines of sight.

    `known` are those of an existing store. They are kept for a table whose files are gone, because
    the store has its own copy of their galaxies.
    """
    lines: list[ResolvedLineOfSight] = []
    for entry in study.los:
        own = [line for line in known if line.entry == entry.name and not line.isotropic]
        if not (own and entry.path and not matching_files(entry.path)):
            own = _lines_of(study, entry)
        lines += own
        if entry.isotropic:
            lines.append(ResolvedLineOfSight(f"{entry.name}/all", entry.name, isotropic=True))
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


def _lines_of(study: Study, entry: LineOfSight) -> list[ResolvedLineOfSight]:
    if entry.kind == "pixels":
        return [ResolvedLineOfSight(label, entry.name) for label in pixels(study, entry).labels]
    if entry.path is None:
        return [ResolvedLineOfSight(entry.name, entry.name)]
    files = require_files(entry.path)
    if is_pattern(entry.path):
        names = [_stem(file) for file in files]
        if len(set(names)) < len(names):  # The folders of a partitioned dataset tell them apart.
            top = os.path.commonpath(files)
            names = [(file.parent.relative_to(top) / _stem(file)).as_posix() for file in files]
        return [
            ResolvedLineOfSight(f"{entry.name}/{name}", entry.name, str(file))
            for name, file in zip(names, files, strict=True)
        ]
    if entry.isotropic:
        raise InputError(f"[[los]] {entry.name!r}: isotropic needs pixels or a glob, not one file.")
    return [ResolvedLineOfSight(entry.name, entry.name, str(entry.path))]


def _stem(file: Path) -> str:
    return Path(file.stem).stem if file.suffix.lower() in _COMPRESSION else file.stem
