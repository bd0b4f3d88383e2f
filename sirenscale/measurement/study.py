"""The study file of real events.

Its tables are those of a simulated study, but for [events]. So they are checked as a `Study`, in
which the detectors and masses of the real events take the place of the truth.
"""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, ValidationError

from sirenscale.errors import InputError
from sirenscale.physics.assumptions import FOLLOW, TRUTH
from sirenscale.physics.detectors import BUILT_IN as DISTANCE_DETECTORS
from sirenscale.study import load
from sirenscale.study.file_keys import File
from sirenscale.study.key_fields import Name
from sirenscale.study.schema import Study
from sirenscale.study.sections import SNR_THRESHOLD, as_list
from sirenscale.study.validation import Axis, Table, between, explain, known, spelling

RealStudyLike = Mapping[str, Any] | str | os.PathLike[str]

#: The name of the one line of sight, which is the whole catalogue.
CATALOG = "catalog"
#: The keys that only a simulation has, by their table.
_SIMULATED = {
    "": ("truth", "los", "realizations", "seed"),
    "catalog": ("kind", "subsample"),
    "H0": ("true",),
}


class Counterpart(Table):
    """The known host of an event."""

    ra: Annotated[float, between(-360, 360, "deg")]
    """Its position, in degrees."""
    dec: Annotated[float, between(-90, 90, "deg")]
    z: Annotated[float, between(1e-4, 10)]
    """Its redshift in the Hubble flow, without its peculiar velocity."""
    sigma_z: Annotated[float, between(0, 1)]
    """The error of that redshift, with the uncertainty of the peculiar velocity."""


class MapsTable(Table):
    """The events of one run and one population."""

    skymaps: Annotated[list[File], BeforeValidator(as_list), Field(min_length=1)]
    """A file or a glob, or a list of them, relative to the study file."""
    detector: Axis[Name]
    """The network that found these events: "O3", "O4", "O5" or a named detector."""
    threshold: Axis[Annotated[float, between(5, 200)]] = SNR_THRESHOLD
    """The signal-to-noise ratio above which the events were chosen."""
    masses: Name | None = None
    """The population's masses. Left out, they are those of the analysis."""
    counterparts: dict[str, Counterpart] = Field(default_factory=dict)
    """The hosts that are known, by the name of their map."""


class _AllEvents(Table):
    events: MapsTable | Annotated[list[MapsTable], Field(min_length=1, max_length=100)]


@dataclass(frozen=True)
class RealStudy:
    #: The catalogue, the prior, the analyses and the named models.
    tables: Study
    groups: list[MapsTable]
    #: For each named redshift error that has one, the catalogue's column of errors.
    error_columns: dict[str, str]

    @property
    def has_catalog(self) -> bool:
        return self.tables.catalog.path is not None

    def as_json(self) -> str:
        """The study's tables with their defaults filled in."""
        left_out: Any = {table: set(keys) for table, keys in _SIMULATED.items()}
        left_out |= dict.fromkeys([*left_out.pop(""), *["catalog"] * (not self.has_catalog)], True)
        tables = self.tables.model_dump(mode="json", exclude=left_out, exclude_none=True)
        tables["events"] = [own.model_dump(mode="json", exclude_none=True) for own in self.groups]
        for name, column in self.error_columns.items():
            tables["redshift_error"][name]["column"] = column
        return json.dumps(tables)


def load_real_study(source: RealStudyLike) -> RealStudy:
    given, folder, name = load.read_tables(source)
    data = {spelling(str(key), Study.model_fields): value for key, value in given.items()}
    try:
        _refuse_simulation(data)
        events = {"events": data["events"]}
        groups = as_list(_AllEvents.model_validate(events, context={"folder": folder}).events)
        together, error_columns = _together(groups), _take_error_columns(data)
    except ValidationError as error:
        raise InputError(f"{name}: {explain(error, events)}") from None
    except InputError as error:
        raise InputError(f"{name}: {error}") from None

    whole_sky = [{"name": CATALOG, "area_deg2": 41_253}]
    # A study needs galaxies to be valid. Those of this built-in universe are never drawn.
    data = {"catalog": {"kind": "uniform"}} | data | {"events": together, "los": whole_sky}
    tables = load.validate(data, folder, name)
    try:
        _stand_in_for_truth(tables, groups)
    except ValueError as error:
        raise InputError(f"{name}: {error}") from None
    return RealStudy(load.load_study(tables), groups, error_columns)


def _keys(table: object) -> set[str]:
    return {str(key).lower() for key in table} if isinstance(table, Mapping) else set()


def _refuse_simulation(data: Mapping[str, Any]) -> None:
    if not any("skymaps" in _keys(group) for group in as_list(data.get("events"))):
        raise InputError(
            'to measure H0, name the maps in [events], such as skymaps = "maps/*.fits". A study '
            "of simulated events is for `sirenscale run`."
        )
    for table, keys in _SIMULATED.items():
        for key in _keys(data.get(table) if table else data).intersection(keys):
            hint = " Choose galaxies with catalog.where." if key in ("los", "subsample") else ""
            raise InputError(
                f"{f'{table}.{key}'.lstrip('.')} belongs to a simulation, and these events are "
                f"real. Leave it out.{hint}"
            )
    if "catalog" in data and "path" not in _keys(data["catalog"]):
        raise InputError("[catalog] needs the key 'path', which names its files.")


def _together(groups: list[MapsTable]) -> dict[str, Any]:
    """The [events] of a simulated study with the detectors of all the groups."""
    named = {name.lower(): name for group in groups for name in as_list(group.detector)}
    for name in named.keys() & DISTANCE_DETECTORS.keys():
        raise InputError(
            f'events.detector: real events are not chosen by their {name}. Use "O3", "O4", "O5" '
            "or a named detector."
        )
    if len(groups) == 1:
        return {"detector": groups[0].detector, "threshold": groups[0].threshold}
    if any(isinstance(own, list) for group in groups for own in (group.detector, group.threshold)):
        raise InputError(
            "with several [[events]], each has one detector and one threshold. To vary a "
            "detector, put a list into its [detector.NAME]."
        )
    return {"detector": list(named.values())}


def _take_error_columns(data: dict[str, Any]) -> dict[str, str]:
    """Takes the key `column` out of each [redshift_error.NAME]. A simulation has no such key."""
    columns, models = {}, data.get("redshift_error")
    for name, table in models.items() if isinstance(models, Mapping) else ():
        if "column" in _keys(table):
            rest = {spelling(str(key), ["column"]): value for key, value in table.items()}
            columns[name] = str(rest.pop("column"))
            data["redshift_error"] = {**data["redshift_error"], name: rest}
    return columns


def _stand_in_for_truth(tables: Any, groups: list[MapsTable]) -> None:
    """Lists the groups' masses and the analyses' limits in [truth], after each key's default.

    The models that the groups name then count as in use, and magnitudes are read if need be.
    """
    masses = [*TRUTH["masses"].words, *tables.masses]
    for group in groups:
        group.detector = known(group.detector, as_list(tables.events.detector), "events.detector")
        group.masses = group.masses and known(group.masses, masses, "events.masses")
    limits = [limit for table in tables.analyses.values() for limit in as_list(table.mag_limit)]
    for key, labels in {"masses": [g.masses for g in groups], "mag_limit": limits}.items():
        stated = [label for label in labels if label not in (None, FOLLOW)]
        setattr(tables.truth, key, list(dict.fromkeys([TRUTH[key].default, *stated])))
