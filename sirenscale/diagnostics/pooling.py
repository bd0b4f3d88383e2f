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

from sirenscale.diagnostics.cube import apply, described, variable
from sirenscale.errors import InputError, suggest
from sirenscale.physics.arrays import Floats, Ints

Dims = str | Sequence[str]


def moment_sums(cells: Floats) -> Floats:
    """Sums of the draws' zeroth, first and second powers: (..., draw, cell) → (..., 3)."""
    there = ~np.isnan(cells)
    values = np.where(there, cells, np.float64(0))
    if cells.shape[-1] > 1:
        values = values.sum(-1, keepdims=True) / np.maximum(there.sum(-1, keepdims=True), 1)
        there = there.max(-1, keepdims=True)
    values = values[..., 0]
    return np.stack([there[..., 0].sum(-1), values.sum(-1), np.vecdot(values, values)], axis=-1)


def _sum_groups(values: Floats, codes: Ints) -> Floats:
    order = np.argsort(codes, kind="stable")
    starts = np.searchsorted(codes[order], np.arange(codes.max() + 1))
    return np.add.reduceat(values[..., order], starts, axis=-1)


@dataclass(frozen=True)
class Pool:
    """Which cells of a cube make one row of a diagnostic."""

    shared: tuple[str, ...]  # pooled axes along which cells are correlated
    sky: str | None  # "los" pools all lines of sight, "group" those of each group

    @classmethod
    def of(cls, results: xr.Dataset, dim: Dims) -> "Pool":
        """Read the argument `dim`. Realizations are always pooled."""
        rank = variable(results, "rank")
        names = [dim] if isinstance(dim, str) else list(dim)
        known = list(dict.fromkeys(map(str, ["realization", *rank.dims, *rank.coords])))
        for name in names:
            if name not in known:
                raise InputError(f"Cannot pool over {name!r}. {suggest(str(name), known)}")
        shared = [str(d) for d in rank.dims if d in names and d not in ("realization", "los")]
        sky = next((name for name in ("los", "group") if name in names), None)
        return cls(tuple(shared), sky)

    def total(
        self, kernel: Callable[[Floats], Floats], cells: xr.DataArray, **new: int
    ) -> xr.DataArray:
        """Add up over the pool what `kernel` makes of (..., draw, cell) along a `new` dimension."""
        if "realization" not in cells.dims:
            cells = cells.expand_dims("realization")
        core = ["realization", *self.shared]

        def per_los(block: Floats) -> Floats:
            return kernel(block.reshape(*block.shape[: block.ndim - len(self.shared)], -1))

        return self._join_sky(apply(per_los, cells, over=[core], new=new))

    def _join_sky(self, sums: xr.DataArray) -> xr.DataArray:
        if self.sky is None:
            return sums
        if "los" not in sums.dims:
            return sums.drop_vars(["los", "group"] if self.sky == "los" else "los", errors="ignore")
        if self.sky == "los":
            return sums.sum("los", skipna=False)
        codes, names = pd.factorize(sums["group"].values)
        groups = apply(
            partial(_sum_groups, codes=codes),
            sums.drop_vars("group"),
            over=[["los"]],
            new={"group": len(names)},
        )
        coord = ("group", names, {"long_name": "group of lines of sight"})
        return groups.assign_coords(group=coord).transpose("group", ...)

    def mean(self, cells: xr.DataArray) -> tuple[xr.DataArray, xr.DataArray]:
        """The mean over finished cells and its standard error; NaN where there are too few."""

        def estimate(sums: Floats) -> Floats:
            n, total, squares = np.moveaxis(sums, -1, 0)
            with np.errstate(invalid="ignore", divide="ignore"):
                variance = np.maximum(squares - total**2 / n, 0) / np.where(n > 1, n - 1, np.nan)
                return np.stack([total / n, np.sqrt(variance / n)], axis=-1)

        sums = self.total(moment_sums, cells, moment=3)
        both = apply(estimate, sums, over=[["moment"]], new={"part": 2})
        return both.isel(part=0), both.isel(part=1)

    def counts(self, cells: xr.DataArray, results: xr.Dataset) -> dict[str, xr.DataArray]:
        """How many draws are in each row (`n`), and how many cells are left out, and why."""

        def count(missing: Floats) -> Floats:
            draws = np.logical_not(missing.all(-1)).sum(-1)
            return np.stack([draws, missing.sum((-2, -1))], axis=-1)

        missing = cells.isnull()
        sums = self.total(count, missing, count=2).astype(int)
        counts = {
            "n": described(sums.isel(count=0), "independent realizations"),
            "unfinished": described(sums.isel(count=1), "unfinished cells, left out"),
        }
        if "outside" in results:
            outside = self.total(count, missing & results["outside"], count=2).isel(count=1)
            counts["outside"] = described(
                outside.astype(int), "cells whose true H0 is outside the prior, left out"
            )
            counts["unfinished"] = described(
                counts["unfinished"] - counts["outside"], "unfinished cells, left out"
            )
        return counts
