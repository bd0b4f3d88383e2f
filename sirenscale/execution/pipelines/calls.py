"""A worker's calls of the pipelines in a study."""

from collections.abc import Generator, Mapping

import numpy as np

from sirenscale.execution.pipelines.mocks import Mocks, Setting
from sirenscale.execution.pipelines.process import PipelineProcess
from sirenscale.execution.pipelines.server import CurveRequest
from sirenscale.numerics.arrays import Floats
from sirenscale.physics.assumptions import OutsidePipeline
from sirenscale.pipelines.posterior import posterior_from
from sirenscale.store.fingerprints import plugin_title
from sirenscale.study import seeds
from sirenscale.study.cube import Labels


class PipelineCalls:
    """Keeps each pipeline's process from one task to the next, and replaces one that has died."""

    def __init__(self, mocks: Mocks, code: Mapping[str, str]) -> None:
        """`code` has the hashes that the store has recorded."""
        self._mocks, self._code = mocks, code
        #: Each pipeline's process, with the setting that it was last given.
        self._running: dict[OutsidePipeline, tuple[PipelineProcess, Setting]] = {}

    def posterior(self, cell: Labels, realization: int) -> Generator[None, None, dict[str, Floats]]:
        """Yields while it waits. If there is no posterior, an `InputError` says why."""
        campaign, setting = self._mocks.campaign, self._mocks.setting(cell, realization)
        choice, H0 = setting.analysis.pipeline, campaign.cube.H0
        assert choice is not None
        events, seed = self._mocks.events(cell, realization), self._mocks.seed(cell, realization)

        process, known = self._running.get(choice, (None, None))
        if process is None or not process.is_alive:
            code = self._code[plugin_title(choice.plugin)]
            process, known = PipelineProcess(choice, code), None
        shared = None if setting == known else self._mocks.without_events(setting)
        self._running[choice] = process, setting
        log_likelihood = yield from process.log_likelihood(CurveRequest(shared, events, seed, H0))
        [H0_true] = seeds.true_H0(campaign.study, setting.los, np.array([realization]))
        return posterior_from(log_likelihood, H0, H0_true)
