"""Galaxies whose redshift errors are listed in a column of the catalogue.

A survey bins galaxies that have one error. So these are shared out among a ladder of errors. Each
galaxy's weight goes to the two steps around its own error, in shares that keep its variance.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from sirenscale.errors import InputError
from sirenscale.inference.smooth_hosts import AssumedRedshifts
from sirenscale.numerics.arrays import Floats
from sirenscale.physics.assumptions import Analysis, Truth
from sirenscale.physics.footprint import DIRECTION
from sirenscale.physics.galaxies import Galaxies
from sirenscale.physics.hosts import HostModel, own_weights, rates
from sirenscale.surveys.pixel_tables import CatalogGalaxies, cell_order
from sirenscale.surveys.sorted_galaxies import Weighted
from sirenscale.surveys.survey import Survey
from sirenscale.surveys.uncertain_galaxies import SpreadGalaxies, UncertainRedshifts

# From 30 km/s, the least error that a study can state, to just above 1. With steps of 12%, the
# CDF of one galaxy's redshift differs from its Gaussian by at most 0.001.
_LADDER = 1e-4 * 1.12 ** np.arange(83)


def galaxies_with_listed_errors(
    survey: Survey, truth: Truth, analysis: Analysis, model: HostModel, column: str
) -> list[CatalogGalaxies]:
    """One set of galaxies for each step of the ladder that has any."""
    error, limit = analysis.redshift_error, survey.limit(truth.mag_limit)

    def places(piece: Galaxies) -> Floats:
        """Each galaxy's place on the ladder. The model's own sigma is added in quadrature."""
        listed = piece.columns[column]
        if len(wrong := listed[(listed < 0) | (listed > 1)]):
            raise InputError(
                f"The column {column!r} holds {wrong[0]:g}, which cannot be the error of a "
                f"redshift. Drop such rows with where = {{{column!r} = {{min = 0, max = 1}}}}."
            )
        variance = listed**2 + error.width(piece.z) ** 2
        return np.asarray(np.interp(variance, _LADDER**2, np.arange(len(_LADDER))))

    def pieces(step: int) -> Iterator[tuple[Weighted, None]]:
        for piece, _ in survey.observed(truth):
            share = 1 - np.abs(places(piece) - step)
            if len(own := piece[share > 0]):
                weight = own_weights(model, own) * share[share > 0]
                yield Weighted(own.z, weight, own.columns[DIRECTION].astype(np.int32)), None

    counts = np.zeros(len(_LADDER), np.intp)
    for piece, _ in survey.observed(truth):
        for rounded in (np.floor, np.ceil):
            counts += np.bincount(rounded(places(piece)).astype(np.intp), minlength=len(counts))
    if not counts.any():
        return []
    errors = [replace(error, sigma=float(sigma), scaling="constant") for sigma in _LADDER]
    # All steps share the catalogue's prior on redshifts, which is fitted with the median error.
    median = errors[counts.cumsum().searchsorted(counts.sum() / 2)]
    recipe = AssumedRedshifts.of(replace(analysis, redshift_error=median), model)
    assumed = survey.densities.redshifts(recipe, limit)
    order = cell_order(survey.densities.count(limit), survey.catalog.footprint)
    name = f"{column!r}, {replace(analysis, f_rate=Analysis.f_rate)}, {survey.model_name(model)}"
    parts: list[CatalogGalaxies] = []
    for step in np.flatnonzero(counts).tolist():
        redshifts = UncertainRedshifts(
            replace(assumed, error=errors[step]),
            partial(rates, model),
            analysis.z_max,
            analysis.cosmology,
        )
        own = partial(pieces, step)
        parts.append(SpreadGalaxies(survey.scratch, f"{name}, {step}", order, own, redshifts))
    return [part for part in parts if part.span[0] <= part.span[1]]
