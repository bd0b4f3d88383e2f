"""Cuts lines of sight from a catalogue, in one pass over its files.

Which pixels lie inside the footprint is known only when the last row is read. So the rows are set
aside with their pixel numbers, and then sorted into the chosen pixels, one region at a time.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import healpy as hp
import numpy as np

from sirenscale.catalogs.choosing.rows import Rows
from sirenscale.catalogs.file_report import log_reports
from sirenscale.catalogs.reader import CatalogReader
from sirenscale.catalogs.request import Cone, Pixels, Request
from sirenscale.catalogs.sky.cones import ConeSearch, covered_area
from sirenscale.catalogs.sky.footprint import FINEST_NSIDE, Footprint
from sirenscale.catalogs.sky.pixels import choose_pixels, nside_of
from sirenscale.catalogs.sky.positions import Positions, pixel_area
from sirenscale.catalogs.sky.spill import Kept, Spill, open_spill
from sirenscale.numerics.arrays import Ints
from sirenscale.physics.galaxies import Galaxies


def cut_sky(
    paths: Sequence[Path], request: Request, regions: Sequence[Pixels | Cone]
) -> Iterator[tuple[str, Galaxies]]:
    """Each line of sight's label and galaxies. Bad input is refused before the first is given."""
    cones = [region for region in regions if isinstance(region, Cone)]
    nsides = {region: nside_of(region) for region in regions if isinstance(region, Pixels)}
    position = dict.fromkeys(("ra", "dec"), f"los '{regions[0].name}'")
    reader = CatalogReader(paths, replace(request, needs={**position, **request.needs}))
    with open_spill() as spill:
        seen = _RowsSeen(spill, cones, nsides.values())
        for rows in reader.batches():
            if len(rows["z"]):
                seen.add(rows)
        log_reports(reader.reports)
        pixels, areas = seen.pixels_and_areas(nsides, cones)
        for number, (cone, area) in enumerate(zip(cones, areas, strict=True)):
            yield cone.name, reader.as_galaxies([group[number] for group in seen.in_cones], area)
        for region, nside in nsides.items():
            with open_spill() as sorted_spill:
                groups = list(seen.sort_into(pixels[region], nside, sorted_spill))
                for number, label in enumerate(region.labels):
                    yield label, reader.as_galaxies([g[number] for g in groups], pixel_area(nside))


@dataclass(frozen=True)
class _Grouped:
    """Rows of one batch, set aside so that each line of sight's are together."""

    columns: Mapping[str, Kept]
    #: Line of sight number i has the rows from bounds[i] up to bounds[i + 1].
    bounds: Ints

    @classmethod
    def of(cls, rows: Rows, order: Ints, sizes: Sequence[int] | Ints, spill: Spill) -> Self:
        """`order` lists the rows of each line of sight in turn, and `sizes` how many each has."""
        columns = {key: spill.keep(values[order]) for key, values in rows.items()}
        return cls(columns, np.append(0, np.cumsum(sizes)))

    def __getitem__(self, number: int) -> Rows:
        start, stop = self.bounds[number : number + 2]
        return {key: kept(start, stop) for key, kept in self.columns.items()}


class _RowsSeen:
    """What the pass over the files leaves behind: counts on the sky, and the rows set aside."""

    def __init__(self, spill: Spill, cones: Sequence[Cone], nsides: Iterable[int]) -> None:
        self._spill = spill
        self._search = ConeSearch(cones) if cones else None
        self._counts = np.zeros(hp.nside2npix(FINEST_NSIDE), np.uint32)
        self._occupied = {nside: np.zeros(hp.nside2npix(nside), bool) for nside in nsides}
        #: Each batch's length, columns, and pixel numbers by nside.
        self._batches: list[tuple[int, dict[str, Kept], dict[int, Kept]]] = []
        self.in_cones: list[_Grouped] = []

    def add(self, rows: Rows) -> None:
        positions = Positions(rows["ra"], rows["dec"])
        np.add.at(self._counts, positions.cells(FINEST_NSIDE), np.uint32(1))
        if self._search:
            found = list(self._search(positions))
            sizes = [len(part) for part in found]
            self.in_cones.append(_Grouped.of(rows, np.concatenate(found), sizes, self._spill))
        numbers = {}
        for nside, occupied in self._occupied.items():
            pixels = positions.pixels(nside)
            occupied[pixels] = True
            numbers[nside] = self._spill.keep(pixels.astype(np.min_scalar_type(len(occupied))))
        if numbers:
            columns = {key: self._spill.keep(values) for key, values in rows.items()}
            self._batches.append((len(rows["z"]), columns, numbers))

    def pixels_and_areas(
        self, nsides: Mapping[Pixels, int], cones: Sequence[Cone]
    ) -> tuple[dict[Pixels, Ints], list[float]]:
        """The pixels of each region, and the area of each cone."""
        footprint = Footprint(self._counts)
        chosen = {r: choose_pixels(r, self._occupied[n], footprint) for r, n in nsides.items()}
        return chosen, [covered_area(cone, footprint) for cone in cones]

    def sort_into(self, pixels: Ints, nside: int, spill: Spill) -> Iterator[_Grouped]:
        """Each batch's rows in the chosen pixels, grouped in the order of `pixels`."""
        # Places count from 1, and 0 is for the other pixels. NumPy sorts small integers by radix.
        place_of = np.zeros(hp.nside2npix(nside), np.min_scalar_type(len(pixels)))
        place_of[pixels] = np.arange(1, len(pixels) + 1)
        for length, columns, numbers in self._batches:
            places = place_of[numbers[nside](0, length)]
            if len(taken := np.flatnonzero(places > 0)):
                places = places[taken]
                rows = {key: kept(0, length) for key, kept in columns.items()}
                sizes = np.bincount(places, minlength=len(pixels) + 1)[1:]
                yield _Grouped.of(rows, taken[np.argsort(places, kind="stable")], sizes, spill)
