"""The surveys behind a study with a detector, set up again outside a run."""

import shutil
import tempfile
import weakref
from functools import lru_cache
from pathlib import Path

from sirenscale.store import fingerprints
from sirenscale.store.scratch_folder import ScratchFolder
from sirenscale.study import ingest
from sirenscale.study.sky import Sky
from sirenscale.study.surveys import Surveys


class _TemporaryScratch(ScratchFolder):
    """Its folder is removed when nothing uses it any more, or else when Python ends."""

    def __init__(self) -> None:
        super().__init__(Path(tempfile.mkdtemp(prefix="sirenscale-")))
        weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)


@lru_cache(maxsize=1)
def _scratch_of(study: str) -> _TemporaryScratch:
    return _TemporaryScratch()


def surveys_of(sky: Sky) -> Surveys:
    """The latest built-in universe is kept, since drawing it again would take seconds a call."""
    study = sky.campaign.study
    may_change = ingest.from_files(sky.campaign) or bool(fingerprints.plugins(study))
    return Surveys(sky, _TemporaryScratch() if may_change else _scratch_of(study.model_dump_json()))
