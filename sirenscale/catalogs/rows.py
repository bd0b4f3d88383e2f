"""Turns a file's rows into galaxies: filters them, drops the unusable, refuses the impossible."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sirenscale.catalogs.columns import choose_columns
from sirenscale.catalogs.request import Interval, Request
from sirenscale.catalogs.table import Batch, Heading
from sirenscale.catalogs.tally import Tally
from sirenscale.errors import InputError
from sirenscale.physics.arrays import Floats
from sirenscale.physics.cosmology import MAX_REDSHIFT, distance_modulus

Mask = NDArray[np.bool_]
#: "z" and the keys of `Request.needs`.
Rows = dict[str, Floats]

_NINES = np.array([99, 99.9, 99.99, 99.999, 99.9999, 999, 999.9, 999.99, 999.999, 9999, 99999])
_SMALL_NINES = np.array([9.99, 9.999, 9.9999])
_LIMITS = {"abs_mag": 90, "mag": 90, "k_correction": 90, "ra": 360, "dec": 90}
#: A column is refused when most of its values lie in this range, for then it holds something else.
_IMPLAUSIBLE = {
    "z": (Interval(min=8), "magnitudes, not redshifts", "Name the redshifts in columns.z"),
    "abs_mag": (
        Interval(min=0),
        "apparent magnitudes",
        "Give it as columns.mag, with k_correction",
    ),
    "mag": (Interval(max=0), "absolute magnitudes", "Give it as columns.abs_mag"),
}
_TRUTH = {True: ["true", "t", "yes", "y", "1", "1.0"], False: ["false", "f", "no", "n", "0", "0.0"]}


class Sieve:
    """Takes the usable rows from each batch of one file, and counts the others in a tally."""

    def __init__(self, headings: Sequence[Heading], request: Request, tally: Tally) -> None:
        self._headings, self._request, self._tally = headings, request, tally
        self._choice = choose_columns(headings, request)
        self._taken = self._choice.optional | self._choice.needed
        self._implausible: Counter[str] = Counter()
        tally.took = ", ".join(f"{key} = '{self._name(key)}'" for key in self._choice.needed)
        if "abs_mag" in request.needs and "abs_mag" not in self._taken:
            tally.took += f", abs_mag computed from mag with Om0 = {request.Om0:g}"

    @property
    def columns(self) -> dict[int, type]:
        """The columns to read, and as what."""
        kinds: dict[int, type] = {
            column: str if isinstance(self._request.where[key], str | bool) else float
            for key, column in self._choice.filters.items()
        }
        return kinds | dict.fromkeys(self._taken.values(), float)

    def __call__(self, batch: Batch) -> Rows:
        rows = {
            key: self._numbers(batch, c).astype(float, copy=False) for key, c in self._taken.items()
        }
        keep = np.ones(len(rows["z"]), bool)
        for key, column in self._choice.filters.items():
            self._drop(keep, ~self._passes(batch, column, key), f"by where.{key}")
        for key in self._choice.needed:
            for why, bad in _faults(key, rows[key]).items():
                self._drop(keep, bad, f"with '{self._name(key)}' {why}")
            if key == "z" and (top := rows["z"].max(initial=0, where=keep)) > MAX_REDSHIFT:
                raise InputError(
                    f"column '{self._name('z')}' holds {top:g}, which cannot be a redshift. Are "
                    "they magnitudes or velocities? Name the redshifts in columns.z, or drop such "
                    f"rows with where = {{'{self._name('z')}' = {{max = {MAX_REDSHIFT:g}}}}}."
                )
        if not keep.all():
            rows = {key: values[keep] for key, values in rows.items()}
        for key in self._choice.optional:
            for bad in _faults(key, rows[key]).values():
                rows[key] = np.where(bad, np.nan, rows[key])
        self._tally.kept += len(rows["z"])
        for key in _IMPLAUSIBLE.keys() & rows.keys():
            self._implausible[key] += int(
                np.count_nonzero(_within(rows[key], _IMPLAUSIBLE[key][0]))
            )
        return self._requested(rows)

    def finish(self) -> None:
        """Refuses a column that, taken as a whole, is not what it was chosen for."""
        for key, (_, holds, fix) in _IMPLAUSIBLE.items():
            if self._implausible[key] > self._tally.kept / 2:
                raise InputError(f"column '{self._name(key)}' seems to hold {holds}. {fix}.")

    def _requested(self, rows: Rows) -> Rows:
        request = self._request
        keys = ["z", *request.needs, *(["abs_mag"] if self._choice.optional else [])]
        if "abs_mag" in keys and "abs_mag" not in rows:
            k = request.k_correction
            shift = np.polyval(k[::-1], rows["z"]) if isinstance(k, tuple) else rows["k_correction"]
            rows["abs_mag"] = rows["mag"] - distance_modulus(rows["z"], request.Om0) - shift
        return {key: rows[key] for key in keys}

    def _passes(self, batch: Batch, column: int, key: str) -> Mask:
        wanted, values = self._request.where[key], batch[column]
        if isinstance(wanted, str) or (
            isinstance(wanted, bool) and values.dtype.kind not in "biuf"
        ):
            words = np.strings.strip(values.astype(np.dtypes.StringDType()))
            spellings = [wanted] if isinstance(wanted, str) else _TRUTH[wanted]
            return np.isin(np.strings.lower(words), [word.lower() for word in spellings])
        interval = wanted if isinstance(wanted, Interval) else Interval(wanted, wanted)
        return _within(self._numbers(batch, column), interval)

    def _numbers(self, batch: Batch, column: int) -> NDArray[Any]:
        """Numbers in the file's own precision, in which 0.1 equals the 0.1 of a filter."""
        values, name = batch[column], self._headings[column]
        if values.ndim > 1:
            raise InputError(f"column '{name}' holds an array in each row. Choose another.")
        if values.dtype.kind in "biuf":
            return values
        words = values.astype(np.dtypes.StringDType())
        try:
            return np.where(words == "", "nan", words).astype(float)
        except ValueError as error:
            raise InputError(f"column '{name}' does not hold numbers: {error}"[:200]) from None

    def _drop(self, keep: Mask, bad: Mask, why: str) -> None:
        if count := int(np.count_nonzero(keep & bad)):
            self._tally.dropped[why] += count
            keep &= ~bad

    def _name(self, key: str) -> Heading:
        return self._headings[self._taken[key]]


def _within(values: NDArray[Any], interval: Interval) -> Mask:
    return (values >= interval.min) & (values <= interval.max)


def _faults(key: str, values: Floats) -> Mapping[str, Mask]:
    """The unusable values of a column, by reason."""
    limit = _LIMITS.get(key, 9.9 if key == "z" else 98)
    if not len(values) or (0 if key == "z" else -limit) < values.min() <= values.max() < limit:
        return {}
    faults = {"missing or not finite": ~np.isfinite(values)}
    size = np.abs(values)
    if key in _LIMITS:
        return faults | {f"a sentinel (beyond ±{limit})": size > limit}
    nines = np.append(_NINES, _SMALL_NINES) if key == "z" else _NINES
    faults["a sentinel such as 99"] = np.isin(size.astype(np.float32), nines.astype(np.float32))
    return faults | {"≤ 0": values <= 0} if key == "z" else faults
