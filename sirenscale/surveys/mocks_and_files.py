"""Where a survey's galaxies come from: a built-in universe, or files."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from sirenscale.inference.observed_catalog import ObservedCatalog
from sirenscale.inference.smooth_hosts import HiddenHosts
from sirenscale.numerics.arrays import Bools
from sirenscale.physics.cosmology import MICE_COSMOLOGY, Cosmology
from sirenscale.physics.footprint import Footprint
from sirenscale.physics.galaxies import Galaxies
from sirenscale.physics.hosts import HostModel, own_weights
from sirenscale.physics.magnitude_limit import MagnitudeLimit
from sirenscale.physics.smooth_density import SmoothDensity
from sirenscale.physics.smooth_fit import RedshiftBins, Selected
from sirenscale.universes.three_dimensions import MockSky

# The power spectrum of galaxies near its peak, in (Mpc/h)³. Structure makes the mean density in a
# large volume V uncertain by about √(this / V).
_POWER = 1e4
# A file's nearer part counts as denser than the rest if it is so by this many standard deviations.
# Many depths are tried, so with 2 a complete file was taken to thin out by chance.
_SURE = 4


class SurveyCatalog(Protocol):
    @property
    def footprint(self) -> Footprint: ...

    @property
    def z_range(self) -> tuple[float, float]:
        """The redshifts that the survey covers."""

    @property
    def cosmology(self) -> Cosmology:
        """That of its counts, volumes and magnitudes."""

    def pieces(self, limit: MagnitudeLimit | None) -> Iterable[Galaxies]:
        """The galaxies that exist one by one, in a survey with this `limit`."""

    def sees(self, piece: Galaxies, limit: MagnitudeLimit | None) -> Bools:
        """Which galaxies of such a piece are in the analyst's catalogue."""

    def count(self, limit: MagnitudeLimit | None) -> float:
        """About how many galaxies the analyst has."""

    def outline(self, limit: MagnitudeLimit | None) -> ObservedCatalog:
        """Enough of the catalogue to find its smooth distributions."""

    def seen_density(self, weights: HostModel, limit: MagnitudeLimit | None) -> SmoothDensity:
        """The mean weight of the analyst's galaxies."""

    def full_density(self, weights: HostModel) -> float:
        """The weight per (Mpc/h)³ before the catalogue thins out, or 0 if it never does."""


@dataclass(frozen=True, eq=False)
class MockCatalog:
    """Only the galaxies that the analyst sees are drawn, and each limit draws its own."""

    sky: MockSky
    #: The share of the galaxies that subsampling keeps.
    kept: float
    #: Takes labels to a generator that belongs to this survey.
    generator: Callable[..., np.random.Generator]
    cosmology: Cosmology = MICE_COSMOLOGY

    @property
    def footprint(self) -> Footprint:
        return self.sky.footprint

    @property
    def z_range(self) -> tuple[float, float]:
        return self.sky.universe.z_range

    def pieces(self, limit: MagnitudeLimit | None) -> Iterable[Galaxies]:
        rng = self.generator("galaxies", str(float(limit.mag)) if limit else "all")
        return self.sky.galaxies(limit, self.kept, rng)

    def sees(self, piece: Galaxies, limit: MagnitudeLimit | None) -> Bools:
        return np.ones(len(piece), bool)

    def count(self, limit: MagnitudeLimit | None) -> float:
        return self.kept * self.sky.expected_count(limit)

    def outline(self, limit: MagnitudeLimit | None) -> ObservedCatalog:
        area = self.footprint.area_deg2
        none = Galaxies(np.empty(0), {"abs_mag": np.empty(0)}, area, z_range=self.z_range)
        population = self.sky.universe.mean_population(area)
        return ObservedCatalog(none, self.cosmology, limit, population=population)

    def seen_density(self, weights: HostModel, limit: MagnitudeLimit | None) -> SmoothDensity:
        everything = HiddenHosts(None, weights).make(self.outline(MagnitudeLimit(-np.inf)))
        if limit is None:
            return everything
        hidden = HiddenHosts(None, weights).make(self.outline(limit))
        return replace(hidden, per_volume=np.maximum(everything.per_volume - hidden.per_volume, 0))

    def full_density(self, weights: HostModel) -> float:
        return 0.0


@dataclass(frozen=True, eq=False)
class FileCatalog:
    """Every galaxy exists one by one, whether a limit hides it or not."""

    #: Gives the whole catalogue, or an even sample of a large one, to which densities are fitted.
    sample: Callable[[], Galaxies]
    all_pieces: Callable[[], Iterator[Galaxies]]
    #: The number of galaxies in `all_pieces`.
    size: int
    footprint: Footprint
    z_range: tuple[float, float]
    cosmology: Cosmology
    #: Whether this is a real analyst's catalogue. Its redshifts are then observed ones, and it says
    #: nothing of the galaxies that it lacks.
    is_observed: bool = False

    @cached_property
    def _bins(self) -> RedshiftBins:
        return RedshiftBins.covering(self.sample().z, self.cosmology)

    def pieces(self, limit: MagnitudeLimit | None) -> Iterable[Galaxies]:
        return self.all_pieces()

    def sees(self, piece: Galaxies, limit: MagnitudeLimit | None) -> Bools:
        return limit.keeps(piece) if limit else np.ones(len(piece), bool)

    def count(self, limit: MagnitudeLimit | None) -> float:
        return float(self.size * self.sees(self.sample(), limit).mean())

    def outline(self, limit: MagnitudeLimit | None) -> ObservedCatalog:
        complete = replace(self.sample(), area_deg2=self.footprint.area_deg2, z_range=self.z_range)
        seen = complete[limit.keeps(complete)] if limit else complete
        return ObservedCatalog(seen, self.cosmology, limit, None if self.is_observed else complete)

    def seen_density(self, weights: HostModel, limit: MagnitudeLimit | None) -> SmoothDensity:
        seen = self.outline(limit).galaxies
        if not len(seen):
            return SmoothDensity(np.array(self.z_range), np.zeros((1, 2)), None)
        return Selected.of(seen, self._bins, limit).density(own_weights(weights, seen))

    def full_density(self, weights: HostModel) -> float:
        """The mean out to the redshift at which it is most surely high.

        A catalogue that does not thin out gives its overall mean. One that is limited in flux gives
        that of its nearest part, yet over enough galaxies and volume to be more than chance.
        """
        if self.is_observed:
            return 0.0
        weight, bins = own_weights(weights, self.sample()), self._bins.find(self.sample().z)
        if not (heaviest := weight.max()):
            return 0.0
        sums = (self._bins.add_up(bins, (weight / heaviest) ** power) for power in (1, 2))
        total, squares = map(np.cumsum, sums)
        within = self.cosmology.volume(self._bins.edges) * 4 * np.pi * self.footprint.sky_fraction
        volume = (within[1:] - within[0])[squares > 0]
        total, squares = total[squares > 0], squares[squares > 0]
        uncertainty = np.sqrt(squares / total**2 + _POWER / volume)
        mean = heaviest * total / volume
        return float(mean[np.argmax(np.log(mean) - _SURE * uncertainty)])
