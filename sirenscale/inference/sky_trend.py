"""How the hidden hosts of one clustered sky differ from the mean of its universe.

Even 600 deg² are denser or emptier than the mean by a per cent or so, over long stretches of
redshift, and a thousand events notice that. So the true completeness correction takes the mean of
the sky that the events come from. It does so only at redshifts where that sky is large. In a small
volume the fit would show structure, which no analyst could know, and the universe's mean stays.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sirenscale.inference.observed_catalog import CachedCatalog, ObservedCatalog
from sirenscale.numerics.arrays import Floats
from sirenscale.numerics.trend import fit_trend
from sirenscale.physics.galaxies import Galaxies
from sirenscale.physics.hosts import HostModel, own_weights
from sirenscale.physics.smooth_density import SmoothDensity
from sirenscale.physics.smooth_fit import KNOT_SPACING

# The trend counts by half at the redshift within which the sky has so many galaxies. The density
# of such a volume scatters by about 5%, which is too little to measure H0 with.
_LARGE_SKY = 100_000
_BINS = 400


@dataclass(frozen=True)
class HiddenCensus:
    """The recipe for the hidden weight in bins of redshift, as it is and as it is on average."""

    weights: HostModel

    def make(self, catalog: ObservedCatalog) -> Floats:
        """The rows are z, the weight, its mean, and the mean number of galaxies below z.

        There are no bins where the galaxies are not those of a clustered, built-in universe.
        """
        population, complete, limit = catalog.population, catalog.complete, catalog.limit
        if not (population and population.clustered and limit) or complete is None:
            return np.empty((4, 0))
        edges = np.geomspace(*population.z_range, _BINS + 1)
        z, dz = (edges[1:] + edges[:-1]) / 2, np.diff(edges)

        def binned(galaxies: Galaxies) -> Floats:
            running = np.append(0, np.cumsum(own_weights(self.weights, galaxies)))
            return np.diff(running[galaxies.z.searchsorted(edges)])

        hidden = np.maximum(binned(complete) - binned(catalog.galaxies), 0)
        mean = population.hidden(self.weights, limit)(z)[0] * dz
        counts = population.prior(complete, self.weights, None).density(z)[0] * dz
        return np.array([z, hidden, mean, complete.kept * counts.cumsum()])


def sky_trend(catalogs: Sequence[CachedCatalog], weights: HostModel) -> SmoothDensity | None:
    """The factor on the universe's mean density of hidden hosts, or None if there is none."""
    first = catalogs[0].get(census := HiddenCensus(weights))
    if not first[2].any():
        return None
    z, (hidden, mean, within) = first[0], np.sum([each.get(census)[1:] for each in catalogs], 0)
    scale = within[-1] / mean.sum()  # turns weights into numbers of galaxies
    trend = fit_trend(np.log(z) / KNOT_SPACING, hidden * (mean > 0) * scale, mean * scale)
    trend **= within**2 / (within**2 + _LARGE_SKY**2)
    ends = np.concatenate([[0], z, [2 * z[-1]]])
    return SmoothDensity(ends, np.pad(trend, 1, mode="edge")[None], cosmology=None)
