"""The hosts that each analysis of real events allows for. They are those of an observing run."""

from collections.abc import Iterator
from dataclasses import astuple, replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from sirenscale.errors import InputError
from sirenscale.inference.likelihood import H0Points
from sirenscale.inference.observing_run.selection import DetectedWeight
from sirenscale.measurement.analyses import Analyses, Assumed
from sirenscale.measurement.listed_errors import galaxies_with_listed_errors
from sirenscale.measurement.mass_correction import HeavierMasses, log_mass_correction
from sirenscale.measurement.study import CATALOG
from sirenscale.numerics.arrays import Floats, Ints
from sirenscale.physics.assumptions import Analysis, Truth
from sirenscale.physics.footprint import DIRECTION, WHOLE_SKY
from sirenscale.physics.hosts import rates
from sirenscale.study import ingest
from sirenscale.study.sky import Sky
from sirenscale.study.surveys import Surveys
from sirenscale.surveys.mocks_and_files import FileCatalog
from sirenscale.surveys.scratch import Scratch
from sirenscale.surveys.smooth_hosts import (
    FARTHEST_HOST,
    NEAREST_HOST,
    BinnedSmoothHosts,
    SmoothHosts,
)
from sirenscale.surveys.survey import Survey
from sirenscale.surveys.survey_density import SurveyDensity


class Hosts(NamedTuple):
    """Analyses that agree on one of the two parts share that object, and so its sums."""

    galaxies: SurveyDensity | None
    smooth: BinnedSmoothHosts | None


class RealHosts:
    """Reads the catalogue, if there is one, and keeps what analyses make of it in `scratch`."""

    def __init__(self, analyses: Analyses, scratch: Scratch) -> None:
        self._survey: Survey | None = None
        if analyses.study.has_catalog:
            campaign = analyses.campaign
            sky = Sky(campaign, dict(ingest.read(campaign, campaign.lines)).__getitem__)
            survey = Surveys(sky, scratch).survey(campaign.groups[CATALOG][0], "all")
            assert isinstance(survey.catalog, FileCatalog)
            self._survey = replace(survey, catalog=replace(survey.catalog, is_observed=True))
        self._galaxies, self._smooth = cache(self._make_galaxies), cache(self._make_smooth)
        self._selection = cache(self._make_selection)

    def directions(self) -> Iterator[Ints]:
        """The sorted directions of all the catalogue's galaxies, piece by piece."""
        for piece in self._survey.pieces(None) if self._survey else ():
            yield np.sort(piece.columns[DIRECTION]).astype(np.intp)

    def of(self, assumed: Assumed) -> Hosts:
        analysis = replace(assumed.analysis, masses=Analysis.masses, snr_detector=None)
        uncorrected = replace(analysis, completeness=None, hosts="catalog")
        return Hosts(self._galaxies(uncorrected, assumed.error_column), self._smooth(analysis))

    def selection(self, assumed: Assumed, points: H0Points) -> Floats:
        """As (2, point): ln of the denominator, and the correction for the masses' redshift."""
        both = self._selection(self.of(assumed), assumed.analysis)
        usual, heavier = (own.log_detected(assumed.threshold, points) for own in both)
        return np.array([usual, log_mass_correction(usual, heavier, points.values)])

    def _make_selection(self, hosts: Hosts, analysis: Analysis) -> list[DetectedWeight]:
        assert analysis.snr_detector is not None
        everything = SurveyDensity(*(hosts.galaxies.parts if hosts.galaxies else ()), hosts.smooth)
        return [
            DetectedWeight(everything, analysis.masses, analysis.snr_detector, cosmology)
            for cosmology in (analysis.cosmology, HeavierMasses(*astuple(analysis.cosmology)))
        ]

    def _make_galaxies(self, analysis: Analysis, error_column: str | None) -> SurveyDensity | None:
        if self._survey is None:
            return None
        # The limit cuts the catalogue, so that no galaxy is both listed and added as missing.
        arguments = Truth(mag_limit=analysis.mag_limit), analysis, analysis.f_rate
        if error_column:
            parts = galaxies_with_listed_errors(self._survey, *arguments, error_column)
        else:
            parts = [galaxies] if (galaxies := self._survey.galaxies(*arguments)) else []
        return SurveyDensity(*parts) if parts else None

    def _make_smooth(self, analysis: Analysis) -> BinnedSmoothHosts | None:
        if self._survey:
            truth = Truth(mag_limit=analysis.mag_limit)
            return self._survey.smooth_hosts(truth, analysis, analysis.f_rate)
        if analysis.z_max <= NEAREST_HOST:
            raise InputError("The analysis sees no possible host below its z_max.")
        ends = np.array([NEAREST_HOST, min(analysis.z_max, FARTHEST_HOST)])
        density = partial(mean_host_density, analysis)
        hosts = SmoothHosts(WHOLE_SKY, lambda z: np.array([density(z)] * 2), ends)
        return BinnedSmoothHosts(hosts, analysis.cosmology)


def mean_host_density(analysis: Analysis, z: Floats) -> Floats:
    """The weight per unit redshift of hosts that are uniform in comoving volume."""
    density = analysis.cosmology.volume_element(z) * rates(analysis.f_rate, z)
    return np.asarray(density * (z <= analysis.z_max))
