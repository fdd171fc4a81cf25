"""Stepwise selection of variables by Wilks' lambda, with the sweep operator (Jennrich 1977)."""

from typing import NamedTuple

import numpy as np

from klaster.arrays import Ints
from klaster.explain.canonical import TOLERANCE
from klaster.kernels.cross_products import CrossProducts
from klaster.kernels.scatter import Scatter

# A variable enters only with this share of its variance to itself, as in SPSS.
_LEAST_TOLERANCE = 1e-3


class Step(NamedTuple):
    """A variable that entered or was removed, its F, and Wilks' lambda of the set after that."""

    variable: int
    entered: bool
    f: float
    wilks_lambda: float


def select(
    sums: Scatter, tested: Scatter, f_enter: float, f_remove: float
) -> tuple[Ints, list[Step]]:
    """Return the chosen variables, in the table's order, and the steps that led to them.

    Lambda is estimated from `sums`, and F from `tested`. They differ under sampling weights.
    """
    n_groups, n_columns = np.count_nonzero(sums.weight), len(sums.centre)
    df = tested.weight.sum() - n_groups
    swept = _within_and_total(tested)
    estimated = swept if tested is sums else _within_and_total(sums)
    unswept = np.array([each.diagonal for each in swept])
    is_in, steps, wilks = np.zeros(n_columns, np.bool_), [], 1.0
    for _ in range(4 * n_columns):  # only rounding could make the steps go round for ever
        # Outside the set these are residual squares; inside, minus their inverses.
        left = np.abs([each.diagonal for each in swept])
        partial = np.where(is_in, left[1] / left[0], left[0] / left[1])
        f = (df - is_in.sum() + is_in) / (n_groups - 1) * (1 - partial) / partial
        is_free = (left > _LEAST_TOLERANCE * unswept).any(axis=0) & (left[1] > 10 * TOLERANCE)
        staying, entering = np.where(is_in, f, np.inf), np.where(~is_in & is_free, f, -np.inf)
        if staying.min() < f_remove:
            variable = int(staying.argmin())
        elif entering.max() >= f_enter and df > is_in.sum():
            variable = int(entering.argmax())
        else:
            break
        wilks *= abs(estimated[0].diagonal[variable] / estimated[1].diagonal[variable])
        for products in {*swept, *estimated}:
            products.sweep(variable)
        is_in[variable] = not is_in[variable]
        steps.append(Step(variable, bool(is_in[variable]), float(f[variable]), float(wilks)))
    return np.flatnonzero(is_in), steps


def _within_and_total(sums: Scatter) -> "list[_Swept]":
    lengths = np.sqrt(np.where(sums.total.diagonal > 0, sums.total.diagonal, 1))
    return [_Swept(each.divided(lengths)) for each in (sums.within, sums.total)]


class _Swept:
    """A matrix of cross-products as variables are swept in and out of a regression.

    Each sweep is a change of rank one, so only those changes and the diagonal are kept.
    """

    def __init__(self, products: CrossProducts) -> None:
        self.products = products
        # The ridge lets a perfect separator enter, at a vast F.
        self.diagonal = products.diagonal + TOLERANCE
        self.changes, self.pivots = np.empty((0, len(self.diagonal))), np.empty(0)

    def sweep(self, variable: int) -> None:
        """Move a variable into the regression, or back out of it."""
        pivot = self.diagonal[variable]
        row = self.products.rows(variable) - self.changes[:, variable] / self.pivots @ self.changes
        row[variable] = pivot - np.sign(pivot)
        self.diagonal -= row * row / pivot
        self.diagonal[variable] = -1 / pivot
        self.changes, self.pivots = np.vstack([self.changes, row]), np.append(self.pivots, pivot)
