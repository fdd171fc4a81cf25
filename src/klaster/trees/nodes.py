"""Sums and places of a tree's nodes."""

from typing import NamedTuple

import numpy as np

from klaster.arrays import Floats, Ints
from klaster.kernels.trees.layout import place_nodes, sum_nodes


class Layout(NamedTuple):
    """The rows from left to right. Node i holds ``order[starts[i] : starts[i] + counts[i]]``."""

    order: Ints
    starts: Ints
    counts: Ints


def node_totals(merges: Ints, leaf_values: Floats) -> Floats:
    """Return the sum of `leaf_values` under every node."""
    totals = np.append(leaf_values, np.empty(len(merges)))
    sum_nodes(merges, totals)
    return totals


def lay_out_nodes(merges: Ints) -> Layout:
    """Place each merge's first node to the left of its second."""
    n_rows = len(merges) + 1
    counts = node_totals(merges, np.ones(n_rows)).astype(np.int64)
    starts, order = np.zeros_like(counts), np.empty(n_rows, np.int64)
    place_nodes(merges, counts, starts)
    order[starts[:n_rows]] = np.arange(n_rows)
    return Layout(order, starts, counts)
