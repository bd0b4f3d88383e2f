"""Checking the arguments of the functions on bare arrays, and building the physics from them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, ValidationError, create_model

from sirenscale.errors import InputError
from sirenscale.inference.observed_catalog import CachedCatalog, ObservedCatalog
from sirenscale.numerics.arrays import Floats
from sirenscale.numerics.cache import Cache
from sirenscale.physics import detectors, snr_detector
from sirenscale.physics.assumptions import ANALYSIS, FOLLOW, TRUTH, Analysis
from sirenscale.physics.cosmology import MAX_REDSHIFT, Cosmology
from sirenscale.physics.galaxies import Galaxies
from sirenscale.physics.hosts import GIVEN_WEIGHT, HostModel, Plugin, hashable
from sirenscale.physics.magnitude_limit import MagnitudeLimit
from sirenscale.physics.ranges import gathered
from sirenscale.study import quantities, schema, sections
from sirenscale.study.key_fields import one_value
from sirenscale.study.models import DetectorTable
from sirenscale.study.ranges import number_or_range
from sirenscale.study.validation import NO_DOCSTRINGS, Real, Table, explain, known

_CACHE_BYTES = 2**26  # enough for the hosts at all nodes of a range

#: The units of the arguments that are arrays. Weights and further columns may have any.
_UNITS = {
    "dl": "Mpc",
    "H0": quantities.HUBBLE_UNIT,
    "abs_mag": "mag",
    "chirp_mass": "solMass",
    "area_deg2": "deg2",
    **dict.fromkeys(("ra", "dec"), "deg"),
    **dict.fromkeys(("z", "snr", "theta"), quantities.NO_UNIT),
}


class Circumstances(Table):
    """The arguments that in a study come from other tables than [analysis]."""

    sigma_dl: sections.SigmaDl = detectors.PAPERS_DETECTOR.sigma_dl
    threshold: sections.Threshold = sections.DISTANCE_THRESHOLD
    detector: str | DetectorTable = "distance"
    mag_limit: one_value(replace(TRUTH["mag_limit"], words={})) | None = None  # type: ignore[valid-type]
    area_deg2: sections.Area | None = None
    k_correction: list[Real] | None = None
    depth: sections.Redshift | None = None
    catalog_Om0: sections.Density | None = None
    seed: int = 0


def _analysis_fields() -> dict[str, Any]:
    """The keys of [analysis], each with one value. A model may be a dict with its table's keys."""
    fields = {}
    for name, key in _KEYS.items():
        kind = one_value(key)
        if key.table:
            kind |= get_args(schema.Study.model_fields[key.table].annotation)[1].single
        default = "none" if key.default == FOLLOW else key.default  # There is no truth to follow.
        fields[name] = kind, Field(default, description=key.meaning)
    return fields


#: A call has one line of sight and no other hosts. Its `mag_limit` is among the circumstances.
_KEYS = {
    name: key
    for name, key in ANALYSIS.items()
    if name not in ("sky_selection", "hosts", "mag_limit", "pipeline")
}
_Options = create_model(
    "Options", __base__=Circumstances, __cls_kwargs__=NO_DOCSTRINGS, **_analysis_fields()
)


@dataclass(frozen=True)
class Call:
    """What the arguments of one call stand for."""

    options: Circumstances
    analysis: Analysis
    catalog: CachedCatalog


def read_options(given: Mapping[str, Any]) -> Circumstances:
    try:
        return _Options.model_validate(given)
    except ValidationError as error:
        raise InputError(explain(error, given)) from None


def _read_detector(options: Circumstances) -> dict[str, Any]:
    """The field of `Analysis` for which the arguments `detector` and `sigma_dl` stand."""
    if isinstance(options.detector, DetectorTable):
        return {"snr_detector": options.detector.build()}
    name = _known(options.detector, [*detectors.BUILT_IN, *snr_detector.BUILT_IN], "detector")
    if name in snr_detector.BUILT_IN:
        return {"snr_detector": snr_detector.BUILT_IN[name]}
    return {"detector": detectors.BUILT_IN[name](options.sigma_dl)}


