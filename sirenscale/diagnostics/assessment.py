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
from sirenscale.diagnostics.fair_sample import checked
from sirenscale.diagnostics.lazy_arrays import TableColumns, unstack
from sirenscale.diagnostics.moments import beyond_prior, bias_columns
from sirenscale.diagnostics.pooling import Pooling
from sirenscale.diagnostics.text import counted
from sirenscale.diagnostics.verdicts import ALPHA, CALIBRATED, FAULTS, NO_VERDICT, UNINFORMATIVE

SIGN_DISAGREES = (
    "Where a verdict and the sign of the bias disagree, most realizations are off to the verdict's "
    "side, and fewer are off to the other side by more."
)


def estimates(cells: xr.Dataset, pool: Pooling, alpha: float = ALPHA) -> TableColumns:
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
    """Computes a table. Each configuration gets a row, with its labels and then its values."""
    labels, table = axes(table["n"]), table.compute()
    # Scalar labels become columns too. With no label at all, pandas still needs an index.
    table = table.expand_dims([name for name in labels if name not in table.dims] or "row")
    frame = table.to_dataframe([name for name in ("row", *labels) if name in table.dims])
    return frame.reset_index()[[*labels, *table.data_vars]]


def _faults(columns: TableColumns, fixed: bool) -> TableColumns:
    """Which rows are `faulty`. Unless the true H0 is `fixed`, also which have each of `FAULTS`."""
    if fixed:
        return {"faulty": beyond_prior(columns)}
    kinds = {fault: columns["verdict"] == fault for fault in FAULTS}
    return {"faulty": reduce(or_, kinds.values())} | kinds


@dataclass(frozen=True)
class Assessment:
    """The table of a cube, pooled by group, with a count of its faulty single lines of sight.

    Besides its labels and its `estimates`, each of the `rows` has these columns:

    - `faulty`: whether the row itself has a fault.
    - `n_los`: how many lines of sight it pools.
    - `flagged`: how many of these have a fault when they are taken alone.
    - One for each of `FAULTS`, which counts these by verdict, unless the true H0 is `fixed`.
    """

    rows: pd.DataFrame
    labels: list[str]
    fixed: bool

    @classmethod
    def of(cls, results: xr.Dataset) -> "Assessment":
        """Without the coordinate `group`, each line of sight keeps its own rows."""
        fixed = truth_is_fixed(results)
        by_group = "group" in results.coords and "los" in results.dims
        pool = Pooling.of(results, "group" if by_group else "realization")
        cells = finished(checked(results, pool, for_verdicts=True))
        columns = estimates(cells, pool)
        judge = bias_columns if fixed else ranks.verdict_columns
        singles = _faults(judge(cells, Pooling.of(results)) if by_group else columns, fixed)
        flagged = singles.pop("faulty")
        singles |= {"flagged": flagged, "n_los": xr.ones_like(flagged)}
        counts = {name: pool.join_sky(found.astype(int)) for name, found in singles.items()}
        table = pool.table(columns | counts | {"faulty": _faults(columns, fixed)["faulty"]})
        rows = to_frame(table)
        # A group of one line of sight has one verdict: that which it gets in this table.
        rows["flagged"] = rows["flagged"].where(rows["n_los"] > 1, rows["faulty"].astype(int))
        return cls(rows, axes(table["n"]), fixed)

    @property
    def pooled(self) -> bool:
        """Whether any row holds several lines of sight."""
        return bool(self.rows["n_los"].max() > 1)

    @cached_property
    def varying(self) -> list[str]:
        """The labels that tell rows apart."""
        return [name for name in self.labels if self.rows[name].nunique() > 1]

    def worst_first(self) -> pd.DataFrame:
        """The rows, with the faulty ones first, then those with a flagged line of sight.

        Within each kind they go by the PP curve's distance from the diagonal, or at a fixed true
        H0 by the part of the bias that the prior does not explain.
        """
        rows = self.rows
        size = (rows["bias"] - rows["edge_pull"]).abs() if self.fixed else rows["distance"]
        return rows.iloc[np.lexsort([-size, rows["flagged"] == 0, ~rows["faulty"]])]

    def worst_per_series(self) -> pd.DataFrame:
        """Like `worst_first`, but of the rows that differ only in `n_gw` it keeps one.

        That is the one with the worst fault. If none has a fault, it is the one with most events.
        """
        rows = self.worst_first()
        if "n_gw" not in self.varying or len(self.labels) == 1:
            return rows
        passed = ~rows["faulty"] & (rows["flagged"] == 0)
        rest = rows[passed].sort_values("n_gw", ascending=False, kind="stable")
        others = [name for name in self.labels if name != "n_gw"]
        return pd.concat([rows[~passed], rest]).drop_duplicates(others)

    def sound(self) -> list[tuple[str, object]]:
        """The labels, such as ("f_rate", "fiducial"), whose rows are all calibrated and unflagged.

        The list is empty if that holds for the whole table, since no label then stands out.
        """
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
        """The number of rows with each verdict, such as "30 calibrated, 6 biased low"."""
        counts = Counter(self.rows["verdict"])
        names = {name: name for name in (CALIBRATED, UNINFORMATIVE, *FAULTS)} | {
            NO_VERDICT: "with no verdict"
        }
        return ", ".join(f"{counts[key]:,} {name}" for key, name in names.items() if counts[key])


def sign_disagrees(rows: pd.DataFrame) -> pd.Series:
    """Which rows are "biased high" with a negative bias, or "biased low" with a positive one."""
    return rows["verdict"].map({"biased low": -1, "biased high": 1}) * rows["bias"] < 0


def notices(rows: pd.DataFrame) -> list[str]:
    """What a reader of these `rows` must know: which cells are left out, and what may mislead."""
    wordings = {
        "failed": "Failed and left out: {}. `sirenscale status STORE` says why.",
        "unfinished": "Unfinished and left out: {}.",
        "outside": "Left out because the true H0 is outside the reweighted prior: {}.",
    }
    found = [
        wording.format(counted(rows[name].sum(), "posterior"))
        for name, wording in wordings.items()
        if name in rows and rows[name].any()
    ]
    if "changes_sign" in rows and rows["changes_sign"].any():
        found.append(
            "A shift that changes sign across the prior is larger than its mean shows. "
            "Take it near one true H0, as with --near 70."
        )
    if "verdict" not in rows:
        return found
    if sign_disagrees(rows).any():
        found.append(SIGN_DISAGREES)
    if (rows["verdict"] == UNINFORMATIVE).any():
        found.append(
            "uninformative: the posteriors are nearly as wide as the prior, so no fault could show."
        )
    return found
