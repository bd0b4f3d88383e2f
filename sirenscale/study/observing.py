"""From the true galaxies to the catalogues that the analyst has of them."""

from dataclasses import dataclass
from functools import lru_cache, partial
from math import inf

from sirenscale.inference.observed_catalog import CachedCatalog, ObservedCatalog
from sirenscale.numerics.cache import Cache
from sirenscale.physics.assumptions import Observation
from sirenscale.physics.redshift_errors import EXACT
from sirenscale.study import seeds
from sirenscale.study.cube import Label
from sirenscale.study.lines_of_sight import area_deg2
from sirenscale.study.sky import Sky

# Four batches of binned galaxies fit into this, or the condensed hosts of 10,000 lines of sight.
_CACHE_BYTES = 2**27


@dataclass(frozen=True)
class CatalogChoice:
    """All that decides one of the analyst's catalogues. It is the key of what is cached of it."""

    #: The line of sight in the cube, and the one among its members that the galaxies lie on.
    los: str
    member: str
    subsample: Label
    observation: Observation


class Observer:
    """Makes the analyst's catalogues of a `sky`, and caches what analyses compute from them."""

    def __init__(self, sky: Sky) -> None:
        self.sky, self._cache = sky, Cache(_CACHE_BYTES)
        self._latest = lru_cache(maxsize=1)(self.catalog)

    def cached(self, choice: CatalogChoice) -> CachedCatalog:
        varies = choice.observation.redshift_error != EXACT
        return CachedCatalog(partial(self._latest, choice), choice, self._cache, varies)

    def catalog(self, choice: CatalogChoice) -> ObservedCatalog:
        campaign, observation = self.sky.campaign, choice.observation
        entry, complete = (
            campaign.entry(choice.member),
            self.sky.galaxies(choice.member, choice.subsample),
        )
        limit = (
            campaign.limit(entry, observation.mag_limit) if observation.mag_limit < inf else None
        )
        universe = campaign.universe(entry)
        return ObservedCatalog(
            galaxies=complete[limit.keeps(complete)] if limit else complete,
            cosmology=campaign.cosmology(entry),
            limit=limit,
            complete=complete,
            population=universe.mean_population(area_deg2(entry) or 0) if universe else None,
            error=observation.redshift_error,
            generator=partial(
                seeds.generator, campaign.study.seed, "redshifts", choice.los, choice.member
            ),
        )
