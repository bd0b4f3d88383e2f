"""Takes the usable rows from a file, and refuses a column that holds something else."""

import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.types import is_primitive

from sirenscale.catalogs.choosing.columns import ChosenColumns
from sirenscale.catalogs.choosing.units import column_factor
from sirenscale.catalogs.choosing.values import Mask, only_degrees, unusable, within
from sirenscale.catalogs.file_report import FileReport
from sirenscale.catalogs.formats.cells import as_numbers, as_words
from sirenscale.catalogs.formats.contents import Batch, Contents
from sirenscale.catalogs.request import Interval, Request
from sirenscale.errors import InputError
from sirenscale.numerics.arrays import Floats
from sirenscale.physics.cosmology import MAX_REDSHIFT

#: Some galaxies: "z" and their other columns, in the study's units.
Rows = dict[str, Floats]

#: If most values of a column lie in this range, the column holds something else.
_IMPLAUSIBLE = {
    "z": (Interval(min=8), "magnitudes, not redshifts. Name the redshifts in columns.z"),
    "abs_mag": (Interval(min=0), "apparent magnitudes. Give it as columns.mag, with k_correction"),
    "mag": (Interval(max=0), "absolute magnitudes. Give it as columns.abs_mag"),
    "velocity": (Interval(max=2e-5), "redshifts, not velocities. Remove units.z"),  # 6 km/s
}
_TRUE, _FALSE = ["true", "t", "yes", "y", "1", "1.0"], ["false", "f", "no", "n", "0", "0.0"]


