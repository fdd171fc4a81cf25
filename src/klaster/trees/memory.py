"""Refuse a distance matrix that would not fit, before allocating it."""

import numpy as np

from klaster.arrays import Floats
from klaster.errors import KlasterError

_ALWAYS_FITS = 1 << 27
_USABLE_SHARE = 0.9


def matrix_cells(n_rows: int) -> int:
    """Count the pairs of rows."""
    return n_rows * (n_rows - 1) // 2


def matrix_fits(n_rows: int) -> bool:
    """Say whether a condensed matrix of `n_rows` rows fits in the memory that is free now."""
    needed = 8 * matrix_cells(n_rows)
    return needed < _ALWAYS_FITS or needed < _USABLE_SHARE * _available_bytes()


def require_room(n_rows: int) -> None:
    """Raise KlasterError, with the size and the ways out, unless the matrix fits."""
    if not matrix_fits(n_rows):
        raise KlasterError(
            f"The distances between {n_rows:,} rows take {8 * matrix_cells(n_rows) / 1e9:,.1f} GB, "
            f"and {_available_bytes() / 1e9:,.1f} GB of memory is free. These need no matrix: any "
            "linkage with the Euclidean metric; single, diana or farthest_pair with any metric; "
            "kmeans and two_step."
        )


def new_matrix(n_rows: int) -> Floats:
    """Allocate a condensed matrix, if it fits."""
    require_room(n_rows)
    return np.empty(matrix_cells(n_rows))


def _available_bytes() -> int:
    import psutil

    return int(psutil.virtual_memory().available)
