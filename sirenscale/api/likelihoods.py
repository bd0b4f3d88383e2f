"""The model on bare arrays. These functions run the same code as a campaign."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sirenscale.api.arguments import read_analysis, read_options, read_vector
from sirenscale.errors import InputError, RunError
from sirenscale.inference.events import Events
from sirenscale.inference.host_sums import log_detected_weight, log_event_density
from sirenscale.inference.standard_likelihood import lattice_step
from sirenscale.numerics.arrays import Floats
from sirenscale.physics import detector
from sirenscale.physics.cosmology import MAX_REDSHIFT, MICE_OM0, scaled_distance
from sirenscale.physics.hosts import HostFamily, HostModel, own_weights
from sirenscale.physics.redshift_errors import SmoothedCatalogs
from sirenscale.study.quantities import HUBBLE_UNIT, number, numbers


def log_likelihood(
    dl: ArrayLike,
    H0: ArrayLike,
    z: ArrayLike,
    weights: ArrayLike | None = None,
    sigma_dl: float = 0.2,
    threshold: float = 1550,
    **analysis: Any,
) -> Floats:
    """ln L(H0) + const for observed distances `dl` (Mpc) and galaxies at the redshifts `z`.

    `analysis` takes the keys of [analysis] but `sky_selection`. A model is a built-in name, or a
    dict with the keys of a named one. Some need more:

    - `f_rate` multiplies `weights`. Give `abs_mag`, or `columns={name: values}`, if it reads them.
    - `completeness` needs `mag_limit`, `area_deg2`, `k_correction` and the `depth` in redshift.
    - `outlier_fraction` uses `depth` too, which is by default the greatest `z`.
    - The full likelihood draws from `seed`.
    """
    options, inference = read_analysis(
        z, weights, analysis | {"sigma_dl": sigma_dl, "threshold": threshold}
    )
    dl, H0 = read_vector(dl, "dl", -1e9, options.threshold), numbers(H0, "H0", HUBBLE_UNIT)
    grid_H0 = read_vector(H0, "H0", 0.1, 1e4)
    if not len(dl):
        return np.zeros(np.shape(H0))
    if not len(grid_H0):
        raise InputError("H0 is empty.")
    events = Events.single(dl, options.threshold, options.sigma_dl)
    grid = None
    if inference.needs_grid:
        grid = inference.grid(events, grid_H0.min(), max(grid_H0.max(), 1.001 * grid_H0.min()))
    curves, _ = inference.log_likelihood(events, grid, grid_H0)
    values = curves.whole().ravel()[-len(grid_H0) :]
    if np.isnan(values).any():
        raise RunError(inference.failure)
    return values.reshape(np.shape(H0))


def single_event_likelihood(
    dl: ArrayLike,
    z: ArrayLike,
    weights: ArrayLike | None = None,
    H0: float = 70,
    sigma_dl: float = 0.2,
    threshold: float = 1550,
    **analysis: Any,
) -> Floats:
    """The likelihood in 1/Mpc of one event at each of `dl` (Perna et al. 2025, Eq. 18).

    Below the threshold this is the distribution of detected events. `analysis` is as for
    `log_likelihood`, without ranges, the full likelihood or the step selection.
    """
    options, inference = read_analysis(
        z, weights, analysis | {"sigma_dl": sigma_dl, "threshold": threshold}
    )
    assumed, dl = inference.analysis, numbers(dl, "dl", "Mpc")
    hubble = read_vector(number(H0, "H0", HUBBLE_UNIT), "H0", 0.1, 1e4)
    if isinstance(assumed.f_rate, HostFamily) or assumed.is_full or assumed.selection == "step":
        raise InputError(
            "single_event_likelihood takes no ranges, full likelihood or step selection."
        )
    step = lattice_step(options.sigma_dl, 1)
    [(_, sources)] = inference.catalogs[0].sources(
        assumed.f_rate, assumed, np.zeros(1, np.intp), options.sigma_dl, step
    )
    distance = scaled_distance(sources.z, assumed.Om0) / hubble
    density = log_event_density(
        read_vector(dl, "dl", -1e9, 1e9), distance, sources.weight, options.sigma_dl, assumed
    )
    detected = log_detected_weight(
        distance, sources.weight, np.array([options.threshold]), options.sigma_dl
    )
    return np.asarray(np.exp(density - detected).reshape(np.shape(dl)))


def detection_probability(dl: ArrayLike, sigma_dl: float = 0.2, threshold: float = 1550) -> Floats:
    """P_det for true distances `dl` in Mpc (Gair et al. 2023, Eq. 22)."""
    options = read_options({"sigma_dl": sigma_dl, "threshold": threshold})
    dl = numbers(dl, "dl", "Mpc")
    true = np.maximum(read_vector(dl, "dl", 0, np.inf), 1e-100)
    return detector.detection_probability(true, options.threshold, options.sigma_dl).reshape(
        np.shape(dl)
    )


def redshift_density(
    z: ArrayLike,
    observed: ArrayLike,
    weights: ArrayLike | None = None,
    redshift_error: str | Mapping[str, Any] = "gair",
    Om0: float = MICE_OM0,
) -> Floats:
    """The normalised p(z) of galaxies with `observed` redshifts (Gair et al. 2023, Eq. 13)."""
    _, inference = read_analysis(observed, weights, {"redshift_error": redshift_error, "Om0": Om0})
    error, galaxies = inference.analysis.redshift_error, inference.catalogs[0].galaxies()
    if not error.sigma:
        raise InputError(
            "redshift_density needs a redshift_error: exact redshifts have no density."
        )
    weight = own_weights(HostModel(), galaxies)
    smoothed = SmoothedCatalogs(
        [galaxies.z], weight / weight.sum(), error, galaxies.z_range[1], Om0
    )
    z = numbers(z, "z")
    points = np.maximum(read_vector(z, "z", 0, MAX_REDSHIFT), 1e-30)
    return smoothed.density(points).reshape(np.shape(z))
