"""All the hosts that an analysis allows for: a catalogue's galaxies, and smooth hosts."""

from typing import Protocol, Self

import numpy as np

from sirenscale.errors import InputError
from sirenscale.inference.observing_run.host_density import Discs
from sirenscale.numerics.arrays import Floats, Ints
from sirenscale.physics.cosmology import Cosmology
from sirenscale.physics.footprint import Footprint, directions_at
from sirenscale.surveys.exact_galaxies import DistanceWindows, ExactGalaxies
from sirenscale.surveys.pixel_tables import PixelTables, cell_order, nodes_over
from sirenscale.surveys.scratch import in_memory
from sirenscale.surveys.sorted_galaxies import Weighted

_ALL_PIXELS = Discs(np.zeros(1, np.intp), np.array([0, 12]), np.arange(12), np.ones(12))


class BinnedHosts(Protocol):
    """Some of the hosts, which can share their weight out among the nodes of ln D."""

    @property
    def span(self) -> tuple[float, float]:
        """The least and the greatest ln D."""

    def add(self, discs: Discs, windows: DistanceWindows) -> None:
        """Adds Σ weight × sky factor."""


class SurveyDensity:
    """This is what the likelihood knows as a `HostDensity`."""

    def __init__(self, *parts: BinnedHosts | None) -> None:
        self.parts = [part for part in parts if part is not None]
        if not self.parts:
            raise InputError("The analysis sees no possible host.")
        lows, highs = zip(*(part.span for part in self.parts), strict=True)
        self.span = (float(min(lows)), float(max(highs)))
        self._totals: dict[int, tuple[int, Floats]] = {}

    @classmethod
    def of_galaxies(
        cls, z: Floats, ra: Floats, dec: Floats, weight: Floats, cosmology: Cosmology
    ) -> Self:
        """For galaxies in any order, with exact and positive redshifts, and no other hosts."""
        rows = np.argsort(z, stable=True)
        piece = Weighted(z[rows], weight[rows], directions_at(ra[rows], dec[rows]))
        galaxies = ExactGalaxies(
            in_memory,
            "",
            cell_order(len(z), Footprint.around(piece.direction)),
            lambda: [piece],
            cosmology,
        )
        return cls(PixelTables(in_memory, "", galaxies) if len(galaxies.sorted) else None, None)

    def total(self, level: int) -> tuple[int, Floats]:
        if level not in self._totals:
            first, length = nodes_over(self.span, level)
            window = np.array([level]), np.array([first]), np.array([0, length])
            self._totals[level] = first, self.towards(_ALL_PIXELS, np.zeros(1, np.intp), *window)
        return self._totals[level]

    def towards(self, discs: Discs, events: Ints, level: Ints, first: Ints, starts: Ints) -> Floats:
        nodes = np.zeros(starts[-1])
        for each in np.flatnonzero(np.bincount(level)).tolist():
            rows = np.flatnonzero(level == each)
            windows = DistanceWindows(
                events[rows], each, first[rows], starts[rows], starts[rows + 1], nodes
            )
            for part in self.parts:
                part.add(discs, windows)
        return nodes
