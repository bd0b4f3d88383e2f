"""Making the `Mock` of a cell: the data that SirenScale's own likelihood gets, and no truth."""

from dataclasses import dataclass, replace
from math import inf
from typing import TYPE_CHECKING, Any

import numpy as np

from sirenscale.errors import InputError
from sirenscale.execution.tasks.experiment import Experiment
from sirenscale.physics.assumptions import Analysis, Truth
from sirenscale.physics.footprint import Footprint
from sirenscale.physics.redshift_errors import EXACT
from sirenscale.physics.snr_detector import Observed
from sirenscale.pipelines import catalog
from sirenscale.pipelines.mock import Columns, Mock
from sirenscale.study import seeds
from sirenscale.study.checks import MAX_GALAXIES, ONLY_DARK_SIRENS
from sirenscale.study.cube import Label, Labels
from sirenscale.study.observing import CatalogChoice, Observer

if TYPE_CHECKING:
    from sirenscale.study.observing_runs import ObservingRuns


@dataclass(frozen=True)
class Setting:
    """All that decides a mock but for its events. A pipeline is prepared once for each."""

    los: str
    subsample: Label
    threshold: float
    truth: Truth
    analysis: Analysis
    #: The realization, if each observes the redshifts afresh, and otherwise 0.
    observation: int


class Mocks:
    """The mocks of one study. It has `runs` if it has a detector."""

    def __init__(self, observer: Observer, runs: "ObservingRuns | None") -> None:
        self.campaign, self._observer, self._runs = observer.sky.campaign, observer, runs

    def of(self, cell: Labels, realization: int) -> Mock:
        shared = self.without_events(self.setting(cell, realization))
        events, seed = self.events(cell, realization), self.seed(cell, realization)
        return replace(shared, events=events, seed=seed)

    def setting(self, cell: Labels, realization: int) -> Setting:
        truth, analysis = self.campaign.models.truth(cell), self.campaign.models.analysis(cell)
        varies = truth.redshift_error != EXACT and not truth.snr_detector
        los, threshold = str(cell["los"]), float(cell["threshold"])
        return Setting(los, cell["subsample"], threshold, truth, analysis, realization * varies)

    def seed(self, cell: Labels, realization: int) -> int:
        return self._seed("mock", str(cell["los"]), realization)

    def _seed(self, *labels: str | int) -> int:
        """It has 32 bits, which is what every library's generator takes."""
        return seeds.key(self.campaign.study.seed, *labels) % 2**32

    def events(self, cell: Labels, realization: int) -> Columns:
        if cell["n_bright"] or not cell["n_gw"]:
            raise InputError(ONLY_DARK_SIRENS)
        which = np.array([realization]), [float(cell["threshold"])], [int(cell["n_gw"])]
        if self._runs:
            from sirenscale.execution.tasks.run_experiment import RunExperiment

            observed, _ = RunExperiment(self._runs, cell, *which).simulate(np.zeros(1, np.intp))
            # The arrays are copied, because they are views of a table that also holds the truth.
            return {name: values[0, 0].copy() for name, values in observed._asdict().items()}
        found = Experiment(self._observer, cell, *which).simulate()
        if self.campaign.lines[str(cell["los"])].isotropic:
            return {"dl": found.dl[0, 0].copy(), "member": found.los[0, 0].copy()}
        return {"dl": found.dl[0, 0].copy()}

    def without_events(self, setting: Setting) -> Mock:
        has_detector = self.campaign.study.has_detector
        describe = self._survey if has_detector else self._lines_of_sight
        galaxies, unlisted, area_deg2, footprint = describe(setting)
        return Mock(
            events={name: np.empty(0) for name in (Observed._fields if has_detector else ["dl"])},
            galaxies=galaxies,
            unlisted=unlisted,
            threshold=setting.threshold,
            analysis=setting.analysis,
            area_deg2=area_deg2,
            footprint=footprint,
            seed=self._seed("set-up", setting.los),
            injection_seed=self._seed("injections", setting.los),
        )

    def _survey(self, setting: Setting) -> tuple[Columns, Columns, float, Footprint]:
        from sirenscale.study.surveys import survey_galaxies

        assert self._runs is not None
        survey = self._runs.surveys.survey(setting.los, setting.subsample)
        seen = survey_galaxies(survey, setting.truth, observed=True)
        at_zero = self.campaign.limit(self.campaign.entry(setting.los), 0)
        galaxies = catalog.as_observed(seen, seen.columns["z_observed"], at_zero, setting.analysis)
        smooth = survey.smooth_hosts(setting.truth, setting.analysis, setting.analysis.f_rate)
        footprint = survey.catalog.footprint
        return (
            galaxies,
            catalog.unlisted_on_the_sky(smooth.hosts if smooth else None),
            footprint.area_deg2,
            footprint,
        )

    def _lines_of_sight(self, setting: Setting) -> tuple[Columns, Columns, float | None, None]:
        """One line of sight, or all the members of an isotropic one."""
        at_zero, analysis = (
            self.campaign.limit(self.campaign.entry(setting.los), 0),
            setting.analysis,
        )
        tables: list[dict[str, Any]] = []
        hidden, areas = [], []
        for member in self.campaign.members(setting.los):
            choice = CatalogChoice(
                setting.los, member, setting.subsample, setting.truth.observation
            )
            own = self._observer.catalog(choice)
            observed = own.observed(setting.observation)
            tables.append(catalog.as_observed(own.galaxies, observed, at_zero, analysis))
            areas.append(own.galaxies.area_deg2)
            if analysis.completeness and analysis.mag_limit < inf:
                hidden.append(self._observer.cached(choice).get(catalog.hidden_hosts(analysis)))
            if sum(len(table["z"]) for table in tables) > MAX_GALAXIES:
                raise InputError(
                    f"A mock holds at most {MAX_GALAXIES:,} galaxies, and {setting.los} has more. "
                    "Use a subsample, or fewer lines of sight."
                )
        unlisted = catalog.unlisted_on_lines(hidden, analysis)
        if not self.campaign.lines[setting.los].isotropic:
            return (
                tables[0],
                {name: each.ravel() for name, each in unlisted.items()},
                areas[0],
                None,
            )
        for number, table in enumerate(tables):
            table["member"] = np.full(len(table["z"]), number)
        names = [name for name in tables[0] if all(name in table for table in tables)]
        galaxies = {name: np.concatenate([table[name] for table in tables]) for name in names}
        return galaxies, unlisted, sum(filter(None, areas)) if all(areas) else None, None
