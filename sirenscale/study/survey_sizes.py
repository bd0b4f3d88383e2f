"""How large the surveys of a study with a detector are: their limits, and the cost of set-up."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from math import inf
from typing import NamedTuple

from sirenscale.errors import InputError
from sirenscale.physics.assumptions import Analysis, Assumptions, Truth
from sirenscale.study import ingest, seeds
from sirenscale.study.campaign import Campaign
from sirenscale.study.cube import Label
from sirenscale.study.lines_of_sight import cap
from sirenscale.study.sections import LineOfSight
from sirenscale.universes.built_in import Clustered, Universe
from sirenscale.universes.three_dimensions import MockSky

#: The most galaxies times host models, where f_rate has a range. Each model of the range needs its
#: own pass over the galaxies, and about 50 bytes of disk for each.
MAX_GALAXIES_TIMES_MODELS = 200_000_000
# By the number of ranges in f_rate: about the most host models that all realizations together meet.
_HOST_MODELS = (1, 40, 900, 5000)

# Seconds and bytes of scratch space, for each galaxy, on the machine in docs/performance.md.
_DRAWN, _WEIGHED, _BINNED, _SMOOTHED = 3e-7, 3e-8, 1e-7, 5e-7
_KEPT_BYTES, _WEIGHED_BYTES, _BINNED_BYTES, _TABLE_BYTES = 20, 5, 13, 45
# Whatever the number of galaxies: a density field with its tracers, and the least and the most
# that the tables of one analysis take.
_FIELD, _FIELD_BYTES, _FEWEST_BYTES, _MOST_BYTES = 2.0, 1.2e8, 3e7, 6e8


class SetUp(NamedTuple):
    """What a run spends once, whatever the number of realizations."""

    seconds: float
    #: The disk space that it takes in the store until the run ends.
    scratch_bytes: float


def mock_sky(campaign: Campaign, los: str, universe: Universe) -> MockSky:
    field_rng = partial(seeds.generator, campaign.study.seed, "field", los)
    return MockSky(universe, cap(campaign.entry(los)), field_rng)


def sample_size(campaign: Campaign, los: str, subsample: Label) -> float:
    """The most galaxies that are kept of a line of sight."""
    sizes = (subsample, campaign.entry(los).subsample)
    return min((size for size in sizes if isinstance(size, int)), default=inf)


def _host_models(assumptions: Assumptions) -> int:
    return _HOST_MODELS[min(len(assumptions.ranges_of("f_rate")), len(_HOST_MODELS) - 1)]


def cases(campaign: Campaign) -> list[tuple[Label, Truth, Analysis | None]]:
    """The truths, with no analysis, and then the analyses, as far as they differ in their hosts."""
    found: dict[object, tuple[Label, Truth, Analysis | None]] = {}
    for cell in campaign.cube.combinations(*campaign.cube.truth_keys):
        truth = campaign.models.truth(cell)
        key = (cell["subsample"], truth.mag_limit, truth.f_rate, truth.z_max, truth.hosts)
        found[key, truth.ranges_of("f_rate")] = cell["subsample"], truth, None
    for labels, truth, analysis in campaign.analysis_cases:
        own = replace(analysis, masses=Analysis.masses, snr_detector=None)
        own = replace(own, ranges=analysis.ranges_of("f_rate"))
        found[labels["subsample"], truth.observation, own] = labels["subsample"], truth, analysis
    return list(found.values())


def galaxy_counts(
    campaign: Campaign, los: str, counts: Mapping[str, int]
) -> dict[tuple[Label, float], float]:
    """The galaxies that exist one by one, for each subsample and limit. `counts` has the files'."""
    entry, found = campaign.entry(los), {}
    sky = mock_sky(campaign, los, universe) if (universe := campaign.universe(entry)) else None
    for subsample, mag in {(each, truth.mag_limit) for each, truth, _ in cases(campaign)}:
        whole = seen = sky.expected_count() if sky else counts[los]
        if sky and mag < inf:
            seen = sky.expected_count(campaign.limit(entry, mag))
        found[subsample, mag] = seen * min(sample_size(campaign, los, subsample) / whole, 1)
    return found


def check_entry(campaign: Campaign, entry: LineOfSight) -> None:
    """Refuses a [[los]] that cannot be a survey, before any galaxy is looked at."""
    where = f"[[los]] {entry.name!r}"
    if entry.kind == "inline":
        raise InputError(
            f"{where} lists redshifts without positions, which a study with a detector needs. Use "
            "a file with ra and dec, or a built-in universe."
        )
    if ingest.takes_whole_catalog(campaign, entry) and (entry.count or 1) > 1:
        raise InputError(f"{where}: so large an area is the whole of [catalog]. Leave count out.")
    if campaign.universe(entry):
        check_size(campaign, campaign.groups[entry.name][0], {})


def check_size(campaign: Campaign, los: str, counts: Mapping[str, int]) -> None:
    sizes = galaxy_counts(campaign, los, counts)
    if (most := max(sizes.values())) > ingest.MAX_SURVEY_GALAXIES:
        raise InputError(
            f"The survey {los!r} would hold {most:,.0f} galaxies; the limit is "
            f"{ingest.MAX_SURVEY_GALAXIES:,}. Give it a brighter truth.mag_limit, a smaller area "
            "or a subsample."
        )
    for subsample, truth, analysis in cases(campaign):
        models, count = _host_models(analysis or truth), sizes[subsample, truth.mag_limit]
        if models > 1 and count > (limit := MAX_GALAXIES_TIMES_MODELS // models):
            raise InputError(
                f"The survey {los!r} has {count:,.0f} galaxies, but with such ranges in f_rate the "
                f"limit is {limit:,}, since each host model needs a pass of its own over them. "
                "Use a subsample, or a list of fixed models."
            )


def set_up(campaign: Campaign, los: str, counts: Mapping[str, int]) -> SetUp:
    sizes = galaxy_counts(campaign, los, counts)
    universe = campaign.universe(campaign.entry(los))
    kept = sum(sizes.values()) if universe else sum({s: n for (s, _), n in sizes.items()}.values())
    fields = len(sizes) * isinstance(universe, Clustered)
    seconds, size = _DRAWN * kept + _FIELD * fields, _KEPT_BYTES * kept + _FIELD_BYTES * fields
    binned = set()
    for subsample, truth, analysis in cases(campaign):
        count = sizes[subsample, truth.mag_limit]
        if analysis is None:
            seconds, size = seconds + _WEIGHED * count, size + _WEIGHED_BYTES * count
            continue
        alike = replace(analysis, completeness=None, mag_limit=inf, hosts="catalog")
        alike = replace(alike, masses=Analysis.masses, snr_detector=None)
        if (key := (subsample, truth.observation, alike)) not in binned:
            binned.add(key)
            models = _host_models(analysis)
            tables = min(max(_TABLE_BYTES * count, min(_FEWEST_BYTES, 2000 * count)), _MOST_BYTES)
            seconds += models * count * (_SMOOTHED if analysis.redshift_error.sigma else _BINNED)
            size += models * (_BINNED_BYTES * count + tables)
    return SetUp(seconds, size)
