"""The surveys of a study with a detector, in which each line of sight is a survey's footprint."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from math import inf

import numpy as np

from sirenscale.errors import InputError
from sirenscale.numerics.arrays import Floats
from sirenscale.physics.assumptions import Truth
from sirenscale.physics.footprint import DIRECTION, Footprint, directions_at, positions_of
from sirenscale.physics.galaxies import Galaxies
from sirenscale.physics.hosts import HostModel, Plugin
from sirenscale.physics.magnitude_limit import MagnitudeLimit
from sirenscale.physics.smooth_fit import RedshiftBins
from sirenscale.study import ingest, seeds
from sirenscale.study.checks import MAX_GALAXIES
from sirenscale.study.cube import Label
from sirenscale.study.lines_of_sight import cap
from sirenscale.study.sky import Sky
from sirenscale.study.survey_sizes import cases, mock_sky, sample_size
from sirenscale.surveys.mocks_and_files import FileCatalog, MockCatalog
from sirenscale.surveys.scratch import Arrays, Scratch
from sirenscale.surveys.survey import Survey

log = logging.getLogger(__name__)

# A footprint that is judged from sparse galaxies reaches up to about this much past its true edge.
_AREA_TOLERANCE = 1.2


class Surveys:
    """What is slow to make of the galaxies in `sky` is made once, and kept in `scratch`."""

    def __init__(self, sky: Sky, scratch: Scratch) -> None:
        self._sky, self._scratch, self.campaign = sky, scratch, sky.campaign
        self.survey = lru_cache(maxsize=2)(self._survey)

    def check_footprint(self, los: str) -> None:
        """Refuses a survey from files that is much larger than its [[los]] says."""
        entry = self.campaign.entry(los)
        area, stated = self.survey(los, "all").catalog.footprint.area_deg2, entry.area_deg2 or 0
        if ingest.takes_whole_catalog(self.campaign, entry) and area > _AREA_TOLERANCE * stated:
            raise InputError(
                f"[[los]] {entry.name!r}: an area_deg2 of {stated:,g} takes the whole of "
                f"[catalog], but that covers {area:,.0f} deg². Give that area, or choose a part of "
                "it with a cone or with `where`."
            )
        log.info("%s: its galaxies cover %s deg²", los, f"{float(f'{area:.4g}'):,g}")

    def facts(self, los: str, subsample: Label) -> tuple[float, float, float]:
        """The number of galaxies, with the hidden ones, and a subsample's two divergences."""
        count = round(self.survey(los, subsample).densities.count(None))
        if self.campaign.universe(self.campaign.entry(los)):
            return count, np.nan, np.nan  # The galaxies that were left out were never drawn.
        return count, *self._sky.facts(los, subsample)[1:]

    def _survey(self, los: str, subsample: Label) -> Survey:
        campaign, entry = self.campaign, self.campaign.entry(los)
        size = sample_size(campaign, los, subsample)
        generator = partial(seeds.generator, campaign.study.seed, "survey", los, str(size))

        def limit(mag: float) -> MagnitudeLimit | None:
            return campaign.limit(entry, float(mag)) if mag < inf else None

        name = repr((los, size))
        catalog: MockCatalog | FileCatalog
        if universe := campaign.universe(entry):
            sky = mock_sky(campaign, los, universe)
            catalog = MockCatalog(sky, min(size / sky.expected_count(), 1), generator)
        else:
            catalog = self._file_catalog(name, los, subsample)
        return Survey(name, catalog, self._scratch, limit, generator, self._model_name)

    def _file_catalog(self, name: str, los: str, subsample: Label) -> FileCatalog:
        entry, size = self.campaign.entry(los), sample_size(self.campaign, los, subsample)
        sample = partial(self._sky.galaxies, los, subsample)
        cosmology = self.campaign.cosmology(entry)

        def outline() -> Iterator[Arrays]:
            whole = self._sky.whole(los)
            footprint = Footprint.around(directions_at(whole.columns["ra"], whole.columns["dec"]))
            if entry.radius_deg:
                footprint &= Footprint.of_cap(cap(entry))
            z_range = RedshiftBins.covering(sample().z, cosmology).edges[[0, -1]]
            total = np.array([round(len(whole) / whole.kept)])
            yield {"bounds": footprint.bounds, "z_range": z_range, "total": total}

        kept = self._scratch(f"{name}, outline", outline)
        total, (low, high) = int(kept["total"][0]), kept["z_range"].tolist()

        def pieces() -> Iterator[Galaxies]:
            whole = self._sky.whole(los)
            if len(whole) == total or size < len(whole):
                yield sample()
                return
            rng = seeds.generator(self.campaign.study.seed, "subsample", los, str(size))
            read = taken = 0
            for piece in self._sky.pieces(los):
                read += len(piece)
                count = round(min(size, total) * read / total) - taken
                taken += count
                piece = piece.subsample(count, rng) if count < len(piece) else piece
                # Directions take a quarter of the room of positions.
                directions = directions_at(piece.columns["ra"], piece.columns["dec"])
                piece = piece.with_only({*self.campaign.needs, "mag"})
                yield replace(piece, columns={**piece.columns, DIRECTION: directions.astype(float)})

        footprint = Footprint(np.array(kept["bounds"]))
        return FileCatalog(sample, pieces, int(min(size, total)), footprint, (low, high), cosmology)

    def _model_name(self, model: HostModel) -> str:
        """A plugin's own text need not tell its arguments, but the name of its table does."""
        if not isinstance(model, Plugin):
            return repr(model)
        return self.campaign.models.describe("f_rate", model)

    def prepare(self, los: str) -> None:
        """Makes all that the tasks of a line of sight will read, so that none of them has to."""
        for subsample, truth, analysis in cases(self.campaign):
            survey = self.survey(los, subsample)
            # The tasks will meet such an error too, and record it for the cells that it spoils.
            with suppress(InputError):
                if analysis is None:
                    survey.true_hosts(truth, truth.f_rate)
                else:
                    survey.host_density(truth, analysis, analysis.f_rate)


def survey_galaxies(survey: Survey, truth: Truth, *, observed: bool) -> Galaxies:
    """Those that exist one by one; or if `observed`, the analyst's, with the column z_observed."""
    limit, is_mock = survey.limit(truth.mag_limit), isinstance(survey.catalog, MockCatalog)
    if (count := survey.densities.count(limit if observed or is_mock else None)) > MAX_GALAXIES:
        raise InputError(
            f"The survey has {count:,.0f} galaxies, and a table or a mock holds at most "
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
