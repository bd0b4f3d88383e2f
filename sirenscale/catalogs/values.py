"""Tests on a column's values: which meet a condition of `where`, and which are unusable."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sirenscale.catalogs.request import Interval
from sirenscale.catalogs.spelling import MISSING
from sirenscale.catalogs.table import Heading
from sirenscale.errors import InputError
from sirenscale.numerics.arrays import Floats

Mask = NDArray[np.bool_]

#: These columns have a range, and any value beyond it is a sentinel.
_LIMITS = {"abs_mag": 90, "mag": 90, "k_correction": 90, "ra": 360, "dec": 90}
#: The sentinels of the others. Single precision matches a file of either precision.
_NINES = np.array(
    [99, 99.9, 99.99, 99.999, 99.9999, 999, 999.9, 999.99, 999.999, 9999, 99999], np.float32
)
_REDSHIFT_NINES = np.append(np.array([9.99, 9.999, 9.9999], np.float32), _NINES)
_TRUTH = {True: ["true", "t", "yes", "y", "1", "1.0"], False: ["false", "f", "no", "n", "0", "0.0"]}


def as_numbers(values: NDArray[Any], heading: Heading) -> NDArray[Any]:
    """Numbers in the file's own precision, in which 0.1 equals the 0.1 of a filter."""
    if values.ndim > 1:
        raise InputError(f"column '{heading}' holds an array in each row. Choose another.")
    if _is_numeric(values):
        return values
    words = _as_words(values)
    try:
        return np.where(np.isin(words, list(MISSING)), "nan", words).astype(float)
    except ValueError as error:
        raise InputError(
            f"column '{heading}' does not hold numbers ({str(error)[:100]}). Choose another."
        ) from None


def meets(values: NDArray[Any], wanted: bool | float | str | Interval, heading: Heading) -> Mask:
    """Which values meet a condition of `where`."""
    if isinstance(wanted, str):
        return np.isin(_as_words(values), [wanted.lower()])
    if isinstance(wanted, bool) and not _is_numeric(values):
        return np.isin(_as_words(values), _TRUTH[wanted])
    interval = wanted if isinstance(wanted, Interval) else Interval(wanted, wanted)
    return within(as_numbers(values, heading), interval)


def within(values: NDArray[Any], interval: Interval) -> Mask:
    return (values >= interval.min) & (values <= interval.max)


def without(values: NDArray[Any], masked: Mask) -> NDArray[Any]:
    """With the masked values missing."""
    if _is_numeric(values):
        return np.where(masked, np.nan, values.T).T  # A row may hold an array.
    return np.where(masked, "", _as_words(values))


def faults(key: str, values: Floats) -> dict[str, Mask]:
    """The unusable values of a column, by reason."""
    nines = _REDSHIFT_NINES if key == "z" else _NINES
    limit = _LIMITS.get(key, nines[0] - 0.01)
    lowest = 0 if key == "z" else -limit
    if len(values) and lowest < values.min() <= values.max() < limit:
        return {}  # The usual case, found in two passes.
    found = {"missing or not finite": ~np.isfinite(values)}
    if key in _LIMITS:
        found[f"a sentinel (beyond ±{limit})"] = np.abs(values) > limit
    else:
        found["a sentinel such as 99"] = np.isin(np.abs(values).astype(np.float32), nines)
    if key == "z":
        found["≤ 0"] = values <= 0
    return found


def _is_numeric(values: NDArray[Any]) -> bool:
    return values.dtype.kind in "biuf"


def _as_words(values: NDArray[Any]) -> NDArray[Any]:
    """Text in lower case, without padding."""
    return np.strings.lower(np.strings.strip(values.astype(np.dtypes.StringDType())))
