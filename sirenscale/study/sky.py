"""The galaxies that each line of sight holds, whole or subsampled."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Self

import numpy as np
from cachetools import LRUCache

from sirenscale.inference.observed_catalog import Catalog
from sirenscale.numerics.arrays import Floats
from sirenscale.physics.assumptions import Truth
from sirenscale.physics.galaxies import Galaxies, kl_divergence
from sirenscale.physics.redshift_errors import EXACT, RedshiftError, SmoothedCatalogs
from sirenscale.study import ingest, seeds
from sirenscale.study.campaign import Campaign
from sirenscale.study.cube import Label
from sirenscale.study.lines_of_sight import area_deg2

#: The most galaxies that stay in memory, unless one line of sight has more.
_RESIDENT_GALAXIES = 5_000_000
_BINNED_BYTES = 2**25


def _size(own: int, capacity: int) -> int:
    """What an item counts for in a cache. The largest still fits, and tiny ones do not pile up."""
    return min(max(own, capacity // 4096), capacity)


@dataclass(frozen=True)
class Sample:
    galaxies: Galaxies
    #: The Kullback-Leibler divergences from all galaxies, in z and in abs_mag.
    divergence: tuple[float, float]

    @classmethod
    def whole(cls, galaxies: Galaxies) -> Self:
        return cls(galaxies, (0.0, 0.0 if "abs_mag" in galaxies.columns else np.nan))


class Sky:
    """`files` gives the galaxies of a line of sight that come from files."""

    def __init__(self, campaign: Campaign, files: Callable[[str], Galaxies]) -> None:
        self.campaign, self._files = campaign, files
        self._resident = LRUCache[tuple[str, int | None], Sample](
            _RESIDENT_GALAXIES, lambda sample: _size(len(sample.galaxies), _RESIDENT_GALAXIES)
        )
        self._binned = LRUCache[object, SmoothedCatalogs](
            _BINNED_BYTES, lambda binned: _size(binned.nbytes, _BINNED_BYTES)
        )
        self._facts: dict[tuple[str, Label], tuple[float, float, float]] = {}
        self._catalog = lru_cache(maxsize=16)(self._new_catalog)
        self._observer = lru_cache(maxsize=1)(
            lambda error, seen, Om0: error.observer(seen.z, seen.z_range[1], Om0)
        )
        self._bright = lru_cache(maxsize=1)(
            lambda los, subsample, limit: limit.apply(self.galaxies(los, subsample))
        )

    def sample(self, los: str, subsample: Label) -> Sample:
        limits = (subsample, self.campaign.entry(los).subsample)
        sample = self._sample(los, min((s for s in limits if isinstance(s, int)), default=None))
        self._facts[los, subsample] = (len(sample.galaxies), *sample.divergence)
        return sample

    def facts(self, los: str, subsample: Label) -> tuple[float, float, float]:
        """The number of galaxies, and the sample's two divergences."""
        if (los, subsample) not in self._facts:
            self.sample(los, subsample)
        return self._facts[los, subsample]

    def _sample(self, los: str, size: int | None) -> Sample:
        if (los, size) not in self._resident:
            self._resident[los, size] = (
                self._whole(los) if size is None else self.thinned(los, size)
            )
        return self._resident[los, size]

    def _whole(self, los: str) -> Sample:
        entry = self.campaign.entry(los)
        if universe := self.campaign.universe(entry):
            rng = seeds.generator(self.campaign.study.seed, "galaxies", los)
            galaxies = replace(universe.draw(area_deg2(entry) or 0, rng), z_range=universe.z_range)
        else:
            galaxies = ingest.inline(entry) if entry.kind == "inline" else self._files(los)
        return Sample.whole(galaxies)

    def thinned(self, los: str, size: int) -> Sample:
        whole = self._sample(los, None).galaxies
        if not len(whole):
            return Sample(whole, (np.nan, np.nan))
        if size >= len(whole):
            return Sample.whole(whole)
        rng = seeds.generator(self.campaign.study.seed, "subsample", los, size)
        kept = whole.subsample(size, rng)
        in_magnitude = np.nan
        if "abs_mag" in whole.columns:
            in_magnitude = kl_divergence(kept.columns["abs_mag"], whole.columns["abs_mag"])
        return Sample(kept, (kl_divergence(kept.z, whole.z, ordered=True), in_magnitude))

    def galaxies(self, los: str, subsample: Label) -> Galaxies:
        return self.sample(los, subsample).galaxies

    def catalog(self, los: str, member: str, subsample: Label, truth: Truth) -> Catalog:
        """What the analyst of `los` has of one of its members. Many truths give the same."""
        return self._catalog(
            los, member, subsample, truth.mag_limit, truth.redshift_error, truth.Om0
        )

    def _new_catalog(
        self, los: str, member: str, subsample: Label, mag: float, error: RedshiftError, Om0: float
    ) -> Catalog:
        limit = self.campaign.limit(self.campaign.entry(member), mag) if mag < np.inf else None
        key = (member, subsample)
        galaxies = partial(self._bright, *key, limit) if limit else partial(self.galaxies, *key)

        def observe(realization: int) -> Floats:
            labels = (self.campaign.study.seed, "redshifts", los, member, int(realization))
            return np.asarray(self._observer(error, galaxies(), Om0)(seeds.generator(*labels)))

        return Catalog(galaxies, None if error == EXACT else observe, limit, self._binned)
