"""Find the variables that leave the pooled covariance singular, and say why each does."""

from dataclasses import dataclass

import numpy as np

from klaster.arrays import Floats, Ints
from klaster.kernels.scatter import Scatter

# A variable with less than this share of its within-group variance to itself has none.
TOLERANCE = 1e-9
# Where a spread is nil, this share of a real one stands in for it.
_RIDGE = 1e-7


@dataclass(frozen=True)
class Screening:
    """The positions of the variables, by what becomes of them.

    Attributes
    ----------
    kept
        The variables that are used, the separating ones included.
    constant, collinear
        Left out: the same in every row, or a linear combination of earlier variables.
    separating
        Fixed within each group, alone or given earlier variables, yet different between groups.
    within
        The pooled cross-products of the kept variables, with a small ridge if any separates.
    """

    kept: Ints
    constant: Ints
    collinear: Ints
    separating: Ints
    within: Floats


def screen(sums: Scatter) -> Screening:
    """Take the variables in order, each against those before it."""
    within, total = sums.within.diagonal(), sums.total.diagonal()
    # A spread that small beside the whole is the rounding of the group means.
    within = np.where(within > 1e-24 * total, within, 0)
    n_columns, none = len(within), np.empty(0, np.int64)
    if within.all() and is_full_rank(sums.within):
        return Screening(np.arange(n_columns), none, none, none, sums.within)
    factor = np.zeros((n_columns, n_columns))  # the rows of a Cholesky factor
    offsets = ((sums.mean - sums.centre) * np.sqrt(sums.weight)[:, None]).T.copy()
    pivots: list[int] = []
    collinear, separating = [], []
    for column in np.flatnonzero(total > 0).tolist():
        earlier = factor[: len(pivots)]
        residual = sums.within[column] - earlier[:, column] @ earlier
        offsets[column] -= earlier[:, column] @ offsets[pivots]
        if residual[column] > TOLERANCE * within[column] > 0:
            factor[len(pivots)] = residual / np.sqrt(residual[column])
            offsets[column] /= np.sqrt(residual[column])
            pivots.append(column)
        elif offsets[column] @ offsets[column] > max(100 * residual[column], 1e-13 * total[column]):
            separating.append(column)
        else:
            collinear.append(column)
    kept = np.array(sorted(pivots + separating), np.int64)
    products = sums.within[np.ix_(kept, kept)]
    if separating:
        products += _RIDGE * np.diag(np.where(within > 0, within, total)[kept])
    constant = np.flatnonzero(total == 0)
    return Screening(
        kept, constant, np.array(collinear, np.int64), np.array(separating, np.int64), products
    )


def is_full_rank(products: Floats) -> bool:
    """Say whether every variable has some variance that the earlier ones do not account for."""
    lengths = np.sqrt(products.diagonal())
    try:
        root = np.linalg.cholesky(products / np.outer(lengths, lengths)) if lengths.all() else None
    except np.linalg.LinAlgError:
        return False
    return root is not None and bool((root.diagonal() ** 2 > TOLERANCE).all())
