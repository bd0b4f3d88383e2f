"""The galaxies and events behind a cell of the cube, drawn again."""

import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from sirenscale.errors import InputError, suggest
from sirenscale.execution.tasks.experiment import Experiment
from sirenscale.physics.assumptions import OBSERVATION_KEYS
from sirenscale.physics.galaxies import Galaxies
from sirenscale.store.files import local_path
from sirenscale.store.manifest import Manifest
from sirenscale.store.root import exists
from sirenscale.store.stored_galaxies import with_optional_columns
from sirenscale.store.variables import attributes
from sirenscale.study import checks, ingest, quantities
from sirenscale.study.campaign import Campaign
from sirenscale.study.cube import TRUTH_KEYS, Label, text
from sirenscale.study.load import StudyLike, load_study
from sirenscale.study.observing import CatalogChoice, Observer
from sirenscale.study.sky import Sky

#: The settings that change the analyst's catalogue, but not the events.
_OBSERVATION = tuple(f"true_{key}" for key in OBSERVATION_KEYS)

_ATTRIBUTES = {
    "z": {"long_name": "true redshift", "units": "1"},
    "z_observed": {"long_name": "observed redshift", "units": "1"},
    "abs_mag": {"long_name": "absolute magnitude, M - 5 log h", "units": "mag"},
    "mag": {"long_name": "apparent magnitude", "units": "mag"},
    "ra": {"long_name": "right ascension", "units": "deg"},
    "dec": {"long_name": "declination", "units": "deg"},
    "dl": {"long_name": "observed luminosity distance", "units": "Mpc"},
    "z_host": {"long_name": "true redshift of the host", "units": "1"},
    "member": {"long_name": "line of sight", "units": "1"},
}


def galaxies(
    study: StudyLike, los: str | None = None, realization: int | None = None, **labels: Any
) -> xr.Dataset:
    """The galaxies of a line of sight: `z`, and `ra`, `dec`, `mag` and `abs_mag` where known.

    `study` may also be a store. With `realization`, these are the galaxies that the analyst has in
    it: those within `true_mag_limit`, with their `z_observed`. `labels` pick from the cube's axes,
    such as `subsample=3000`. An isotropic line of sight gives all its members, named in `member`.
    """
    sky = _sky(study, los)
    seen = _OBSERVATION if realization is not None else ()
    if "all" in sky.campaign.cube.values("subsample"):
        labels = {"subsample": "all"} | labels
    cell = _cell(sky.campaign, {"los": los} | labels, ("los", "subsample", *seen))
    members = sky.campaign.members(cell["los"])
    parts: list[Galaxies] = []
    tables = []
    for member in members:
        if realization is None:
            parts.append(sky.galaxies(member, cell["subsample"]))
            tables.append({"z": parts[-1].z, **parts[-1].columns})
            continue
        observation = sky.campaign.models.truth(cell).observation
        choice = CatalogChoice(cell["los"], member, cell["subsample"], observation)
        catalog = Observer(sky).catalog(choice)
        observed = catalog.observed(_realization(sky.campaign, realization))
        parts.append(catalog.galaxies)
        tables.append({"z": parts[-1].z, **parts[-1].columns, "z_observed": observed})
    columns = {
        name: np.concatenate([table[name] for table in tables])
        for name in tables[0]
        if all(name in table for table in tables)
    }
    if sky.campaign.lines[cell["los"]].isotropic:
        columns["member"] = np.repeat(np.array(members, object), list(map(len, parts)))
    attrs: dict[str, Any] = {"los": cell["los"], "depth": parts[0].z_range[1]}
    if parts[0].area_deg2:
        attrs["area_deg2"] = parts[0].area_deg2 * len(parts)
    return _dataset("galaxy", columns).assign_attrs(attrs)


