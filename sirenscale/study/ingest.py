"""Reads the galaxies that a study supplies itself, in catalogue files or as lists.

This turns the study's keys into a request to `sirenscale.catalogs`, which does the reading.
"""

import hashlib
import json
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from sirenscale.catalogs.file_report import FileReport, log_reports
from sirenscale.catalogs.request import MAX_PIXEL_AREA, Cone, Interval, Pixels, Request
from sirenscale.errors import InputError
from sirenscale.physics.galaxies import PIECE, Galaxies
from sirenscale.study.campaign import Campaign
from sirenscale.study.file_keys import Bounds
from sirenscale.study.file_paths import matching_files, require_files
from sirenscale.study.lines_of_sight import cap, pixels
from sirenscale.study.sections import LineOfSight

#: The most galaxies in one survey of a study with a detector. While they are binned, a process
#: maps 12 bytes of each into its memory, so this keeps it under 4 GB.
MAX_SURVEY_GALAXIES = 250_000_000
# Narrower cones are cut together in one pass, in memory. At MICE's density this one has 3 million.
_WIDE_CONE_DEG = 5


def from_files(campaign: Campaign) -> list[str]:
    """The labels of the lines of sight whose galaxies come from files."""
    return [
        label
        for name, entry in campaign.entries.items()
        if entry.kind != "inline" and not campaign.universe(entry)
        for label in campaign.groups[name]
    ]


def needs(campaign: Campaign) -> dict[str, str]:
    """The columns that files must have besides z, each with what needs it."""
    columns = dict(campaign.needs)
    if campaign.uses("true_mag_limit", "none"):
        columns["mag"] = "mag_limit"
    if campaign.study.has_detector:
        columns |= dict.fromkeys(("ra", "dec"), "a study with a detector")
    return columns


def stamps(campaign: Campaign) -> dict[str, str | None]:
    """A hash of each line of sight's file names, sizes and times; None if they are gone."""

    def stamp(files: list[Path]) -> str | None:
        facts = [(str(file), (info := file.stat()).st_size, info.st_mtime_ns) for file in files]
        return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:16] if files else None

    shared = (
        stamp(matching_files(campaign.study.catalog.path)) if campaign.study.catalog.path else None
    )
    return {
        label: stamp(matching_files(Path(file))) if (file := campaign.lines[label].file) else shared
        for label in from_files(campaign)
    }


def read(
    campaign: Campaign,
    labels: Collection[str],
    keep: Callable[[str, Galaxies], None] = lambda label, piece: None,
) -> Iterator[tuple[str, Galaxies]]:
    """The label and galaxies of each of these lines of sight, with any optional columns.

    All the pixels and cones of [catalog] are cut from its files together. Of a survey that is
    too large for one piece, only an even sample is given, after `keep` has been given each piece.
    """
    if not labels:
        return
    from sirenscale.catalogs.reader import CatalogReader

    to_cut: dict[str, LineOfSight] = {}
    reports: list[FileReport] = []
    for label in labels:
        entry, file = campaign.entry(label), campaign.lines[label].file
        if _is_read_in_pieces(campaign, label):
            yield label, _sample_of_pieces(campaign, label, keep)
            continue
        if file is None:
            to_cut[entry.name] = entry
            continue
        reader = CatalogReader(require_files(Path(file)), _request(campaign, entry))
        yield label, _with_depth(label, replace(reader.read(), area_deg2=entry.area_deg2))
        reports += reader.reports
    log_reports(reports)
    if to_cut and (path := campaign.study.catalog.path):
        from sirenscale.catalogs.sky.cut import cut_sky

        regions = [_region(campaign, entry) for entry in to_cut.values()]
        request, wanted = _request(campaign, next(iter(to_cut.values()))), set(labels)
        for label, galaxies in cut_sky(require_files(path), request, regions):
            if label in wanted:
                yield label, _with_depth(label, galaxies)


def takes_whole_catalog(campaign: Campaign, entry: LineOfSight) -> bool:
    """With a detector, an area that no pixel has stands for all of the files of [catalog]."""
    is_cut = entry.kind == "pixels" and not campaign.universe(entry)
    return campaign.study.has_detector and is_cut and (entry.area_deg2 or 0) > MAX_PIXEL_AREA


def _is_read_in_pieces(campaign: Campaign, label: str) -> bool:
    entry = campaign.entry(label)
    is_wide = (entry.radius_deg or 0) >= _WIDE_CONE_DEG or takes_whole_catalog(campaign, entry)
    return campaign.study.has_detector and (entry.kind == "files" or is_wide)


def read_pieces(campaign: Campaign, label: str, *, log: bool = False) -> Iterator[Galaxies]:
    """All the galaxies of a survey, in a pass of its own over its files."""
    from sirenscale.catalogs import pieces
    from sirenscale.catalogs.reader import CatalogReader

    entry, path = campaign.entry(label), campaign.lines[label].file or campaign.study.catalog.path
    assert path is not None
    reader, count = CatalogReader(require_files(Path(path)), _request(campaign, entry)), 0
    for piece in pieces.read_pieces(reader, cap(entry) if entry.radius_deg else None):
        if (count := count + len(piece)) > MAX_SURVEY_GALAXIES:
            raise InputError(
                f"The line of sight {label!r} has more than {MAX_SURVEY_GALAXIES:,} galaxies, "
                "which is the limit. Choose fewer with `where`, or with a cone."
            )
        yield piece
    if log:
        log_reports(reader.reports)


def _sample_of_pieces(
    campaign: Campaign, label: str, keep: Callable[[str, Galaxies], None]
) -> Galaxies:
    from sirenscale.catalogs.pieces import even_sample

    def kept() -> Iterator[Galaxies]:
        for number, piece in enumerate(read_pieces(campaign, label, log=True)):
            if number or len(piece) == PIECE:
                keep(label, piece)
            yield piece

    return _with_depth(label, even_sample(kept()))


def _with_depth(label: str, galaxies: Galaxies) -> Galaxies:
    """Sets the catalogue's depth. A file does not state it, so the farthest galaxy gives it."""
    if not len(galaxies):
        raise InputError(f"The line of sight {label!r} holds no galaxy. Check its position.")
    return replace(galaxies, z_range=(0.0, float(galaxies.z[-1])))


def inline(entry: LineOfSight) -> Galaxies:
    """The galaxies whose redshifts are listed in the study itself."""
    columns = {} if entry.abs_mag is None else {"abs_mag": np.array(entry.abs_mag)}
    return _with_depth(entry.name, Galaxies.sorted(np.array(entry.z), columns, entry.area_deg2))


def _region(campaign: Campaign, entry: LineOfSight) -> Pixels | Cone:
    if entry.radius_deg:
        return Cone(entry.name, entry.ra or 0, entry.dec or 0, entry.radius_deg)
    return pixels(campaign.study, entry)


def _request(campaign: Campaign, entry: LineOfSight) -> Request:
    reading = campaign.reading(entry)
    k_correction = reading.k_correction
    return Request(
        columns=reading.columns.model_dump(exclude_none=True) if reading.columns else {},
        k_correction=tuple(k_correction) if isinstance(k_correction, list) else k_correction,
        where={
            name: Interval(**test.model_dump(exclude_none=True))
            if isinstance(test, Bounds)
            else test
            for name, test in (reading.where or {}).items()
        },
        units=reading.units.model_dump(exclude_none=True) if reading.units else {},
        Om0=campaign.study.catalog.Om0,
        needs=needs(campaign),
    )
