"""Reads the galaxies of one or more files that together make a catalogue."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from sirenscale.catalogs.choosing.columns import is_column_name
from sirenscale.catalogs.choosing.rows import RowChooser, Rows
from sirenscale.catalogs.file_report import FileReport, dropped_rows, file_names
from sirenscale.catalogs.formats.opening import open_file
from sirenscale.catalogs.request import Request
from sirenscale.errors import InputError
from sirenscale.numerics.arrays import reuse_freed_memory
from sirenscale.physics.cosmology import Cosmology
from sirenscale.physics.galaxies import Galaxies


class CatalogReader:
    """Reads the files once. Afterwards, `reports` says what became of each."""

    def __init__(self, paths: Sequence[Path], request: Request) -> None:
        self.request, self.reports = request, [FileReport(path) for path in paths]
        self._left_out: set[str] = set()

    def read(self) -> Galaxies:
        """All the usable rows, as one line of sight."""
        return self.as_galaxies(list(self.batches()), None)

    def batches(self) -> Iterator[Rows]:
        """The usable rows, one batch at a time. Some faults show only after the last batch."""
        reuse_freed_memory()
        for report in self.reports:
            with open_file(report.path, partial(is_column_name, self.request)) as contents:
                yield from RowChooser(contents, self.request, report)
        if not any(report.kept for report in self.reports):
            why = dropped_rows(self.reports)
            cause = f"dropped {why}. Check columns and where" if why else "the table is empty"
            raise InputError(f"{file_names(self.reports)}: no row is usable: {cause}.")
        self._check_for_radians()
        self._left_out = {key for report in self.reports for key in report.left_out}

    def as_galaxies(self, parts: Sequence[Rows], area_deg2: float | None) -> Galaxies:
        """Joins batches. An optional column that only some files have is NaN for the others."""
        parts = [self._final_columns(part) for part in parts]
        columns = {
            key: np.concatenate([p[key] if key in p else p["z"] * np.nan for p in parts])
            for key in dict.fromkeys(key for part in parts for key in part)
        }
        return Galaxies.sorted(columns.pop("z"), columns, area_deg2)

    def _final_columns(self, rows: Rows) -> Rows:
        """Removes the columns that were left out, and adds M = m − DM(z) − K(z) if need be."""
        rows = {key: values for key, values in rows.items() if key not in self._left_out}
        k = self.request.k_correction
        K = np.polyval(k[::-1], rows["z"]) if isinstance(k, tuple) else rows.pop("K(z)", None)
        if "abs_mag" not in rows and "mag" in rows and K is not None:
            modulus = Cosmology(self.request.Om0).distance_modulus(rows["z"])
            rows["abs_mag"] = rows["mag"] - modulus - K
        return rows

    def _check_for_radians(self) -> None:
        """All the files are judged together, because one tile of a survey may lie near (0°, 0°)."""
        unitless = [report for report in self.reports if report.too_large_for_radians]
        if not unitless or any(any(report.too_large_for_radians.values()) for report in unitless):
            return
        doubt = (
            "the positions have no unit, and all are small enough to be radians. Say which they "
            'are, with units = {ra = "rad", dec = "rad"} or units = {ra = "deg", dec = "deg"}.'
        )
        if {"ra", "dec"} & {*self.request.needs, *map(str.lower, self.request.where)}:
            raise InputError(f"{file_names(unitless)}: {doubt}")
        unitless[0].left_out |= {"ra": doubt, "dec": doubt}
