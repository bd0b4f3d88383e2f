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
