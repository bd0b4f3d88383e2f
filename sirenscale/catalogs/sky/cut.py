"""Cuts lines of sight from a catalogue, usually in one pass over its files.

Which pixels lie inside the footprint is known only when the last row has been read. Until then,
the rows of the pixels that are likely to be chosen wait in a temporary file.
"""

import io
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO

import healpy as hp
import numpy as np

from sirenscale.catalogs.choosing.rows import Rows
from sirenscale.catalogs.file_report import log_reports
from sirenscale.catalogs.reader import CatalogReader
from sirenscale.catalogs.request import Cone, Pixels, Request
from sirenscale.catalogs.sky.cones import ConeSearch, covered_area
from sirenscale.catalogs.sky.footprint import FINEST_NSIDE, CountedFootprint
from sirenscale.catalogs.sky.pixels import PixelSearch
from sirenscale.catalogs.sky.positions import SkyPositions
from sirenscale.errors import RunError
from sirenscale.numerics.arrays import Floats, Ints
from sirenscale.physics.galaxies import Galaxies

#: The temporary file stays in memory until it reaches this size, which any laptop can spare.
MEMORY_BYTES = 2**27


def cut_sky(
    paths: Sequence[Path], request: Request, regions: Sequence[Pixels | Cone]
) -> Iterator[tuple[str, Galaxies]]:
    """Each line of sight's label and galaxies. Bad input is refused before the first is given."""
    positions = dict.fromkeys(("ra", "dec"), f"los '{regions[0].name}'")
    reader = CatalogReader(paths, replace(request, needs={**positions, **request.needs}))
    cones = [region for region in regions if isinstance(region, Cone)]
    searches = [PixelSearch(region) for region in regions if isinstance(region, Pixels)]
    in_cones = ConeSearch(cones)
    try:
        # The file has no name on the disk, so that even a killed run leaves nothing behind.
        with tempfile.SpooledTemporaryFile(MEMORY_BYTES) as file:
            footprint, groups = _read(reader, [*searches, in_cones] if cones else searches, file)
            log_reports(reader.reports)
            chosen = {search: search.choose(footprint) for search in searches}
            if missed := [search for search in chosen if search.aim_at_missed(chosen[search])]:
                groups |= _read(CatalogReader(paths, reader.request), missed, file)[1]
            for number, cone in enumerate(cones):
                parts = [group[number] for group in groups[in_cones]]
                yield cone.name, reader.as_galaxies(parts, covered_area(cone, footprint))
            for search, pixels in chosen.items():
                for label, pixel in zip(search.region.labels, pixels, strict=True):
                    parts = [group[pixel] for group in groups[search]]
                    yield label, reader.as_galaxies(parts, search.area_deg2)
    except OSError as error:
        raise RunError(
            f"Cannot keep the catalogue's rows in {tempfile.gettempdir()}: {error.strerror}. "
            "Set TMPDIR to a folder with more room."
        ) from error


class _RowGroups:
    """Some rows of one batch, kept in the temporary file and grouped by their pixel or cone."""

    def __init__(self, file: IO[bytes], keys: list[str], table: Floats, found: Sequence[Ints]):
        """`table` has a column for each key, and `found` is what a search found in its rows."""
        rows, self._numbers, starts = found
        self._file, self._keys, table = file, keys, table.take(rows, axis=0)
        self._offsets = file.seek(0, io.SEEK_END) + 8 * len(keys) * np.append(starts, len(table))
        file.write(table.ravel().data)

    def __getitem__(self, number: int) -> Rows:
        start, stop = self._offsets[self._numbers.searchsorted([number, number + 1])]
        self._file.seek(start)
        table = np.frombuffer(self._file.read(stop - start)).reshape(-1, len(self._keys))
        return dict(zip(self._keys, table.T, strict=True))


def _read(
    reader: CatalogReader, searches: Sequence[ConeSearch | PixelSearch], file: IO[bytes]
) -> tuple[CountedFootprint, dict[object, list[_RowGroups]]]:
    """One pass over the files. It gives the footprint, and the rows that each search found."""
    counts = np.zeros(hp.nside2npix(FINEST_NSIDE), np.uint32)
    groups: dict[object, list[_RowGroups]] = {search: [] for search in searches}
    for rows in (rows for rows in reader.batches() if len(rows["z"])):
        positions, table = SkyPositions(rows["ra"], rows["dec"]), np.column_stack([*rows.values()])
        np.add.at(counts, positions.cells(FINEST_NSIDE), np.uint32(1))
        for search in searches:
            groups[search].append(_RowGroups(file, [*rows], table, search.find(positions)))
    return CountedFootprint(counts), groups
