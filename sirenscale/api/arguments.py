"""Checking the arguments of the functions on bare arrays, and building the physics from them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import ValidationError

from sirenscale.errors import InputError
from sirenscale.inference.inference import Inference
from sirenscale.inference.observed_catalog import Catalog
from sirenscale.numerics.arrays import Floats
from sirenscale.physics.assumptions import Analysis
from sirenscale.physics.cosmology import MAX_REDSHIFT, MICE_OM0
from sirenscale.physics.galaxies import Galaxies
from sirenscale.physics.hosts import GIVEN_WEIGHT, HostModel, Plugin, extremes
from sirenscale.physics.magnitude_limit import MagnitudeLimit
from sirenscale.study import quantities, schema, seeds
from sirenscale.study.assumptions import BUILT_IN_MODELS
from sirenscale.study.models import HostTable, RedshiftErrorTable, SchechterTable
from sirenscale.study.validation import Real, Table, explain, known

#: The units of the arguments that are arrays. Weights and further columns may have any.
_UNITS = {"dl": "Mpc", "H0": quantities.HUBBLE_UNIT, "z": quantities.NO_UNIT, "abs_mag": "mag"}


class Options(Table):
    sigma_dl: schema.SigmaDl = 0.2
    threshold: schema.Threshold = 1550
    f_rate: str | HostTable = "uniform"
    Om0: schema.Density = MICE_OM0
    z_max: schema.Redshift | schema.Nothing | None = None
    redshift_error: str | RedshiftErrorTable = "none"
    selection: schema.Selection = "exact"
    gw_likelihood: schema.GwLikelihood = "exact"
    redshift_likelihood: schema.RedshiftLikelihood = "standard"
    completeness: str | SchechterTable = "none"
    mag_limit: schema.MagLimit | None = None
    area_deg2: schema.Area | None = None
    k_correction: list[Real] | None = None
    depth: schema.Redshift | None = None
    seed: int = 0


def read_options(given: Mapping[str, Any]) -> Options:
    try:
        return Options.model_validate(given)
    except ValidationError as error:
        raise InputError(explain(error, given)) from None


def _model(key: str, choice: str | HostTable | RedshiftErrorTable | SchechterTable) -> Any:
    if not isinstance(choice, str):
        return choice.build()
    try:
        return BUILT_IN_MODELS[key][known(choice, list(BUILT_IN_MODELS[key]), key)]
    except ValueError as error:
        raise InputError(str(error)) from None


def read_analysis(
    z: ArrayLike, weights: ArrayLike | None, given: dict[str, Any]
) -> tuple[Options, Inference]:
    arrays = {"abs_mag": given.pop("abs_mag", None), "weights": weights, **given.pop("columns", {})}
    own_model = Plugin(given.pop("f_rate")) if isinstance(given.get("f_rate"), HostModel) else None
    options = read_options(
        {key: value for key, value in given.items() if not _is_no_cut(key, value)}
    )
    analysis = Analysis(
        f_rate=own_model or _model("f_rate", options.f_rate),
        Om0=options.Om0,
        z_max=options.z_max if isinstance(options.z_max, float) else np.inf,
        redshift_error=_model("redshift_error", options.redshift_error),
        selection=options.selection,
        gw_likelihood=options.gw_likelihood,
        redshift_likelihood=options.redshift_likelihood,
        completeness=_model("completeness", options.completeness),
    )
    if reason := analysis.conflict():
        raise InputError(reason)
    catalog = _catalog(z, arrays, options, analysis)
    return options, Inference([catalog], analysis, lambda _: seeds.generator(options.seed, "full"))


def _catalog(
    z: ArrayLike, arrays: Mapping[str, ArrayLike | None], options: Options, analysis: Analysis
) -> Catalog:
    columns = _galaxy_columns(z, arrays)
    z = read_vector(
        columns.pop("z"), "z", -2 if analysis.redshift_error.sigma else 1e-30, MAX_REDSHIFT
    )
    needed = {name for model in extremes(analysis.f_rate) for name in model.columns}
    if lacking := needed - columns.keys():
        raise InputError(f"This f_rate needs the galaxies' {lacking.pop()}.")
    limit = _limit(options, analysis)
    if limit is None and not (len(z) and columns.get(GIVEN_WEIGHT, np.ones(1)).any()):
        raise InputError("There is no possible host: z is empty, or all weights are 0.")
    if limit is None and GIVEN_WEIGHT in columns:
        columns[GIVEN_WEIGHT] = columns[GIVEN_WEIGHT] / columns[GIVEN_WEIGHT].max()

    galaxies = Galaxies.sorted(z, columns, options.area_deg2)
    galaxies = replace(galaxies, z_range=(0.0, options.depth or max(float(galaxies.z[-1]), 1e-3)))
    return Catalog(lambda: galaxies, None, limit)


def _galaxy_columns(z: ArrayLike, arrays: Mapping[str, ArrayLike | None]) -> dict[str, Floats]:
    """The redshifts and the other columns, without the galaxies that are masked in any of them."""
    given = {
        name: np.ma.atleast_1d(quantities.masked_numbers(values, name, _UNITS.get(name)))
        for name, values in {**arrays, "z": z}.items()
        if values is not None or name == "z"
    }
    for name, column in given.items():
        _require_one_dimension(column, name)
        if len(column) != len(given["z"]):
            raise InputError(f"{name} has {len(column):,} values, and z has {len(given['z']):,}.")
    return {
        GIVEN_WEIGHT if name == "weights" else name: read_vector(
            column, name, 0 if name == "weights" else -np.inf, np.inf
        )
        for name, column in quantities.unmasked_galaxies(given).items()
    }


def _is_no_cut(key: str, value: Any) -> bool:
    return key == "z_max" and isinstance(value, float) and value == np.inf


def _limit(options: Options, analysis: Analysis) -> MagnitudeLimit | None:
    if analysis.completeness is None:
        if options.mag_limit is not None:
            raise InputError("mag_limit has no effect without completeness.")
        return None
    if options.mag_limit is None or not (
        options.area_deg2 and options.k_correction and options.depth
    ):
        raise InputError("completeness needs mag_limit, area_deg2, k_correction and depth.")
    return MagnitudeLimit(options.mag_limit, tuple(options.k_correction), options.Om0)


def read_vector(values: ArrayLike, name: str, low: float, high: float) -> Floats:
    """The argument `name` in its unit, checked to lie between `low` and `high`."""
    array = np.atleast_1d(quantities.numbers(values, name, _UNITS.get(name)))
    _require_one_dimension(array, name)
    for end in (array.min(), array.max()) if len(array) else ():
        if not (np.isfinite(end) and low <= end <= high):
            bounds = "positive" if 0 < low < 1e-9 else f"at least {low:g}"
            bounds = f"at most {high:g}" if end > high else bounds if end < low else "finite"
            cause = ", the threshold" if name == "dl" and end > high else ""
            raise InputError(f"{name} holds {end:g}, but should be {bounds}{cause}.")
    return array


def _require_one_dimension(array: Floats, name: str) -> None:
    if array.ndim != 1:
        raise InputError(f"{name} should have one dimension, not the shape {array.shape}.")
