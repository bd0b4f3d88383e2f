"""Tests on the values of one column. Each gives a truth value for every row."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sirenscale.catalogs.request import Interval
from sirenscale.numerics.arrays import Floats

Mask = NDArray[np.bool_]

#: A sentinel is a number that stands for a missing value. In these columns, any value beyond the
#: limit is one.
_LIMITS = {"abs_mag": 90, "mag": 90, "K(z)": 90, "ra": 360, "dec": 90}
#: The sentinels of other columns. They are compared in single precision, which suits any file.
_NINES = (99, 99.9, 99.99, 99.999, 99.9999, 999, 999.9, 999.99, 999.999, 9999, 99999)
_REDSHIFT_NINES = (9.99, 9.999, 9.9999, *_NINES)
_VELOCITY_NINES = (99999, 999999)  # Real galaxies move at 999 and at 9999 km/s.


def within(values: NDArray[Any], interval: Interval) -> Mask:
    return (values >= interval.min) & (values <= interval.max)


def unusable(key: str, values: Floats, factor: float) -> dict[str, Mask]:
    """The rows to drop, by reason. `values` are the file's own, multiplied by `factor`."""
    nines = _NINES if key != "z" else _REDSHIFT_NINES if factor == 1 else _VELOCITY_NINES
    limit = _LIMITS.get(key, (nines[0] - 0.01) * factor)
    if len(values) and (0 if key == "z" else -limit) < values.min() <= values.max() < limit:
        return {}  # This is the usual case, and it is quick to find.
    found = {"missing or not finite": ~np.isfinite(values)}
    if key in _LIMITS:
        found[f"a sentinel (beyond ±{limit})"] = np.abs(values) > limit
    else:
        own = np.abs(values / factor).astype(np.float32)
        found[f"a sentinel such as {nines[-1]}"] = np.isin(own, np.array(nines, np.float32))
    return found | ({"≤ 0": values <= 0} if key == "z" else {})


def only_degrees(key: str, angles: Floats, factor: float) -> Mask:
    """Which angles could be degrees, but are too large for a unit of `factor` degrees."""
    size, limit = np.abs(angles), _LIMITS[key]
    return (size > 1.01 * limit / factor) & (size <= limit) & ~within(angles, Interval(-100, -99))
