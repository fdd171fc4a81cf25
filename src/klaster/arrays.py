"""The array types that the layers pass to each other."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]


def as_kernel_array(array: Any) -> Floats:
    """Return the one flavour of array that kernels are compiled for, copying only if needed."""
    return np.require(array, np.float64, ["C", "A", "W", "E"])
