"""All estimates of a cube side by side: what the printed table and the report are made of."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import or_

import numpy as np
import pandas as pd
import xarray as xr

from sirenscale.diagnostics import ranks
from sirenscale.diagnostics.cube import axes, finished, truth_is_fixed
from sirenscale.diagnostics.kernels import Columns, unstack
from sirenscale.diagnostics.moments import beyond_prior, bias_columns
from sirenscale.diagnostics.pooling import Pool
from sirenscale.diagnostics.verdicts import ALPHA, CALIBRATED, FAULTS, NO_VERDICT


def estimates(cells: xr.Dataset, pool: Pool, alpha: float = ALPHA) -> Columns:
    """Bias, calibration and central coverage, all over the same `finished` cells."""
    coverage, _ = ranks.covered(ranks.central_level(cells), np.array([0.68, 0.9]), pool)
    coverage_68, coverage_90 = unstack(coverage, "level")
    return (
        bias_columns(cells, pool)
        | ranks.mean_rank_columns(cells, pool)
        | ranks.verdict_columns(cells, pool, alpha)
        | {"coverage_68": coverage_68, "coverage_90": coverage_90}
        | pool.counts(cells["rank"].variable, cells)
    )


def to_frame(table: xr.Dataset) -> pd.DataFrame:
    """Computes a table. A row per configuration: its labels, then the variables."""
    labels, table = axes(table["n"]), table.compute()
    # Scalar labels become columns too. With no label at all, pandas still needs an index.
    table = table.expand_dims([name for name in labels if name not in table.dims] or "row")
    frame = table.to_dataframe([name for name in ("row", *labels) if name in table.dims])
    return frame.reset_index()[[*labels, *table.data_vars]]


def _faults(columns: Columns, fixed: bool) -> Columns:
    """Which rows are `faulty`, and, where there are verdicts, which have each of `FAULTS`."""
    if fixed:
        return {"faulty": beyond_prior(columns)}
    kinds = {fault: columns["verdict"] == fault for fault in FAULTS}
    return {"faulty": reduce(or_, kinds.values())} | kinds


@dataclass(frozen=True)
class Survey:
    """A cube pooled by group, with the faults of its single lines of sight counted.

    Besides labels and `estimates`, each of the `rows` says whether it is `faulty`, how many
    `lines` of sight it pools, how many of these are `flagged` as faulty by themselves, and, unless
    the true H0 is `fixed`, how many have each of `FAULTS`.
    """

    rows: pd.DataFrame
    labels: list[str]
    fixed: bool

    @classmethod
    def of(cls, results: xr.Dataset) -> "Survey":
        """Without the coordinate `group`, each line of sight keeps its own rows."""
        cells, fixed = finished(results), truth_is_fixed(results)
        by_group = "group" in results.coords and "los" in results.dims
        pool = Pool.of(results, "group" if by_group else "realization")
        columns = estimates(cells, pool)
        judge = bias_columns if fixed else ranks.verdict_columns
        singles = _faults(judge(cells, Pool.of(results)) if by_group else columns, fixed)
        flagged = singles.pop("faulty")
        singles |= {"flagged": flagged, "lines": xr.ones_like(flagged)}
        counts = {name: pool.join_sky(found.astype(int)) for name, found in singles.items()}
        table = pool.table(columns | counts | {"faulty": _faults(columns, fixed)["faulty"]})
        return cls(to_frame(table), axes(table["n"]), fixed)

    @property
    def pooled(self) -> bool:
        """Whether any row holds several lines of sight."""
        return bool(self.rows["lines"].max() > 1)

    @cached_property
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
        """The labels whose rows are all calibrated with nothing flagged, unless all rows are."""
        good = (self.rows["verdict"] == CALIBRATED) & (self.rows["flagged"] == 0)
        if good.all():
            return []
        return [
            (name, label)
            for name in self.varying
            for label, always in good.groupby(self.rows[name], sort=False).all().items()
            if always
        ]

    def tally(self) -> str:
        """Such as "30 calibrated, 6 biased low"."""
        counts = Counter(self.rows["verdict"])
        names = {name: name for name in (CALIBRATED, *FAULTS)} | {NO_VERDICT: "with no verdict"}
        return ", ".join(f"{counts[key]:,} {name}" for key, name in names.items() if counts[key])
