"""Averages over realizations, and over whatever else the user pools.

Each pair of a line of sight and a realization is one independent *draw*. Along any other axis,
cells share their true H0 and their random numbers, so pooling over such an axis adds no draws.
The cells of a draw are therefore averaged first, and errors come from the scatter between draws.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from sirenscale.diagnostics.cube import outside_prior, required
from sirenscale.diagnostics.failures import failed_cells
from sirenscale.diagnostics.lazy_arrays import TableColumns, apply, described, unstack
from sirenscale.errors import InputError, suggest
from sirenscale.numerics.arrays import Floats, Ints

Dims = str | Sequence[str]


@dataclass(frozen=True)
class Pooling:
    """Says which cells of a cube are averaged into one row of a table."""

    #: The pooled axes along which cells belong to the same draw.
    shared: tuple[str, ...]
    #: "los" pools all lines of sight, "group" those of each group, and None keeps them apart.
    sky: str | None
    #: With "group", the index of each line of sight's group.
    groups: Ints | None
    #: The dimensions that the table keeps, in the cube's order, and their coordinates.
    dims: tuple[str, ...]
    labels: xr.Dataset

    @classmethod
    def of(cls, results: xr.Dataset, dim: Dims = "realization") -> "Pooling":
        """The pooling that a user asks for with `dim`. Realizations are always pooled."""
        rank = required(results, "rank")
        names = [dim] if isinstance(dim, str) else list(dim)
        known = list(dict.fromkeys(map(str, ["realization", *rank.dims, *rank.coords])))
        for name in names:
            if name not in known:
                raise InputError(f"Cannot pool over {name!r}. {suggest(str(name), known)}")
        dims = [str(name) for name in rank.dims if name != "realization"]
        shared = [name for name in dims if name in names and name != "los"]
        sky = "los" if "los" in names else "group" if "group" in names else None

        pooled = ["realization", *shared]
        pooled += {"los": ["los", "group"], "group": ["los"], None: []}[sky]
        dims = [name for name in dims if name not in pooled]
        labels = rank.coords.to_dataset().drop_dims(pooled, errors="ignore")
        labels = labels.drop_vars(pooled, errors="ignore")  # those that a selection left as scalars

        sky, groups = sky if "los" in rank.dims else None, None
        if sky == "group":
            groups, found = pd.factorize(rank["group"].values)
            coord = ("group", found, {"long_name": "group of lines of sight"})
            dims, labels = ["group", *dims], labels.assign_coords(group=coord)
        return cls(tuple(shared), sky, groups, tuple(dims), labels)

    def total(
        self, add_up: Callable[[Floats], Floats], cells: xr.Variable, **new: int
    ) -> xr.Variable:
        """Sums over the cells of each row of the table.

        `add_up` does the summing for one line of sight. It takes an array (..., draw, cell), and
        returns several sums along a last axis, whose name and size `new` gives.
        """
        if "realization" not in cells.dims:
            cells = xr.Variable(("realization", *cells.dims), cells.data[None])

        def per_los(block: Floats) -> Floats:
            return add_up(block.reshape(*block.shape[: block.ndim - len(self.shared)], -1))

        return self.join_sky(apply(per_los, cells, over=[["realization", *self.shared]], new=new))

    def join_sky(self, sums: xr.Variable) -> xr.Variable:
        """Adds up the `sums` of the lines of sight that share a row."""
        if self.groups is not None:
            add_up, count = partial(_sum_groups, groups=self.groups), int(self.groups.max()) + 1
            return apply(add_up, sums, over=[["los"]], new={"group": count}, dtype=sums.dtype)
        return sums.sum("los", skipna=False) if self.sky else sums

    def mean(self, cells: xr.Variable) -> list[xr.Variable]:
        """The mean over the finished cells, and its standard error. Too few cells give NaN."""
        sums = self.total(_power_sums, cells, power=3)
        return unstack(apply(_mean_and_error, sums, over=[["power"]], new={"part": 2}), "part")

    def for_each_los(self, rows: xr.Variable) -> xr.Variable:
        """Gives each line of sight the value of its group, so that `rows` combine with cells."""
        return rows if self.groups is None else rows.isel(group=xr.Variable("los", self.groups))

    def counts(self, cells: xr.Variable, results: xr.Dataset) -> TableColumns:
        """The number of draws `n` in each row, and the numbers of `cells` that are left out."""
        return {"n": self.draws(cells)} | self.left_out(cells, results, failed_cells(results))

    def draws(self, cells: xr.Variable) -> xr.Variable:
        """The number of draws in each row that have any of `cells`."""
        n = self._count(lambda there: there.any(-1).sum(-1), cells.notnull())
        return described(n, "independent realizations")

    def left_out(
        self, cells: xr.Variable, results: xr.Dataset, failed: xr.Variable | None
    ) -> TableColumns:
        """Counts each missing cell once: as `outside`, or else as `failed`, or as `unfinished`."""
        reasons = {}
        if "outside" in results:
            reasons["outside"] = outside_prior(results), "cells whose true H0 is outside the prior"
        if failed is not None:
            reasons["failed"] = failed, "cells whose analysis failed"
        reasons["unfinished"] = xr.Variable((), True), "unfinished cells"
        unexplained, counts = cells.isnull(), {}
        if "unfitted" in results:
            unexplained = unexplained & ~results["unfitted"].variable
        for name, (applies, meaning) in reasons.items():
            number = self._count(lambda own: own.sum((-2, -1)), unexplained & applies)
            counts[name] = described(number, f"{meaning}, left out")
            unexplained = unexplained & ~applies
        return counts

    def _count(self, count: Callable[[Floats], Floats], flags: xr.Variable) -> xr.Variable:
        """Like `total`, for a function that returns one whole number."""
        sums = self.total(lambda block: count(block)[..., None], flags, part=1)
        return sums.isel(part=0).astype(int)

    def table(self, columns: TableColumns) -> xr.Dataset:
        """Labels the rows of `columns`. The cube's dimensions come first, in its order."""
        ordered = {name: column.transpose(*self.dims, ...) for name, column in columns.items()}
        return self.labels.assign(ordered)


def _power_sums(cells: Floats) -> Floats:
    """The number of draws, their sum and their sum of squares: (..., draw, cell) → (..., 3)."""
    there = ~np.isnan(cells)
    values = cells.astype(float)
    values[~there] = 0
    if cells.shape[-1] > 1:
        values = values.sum(-1, keepdims=True) / np.maximum(there.sum(-1, keepdims=True), 1)
        there = there.max(-1, keepdims=True)
    values = values[..., 0]
    return np.stack([there[..., 0].sum(-1), values.sum(-1), np.vecdot(values, values)], axis=-1)


def _mean_and_error(sums: Floats) -> Floats:
    n, total, squares = np.moveaxis(sums, -1, 0)
    with np.errstate(invalid="ignore", divide="ignore"):
        variance = np.maximum(squares - total**2 / n, 0) / np.where(n > 1, n - 1, np.nan)
        return np.stack([total / n, np.sqrt(variance / n)], axis=-1)


def _sum_groups(values: Floats, groups: Ints) -> Floats:
    order = np.argsort(groups, kind="stable")
    starts = np.searchsorted(groups[order], np.arange(groups.max() + 1))
    return np.add.reduceat(values[..., order], starts, axis=-1)
