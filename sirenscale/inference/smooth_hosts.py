"""The smooth parts of an analysis: its prior on redshifts, and the hosts that it adds."""

from dataclasses import dataclass, replace

import numpy as np

from sirenscale.inference.observed_catalog import ObservedCatalog
from sirenscale.numerics.arrays import Floats
from sirenscale.numerics.panels import MIN_REDSHIFT, Panels
from sirenscale.physics.assumptions import Analysis
from sirenscale.physics.hosts import HostModel, own_weights
from sirenscale.physics.luminosity import Schechter
from sirenscale.physics.magnitude_limit import MagnitudeLimit
from sirenscale.physics.redshift_errors import RedshiftError
from sirenscale.physics.redshift_posteriors import RedshiftModel, SmoothedCatalogs
from sirenscale.physics.smooth_density import RedshiftPrior, SmoothDensity
from sirenscale.physics.smooth_fit import MIN_GALAXIES, RedshiftBins, Selected

# Each round removes most of the broadening that is left in a prior fitted to observed redshifts.
_DECONVOLUTIONS = 4


@dataclass(frozen=True)
class AssumedRedshifts:
    """The recipe for what an analysis assumes of a catalogue's redshifts."""

    error: RedshiftError
    #: A value of `redshift_prior`.
    prior: str
    #: The prior follows the galaxies' weights, as it is hosts whose redshifts matter.
    weights: HostModel

    @classmethod
    def of(cls, analysis: Analysis, model: HostModel) -> "AssumedRedshifts":
        return cls(analysis.redshift_error, analysis.redshift_prior, model.factors()[0])

    def make(self, catalog: ObservedCatalog) -> RedshiftModel:
        uniform = RedshiftPrior.uniform(None if self.prior == "flat" else catalog.cosmology)
        model = RedshiftModel(self.error, uniform, catalog.cosmology, catalog.depth)
        galaxies = catalog.galaxies
        if self.prior != "catalog":
            return model
        if catalog.population:
            prior = catalog.population.prior(galaxies, self.weights, catalog.limit)
            return replace(model, prior=prior)
        if len(galaxies) < MIN_GALAXIES:
            return model
        weight = own_weights(self.weights, galaxies)
        if catalog.complete is None:
            return _fitted_to_observed(catalog, weight, model)
        # Magnitudes count only where this cell reads them. Otherwise the result would depend on
        # which columns the study's other cells need.
        magnitudes = catalog.limit
        if magnitudes is None and "abs_mag" in self.weights.columns:
            magnitudes = MagnitudeLimit(0, cosmology=catalog.cosmology)
            galaxies = replace(galaxies, columns={"abs_mag": galaxies.columns["abs_mag"]})
        bins = RedshiftBins.covering(catalog.complete.z, catalog.cosmology)
        return replace(model, prior=Selected.of(galaxies, bins, magnitudes).prior(weight))


def _fitted_to_observed(
    catalog: ObservedCatalog, weight: Floats, model: RedshiftModel
) -> RedshiftModel:
    """Fits the prior where only observed redshifts are known, which the errors have broadened.

    The fit is repeated on the sum of the galaxies' posteriors (expectation maximisation).
    """
    galaxies, edges = catalog.galaxies, np.geomspace(catalog.depth / 1000, catalog.depth, 700)
    bins = RedshiftBins(np.append(min(MIN_REDSHIFT, edges[0] / 2), edges), catalog.cosmology)
    last = np.full(len(galaxies), len(edges) - 1)
    if catalog.limit and "abs_mag" in galaxies.columns:
        last = bins.find(catalog.limit.redshift_of(galaxies.columns["abs_mag"], catalog.depth))
    spread = bins.spread(np.zeros_like(last), last, weight)
    binned = bins.add_up(bins.find(np.abs(galaxies.z - model.error.bias)), weight)
    for _ in range(_DECONVOLUTIONS):
        prior = RedshiftPrior(bins.density(spread[None] * bins.trend(spread, binned, weight)))
        smoothed = SmoothedCatalogs([galaxies.z], weight, replace(model, prior=prior))
        panels = Panels.spanning(*smoothed.posteriors.z_range, smoothed.model.scale)
        mass = smoothed.density(panels.z) * panels.dz
        binned = np.diff(panels.below(mass, bins.edges)[0]).clip(0)
    return replace(
        model, prior=RedshiftPrior(bins.density(spread[None] * bins.trend(spread, binned, weight)))
    )


@dataclass(frozen=True)
class HiddenHosts:
    """The recipe for the mean weight of the galaxies beyond a catalogue's magnitude limit."""

    #: The luminosity function that the analyst assumes. With None it is the true density.
    function: Schechter | None
    weights: HostModel
    #: The magnitude limit that the analyst believes in. With None it is the catalogue's own.
    mag: float | None = None

    def make(self, catalog: ObservedCatalog) -> SmoothDensity:
        limit = catalog.limit
        if limit and self.mag is not None:
            limit = replace(limit, mag=self.mag)
        if limit and self.function:
            epsilon = self.weights.luminosity_exponent()
            assert epsilon is not None, "Analysis.conflict refuses other host models"
            return SmoothDensity.beyond_limit(catalog.galaxies, limit, self.function, epsilon)
        if limit and catalog.population:
            return catalog.population.hidden(self.weights, limit)
        complete = catalog.complete
        if limit and complete and (hidden := complete[~limit.keeps(complete)]):
            bins = RedshiftBins.covering(complete.z, limit.cosmology)
            selected = Selected.of(hidden, bins, limit).beyond(limit)
            return selected.density(own_weights(self.weights, hidden))
        return SmoothDensity(np.array(catalog.galaxies.z_range), np.zeros((1, 2)), None)
