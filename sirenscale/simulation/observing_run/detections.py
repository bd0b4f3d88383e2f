"""Simulating the detected events of an observing run, for many realizations at once."""

from collections.abc import Sequence
from typing import NamedTuple

import healpy
import numpy as np
from scipy.special import ndtri

from sirenscale.numerics.arrays import Floats
from sirenscale.physics.snr_detector import SKY_CUT, Observed, concentration, pixel_order
from sirenscale.simulation.observing_run.mergers import CANDIDATE_UNIFORMS, Candidates, Mergers

# The noise of an event's chirp mass, orientation and area, and the two angles of its position.
_NOISE_UNIFORMS = 5
_MOST_CANDIDATES = 2**16  # of one realization at a time


class TrueValues(NamedTuple):
    """What no analyst knows of the events."""

    z_host: Floats
    #: In degrees.
    ra_host: Floats
    dec_host: Floats
    #: 1 where the analyst's catalogue holds the host, and otherwise 0.
    in_catalog: Floats
    #: The luminosity distance in Mpc.
    dl_true: Floats
    #: In the source's frame, in solar masses.
    source_chirp_mass: Floats
    theta_true: Floats


def simulate(
    mergers: Mergers,
    H0: Floats,
    threshold: float,
    n_gw: int,
    generators: Sequence[np.random.Generator],
) -> tuple[Observed, TrueValues]:
    """The first `n_gw` detections for each true `H0`, as arrays (realization, event).

    Each realization has a generator, from which it takes one row of numbers for each candidate. Its
    first events are therefore the same whatever `n_gw` is, and whatever is simulated with it.
    """
    mergers.require_in_range(threshold, H0.min())
    table = np.empty((len(Observed._fields) + len(TrueValues._fields), len(H0), n_gw))
    found, effort = np.zeros(len(H0), np.intp), 1.2
    while len(lacking := np.flatnonzero(found < n_gw)):
        tries = np.minimum(effort * (n_gw - found[lacking]) + 8, _MOST_CANDIDATES).astype(np.intp)
        numbers, classes = [], []
        for row, count in zip(lacking.tolist(), tries.tolist(), strict=True):
            drawn = generators[row].random((count, CANDIDATE_UNIFORMS + _NOISE_UNIFORMS))
            numbers.append(np.maximum(drawn, 2.0**-54))  # 0 would give an infinite noise
            classes.append(mergers.classes(H0[row], threshold, drawn[:, 0]))
        uniforms, rows = np.concatenate(numbers), np.repeat(lacking, tries)
        candidates = mergers.candidates(H0[rows], threshold, np.concatenate(classes), uniforms)

        detected = np.flatnonzero(candidates.snr > threshold)
        rows = rows[detected]
        place = found[rows] + np.arange(len(rows)) - rows.searchsorted(rows)
        wanted = place < n_gw
        rows, place, detected = rows[wanted], place[wanted], detected[wanted]
        true = TrueValues(*np.array(_true_values(candidates))[:, detected])
        noise = uniforms[detected, CANDIDATE_UNIFORMS:].T
        table[:, rows, place] = (*_observe(mergers, true, candidates.snr[detected], noise), *true)
        found += np.bincount(rows, minlength=len(H0))
        effort *= 2
    return Observed(*table[: len(Observed._fields)]), TrueValues(*table[len(Observed._fields) :])


def _true_values(candidates: Candidates) -> TrueValues:
    z, ra, dec, in_catalog = candidates.hosts
    mass = np.exp(candidates.log_mass)
    return TrueValues(
        z, ra, dec, in_catalog.astype(float), candidates.distance, mass, candidates.theta
    )


def _observe(mergers: Mergers, true: TrueValues, snr: Floats, uniforms: Floats) -> Observed:
    detector, noise = mergers.detector, ndtri(uniforms[:3])
    mass = true.source_chirp_mass * (1 + true.z_host) * np.exp(detector.mass_error(snr) * noise[0])
    theta = true.theta_true + detector.theta_error(snr) * noise[1]
    area = detector.median_area(snr) * np.exp(detector.area_scatter * noise[2])

    nside = 2 ** pixel_order(area)
    pixel = healpy.ang2pix(nside, true.ra_host, true.dec_host, nest=True, lonlat=True)
    colatitude, longitude = healpy.pix2ang(nside, pixel, nest=True)
    # κ (1 - cos γ) is exponential, up to the cut or to the far side of the sky.
    kappa = concentration(area)
    drop = -np.log1p(uniforms[3] * np.expm1(-np.minimum(SKY_CUT, 2 * kappa))) / kappa
    sideways, bearing = np.sqrt(drop * np.maximum(2 - drop, 0)), 2 * np.pi * uniforms[4]
    north, east = sideways * np.cos(bearing), sideways * np.sin(bearing)
    up = (1 - drop) * np.cos(colatitude) + north * np.sin(colatitude)
    outward = (1 - drop) * np.sin(colatitude) - north * np.cos(colatitude)
    ra = np.degrees(longitude + np.arctan2(east, outward)) % 360
    return Observed(snr, mass, theta, ra, np.degrees(np.arctan2(up, np.hypot(east, outward))), area)
