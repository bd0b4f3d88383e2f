"""Which cells of a cube have failed, as opposed to not having been computed yet."""

import json
import re
from typing import Any

import numpy as np
import xarray as xr

from sirenscale.diagnostics.text import label_text


def failed_cells(results: xr.Dataset) -> xr.Variable | None:
    """True at the labels of each failure that the store has recorded. None if there is none.

    `open_results` lists the failures in an attribute. A failure may name a whole task, of which
    some cells are finished, so only a cell that is marked here and is also NaN has failed.
    """
    failures = json.loads(results.attrs.get("failures", "[]"))
    if not failures:
        return None
    rank = results["rank"]
    texts = {
        name: np.array([label_text(label) for label in np.atleast_1d(coord.values).tolist()])
        for name, coord in rank.coords.items()
        if coord.ndim <= 1
    }
    failed = np.zeros(rank.shape, bool)
    for failure in failures:
        along = {dim: np.ones(size, bool) for dim, size in rank.sizes.items()}
        is_selected = True
        for name, labels in failure["labels"].items():
            if name in texts:
                matches = np.isin(texts[name], _label_texts(name, labels))
                if dims := rank.coords[name].dims:
                    along[dims[0]] &= matches
                else:
                    is_selected &= bool(matches.item())
        failed[np.ix_(*along.values())] |= is_selected
    return xr.Variable(rank.dims, failed)


def _label_texts(axis: str, labels: Any) -> list[str]:
    """A failure gives one label or a list of them, or realizations as in "0 to 99"."""
    if axis == "realization" and (span := re.fullmatch(r"(\d+) to (\d+)", str(labels))):
        labels = list(range(int(span[1]), int(span[2]) + 1))
    return [label_text(label) for label in (labels if isinstance(labels, list) else [labels])]
