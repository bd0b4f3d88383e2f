"""The built-in universes: mock galaxies for one line of sight at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

import numpy as np

from sirenscale.numerics.arrays import Floats
from sirenscale.physics.cosmology import MICE_COSMOLOGY, STERADIAN_PER_DEG2
from sirenscale.physics.galaxies import Galaxies
from sirenscale.physics.luminosity import MICE
from sirenscale.physics.smooth_density import MeanPopulation
from sirenscale.universes.density_field import ConeField
from sirenscale.universes.populate import Magnitudes, populate

#: MICE v1 has `MICE_COUNTS` galaxies per deg² between the redshifts `MICE_EDGES`.
MICE_EDGES = (0.032, 0.1, 0.2, 0.3, 0.4, 0.6, 0.8, 1.0, 1.2, 1.4)
MICE_COUNTS = (55, 197, 590, 1168, 4206, 6037, 7845, 8806, 8406)

# Magnitudes at which luminosity functions are tabulated, from 60 L*, which no galaxy reaches.
_ABS_MAG = np.linspace(MICE.M_star - 4.5, MICE.M_faint, 8192)
_PER_MAGNITUDE = MICE.per_magnitude(_ABS_MAG)


def _volumes(edges: Floats) -> Floats:
    """The comoving volumes between redshifts, in (Mpc/h)³ per deg²."""
    return np.diff(MICE_COSMOLOGY.comoving_distance(edges) ** 3) * STERADIAN_PER_DEG2 / 3


class Populations(NamedTuple):
    """The kinds of galaxies in a universe, which differ in their clustering and luminosities."""

    #: Relative to that of the density field.
    bias: Floats
    #: The luminosity function of each, as (population, magnitude).
    per_magnitude: Floats
    #: Each one's share of all galaxies.
    shares: Floats
    magnitudes: Magnitudes

    @classmethod
    def of(cls, bias: Floats, per_magnitude: Floats) -> "Populations":
        totals, magnitudes = (
            np.trapezoid(per_magnitude),
            Magnitudes.tabulate(_ABS_MAG, per_magnitude),
        )
        return cls(bias, per_magnitude, totals / totals.sum(), magnitudes)


class Universe(ABC):
    """Galaxies with MICE's cosmology and luminosities. Tables are built at their first use."""

    z_range: tuple[float, float]
    #: K(z) in the r band, as polynomial coefficients, lowest first. It is fitted to the share of
    #: MICE's galaxies with r < 19.5 at 0.1 < z < 0.4, evolution included, and is rough beyond.
    k_correction: tuple[float, ...] = (0.13, -1.3, 1.45)

    @property
    @abstractmethod
    def edges(self) -> Floats:
        """The redshifts that divide `z_range` into thin cells."""

    @property
    @abstractmethod
    def populations(self) -> Populations: ...

    @abstractmethod
    def mean_density(self, z: Floats) -> Floats:
        """The mean number of galaxies per (Mpc/h)³."""

    @abstractmethod
    def _densities(self, area_deg2: float, rng: np.random.Generator) -> Floats:
        """Draws the density as (population, cell), in units of the mean density of all."""

    @cached_property
    def _counts(self) -> Floats:
        """The mean number of galaxies per deg² in each cell."""
        return self.mean_density((self.edges[1:] + self.edges[:-1]) / 2) * _volumes(self.edges)

    def _count_below(self, z: Floats) -> Floats:
        count: Floats = np.interp(z, self.edges, np.append(0.0, np.cumsum(self._counts)))
        return count

    def expected_count(self, area_deg2: float, z_max: float = np.inf) -> float:
        """The mean number of galaxies below `z_max` on a line of sight."""
        return area_deg2 * float(self._count_below(np.array(z_max)))

    def mean_population(self, area_deg2: float) -> MeanPopulation:
        """What a line of sight holds on average, without structure or Poisson noise."""
        return MeanPopulation(
            area_deg2,
            self.z_range,
            MICE_COSMOLOGY,
            self.mean_density,
            _ABS_MAG,
            _PER_MAGNITUDE,
            clustered=isinstance(self, Clustered),
        )

    def overdensity(self, z: Floats, low: float, high: float, depth: float = 20.0) -> Floats:
        """δ of the redshifts `z` in bins of `depth` Mpc/h, about this universe's shape of n(z)."""
        start, stop = MICE_COSMOLOGY.comoving_distance([low, high])
        distances = MICE_COSMOLOGY.comoving_distance(self.edges)
        bins = np.interp(np.arange(start, stop, depth), distances, self.edges)
        ratio: Floats = np.histogram(z, bins)[0] / np.diff(self._count_below(bins))
        return ratio / float(ratio.mean()) - 1

    def draw(self, area_deg2: float, rng: np.random.Generator) -> Galaxies:
        """The galaxies of a new line of sight, with the column `abs_mag`."""
        density, magnitudes = self._densities(area_deg2, rng), self.populations.magnitudes
        z, abs_mag = populate(self.edges, area_deg2 * self._counts * density, magnitudes, rng)
        return Galaxies(z, {"abs_mag": abs_mag}, area_deg2)


