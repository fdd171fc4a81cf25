"""Trees in other tools' forms: Newick out, and SciPy's matrix in."""

import re
from typing import Any

import numpy as np
import pandas as pd

from klaster.arrays import Floats, Ints
from klaster.errors import KlasterError

# Newick reads an underscore outside quotes as a space.
_NEEDS_QUOTES = re.compile(r"""[\s()\[\]'":;,_]|^$""")


def write_newick(merges: Ints, heights: Floats, rows: pd.Index) -> str:
    """Write the tree from left to right, with a stack in place of recursion."""
    names, children = [_quoted(str(name)) for name in rows], merges.tolist()
    levels = [0.0] * len(names) + heights.tolist()
    pending: list[int | str] = [";", len(levels) - 1]
    written = []
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            written.append(item)
        elif item < len(names):
            written.append(names[item])
        else:
            left, right = children[item - len(names)]
            drops = levels[item] - levels[left], levels[item] - levels[right]
            pending += [f":{drops[1]:.12g})", right, f":{drops[0]:.12g},", left, "("]
    return "".join(written)


def _quoted(name: str) -> str:
    return "'" + name.replace("'", "''") + "'" if _NEEDS_QUOTES.search(name) else name


def read_scipy(matrix: Any) -> tuple[Ints, Floats]:
    """Check a linkage matrix, and return its merges and heights."""
    values = np.asarray(matrix)
    if (
        values.dtype.kind not in "fiu"
        or values.ndim != 2
        or values.shape[1] != 4
        or not values.size
    ):
        raise KlasterError(
            "A linkage matrix has four columns of numbers, and a row for each merge."
        )
    nodes, n_rows = values[:, :2], len(values) + 1
    uses_each_once = np.array_equal(np.sort(nodes, axis=None), np.arange(2 * n_rows - 2))
    if not uses_each_once or (nodes.max(axis=1) >= np.arange(n_rows, 2 * n_rows - 1)).any():
        raise KlasterError("This matrix is no tree: each node must merge once, after it is made.")
    if not (np.isfinite(values[:, 2]) & (values[:, 2] >= 0)).all():
        raise KlasterError("The heights of a linkage matrix must be numbers, 0 or more.")
    return np.array(nodes, np.int64, order="C"), np.array(values[:, 2], np.float64)
