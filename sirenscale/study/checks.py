"""What can be found wrong with a study before any galaxy is looked at."""

from math import inf, prod

from sirenscale.errors import InputError
from sirenscale.physics.assumptions import FOLLOW, TRUTH
from sirenscale.pipelines.posterior import LEAST_POINTS
from sirenscale.study import ingest, survey_sizes
from sirenscale.study.campaign import Campaign
from sirenscale.study.cube import study_key
from sirenscale.study.file_keys import Reading
from sirenscale.study.lines_of_sight import area_deg2
from sirenscale.study.sections import CatalogTable, LineOfSight

MAX_POSTERIORS = 10**10
#: The most combinations of all settings but threshold and n_gw.
MAX_ASSUMPTIONS = 20_000
#: The most galaxies on one line of sight of a built-in universe.
MAX_GALAXIES = 50_000_000
#: The most events of one posterior with a detector. They are all in memory at once, and at the
#: highest threshold so many take about 1 GB.
MAX_RUN_EVENTS = 20_000

ONLY_DARK_SIRENS = (
    "A pipeline's mock holds only dark sirens, so it needs n_gw > 0 and n_bright = 0."
)


def check_study(campaign: Campaign) -> None:
    cube = campaign.cube
    if cube.posteriors > MAX_POSTERIORS:
        sizes = " × ".join(f"{size:,} {name}" for name, size in cube.sizes.items() if size > 1)
        raise InputError(
            f"The study has {cube.posteriors:.1e} posteriors ({sizes}); the limit is "
            f"{MAX_POSTERIORS:.0e}."
        )
    count = prod(len(cube.values(key)) for key in (*cube.truth_keys, *cube.analysis_keys))
    if count > MAX_ASSUMPTIONS:
        raise InputError(
            f"The lists of assumptions give {count:,} combinations; the limit is "
            f"{MAX_ASSUMPTIONS:,}."
        )
    if campaign.uses("n_bright", 0):
        _check_bright_sirens(campaign)
    elif not campaign.uses("n_gw", 0):
        raise InputError("The study has no events. Give events.n_gw or events.n_bright above 0.")
    if campaign.uses_pipelines:
        _check_pipelines(campaign)
    isotropic = any(entry.isotropic for entry in campaign.study.los)
    limited = campaign.uses("true_mag_limit", "none")
    if not limited and not set(cube.values_in_any_variant("completeness")) <= {FOLLOW, "none"}:
        raise InputError("analysis.completeness has no effect without truth.mag_limit.")
    believed = set(cube.values_in_any_variant("mag_limit")) - {FOLLOW, "none"}
    if believed and "none" in cube.values("true_mag_limit"):
        raise InputError(
            "analysis.mag_limit is the analyst's belief about truth.mag_limit, so that must be a "
            "number too. For a complete catalogue, give one that hides no galaxy."
        )
    if believed - set(cube.values("true_mag_limit")) and cube.values_in_any_variant(
        "completeness"
    ) == ["none"]:
        raise InputError('analysis.mag_limit has no effect with completeness = "none".')
    if campaign.study.has_detector:
        _check_observing_run(campaign)
    else:
        for key in ("true_masses", "masses", "true_hosts", "hosts"):
            if set(cube.values_in_any_variant(key)) - {
                FOLLOW,
                TRUTH[key.removeprefix("true_")].default,
            }:
                raise InputError(
                    f"{study_key(key)} has no effect without a detector. Set events.detector to "
                    '"O3", "O4", "O5" or a named one.'
                )
    for key in ("true_sky_selection", "sky_selection"):
        if "pooled" in cube.values_in_any_variant(key) and not isotropic:
            raise InputError(f"{study_key(key)} has no effect without a [[los]] that is isotropic.")
    for _, _, analysis in campaign.analysis_cases:
        if reason := analysis.conflict():
            raise InputError(reason)
        if analysis.is_full and isotropic:
            raise InputError('redshift_likelihood = "full" does not combine with isotropic events.')
    for entry in campaign.study.los:
        _check_entry(campaign, entry)
    if not ingest.from_files(campaign):
        inline = any(entry.kind == "inline" for entry in campaign.study.los)
        for key in (*sorted(Reading.model_fields.keys() - {"path"}), *["Om0"] * (not inline)):
            if getattr(campaign.study.catalog, key) != CatalogTable.model_fields[key].default:
                raise InputError(f"catalog.{key} has no effect, as the study reads no file.")


