"""Revisions of the method: the changes to SirenScale that gave some cells other numbers.

A store records the revisions that its cells were computed with. If it lacks one that changes any
of its cells, nothing may be added to it, for it would then mix two analyses. It still opens, and a
store that no revision changes still grows.

Whenever a change to the code moves results by more than the method's accuracy, add a `Revision`.
A change to a catalogue reader needs none: every other version reads a store's files again, and
compares their galaxies with those that the store holds.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from math import inf

from sirenscale.physics.hosts import PowerLaw
from sirenscale.study.campaign import Campaign


@dataclass(frozen=True)
class Revision:
    #: What a store records. It never changes.
    name: str
    #: Completes the sentence "Since it was written, ...".
    change: str
    #: Whether any cell of a campaign comes out otherwise.
    affects: Callable[[Campaign], bool]


def _has_jumps(campaign: Campaign) -> bool:
    return any(analysis.has_jumps for _, _, analysis in campaign.analysis_cases)


def _uses_full_likelihood(campaign: Campaign) -> bool:
    return any(analysis.is_full for _, _, analysis in campaign.analysis_cases)


def _takes_volumes_from_another_Om0(campaign: Campaign) -> bool:
    """Whether a cell needs volumes or magnitudes, and has another Om0 than its catalogue."""
    truths = map(campaign.models.truth, campaign.cube.combinations(*campaign.cube.truth_keys))
    used = {
        truth.Om0 for truth in truths if truth.double_count or truth.redshift_error.outlier_fraction
    }
    used |= {
        analysis.Om0
        for _, truth, analysis in campaign.analysis_cases
        if analysis.redshift_error.sigma or (analysis.completeness and truth.mag_limit < inf)
    }
    return any(used - {campaign.cosmology(entry).Om0} for entry in campaign.study.los)


RANGES = Revision(
    "ranges",
    "each parameter with a range has gained its own rank, mean, width and true value",
    lambda campaign: bool(campaign.drawn or campaign.fitted),
)

REVISIONS = (
    Revision(
        "jumps",
        'posteriors with selection = "step" and exact redshifts are normalised more accurately',
        _has_jumps,
    ),
    Revision("full-draws", "the full likelihood takes other random draws", _uses_full_likelihood),
    Revision(
        "catalog-cosmology",
        "redshift priors, outliers, double counting and completeness take their volumes and "
        "magnitudes from the catalogue's own Om0, and no longer from that of the truth or the "
        "analysis",
        _takes_volumes_from_another_Om0,
    ),
    RANGES,
)

CURRENT = tuple(revision.name for revision in REVISIONS)

#: A stored study lists every key, so one that lacks a key is older than it. Where the default of
#: such a key is not what earlier versions did, this has the value that is.
FORMER_VALUES = {"analysis": {"redshift_prior": "volume"}}

#: Stores of 0.1.0 and 0.2.0 recorded neither revisions nor built-in models. These were theirs.
FIRST_HOST_MODELS = {
    "uniform": PowerLaw(),
    "fiducial": PowerLaw(epsilon=2.25, gamma=1.82),
    "no_luminosity": PowerLaw(gamma=1.82),
    "no_redshift": PowerLaw(epsilon=2.25),
}


def of_release(version: str) -> tuple[str, ...]:
    """The revisions of a store that is too old to record them."""
    return () if version == "0.1.0" else ("jumps", "full-draws")


def obstacle(campaign: Campaign, recorded: Collection[str]) -> str | None:
    """Why no cells may be added to a store of this campaign, if there is a reason."""
    if unknown := [name for name in recorded if name not in CURRENT]:
        return (
            f"A newer SirenScale wrote it, with a revision of the method ({unknown[0]}) that this "
            "one lacks. Upgrade SirenScale."
        )
    changes = [
        revision.change
        for revision in REVISIONS
        if revision.name not in recorded and revision.affects(campaign)
    ]
    if not changes:
        return None
    return (
        f"Since it was written, {'; and '.join(changes)}. Its results still open as they are. "
        "For more, run the study into a new store with -o."
    )
