"""Joining the study that a store holds with the one that a user now asks for.

A store never loses a cell. So the two are joined into the smallest study that contains both, and
any change that would give an old cell another meaning is refused.
"""

import json
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from sirenscale.physics.assumptions import FOLLOW
from sirenscale.study.campaign import Campaign
from sirenscale.study.cube import ALWAYS, Cube, followed, settings, study_key
from sirenscale.study.schema import NAMED_TABLES, Study
from sirenscale.study.sections import as_list
from sirenscale.study.selection import equivalent_label
from sirenscale.study.validation import explain

#: A study may gain these keys. The files are then read again, and their galaxies compared.
_READING_KEYS = ("columns", "k_correction", "units")


class Conflict(Exception):
    """Something has changed in a way that would give the stored cells another meaning."""

    def __init__(self, change: str, advice: str = "Undo that") -> None:
        super().__init__(change)
        self.advice = advice


def _change(key: str, old: Any, new: Any) -> str:
    return f"{key} was {_show(old)} and is now {_show(new)}"


def _show(value: object) -> str:
    return "not given" if value is None else json.dumps(value, ensure_ascii=False)[:80]


def join(stored: Campaign, asked: Campaign) -> Campaign:
    """The campaign with the cells of both. Stored labels keep their places along each dimension.

    Paths are not compared, since a file may move. The galaxies in the files are compared instead.
    """
    old, new = (each.study.model_dump(mode="json", exclude_none=True) for each in (stored, asked))
    for key in ("seed", "H0"):
        _require_same(key, old[key], new[key])
    new["realizations"] = max(old["realizations"], new["realizations"])
    _join_models(stored.study, old, new)
    for name, variant in old["variant"].items():
        _require_same(f"variant.{name}", variant, new["variant"].setdefault(name, variant))
    _join_lines_of_sight(stored, asked, old, new)
    first_labels = _join_settings(stored, asked.study, new)

    try:
        study, lines = Study.model_validate(new), stored.lines | asked.lines
    except ValidationError as error:
        raise Conflict(f"the two do not fit into one cube. {explain(error, new)[:-1]}") from None
    cube = Cube.of(study, list(lines), stored.cube.axes | first_labels)
    joined = Campaign(study, lines, cube, summarises_ranges=stored.summarises_ranges)
    for name in stored.entries:
        _require_same_galaxies(stored, joined, name)
        _require_same_members(stored, asked, joined, name)
    return joined


def _join_settings(stored: Campaign, asked: Study, joined: dict[str, Any]) -> dict[str, list[Any]]:
    """Writes the labels of both studies into `joined`, and returns those of the stored cells."""
    old, new = settings(stored.study), settings(asked)
    first_labels, values = {}, {}
    for name in sorted(old, key=lambda name: bool(followed(name))):  # a refusal names the truth
        had, wanted = stored.cube.values(name), as_list(new[name])
        if len(had) == 1 and equivalent_label(name, had[0], wanted, old) == FOLLOW:
            had = [FOLLOW]  # the stored cells did follow the truth, which had only this value
        wanted = [
            label if (same := equivalent_label(name, label, had, new)) in wanted else same
            for label in wanted
        ]
        if not isinstance(old[name], list) and had[0] not in wanted:
            if _has_effect(stored, name):
                change = _change(study_key(name), old[name], new[name])
                keep = f"Write {study_key(name)} = {_show(had[0])}, or a list that holds it"
                raise Conflict(change, keep)
            had = wanted[:1]
        is_dimension = isinstance(old[name], list) or isinstance(new[name], list)
        first_labels[name] = had
        values[name] = list(dict.fromkeys(had + wanted)) if is_dimension else had[0]

    for name, value in values.items():
        # A key stays as the user wrote it, unless it, or the truth that it follows, has grown.
        if any(_differs(values[own], new[own]) for own in (name, followed(name)) if own):
            table, key = study_key(name).split(".")
            single = name in ALWAYS and len(value) == 1
            joined[table][key] = value[0] if single else value
    return first_labels


def _has_effect(campaign: Campaign, setting: str) -> bool:
    """Whether any cell depends on a setting. If none does, the cells may take another label."""
    if setting == "redshift_prior":
        return any(analysis.redshift_error.sigma for _, _, analysis in campaign.analysis_cases)
    return setting != "completeness" or campaign.uses("true_mag_limit", "none")


