"""The reference analysis, from which the shifts of other analyses are measured."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from operator import and_
from typing import Any

import numpy as np
import xarray as xr

from sirenscale.diagnostics.cube import required, study_of
from sirenscale.diagnostics.lazy_arrays import apply
from sirenscale.diagnostics.text import label_text, settings_text
from sirenscale.errors import InputError, suggest
from sirenscale.physics.assumptions import ANALYSIS, FOLLOW


@dataclass(frozen=True)
class Reference:
    """One label along each of some `axes`. Every cell is compared with the cell at these labels."""

    axes: tuple[str, ...]
    #: True at the reference. Where the truth varies, the reference moves along with it.
    mask: xr.Variable
    #: What to call it in a sentence.
    name: str

    @classmethod
    def of(cls, results: xr.Dataset, labels: Mapping[str, Any] | None = None) -> "Reference":
        """The reference with these `labels`.

        By default it is the variant "baseline", or else the analysis that equals the truth.
        """
        dims = [str(dim) for dim in required(results, "rank").dims]
        if labels is None and "variant" in dims:
            labels = {"variant": "baseline"}
        if labels is None:
            masks, name = _true_analysis(results), "the analysis that follows the truth"
        elif not isinstance(labels, Mapping) or not labels:
            raise InputError('reference should give labels by axis, as in {"f_rate": "fiducial"}.')
        else:
            known = [dim for dim in dims if dim not in ("los", "realization")]
            masks = {axis: _chosen(results, axis, label, known) for axis, label in labels.items()}
            name = settings_text(labels.items()).replace("variant = baseline", "the baseline")
        return cls(tuple(masks), reduce(and_, masks.values()), name)

    def pick(self, cells: xr.Variable) -> xr.Variable:
        """The reference's values of `cells`, without the dimensions `axes`."""
        only = apply(
            lambda values, mask: np.where(mask, values, 0), cells, self.mask, dtype=cells.dtype
        )
        picked: xr.Variable = only.sum(self.axes, skipna=False)
        return picked


def _texts(results: xr.Dataset, axis: str) -> xr.Variable:
    """The labels of an axis as text. One that mixes numbers and words holds its numbers so too."""
    coord = results[axis]
    texts = [label_text(label) for label in np.ravel(coord.values).tolist()]
    return xr.Variable(coord.dims, np.reshape(texts, coord.shape))


def _chosen(results: xr.Dataset, axis: str, label: object, known: list[str]) -> xr.Variable:
    """Where a `label` that the user chose stands along its `axis`."""
    if axis not in known:
        raise InputError(f"A reference cannot be chosen along {axis!r}. {suggest(axis, known)}")
    texts = _texts(results, axis)
    mask: xr.Variable = texts == label_text(label)
    if mask.values.sum() != 1:
        hint = suggest(label_text(label), texts.values.tolist())
        raise InputError(f"The reference needs exactly one {axis} = {label_text(label)}. {hint}")
    return mask


def _true_analysis(results: xr.Dataset) -> dict[str, xr.Variable]:
    """For each axis along which the analysis varies, where it agrees with the truth."""
    study = study_of(results)
    masks = {}
    for axis, size in results["rank"].sizes.items():
        key = str(axis).removeprefix("assumed_")
        is_assumed = axis != key or (key in ANALYSIS and key not in study.get("events", {}))
        if size > 1 and is_assumed:
            texts = _texts(results, str(axis))
            mask = texts == FOLLOW
            if not mask.any():
                mask = texts == _true_label(results, study, key)
            if not mask.any([axis]).all():
                raise InputError(
                    f"No label of {axis} is known to equal the truth. Choose the reference, as in "
                    f'reference={{"{axis}": "{texts.values[0]}"}} or --reference {axis}=LABEL.'
                )
            masks[str(axis)] = mask
    if not masks:
        raise InputError(
            "A shift compares analyses, and these results hold only one. Give a key of [analysis] "
            "a list of values, and keep them all in the selection."
        )
    return masks


def _true_label(results: xr.Dataset, study: dict[str, Any], key: str) -> Any:
    """The truth's label for a key of the analysis. A key that it lacks is right at its default."""
    for table, axis in (("truth", f"true_{key}"), ("events", key)):
        if key in study.get(table, {}):
            if axis in results.coords:
                return _texts(results, axis)
            return label_text(study[table][key])
    return label_text(ANALYSIS[key].default)
