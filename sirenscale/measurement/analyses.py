"""The analyses that a study of real events asks for, and the dimensions that they span."""

from dataclasses import dataclass
from functools import cached_property
from math import inf, prod
from typing import Any, NamedTuple

from sirenscale.errors import InputError
from sirenscale.measurement.study import MapsTable, RealStudy
from sirenscale.physics.assumptions import ANALYSIS, FOLLOW, Analysis
from sirenscale.physics.luminosity import Schechter
from sirenscale.study.campaign import Campaign
from sirenscale.study.cube import Cube, Labels, study_key
from sirenscale.study.lines_of_sight import expand
from sirenscale.study.schema import BASELINE

#: Every analysis keeps its hosts at hand while the maps are worked through.
MAX_ANALYSES = 1000
# The keys of [analysis] that apply to real events: those that need a catalogue, and the others.
_HOST_KEYS = ("completeness", "mag_limit", "redshift_error", "hosts")
_OTHER_KEYS = ("f_rate", "masses", "redshift_prior", "z_max", "Om0", "w0", "Xi0")

_HOW_TO_STATE_COMPLETENESS = """\
A real catalogue lacks the faint galaxies, and they host mergers too. To add them, state the \
catalogue's magnitude limit and the luminosity function in the same band. For the K band, say:

    [analysis]
    mag_limit = 11.5
    completeness = "K"

    [luminosity_function.K]
    phi_star = 0.0116
    M_star = -23.39
    alpha = -1.09
    M_faint = -19

To take the catalogue as complete instead, write completeness = "none"."""


@dataclass(frozen=True)
class RealCampaign(Campaign):
    """A campaign that also reads the columns of redshift errors."""

    error_columns: dict[str, str]

    @cached_property
    def needs(self) -> dict[str, str]:
        names = self.cube.values_in_any_variant("redshift_error")
        columns = {own: name for name, own in self.error_columns.items() if name in names}
        return super().needs | {own: f"redshift_error {name!r}" for own, name in columns.items()}


class Assumed(NamedTuple):
    """What one analysis assumes of one group of events."""

    analysis: Analysis
    threshold: float
    error_column: str | None


class Analyses:
    def __init__(self, study: RealStudy) -> None:
        self.study, lines = study, {line.label: line for line in expand(study.tables, ())}
        cube = Cube.of(study.tables, list(lines))
        self.campaign = RealCampaign(study.tables, lines, cube, study.error_columns)
        settings = [*cube.analysis_keys, *cube.sweeps]
        settings += ["threshold", "detector"] if len(study.groups) == 1 else []
        # A simulation always has these two dimensions. Here only a list gives one.
        given = {
            "threshold": study.groups[0].threshold,
            "f_rate": study.tables.analyses["analysis"].f_rate,
        }
        #: The labels along each dimension.
        self.axes: dict[str, list[Any]] = {
            name: labels
            for name, labels in cube.axes.items()
            if name in settings and isinstance(given.get(name, []), list)
        }
        if (count := prod(map(len, self.axes.values()))) > MAX_ANALYSES:
            raise InputError(f"The study has {count:,} analyses; the limit is {MAX_ANALYSES:,}.")
        self._check_keys()
        cells = list(cube.combinations(*self.axes))
        #: For each analysis: its labels, and what it assumes of each group of events.
        self.labels: list[Labels] = [{name: cell[name] for name in self.axes} for cell in cells]
        self.assumed = [[self._assumed(cell, group) for group in study.groups] for cell in cells]

    def _assumed(self, cell: dict[str, Any], group: MapsTable) -> Assumed:
        cell = cell | self.campaign.cube.variants.get(cell["variant"], {}) | {"variant": BASELINE}
        if len(self.study.groups) > 1:
            cell |= {"detector": group.detector, "threshold": group.threshold}
        analysis = self.campaign.models.analysis(cell | {"masses": group.masses or cell["masses"]})
        if analysis.ranges:
            raise InputError("Real events cannot be analysed with a range. Give a list of values.")
        if self.study.has_catalog:
            self._check_completeness(analysis, is_stated=cell["completeness"] != FOLLOW)
        if reason := analysis.conflict():
            raise InputError(reason)
        column = self.study.error_columns.get(cell["redshift_error"])
        return Assumed(analysis, cell["threshold"], column)

    def _check_completeness(self, analysis: Analysis, *, is_stated: bool) -> None:
        has_limit = analysis.mag_limit < inf
        if not is_stated and (has_limit or analysis.hosts != "catalog"):
            raise InputError(_HOW_TO_STATE_COMPLETENESS)
        if isinstance(analysis.completeness, Schechter):
            if not has_limit:
                raise InputError(
                    "A luminosity function adds the galaxies beyond the catalogue's limit, so give "
                    "that apparent magnitude too, as analysis.mag_limit."
                )
            if not isinstance(self.study.tables.catalog.k_correction, list):
                raise InputError(
                    "Completeness from a luminosity function needs catalog.k_correction, as a "
                    "polynomial in z. Write [0] for none."
                )

    def _check_keys(self) -> None:
        """Refuses the keys that would have no effect, or not the one that was meant."""
        groups = self.study.groups

        def is_set(key: str) -> bool:
            default = ANALYSIS[key].default if key in ANALYSIS else FOLLOW
            return bool(set(self.campaign.cube.values_in_any_variant(key)) - {FOLLOW, default})

        for key in filter(is_set, ANALYSIS):
            if key in _HOST_KEYS and not self.study.has_catalog:
                raise InputError(f"{study_key(key)} has no effect without a [catalog].")
            if key not in (*_HOST_KEYS, *_OTHER_KEYS):
                raise InputError(f"{study_key(key)} does not apply to real events. Leave it out.")
        if is_set("masses") and all(group.masses for group in groups):
            raise InputError(
                "analysis.masses has no effect, as [events] states the masses itself. Leave them "
                "out there for the events whose masses the analysis is to choose."
            )
        if is_set("assumed_detector") and len({str(group.detector) for group in groups}) > 1:
            raise InputError(
                "analysis.detector would give the events of several runs one detector. To vary a "
                "detector, put a list into its [detector.NAME]."
            )
