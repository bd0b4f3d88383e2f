"""Sums of exponentials, in logarithms."""

import numpy as np
from numpy.typing import NDArray

from sirenscale.numerics.arrays import AnyFloats, Floats


def log_sum(log_kernel: Floats, weight: Floats) -> Floats:
    """ln Σ weight × exp(log_kernel), from (point, term) and (row, term) to (row, point).

    All terms are positive and scaled by the largest, so even a tiny sum keeps its digits.
    """
    scale = weight.max(axis=0)
    if not scale.any():
        return np.full((len(weight), len(log_kernel)), -np.inf)
    with np.errstate(divide="ignore"):
        terms = log_kernel + np.log(scale)
    top = terms.max(axis=1, keepdims=True)
    terms -= top
    if len(weight) == 1:
        total = small_exp(terms) @ np.ones(len(scale), np.float32)
        return np.asarray(np.log(total, dtype=float) + top.T)
    np.exp(np.maximum(terms, -300, out=terms), out=terms)
    total = (weight / np.where(scale > 0, scale, 1)) @ terms.T
    result: Floats = np.log(np.maximum(total, 1e-300)) + top.T
    # A row with no weight near the other rows' largest term needs a scale of its own.
    for row in np.flatnonzero(total.min(axis=1) < 1e-110):
        result[row] = log_sum(log_kernel, weight[row : row + 1])[0]
    return result


def log_total(terms: AnyFloats) -> Floats:
    """ln Σ exp(terms) over the first axis, which it overwrites. SciPy's is several times slower."""
    top = terms.max(axis=0)
    terms -= top
    return np.asarray(top + np.log(small_exp(terms).sum(axis=0), dtype=float))


def small_exp(terms: AnyFloats) -> NDArray[np.float32]:
    """The exponentials of terms whose largest is 0, in the faster single precision.

    It may overwrite the terms. Those below -60 are raised to it, as underflow is slow.
    """
    single = terms.astype(np.float32, copy=False)
    return np.asarray(np.exp(single.clip(-60, 1, out=single), out=single))