def events(
    store: StudyLike,
    los: str | None = None,
    threshold: float | None = None,
    realization: int = 0,
    **labels: Any,
) -> xr.Dataset:
    """The events of a cell: observed distance `dl`, `z_host`, and `member` if it is isotropic.

    `store` may also be a study. A label can be left out where its axis has one value, or does not
    change the events. By default there are as many events as the largest `n_gw`. Where the true
    host model has ranges, the attributes hold the values that were drawn.
    """
    sky = _sky(store, los)
    campaign = sky.campaign
    labels = {
        "los": los,
        "threshold": threshold,
        "n_gw": max(campaign.cube.values("n_gw")),
    } | labels
    cell = _cell(
        campaign,
        labels,
        ("los", "threshold", *(key for key in TRUTH_KEYS if key not in _OBSERVATION)),
    )
    number = np.array([_realization(campaign, realization)])
    experiment = Experiment(Observer(sky), cell, number, [cell["threshold"]], [cell["n_gw"]])
    found = experiment.simulate()
    columns = {"dl": found.dl[0, 0], "z_host": found.z_host[0, 0]}
    if campaign.lines[cell["los"]].isotropic:
        columns["member"] = np.array(experiment.members, object)[found.los[0, 0]]
    scalars = {name: cell[name] for name in ("los", "threshold", "sigma_dl")}
    scalars |= {"realization": number[0], "H0_true": experiment.H0_true[0]}
    found_events = _dataset("event", columns).assign_attrs(experiment.drawn_parameters())
    return found_events.assign_coords(
        {name: ((), value, attributes(name)) for name, value in scalars.items()}
    )


def _dataset(dim: str, columns: Mapping[str, Any]) -> xr.Dataset:
    return xr.Dataset(
        {name: (dim, values, _ATTRIBUTES.get(name)) for name, values in columns.items()}
    )


def _sky(source: StudyLike, los: str | None) -> Sky:
    if isinstance(source, str | os.PathLike) and (
        Path(source).suffix == ".zarr" or exists(Path(source))
    ):
        root = local_path(source)
        manifest = Manifest.read(root)
        return Sky(manifest.campaign, partial(with_optional_columns, root, manifest))
    campaign = Campaign.of(load_study(source))
    checks.check_study(campaign)
    members = campaign.members(_cell(campaign, {"los": los}, ("los",))["los"])
    in_files = set(ingest.from_files(campaign))
    read = dict(ingest.read(campaign, [member for member in members if member in in_files]))
    return Sky(campaign, read.__getitem__)


def _cell(
    campaign: Campaign, labels: Mapping[str, Any], decisive: tuple[str, ...]
) -> dict[str, Any]:
    """All settings of the cell that `labels` pick, which must settle the `decisive` ones."""
    cube = campaign.cube
    cell = next(cube.combinations())
    for name in dict.fromkeys([*labels, *decisive]):
        if name not in cell:
            raise InputError(f"The cube has no axis {name!r}. {suggest(name, cube.axes)}")
        choices = {text(label): label for label in cube.values(name)}
        if (label := labels.get(name)) is not None:
            wanted = text(_one_label(name, label))
            if wanted not in choices:
                raise InputError(f"There is no {name} {wanted!r}. {suggest(wanted, choices)}")
            cell[name] = choices[wanted]
        elif name in decisive and len(choices) > 1:
            raise InputError(f"Say which {name}. {suggest('', choices)}")
    return cell


def _one_label(name: str, given: Any) -> Any:
    """A label as the cube has it, from a number, a word, a quantity or an array of one."""
    label = quantities.as_in_a_file(given)
    if isinstance(label, list) and len(label) == 1:
        [label] = label
    if quantities.has_unit(label):
        return quantities.number(label, name, attributes(name)["units"])
    if not isinstance(label, Label):
        raise InputError(f"{name} takes one label, not {repr(given)[:60]}. Call once for each.")
    return label


def _realization(campaign: Campaign, given: Any) -> int:
    number = _one_label("realization", given)
    if number not in range(campaign.cube.realizations):
        raise InputError(
            f"There is no realization {number!r}: they run from 0 to "
            f"{campaign.cube.realizations - 1}."
        )
    return int(number)
