"""What can be found wrong with a study before any galaxy is looked at."""

from math import prod

from sirenscale.errors import InputError
from sirenscale.study import ingest
from sirenscale.study.campaign import Campaign
from sirenscale.study.cube import ANALYSIS_KEYS, TRUTH_KEYS, study_key
from sirenscale.study.lines_of_sight import area_deg2
from sirenscale.study.reading import Reading
from sirenscale.study.schema import Catalog, LineOfSight

MAX_POSTERIORS = 10**10
#: Of combinations of all settings but threshold and n_gw.
MAX_ASSUMPTIONS = 20_000
#: On one line of sight of a built-in universe.
MAX_GALAXIES = 50_000_000


def check_study(campaign: Campaign) -> None:
    cube = campaign.cube
    if cube.posteriors > MAX_POSTERIORS:
        sizes = " × ".join(f"{size:,} {name}" for name, size in cube.sizes.items() if size > 1)
        raise InputError(
            f"The study has {cube.posteriors:.1e} posteriors ({sizes}); the limit is "
            f"{MAX_POSTERIORS:.0e}."
        )
    count = prod(len(cube.values(key)) for key in (*TRUTH_KEYS, *ANALYSIS_KEYS))
    if count > MAX_ASSUMPTIONS:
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
    for _, _, analysis in campaign.analysis_cases:
        if reason := analysis.conflict():
            raise InputError(reason)
        if analysis.is_full and isotropic:
            raise InputError('redshift_likelihood = "full" does not combine with isotropic events.')
    for entry in campaign.study.los:
        _check_entry(campaign, entry)
    if not ingest.from_files(campaign):
        for key in (*sorted(Reading.model_fields.keys() - {"path"}), "Om0"):
            if getattr(campaign.study.catalog, key) != Catalog.model_fields[key].default:
                raise InputError(f"catalog.{key} has no effect, as the study reads no file.")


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
        if entry.kind != "inline" and not isinstance(campaign.reading(entry).k_correction, list):
            raise InputError(
                f"{where}: completeness needs k_correction as a polynomial in z; [0] for none."
            )
