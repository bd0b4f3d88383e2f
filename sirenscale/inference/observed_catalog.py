"""The analyst's catalogue of one line of sight, and the hosts that an analysis sees in it."""

from collections.abc import Callable, Iterator, MutableMapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from cachetools import LRUCache

from sirenscale.inference.host_distribution import NO_SOURCES, Sources, condense
from sirenscale.numerics.arrays import Floats, Ints, batches
from sirenscale.numerics.panels import MIN_REDSHIFT, Panels
from sirenscale.physics.assumptions import Analysis
from sirenscale.physics.galaxies import Galaxies
from sirenscale.physics.hosts import HostModel, host_weights, own_weights, rates
from sirenscale.physics.magnitude_limit import MagnitudeLimit
from sirenscale.physics.redshift_errors import SmoothedCatalogs

_BATCH_NODES = 2**22  # bounds the binned galaxies that a batch of realizations holds


@dataclass(eq=False)
class Catalog:
    #: A function, as isotropic events span more galaxies than memory holds at once.
    galaxies: Callable[[], Galaxies]
    #: Takes a realization's number to its observed redshifts. None where they are `galaxies().z`.
    observe: Callable[[int], Floats] | None = None
    limit: MagnitudeLimit | None = None
    #: Keeps binned galaxies for the next analysis. Many catalogues can share one of bounded size.
    binned: MutableMapping[object, SmoothedCatalogs] = field(default_factory=lambda: LRUCache(2))
    _condensed: dict[object, tuple[Floats, Floats]] = field(default_factory=dict)

    @cached_property
    def extent(self) -> Galaxies:
        """No galaxies, only their area and range of redshift."""
        return self.galaxies()[np.empty(0, np.intp)]

    def observed(self, realization: int) -> Floats:
        return self.observe(realization) if self.observe else self.galaxies().z

    def prepare(self, analysis: Analysis, step: float) -> None:
        """Does now whatever spares `sources` from loading the galaxies again."""
        static = self.observe is None and not analysis.redshift_error.sigma
        if static and isinstance(analysis.f_rate, HostModel):
            self._points(analysis.f_rate, analysis, 0, step)
            _ = self.extent

    def sources(
        self, model: HostModel, analysis: Analysis, realizations: Ints, sigma_dl: float, step: float
    ) -> Iterator[tuple[slice, Sources]]:
        """The hosts, for one stretch of `realizations` after another."""
        if analysis.selection == "step":
            sigma_dl /= 2  # an edge inside a panel needs finer ones than a whole integral does
        missing = self._missing(model, analysis, sigma_dl)
        smooth = analysis.redshift_error.sigma > 0
        if self.observe is None:
            batch = len(realizations)
        elif smooth:
            nodes = min(4 * len(self.galaxies()) + 1, 100 / analysis.redshift_error.sigma)
            batch = int(np.clip(_BATCH_NODES / nodes, 1, 256))
        else:
            batch = 1
        for rows in batches(len(realizations), batch):
            numbers = realizations[rows] if self.observe else realizations[:1]
            if smooth:
                seen = self._smoothed(model, analysis, numbers, sigma_dl)
            else:
                seen = self._points(model, analysis, numbers[0], step)
            yield rows, seen + missing

    def steps(
        self, model: HostModel, analysis: Analysis, realization: int
    ) -> tuple[Floats, Floats]:
        """The hosts' redshifts, taken as exact, and each one's share of the weight up to it."""
        hosts = self._exact_hosts(analysis, realization)
        weight = host_weights(model, hosts)
        return hosts.z, weight / np.maximum(weight.cumsum(), 1e-300)

    def _exact_hosts(self, analysis: Analysis, realization: int) -> Galaxies:
        galaxies, bias = self.galaxies(), analysis.redshift_error.bias
        if self.observe or bias:
            seen = Galaxies.sorted(self.observed(realization) - bias, galaxies.columns, None)
            galaxies = replace(galaxies, z=seen.z, columns=seen.columns)
        return galaxies[int(galaxies.z.searchsorted(0, "right")) :].below(analysis.z_max)

    def _points(
        self, model: HostModel, analysis: Analysis, realization: int, step: float
    ) -> Sources:
        """Galaxies whose redshifts are taken as exact."""

        def below(z: Floats) -> Floats:
            hosts = self._exact_hosts(analysis, realization)
            total = np.append(0, np.cumsum(host_weights(model, hosts)))
            return total[None, np.searchsorted(hosts.z, z)]

        each, rate = model.factors()
        key = (each, analysis.z_max, analysis.redshift_error.bias, step)
        if self.observe or key not in self._condensed:
            hosts = self._exact_hosts(analysis, realization)
            self._condensed[key] = condense(hosts.z, host_weights(each, hosts), step)
        z, weight = self._condensed[key]
        return Sources(z, (weight * rate(z))[None], below)

    def _smoothed(
        self, model: HostModel, analysis: Analysis, realizations: Ints, sigma_dl: float
    ) -> Sources:
        """Galaxies spread over their redshift posteriors."""
        error = analysis.redshift_error
        key = (self, model.factors()[0], error, analysis.Om0, realizations.tobytes())
        if key not in self.binned:
            weight = own_weights(model, self.galaxies())
            if not weight.any():
                return NO_SOURCES
            draws, depth = map(self.observed, realizations), self.extent.z_range[1]
            self.binned[key] = SmoothedCatalogs(draws, weight, error, depth, analysis.Om0)
        smoothed = self.binned[key]
        low, high = smoothed.posteriors.z_range
        high = min(high, analysis.z_max)
        if high <= low:
            return NO_SOURCES
        sharpness = 3 if analysis.selection == "step" else 1
        panels = Panels.spanning(
            low,
            high,
            lambda z: np.minimum(error.width(z) / sharpness, sigma_dl * z),
            smoothed.posteriors.breaks,
        )
        return Sources.smooth(panels, smoothed.density(panels.z) * rates(model, panels.z))

    def _missing(self, model: HostModel, analysis: Analysis, sigma_dl: float) -> Sources:
        """The hosts that the completeness correction adds."""
        function, epsilon = analysis.completeness, model.luminosity_exponent()
        if function is None or epsilon is None or self.limit is None:
            return NO_SOURCES
        (low, high), area = self.extent.z_range, self.extent.area_deg2
        assert area is not None, "a completeness correction needs the area"
        high = min(high, analysis.z_max)
        low = max(low, self.limit.onset(function, high), MIN_REDSHIFT)
        if high <= low * (1 + 1e-9):
            return NO_SOURCES
        panels = Panels.spanning(low, high, lambda z: min(sigma_dl, 0.15) * z)
        density = self.limit.missing_weight(panels.z, function, epsilon, area, analysis.Om0)
        return Sources.smooth(panels, (density * rates(model, panels.z))[None])
