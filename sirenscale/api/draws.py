"""The galaxies and events behind a cell of the cube, drawn again."""

import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from sirenscale.errors import InputError, suggest
from sirenscale.execution.pipelines.mocks import Mocks
from sirenscale.execution.tasks.experiment import Experiment
from sirenscale.execution.tasks.parameters import TrueParameters
from sirenscale.numerics.arrays import Ints
from sirenscale.physics.assumptions import OBSERVATION_KEYS
from sirenscale.physics.galaxies import Galaxies
from sirenscale.pipelines.mock import Mock
from sirenscale.store.files import local_path
from sirenscale.store.manifest import Manifest
from sirenscale.store.root import exists
from sirenscale.store.stored_galaxies import pieces, with_optional_columns
from sirenscale.store.variables import attributes
from sirenscale.study import checks, ingest, quantities, seeds
from sirenscale.study.campaign import Campaign
from sirenscale.study.cube import Label, text
from sirenscale.study.load import StudyLike, load_study
from sirenscale.study.observing import CatalogChoice, Observer
from sirenscale.study.sky import Sky

if TYPE_CHECKING:
    from sirenscale.execution.tasks.run_experiment import RunExperiment
    from sirenscale.study.observing_runs import ObservingRuns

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
    "snr": {"long_name": "observed signal-to-noise ratio", "units": "1"},
    "chirp_mass": {"long_name": "observed chirp mass in the detector's frame", "units": "solMass"},
    "theta": {"long_name": "observed orientation factor", "units": "1"},
    "area_deg2": {"long_name": "sky area with 90% of the probability", "units": "deg2"},
    "ra_host": {"long_name": "right ascension of the host", "units": "deg"},
    "dec_host": {"long_name": "declination of the host", "units": "deg"},
    "in_catalog": {"long_name": "whether the analyst's catalogue holds the host", "units": "1"},
    "dl_true": {"long_name": "true luminosity distance", "units": "Mpc"},
    "source_chirp_mass": {"long_name": "true chirp mass in the source's frame", "units": "solMass"},
    "theta_true": {"long_name": "true orientation factor", "units": "1"},
    "member": {"long_name": "line of sight", "units": "1"},
}


