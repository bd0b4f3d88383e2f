"""The true values of the parameters that have ranges, and their summaries beside those of H0."""

from dataclasses import dataclass

import numpy as np

from sirenscale.inference.inference import Posteriors
from sirenscale.inference.ranges.densities import summaries
from sirenscale.numerics.arrays import Floats
from sirenscale.physics.assumptions import Analysis, Truth
from sirenscale.physics.luminosity import MICE
from sirenscale.physics.ranges import Range, value_at
from sirenscale.study.campaign import Campaign
from sirenscale.universes.built_in import UNIVERSES


@dataclass(frozen=True)
class TrueParameters:
    """Those of some realizations on the line of sight `los`."""

    campaign: Campaign
    los: str
    truth: Truth
    #: (realization, range): where in each of the truth's ranges the drawn value lies, from 0 to 1.
    quantiles: Floats

    def drawn(self) -> dict[str, Floats]:
        return {
            own.name: own.min + (own.max - own.min) * quantiles
            for own, quantiles in zip(self.truth.ranges, self.quantiles.T, strict=True)
        }

    def _fixed(self, fitted: Range) -> Floats:
        """The true value of a parameter that is not drawn. It is NaN if the truth has none."""
        value = value_at(self.truth, fitted.place)
        universe = self.campaign.universe(self.campaign.entry(self.los))
        if fitted.place[0] == "completeness" and universe is UNIVERSES["uniform"]:
            value = value_at(MICE, fitted.place[1:])  # No other sky has a Schechter function.
        return np.full(len(self.quantiles), np.nan if value is None else value)

    def known_to(self, analysis: Analysis) -> dict[str, Floats]:
        """The true value of each parameter that is drawn, or that the `analysis` fits."""
        return {own.name: self._fixed(own) for own in analysis.ranges} | self.drawn()

    def summarised(self, found: Posteriors, analysis: Analysis) -> Posteriors:
        """The posteriors of an `analysis`, with KEY_true, rank_KEY, mean_KEY and std_KEY."""
        true, shape = self.known_to(analysis), found["rank"].shape
        more = {
            f"{name}_true": np.broadcast_to(v[:, None, None], shape) for name, v in true.items()
        }
        fitted = summaries(found["densities"], analysis.ranges, true) if analysis.ranges else {}
        return found | more | fitted
