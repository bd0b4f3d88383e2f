"""The hosts that an analysis sees in a catalogue: exact, spread by their errors, or added."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from sirenscale.inference.distance_only.host_distribution import (
    NO_HOSTS,
    HostDistribution,
    SharedRedshifts,
    condense,
)
from sirenscale.inference.observed_catalog import CachedCatalog, ObservedCatalog
from sirenscale.inference.sky_trend import HiddenCensus
from sirenscale.inference.smooth_hosts import AssumedRedshifts, HiddenHosts
from sirenscale.numerics.arrays import Floats, Ints, batches
from sirenscale.numerics.panels import Panels
from sirenscale.physics.assumptions import FOLLOW, Analysis
from sirenscale.physics.galaxies import Galaxies
from sirenscale.physics.hosts import HostModel, host_weights, own_weights, rates
from sirenscale.physics.luminosity import Schechter
from sirenscale.physics.redshift_errors import EXACT
from sirenscale.physics.redshift_posteriors import RedshiftModel, SmoothedCatalogs
from sirenscale.physics.smooth_density import SmoothDensity

# A batch of realizations holds at most so many binned weights, which take 32 MB.
_BATCH_NODES = 2**22
_MAX_BATCH = 256


@dataclass(frozen=True)
class _Exact:
    """The recipe for hosts whose observed redshifts are taken as exact."""

    weights: HostModel
    z_max: float
    bias: float
    step: float
    realization: int

    def hosts(self, catalog: ObservedCatalog) -> Galaxies:
        galaxies = catalog.galaxies
        if catalog.error != EXACT or self.bias:
            z = catalog.observed(self.realization) - self.bias
            seen = Galaxies.sorted(z, galaxies.columns, None)
            galaxies = replace(galaxies, z=seen.z, columns=seen.columns)
        return galaxies[int(galaxies.z.searchsorted(0, "right")) :].below(self.z_max)

    def make(self, catalog: ObservedCatalog) -> HostDistribution:
        hosts = self.hosts(catalog)
        z, weight = condense(hosts.z, host_weights(self.weights, hosts), self.step)
        return HostDistribution(SharedRedshifts(z), weight[None])


@dataclass(frozen=True)
class _Smoothed:
    """The recipe for galaxies that are spread over their redshift posteriors."""

    weights: HostModel
    redshifts: RedshiftModel
    realizations: tuple[int, ...]

    def make(self, catalog: ObservedCatalog) -> SmoothedCatalogs:
        observations = map(catalog.observed, self.realizations)
        weight = own_weights(self.weights, catalog.galaxies)
        return SmoothedCatalogs(observations, weight, self.redshifts)


@dataclass(frozen=True)
class _Count:
    """The recipe for the number of galaxies that have any weight."""

    weights: HostModel

    def make(self, catalog: ObservedCatalog) -> np.intp:
        return np.intp(np.count_nonzero(own_weights(self.weights, catalog.galaxies)))


@dataclass(frozen=True)
class CatalogHosts:
    """The hosts of one catalogue under one analysis, whose `f_rate` is the fixed `model`.

    Galaxies are condensed in slices of `step` in ln distance.
    """

    catalog: CachedCatalog
    analysis: Analysis
    model: HostModel
    step: float
    #: A factor on the density of the hidden hosts.
    trend: SmoothDensity | None = None

    def prepare(self) -> None:
        """Fills the cache with all that is the same in every realization.

        Called while the galaxies are in memory, it spares `distributions` from loading them again.
        """
        if self.analysis.completeness == FOLLOW:
            self.catalog.get(HiddenCensus(self.model.factors()[0]))
        if not self.catalog.varies:
            next(self.distributions(np.zeros(1, np.intp)))

    def distributions(self, realizations: Ints) -> Iterator[tuple[slice, HostDistribution]]:
        """The hosts, for one batch of the `realizations` after another."""
        hidden = self._hidden()
        if self.analysis.redshift_error.sigma:
            seen = self._smoothed(realizations)
        else:
            seen = self._exact(realizations)
        return ((rows, hosts + hidden) for rows, hosts in seen)

    def exact_galaxies(self, realization: int) -> tuple[Floats, Floats]:
        """The redshift and the weight of each host, where redshifts are taken as exact."""
        hosts = self._exact_recipe(realization).hosts(self.catalog.load())
        return hosts.z, host_weights(self.model, hosts)

    def _exact_recipe(self, realization: int) -> _Exact:
        analysis, weights = self.analysis, self.model.factors()[0]
        number = int(realization) if self.catalog.varies else 0
        return _Exact(weights, analysis.z_max, analysis.redshift_error.bias, self.step, number)

    def _exact(self, realizations: Ints) -> Iterator[tuple[slice, HostDistribution]]:
        rate = self.model.factors()[1]
        for rows in batches(len(realizations), 1 if self.catalog.varies else len(realizations)):
            hosts = self.catalog.get(self._exact_recipe(realizations[rows.start]))
            hosts = replace(hosts, weight=hosts.weight * rate(hosts.z))
            if self.analysis.selection == "step":
                z, weight = self.exact_galaxies(realizations[rows.start])
                hosts = replace(hosts, cumulative=(_Staircase(z, np.append(0, weight.cumsum())),))
            yield rows, hosts

    def _smoothed(self, realizations: Ints) -> Iterator[tuple[slice, HostDistribution]]:
        assumed = AssumedRedshifts.of(self.analysis, self.model)
        count = int(self.catalog.get(_Count(assumed.weights)))
        if not count:
            yield slice(0, len(realizations)), NO_HOSTS
            return
        redshifts, batch = self.catalog.get(assumed), len(realizations)
        if self.catalog.varies:
            # A galaxy fills four nodes. There are eight to each sigma, over a range of z below 12.
            nodes = min(4 * count, 100 / assumed.error.sigma)
            batch = int(np.clip(_BATCH_NODES / nodes, 1, _MAX_BATCH))
        for rows in batches(len(realizations), batch):
            numbers = tuple(realizations[rows].tolist()) if self.catalog.varies else (0,)
            smoothed = self.catalog.get(_Smoothed(assumed.weights, redshifts, numbers))
            posteriors = smoothed.posteriors
            panels = self._panels(posteriors.z_range, redshifts.scale, posteriors.breaks)
            yield (
                rows,
                self._distribution(panels, smoothed.density(panels.z)) if panels else NO_HOSTS,
            )

    def _hidden(self) -> HostDistribution:
        """The hosts that the completeness correction adds."""
        completeness = self.analysis.completeness
        if completeness is None or self.analysis.mag_limit == np.inf:
            return NO_HOSTS
        function = completeness if isinstance(completeness, Schechter) else None
        density = self.catalog.get(
            HiddenHosts(function, self.model.factors()[0], self.analysis.mag_limit)
        )
        panels = self._panels(density.z_range, density.scale)
        if not panels:
            return NO_HOSTS
        factor = self.trend(panels.z) if self.trend else 1
        return self._distribution(panels, density(panels.z) * factor)

    def _panels(
        self,
        z_range: tuple[float, float],
        scale: Callable[[Floats], Floats],
        breaks: tuple[float, ...] = (),
    ) -> Panels | None:
        """Panels up to `z_max` that resolve both `scale` and the detector's error, if any fit."""
        low, high = z_range[0], min(z_range[1], self.analysis.z_max)
        if high <= low * (1 + 1e-9):
            return None
        # An integral that ends inside a panel needs finer ones than a whole integral does.
        own, detector = (3, 2) if self.analysis.selection == "step" else (1, 1)
        resolution = self.analysis.detector.resolution / detector
        return Panels.spanning(
            low, high, lambda z: np.minimum(scale(z) / own, resolution * z), breaks
        )

    def _distribution(self, panels: Panels, density: Floats) -> HostDistribution:
        return HostDistribution.smooth(panels, density * rates(self.model, panels.z))


@dataclass(frozen=True)
class _Staircase:
    """The weight of the galaxies below any redshift, from their sorted `z` and running `total`."""

    z: Floats
    total: Floats

    def __call__(self, z: Floats) -> Floats:
        return self.total[None, self.z.searchsorted(z)]
