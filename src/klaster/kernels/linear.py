"""A matrix product in which equal rows get equal results, wherever they stand.

BLAS rounds the rows at a block's edge differently, which would let row order break ties.
"""

import numpy as np

from klaster.arrays import Floats
from klaster.kernels.jit import kernel


def multiply_rows(values: Floats, matrix: Floats) -> Floats:
    """Return ``values @ matrix``."""
    out = np.zeros((len(values), matrix.shape[1]))
    _multiply(np.ascontiguousarray(values), np.ascontiguousarray(matrix), out)
    return out


@kernel
def _multiply(values: Floats, matrix: Floats, out: Floats) -> None:
    for row in range(values.shape[0]):
        for inner in range(values.shape[1]):
            value = values[row, inner]
            if value != 0:  # most indicators of categories are
                for column in range(matrix.shape[1]):
                    out[row, column] += value * matrix[inner, column]
