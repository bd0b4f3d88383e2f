"""The model on bare arrays. These functions run the same code as a campaign."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sirenscale.api.arguments import read_call, read_options, read_vector
from sirenscale.errors import InputError, RunError
from sirenscale.inference.distance_only.choice import likelihood_of
from sirenscale.inference.distance_only.events import DistanceEvents
from sirenscale.inference.distance_only.host_sums import (
    ScaledThresholds,
    log_detected_weight,
    log_event_density,
)
from sirenscale.inference.distance_only.standard_likelihood import (
    NO_HOST,
    NONE_WITHIN,
    StandardLikelihood,
)
from sirenscale.inference.inference import Inference
from sirenscale.inference.likelihood import H0Points, Likelihood, with_grid
from sirenscale.inference.smooth_hosts import AssumedRedshifts
from sirenscale.numerics.arrays import Floats
from sirenscale.physics.cosmology import MAX_REDSHIFT, MICE_OM0
from sirenscale.physics.detectors import GaussianDetector
from sirenscale.physics.hosts import PowerLaw, own_weights
from sirenscale.physics.redshift_posteriors import SmoothedCatalogs
from sirenscale.study import seeds
from sirenscale.study.quantities import HUBBLE_UNIT, number, numbers


def log_likelihood(
    dl: Any,
    H0: ArrayLike,
    z: ArrayLike,
    weights: ArrayLike | None = None,
    sigma_dl: float | None = None,
    threshold: float | None = None,
    **analysis: Any,
) -> Floats:
    """ln L(H0) + const for observed distances `dl` (Mpc) and galaxies at the redshifts `z`.

    By default `sigma_dl` is 0.2 and the `threshold` 1550 Mpc.

    With a `detector`, such as "O5", the first argument is a table of events with the columns that
    `ss.events` gives: snr, chirp_mass, theta, ra, dec and area_deg2. The galaxies then need `ra`
    and `dec` in degrees, and are the only hosts. The `threshold` is an SNR, by default 12.

    `analysis` takes the keys of [analysis] but `sky_selection`. A model is a built-in name, or a
    dict with the keys of a named one. Some need more:

    - `f_rate` multiplies `weights`. Give `abs_mag`, or `columns={name: values}`, if it reads them.
    - `completeness` needs `mag_limit`, `area_deg2`, `k_correction` and the `depth` in redshift.
    - `outlier_fraction` and the default `redshift_prior` use `depth` too, which is by default the
      greatest `z`. That prior is fitted to the given redshifts, allowing for their errors.
    - `catalog_Om0` gives the catalogue's own volumes and magnitudes. By default it is `Om0`,
      or the middle of its range.
    - The full likelihood draws from `seed`.
    """
    given = {"sigma_dl": sigma_dl, "threshold": threshold}
    call = read_call(z, weights, analysis | {k: v for k, v in given.items() if v is not None})
    likelihood: Likelihood[Any]
    events: Any
    if call.analysis.snr_detector:
        from sirenscale.api import run_likelihood  # It imports numba, which is slow.

        events = run_likelihood.read_events(dl, call.options.threshold)
        likelihood = run_likelihood.read_likelihood(call)
    else:
        dl = read_vector(dl, "dl", -1e9, call.options.threshold)
        events = DistanceEvents.single(dl, call.options.threshold)
        likelihood = likelihood_of(
            call.analysis, [call.catalog], lambda _: seeds.generator(call.options.seed, "full")
        )
    H0 = numbers(H0, "H0", HUBBLE_UNIT)
    grid_H0 = read_vector(H0, "H0", 0.1, 1e4)
    if not events.n_gw[-1]:
        return np.zeros(np.shape(H0))
    if not len(grid_H0):
        raise InputError("H0 is empty.")
    points = H0Points(grid_H0)
    if likelihood.needs_grid:
        low, high = grid_H0.min(), max(grid_H0.max(), 1.001 * grid_H0.min())
        points = with_grid(points, Inference[Any](likelihood).grid(events, low, high))
    curves = likelihood.curves(events, points)
    for reason in curves.failures:
        raise InputError(reason) if reason in (NO_HOST, NONE_WITHIN) else RunError(reason)
    return curves.whole().ravel()[-len(grid_H0) :].reshape(np.shape(H0))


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
    call = read_call(z, weights, analysis | {"sigma_dl": sigma_dl, "threshold": threshold})
    assumed, dl = call.analysis, numbers(dl, "dl", "Mpc")
    hubble = read_vector(number(H0, "H0", HUBBLE_UNIT), "H0", 0.1, 1e4)
    if assumed.snr_detector:
        raise InputError("single_event_likelihood is a density in distance, and takes no detector.")
    if assumed.ranges or assumed.is_full or assumed.selection == "step":
        raise InputError(
            "single_event_likelihood takes no ranges, full likelihood or step selection."
        )
    likelihood = StandardLikelihood([call.catalog], assumed, assumed.f_rate)
    [(_, hosts)] = likelihood.hosts(0, n_gw=1).distributions(np.zeros(1, np.intp))
    if not hosts.weight.any():
        raise InputError(NO_HOST)
    density = log_event_density(read_vector(dl, "dl", -1e9, 1e9) * hubble, hosts, assumed)
    scaled = ScaledThresholds((call.options.threshold,), tuple(hubble))
    density -= log_detected_weight(hosts, scaled, assumed).item()
    # The density was per unit of distance × H0. The unnormalized likelihood has no unit.
    factor = hubble if assumed.gw_likelihood == "exact" else 1
    return np.asarray((factor * np.exp(density)).reshape(np.shape(dl)))


def detection_probability(dl: ArrayLike, sigma_dl: float = 0.2, threshold: float = 1550) -> Floats:
    """P_det for true distances `dl` in Mpc (Gair et al. 2023, Eq. 22)."""
    options = read_options({"sigma_dl": sigma_dl, "threshold": threshold})
    dl = numbers(dl, "dl", "Mpc")
    true = np.maximum(read_vector(dl, "dl", 0, np.inf), 1e-100)
    probability = GaussianDetector(options.sigma_dl).detection_probability(true, options.threshold)
    return probability.reshape(np.shape(dl))


def redshift_density(
    z: ArrayLike,
    observed: ArrayLike,
    weights: ArrayLike | None = None,
    redshift_error: str | Mapping[str, Any] = "gair",
    Om0: float = MICE_OM0,
    redshift_prior: str = "volume",
) -> Floats:
    """The normalised p(z) of galaxies with `observed` redshifts.

    The defaults give Eq. 13 of Gair et al. 2023, with their errors and their prior.
    """
    given = {"redshift_error": redshift_error, "Om0": Om0, "redshift_prior": redshift_prior}
    call = read_call(observed, weights, given)
    error, galaxies = call.analysis.redshift_error, call.catalog.load().galaxies
    if not error.sigma:
        raise InputError(
            "redshift_density needs a redshift_error: exact redshifts have no density."
        )
    weight = own_weights(PowerLaw(), galaxies)
    model = call.catalog.get(AssumedRedshifts.of(call.analysis, PowerLaw()))
    smoothed = SmoothedCatalogs([galaxies.z], weight / weight.sum(), model)
    z = numbers(z, "z")
    points = np.maximum(read_vector(z, "z", 0, MAX_REDSHIFT), 1e-30)
    return smoothed.density(points).reshape(np.shape(z))
