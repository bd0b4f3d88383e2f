"""What the events of an observing run will be like, before it is run."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sirenscale.physics.assumptions import Truth
from sirenscale.physics.masses import BRIGHT_SIRENS
from sirenscale.physics.redshift_errors import EXACT
from sirenscale.simulation.observing_run.detections import simulate
from sirenscale.simulation.observing_run.mergers import Mergers
from sirenscale.study import seeds
from sirenscale.study.campaign import Campaign
from sirenscale.study.cube import Labels
from sirenscale.study.surveys import Surveys
from sirenscale.study.viability import naming, true_range

_EVENTS = 4000  # Their medians are then good to about 3%, and a share to 0.01.


class Forecast(NamedTuple):
    """For one survey, truth and threshold."""

    #: The median luminosity distance in Mpc, and the median 90% area.
    distance: float
    area_deg2: float
    #: The share of events whose host is in the analyst's catalogue.
    in_catalog: float


def forecasts(surveys: Surveys, los: str) -> list[Forecast]:
    """At the middle of the true H0's range, for the least and the greatest threshold.

    They come from the surveys' mean densities. A truth that cannot give events is refused.
    """
    campaign, found = surveys.campaign, []
    thresholds, H0 = campaign.cube.values("threshold"), true_range(campaign)
    for cell, truth in _cases(campaign):
        assert truth.snr_detector is not None
        for end in truth.extremes:
            with naming(los, cell, "detector", "true_masses", "true_f_rate", "true_z_max"):
                hosts = surveys.survey(los, cell["subsample"]).mean_true_hosts(end, end.f_rate)
                mergers = Mergers(hosts, end.masses, truth.snr_detector, end.cosmology)
                mergers.require_in_range(max(thresholds), H0[0])
            if most := max(campaign.cube.values("n_bright")):
                with naming(los, {**cell, "n_bright": most}, "detector", "n_bright"):
                    lighter = Mergers(hosts, BRIGHT_SIRENS, truth.snr_detector, end.cosmology)
                    lighter.require_in_range(max(thresholds), H0[0])
            for threshold in {min(thresholds), max(thresholds)}:
                generator = seeds.generator(campaign.study.seed, "forecast")
                middle = np.array([np.mean(H0)])
                observed, true = simulate(mergers, middle, threshold, _EVENTS, [generator])
                medians = np.median([true.dl_true, observed.area_deg2], axis=(1, 2))
                found.append(Forecast(medians[0], medians[1], float(true.in_catalog.mean())))
    return found


def _cases(campaign: Campaign) -> Iterable[tuple[Labels, Truth]]:
    """Each truth that differs in its events or hosts."""
    cases: dict[object, tuple[Labels, Truth]] = {}
    for cell in campaign.cube.combinations(*campaign.cube.truth_keys):
        truth = replace(campaign.models.truth(cell), redshift_error=EXACT)
        cases.setdefault((cell["subsample"], truth), (cell, truth))
    return cases.values()
