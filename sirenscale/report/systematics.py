"""The budget of systematics, in sentences."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd
import xarray as xr

from sirenscale.diagnostics.assessment import Assessment
from sirenscale.diagnostics.budget import budget
from sirenscale.diagnostics.parameters import subject
from sirenscale.diagnostics.reference import Reference
from sirenscale.diagnostics.shifts import Pairs
from sirenscale.diagnostics.text import counted, label_text, settings_text
from sirenscale.errors import InputError
from sirenscale.report.wording import place, sentence, with_error


@dataclass(frozen=True)
class Systematics:
    """The shifts of a cube's analyses from its default reference, pooled as its assessment is."""

    results: xr.Dataset
    reference: Reference
    #: What the table pools, as `dim`.
    dim: str
    #: The rows of `budget`, with the largest shift first.
    rows: pd.DataFrame
    #: The axes, other than n_gw and those of the reference, that tell these rows apart.
    places: list[str]

    @classmethod
    def of(cls, results: xr.Dataset, assessment: Assessment) -> "Systematics | None":
        """None if the cube has no reference, or no finished analysis to compare with it."""
        if "n_gw" not in results.coords:
            return None
        try:
            reference = Reference.of(results)
        except InputError:
            return None
        dim = "group" if "group" in assessment.labels else "realization"
        rows = budget(results, dim=dim).dropna(subset="shift_sigma")
        places = [name for name in assessment.varying if name not in (*reference.axes, "n_gw")]
        return None if rows.empty else cls(results, reference, dim, rows, places)

    def ranking(self) -> list[tuple[str, str]]:
        """The name of each analysis and a description of its worst case, with the largest first."""
        ranked, units = [], subject(self.results).after_number
        for _, rows in self.rows.groupby(list(self.reference.axes), sort=False):
            row = rows.iloc[0]
            labels = {axis: row[axis] for axis in self.reference.axes}
            name = (
                label_text(row["variant"])
                if list(labels) == ["variant"]
                else settings_text(labels.items())
            )
            text = (
                f"{with_error(row['shift'], row['shift_error'])}{units}, "
                f"or {row['shift_sigma']:+z.2f} widths {place(self.results, row, self.places)}"
            )
            changes = "Its sign can change with the true H0." * bool(rows["changes_sign"].any())
            ranked.append((name, f"{text.rstrip()}. {_limit(row)} {changes}".rstrip()))
        return ranked

    def sign_change(self, labels: Mapping[str, object]) -> str:
        """How the shift changes sign across the prior, in the worst row with `labels` that does."""
        rows = self.rows[self.rows["changes_sign"]]
        for name, label in labels.items():
            rows = rows[rows[name] == label]
        if rows.empty:
            return ""
        row = rows.iloc[0]
        pairs = Pairs.of(self.at_place_of(row), None, self.dim).across_prior()
        cell = {
            axis: row[axis] for axis in (*self.reference.axes, "n_gw") if axis in self.results.dims
        }
        shift = pairs.table()["shift"].sel(cell).squeeze().to_series()
        units, form = subject(self.results).after_number, "+.1f" if shift.max() > 0.5 else "+.2g"
        first, last = sorted([shift.idxmin(), shift.idxmax()])
        return sentence(
            place(self.results, row, [*self.places, "n_gw"]),
            f"its shift from {self.reference.name} changes sign across the prior: it is",
            f"{shift[first]:{form}}{units} near H0 = {first:.4g}, and {shift[last]:{form}} near",
            f"{last:.4g}. The mean over the prior hides this.",
        )

    def at_place_of(self, row: pd.Series) -> xr.Dataset:
        """The part of the cube that has the labels of `row` along all `places`."""
        labels = {name: row[name] for name in self.places}
        results = self.results
        if "group" in labels:
            results = results.isel(los=results["group"].values == labels.pop("group"))
        return results.sel(labels)


def _limit(row: pd.Series) -> str:
    """From how many events on the shift of a row of the budget matters."""
    if row["n_gw_bound"].startswith("<"):
        return (
            f"It is past half a width already with {counted(int(row['n_gw_bound'][2:]), 'event')}."
        )
    if row["n_gw_bound"].startswith(">"):
        return "It stays below half a width."
    if pd.isna(row["n_gw_limit"]):
        return ""
    return f"It reaches half a width at about {float(f'{row.n_gw_limit:.2g}'):,.0f} events."
