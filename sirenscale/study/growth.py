"""Whether one campaign is another, grown."""

from collections.abc import Iterator, Mapping
from typing import Any

from sirenscale.study.campaign import Campaign
from sirenscale.study.cube import settings, study_key
from sirenscale.study.schema import MODEL_TABLES

Change = tuple[str, Any, Any]


def changes(old: Campaign, new: Campaign) -> Iterator[Change]:
    """The key, the old value and the new value of each change that is not growth.

    Paths are left out: the galaxies in the files are compared instead.
    """
    before, after = (campaign.study.model_dump(mode="json") for campaign in (old, new))
    for key in ("seed", "H0"):
        yield from _differences(key, before[key], after[key])
    if new.study.realizations < old.study.realizations:
        yield "realizations", before["realizations"], after["realizations"]

    now = settings(new.study)
    for name, value in settings(old.study).items():
        listed = isinstance(value, list) and isinstance(now[name], list)
        if not (set(value) <= set(now[name]) if listed else value == now[name]):
            yield study_key(name), value, now[name]

    for key, table in MODEL_TABLES.items():
        used = [
            label for name in (key, f"true_{key}") if name in now for label in old.cube.values(name)
        ]
        for name in before[table].keys() & used:
            yield from _differences(f"{table}.{name}", before[table][name], after[table].get(name))

    for name, entry in old.entries.items():
        if name not in new.entries:
            yield "los", list(old.entries), list(new.entries)
            continue
        for key, was, now_is in _differences(
            f"los {name!r}:", _source(old, name), _source(new, name)
        ):
            if was is not None or not key.split(": ")[-1].startswith(
                ("columns", "k_correction", "units")
            ):
                yield key, was, now_is
        if entry.isotropic and not new.entries[name].isotropic:
            yield f"los {name!r}: isotropic", True, False
        had, has = old.groups[name], new.groups[name]
        if lost := sorted(set(had) - set(has)):
            key = f"los {name!r}: " + ("count" if entry.kind == "pixels" else "files")
            yield (key, len(had), len(has)) if entry.kind == "pixels" else (key, lost[0], None)
        elif entry.isotropic and had != has:
            yield f"the count of lines of sight behind {name + '/all'!r}", len(had), len(has)


def _source(campaign: Campaign, name: str) -> dict[str, Any]:
    """The keys that decide which galaxies an entry's lines of sight hold."""
    entry = campaign.entries[name]
    keys = entry.model_dump(mode="json", exclude={"path", "count", "isotropic"})
    if entry.kind in ("pixels", "cone"):
        keys["catalog.kind"] = campaign.study.catalog.kind
    if entry.kind != "inline" and not campaign.universe(entry):
        keys |= campaign.reading(entry).model_dump(mode="json", exclude={"path"})
        keys["catalog.Om0"] = campaign.study.catalog.Om0
    return keys


def reads_alike(old: Campaign, new: Campaign, name: str) -> bool:
    """Whether an entry's files are read in the same way. A new model may need one more column."""
    return _source(old, name) == _source(new, name)


def _differences(key: str, old: Any, new: Any) -> Iterator[Change]:
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        for name in old | dict(new):  # type: ignore[operator]
            joint = " " if key.endswith(":") else "."
            yield from _differences(f"{key}{joint}{name}", old.get(name), new.get(name))
    elif old != new:
        yield key, old, new
