"""The study file as a whole: its sections, its named models, and the checks between them."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import Field, PrivateAttr, model_validator

from sirenscale.physics.assumptions import ANALYSIS, FOLLOW, TRUTH
from sirenscale.physics.detectors import BUILT_IN as DETECTORS
from sirenscale.physics.detectors import PAPERS_DETECTOR
from sirenscale.physics.snr_detector import BUILT_IN as SNR_DETECTORS
from sirenscale.study.key_fields import Name
from sirenscale.study.models import (
    DetectorTable,
    HostTable,
    MassTable,
    PipelineTable,
    RedshiftErrorTable,
    SchechterTable,
)
from sirenscale.study.sections import (
    DISTANCE_THRESHOLD,
    MAX_LINES,
    SNR_THRESHOLD,
    AnalysisTable,
    CatalogTable,
    EventsTable,
    LineOfSight,
    PriorTable,
    TruthTable,
    VariantTable,
    as_list,
    require_snr,
)
from sirenscale.study.sweeps import NamedModel, Sweep, with_lists
from sirenscale.study.validation import MAX_AXIS, Table, between, known

#: For each key that names a model, the table of the study file that defines more such models.
MODEL_TABLES = {name: key.table for name, key in (TRUTH | ANALYSIS).items() if key.table}
#: The same with the detector, which [events] chooses for the truth.
NAMED_TABLES = MODEL_TABLES | {"detector": "detector"}
#: The label, on the dimension `variant`, of the analysis that [analysis] itself describes.
BASELINE = "baseline"


if TYPE_CHECKING:  # mypy cannot follow a class that is made at run time
    NamedHost = NamedModel
    NamedRedshiftError = NamedModel
    NamedSchechter = NamedModel
    NamedDetector = NamedModel
    NamedMass = NamedModel
    NamedPipeline = NamedModel
else:
    NamedHost = with_lists(HostTable)
    NamedRedshiftError = with_lists(RedshiftErrorTable)
    NamedSchechter = with_lists(SchechterTable)
    NamedDetector = with_lists(DetectorTable)
    NamedMass = with_lists(MassTable)
    NamedPipeline = with_lists(PipelineTable)


@dataclass(frozen=True)
class Origin:
    """The folder that a study's paths were relative to. It plays no part in comparing studies."""

    folder: Path = field(default_factory=Path.cwd, compare=False)