class Uniform(Universe):
    """A Poisson sample of MICE's Schechter function, uniform in comoving volume."""

    z_range = (0.0, 1.417)

    @cached_property
    def edges(self) -> Floats:
        # The cells are thinner nearby, where the volume element changes fastest.
        return self.z_range[1] * np.linspace(0, 1, 4097) ** 2

    def mean_density(self, z: Floats) -> Floats:
        return np.full_like(z, MICE.faint_weight(np.array(-np.inf), 0.0))

    @cached_property
    def populations(self) -> Populations:
        return Populations.of(np.zeros(1), _PER_MAGNITUDE[None])

    def _densities(self, area_deg2: float, rng: np.random.Generator) -> Floats:
        return np.ones((1, 1))


class Clustered(Universe):
    """A stand-in for MICE: a Poisson sample of a lognormal field along the line of sight.

    The bias is b/b* = 0.833 + 0.171 L/L*, constant beyond 6 L*. Two populations trace the same
    field, with the least and the greatest bias, and each luminosity is the mixture of them that
    has its own. On average the luminosities follow MICE's Schechter function.
    """

    z_range = (0.032, 1.417)
    #: b* times the growth factor, taken to be constant and set by MICE's rms overdensity.
    amplitude = 1.1
    _bias = 0.833 + 0.171 * np.minimum(MICE.luminosity(_ABS_MAG), 6.0)

    @cached_property
    def edges(self) -> Floats:
        # The cells all have the same depth, about 2 Mpc/h.
        z = np.linspace(*self.z_range, 8192)
        distance = MICE_COSMOLOGY.comoving_distance(z)
        edges: Floats = np.interp(np.linspace(distance[0], distance[-1], 1501), distance, z)
        return edges

    def mean_density(self, z: Floats) -> Floats:
        """MICE's density in each of its redshift ranges, smoothed with a Gaussian in √z."""
        edges = np.array(MICE_EDGES)
        centres = np.sqrt((edges[1:] + edges[:-1]) / 2)
        # 0.06 is half the gap between the ranges' centres in √z, which leaves no steps.
        kernel = np.exp(-0.5 * (np.subtract.outer(np.sqrt(z), centres) / 0.06) ** 2)
        density: Floats = (kernel * MICE_COUNTS / _volumes(edges)).sum(-1) / kernel.sum(-1)
        return density

    @cached_property
    def populations(self) -> Populations:
        bias = np.array([self._bias.min(), self._bias.max()])
        second = np.interp(self._bias, bias, [0.0, 1.0])
        return Populations.of(bias, _PER_MAGNITUDE * np.array([1 - second, second]))

    @cached_property
    def _field(self) -> Callable[[float], ConeField]:
        """Takes an area in deg² to the field of its cone, which is computed once."""
        distances = MICE_COSMOLOGY.comoving_distance(self.edges)
        return lru_cache(maxsize=32)(partial(ConeField.through, distances, bias=self.amplitude))

    def _densities(self, area_deg2: float, rng: np.random.Generator) -> Floats:
        bias, _, shares, _ = self.populations
        return shares[:, None] * self._field(area_deg2).draw(bias, rng)


UNIVERSES: dict[str, Universe] = {"uniform": Uniform(), "clustered": Clustered()}
