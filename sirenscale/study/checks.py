"""Everything that can be found wrong with a study before it runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from math import prod

import numpy as np
from scipy.special import ndtri

from sirenscale.errors import InputError
from sirenscale.physics import full
from sirenscale.physics.cosmology import redshift_at
from sirenscale.physics.hosts import extremes, host_weights
from sirenscale.physics.likelihood import require_detectable
from sirenscale.physics.luminosity import MICE
from sirenscale.physics.sampler import MIN_DETECTION_PROBABILITY, Hosts
from sirenscale.study import ingest
from sirenscale.study.campaign import Campaign
from sirenscale.study.cube import ANALYSIS_KEYS, TRUTH_KEYS, Labels, describe, study_key
from sirenscale.study.lines import area_deg2
from sirenscale.study.schema import LineOfSight
from sirenscale.study.sky import Sky

MAX_POSTERIORS = 10**10
#: Of combinations of all settings but threshold and n_gw.
MAX_ASSUMPTIONS = 20_000
#: On one line of sight of a built-in universe.
MAX_GALAXIES = 50_000_000


def check_study(campaign: Campaign) -> None:
    """The checks that need no galaxies."""
    cube = campaign.cube
    if cube.posteriors > MAX_POSTERIORS:
        sizes = " × ".join(f"{size:,} {name}" for name, size in cube.sizes.items() if size > 1)
        raise InputError(
            f"The study has {cube.posteriors:.1e} posteriors ({sizes}); the limit is "
            f"{MAX_POSTERIORS:.0e}."
        )
    if (
        count := prod(len(cube.values(key)) for key in (*TRUTH_KEYS, *ANALYSIS_KEYS))
    ) > MAX_ASSUMPTIONS:
        raise InputError(
            f"The lists of assumptions give {count:,} combinations; the limit is "
            f"{MAX_ASSUMPTIONS:,}."
        )
    isotropic = any(entry.isotropic for entry in campaign.study.los)
    limited = campaign.uses("true_mag_limit", "none")
    if limited and campaign.study.analysis.completeness is None:
        raise InputError(
            "truth.mag_limit needs analysis.completeness: a luminosity function such as "
            '"mice", or "none".'
        )
    if campaign.uses("completeness", "none") and not limited:
        raise InputError("analysis.completeness has no effect without truth.mag_limit.")
    for key in ("true_sky_selection", "sky_selection"):
        if "pooled" in cube.values(key) and not isotropic:
            raise InputError(f"{study_key(key)} has no effect without a [[los]] that is isotropic.")
    for cell in cube.combinations(*TRUTH_KEYS, *ANALYSIS_KEYS):
        analysis = campaign.models.analysis(cell)
        if reason := analysis.conflict():
            raise InputError(reason)
        if analysis.is_full and isotropic:
            raise InputError('redshift_likelihood = "full" does not combine with isotropic events.')
    for entry in campaign.study.los:
        _check_entry(campaign, entry)
    catalog = campaign.study.catalog
    if not ingest.from_files(campaign) and (
        catalog.columns or catalog.k_correction or catalog.where
    ):
        raise InputError("catalog.columns, where and k_correction have no effect without files.")


def _check_entry(campaign: Campaign, entry: LineOfSight) -> None:
    where, universe = f"[[los]] {entry.name!r}", campaign.universe(entry)
    if universe and (count := universe.expected_count(area_deg2(entry) or 0)) > MAX_GALAXIES:
        raise InputError(
            f"{where} would hold {count:,.0f} galaxies; the limit is {MAX_GALAXIES:,}. "
            "Make it smaller."
        )
    if universe or entry.kind == "inline":
        needs = campaign.needs
        if campaign.uses("true_mag_limit", "none"):
            needs = {"abs_mag": "mag_limit"} | needs
        for column, user in needs.items():
            if column != "abs_mag" or not (universe or entry.abs_mag):
                fix = "Add a list abs_mag" if column == "abs_mag" else "Use a file that has it"
                raise InputError(f"{where} has no {column}, which {user} needs. {fix}.")
    if campaign.uses("completeness", "none") and not universe:
        if area_deg2(entry) is None:
            raise InputError(f"{where} needs area_deg2, the sky that it covers, for completeness.")
        if isinstance(campaign.reading(entry).k_correction, str):
            raise InputError(
                f"{where}: completeness needs k_correction as a polynomial, not a column."
            )


def doubtful(campaign: Campaign) -> Iterator[str]:
    """Lines of sight outside files whose galaxies have to be looked at before a run.

    These are the inline ones, the first of each entry, and those that chance could leave empty.
    """
    cube, cells = campaign.cube, list(campaign.cube.combinations(*TRUTH_KEYS, *ANALYSIS_KEYS))
    truths = {campaign.models.truth(cell) for cell in cells}
    analyses = {campaign.models.analysis(cell) for cell in cells}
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
    """Whether a line of sight has hosts for each truth and each analysis."""
    campaign, cube = sky.campaign, sky.campaign.cube
    threshold, sigma_dl = min(cube.values("threshold")), min(cube.values("sigma_dl"))
    for cell in cube.combinations("subsample", "true_f_rate", "true_Om0", "true_z_max"):
        truth = campaign.models.truth(cell | {"true_double_count": False})
        with _naming(los, cell, "true_f_rate", "true_z_max", "subsample"):
            for model in extremes(truth.f_rate):
                hosts = Hosts(sky.galaxies(los, cell["subsample"]), model, truth, sigma_dl)
                hosts.require_in_range(threshold, *true_range(campaign))

    seen = set()
    for cell in cube.combinations(*(set(TRUTH_KEYS) - {"sigma_dl"}), *ANALYSIS_KEYS):
        truth, analysis = campaign.models.truth(cell), campaign.models.analysis(cell)
        if (case := (cell["subsample"], truth.mag_limit, analysis)) in seen:
            continue
        seen.add(case)
        with _naming(los, cell, "f_rate", "z_max", "true_mag_limit", "subsample"):
            galaxies = sky.catalog(los, los, cell["subsample"], truth).galaxies()
            if analysis.is_full:
                full.require_sparse(len(galaxies))
            galaxies = galaxies.below(analysis.z_max)
            for model in extremes(analysis.f_rate):
                hosts_z = galaxies.z[host_weights(model, galaxies) > 0]
                if analysis.completeness:
                    continue
                if not len(hosts_z):
                    raise InputError("The analysis sees no possible host.")
                if analysis.selection == "step" and not analysis.redshift_error.sigma:
                    within = hosts_z[0] < redshift_at(threshold * cube.H0[0], analysis.Om0)
                    require_detectable(np.full((1, 1, 1), within), np.array([threshold]), cube.H0)


@contextmanager
def _naming(los: str, cell: Labels, *keys: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        labels = {study_key(key): cell[key] for key in keys if cell[key] not in ("none", "all")}
        raise InputError(f"Line of sight {los!r} ({describe(labels)}): {error}") from None
