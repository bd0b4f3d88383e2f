"""The model on bare arrays. These functions run the same code as a campaign."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import ValidationError

from sirenscale.errors import InputError, RunError
from sirenscale.physics import detector
from sirenscale.physics.arrays import Floats
from sirenscale.physics.assumptions import Analysis
from sirenscale.physics.catalog import Catalog
from sirenscale.physics.completeness import MagnitudeLimit
from sirenscale.physics.cosmology import MAX_REDSHIFT, MICE_OM0, scaled_distance
from sirenscale.physics.events import Events
from sirenscale.physics.galaxies import Galaxies
from sirenscale.physics.hosts import GIVEN_WEIGHT, HostFamily, HostModel, extremes, own_weights
from sirenscale.physics.inference import Inference
from sirenscale.physics.likelihood import lattice_step, log_detected_weight, log_event_density
from sirenscale.physics.redshifts import SmoothedCatalogs
from sirenscale.study import schema, seeds
from sirenscale.study.assumptions import BUILT_IN_MODELS
from sirenscale.study.models import HostTable, RedshiftErrorTable, SchechterTable
from sirenscale.study.validation import Real, Table, Word, between, explain, known


class _Options(Table):
    sigma_dl: schema.SigmaDl = 0.2
    threshold: schema.Threshold = 1550
    f_rate: str | HostTable = "uniform"
    Om0: schema.Density = MICE_OM0
    z_max: schema.Redshift | schema.Nothing | None = None
    redshift_error: str | RedshiftErrorTable = "none"
    selection: Word[Literal["exact", "step"]] = "exact"
    gw_likelihood: Word[Literal["exact", "unnormalized"]] = "exact"
    redshift_likelihood: Word[Literal["standard", "full"]] = "standard"
    completeness: str | SchechterTable = "none"
    mag_limit: Annotated[float, between(-10, 100)] | None = None
    area_deg2: Annotated[float, between(1e-4, 41_253)] | None = None
    k_correction: list[Real] | None = None
    depth: schema.Redshift | None = None
    seed: int = 0


def log_likelihood(
    dl: ArrayLike,
    H0: ArrayLike,
    z: ArrayLike,
    weights: ArrayLike | None = None,
    sigma_dl: float = 0.2,
    threshold: float = 1550,
    **analysis: Any,
) -> Floats:
    """ln L(H0) + const for observed distances `dl` (Mpc) and galaxies at the redshifts `z`.

    `analysis` takes the keys of [analysis] but `sky_selection`. A model is a built-in name, or a
    dict with the keys of a named one. Some need more:

    - `f_rate` multiplies `weights`. Give `abs_mag`, or `columns={name: values}`, if it reads them.
    - `completeness` needs `mag_limit`, `area_deg2`, `k_correction` and the `depth` in redshift.
    - `outlier_fraction` uses `depth` too, which is by default the greatest `z`.
    - The full likelihood draws from `seed`.
    """
    options, inference = _inference(
        z, weights, analysis | {"sigma_dl": sigma_dl, "threshold": threshold}
    )
    dl, grid_H0 = _vector(dl, "dl", -1e9, options.threshold), _vector(H0, "H0", 0.1, 1e4)
    if not len(dl):
        return np.zeros(np.shape(H0))
    if not len(grid_H0):
        raise InputError("H0 is empty.")
    events = Events(
        dl[None, None],
        np.zeros((1, 1, len(dl)), np.intp),
        np.zeros(1, np.intp),
        np.array([options.threshold]),
        np.array([len(dl)]),
        options.sigma_dl,
    )
    grid = None
    if inference.needs_grid:
        grid = inference.grid(events, grid_H0.min(), max(grid_H0.max(), 1.001 * grid_H0.min()))
    values = inference.log_likelihood(events, grid, grid_H0)[0][0, 0, 0, -len(grid_H0) :]
    if np.isnan(values).any():
        raise RunError(inference.failure)
    return values.reshape(np.shape(H0))


def single_event_likelihood(
    dl: ArrayLike,
    z: ArrayLike,
    weights: ArrayLike | None = None,
    H0: float = 70,
    sigma_dl: float = 0.2,
    threshold: float = 1550,
    **analysis: Any,
) -> Floats:
    """The likelihood in 1/Mpc of one event at each of `dl` (Perna et al. 2025, Eq. 18).

    Below the threshold this is the distribution of detected events. `analysis` is as for
    `log_likelihood`, without ranges, the full likelihood or the step selection.
    """
    options, inference = _inference(
        z, weights, analysis | {"sigma_dl": sigma_dl, "threshold": threshold}
    )
    assumed, hubble = inference.analysis, _vector([H0], "H0", 0.1, 1e4)
    if isinstance(assumed.f_rate, HostFamily) or assumed.is_full or assumed.selection == "step":
        raise InputError(
            "single_event_likelihood takes no ranges, full likelihood or step selection."
        )
    step = lattice_step(options.sigma_dl, 1)
    [(_, sources)] = inference.catalogs[0].sources(
        assumed.f_rate, assumed, np.zeros(1, np.intp), options.sigma_dl, step
    )
    distance = scaled_distance(sources.z, assumed.Om0) / hubble
    density = log_event_density(
        _vector(dl, "dl", -1e9, 1e9), distance, sources.weight, options.sigma_dl, assumed
    )
    detected = log_detected_weight(
        distance, sources.weight, np.array([options.threshold]), options.sigma_dl
    )
    return np.asarray(np.exp(density - detected).reshape(np.shape(dl)))


def detection_probability(dl: ArrayLike, sigma_dl: float = 0.2, threshold: float = 1550) -> Floats:
    """P_det for true distances `dl` in Mpc (Gair et al. 2023, Eq. 22)."""
    options = _options({"sigma_dl": sigma_dl, "threshold": threshold})
    true = np.maximum(_vector(dl, "dl", 0, np.inf), 1e-100)
    return detector.detection_probability(true, options.threshold, options.sigma_dl).reshape(
        np.shape(dl)
    )


def redshift_density(
    z: ArrayLike,
    observed: ArrayLike,
    weights: ArrayLike | None = None,
    redshift_error: str | Mapping[str, Any] = "gair",
    Om0: float = MICE_OM0,
) -> Floats:
    """The normalised p(z) of galaxies with `observed` redshifts (Gair et al. 2023, Eq. 13)."""
    _, inference = _inference(observed, weights, {"redshift_error": redshift_error, "Om0": Om0})
    error, galaxies = inference.analysis.redshift_error, inference.catalogs[0].galaxies()
    if not error.sigma:
        raise InputError(
            "redshift_density needs a redshift_error: exact redshifts have no density."
        )
    weight = own_weights(HostModel(), galaxies)
    smoothed = SmoothedCatalogs(
        [galaxies.z], weight / weight.sum(), error, galaxies.z_range[1], Om0
    )
    points = np.maximum(_vector(z, "z", 0, MAX_REDSHIFT), 1e-30)
    return smoothed.density(points).reshape(np.shape(z))


def _options(given: Mapping[str, Any]) -> _Options:
    try:
        return _Options.model_validate(given)
    except ValidationError as error:
        raise InputError(explain(error, given)) from None


def _model(key: str, choice: str | HostTable | RedshiftErrorTable | SchechterTable) -> Any:
    if not isinstance(choice, str):
        return choice.build()
    try:
        return BUILT_IN_MODELS[key][known(choice, list(BUILT_IN_MODELS[key]), key)]
    except ValueError as error:
        raise InputError(str(error)) from None


def _inference(
    z: ArrayLike, weights: ArrayLike | None, given: dict[str, Any]
) -> tuple[_Options, Inference]:
    arrays = {"abs_mag": given.pop("abs_mag", None), "weights": weights, **given.pop("columns", {})}
    own_model = given.pop("f_rate") if isinstance(given.get("f_rate"), HostModel) else None
    options = _options({key: value for key, value in given.items() if not _is_no_cut(key, value)})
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

    z = _vector(z, "z", -2 if analysis.redshift_error.sigma else 1e-30, MAX_REDSHIFT)
    columns = {}
    for name, values in arrays.items():
        if values is not None:
            column = _vector(values, name, 0 if name == "weights" else -np.inf, np.inf)
            if len(column) != len(z):
                raise InputError(f"{name} has {len(column):,} values, and z has {len(z):,}.")
            columns[GIVEN_WEIGHT if name == "weights" else name] = column
    if lacking := {name for model in extremes(analysis.f_rate) for name in model.columns} - set(
        columns
    ):
        raise InputError(f"This f_rate needs the galaxies' {lacking.pop()}.")
    limit = _limit(options, analysis)
    if limit is None and not (len(z) and columns.get(GIVEN_WEIGHT, np.ones(1)).any()):
        raise InputError("There is no possible host: z is empty, or all weights are 0.")
    if limit is None and GIVEN_WEIGHT in columns:
        columns[GIVEN_WEIGHT] = columns[GIVEN_WEIGHT] / columns[GIVEN_WEIGHT].max()

    galaxies = Galaxies.sorted(z, columns, options.area_deg2, stable=False)
    galaxies = replace(galaxies, z_range=(0.0, options.depth or max(float(galaxies.z[-1]), 1e-3)))
    catalog = Catalog(lambda: galaxies, None, limit)
    return options, Inference([catalog], analysis, lambda _: seeds.generator(options.seed, "full"))


def _is_no_cut(key: str, value: Any) -> bool:
    return key == "z_max" and isinstance(value, float) and value == np.inf


def _limit(options: _Options, analysis: Analysis) -> MagnitudeLimit | None:
    if analysis.completeness is None:
        if options.mag_limit is not None:
            raise InputError("mag_limit has no effect without completeness.")
        return None
    if options.mag_limit is None or not (
        options.area_deg2 and options.k_correction and options.depth
    ):
        raise InputError("completeness needs mag_limit, area_deg2, k_correction and depth.")
    return MagnitudeLimit(options.mag_limit, tuple(options.k_correction), options.Om0)


def _vector(values: ArrayLike, name: str, low: float, high: float) -> Floats:
    try:
        array = np.atleast_1d(np.asarray(values, float))
    except (TypeError, ValueError):
        raise InputError(f"{name} should hold numbers.") from None
    if array.ndim != 1:
        raise InputError(f"{name} should have one dimension, not the shape {array.shape}.")
    for end in (array.min(), array.max()) if len(array) else ():
        if not (np.isfinite(end) and low <= end <= high):
            bounds = "positive" if 0 < low < 1e-9 else f"at least {low:g}"
            bounds = f"at most {high:g}" if end > high else bounds if end < low else "finite"
            cause = ", the threshold" if name == "dl" and end > high else ""
            raise InputError(f"{name} holds {end:g}, but should be {bounds}{cause}.")
    return array
