"""Names for the array types, and cutting arrays into batches."""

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