def _check_bright_sirens(campaign: Campaign) -> None:
    for _, _, analysis in campaign.analysis_cases:
        if analysis.is_full:
            raise InputError('redshift_likelihood = "full" does not combine with events.n_bright.')
        for own in analysis.ranges:
            if own.name == "epsilon" or own.place[0] == "completeness":
                raise InputError(
                    f"A range in {own.name} does not combine with events.n_bright: the fit would "
                    "need the luminosities of the bright sirens' hosts, and only their redshifts "
                    "are known. Fix it, or give it a list of values."
                )


def _check_pipelines(campaign: Campaign) -> None:
    if len(campaign.cube.H0) < LEAST_POINTS:
        raise InputError(
            "A pipeline's posterior is integrated on the stored points, so H0.points must be at "
            f"least {LEAST_POINTS}."
        )
    if ranges := sorted(campaign.drawn | campaign.fitted):
        raise InputError(
            f"A pipeline infers H0 alone, so its study does not combine with a range in "
            f"{ranges[0]}. Give that a fixed value. The pipeline may marginalise by itself."
        )
    if campaign.uses("n_bright", 0) or 0 in campaign.cube.values("n_gw"):
        raise InputError(ONLY_DARK_SIRENS)


def _check_observing_run(campaign: Campaign) -> None:
    if (n_gw := max(campaign.cube.values("n_gw"))) > MAX_RUN_EVENTS:
        raise InputError(
            f"events.n_gw is {n_gw:,}; with a detector the limit is {MAX_RUN_EVENTS:,}."
        )
    if campaign.uses("true_double_count", False):
        raise InputError(
            "truth.double_count does not combine with a detector: it is defined for the density "
            'along one line of sight. Leave it out, or use detector = "distance".'
        )
    for entry in campaign.study.los:
        if entry.isotropic:
            raise InputError(
                f"[[los]] {entry.name!r}: isotropic does not combine with a detector, whose events "
                "come from the whole sky already. Leave it out, and give the survey's area."
            )
    for _, truth, analysis in campaign.analysis_cases:
        if (truth.hosts, analysis.hosts) == ("everywhere", "catalog"):
            for entry in campaign.study.los:
                if (area_deg2(entry) or inf) < 41_252:
                    raise InputError(
                        f"[[los]] {entry.name!r} covers part of the sky, so with analysis.hosts = "
                        '"catalog" the events outside it would have no possible host. Set '
                        'truth.hosts = "catalog" too, or use the whole sky.'
                    )


def _check_entry(campaign: Campaign, entry: LineOfSight) -> None:
    where, universe = f"[[los]] {entry.name!r}", campaign.universe(entry)
    if campaign.study.has_detector:
        survey_sizes.check_entry(campaign, entry)
    elif universe and (count := universe.expected_count(area_deg2(entry) or 0)) > MAX_GALAXIES:
        raise InputError(
            f"{where} would hold {count:,.0f} galaxies; the limit is {MAX_GALAXIES:,}. "
            "Make it smaller."
        )
    if universe and not campaign.study.has_detector:
        _check_edge(campaign, universe.z_range[1])
    if universe or entry.kind == "inline":
        needs = campaign.needs
        if campaign.uses("true_mag_limit", "none"):
            needs = {"abs_mag": "mag_limit"} | needs
        for column, user in needs.items():
            if column != "abs_mag" or not (universe or entry.abs_mag):
                fix = "Add a list abs_mag" if column == "abs_mag" else "Use a file that has it"
                raise InputError(f"{where} has no {column}, which {user} needs. {fix}.")
    if not (
        universe or set(campaign.cube.values_in_any_variant("completeness")) <= {FOLLOW, "none"}
    ):
        if area_deg2(entry) is None and not campaign.study.has_detector:
            raise InputError(
                f"{where} needs area_deg2, the sky that it covers, for completeness from a "
                "luminosity function."
            )
        if entry.kind != "inline" and not isinstance(campaign.reading(entry).k_correction, list):
            raise InputError(
                f"{where}: completeness from a luminosity function needs k_correction as a "
                "polynomial in z. Write [0] for none."
            )


def _check_edge(campaign: Campaign, edge: float) -> None:
    """A built-in universe ends at the redshift `edge`, and events that feel it would measure H0."""
    threshold, H0 = max(campaign.cube.values("threshold")), campaign.study.H0.max
    for _, truth in campaign.truth_cases:
        distance = float(truth.extremes[-1].cosmology.scaled_distance(edge)) / H0
        if threshold > distance and truth.z_max == inf:
            raise InputError(
                f"The threshold of {threshold:g} Mpc reaches past the edge of the built-in "
                f"universe, which at z = {edge:g} and H0.max = {H0:g} is {distance:.0f} Mpc away. "
                "That edge would measure H0 by itself. Lower the threshold or H0.max. Or, if hosts "
                f"are meant to end at a known redshift, state it: truth.z_max = {edge:g}."
            )
