"""An order of rows by their values, which makes every later sum and tie independent of the file."""

import numpy as np

from klaster.arrays import Flags, Floats, Ints


def value_order(values: Floats, weights: Floats | None = None) -> Ints:
    """Return the positions of the rows sorted by column 1, then 2 and so on, then by weight."""
    return sort_rows(values, weights)[0]


def sort_rows(values: Floats, weights: Floats | None = None) -> tuple[Ints, Flags]:
    """Return `value_order`, and which of the sorted rows have values unlike the row before."""
    order = np.argsort(values[:, 0])
    is_new = np.ones(len(order), np.bool_)
    is_new[1:] = _differs(values[order, 0])
    for column in range(1, values.shape[1]):
        if is_new.all():
            break
        _break_ties(order, is_new, values[:, column])
    if not is_new.all():
        is_placed = is_new.copy()
        if weights is not None:
            _break_ties(order, is_placed, weights)
        _break_ties(order, is_placed, np.arange(len(order), dtype=np.float64))
    return order, is_new


def _break_ties(order: Ints, is_new: Flags, column: Floats) -> None:
    tied = np.flatnonzero(~is_new | np.append(~is_new[1:], False))
    levels, ranks = np.unique(column[order[tied]], return_inverse=True)
    keys = np.cumsum(is_new[tied]) * len(levels) + ranks
    within = np.argsort(keys)
    order[tied] = order[tied[within]]
    is_new[tied[1:]] = np.diff(keys[within]) != 0


def _differs(column: Floats) -> Flags:
    # NaN sorts last, and counts as equal to itself.
    differs: Flags = (column[1:] != column[:-1]) & ~np.isnan(column[:-1])
    return differs