def galaxies(
    study: StudyLike, los: str | None = None, realization: int | None = None, **labels: Any
) -> xr.Dataset:
    """The galaxies of a line of sight: `z`, and `ra`, `dec`, `mag` and `abs_mag` where known.

    `study` may also be a store. With `realization`, these are the galaxies that the analyst has in
    it: those within `true_mag_limit`, with their `z_observed`. `labels` pick from the cube's axes,
    such as `subsample=3000`. An isotropic line of sight gives all its members, named in `member`.

    With a detector, the survey is observed once, so every realization gives the same. A built-in
    universe then has only the galaxies within `true_mag_limit`, with or without `realization`.
    """
    sky = _sky(study, los)
    seen = _OBSERVATION if realization is not None else ()
    if "all" in sky.campaign.cube.values("subsample"):
        labels = {"subsample": "all"} | labels
    if seen:
        seen = (*seen, *_swept_errors(sky.campaign))
    has_detector = sky.campaign.study.has_detector
    if has_detector and sky.campaign.study.catalog.kind:
        seen = (*seen, "true_mag_limit")
    cell = _cell(sky.campaign, {"los": los} | labels, ("los", "subsample", *seen))
    members = sky.campaign.members(cell["los"])
    parts: list[Galaxies] = []
    tables = []
    for member in members:
        if has_detector:
            from sirenscale.api.survey_draws import surveys_of
            from sirenscale.study.surveys import survey_galaxies

            if realization is not None:
                _realization(sky.campaign, realization)
            survey, truth = (
                surveys_of(sky).survey(member, cell["subsample"]),
                sky.campaign.models.truth(cell),
            )
            parts.append(survey_galaxies(survey, truth, observed=realization is not None))
            tables.append({"z": parts[-1].z, **parts[-1].columns})
            continue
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
    *,
    bright: bool = False,
    **labels: Any,
) -> xr.Dataset:
    """The events of a cell: observed distance `dl`, `z_host`, and `member` if it is isotropic.

    With a detector, what is observed is `snr`, `chirp_mass`, `theta`, `ra`, `dec` and `area_deg2`.
    The truth is in `z_host`, `ra_host`, `dec_host`, `in_catalog`, `dl_true`, `source_chirp_mass`
    and `theta_true`.

    `store` may also be a study. A label can be left out where its axis has one value, or does not
    change the events. By default there are as many events as the largest `n_gw`. Where the truth
    has ranges, the attributes hold the values that were drawn. With `bright`, these are the bright
    sirens, by default as many as the largest `n_bright`.
    """
    sky = _sky(store, los)
    campaign = sky.campaign
    labels = {
        "los": los,
        "threshold": threshold,
        **{count: max(campaign.cube.values(count)) for count in ("n_gw", "n_bright")},
    } | labels
    # With a detector, the magnitude limit decides which hosts exist one by one.
    unseen = ("true_redshift_error",) if campaign.study.has_detector else _OBSERVATION
    unseen = (*unseen, *_swept_errors(campaign))
    decisive = ("los", "threshold", *(key for key in campaign.cube.truth_keys if key not in unseen))
    cell, number = _cell(campaign, labels, decisive), _realization(campaign, realization)
    draw = _run_events if campaign.study.has_detector else _distance_events
    kind = "detector" if campaign.study.has_detector else "sigma_dl"
    scalars = {name: cell[name] for name in ("los", "threshold", kind)} | {"realization": number}
    scalars["H0_true"] = seeds.true_H0(campaign.study, cell["los"], np.array([number]))[0]
    if bright and not cell["n_bright"]:
        raise InputError("This cell has no bright sirens: its n_bright is 0.")
    found = draw(sky, cell, np.array([number]), bright)
    return found.isel(event=slice(cell["n_bright" if bright else "n_gw"])).assign_coords(
        {name: ((), value, attributes(name, campaign)) for name, value in scalars.items()}
    )


def mock(
    store: StudyLike,
    los: str | None = None,
    threshold: float | None = None,
    realization: int = 0,
    **labels: Any,
) -> Mock:
    """The `Mock` that a pipeline is given for a cell: its data, without the truth.

    `store` may also be a study. A label can be left out where its axis has one value. Left out,
    `n_gw` is the largest, and each key of the analysis has the first value of its list.
    """
    sky = _sky(store, los)
    campaign = sky.campaign
    labels = {
        "los": los,
        "threshold": threshold,
        "n_gw": max(campaign.cube.values("n_gw")),
    } | labels
    cell = _cell(campaign, labels, ("los", "threshold", *campaign.cube.truth_keys))
    number = _realization(campaign, realization)
    runs = _runs(sky) if campaign.study.has_detector else None
    return Mocks(Observer(sky), runs).of(cell, number)


def _runs(sky: Sky) -> "ObservingRuns":
    # These import numba, which is slow.
    from sirenscale.api.survey_draws import surveys_of
    from sirenscale.study.observing_runs import ObservingRuns

    return ObservingRuns(surveys_of(sky))


def experiment_at(
    store: StudyLike, labels: Mapping[str, Any], realization: int
) -> tuple[Campaign, dict[str, Any], "Experiment | RunExperiment"]:
    """The one cell that `labels` pick, by default with the most events, and its experiment."""
    sky = _sky(store, labels["los"])
    campaign = sky.campaign
    counts = {count: max(campaign.cube.values(count)) for count in ("n_gw", "n_bright")}
    cell = _cell(campaign, {**counts, **labels}, tuple(campaign.cube.axes))
    cells = (
        cell,
        np.array([_realization(campaign, realization)]),
        [cell["threshold"]],
        [cell["n_gw"]],
    )
    if not campaign.study.has_detector:
        return campaign, cell, Experiment(Observer(sky), *cells)
    from sirenscale.execution.tasks.run_experiment import RunExperiment  # It imports numba.

    return campaign, cell, RunExperiment(_runs(sky), *cells)


