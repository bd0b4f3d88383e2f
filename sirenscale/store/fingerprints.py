"""Fingerprints of the code behind a store's results, so that a change to it is noticed.

A study names its models and its universe. If the code behind a name were edited, new cells would
get the same label as the old ones, with another meaning.
"""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import asdict

import numpy as np

from sirenscale.numerics.arrays import Floats
from sirenscale.physics.assumptions import ANALYSIS, TRUTH
from sirenscale.physics.hosts import HostModel
from sirenscale.study import seeds
from sirenscale.study.campaign import Campaign
from sirenscale.study.models import HostTable
from sirenscale.study.schema import MODEL_TABLES, Study

#: A few numbers, by name, that change when a model does.
Fingerprint = dict[str, float]

# With this many probe galaxies, a step in a host model shows if it moves by about 1%.
_PROBES = 4096
# Host weights are computed in single precision, which rounds differently on other processors.
_TOLERANCE = 1e-5


def plugins(study: Study) -> list[HostTable]:
    """The tables of the host models in use that name a plugin."""
    tables = [next(table.models())[1] for table in study.models_in_use("f_rate").values()]
    return [table for table in tables if table.plugin]


def plugin_title(plugin: str | None) -> str:
    """What a plugin is called among the hashes, and so in messages."""
    return f"the plugin {plugin}"


def code_hashes(campaign: Campaign) -> dict[str, str]:
    """A hash of each plugin's source, and of a small draw from the built-in universe."""
    hashes = {plugin_title(own.plugin): own.code_hash() for own in plugins(campaign.study)}
    for table in campaign.study.models_in_use("pipeline").values():
        _, pipeline = next(table.models())
        hashes[plugin_title(pipeline.plugin)] = pipeline.code_hash()
    for universe in {campaign.universe(entry) for entry in campaign.study.los} - {None}:
        assert universe is not None
        # A small draw shows any change to the generator or to NumPy's, but not rounding.
        probe = universe.draw(0.01, seeds.generator("probe"))
        facts = f"{len(probe)} {probe.z.mean():.4f} {probe.columns['abs_mag'].mean():.3f}"
        hashes[f"the {campaign.study.catalog.kind} universe"] = hashlib.sha256(
            facts.encode()
        ).hexdigest()
    return hashes


def built_in_models(
    campaign: Campaign, models: Mapping[str, Mapping[str, object]] | None = None
) -> dict[str, Fingerprint]:
    """The fingerprint of each built-in model that the campaign uses.

    `models` has the models of each key by their names. By default they are this version's.
    """
    models = models or {key: (TRUTH | ANALYSIS)[key].words for key in MODEL_TABLES}
    settings = campaign.cube.fixed.keys() | campaign.cube.axes.keys()
    return {
        f"the built-in {key} {label!r}": _fingerprint(model)
        for key, by_name in models.items()
        for setting in sorted({key, f"true_{key}"} & settings)
        for label in campaign.cube.values_in_any_variant(setting)
        if not isinstance(model := by_name.get(label), str | None)
    }


def changed(
    campaign: Campaign, code: Mapping[str, str], models: Mapping[str, Fingerprint]
) -> Iterator[str]:
    """The names of all that differs, in this process, from what a store has recorded."""
    own_code, own_models = code_hashes(campaign), built_in_models(campaign)
    yield from (name for name, recorded in code.items() if own_code.get(name) != recorded)
    for name, recorded in models.items():
        # A model may have gained parameters since, so only the recorded ones are compared.
        own = [own_models.get(name, {}).get(key, np.nan) for key in recorded]
        if not np.allclose(own, list(recorded.values()), rtol=0, atol=_TOLERANCE):
            yield name


def _fingerprint(model: object) -> Fingerprint:
    """A host model is any code, so it is judged by what it returns. The others are parameters."""
    if not isinstance(model, HostModel):
        parameters = asdict(model)  # type: ignore[call-overload]
        return {key: value for key, value in parameters.items() if isinstance(value, int | float)}
    columns = [model.columns] if isinstance(model.columns, str) else model.columns
    galaxies = {name: _probe_column(name, number) for number, name in enumerate(columns)}
    found: Fingerprint = {}
    for name, factor, argument in (
        ("weight", model.weight, galaxies),
        ("rate", model.rate, np.geomspace(1e-3, 10, _PROBES)),
    ):
        try:
            with np.errstate(all="ignore"):
                values = np.broadcast_to(factor(argument), _PROBES)  # type: ignore[arg-type]
        except Exception:
            continue  # a model need not accept galaxies as odd as these
        logarithms = np.log(np.clip(np.nan_to_num(values.astype(float)), 1e-30, 1e30))
        means = logarithms.reshape(4, -1).mean(axis=1)
        found |= {f"{name} {part}": round(float(mean), 7) for part, mean in enumerate(means)}
    return found


def _probe_column(name: str, number: int) -> Floats:
    """Values over the whole range that a column might have, in another order for each column."""
    if name == "abs_mag":
        values = np.linspace(-25, -12, _PROBES)
    else:
        values = np.geomspace(1e-3, 1e15, _PROBES)
    return values[np.arange(_PROBES) * (1 + 202 * number) % _PROBES]
