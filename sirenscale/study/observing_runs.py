"""From a study's surveys to the mergers that are drawn, and to those that an analysis expects."""

from dataclasses import replace
from functools import lru_cache

from sirenscale.inference.observing_run.host_density import HostDensity
from sirenscale.inference.observing_run.numerator import Population
from sirenscale.physics.assumptions import Analysis, Truth
from sirenscale.physics.hosts import HostModel
from sirenscale.simulation.observing_run.mergers import Mergers
from sirenscale.simulation.observing_run.true_hosts import TrueHosts
from sirenscale.study.cube import Label
from sirenscale.study.surveys import Surveys
from sirenscale.surveys.stretched_density import stretched


class ObservingRuns:
    """Keeps the latest of both, so that a process's next task need not set them up again."""

    def __init__(self, surveys: Surveys) -> None:
        self.campaign, self.surveys = surveys.campaign, surveys
        self.mergers = lru_cache(maxsize=4)(self._mergers)
        self._true_hosts = lru_cache(maxsize=4)(self._make_true_hosts)
        # That is enough for the nodes of one range, and for the first nodes of three.
        self.population = lru_cache(maxsize=128)(self._population)
        self._hosts = lru_cache(maxsize=128)(self._make_hosts)

    def _make_true_hosts(
        self, los: str, subsample: Label, truth: Truth, model: HostModel
    ) -> TrueHosts:
        return self.surveys.survey(los, subsample).true_hosts(truth, model)

    def _mergers(self, los: str, subsample: Label, truth: Truth, drawn: Truth) -> Mergers:
        """`drawn` is the `truth` with its ranges fixed."""
        assert truth.snr_detector is not None
        hosts = self._true_hosts(los, subsample, truth, drawn.f_rate)
        return Mergers(hosts, drawn.masses, truth.snr_detector, drawn.cosmology)

    def _make_hosts(
        self, los: str, subsample: Label, truth: Truth, analysis: Analysis
    ) -> HostDensity:
        return self.surveys.survey(los, subsample).host_density(truth, analysis, analysis.f_rate)

    def _population(
        self, los: str, subsample: Label, truth: Truth, analysis: Analysis, fixed: Analysis
    ) -> Population:
        """`fixed` is the `analysis` with its ranges fixed.

        The galaxies are binned once for all masses and cosmologies within the ranges.
        """
        assert analysis.snr_detector is not None
        binned = replace(analysis, f_rate=fixed.f_rate, completeness=fixed.completeness)
        hosts = stretched(self._hosts(los, subsample, truth, binned), binned, fixed)
        return Population(hosts, fixed.masses, analysis.snr_detector, fixed.cosmology)
