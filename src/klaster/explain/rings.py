"""Rings: unusual rows that are much like each other."""

import numpy as np

from klaster.arrays import Floats, Ints
from klaster.trees.linkage import linkage

MOST_ROWS = 5_000
LEAST_ROWS = 3
_CLOSE = 0.1
_APART = 3.0
_FALSE_ALARMS = 1e-3


def rings(values: Floats, distances: Floats) -> Ints:
    """Return each unusual row's ring, from 1 in the order of their first rows, or 0 for none.

    A ring is a branch of the rows' single-linkage tree whose links are short, both beside its
    `distances` from the usual rows and beside the link that joins it to other unusual rows.
    """
    found = np.zeros(len(values), np.int64)
    if len(values) < LEAST_ROWS:
        return found
    # The column of ones keeps a square block of rows from being taken for distances.
    merges = linkage(np.column_stack([values, np.ones(len(values))]), "single").to_scipy()
    members = [[row] for row in range(len(values))]
    joins = np.full(2 * len(values) - 1, np.inf)
    joins[merges[:, :2].astype(np.int64)] = merges[:, 2:3]
    for node, (left, right, height, _) in enumerate(merges.tolist(), start=len(values)):
        rows = members[int(left)] + members[int(right)]
        members[int(left)] = members[int(right)] = []
        members.append(rows)
        if len(rows) < LEAST_ROWS or not _APART * height < joins[node]:
            continue
        # Roughly the chance that scattered rows lie so close. A long tail has few dimensions.
        chance = (height / joins[node]) ** (min(values.shape[1], 2) * (len(rows) - 1))
        if chance * len(values) < _FALSE_ALARMS and height <= _CLOSE * distances[rows].min():
            found[rows] = min(rows) + 1
    return np.searchsorted(np.union1d(found, 0), found)
