"""From a study's surveys to the mergers that are drawn, and to those that an analysis expects."""

from functools import lru_cache

from sirenscale.inference.observing_run.numerator import Population
from sirenscale.physics.assumptions import Analysis, Truth
from sirenscale.physics.hosts import HostModel
from sirenscale.simulation.observing_run.mergers import Mergers
from sirenscale.study.cube import Label
from sirenscale.study.surveys import Surveys


class ObservingRuns:
    """Keeps the latest of both, so that a process's next task need not set them up again."""

    def __init__(self, surveys: Surveys) -> None:
        self.campaign, self.surveys = surveys.campaign, surveys
        self.mergers = lru_cache(maxsize=4)(self._mergers)
        # That is enough for the nodes of one range in f_rate.
        self.population = lru_cache(maxsize=128)(self._population)

    def _mergers(self, los: str, subsample: Label, truth: Truth, model: HostModel) -> Mergers:
        assert truth.snr_detector is not None
        hosts = self.surveys.survey(los, subsample).true_hosts(truth, model)
        return Mergers(hosts, truth.masses, truth.snr_detector, truth.cosmology)

    def _population(
        self, los: str, subsample: Label, truth: Truth, analysis: Analysis, model: HostModel
    ) -> Population:
        assert analysis.snr_detector is not None
        hosts = self.surveys.survey(los, subsample).host_density(truth, analysis, model)
        return Population(hosts, analysis.masses, analysis.snr_detector, analysis.cosmology)
