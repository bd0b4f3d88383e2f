"""Whether each line of sight has hosts for every truth and every analysis."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from scipy.special import ndtri

from sirenscale.errors import InputError
from sirenscale.inference.full_likelihood import average
from sirenscale.inference.host_sums import require_detectable
from sirenscale.physics.cosmology import redshift_at
from sirenscale.physics.hosts import extremes, host_weights
from sirenscale.physics.luminosity import MICE
from sirenscale.simulation.host_population import MIN_DETECTION_PROBABILITY, Hosts
from sirenscale.study.campaign import Campaign
from sirenscale.study.cube import Labels, describe, study_key
from sirenscale.study.lines_of_sight import area_deg2
from sirenscale.study.sky import Sky


def doubtful(campaign: Campaign) -> Iterator[str]:
    """Lines of sight outside files whose galaxies have to be looked at before a run.

    These are the inline ones, the first of each entry, and those that chance could leave empty.
    """
    cube = campaign.cube
    truths = {truth for _, truth in campaign.truth_cases}
    truths |= {truth for _, truth, _ in campaign.analysis_cases}
    analyses = {analysis for _, _, analysis in campaign.analysis_cases}
    threshold, sigma_dl = min(cube.values("threshold")), min(cube.values("sigma_dl"))
    low, high = true_range(campaign)
    stretches = [1 + sigma_dl * ndtri(chance) for chance in (1e-250, MIN_DETECTION_PROBABILITY)]
    reach = min(threshold * H0 / max(s, 1e-3) for H0, s in zip((low, high), stretches, strict=True))
    if any(analysis.selection == "step" for analysis in analyses):
        reach = min(reach, threshold * cube.H0[0])
    z_max = min(float(redshift_at(reach, 0.01)), *(each.z_max for each in truths | analyses))

    for name, entry in campaign.entries.items():
        if universe := campaign.universe(entry):
            area, nearby = area_deg2(entry) or 0, z_max
            if (mag := min(truth.mag_limit for truth in truths)) < np.inf:
                nearby = campaign.limit(entry, mag).onset(MICE, z_max)
            sizes = [s for s in (*cube.values("subsample"), entry.subsample) if isinstance(s, int)]
            share = min([1.0, *(size / universe.expected_count(area) for size in sizes)])
            sparse = share * universe.expected_count(area, nearby) < 30
            yield from campaign.groups[name][: None if sparse else 1]
        elif entry.kind == "inline":
            yield name


def true_range(campaign: Campaign) -> tuple[float, float]:
    prior = campaign.study.H0
    return (prior.min, prior.max) if prior.true == "prior" else (prior.true, prior.true)


def check_galaxies(sky: Sky, los: str) -> None:
    """Refuses a line of sight that cannot give events, or in which an analysis sees no host."""
    campaign, cube = sky.campaign, sky.campaign.cube
    threshold, sigma_dl = min(cube.values("threshold")), min(cube.values("sigma_dl"))
    for cell, truth in campaign.truth_cases:
        with _naming(los, cell, "true_f_rate", "true_z_max", "subsample"):
            for model in extremes(truth.f_rate):
                hosts = Hosts(sky.galaxies(los, cell["subsample"]), model, truth, sigma_dl)
                hosts.require_in_range(threshold, *true_range(campaign))

    for cell, truth, analysis in campaign.analysis_cases:
        with _naming(los, cell, "f_rate", "z_max", "true_mag_limit", "subsample"):
            galaxies = sky.catalog(los, los, cell["subsample"], truth).galaxies()
            if analysis.is_full:
                average.require_sparse(len(galaxies))
            galaxies = galaxies.below(analysis.z_max)
            for model in extremes(analysis.f_rate):
                hosts_z = galaxies.z[host_weights(model, galaxies) > 0]
                if analysis.completeness:
                    continue
                if not len(hosts_z):
                    raise InputError("The analysis sees no possible host.")
                if analysis.has_jumps:
                    within = hosts_z[0] < redshift_at(threshold * cube.H0[0], analysis.Om0)
                    require_detectable(np.full((1, 1, 1), within), np.array([threshold]), cube.H0)


@contextmanager
def _naming(los: str, cell: Labels, *keys: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        labels = {study_key(key): cell[key] for key in keys if cell[key] not in ("none", "all")}
        raise InputError(f"Line of sight {los!r} ({describe(labels)}): {error}") from None
