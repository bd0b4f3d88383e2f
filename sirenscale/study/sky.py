"""The galaxies that each line of sight holds, whole or subsampled."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from sirenscale.numerics.cache import Cache
from sirenscale.physics.galaxies import Galaxies, kl_divergence
from sirenscale.study import ingest, seeds
from sirenscale.study.campaign import Campaign
from sirenscale.study.cube import Label
from sirenscale.study.lines_of_sight import area_deg2

# Five million galaxies with a magnitude stay in memory, or one line of sight if it has more.
_RESIDENT_BYTES = 80_000_000


@dataclass(frozen=True)
class Sample:
    """The galaxies that are kept of a line of sight."""

    galaxies: Galaxies
    #: The Kullback-Leibler divergences from all galaxies, in z and in abs_mag.
    divergence: tuple[float, float]

    @classmethod
    def whole(cls, galaxies: Galaxies) -> Self:
        return cls(galaxies, (0.0, 0.0 if "abs_mag" in galaxies.columns else np.nan))

    @property
    def nbytes(self) -> int:
        return self.galaxies.nbytes


class Sky:
    """The true galaxies of a campaign. `files` gives those of a line of sight that is in files.

    Of a survey that is too large for that, it gives an even sample, and `pieces` gives them all.
    By default they are read from the survey's own files.
    """

    def __init__(
        self,
        campaign: Campaign,
        files: Callable[[str], Galaxies],
        pieces: Callable[[str], Iterator[Galaxies]] | None = None,
    ) -> None:
        self.pieces = pieces or partial(ingest.read_pieces, campaign)
        self.campaign, self._files = campaign, files
        self._resident = Cache(_RESIDENT_BYTES)
        self._facts: dict[tuple[str, Label], tuple[float, float, float]] = {}

    def galaxies(self, los: str, subsample: Label) -> Galaxies:
        limits = (subsample, self.campaign.entry(los).subsample)
        sample = self._sample(los, min((s for s in limits if isinstance(s, int)), default=None))
        self._facts[los, subsample] = (len(sample.galaxies), *sample.divergence)
        return sample.galaxies

    def whole(self, los: str) -> Galaxies:
        """Before any subsampling. Of a file that is read in pieces, this is an even sample."""
        return self._sample(los, None).galaxies

    def facts(self, los: str, subsample: Label) -> tuple[float, float, float]:
        """The number of galaxies and the sample's two divergences, which outlast the galaxies."""
        if (los, subsample) not in self._facts:
            self.galaxies(los, subsample)
        return self._facts[los, subsample]

    def _sample(self, los: str, size: int | None) -> Sample:
        load = partial(self._whole, los) if size is None else partial(self.thinned, los, size)
        return self._resident.get((los, size), load)

    def _whole(self, los: str) -> Sample:
        entry = self.campaign.entry(los)
        if universe := self.campaign.universe(entry):
            rng = seeds.generator(self.campaign.study.seed, "galaxies", los)
            galaxies = replace(universe.draw(area_deg2(entry) or 0, rng), z_range=universe.z_range)
        else:
            galaxies = ingest.inline(entry) if entry.kind == "inline" else self._files(los)
        return Sample.whole(galaxies)

    def thinned(self, los: str, size: int) -> Sample:
        """A random `size` of a line of sight's galaxies, or all if it has no more."""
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
