"""The built-in universes over a survey's footprint, with a direction for each galaxy.

The whole sky holds two billion galaxies, so only those that the survey sees are drawn, and they
come in pieces that fit in memory.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from sirenscale.numerics.arrays import Floats, apply_in_batches
from sirenscale.physics.cosmology import MICE_COSMOLOGY, STERADIAN_PER_DEG2
from sirenscale.physics.footprint import DIRECTION, FINEST_ORDER, Cap, Footprint
from sirenscale.physics.galaxies import PIECE, Galaxies
from sirenscale.physics.hosts import HostModel
from sirenscale.physics.magnitude_limit import MagnitudeLimit
from sirenscale.universes.built_in import Clustered, Universe

if TYPE_CHECKING:
    from sirenscale.universes.density_box import DensityBox

#: The column that says which of the universe's populations a galaxy belongs to.
POPULATION = "(population)"
#: The column that holds the comoving volume, in (Mpc/h)³, that each tracer stands for.
VOLUME = "(volume)"

# Of each population. Their shot noise moves a posterior of n events by about √(n / _TRACERS) of
# its width, which is no more than the real structure in the whole sky does.
_TRACERS = 2_000_000

Density = Callable[[Floats], Floats]


@dataclass(frozen=True, eq=False)
class MockSky:
    """One realization of a universe within a cap. `field_rng` makes its density field."""

    universe: Universe
    cap: Cap
    field_rng: Callable[[], np.random.Generator]

    @cached_property
    def footprint(self) -> Footprint:
        return Footprint.of_cap(self.cap)

    @cached_property
    def _z(self) -> Floats:
        """Redshifts so close together that all mean densities are linear between them."""
        low, high = self.universe.z_range
        return low + (high - low) * np.linspace(1e-4, 1, 8192) ** 2

    @cached_property
    def _distance(self) -> Floats:
        return MICE_COSMOLOGY.comoving_distance(self._z)

    def _seen_density(self, limit: MagnitudeLimit | None) -> Floats:
        """The mean number per (Mpc/h)³ that is brighter than the limit, as (population, z)."""
        _, _, shares, magnitudes = self.universe.populations
        density = np.outer(shares, self.universe.mean_density(self._z))
        if limit:
            for population, row in enumerate(density):
                row *= np.exp(magnitudes.ln_share_brighter(population, limit.absolute(self._z)))
        return density

    def _count_within(self, density: Floats) -> Floats:
        """The mean number of galaxies in the footprint that are nearer than each redshift."""
        volumes = 4 * np.pi / 3 * self.footprint.sky_fraction * np.diff(self._distance**3)
        return np.append(0, np.cumsum(volumes * (density[1:] + density[:-1]) / 2))

    def expected_count(self, limit: MagnitudeLimit | None = None) -> float:
        return float(self._count_within(self._seen_density(limit).sum(axis=0))[-1])

    def galaxies(
        self, limit: MagnitudeLimit | None, kept: float, rng: np.random.Generator
    ) -> Iterator[Galaxies]:
        """A share `kept` of the galaxies that are brighter than the limit, piece by piece."""
        for population, piece in self._sample(kept * self._seen_density(limit), rng):
            faintest = np.full(len(piece), np.inf)
            if limit:
                faintest = apply_in_batches(limit.absolute, piece.z)
            abs_mag = self.universe.populations.magnitudes.draw_brighter(population, faintest, rng)
            # Single precision halves the room that they take on disk.
            columns: dict[str, Any] = {**piece.columns, "abs_mag": abs_mag.astype(np.float32)}
            yield replace(piece, columns=columns, kept=kept)

    def tracers(self, rng: np.random.Generator) -> Iterator[Galaxies]:
        """Points that follow the density field, and stand for the galaxies that are not seen.

        They are spread evenly in distance, so that near and far events have as many to choose
        from, but they are nowhere denser than the galaxies themselves.
        """
        volume_per_distance = 4 * np.pi * self.footprint.sky_fraction * self._distance**2
        density = _TRACERS / np.ptp(self._distance) / volume_per_distance
        density = np.minimum(density, self.universe.mean_density(self._z))
        for population, piece in self._sample([density] * len(self.universe.populations.bias), rng):
            volume = 1 / np.interp(piece.z, self._z, density)
            labels = np.full(len(piece), float(population))
            yield replace(piece, columns={**piece.columns, POPULATION: labels, VOLUME: volume})

    def tracer_weights(self, tracers: Galaxies, model: HostModel, limit: MagnitudeLimit) -> Floats:
        """The host weight, without the merger rate, of the hidden galaxies that each stands for."""
        whole, weights = (
            self.universe.mean_population(1 / STERADIAN_PER_DEG2),
            np.zeros(len(tracers)),
        )
        _, per_magnitude, shares, _ = self.universe.populations
        for population, share in enumerate(shares):
            hidden = replace(whole, per_magnitude=per_magnitude[population]).hidden(model, limit)
            own = tracers.columns[POPULATION] == population
            weights[own] = share * np.interp(tracers.z[own], hidden.z, hidden.per_volume[0])
        return np.asarray(weights * tracers.columns[VOLUME])

    def _sample(
        self, densities: Iterable[Floats], rng: np.random.Generator
    ) -> Iterator[tuple[int, Galaxies]]:
        """A Poisson sample with each population's mean density at `_z`, sorted piece by piece."""
        is_clustered = isinstance(self.universe, Clustered)
        points = partial(self._clustered_points if is_clustered else self._even_points, rng)
        for population, density in enumerate(densities):
            yield from ((population, piece) for piece in points(population, density))

    def _even_points(
        self, rng: np.random.Generator, population: int, density: Floats
    ) -> Iterator[Galaxies]:
        within = self._count_within(density)
        pieces = int(within[-1] // PIECE) + 1
        for piece, count in enumerate(rng.poisson(within[-1] / pieces, pieces)):
            place = (piece + np.sort(rng.random(count))) * within[-1] / pieces
            directions = self.footprint.draw(rng.random(count)).astype(float)
            yield Galaxies(np.interp(place, within, self._z), {DIRECTION: directions})

    def _clustered_points(
        self, rng: np.random.Generator, population: int, density: Floats
    ) -> Iterator[Galaxies]:
        import healpy as hp

        def at(distance: Floats) -> Floats:
            return np.asarray(np.interp(distance, self._distance, density, left=0, right=0))

        def slabs() -> Iterator[Floats]:
            for distance, vectors in _box_of(self).sample(
                population, at, *self._range, self.cap, rng
            ):
                directions = hp.vec2pix(2**FINEST_ORDER, *vectors, nest=True)
                yield np.array([distance, directions])[:, self.footprint.contains(directions)]

        for distance, directions in _joined(slabs()):
            piece = Galaxies.sorted(np.ascontiguousarray(distance), {DIRECTION: directions}, None)
            yield replace(piece, z=np.interp(piece.z, self._distance, self._z))

    @property
    def _range(self) -> tuple[float, float]:
        return float(self._distance[0]), float(self._distance[-1])


@lru_cache(maxsize=1)
def _box_of(sky: MockSky) -> "DensityBox":
    """A box takes 130 MB, and a study may have hundreds of skies, so only the latest is kept."""
    from sirenscale.universes.density_box import DensityBox

    return DensityBox.draw(Clustered.amplitude, sky.universe.populations.bias, sky.field_rng())


def _joined(slabs: Iterable[Floats]) -> Iterator[Floats]:
    """Arrays (column, point) joined into pieces of about `PIECE` points."""
    waiting: list[Floats] = []
    for slab in slabs:
        waiting.append(slab)
        if sum(each.shape[1] for each in waiting) >= PIECE:
            yield np.hstack(waiting)
            waiting = []
    if waiting:
        yield np.hstack(waiting)
