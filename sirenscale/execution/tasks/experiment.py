"""Simulating and analysing some realizations of one line of sight."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from sirenscale.errors import InputError
from sirenscale.execution.tasks.parameters import TrueParameters
from sirenscale.inference.bright import BothKinds, Sirens, dark_counts
from sirenscale.inference.distance_only.choice import likelihood_of
from sirenscale.inference.distance_only.events import DistanceEvents
from sirenscale.inference.distance_only.standard_likelihood import StandardLikelihood
from sirenscale.inference.inference import Inference, Posteriors
from sirenscale.inference.likelihood import EventSets, H0Points, Likelihood
from sirenscale.inference.marginal import marginalised
from sirenscale.numerics.arrays import Ints
from sirenscale.physics.assumptions import Analysis
from sirenscale.physics.galaxies import Galaxies
from sirenscale.simulation.detections import Simulation
from sirenscale.study import seeds
from sirenscale.study.cube import Labels
from sirenscale.study.observing import CatalogChoice, Observer


class Experiment:
    """The events of one line of sight under one truth, and their posteriors under any analysis.

    `cell` gives the line of sight and the truth. `n_gw` must be in increasing order.
    """

    def __init__(
        self,
        observer: Observer,
        cell: Labels,
        realizations: Ints,
        thresholds: Sequence[float],
        n_gw: Sequence[int],
    ) -> None:
        campaign, los = observer.sky.campaign, str(cell["los"])
        self._sky, self._seed, self._los = observer.sky, campaign.study.seed, los
        self._subsample, self._truth = cell["subsample"], campaign.models.truth(cell)
        self._realizations = realizations
        self._thresholds, self._n_gw = np.array(thresholds), np.array(n_gw)
        self._n_dark, self._n_bright = dark_counts(self._n_gw), int(cell["n_bright"])
        # As in the papers, each posterior may have dark sirens and no others. That is quicker.
        self._is_all_dark = self._n_gw[0] and not self._n_bright
        self.members = campaign.members(los)
        self.H0_true = seeds.true_H0(campaign.study, los, realizations)
        count = len(self._truth.ranges)
        quantiles = self._numbers().parameters(count) if count else np.empty((len(realizations), 0))
        self.parameters = TrueParameters(campaign, los, self._truth, quantiles)
        self._catalogs = [
            observer.cached(CatalogChoice(los, member, self._subsample, self._truth.observation))
            for member in self.members
        ]

    def posteriors(
        self, analyses: Sequence[Analysis], stored: H0Points
    ) -> Iterator[Posteriors | InputError]:
        """For each analysis in turn, its posteriors or the reason why it has none at all."""
        likelihoods = list(map(self._likelihood, analyses))
        try:
            events = self._events(likelihoods)
        except InputError as error:
            yield from [error] * len(analyses)
            return
        for analysis, likelihood in zip(analyses, likelihoods, strict=True):
            try:
                posteriors = Inference(likelihood).posteriors(events, stored, self.H0_true)
                yield self.parameters.summarised(posteriors, analysis)
            except InputError as error:
                yield error

    def problem(self, analysis: Analysis) -> tuple[Likelihood[Any], EventSets]:
        """The likelihood of one analysis, and the events that it takes."""
        return self._likelihood(analysis), self._events(())

    def _likelihood(self, analysis: Analysis) -> Likelihood[Any]:
        generator = partial(seeds.generator, self._seed, "full", self._los)
        dark = partial(likelihood_of, catalogs=self._catalogs, generator=generator)
        if self._is_all_dark:
            return dark(analysis)
        # The same likelihood serves bright sirens, whose events name their hosts.
        return marginalised(analysis, lambda fixed: BothKinds(dark(fixed), dark(fixed)))

    def _events(self, likelihoods: Sequence[Likelihood[Any]]) -> EventSets:
        cells, found = (self._realizations, self._thresholds), self.simulate(likelihoods)
        dark, bright = DistanceEvents(found.dl, found.los, *cells, self._n_dark), None
        if self._n_bright:
            found, count = self.simulate(bright=True), np.array([self._n_bright])
            bright = DistanceEvents(found.dl, found.los, *cells, count, found.z_host)
        return dark if self._is_all_dark else Sirens[DistanceEvents](dark, bright, self._n_gw)

    def simulate(
        self, likelihoods: Sequence[Likelihood[Any]] = (), *, bright: bool = False
    ) -> Simulation:
        """Draws the dark or the bright sirens. The `likelihoods` bin their hosts on the way."""
        campaign, count = self._sky.campaign, len(self.members)
        cosmology = campaign.cosmology(campaign.entry(self._los))
        simulation = Simulation(
            self._truth, cosmology, self.H0_true, self._thresholds, self._numbers(bright)
        )
        if count > 1 and self._truth.sky_selection == "pooled":
            rates = list(map(simulation.detection_rates, self._visit(range(count), likelihoods)))
            events = simulation.share_out(rates)
        else:
            events = simulation.share_out([1.0] * count)
        for galaxies, own in zip(self._visit(events, likelihoods), events.values(), strict=True):
            simulation.draw(galaxies, own)
        return simulation

    def _visit(
        self, members: Iterable[int], likelihoods: Sequence[Likelihood[Any]]
    ) -> Iterator[Galaxies]:
        """The galaxies of one member after another.

        All members may not fit into memory. So while each is there, the analyses take what they
        need of it, and it does not have to be loaded again.
        """
        for member in members:
            yield self._sky.galaxies(self.members[member], self._subsample)
            for likelihood in likelihoods:
                if isinstance(likelihood, StandardLikelihood) and len(self.members) > 1:
                    with suppress(InputError):  # That analysis fails by itself, later.
                        likelihood.hosts(member, self._n_gw[-1]).prepare()

    def _numbers(self, bright: bool = False) -> seeds.EventNumbers:
        count = self._n_bright if bright else self._n_dark[-1]
        return seeds.EventNumbers(self._seed, self._los, self._realizations, count, bright=bright)
