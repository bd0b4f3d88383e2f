"""Whether each line of sight has hosts for every truth and every analysis."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np

from sirenscale.errors import InputError
from sirenscale.inference.distance_only.full_likelihood.average import require_sparse
from sirenscale.inference.distance_only.standard_likelihood import NO_HOST, NONE_WITHIN
from sirenscale.physics.assumptions import Truth
from sirenscale.physics.hosts import host_weights
from sirenscale.physics.luminosity import MICE
from sirenscale.simulation.host_population import (
    MIN_DETECTION_PROBABILITY,
    MIN_DRAWABLE,
    HostPopulation,
    NoHosts,
)
from sirenscale.study.campaign import Campaign
from sirenscale.study.cube import Labels, describe, study_key
from sirenscale.study.lines_of_sight import area_deg2
from sirenscale.study.observing import CatalogChoice, Observer
from sirenscale.study.sky import Sky

# Where so many galaxies are expected in range, finding none has a probability of 1e-13.
_SURELY_SOME = 30


def doubtful(campaign: Campaign) -> Iterator[str]:
    """The lines of sight outside files whose galaxies have to be looked at before a run.

    These are the inline ones, the first of each entry, and those that could be empty by accident.
    """
    z_max = _least_range(campaign)
    mag = min(truth.mag_limit for _, truth, _ in campaign.analysis_cases)
    for name, entry in campaign.entries.items():
        if universe := campaign.universe(entry):
            area = area_deg2(entry) or 0
            nearby = campaign.limit(entry, mag).onset(MICE, z_max) if mag < np.inf else z_max
            limits = (*campaign.cube.values("subsample"), entry.subsample)
            sizes = [size for size in limits if isinstance(size, int)]
            share = min([1.0, *(size / universe.expected_count(area) for size in sizes)])
            sparse = share * universe.expected_count(area, nearby) < _SURELY_SOME
            yield from campaign.groups[name][: None if sparse else 1]
        elif entry.kind == "inline":
            yield name


def _least_range(campaign: Campaign) -> float:
    """A redshift below which a host is in range for every truth and every analysis."""
    threshold, redshifts = min(campaign.cube.values("threshold")), []
    for _, truth in campaign.truth_cases:
        # Observed distance over true distance, at the luckiest noise that still counts.
        luck = np.array([MIN_DRAWABLE, MIN_DETECTION_PROBABILITY])
        ratio = np.maximum(truth.detector.observe(np.ones(2), luck), 1e-3)
        distance = np.min(threshold * np.array(true_range(campaign)) / ratio)
        redshifts += [truth.z_max, float(truth.extremes[0].cosmology.redshift_at(distance))]
    for _, _, analysis in campaign.analysis_cases:
        redshifts.append(analysis.z_max)
        if analysis.selection == "step":
            redshifts.append(float(analysis.cosmology.redshift_at(threshold * campaign.cube.H0[0])))
    return min(redshifts)


def true_range(campaign: Campaign) -> tuple[float, float]:
    """The least and the greatest true H0."""
    prior = campaign.study.H0
    return (prior.min, prior.max) if prior.true == "prior" else (prior.true, prior.true)


class Viability:
    """Checks lines of sight one at a time, while their galaxies are in memory.

    A pooled sky needs hosts somewhere, but not in each of its pixels. So the verdict on such a
    pixel waits until `finish`, when the others have been seen.
    """

    def __init__(self) -> None:
        self._complaints: dict[str, NoHosts] = {}
        self._with_hosts: set[str] = set()

    def check(self, sky: Sky, los: str) -> None:
        """Refuses a line of sight that cannot give events, or in which an analysis sees no host."""
        entry = sky.campaign.entry(los)
        try:
            _check_truths(sky, los)
            _check_analyses(sky, los)
        except NoHosts as complaint:
            if not entry.isotropic or sky.campaign.uses("true_sky_selection", "pooled"):
                raise
            self._complaints.setdefault(entry.name, complaint)
        else:
            self._with_hosts.add(entry.name)

    def finish(self) -> None:
        """Refuses a pooled sky in which no line of sight passed."""
        for name, complaint in self._complaints.items():
            if name not in self._with_hosts:
                raise InputError(f"{complaint} No other line of sight of {name!r} can serve.")


def _populations(sky: Sky, los: str, cell: Labels, truth: Truth) -> Iterator[HostPopulation]:
    galaxies = sky.galaxies(los, cell["subsample"])
    cosmology = sky.campaign.cosmology(sky.campaign.entry(los))
    return (HostPopulation(galaxies, cosmology, end.f_rate, end) for end in truth.extremes)


def _check_truths(sky: Sky, los: str) -> None:
    threshold = min(sky.campaign.cube.values("threshold"))
    for cell, truth in sky.campaign.truth_cases:
        with naming(los, cell, "true_f_rate", "true_z_max", "subsample"):
            for hosts in _populations(sky, los, cell, truth):
                hosts.require_in_range(threshold, *true_range(sky.campaign))


def _check_analyses(sky: Sky, los: str) -> None:
    cube, observer = sky.campaign.cube, Observer(sky)
    least_scaled_threshold = min(cube.values("threshold")) * cube.H0[0]
    for cell, truth, analysis in sky.campaign.analysis_cases:
        if analysis.completeness:
            continue
        with naming(los, cell, "f_rate", "z_max", "true_mag_limit", "subsample"):
            choice = CatalogChoice(los, los, cell["subsample"], truth.observation)
            galaxies = observer.cached(choice).load().galaxies
            if analysis.is_full:
                require_sparse(len(galaxies))
            galaxies = galaxies.below(analysis.z_max)
            for end in analysis.extremes:
                z = galaxies.z[host_weights(end.f_rate, galaxies) > 0]
                if not len(z):
                    raise NoHosts(NO_HOST)
                distance = analysis.cosmology.scaled_distance
                if analysis.has_jumps and distance(z[0]) >= least_scaled_threshold:
                    raise NoHosts(NONE_WITHIN)


def edge_share(sky: Sky, los: str) -> float:
    """The share of detected hosts that lie in the last tenth of a line of sight's depth.

    It is the greatest share of any truth, at the greatest threshold and the greatest true H0.
    Where it is not small, the end of the catalogue helps to measure H0.
    """
    campaign, shares = sky.campaign, [0.0]
    scaled_threshold = max(campaign.cube.values("threshold")) * true_range(campaign)[1]
    for cell, truth in campaign.truth_cases:
        depth = sky.galaxies(los, cell["subsample"]).z_range[1]
        with suppress(NoHosts):
            populations = _populations(sky, los, cell, truth)
            shares += [hosts.share_beyond(0.9 * depth, scaled_threshold) for hosts in populations]
    return max(shares)


@contextmanager
def naming(los: str, cell: Labels, *keys: str) -> Iterator[None]:
    """Puts the line of sight, and the labels of these keys, before the message of an error."""
    try:
        yield
    except InputError as error:
        labels = {study_key(key): cell[key] for key in keys if cell[key] not in ("none", "all")}
        raise type(error)(f"Line of sight {los!r} ({describe(labels)}): {error}") from None
