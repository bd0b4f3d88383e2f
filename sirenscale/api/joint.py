"""The joint posterior of one cell, computed again."""

from typing import Any

import numpy as np
import xarray as xr

from sirenscale.api.draws import experiment_at
from sirenscale.errors import InputError
from sirenscale.inference.ranges.joint import log_joint
from sirenscale.store.variables import attributes
from sirenscale.study.load import StudyLike
from sirenscale.study.ranges import PARAMETERS


def joint_posterior(
    store: StudyLike,
    los: str | None = None,
    threshold: float | None = None,
    realization: int = 0,
    **labels: Any,
) -> xr.DataArray:
    """The posterior density of H0 and of each parameter that a cell's analysis fits.

    It has a dimension for each, with even steps around the peak, and integrates to 1. The true
    values are the coordinates `H0_true` and KEY_true. `ss.plot_corner` draws it.

    `store` may also be a study. A label can be left out where its axis has one value. By default
    there are as many events as the largest `n_gw` and `n_bright`.
    """
    labels = {"los": los, "threshold": threshold} | labels
    campaign, cell, experiment = experiment_at(store, labels, realization)
    analysis, prior = campaign.models.analysis(cell), campaign.study.H0
    if analysis.pipeline:
        raise InputError("A pipeline fits only H0. Draw its posterior with ss.plot_posteriors.")
    H0, quantiles, log_values = log_joint(*experiment.problem(analysis), prior.min, prior.max)

    coords: dict[str, Any] = {"H0": ("H0", H0, attributes("H0", campaign))}
    for own, values in zip(analysis.ranges, quantiles, strict=True):
        title, units = PARAMETERS[own.name]
        described = {"long_name": title, "units": units}
        coords[own.name] = own.name, own.min + (own.max - own.min) * values, described
    density = xr.DataArray(np.exp(log_values - log_values.max()), coords, list(coords))
    true = {"H0": experiment.H0_true, **experiment.parameters.known_to(analysis)}
    return (
        (density / density.integrate(list(coords)))
        .rename("density")
        .assign_coords({f"{name}_true": values[0] for name, values in true.items()})
        .assign_attrs(long_name="joint posterior density")
    )
