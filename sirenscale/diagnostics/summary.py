"""The summary table: one row of bias, precision and calibration for each configuration."""

import pandas as pd
import xarray as xr

from sirenscale.diagnostics.assessment import estimates, to_frame
from sirenscale.diagnostics.cube import axes, finished, truth_is_fixed
from sirenscale.diagnostics.fair_sample import checked
from sirenscale.diagnostics.parameters import about
from sirenscale.diagnostics.pooling import Dims, Pooling
from sirenscale.diagnostics.verdicts import ALPHA

COLUMNS = (
    "n",
    "mean_rank",
    "bias",
    "bias_error",
    "width",
    "coverage_68",
    "coverage_90",
    "p_value",
    "verdict",
)


def summary(
    results: xr.Dataset, dim: Dims = "realization", alpha: float = ALPHA, *, parameter: str = "H0"
) -> pd.DataFrame:
    """A row for each configuration: its labels, then the main results of `bias` and `calibration`.

    More columns appear where they apply: `edge_pull` at a fixed true H0, and the numbers of cells
    that are left out because they `failed`, are `unfinished`, or lie `outside` the range of
    `reweight`.
    `dim` names what to pool besides the realizations: "los", "group" or any other axis.
    `parameter` names a fitted parameter to take in place of H0, such as "Om0".
    """
    results = about(results, parameter)
    pool = Pooling.of(results, dim)
    table = pool.table(estimates(finished(checked(results, pool, for_verdicts=True)), pool, alpha))
    frame = to_frame(table)
    extra = ["edge_pull"] if truth_is_fixed(results) else []
    extra += [
        name for name in ("failed", "unfinished", "outside") if name in frame and frame[name].any()
    ]
    return frame[[*axes(table["n"]), *COLUMNS, *extra]]
