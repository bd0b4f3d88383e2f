"""Names for the array types."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
#: In single or double precision.
AnyFloats = NDArray[np.floating]
Ints = NDArray[np.intp]
