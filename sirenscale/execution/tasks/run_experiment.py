"""Simulating and analysing some realizations of an observing run."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from sirenscale.errors import InputError
from sirenscale.execution.tasks.parameters import TrueParameters
from sirenscale.inference.bright import BothKinds, Sirens, dark_counts
from sirenscale.inference.inference import Inference, Posteriors, joined
from sirenscale.inference.likelihood import EventSets, H0Points, Likelihood
from sirenscale.inference.marginal import marginalised
from sirenscale.inference.observing_run.events import RunEvents
from sirenscale.inference.observing_run.known_hosts import BrightRunLikelihood
from sirenscale.inference.observing_run.likelihood import EVENTS_TOGETHER, likelihood_of
from sirenscale.numerics.arrays import Ints, batches
from sirenscale.physics.assumptions import Analysis
from sirenscale.physics.masses import BRIGHT_SIRENS
from sirenscale.physics.snr_detector import Observed
from sirenscale.simulation.observing_run.detections import TrueValues, simulate
from sirenscale.study import seeds
from sirenscale.study.cube import Labels
from sirenscale.study.observing_runs import ObservingRuns

# The realizations of one batch have about this many events, or fewer if they are loud, because an
# event's arrays grow with its SNR. That repays the cost of each call, and takes about 50 MB.
_BATCH_EVENTS, _BATCH_SNR = 8000, 200_000


class RunExperiment:
    """The events of one survey under one truth, and their posteriors under any analysis.

    `cell` gives the survey and the truth. `n_gw` must be in increasing order.
    """

    def __init__(
        self,
        runs: ObservingRuns,
        cell: Labels,
        realizations: Ints,
        thresholds: Sequence[float],
        n_gw: Sequence[int],
    ) -> None:
        campaign, los = runs.campaign, str(cell["los"])
        self._seed, self._los, self._truth = campaign.study.seed, los, campaign.models.truth(cell)
        self._mergers = partial(runs.mergers, los, cell["subsample"], self._truth)
        self._population = partial(runs.population, los, cell["subsample"], self._truth)
        self._realizations = realizations
        self._thresholds, self._n_gw = np.array(thresholds, float), np.array(n_gw)
        self._n_dark, self._n_bright = dark_counts(self._n_gw), int(cell["n_bright"])
        self.H0_true = seeds.true_H0(campaign.study, los, realizations)
        quantiles = np.empty((len(realizations), len(self._truth.ranges)))
        for row in range(len(realizations)) if self._truth.ranges else ():
            self._generator("parameters", row).random(out=quantiles[row])
        self.parameters = TrueParameters(campaign, los, self._truth, quantiles)

    def posteriors(
        self, analyses: Sequence[Analysis], stored: H0Points
    ) -> Iterator[Posteriors | InputError]:
        """For each analysis in turn, its posteriors or the reason why it has none at all.

        All analyses take one batch of events before the next, as they share much work on it.
        """
        parts: list[list[Posteriors]] = [[] for _ in analyses]
        errors: dict[int, InputError] = {}
        try:
            for events, rows in self._batches():
                for number, analysis in enumerate(analyses):
                    if number not in errors:
                        try:
                            inference = self._inference(analysis)
                            found = inference.posteriors(events, stored, self.H0_true[rows])
                            parts[number].append(found)
                        except InputError as error:
                            errors[number] = error
        except InputError as error:
            errors = dict.fromkeys(range(len(analyses)), error)
        for number, own in enumerate(parts):
            yield errors.get(number) or self.parameters.summarised(joined(own), analyses[number])

    def problem(self, analysis: Analysis) -> tuple[Likelihood[Any], EventSets]:
        """The likelihood of one analysis, and the events of the first realizations."""
        return self._inference(analysis).likelihood, next(self._batches())[0]

    def _inference(self, analysis: Analysis) -> Inference[Sirens[RunEvents]]:
        population, detector = partial(self._population, analysis), analysis.snr_detector
        assert detector is not None

        def both_kinds(fixed: Analysis) -> BothKinds[RunEvents]:
            lighter = partial(population, replace(fixed, masses=BRIGHT_SIRENS))
            bright = BrightRunLikelihood(detector, lighter, fixed.f_rate)
            return BothKinds(likelihood_of(fixed, population), bright)

        return Inference(marginalised(analysis, both_kinds, EVENTS_TOGETHER))

    def _batches(self) -> Iterator[tuple[Sirens[RunEvents], Ints]]:
        """The events of one batch of realizations after another, with their rows."""
        all_rows = np.arange(len(self._realizations))
        size = _BATCH_EVENTS // (len(self._thresholds) * (int(self._n_dark[-1]) + self._n_bright))
        for rows in np.array_split(all_rows, -(-len(all_rows) // max(size, 1))):
            observed, _ = self.simulate(rows)
            dark, bright = RunEvents(observed, self._thresholds, self._n_dark), None
            if self._n_bright:
                seen, true = self.simulate(rows, bright=True)
                bright = RunEvents(seen, self._thresholds, np.array([self._n_bright]), true.z_host)
            events = Sirens(dark, bright, self._n_gw)
            for part in batches(
                len(rows), max(int(len(rows) * _BATCH_SNR / observed.snr.sum()), 1)
            ):
                yield events[part], rows[part]

    def simulate(self, rows: Ints, *, bright: bool = False) -> tuple[Observed, TrueValues]:
        """The dark or bright sirens (realization, threshold, event) of these `rows`."""
        purpose, count = ("bright", self._n_bright) if bright else ("events", int(self._n_dark[-1]))
        tables = []
        for own in np.split(rows, len(rows)) if self._truth.ranges else [rows]:
            drawn = self._truth.at(self.parameters.quantiles[own[0]])
            drawn = replace(drawn, masses=BRIGHT_SIRENS) if bright else drawn
            mergers, by_threshold = self._mergers(drawn), []
            for threshold in self._thresholds.tolist():
                generators = [self._generator(purpose, row) for row in own]
                observed, true = simulate(mergers, self.H0_true[own], threshold, count, generators)
                by_threshold.append([*observed, *true])
            tables.append(np.stack(by_threshold, axis=2))
        table, split = np.concatenate(tables, axis=1), len(Observed._fields)
        return Observed(*table[:split]), TrueValues(*table[split:])

    def _generator(self, purpose: str, row: int) -> np.random.Generator:
        """All thresholds and truths share its numbers, so chance blurs their differences less."""
        return seeds.generator(self._seed, "run", purpose, self._los, int(self._realizations[row]))
