"""One survey: its true hosts for each truth, and the hosts that each analysis sees in it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sirenscale.inference.smooth_hosts import AssumedRedshifts, HiddenHosts
from sirenscale.numerics.arrays import Bools, Floats, Ints
from sirenscale.numerics.panels import MIN_REDSHIFT
from sirenscale.physics.assumptions import Analysis, Truth
from sirenscale.physics.cosmology import MAX_REDSHIFT
from sirenscale.physics.footprint import DIRECTION
from sirenscale.physics.galaxies import Galaxies
from sirenscale.physics.hosts import HostModel, host_weights, own_weights, rates
from sirenscale.physics.luminosity import Schechter
from sirenscale.physics.magnitude_limit import MagnitudeLimit
from sirenscale.physics.redshift_errors import EXACT
from sirenscale.surveys.exact_galaxies import ExactGalaxies
from sirenscale.surveys.host_drawing import GalaxyHosts, HostSet, SurveyHosts, spread_hosts
from sirenscale.surveys.kept_densities import KeptDensities
from sirenscale.surveys.mocks_and_files import MockCatalog, SurveyCatalog
from sirenscale.surveys.pieces import Pieces
from sirenscale.surveys.pixel_tables import CatalogGalaxies, PixelTables, cell_order
from sirenscale.surveys.scratch import Scratch, in_memory
from sirenscale.surveys.smooth_hosts import BinnedSmoothHosts
from sirenscale.surveys.sorted_galaxies import Weighted
from sirenscale.surveys.survey_density import SurveyDensity
from sirenscale.surveys.uncertain_galaxies import SpreadGalaxies, UncertainRedshifts
from sirenscale.surveys.unlisted_hosts import MeanHosts
from sirenscale.universes.built_in import Clustered


@dataclass(frozen=True, eq=False)
class Survey:
    """Whatever takes a pass over the galaxies is kept in `scratch`, and so is done only once."""

    #: Tells this survey from the others in `scratch`.
    name: str
    catalog: SurveyCatalog
    scratch: Scratch
    #: Takes an apparent magnitude to this survey's limit there, or infinity to None.
    limit: Callable[[float], MagnitudeLimit | None]
    #: Takes labels to a generator that belongs to this survey.
    generator: Callable[..., np.random.Generator]
    #: Takes a host model to a text that tells it from all others.
    model_name: Callable[[HostModel], str] = repr

    @property
    def densities(self) -> KeptDensities:
        return KeptDensities(self.name, self.catalog, self.scratch, self.model_name)

    def pieces(self, limit: MagnitudeLimit | None) -> Pieces:
        """The galaxies that exist one by one."""
        own = limit if isinstance(self.catalog, MockCatalog) else None
        return Pieces.keep(self.scratch, f"{self.name}, {own}", partial(self.catalog.pieces, own))

    def observed(self, truth: Truth) -> Iterator[tuple[Galaxies, Floats]]:
        """The analyst's galaxies piece by piece, with their observed redshifts."""
        limit, error = self.limit(truth.mag_limit), truth.redshift_error
        for number, piece in enumerate(self.pieces(limit)):
            seen = self.catalog.sees(piece, limit)
            piece = piece if seen.all() else piece[seen]
            if error == EXACT:
                yield piece, piece.z
            else:
                observe = error.observer(piece.z, self.catalog.z_range[1], self.catalog.cosmology)
                yield piece, observe(self.generator("redshifts", number))

    def _mean_hosts(self, truth: Truth, model: HostModel) -> MeanHosts:
        limit, weights = self.limit(truth.mag_limit), model.factors()[0]
        seen = self.densities.seen(weights, limit)
        hidden = self.densities.hidden(HiddenHosts(None, weights), limit)
        return MeanHosts(self.catalog, seen, hidden, self.densities.full_density(weights))

    def true_hosts(self, truth: Truth, model: HostModel) -> SurveyHosts:
        """A model that was drawn from a range serves one realization, and is not kept."""
        limit, catalog = self.limit(truth.mag_limit), self.catalog
        scratch = self.scratch if model == truth.f_rate else in_memory
        name = f"{limit}, {self.model_name(model)}, {truth.z_max}"

        def weigh(piece: Galaxies) -> tuple[Floats, Bools]:
            return host_weights(model, piece) * (piece.z < truth.z_max), catalog.sees(piece, limit)

        sets: list[HostSet] = [GalaxyHosts(scratch, name, self.pieces(limit), weigh)]
        are_smooth = bool(limit) and isinstance(catalog, MockCatalog)
        if (
            limit
            and isinstance(catalog, MockCatalog)
            and isinstance(catalog.sky.universe, Clustered)
        ):
            sets.append(self._traced_hosts(catalog, scratch, name, model, limit, truth.z_max))
            are_smooth = False
        if are_smooth or truth.hosts == "everywhere":
            sets += spread_hosts(
                self._mean_hosts(truth, model).smooth(
                    partial(rates, model),
                    truth.z_max,
                    hidden=are_smooth,
                    everywhere=truth.hosts == "everywhere",
                )
            )
        return SurveyHosts(sets)

    def _traced_hosts(
        self,
        catalog: MockCatalog,
        scratch: Scratch,
        name: str,
        model: HostModel,
        limit: MagnitudeLimit,
        z_max: float,
    ) -> GalaxyHosts:
        """The hosts that a limit hides in a clustered universe. They follow its density field."""

        def weigh(piece: Galaxies) -> tuple[Floats, Bools]:
            weight = catalog.sky.tracer_weights(piece, model, limit) * rates(model, piece.z)
            return weight * (piece.z < z_max), np.zeros(len(piece), bool)

        tracers = partial(catalog.sky.tracers, self.generator("tracers"))
        return GalaxyHosts(
            scratch, name, Pieces.keep(self.scratch, f"{self.name}, tracers", tracers), weigh
        )

    def mean_true_hosts(self, truth: Truth, model: HostModel) -> SurveyHosts:
        """The true hosts as they are on average, which takes no pass over the galaxies."""
        smooth = partial(self._mean_hosts(truth, model).smooth, partial(rates, model), truth.z_max)
        seen = spread_hosts(smooth(seen=True, hidden=False, everywhere=False), in_catalog=True)
        rest = spread_hosts(smooth(hidden=True, everywhere=truth.hosts == "everywhere"))
        return SurveyHosts([*seen, *rest])

    def host_density(self, truth: Truth, analysis: Analysis, model: HostModel) -> SurveyDensity:
        galaxies = self.galaxies(truth, analysis, model)
        tables = PixelTables(self.scratch, galaxies.sorted.name, galaxies) if galaxies else None
        return SurveyDensity(tables, self.smooth_hosts(truth, analysis, model))

    def smooth_hosts(
        self, truth: Truth, analysis: Analysis, model: HostModel
    ) -> BinnedSmoothHosts | None:
        """The hosts that an analysis adds to the catalogue, if it adds any."""
        believed = self.limit(analysis.mag_limit) if analysis.completeness else None
        if believed is None and analysis.hosts != "everywhere":
            return None
        mean, function = self._mean_hosts(truth, model), analysis.completeness
        if believed != self.limit(truth.mag_limit) or isinstance(function, Schechter):
            assumed = HiddenHosts(
                function if isinstance(function, Schechter) else None, model.factors()[0]
            )
            # A luminosity function already counts what a file lacks, and "none" adds nothing.
            floor = mean.floor if believed and not assumed.function else 0.0
            mean = replace(mean, hidden=self.densities.hidden(assumed, believed), floor=floor)
        everywhere = analysis.hosts == "everywhere"
        hosts = mean.smooth(
            partial(rates, model), analysis.z_max, hidden=True, everywhere=everywhere
        )
        return BinnedSmoothHosts(hosts, analysis.cosmology) if hosts else None

    def galaxies(
        self, truth: Truth, analysis: Analysis, model: HostModel
    ) -> CatalogGalaxies | None:
        """The catalogue's galaxies as an analysis weighs them, if any of them can be a host."""
        limit, error = self.limit(truth.mag_limit), analysis.redshift_error
        if not (count := self.densities.count(limit)):
            return None
        order = cell_order(count, self.catalog.footprint)
        galaxies: CatalogGalaxies
        name = (
            f"{self.name}, {truth.observation}, {self.model_name(model)}, {error}, "
            f"{analysis.z_max}, {analysis.cosmology}, {error.sigma and analysis.redshift_prior}"
        )
        if error.sigma:
            assumed = self.densities.redshifts(AssumedRedshifts.of(analysis, model), limit)
            pieces = partial(self._uncertain, truth, model, assumed.prior.edges)
            redshifts = UncertainRedshifts(
                assumed, partial(rates, model), analysis.z_max, analysis.cosmology
            )
            galaxies = SpreadGalaxies(self.scratch, name, order, pieces, redshifts)
        else:
            exact = partial(self._exact, truth, analysis, model)
            galaxies = ExactGalaxies(self.scratch, name, order, exact, analysis.cosmology)
        return galaxies if galaxies.span[0] <= galaxies.span[1] else None

    def _exact(self, truth: Truth, analysis: Analysis, model: HostModel) -> Iterator[Weighted]:
        bias = analysis.redshift_error.bias
        for piece, observed in self.observed(truth):
            if observed is not piece.z or bias:
                seen = Galaxies.sorted(np.maximum(observed - bias, 0), piece.columns, None)
                piece = replace(seen, kept=piece.kept)
            piece = piece[int(piece.z.searchsorted(MIN_REDSHIFT)) :]
            piece = piece.below(min(analysis.z_max, 2 * MAX_REDSHIFT))
            yield Weighted(
                piece.z, host_weights(model, piece), piece.columns[DIRECTION].astype(np.int32)
            )

    def _uncertain(
        self, truth: Truth, model: HostModel, class_edges: Floats | None
    ) -> Iterator[tuple[Weighted, Ints | None]]:
        limit = self.limit(truth.mag_limit)
        for piece, observed in self.observed(truth):
            classes = None
            if class_edges is not None:
                abs_mag = limit.absolute_magnitudes(piece) if limit else piece.columns["abs_mag"]
                classes = class_edges.searchsorted(abs_mag)
            directions = piece.columns[DIRECTION].astype(np.int32)
            yield Weighted(observed, own_weights(model, piece), directions), classes
