"""Finds the maps that a study names, and refuses those that cannot be used together."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, NoReturn

import numpy as np

from sirenscale.errors import InputError, suggest
from sirenscale.measurement.map_files import MapHeader, read_header, read_map
from sirenscale.measurement.study import Counterpart, RealStudy
from sirenscale.physics.sky_map import SkyMap
from sirenscale.study.file_paths import matching_files

#: The most pixels of all maps, once equal neighbours are joined. They take 1 GB, and are about as
#: many as 1,000 published maps have.
MAX_TOTAL_PIXELS = 20_000_000
#: The narrowest distance that is resolved, as a share of the distance. It needs an SNR near 1,000.
NARROWEST_WIDTH = 0.002
# Two analyses of one merger agree on its time to well within a second. This is one, in days.
_SAME_TIME = 1 / 86_400
# A true host lies outside the region with this probability in only one of 10,000 events.
_COUNTERPART_LEVEL = 0.9999


@dataclass(frozen=True, eq=False)
class Event:
    name: str
    path: Path
    #: The place of its table among the study's [[events]].
    group: int
    sky_map: SkyMap
    counterpart: Counterpart | None


class _File(NamedTuple):
    name: str
    path: Path
    group: int
    header: MapHeader


def read_events(study: RealStudy) -> list[Event]:
    """All that the headers can show is refused before any map is unpacked."""
    files = _find(study)
    _refuse_repeats(files)
    counterparts = _counterparts(study, files)
    if not study.has_catalog and (dark := [f.name for f in files if f.name not in counterparts]):
        raise InputError(
            f"{dark[0]} has no counterpart, so the study needs a [catalog] of its possible hosts."
        )
    events: dict[str, Event] = {}
    pixels = 0
    for name, path, group, header in files:
        event = Event(name, path, group, read_map(path, header), counterparts.get(name))
        _check_map(event)
        if (pixels := pixels + len(event.sky_map)) > MAX_TOTAL_PIXELS:
            raise InputError(
                f"With {path}, the maps have more than {MAX_TOTAL_PIXELS:,} different pixels, "
                "which is the limit. Use multi-order maps, or fewer."
            )
        # These sums do not depend on the pixels' order, nor on how their probability was rounded.
        own = event.sky_map
        digest = f"{own.probability @ own.pixel:.6e} {own.distances.mu.view(np.uint64).sum()}"
        if (first := events.setdefault(digest, event)) is not event:
            _refuse_twice(first.path, path, "their pixels are the same")
    return list(events.values())


def _find(study: RealStudy) -> list[_File]:
    found: list[tuple[Path, int]] = []
    for number, group in enumerate(study.groups):
        for pattern in group.skymaps:
            if pattern.is_dir():
                raise InputError(
                    f"events.skymaps: {pattern} is a folder. Name its maps with a glob, such as "
                    f"{pattern.name}/*.fits*."
                )
            if not (paths := matching_files(pattern)):
                raise InputError(
                    f"events.skymaps: there is no file {pattern}. Paths are relative to the study "
                    "file."
                )
            found += [(path, number) for path in paths]
    stems = [re.sub(r"(?i)(\.multiorder)?\.fits?(\.\w+)?(,\d+)?$", "", p.name) for p, _ in found]
    counts = Counter(stems)
    # The maps of alerts all have the same file name, and so are kept in a folder for each event.
    return [
        _File(
            stem if counts[stem] == 1 else f"{path.parent.name}/{stem}",
            path,
            group,
            read_header(path),
        )
        for stem, (path, group) in zip(stems, found, strict=True)
    ]


def _refuse_twice(first: Path, second: Path, reason: str) -> NoReturn:
    which = (
        f"{first} is named twice"
        if first == second
        else f"{first} and {second} are maps of one event, as {reason}"
    )
    raise InputError(f"{which}. Each event may count only once, so leave one out.")


def _refuse_repeats(files: list[_File]) -> None:
    timed = sorted((file.header.mjd, file.path) for file in files if file.header.mjd is not None)
    for (earlier, first), (later, second) in pairwise(timed):
        if later - earlier < _SAME_TIME:
            _refuse_twice(first, second, "their times differ by less than a second")
    by_name: dict[str, _File] = {}
    by_event: dict[str, _File] = {}
    for file in files:
        if (other := by_name.setdefault(file.name, file)) is not file:
            _refuse_twice(other.path, file.path, f"both have the name {file.name}")
        # Pipelines also write mere row numbers as the OBJECT, so different times overrule it.
        other = by_event.setdefault(file.header.event, file) if file.header.event else file
        if other is not file and None in (other.header.mjd, file.header.mjd):
            _refuse_twice(other.path, file.path, f"both headers say {file.header.event}")


def _counterparts(study: RealStudy, files: list[_File]) -> dict[str, Counterpart]:
    """By the name of their event. The study may also use a file's name, or its header's OBJECT."""
    found: dict[str, Counterpart] = {}
    for number, group in enumerate(study.groups):
        own = [file for file in files if file.group == number]
        for key, counterpart in group.counterparts.items():
            names = [f.name for f in own if f.name == key]
            names = names or [f.name for f in own if key in (f.path.name, f.header.event)]
            if len(names) != 1:
                raise InputError(
                    f"events.counterparts: {key!r} is not the name of one map. "
                    + suggest(key, [file.name for file in own])
                )
            if found.setdefault(names[0], counterpart) is not counterpart:
                raise InputError(f"events.counterparts: {names[0]} is given two counterparts.")
    return found


def _check_map(event: Event) -> None:
    sky_map, host = event.sky_map, event.counterpart
    if (width := sky_map.narrowest_width) < NARROWEST_WIDTH:
        raise InputError(
            f"{event.path}: its distances are known to {width:.3%}, but the limit is "
            f"{NARROWEST_WIDTH:.1%}."
        )
    if host:
        row = sky_map.row_at(host.ra, host.dec)
        if row is None or not sky_map.in_region(_COUNTERPART_LEVEL)[row]:
            raise InputError(
                f"The counterpart of {event.name}, at ra = {host.ra:g} and dec = {host.dec:g}, "
                f"lies outside the map's {_COUNTERPART_LEVEL:.2%} region. Check that both are in "
                "degrees."
            )
