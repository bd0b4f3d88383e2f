"""Choosing the likelihood that an analysis asks for."""

from collections.abc import Callable, Sequence

import numpy as np

from sirenscale.inference.distance_only.events import DistanceEvents
from sirenscale.inference.distance_only.full_likelihood.average import FullLikelihood
from sirenscale.inference.distance_only.standard_likelihood import StandardLikelihood
from sirenscale.inference.likelihood import Likelihood
from sirenscale.inference.marginal import marginalised
from sirenscale.inference.observed_catalog import CachedCatalog
from sirenscale.physics.assumptions import Analysis


def likelihood_of(
    analysis: Analysis,
    catalogs: Sequence[CachedCatalog],
    generator: Callable[[int], np.random.Generator],
) -> Likelihood[DistanceEvents]:
    """`generator` takes a realization's number to the generator of the full likelihood's draws."""
    if analysis.is_full:
        return FullLikelihood(catalogs[0], analysis, analysis.f_rate, generator)
    return marginalised(analysis, lambda fixed: StandardLikelihood(catalogs, fixed, fixed.f_rate))
