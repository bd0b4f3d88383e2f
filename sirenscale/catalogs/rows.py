"""Turns a file's rows into galaxies: filters them, drops the unusable, refuses the impossible."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from sirenscale.catalogs.columns import choose_columns
from sirenscale.catalogs.request import Interval, Request
from sirenscale.catalogs.table import Batch, Heading
from sirenscale.catalogs.tally import Tally
from sirenscale.catalogs.values import Mask, as_numbers, faults, meets, within, without
from sirenscale.errors import InputError
from sirenscale.numerics.arrays import Floats
from sirenscale.physics.cosmology import MAX_REDSHIFT, Cosmology

#: "z" and the keys of `Request.needs`.
Rows = dict[str, Floats]

#: A column is refused when most of its values lie in this range, for then it holds something else.
_IMPLAUSIBLE = {
    "z": (Interval(min=8), "magnitudes, not redshifts. Name the redshifts in columns.z"),
    "abs_mag": (Interval(min=0), "apparent magnitudes. Give it as columns.mag, with k_correction"),
    "mag": (Interval(max=0), "absolute magnitudes. Give it as columns.abs_mag"),
}


class Sieve:
    """Takes the usable rows from each batch of one file, and counts the others in a tally."""

    def __init__(self, headings: Sequence[Heading], request: Request, tally: Tally) -> None:
        self._headings, self._request, self._tally = headings, request, tally
        self._choice = choose_columns(headings, request)
        self._taken = self._choice.optional | self._choice.needed
        self._judged = 0
        self._implausible: Counter[str] = Counter()
        tally.took = ", ".join(f"{key} = '{self._name(key)}'" for key in self._choice.needed)
        if "abs_mag" in request.needs and "abs_mag" not in self._taken:
            tally.took += f", abs_mag computed from mag with Om0 = {request.Om0:g}"

    @property
    def columns(self) -> dict[int, type]:
        """The columns to read, and as what."""
        kinds: dict[int, type] = dict.fromkeys(self._choice.masks.values(), str)
        for key, column in self._choice.filters.items():
            kinds[column] = str if isinstance(self._request.where[key], str | bool) else float
        return kinds | dict.fromkeys(self._taken.values(), float)

    def __call__(self, batch: Batch) -> Rows:
        headings = self._headings
        for column, mask in self._choice.masks.items():
            batch[column] = without(batch[column], meets(batch[mask], True, headings[mask]))
        rows = {
            key: as_numbers(batch[column], headings[column]).astype(float, copy=False)
            for key, column in self._taken.items()
        }
        keep = np.ones(len(rows["z"]), bool)
        for key, column in self._choice.filters.items():
            passes = meets(batch[column], self._request.where[key], headings[column])
            self._drop(keep, ~passes, f"by where.{key}")
        for key in [*self._choice.needed, *self._choice.optional]:
            for why, bad in faults(key, rows[key]).items():
                self._reject(rows, keep, key, bad, why)
            if key == "z":
                self._refuse_huge_redshifts(rows["z"].max(initial=0, where=keep))
        self._count_implausible(rows, keep)
        if "mag" in rows:  # No galaxy is so bright: these are sentinels such as 0 and -1.
            self._reject(rows, keep, "mag", rows["mag"] <= 0, "≤ 0")
        if not keep.all():
            rows = {key: values[keep] for key, values in rows.items()}
        self._tally.kept += len(rows["z"])
        return self._requested(rows)

    def finish(self) -> None:
        """Refuses a column that, taken as a whole, is not what it was chosen for."""
        for key, (_, diagnosis) in _IMPLAUSIBLE.items():
            if self._implausible[key] > self._judged / 2:
                raise InputError(f"column '{self._name(key)}' seems to hold {diagnosis}.")

    def _count_implausible(self, rows: Rows, keep: Mask) -> None:
        self._judged += int(np.count_nonzero(keep))
        for key, (interval, _) in _IMPLAUSIBLE.items():
            if key in rows:
                self._implausible[key] += int(np.count_nonzero(keep & within(rows[key], interval)))

    def _refuse_huge_redshifts(self, highest: float) -> None:
        if highest > MAX_REDSHIFT:
            raise InputError(
                f"column '{self._name('z')}' holds {highest:g}, which cannot be a redshift. Are "
                "they magnitudes or velocities? Name the redshifts in columns.z, or drop such "
                f"rows with where = {{'{self._name('z')}' = {{max = {MAX_REDSHIFT:g}}}}}."
            )

    def _requested(self, rows: Rows) -> Rows:
        """The columns that were asked for, with M = m − DM(z) − K(z) where it is not given."""
        request = self._request
        keys = ["z", *request.needs, *(["abs_mag"] if self._choice.optional else [])]
        if "abs_mag" in keys and "abs_mag" not in rows:
            k = request.k_correction
            shift = np.polyval(k[::-1], rows["z"]) if isinstance(k, tuple) else rows["k_correction"]
            rows["abs_mag"] = (
                rows["mag"] - Cosmology(request.Om0).distance_modulus(rows["z"]) - shift
            )
        return {key: rows[key] for key in keys}

    def _reject(self, rows: Rows, keep: Mask, key: str, bad: Mask, why: str) -> None:
        """A bad value drops its row if the column is needed, and becomes NaN if it is an extra."""
        if key in self._choice.needed:
            self._drop(keep, bad, f"with '{self._name(key)}' {why}")
        else:
            rows[key] = np.where(bad, np.nan, rows[key])

    def _drop(self, keep: Mask, bad: Mask, why: str) -> None:
        if count := int(np.count_nonzero(keep & bad)):
            self._tally.dropped[why] += count
            keep &= ~bad

    def _name(self, key: str) -> Heading:
        return self._headings[self._taken[key]]
