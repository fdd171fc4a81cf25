"""Rings: remote rows that are much like each other."""

from collections.abc import Iterator

import numpy as np

from klaster.arrays import Floats, Ints
from klaster.kernels.order import sorted_columns
from klaster.trees.linkage import linkage

# Rings are sought only among the highest scores, since their tree takes quadratic time.
_SEARCHED_SHARE, _LEAST_SEARCHED, _MOST_SEARCHED = 0.005, 200, 5_000
_LEAST_ROWS = 3  # two rows are often alike by chance
_CLOSE = 0.15  # the longest link, as a share of the distance from the usual rows
_APART = 3.0  # the gap around a ring, as a multiple of that link
_LEAST_EXCESS = 50  # a ring's rows, over those that unrelated columns would put there
_FALSE_ALARMS = 1e-3  # the chance of a ring in a table that has none


def rows_searched(n_rows: int) -> int:
    """Return among how many of the highest-scoring rows to look for rings."""
    return int(np.clip(_SEARCHED_SHARE * n_rows, _LEAST_SEARCHED, _MOST_SEARCHED))


def rings(values: Floats, distances: Floats, sample: Floats, n_rows: int) -> Ints:
    """Return each remote row's ring, from 1 in the order of their first rows, or 0 for none.

    A ring is a branch of the rows' single-linkage tree that is small beside its `distances` from
    the usual rows, has a gap around it, and is no mere heap of common values. `sample` stands
    for all the table's `n_rows`.
    """
    found, columns = np.zeros(len(values), np.int64), sorted_columns(sample)
    for rows, link, gap in _tight_branches(values):
        if link > _CLOSE * distances[rows].min():
            continue
        low, high = values[rows].min(axis=0), values[rows].max(axis=0)
        alike = [
            np.searchsorted(column, most, "right") - np.searchsorted(column, least)
            for column, least, most in zip(columns, low, high, strict=True)
        ]
        shares = np.maximum(np.array(alike) / len(sample), len(rows) / n_rows)
        if _LEAST_EXCESS * n_rows * shares.prod() > len(rows):
            continue
        outside = np.linalg.norm(sample - sample.clip(low, high), axis=1)
        nearest = outside.min(initial=gap, where=outside > 0)
        width = max(float(np.linalg.norm(high - low)) / 2, link)
        # Roughly the chance that scattered rows lie so close. A long tail has few dimensions.
        chance = min(width / nearest, 1) ** (2 * (len(rows) - 1))
        if _APART * link < nearest and chance * len(values) < _FALSE_ALARMS:
            found[rows] = min(rows) + 1
    return np.searchsorted(np.union1d(found, 0), found)


def _tight_branches(values: Floats) -> Iterator[tuple[list[int], float, float]]:
    """Yield the rows, the longest link and the link to the rest, the smaller branches first."""
    if len(values) < _LEAST_ROWS:
        return
    # The column of ones keeps a square block of rows from being taken for distances.
    merges = linkage(np.column_stack([values, np.ones(len(values))]), "single").to_scipy()
    gaps = np.full(2 * len(values) - 1, np.inf)
    gaps[merges[:, :2].astype(np.int64)] = merges[:, 2:3]
    # Counts and ratings repeat by chance, so no link counts as shorter than the finest step.
    steps = np.diff(np.sort(values, axis=0), axis=0)
    finest = steps.min(initial=np.inf, where=steps > 0)
    members = {row: [row] for row in range(len(values))}
    for node, (left, right, height, _) in enumerate(merges.tolist(), start=len(values)):
        rows = members[node] = members.pop(int(left)) + members.pop(int(right))
        if len(rows) >= _LEAST_ROWS and _APART * (link := max(height, finest)) < gaps[node]:
            yield rows, link, gaps[node]
