"""Ratings, counts, categories and heaps at zero have gaps of their own, which are no clusters."""

import numpy as np
import pandas as pd

from klaster.arrays import Flags, Floats

_MOST_LEVELS = 10
_LEAST_HEAP_ROWS = 5
_LEAST_HEAP_SHARE = 0.005
_HEAP_OVER_NEIGHBOURS = 4


def is_discrete(column: Floats) -> bool:
    """Say whether a column has few values, a heap at zero or an end, or heaps at round numbers."""
    levels, counts = _levels(column)
    if len(levels) < 2 or len(levels) <= min(_MOST_LEVELS, counts.sum() / 2):
        return len(levels) > 1
    neighbours = np.maximum(np.append(counts[1:], 0), np.append(0, counts[:-1]))
    least = max(_LEAST_HEAP_ROWS, _LEAST_HEAP_SHARE * counts.sum())
    is_heap = counts >= np.maximum(least, _HEAP_OVER_NEIGHBOURS * neighbours)
    return bool(is_heap[0] or is_heap[-1] or is_heap[levels == 0].any() or is_heap.sum() > 2)


def step(column: Floats) -> float:
    """Return the usual distance between neighbouring values, or 0 if no value repeats."""
    levels, counts = _levels(column)
    if len(levels) < 2 or counts.max() == 1:
        return 0.0
    return float(np.quantile(np.diff(levels), 0.5, method="lower"))


def dithered(values: Floats, steps: Floats, rng: np.random.Generator) -> Floats:
    """Spread each value over its column's step: upwards only, so that logarithms still exist."""
    spread: Floats = values + steps * rng.random(values.shape)
    return spread


def shuffled(table: pd.DataFrame, columns: Flags, rng: np.random.Generator) -> pd.DataFrame:
    """Shuffle each of the flagged columns on its own, which leaves no relation between them.

    Missing values stay where they are, so that every distance stays defined.
    """
    arrays = {}
    for place, (_, column) in enumerate(table.items()):
        order = np.arange(len(table))
        if columns[place]:
            known = np.flatnonzero(~column.array.isna())
            order[known] = rng.permutation(known)
        arrays[place] = column.array.take(order)
    return pd.DataFrame(arrays, copy=False).set_axis(table.columns, axis=1)


def shuffled_with_correlations(table: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Reorder each column's numbers by the ranks of one normal cloud with their correlations."""
    values = table.to_numpy(np.float64, na_value=np.nan, copy=True)
    ranks = np.nan_to_num(table.rank(pct=True).to_numpy(np.float64) - 0.5)
    factor = np.linalg.qr(ranks - ranks.mean(axis=0), mode="r")
    cloud = rng.standard_normal((len(values), len(factor))) @ factor
    for column, keys in zip(values.T, cloud.T, strict=True):
        known = np.flatnonzero(column == column)
        column[known[keys[known].argsort()]] = np.sort(column[known])
    return pd.DataFrame(values, columns=table.columns)


def _levels(column: Floats) -> tuple[Floats, Floats]:
    # Single precision hides the rounding errors of arithmetic on equal values.
    known = column[np.isfinite(column)]
    offsets = known - known.min() if len(known) else known
    span = offsets.max(initial=0) or 1.0
    _, firsts, counts = np.unique(np.float32(offsets / span), return_index=True, return_counts=True)
    return known[firsts], counts.astype(np.float64)
