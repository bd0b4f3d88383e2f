"""Simulating and analysing some realizations of one line of sight."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from sirenscale.inference.events import Events
from sirenscale.inference.inference import Inference
from sirenscale.inference.observed_catalog import Catalog
from sirenscale.inference.standard_likelihood import lattice_step
from sirenscale.numerics.arrays import Ints
from sirenscale.physics.assumptions import Analysis
from sirenscale.physics.galaxies import Galaxies
from sirenscale.physics.hosts import HostFamily
from sirenscale.simulation.detections import Detections, simulate
from sirenscale.study import seeds
from sirenscale.study.cube import Labels
from sirenscale.study.sky import Sky


class Block:
    """`cell` gives the line of sight and the truth. `n_gw` is increasing."""

    def __init__(
        self,
        sky: Sky,
        cell: Labels,
        realizations: Ints,
        thresholds: Sequence[float],
        n_gw: Sequence[int],
    ) -> None:
        campaign = sky.campaign
        self._sky, self._seed, self._los = sky, campaign.study.seed, str(cell["los"])
        self._subsample, self._sigma_dl = cell["subsample"], float(cell["sigma_dl"])
        self._realizations, self._thresholds, self._n_gw = (
            realizations,
            np.array(thresholds),
            np.array(n_gw),
        )
        self._truth = campaign.models.truth(cell)
        self.members = campaign.members(self._los)
        self.H0_true = seeds.true_H0(campaign.study, self._los, realizations)
        self.catalogs = [
            sky.catalog(self._los, member, self._subsample, self._truth) for member in self.members
        ]

    def simulate(self, analyses: Iterable[Analysis] = ()) -> Detections:
        """The catalogues are made ready for `analyses` on the way, while each is in memory."""
        step = lattice_step(self._sigma_dl, self._n_gw[-1])

        def load(member: str, catalog: Catalog) -> Galaxies:
            galaxies = self._sky.galaxies(member, self._subsample)
            for analysis in analyses:
                catalog.prepare(analysis, step)
            return galaxies

        return simulate(
            [partial(load, *pair) for pair in zip(self.members, self.catalogs, strict=True)],
            self._truth,
            self.H0_true,
            self._thresholds,
            self._sigma_dl,
            self._chance(),
        )

    def _chance(self) -> seeds.EventChance:
        return seeds.EventChance(self._seed, self._los, self._realizations, self._n_gw[-1])

    def drawn_parameters(self) -> dict[str, float]:
        """Those of the true host model that are ranges, in the first realization."""
        if not isinstance(family := self._truth.f_rate, HostFamily):
            return {}
        model = family.at(self._chance().host_parameters()[0])
        return {name: getattr(model, name) for name, _, _ in family.ranges}

    def events(self, analyses: Iterable[Analysis]) -> Events:
        found = self.simulate(analyses)
        return Events(
            found.dl, found.los, self._realizations, self._thresholds, self._n_gw, self._sigma_dl
        )

    def inference(self, analysis: Analysis) -> Inference:
        def generator(realization: int) -> np.random.Generator:
            return seeds.generator(self._seed, "full", self._los, int(realization))

        return Inference(self.catalogs, analysis, generator)