class RowChooser:
    """Works through the batches of one file, and notes in `report` what it does."""

    def __init__(self, contents: Contents, request: Request, report: FileReport) -> None:
        self._contents, self._request, self._report = contents, request, report
        self._chosen = ChosenColumns(contents, request)
        self._places = self._chosen.needed | self._chosen.optional
        self._names = {key: contents.headings[column] for key, column in self._places.items()}
        self._factors: dict[str, float] = {}
        for key, heading in self._names.items():
            with self._left_out_on_error(key):
                if factor := column_factor(key, heading, request.units.get(key)):
                    self._factors[key] = factor
        #: For each column, how many more of its values are implausible than are plausible.
        self._doubts: Counter[tuple[str, str]] = Counter()
        report.took = ", ".join(f"{key} = '{self._names[key]}'" for key in self._chosen.needed)
        if "abs_mag" in request.needs and "abs_mag" not in self._places:
            report.took += f", abs_mag computed from mag with Om0 = {request.Om0:g}"

    def __iter__(self) -> Iterator[Rows]:
        for batch in self._contents.batches(self._chosen.all):
            with warnings.catch_warnings(action="ignore"):  # Huge values and NaNs are dealt with.
                rows = self._usable_rows(self._masked(batch))
            yield rows
        for (key, diagnosis), excess in self._doubts.items():
            with self._left_out_on_error(key):
                if excess > 0:
                    raise InputError(f"column '{self._names[key]}' seems to hold {diagnosis}.")

    def _usable_rows(self, batch: Batch) -> Rows:
        rows: Rows = {}
        for key, column in self._places.items():
            if key not in self._report.left_out:
                with self._left_out_on_error(key):
                    numbers = as_numbers(batch, column, self._names[key])
                    rows[key] = self._converted(key, numbers.astype(float, copy=False))
        keep = np.ones(len(rows["z"]), bool)
        for key, column in self._chosen.filters.items():
            passes = self._meets(batch, column, self._request.where[key], key.lower())
            self._drop(keep, ~passes, f"by where.{key}")
        for key in rows:
            for why, bad in unusable(key, rows[key], self._factors.get(key, 1)).items():
                self._reject(rows, keep, key, bad, why)
        self._check_plausible(rows, keep)
        if "mag" in rows:  # No galaxy is so bright. These are sentinels such as 0 and -1.
            self._reject(rows, keep, "mag", rows["mag"] <= 0, "≤ 0")
        self._report.kept += int(np.count_nonzero(keep))
        return rows if keep.all() else {key: values[keep] for key, values in rows.items()}

    def _check_plausible(self, rows: Rows, keep: Mask) -> None:
        if (highest := rows["z"].max(initial=0, where=keep)) > MAX_REDSHIFT:
            raise InputError(
                f"column '{self._names['z']}' holds {highest:g}, which cannot be a redshift. For "
                'velocities, set units = {z = "km/s"}. For magnitudes, set columns.z. Drop a few '
                f"wrong rows with where = {{'{self._names['z']}' = {{max = {MAX_REDSHIFT:g}}}}}."
            )
        for key in rows.keys() & _IMPLAUSIBLE.keys():
            is_velocity = key == "z" and self._factors.get(key, 1) != 1
            interval, diagnosis = _IMPLAUSIBLE["velocity" if is_velocity else key]
            self._doubt(key, diagnosis, within(rows[key], interval), keep & ~np.isnan(rows[key]))

    def _converted(self, key: str, values: Floats) -> Floats:
        """The values in the study's units. For angles, this also gathers doubts about the unit."""
        factor, evidence = self._factors.get(key), self._report.too_large_for_radians
        if key in ("ra", "dec") and factor is None and not evidence.get(key):
            evidence[key] = bool(only_degrees(key, values, np.degrees(1)).any())
        elif key in ("ra", "dec") and factor is not None and factor > 1:
            too_large = only_degrees(key, values, factor)
            self._doubt(key, "degrees. Correct its unit", too_large, np.isfinite(values))
        return values if factor in (None, 1) else values * factor

    def _doubt(self, key: str, diagnosis: str, bad: Mask, judged: Mask) -> None:
        excess = np.count_nonzero(judged & bad) - np.count_nonzero(judged & ~bad)
        self._doubts[key, diagnosis] += int(excess)

    def _masked(self, batch: Batch) -> Batch:
        """The batch, with nulls where a column of masks says so."""

        def cells(column: int) -> pa.Array:
            if column not in self._chosen.masks:
                return batch.cells(column)
            hidden = self._meets(batch, self._chosen.masks[column], True, "")
            return batch.cells(column).take(pa.array(np.arange(len(hidden)), mask=hidden))

        return replace(batch, cells=cells)

    def _meets(self, batch: Batch, column: int, wanted: float | str | Interval, key: str) -> Mask:
        """Which rows meet a condition of `where`. If `key` is a role, it is in the study's unit."""
        heading, cells = self._contents.headings[column], batch.cells(column)
        if isinstance(wanted, str) or (type(wanted) is bool and not is_primitive(cells.type)):
            words = [wanted.lower()] if isinstance(wanted, str) else _TRUE if wanted else _FALSE
            return np.asarray(pc.is_in(pc.utf8_lower(as_words(cells, heading)), pa.array(words)))
        factor = self._factors.get(key, 1) if self._places.get(key) == column else 1
        interval = wanted if isinstance(wanted, Interval) else Interval(wanted, wanted)
        return within(as_numbers(batch, column, heading) * factor, interval)

    def _reject(self, rows: Rows, keep: Mask, key: str, bad: Mask, why: str) -> None:
        """A bad value drops its row if the column is needed, and otherwise it becomes NaN."""
        if key in self._chosen.needed:
            self._drop(keep, bad, f"with '{self._names[key]}' {why}")
        else:
            rows[key] = np.where(bad, np.nan, rows[key])

    def _drop(self, keep: Mask, bad: Mask, why: str) -> None:
        if count := int(np.count_nonzero(keep & bad)):
            self._report.dropped[why] += count
            keep &= ~bad

    @contextmanager
    def _left_out_on_error(self, key: str) -> Iterator[None]:
        """A fault in an optional column leaves that column out, and does not stop the study."""
        try:
            yield
        except (InputError, pa.ArrowException) as error:
            if key in self._chosen.needed:
                raise
            self._report.left_out[key] = str(error)
