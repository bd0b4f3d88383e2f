"""Names for the array types, and working through arrays in batches."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
#: In single or double precision.
AnyFloats = NDArray[np.floating]
Ints = NDArray[np.intp]


def batches(total: int, length: int) -> Iterator[slice]:
    """Slices of at most `length` that cover `total` items, in order."""
    return (slice(start, min(start + length, total)) for start in range(0, total, length))


def reuse_freed_memory() -> None:
    """Once it has freed a block this large, glibc keeps freed memory for NumPy's next arrays.

    Otherwise each batch would have all its pages faulted in again.
    """
    np.empty(2**25 - 2**16, np.uint8)


def group_by(labels: Ints) -> dict[int, Ints | slice]:
    """For each whole number in `labels`, the places where it stands in the flattened array."""
    if not any(labels.strides) or not labels.any():
        return {0: slice(None)}
    order = np.argsort(labels.ravel().astype(np.min_scalar_type(labels.max())), kind="stable")
    parts = np.split(order, np.cumsum(np.bincount(labels.ravel()))[:-1])
    return {number: part for number, part in enumerate(parts) if len(part)}