def _differs(one: Any, other: Any) -> bool:
    """Whether two settings differ in more than the order of their labels."""
    if isinstance(one, list) and isinstance(other, list):
        return set(one) != set(other)
    return bool(one != other)


def _join_models(stored: Study, old: dict[str, Any], joined: dict[str, Any]) -> None:
    """A named model that stored cells use keeps its definition, though its lists may grow."""
    for key, table in NAMED_TABLES.items():
        for name, model in stored.models_in_use(key).items():
            before = old[table][name]
            now = joined[table].setdefault(name, before)
            for own in {**before, **now}:
                if (table, own) == ("pipeline", "timeout"):
                    continue  # It changes no result, and a user may need to raise it.
                was, wanted = before.get(own), now.get(own)
                is_swept = own in type(model).model_fields and list in (type(was), type(wanted))
                if is_swept and wanted is not None and (type(was) is list or was in wanted):
                    now[own] = as_list(was) + [v for v in as_list(wanted) if v not in as_list(was)]
                else:
                    _require_same(f"{table}.{name}.{own}", was, wanted)


def _join_lines_of_sight(
    stored: Campaign, asked: Campaign, old: dict[str, Any], joined: dict[str, Any]
) -> None:
    entries = {entry["name"]: entry for entry in joined["los"]}
    for before in old["los"]:
        entry = entries.setdefault(before["name"], before)
        if (
            entry is before
            or asked.entries[entry["name"]].kind != stored.entries[entry["name"]].kind
        ):
            continue
        entry["isotropic"] |= before["isotropic"]
        if before.get("count", 1) > entry.get("count", 1):
            entry["count"] = before["count"]
    joined["los"] = list(entries.values())
    if not {"kind", "path"} & joined["catalog"].keys():
        # The stored pixels and cones still need their catalogue.
        source = {key: old["catalog"][key] for key in ("kind", "path") if key in old["catalog"]}
        joined["catalog"] |= source


def _require_same_galaxies(stored: Campaign, joined: Campaign, name: str) -> None:
    old, new = _galaxy_keys(stored, name), _galaxy_keys(joined, name)
    for key in old | new:
        was, now = old.get(key), new.get(key)
        if key in _READING_KEYS and isinstance(was, Mapping):
            now = {column: (now or {}).get(column) for column in was}
        if was is not None or key not in _READING_KEYS:
            _require_same(f"los {name!r}: {key}", was, now)


def _require_same_members(stored: Campaign, asked: Campaign, joined: Campaign, name: str) -> None:
    """The events of NAME/all come from all lines of sight of NAME, so those cannot change."""
    for own in (stored, asked):
        if (
            name in own.entries
            and own.entries[name].isotropic
            and own.groups[name] != joined.groups[name]
        ):
            old, new = stored.groups[name], asked.groups[name]
            key = f"lines of sight behind {name + '/all'!r}"
            if len(old) != len(new):
                raise Conflict(_change(f"the count of {key}", len(old), len(new)))
            gone, added = min(set(old) - set(new)), min(set(new) - set(old))
            raise Conflict(_change(f"one of the {key}", gone, added))


def _galaxy_keys(campaign: Campaign, name: str) -> dict[str, Any]:
    """The keys that decide which galaxies the lines of sight of one [[los]] hold."""
    entry = campaign.entries[name]
    keys = entry.model_dump(mode="json", exclude={"path", "count", "isotropic"}, exclude_none=True)
    keys["kind"] = entry.kind
    if entry.kind in ("pixels", "cone"):
        keys["catalog.kind"] = campaign.study.catalog.kind
    if entry.kind != "inline" and not campaign.universe(entry):
        keys |= campaign.reading(entry).model_dump(mode="json", exclude={"path"}, exclude_none=True)
        keys["catalog.Om0"] = campaign.study.catalog.Om0
    return keys


def reads_alike(old: Campaign, new: Campaign, name: str) -> bool:
    """Whether the files of a [[los]] are read in the same way. A new model may need a column."""
    return _galaxy_keys(old, name) == _galaxy_keys(new, name)


def _require_same(key: str, old: Any, new: Any) -> None:
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        for name in {**old, **new}:
            _require_same(f"{key}.{name}", old.get(name), new.get(name))
    elif old != new:
        raise Conflict(_change(key, old, new))