def _for_observing_run(options: Circumstances) -> Circumstances:
    """Checks the options of a call with a detector, and gives them its default threshold."""
    if "sigma_dl" in options.model_fields_set:
        raise InputError(
            "sigma_dl does not go with a detector, where each event's error follows from its SNR."
        )
    if "threshold" not in options.model_fields_set:
        return options.model_copy(update={"threshold": sections.SNR_THRESHOLD})
    try:
        sections.require_snr(options.threshold, "threshold")
    except ValueError as error:
        raise InputError(f"{error}.") from None
    return options


def _known(word: str, choices: list[str], key: str) -> str:
    try:
        return str(known(word, choices, key))
    except ValueError as error:
        raise InputError(str(error)) from None


def _value(name: str, given: Any) -> Any:
    """The field of `Analysis` for which an argument stands."""
    key = _KEYS[name]
    if isinstance(given, Table):
        return given.build()  # type: ignore[attr-defined]
    if key.table:
        given = _known(given, [word for word in key.words if word != FOLLOW], name)
    if key.takes_range:
        return number_or_range(name, given)
    value = key.words.get(given, given)
    return hashable(value) if isinstance(value, HostModel) else value


def read_call(z: ArrayLike, weights: ArrayLike | None, given: dict[str, Any]) -> Call:
    arrays = {"abs_mag": given.pop("abs_mag", None), "weights": weights, **given.pop("columns", {})}
    positions = {name: given.pop(name, None) for name in ("ra", "dec")}
    own_model = Plugin(given.pop("f_rate")) if isinstance(given.get("f_rate"), HostModel) else None
    options = read_options(
        {key: value for key, value in given.items() if not _is_no_cut(key, value)}
    )
    values = {name: _value(name, getattr(options, name)) for name in _KEYS}
    analysis = Analysis(**gathered(values), **_read_detector(options), hosts="catalog")
    limit = np.inf if options.mag_limit is None else options.mag_limit
    analysis = replace(analysis, f_rate=own_model or analysis.f_rate, mag_limit=limit)
    if analysis.snr_detector:
        options, arrays = _for_observing_run(options), arrays | positions
        if any(values is None for values in positions.values()):
            raise InputError("With a detector, give the galaxies' ra and dec, in degrees.")
    elif "masses" in given or any(values is not None for values in positions.values()):
        raise InputError('masses, ra and dec have no effect without a detector, such as "O5".')
    if reason := analysis.conflict():
        raise InputError(reason)
    catalog = _catalog(z, arrays, options, analysis)
    return Call(options, analysis, CachedCatalog(lambda: catalog, None, Cache(_CACHE_BYTES)))


def _catalog(
    z: ArrayLike, arrays: Mapping[str, ArrayLike | None], options: Circumstances, analysis: Analysis
) -> ObservedCatalog:
    columns = _galaxy_columns(z, arrays)
    z = read_vector(
        columns.pop("z"), "z", -2 if analysis.redshift_error.sigma else 1e-30, MAX_REDSHIFT
    )
    needed = {name for end in analysis.extremes for name in end.f_rate.columns}
    if lacking := needed - columns.keys():
        raise InputError(f"This f_rate needs the galaxies' {lacking.pop()}.")
    cosmology = Cosmology(options.catalog_Om0 or analysis.Om0)
    limit = _limit(options, analysis, cosmology)
    if limit is None and not (len(z) and columns.get(GIVEN_WEIGHT, np.ones(1)).any()):
        raise InputError("There is no possible host: z is empty, or all weights are 0.")
    if limit is None and GIVEN_WEIGHT in columns:
        columns[GIVEN_WEIGHT] = columns[GIVEN_WEIGHT] / columns[GIVEN_WEIGHT].max()

    galaxies = Galaxies.sorted(z, columns, options.area_deg2)
    galaxies = replace(galaxies, z_range=(0.0, options.depth or max(float(galaxies.z[-1]), 1e-3)))
    return ObservedCatalog(galaxies, cosmology, limit)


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
    return key == "z_max" and (value is None or (isinstance(value, float) and value == np.inf))


def _limit(
    options: Circumstances, analysis: Analysis, cosmology: Cosmology
) -> MagnitudeLimit | None:
    if analysis.completeness is None:
        if options.mag_limit is not None:
            raise InputError("mag_limit has no effect without completeness.")
        return None
    if options.mag_limit is None or not (
        options.area_deg2 and options.k_correction and options.depth
    ):
        raise InputError("completeness needs mag_limit, area_deg2, k_correction and depth.")
    return MagnitudeLimit(options.mag_limit, tuple(options.k_correction), cosmology)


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
