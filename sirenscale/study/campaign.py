"""A study with everything resolved: its lines of sight, its cube and its models."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from sirenscale.physics.assumptions import ANALYSIS, FOLLOW, TRUTH, Analysis, Observation, Truth
from sirenscale.physics.cosmology import MICE_COSMOLOGY, Cosmology
from sirenscale.physics.hosts import HostModel
from sirenscale.physics.magnitude_limit import MagnitudeLimit
from sirenscale.physics.ranges import Range, gathered
from sirenscale.study.assumptions import Models
from sirenscale.study.cube import Cube, Label, Labels
from sirenscale.study.file_keys import Reading
from sirenscale.study.lines_of_sight import ResolvedLineOfSight, expand
from sirenscale.study.ranges import is_range, number_or_range, ranges_in
from sirenscale.study.schema import Study
from sirenscale.study.sections import LineOfSight
from sirenscale.universes.built_in import UNIVERSES, Universe


@dataclass(frozen=True)
class Campaign:
    study: Study
    lines: dict[str, ResolvedLineOfSight]
    cube: Cube
    #: False for a store with ranges from the versions that summarised only H0.
    summarises_ranges: bool = field(default=True, kw_only=True)

    @classmethod
    def of(cls, study: Study, known: Sequence[ResolvedLineOfSight] = ()) -> "Campaign":
        """Where the files of a [[los]] are gone, its `known` lines of sight stand for them."""
        lines = {line.label: line for line in expand(study, known)}
        return cls(study, lines, Cube.of(study, list(lines)))

    @cached_property
    def models(self) -> Models:
        return Models(self.study, self.cube.variants)

    @cached_property
    def entries(self) -> dict[str, LineOfSight]:
        return {entry.name: entry for entry in self.study.los}

    @cached_property
    def groups(self) -> dict[str, list[str]]:
        """The sorted labels of each [[los]], without the isotropic one."""
        groups: dict[str, list[str]] = {name: [] for name in self.entries}
        for label in sorted(self.lines):
            if not self.lines[label].isotropic:
                groups[self.lines[label].entry].append(label)
        return groups

    def entry(self, los: str) -> LineOfSight:
        return self.entries[self.lines[los].entry]

    def members(self, los: str) -> list[str]:
        """The lines of sight that the events of `los` come from."""
        line = self.lines[los]
        return self.groups[line.entry] if line.isotropic else [los]

    def universe(self, entry: LineOfSight) -> Universe | None:
        """The built-in universe that an entry's galaxies are drawn from, if they are."""
        kind = self.study.catalog.kind
        return UNIVERSES[kind] if kind and entry.kind in ("pixels", "cone") else None

    def reading(self, entry: LineOfSight) -> Reading:
        """How to read an entry's files: its own keys, and those of [catalog] for the rest."""
        shared = {key: getattr(self.study.catalog, key) for key in Reading.model_fields}
        own = {key: value for key in shared if (value := getattr(entry, key)) is not None}
        return Reading.model_construct(**shared | own)

    def cosmology(self, entry: LineOfSight) -> Cosmology:
        """The cosmology of the counts, volumes and magnitudes of an entry's galaxies."""
        return MICE_COSMOLOGY if self.universe(entry) else Cosmology(self.study.catalog.Om0)

    def limit(self, entry: LineOfSight, mag: float) -> MagnitudeLimit:
        if universe := self.universe(entry):
            return MagnitudeLimit(mag, universe.k_correction, self.cosmology(entry))
        k_correction = self.reading(entry).k_correction
        polynomial = tuple(k_correction) if isinstance(k_correction, list) else (0.0,)
        return MagnitudeLimit(mag, polynomial, self.cosmology(entry))

    def host_models(self) -> Iterator[tuple[str, HostModel]]:
        """The host models in use, with their names. One with ranges gives both its ends."""
        names = self.cube.values("true_f_rate") + self.cube.values_in_any_variant("f_rate")
        for name in dict.fromkeys(names):
            for swept in [] if name == FOLLOW else self.models.all_of("f_rate", name).values():
                ends = Truth(**gathered({"f_rate": swept})).extremes
                yield from ((name, end.f_rate) for end in ends)

    @cached_property
    def truth_cases(self) -> list[tuple[Labels, Truth]]:
        """A cell for each truth that differs in which galaxies can be detected as hosts."""
        cases: dict[tuple[Label, Truth], Labels] = {}
        for cell in self.cube.combinations(*self.cube.truth_keys):
            # Double counting is slow to apply, and takes no host away.
            truth = replace(self.models.truth(cell).fully_observed, double_count=False)
            cases.setdefault((cell["subsample"], truth), cell)
        return [(cell, truth) for (_, truth), cell in cases.items()]

    @cached_property
    def analysis_cases(self) -> list[tuple[Labels, Truth, Analysis]]:
        """A cell for each analysis, and each catalogue that it is given."""
        cases: dict[tuple[Label, Observation, str, Analysis], tuple[Labels, Truth, Analysis]] = {}
        for cell in self.cube.combinations(*self.cube.truth_keys, *self.cube.analysis_keys):
            truth, analysis = self.models.truth(cell), self.models.analysis(cell)
            cases[cell["subsample"], truth.observation, truth.hosts, analysis] = (
                cell,
                truth,
                analysis,
            )
        return list(cases.values())

    def _ranges(self, key: str, label: Label) -> tuple[Range, ...]:
        """Those under one label of a key. No model is built, so a store opens without plugins."""
        declared = (TRUTH | ANALYSIS)[key]
        if declared.takes_range and is_range(label):
            return tuple(number_or_range(key, label).ranges)
        named = getattr(self.study, declared.table) if declared.table else {}
        return ranges_in(named[label]) if label in named else ()

    @cached_property
    def drawn(self) -> dict[str, bool]:
        """The parameters that have a range in some truth, and whether they have one in all."""
        found: dict[str, bool] = {}
        for key in TRUTH:
            labels = self.cube.values(f"true_{key}")
            counts = Counter(own.name for label in labels for own in self._ranges(key, label))
            found |= {name: count == len(labels) for name, count in counts.items()}
        return found

    @cached_property
    def fitted(self) -> dict[str, Range]:
        """The parameters that have a range in some analysis, each with its narrowest."""
        found: list[Range] = []
        for key in ANALYSIS:
            labels = self.cube.values_in_any_variant(key)
            if key in TRUTH and FOLLOW in labels:
                labels = labels + self.cube.values(f"true_{key}")
            found += [own for label in labels for own in self._ranges(key, label)]
        return {own.name: own for own in sorted(found, key=lambda own: own.min - own.max)}

    def uses(self, setting: str, default: object) -> bool:
        """Whether a setting takes any value but its `default`."""
        return self.cube.values_in_any_variant(setting) != [default]

    @property
    def uses_pipelines(self) -> bool:
        """Whether any analysis is done by a user's own code."""
        return self.uses("pipeline", "sirenscale")

    @cached_property
    def needs(self) -> dict[str, str]:
        """The catalogue columns besides z that the study needs, each with what needs it."""
        return {
            column: f"f_rate {name!r}"
            for name, model in self.host_models()
            for column in model.columns
        }

    @property
    def subsampled(self) -> bool:
        own = any(entry.subsample for entry in self.study.los)
        return own or "subsample" in self.cube.axes or self.uses("subsample", "all")