def _distance_events(sky: Sky, cell: Mapping[str, Any], number: Ints, bright: bool) -> xr.Dataset:
    experiment = Experiment(Observer(sky), cell, number, [cell["threshold"]], [cell["n_gw"]])
    found = experiment.simulate(bright=bright)
    columns = {"dl": found.dl[0, 0], "z_host": found.z_host[0, 0]}
    if sky.campaign.lines[cell["los"]].isotropic:
        columns["member"] = np.array(experiment.members, object)[found.los[0, 0]]
    return _dataset("event", columns).assign_attrs(_drawn(experiment.parameters))


def _run_events(sky: Sky, cell: Mapping[str, Any], number: Ints, bright: bool) -> xr.Dataset:
    from sirenscale.execution.tasks.run_experiment import RunExperiment  # it imports numba

    runs = _runs(sky)
    experiment = RunExperiment(runs, cell, number, [cell["threshold"]], [cell["n_gw"]])
    observed, true = experiment.simulate(np.zeros(1, np.intp), bright=bright)
    footprint = runs.surveys.survey(cell["los"], cell["subsample"]).catalog.footprint
    columns = {name: own[0, 0] for name, own in (observed._asdict() | true._asdict()).items()}
    columns["in_catalog"] = columns["in_catalog"].astype(bool)
    attrs = {"footprint": footprint.bounds, **_drawn(experiment.parameters)}
    return _dataset("event", columns).assign_attrs(attrs)


def _drawn(parameters: TrueParameters) -> dict[str, float]:
    return {name: float(values[0]) for name, values in parameters.drawn().items()}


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
        return Sky(
            manifest.campaign,
            partial(with_optional_columns, root, manifest),
            partial(pieces, root, manifest),
        )
    campaign = Campaign.of(load_study(source))
    checks.check_study(campaign)
    members = campaign.members(_cell(campaign, {"los": los}, ("los",))["los"])
    in_files = set(ingest.from_files(campaign))
    read = dict(ingest.read(campaign, [member for member in members if member in in_files]))
    return Sky(campaign, read.__getitem__)


def _swept_errors(campaign: Campaign) -> list[str]:
    """The dimensions along which a parameter of the true redshift errors is swept."""
    sweeps = campaign.cube.sweeps.values()
    return [each.dim for each in sweeps if each.is_true and each.table == "redshift_error"]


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
            wanted = text(_one_label(campaign, name, label))
            if wanted not in choices:
                raise InputError(f"There is no {name} {wanted!r}. {suggest(wanted, choices)}")
            cell[name] = choices[wanted]
        elif name in decisive and len(choices) > 1:
            raise InputError(f"Say which {name}. {suggest('', choices)}")
    return cell


def _one_label(campaign: Campaign, name: str, given: Any) -> Any:
    """A label as the cube has it, from a number, a word, a quantity or an array of one."""
    label = quantities.as_in_a_file(given)
    if isinstance(label, list) and len(label) == 1:
        [label] = label
    if quantities.has_unit(label):
        return quantities.number(label, name, attributes(name, campaign)["units"])
    if not isinstance(label, Label):
        raise InputError(f"{name} takes one label, not {repr(given)[:60]}. Call once for each.")
    return label


def _realization(campaign: Campaign, given: Any) -> int:
    number = _one_label(campaign, "realization", given)
    if number not in range(campaign.cube.realizations):
        raise InputError(
            f"There is no realization {number!r}: they run from 0 to "
            f"{campaign.cube.realizations - 1}."
        )
    return int(number)
