"""Posterior samples of single events, drawn directly from the likelihood of `physics.snr_detector`.

The prior is the usual one of parameter estimation: isotropic, flat in the two detector-frame
masses, and proportional to d². Write the distance as d = θ loudness(M) / ρ, with the true SNR ρ, so
that d² dd = θ³ loudness³ dρ / ρ⁴. The posterior then falls apart into independent factors:

    ρ        Normal(snr; ρ, 1) / ρ⁴
    θ        Normal(theta; θ, its error) θ³ Beta(θ; 2, 4)
    ln M     Normal(ln chirp_mass; ln M, its error) loudness(M)³ M²
    ln q     (1 + q)^(2/5) / q^(1/5), which is the prior, as the mass ratio q is not measured
    position the sky factor of its pixel

Each is drawn by inverting its distribution function, so the samples are independent.
"""

from collections.abc import Callable
from functools import partial

import healpy
import numpy as np

from sirenscale.inference.observing_run.discs import discs_around
from sirenscale.numerics.arrays import Floats
from sirenscale.physics.masses import component_masses
from sirenscale.physics.snr_detector import Observed, SnrDetector, orientation_density

# Each factor is tabulated in this many steps, out to so many standard deviations. Its distribution
# function is then good to about 1e-5.
_STEPS, _SIGMAS = 1024, 8
# The prior must end somewhere, as d² has no finite integral. It ends where the true SNR is this
# low, which only noise could lift over a threshold. That is within _SIGMAS only for an snr below 8.
_LEAST_SNR = 0.25
_FINEST_ORDER = 29  # of HEALPix. A position is a random pixel of this order.


def posterior_samples(
    events: Observed, detector: SnrDetector, least_mass_ratio: float, count: int, seed: int
) -> dict[str, Floats]:
    """Arrays (event, sample). An event's samples do not depend on which events come after it."""
    discs = discs_around(events.ra, events.dec, events.area_deg2)
    table = np.empty((5, len(events.snr), count))
    for number, event in enumerate(map(Observed._make, zip(*events, strict=True))):
        rng = np.random.default_rng([seed, number])
        log_mass, distance = _mass_and_distance(event, detector, count, rng)
        log_ratio = _draw(_mass_ratio_prior, np.log(least_mass_ratio), 0, count, rng)

        disc = slice(*discs.starts[number : number + 2])
        pixel = rng.choice(
            discs.pixels[disc], count, p=discs.factor[disc] / discs.factor[disc].sum()
        )
        parts = 4 ** (_FINEST_ORDER - int(discs.order[number]))
        point = pixel * parts + rng.integers(parts, size=count)
        table[:, number] = (
            *component_masses(np.exp(log_mass), np.exp(log_ratio)),
            distance,
            *healpy.pix2ang(2**_FINEST_ORDER, point, nest=True, lonlat=True),
        )
    samples = dict(zip(("mass_1", "mass_2", "dl", "ra", "dec"), table, strict=True))
    return samples | {"prior": samples["dl"] ** 2}


def _mass_and_distance(
    event: Observed, detector: SnrDetector, count: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Samples of ln M and of the distance, for one event."""
    draw = partial(_draw, count=count, rng=rng)
    snr = draw(
        lambda rho: -((rho - event.snr) ** 2) / 2 - 4 * np.log(rho),
        np.maximum(event.snr - _SIGMAS, _LEAST_SNR),
        event.snr + _SIGMAS,
    )

    error, nearest = detector.theta_error(event.snr), np.clip(event.theta, 0, 1)
    theta = draw(
        lambda t: -(((t - event.theta) / error) ** 2) / 2 + np.log(t**3 * orientation_density(t)),
        np.maximum(nearest - _SIGMAS * error, 0),
        np.minimum(nearest + _SIGMAS * error, 1),
    )

    # The prior grows at most as M^4.5, which moves the peak up by at most 4.5 width².
    width, centre = detector.mass_error(event.snr), np.log(event.chirp_mass)
    log_mass = draw(
        lambda x: -(((x - centre) / width) ** 2) / 2 + 3 * detector.log_loudness(x) + 2 * x,
        centre - _SIGMAS * width,
        centre + _SIGMAS * width + 4.5 * width**2,
    )
    return log_mass, theta * np.exp(detector.log_loudness(log_mass)) / snr


def _mass_ratio_prior(log_ratio: Floats) -> Floats:
    return np.asarray(0.4 * np.log1p(np.exp(log_ratio)) - 0.2 * log_ratio)


def _draw(
    log_density: Callable[[Floats], Floats],
    low: Floats | float,
    high: Floats | float,
    count: int,
    rng: np.random.Generator,
) -> Floats:
    """Draws from a density between `low` and `high`. It need not be normalised."""
    edges = np.linspace(low, high, _STEPS + 1)
    log_p = log_density((edges[1:] + edges[:-1]) / 2)
    below = np.append(0, np.exp(log_p - log_p.max()).cumsum())
    return np.asarray(np.interp(rng.random(count) * below[-1], below, edges))
