"""The surveys behind a study with a detector, set up again outside a run."""

import shutil
import tempfile
import weakref
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from sirenscale.errors import InputError
from sirenscale.numerics.arrays import Floats
from sirenscale.physics.assumptions import Truth
from sirenscale.physics.footprint import DIRECTION, positions_of
from sirenscale.physics.galaxies import Galaxies
from sirenscale.store import fingerprints
from sirenscale.store.scratch_folder import ScratchFolder
from sirenscale.study import ingest
from sirenscale.study.checks import MAX_GALAXIES
from sirenscale.study.sky import Sky
from sirenscale.study.surveys import Surveys
from sirenscale.surveys.mocks_and_files import MockCatalog
from sirenscale.surveys.survey import Survey


class _TemporaryScratch(ScratchFolder):
    """Its folder is removed when nothing uses it any more, or else when Python ends."""

    def __init__(self) -> None:
        super().__init__(Path(tempfile.mkdtemp(prefix="sirenscale-")))
        weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)


@lru_cache(maxsize=1)
def _scratch_of(study: str) -> _TemporaryScratch:
    return _TemporaryScratch()


def surveys_of(sky: Sky) -> Surveys:
    """The latest built-in universe is kept, since drawing it again would take seconds a call."""
    study = sky.campaign.study
    may_change = ingest.from_files(sky.campaign) or bool(fingerprints.plugins(study))
    return Surveys(sky, _TemporaryScratch() if may_change else _scratch_of(study.model_dump_json()))


def survey_galaxies(survey: Survey, truth: Truth, *, observed: bool) -> Galaxies:
    """Those that exist one by one; or if `observed`, the analyst's, with the column z_observed."""
    limit, is_mock = survey.limit(truth.mag_limit), isinstance(survey.catalog, MockCatalog)
    if (count := survey.densities.count(limit if observed or is_mock else None)) > MAX_GALAXIES:
        raise InputError(
            f"The survey has {count:,.0f} galaxies, and ss.galaxies gives at most "
            f"{MAX_GALAXIES:,}. Use a study with a subsample or a smaller area."
        )
    if observed:
        tables = [{"z": p.z, **p.columns, "z_observed": z} for p, z in survey.observed(truth)]
    else:
        tables = [{"z": piece.z, **piece.columns} for piece in survey.pieces(limit)]
    none: dict[str, Floats] = dict.fromkeys(("z", DIRECTION, "abs_mag"), np.empty(0))
    tables = tables or [none | {"z_observed": np.empty(0)} if observed else none]
    columns = {key: np.concatenate([table[key] for table in tables]) for key in tables[0]}
    z, directions = columns.pop("z"), columns.pop(DIRECTION)
    if "ra" not in columns:
        columns["ra"], columns["dec"] = positions_of(directions.astype(np.int32))
    if is_mock and (at_zero := survey.limit(0)):
        columns["mag"] = columns["abs_mag"] - at_zero.absolute(z)
    galaxies = Galaxies.sorted(z, columns, survey.catalog.footprint.area_deg2)
    return replace(galaxies, z_range=survey.catalog.z_range)
