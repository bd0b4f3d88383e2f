"""All estimates of a cube side by side: what the printed table and the report are made of."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from sirenscale.diagnostics.cube import axes, finished, truth_is_fixed
from sirenscale.diagnostics.moments import beyond_prior, bias
from sirenscale.diagnostics.pooling import Dims
from sirenscale.diagnostics.ranks import calibration, coverage
from sirenscale.diagnostics.verdicts import ALPHA, CALIBRATED, FAULTS, NO_VERDICT


def estimates(results: xr.Dataset, dim: Dims, alpha: float = ALPHA) -> xr.Dataset:
    """Bias, calibration and central coverage over the same cells, computed in one pass."""
    cells = finished(results)
    held = coverage(cells, [0.68, 0.9], dim)["coverage"]
    table = bias(cells, dim).assign(calibration(cells, dim, alpha).data_vars)
    return table.assign(
        coverage_68=held.isel(level=0, drop=True), coverage_90=held.isel(level=1, drop=True)
    ).compute()


def to_frame(table: xr.Dataset) -> pd.DataFrame:
    """A row per configuration: its labels, then the variables."""
    labels = axes(table["n"])
    table = table.expand_dims([name for name in labels if name not in table.dims] or "row")
    frame = table.to_dataframe([name for name in ("row", *labels) if name in table.dims])
    return frame.reset_index()[[*labels, *table.data_vars]]


@dataclass(frozen=True)
class Survey:
    """A cube pooled by group, with the verdicts of its single lines of sight counted."""

    # `estimates`, whether the row is `faulty`, and how many of its `lines` of sight are `flagged`
    rows: pd.DataFrame
    labels: list[str]
    fixed: bool

    @classmethod
    def of(cls, results: xr.Dataset) -> "Survey":
        by_group = "group" in results.coords and "los" in results.dims
        table = estimates(results, "group" if by_group else "realization")
        fixed, singles = truth_is_fixed(results), table
        if by_group:
            singles = (bias(results) if fixed else calibration(finished(results))).compute()

        def failed(rows: xr.Dataset) -> xr.DataArray:
            return beyond_prior(rows) if fixed else rows["verdict"].isin(FAULTS)

        codes = pd.factorize(results["group"].values)[0] if by_group else None

        def count(chosen: xr.DataArray) -> xr.Variable:
            if codes is None:
                return chosen.variable.astype(int)
            chosen = chosen.transpose("los", ...)
            counts = np.zeros((codes.max() + 1, *chosen.shape[1:]), dtype=int)
            np.add.at(counts, codes, chosen.values.astype(int))
            return xr.Variable(("group", *chosen.dims[1:]), counts)

        flagged = failed(singles)
        found = {"flagged": count(flagged), "lines": count(flagged | True)}
        if not fixed:
            found |= {fault: count(singles["verdict"] == fault) for fault in FAULTS}
        table = table.assign(found).assign(faulty=failed(table))
        return cls(to_frame(table), axes(table["n"]), fixed)

    @property
    def varying(self) -> list[str]:
        """The labels that tell rows apart."""
        return [name for name in self.labels if self.rows[name].nunique() > 1]

    def worst_first(self) -> pd.DataFrame:
        """Faults by the size of their PP curve's departure; at a fixed true H0, by excess bias."""
        rows = self.rows
        size = (rows["bias"] - rows["edge_pull"]).abs() if self.fixed else rows["distance"]
        return rows.iloc[np.lexsort([-size, rows["flagged"] == 0, ~rows["faulty"]])]

    def worst_per_series(self) -> pd.DataFrame:
        """One of the rows that differ in `n_gw` alone: the worst fault, or else the most events."""
        rows = self.worst_first()
        if "n_gw" not in self.varying or len(self.labels) == 1:
            return rows
        passed = ~rows["faulty"] & (rows["flagged"] == 0)
        rest = rows[passed].sort_values("n_gw", ascending=False, kind="stable")
        others = [name for name in self.labels if name != "n_gw"]
        return pd.concat([rows[~passed], rest]).drop_duplicates(others)

    def sound(self) -> list[tuple[str, object]]:
        """The labels with which every row is calibrated and no line of sight is flagged."""
        good = (self.rows["verdict"] == CALIBRATED) & (self.rows["flagged"] == 0)
        return [
            (name, label)
            for name in self.varying
            for label, always in good.groupby(self.rows[name], sort=False).all().items()
            if always and not good.all()
        ]

    def tally(self) -> str:
        """Such as "30 calibrated, 6 biased low"."""
        counts = Counter(self.rows["verdict"])
        names = {name: name for name in (CALIBRATED, *FAULTS)} | {NO_VERDICT: "with no verdict"}
        return ", ".join(f"{counts[key]:,} {name}" for key, name in names.items() if counts[key])