class Study(Table):
    """A SirenScale study: the science of a campaign, and nothing on where it runs."""

    place = "the first lines, above all tables"

    seed: Annotated[int, between(0, 2**63 - 1)] = 0
    """All random numbers follow from this and from the labels."""
    realizations: Annotated[int, between(1, 10**7)] = 100
    """Simulated sets of events for each configuration."""
    catalog: CatalogTable = Field(default_factory=CatalogTable)
    los: Annotated[list[LineOfSight], Field(min_length=1, max_length=10_000)]
    events: EventsTable = Field(default_factory=EventsTable)
    H0: PriorTable = Field(default_factory=PriorTable)
    truth: TruthTable = Field(default_factory=TruthTable)  # type: ignore[valid-type]
    analysis: AnalysisTable = Field(default_factory=AnalysisTable)  # type: ignore[valid-type]
    f_rate: dict[Name, NamedHost] = Field(default_factory=dict)
    redshift_error: dict[Name, NamedRedshiftError] = Field(default_factory=dict)
    luminosity_function: dict[Name, NamedSchechter] = Field(default_factory=dict)
    detector: dict[Name, NamedDetector] = Field(default_factory=dict)
    masses: dict[Name, NamedMass] = Field(default_factory=dict)
    pipeline: dict[Name, NamedPipeline] = Field(default_factory=dict)
    variant: dict[Name, VariantTable] = Field(default_factory=dict, max_length=MAX_AXIS - 1)  # type: ignore[valid-type]
    _origin: Origin = PrivateAttr(default_factory=Origin)

    @property
    def has_detector(self) -> bool:
        """Whether this is an observing run, whose events have an SNR, a mass and a position."""
        return as_list(self.events.detector)[0] not in DETECTORS

    @property
    def analyses(self) -> dict[str, Any]:
        """[analysis] and each [variant.NAME], under the names that messages give them."""
        variants = {f"variant.{name}": table for name, table in self.variant.items()}
        return {"analysis": self.analysis, **variants}

    def models_in_use(self, key: str, *, in_truth: bool = False) -> dict[str, NamedModel]:
        """The named models that a key such as f_rate refers to anywhere, or in the truth alone."""
        tables = [self.events, self.truth, *([] if in_truth else self.analyses.values())]
        names = {name for table in tables for name in as_list(getattr(table, key, None))}
        return {
            name: own for name, own in getattr(self, NAMED_TABLES[key]).items() if name in names
        }

    @property
    def sweeps(self) -> list[Sweep]:
        """The lists in the named models that are in use, in the order of their dimensions."""
        return sorted(
            Sweep(
                table, name, own, model.units(own), name in self.models_in_use(key, in_truth=True)
            )
            for key, table in NAMED_TABLES.items()
            for name, model in self.models_in_use(key).items()
            for own in model.lists
        )

    def swept(self, sweep: Sweep) -> Any:
        """What this study gives for the key of a sweep, or None if it lacks that model."""
        return getattr(getattr(self, sweep.table).get(sweep.model), sweep.key, None)

    @model_validator(mode="after")
    def _one_kind_of_event(self) -> Self:
        events, built_in = self.events, [*DETECTORS, *SNR_DETECTORS]
        for name in self.detector:
            if name.lower() in map(str.lower, (*built_in, FOLLOW)):
                raise ValueError(f"[detector.{name}]: that name is built in. Choose another")
        names = [*built_in, *self.detector]
        events.detector = known(events.detector, names, "events.detector")
        used = set(as_list(events.detector))
        for place, analysis in self.analyses.items():
            if analysis.detector:
                analysis.detector = known(analysis.detector, [*names, FOLLOW], f"{place}.detector")
                used |= set(as_list(analysis.detector)) - {FOLLOW}
        if (distances := used & DETECTORS.keys()) and used - distances:
            raise ValueError(
                f"the detectors {min(distances)!r} and {min(used - distances)!r} give different "
                "kinds of event, so one study cannot have both. Write a study for each"
            )
        if not self.has_detector:
            events.threshold = events.threshold or DISTANCE_THRESHOLD
            events.sigma_dl = events.sigma_dl or PAPERS_DETECTOR.sigma_dl
            return self
        events.threshold = events.threshold or SNR_THRESHOLD
        for threshold in as_list(events.threshold):
            require_snr(threshold, "events.threshold")
        for place, table in ({"events": events} | self.analyses).items():
            if table.sigma_dl not in (None, FOLLOW):
                raise ValueError(
                    f"{place}.sigma_dl does not go with a detector, where each event's error "
                    "follows from its SNR. Leave it out, or set sigma_theta in a [detector.NAME]"
                )
        return self

    @model_validator(mode="after")
    def _known_models(self) -> Self:
        for name, table in MODEL_TABLES.items():
            built_in, named = (TRUTH | ANALYSIS)[name].words, getattr(self, table)
            if taken := [own for own in named if own.lower() in (*built_in, FOLLOW)]:
                raise ValueError(f"[{table}.{taken[0]}]: that name is built in. Choose another")
            for place, keys in ({"truth": self.truth} | self.analyses).items():
                further = [FOLLOW] * (name in TRUTH and place != "truth")
                if value := getattr(keys, name, None):
                    spelt = known(value, [*built_in, *named, *further], f"{place}.{name}")
                    setattr(keys, name, spelt)
        return self

    @model_validator(mode="after")
    def _distinct_variants(self) -> Self:
        for name, variant in self.variant.items():
            if name.lower() == BASELINE:
                raise ValueError(f"[variant.{name}]: that is the name of [analysis] itself")
            for key, value in variant:  # type: ignore[attr-defined]
                if value is not None and len(as_list(getattr(self.analysis, key))) > 1:
                    raise ValueError(
                        f"variant.{name}.{key} would override the list analysis.{key}, whose "
                        "labels would then be wrong. Vary this key in one of the two ways"
                    )
        return self

    @model_validator(mode="after")
    def _nameable_sweeps(self) -> Self:
        """The name of a dimension is also that of a folder in the store."""
        dims = [sweep.dim.lower() for sweep in self.sweeps]
        for sweep in self.sweeps:
            where = f"[{sweep.table}.{sweep.model}] has a list"
            if not re.fullmatch(r"(?!true_|assumed_)[A-Za-z0-9][\w.+-]*", sweep.dim, re.ASCII):
                raise ValueError(
                    f"{where}, so its name becomes part of a dimension's. Use only letters, "
                    "digits and _ . + -, and begin with neither true nor assumed"
                )
            if dims.count(sweep.dim.lower()) > 1:
                raise ValueError(f"{where} that gives a second dimension {sweep.dim}. Rename it")
        return self

    @model_validator(mode="after")
    def _has_galaxies(self) -> Self:
        names: set[str] = set()
        for los in self.los:
            if los.name in names:
                raise ValueError(f"two [[los]] have the name {los.name!r}")
            names.add(los.name)
            if los.kind in ("pixels", "cone") and not (self.catalog.kind or self.catalog.path):
                raise ValueError(f"[[los]] {los.name!r} needs a [catalog] with a kind or a path")
        if sum(los.count or 1 for los in self.los) > MAX_LINES:
            raise ValueError(f"a study can have at most {MAX_LINES:,} lines of sight")
        return self
