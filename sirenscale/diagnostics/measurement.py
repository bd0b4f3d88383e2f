"""The tables of a measurement from real events: H0 for each analysis, and facts of each event."""

import numpy as np
import pandas as pd
import xarray as xr

from sirenscale.diagnostics.cube import required, study_of
from sirenscale.diagnostics.verdicts import UNINFORMATIVE_WIDTH

ONLY_PRIOR, AT_EDGE = "only the prior", "at the prior's edge"
PULLED = "biased by the masses"
#: What each note on a posterior means.
NOTES = {
    ONLY_PRIOR: f"the posterior is more than {UNINFORMATIVE_WIDTH:.0%} as wide as the prior, so "
    "these events say next to nothing of H0.",
    AT_EDGE: "the interval reaches an end of the prior, so it depends on that end. Widen [H0]. If "
    "the posterior follows the edge, the analysis may lack hosts.",
    PULLED: "a map leaves out its event's masses, and for distant events that pulls H0 down. Here "
    "mass_pull is more than half the width. Use icarogw or gwcosmo, which take the masses, or "
    "add log_mass_correction to log_posterior.",
}
# An interval that ends within this share of the prior's range from an edge has reached that edge.
_EDGE = 0.002
# A shift of so many standard deviations lowers the coverage of a 68% interval to 62%.
_LARGE_PULL = 0.5


def analysis_table(measured: xr.Dataset) -> pd.DataFrame:
    """A row for each analysis, with the mode of H0, its shortest 68.3% interval and any note."""
    cells = measured[["mode", "low", "high", "median", "std", "mass_pull"]]
    dims = list(required(measured, "mode").dims)
    table = cells.to_dataframe(dims).reset_index() if dims else pd.DataFrame([cells.to_pandas()])
    low, high = measured["H0"].values[[0, -1]]
    is_wide = table["std"] > UNINFORMATIVE_WIDTH * (high - low) / np.sqrt(12)
    at_edge = np.minimum(table["low"] - low, high - table["high"]) < _EDGE * (high - low)
    # A posterior with a peak at each edge is wide too, but it is far from the prior.
    is_flat = measured["log_posterior"].max("H0").values.ravel() < np.log(2 / (high - low))
    is_pulled = table["mass_pull"].abs() > _LARGE_PULL * table["std"]
    flags = {
        ONLY_PRIOR: is_wide & is_flat,
        AT_EDGE: at_edge & ~(is_wide & is_flat),
        PULLED: is_pulled,
    }
    notes = ["; ".join(note for note in flags if flags[note][row]) for row in table.index]
    return table.rename(columns={"mode": "H0", "std": "width"}).assign(note=notes)


def event_table(measured: xr.Dataset) -> pd.DataFrame:
    """A row for each event. With several analyses, its share is given as the least and greatest."""
    share = required(measured, "catalog_share").values.reshape(measured.sizes["event"], -1)
    shares = {"catalog_share": share[:, 0]}
    if share.shape[1] > 1:
        shares = {"least_share": share.min(axis=1), "greatest_share": share.max(axis=1)}
    facts = {name: measured[name].values for name in ("event", "area_deg2", "n_galaxies")}
    host = np.where(measured["has_counterpart"], "known", "unknown")
    table = pd.DataFrame({**facts, **shares, "host": host})
    return table if "catalog" in study_of(measured) else table[["event", "area_deg2", "host"]]
