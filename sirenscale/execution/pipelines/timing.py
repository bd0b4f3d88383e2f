"""Timing a pipeline before a store is laid out, so that its tasks get a sensible size.

The trial has a process of its own, which is stopped if it takes too long. So neither a slow
pipeline nor a large catalogue holds up the plan.
"""

import os
import tempfile
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from time import monotonic

from sirenscale.errors import InputError
from sirenscale.execution.clusters.child_process import ChildProcess
from sirenscale.execution.clusters.worker_settings import WORKER_ENVIRONMENT
from sirenscale.execution.pipelines.mocks import Mocks
from sirenscale.execution.pipelines.server import CurveRequest, Server, end_with
from sirenscale.pipelines.pipeline import Pipeline
from sirenscale.store.scratch_folder import ScratchFolder
from sirenscale.study import ingest
from sirenscale.study.campaign import Campaign
from sirenscale.study.cost import PipelineSeconds
from sirenscale.study.cube import Labels
from sirenscale.study.observing import Observer
from sirenscale.study.plugins import code_hash
from sirenscale.study.schema import Study
from sirenscale.study.sky import Sky

#: The longest that a user waits for the trial of one pipeline.
TRIAL_SECONDS = 20.0


def measure(campaign: Campaign, known: PipelineSeconds) -> PipelineSeconds:
    """The seconds of one call of each pipeline, or None if its trial did not finish in time.

    A time that is `known` already is kept.
    """
    seconds = dict(known)
    largest = {"n_gw": max(campaign.cube.values("n_gw"))}
    for cell, _, analysis in campaign.analysis_cases:
        if analysis.pipeline and (name := str(analysis.pipeline)) not in seconds:
            seconds[name] = _trial(campaign.study, {**cell, **largest})
    return seconds


def _trial(study: Study, cell: Labels) -> float | None:
    """The time of the second call, which needs no set-up; or failing that, of the first."""
    seconds, deadline = None, monotonic() + TRIAL_SECONDS
    with tempfile.TemporaryDirectory(prefix="sirenscale-") as scratch:
        child = ChildProcess(__name__, WORKER_ENVIRONMENT)
        try:
            with suppress(EOFError, ConnectionError):
                child.pipe.send((study.model_dump_json(exclude_none=True), cell, scratch))
                while child.pipe.poll(max(deadline - monotonic(), 0)):
                    seconds = child.pipe.recv()
        finally:
            child.kill()
    return seconds


def main(pipe: Connection) -> None:
    """Sends the time of each of two calls. The run itself will report whatever goes wrong here."""
    end_with(pipe)
    study, cell, scratch = pipe.recv()
    campaign = Campaign.of(Study.model_validate_json(study))
    sky = Sky(campaign, lambda los: dict(ingest.read(campaign, [los]))[los])

    runs = None
    if campaign.study.has_detector:
        from sirenscale.study.observing_runs import ObservingRuns
        from sirenscale.study.surveys import Surveys

        runs = ObservingRuns(Surveys(sky, ScratchFolder(Path(scratch))))
    mocks, before = Mocks(Observer(sky), runs), None
    choice = campaign.models.analysis(cell).pipeline
    assert choice is not None
    server = Server(choice, code_hash(choice.plugin, Pipeline), os.open(os.devnull, os.O_WRONLY))
    with suppress(InputError):
        for realization in (0, 1):
            setting, events = mocks.setting(cell, realization), mocks.events(cell, realization)
            start = monotonic()
            shared = None if setting == before else mocks.without_events(setting)
            server.answer(
                CurveRequest(shared, events, mocks.seed(cell, realization), campaign.cube.H0)
            )
            pipe.send(monotonic() - start)
            before = setting
