"""Averages over realizations, and over whatever else the user pools.

Each pair of a line of sight and a realization is one independent draw. Along any other axis
cells share their true H0 and their random numbers, so pooling over such an axis adds no draws:
the cells of a draw are averaged first, and errors come from the scatter between draws.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from sirenscale.diagnostics.cube import required
from sirenscale.diagnostics.kernels import Columns, apply, described, unstack
from sirenscale.errors import InputError, suggest
from sirenscale.numerics.arrays import Floats, Ints

Dims = str | Sequence[str]


@dataclass(frozen=True)
class Pool:
    """Which cells of a cube make one row of a table."""

    shared: tuple[str, ...]  # pooled axes along which cells share their draw
    sky: str | None  # "los" joins all lines of sight, "group" those of each group
    groups: Ints | None  # with "group": the index of each line of sight's group
    dims: tuple[str, ...]  # those that are left, in the cube's order
    labels: xr.Dataset  # their coordinates

    @classmethod
    def of(cls, results: xr.Dataset, dim: Dims = "realization") -> "Pool":
        """Read the argument `dim`. Realizations are always pooled."""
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
        self, kernel: Callable[[Floats], Floats], cells: xr.Variable, **new: int
    ) -> xr.Variable:
        """Sums over each row. `kernel` takes (..., draw, cell) to sums along the `new` axis."""
        if "realization" not in cells.dims:
            cells = xr.Variable(("realization", *cells.dims), cells.data[None])

        def per_los(block: Floats) -> Floats:
            return kernel(block.reshape(*block.shape[: block.ndim - len(self.shared)], -1))

        return self.join_sky(apply(per_los, cells, over=[["realization", *self.shared]], new=new))

    def join_sky(self, sums: xr.Variable) -> xr.Variable:
        """Add up the `sums` of the lines of sight that share a row."""
        if self.groups is not None:
            kernel, count = partial(_sum_groups, groups=self.groups), int(self.groups.max()) + 1
            return apply(kernel, sums, over=[["los"]], new={"group": count}, dtype=sums.dtype)
        return sums.sum("los", skipna=False) if self.sky else sums

    def mean(self, cells: xr.Variable) -> list[xr.Variable]:
        """The mean over finished cells and its standard error; NaN where there are too few."""
        sums = self.total(_power_sums, cells, power=3)
        return unstack(apply(_mean_and_error, sums, over=[["power"]], new={"part": 2}), "part")

    def counts(self, cells: xr.Variable, results: xr.Dataset) -> Columns:
        """How many draws are in each row (`n`), and how many `cells` are left out, and why."""

        def count(missing: xr.Variable) -> list[xr.Variable]:
            return unstack(self.total(_draws_and_gaps, missing, part=2).astype(int), "part")

        missing = cells.isnull()
        n, unfinished = count(missing)
        reweighted = {}
        if "outside" in results:
            _, outside = count(missing & results["outside"].variable)
            unfinished = unfinished - outside
            reweighted["outside"] = described(
                outside, "cells whose true H0 is outside the prior, left out"
            )
        return {
            "n": described(n, "independent realizations"),
            "unfinished": described(unfinished, "unfinished cells, left out"),
        } | reweighted

    def table(self, columns: Columns) -> xr.Dataset:
        """`columns` with the rows' labels. The cube's dimensions come first, in its order."""
        ordered = {name: column.transpose(*self.dims, ...) for name, column in columns.items()}
        return self.labels.assign(ordered)


def _power_sums(cells: Floats) -> Floats:
    """Sums of the draws' zeroth, first and second powers: (..., draw, cell) → (..., 3)."""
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


def _draws_and_gaps(missing: Floats) -> Floats:
    """Counts the draws that have a cell, and the missing cells: (..., draw, cell) → (..., 2)."""
    draws = np.logical_not(missing.all(-1)).sum(-1)
    return np.stack([draws, missing.sum((-2, -1))], axis=-1)


def _sum_groups(values: Floats, groups: Ints) -> Floats:
    order = np.argsort(groups, kind="stable")
    starts = np.searchsorted(groups[order], np.arange(groups.max() + 1))
    return np.add.reduceat(values[..., order], starts, axis=-1)
