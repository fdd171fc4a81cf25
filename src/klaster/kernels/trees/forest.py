"""The clusters alive so far and the log of their merges, whichever way costs are found."""

from typing import NamedTuple

import numpy as np

from klaster.arrays import Floats, Ints
from klaster.kernels.jit import inlined


class Edges(NamedTuple):
    """Merges in the order they were found. A row stands for the cluster that holds it."""

    pairs: Ints
    costs: Floats

    def renamed(self, rows: Ints) -> "Edges":
        """Translate positions among `rows` into those rows."""
        return Edges(rows.take(self.pairs), self.costs)


def concatenate(stages: list[Edges]) -> Edges:
    """Join the logs of successive stages."""
    return Edges(*(np.concatenate(field) for field in zip(*stages, strict=True)))


class Forest(NamedTuple):
    """Clusters, each named after one of its rows."""

    method: int
    sizes: Floats
    owner: Ints  # the cluster that took this one in; itself while alive
    changed: Ints  # how many merges had been made once it last merged
    pairs: Ints  # each merge's (kept, gone)
    costs: Floats
    merges: Ints  # one cell: how many have been made

    def n_alive(self) -> int:
        """Count the clusters."""
        return len(self.sizes) - int(self.merges[0])

    def alive(self) -> Ints:
        """List the clusters."""
        return np.flatnonzero(self.owner == np.arange(len(self.owner)))

    def edges(self) -> Edges:
        """Return the merges made so far."""
        return Edges(self.pairs[: self.merges[0]], self.costs[: self.merges[0]])


def new_forest(method: int, sizes: Floats) -> Forest:
    """Start with each row as a cluster of its own."""
    count = len(sizes)
    log = np.empty((count - 1, 2), np.int64), np.empty(count - 1), np.zeros(1, np.int64)
    return Forest(method, sizes.copy(), np.arange(count), np.zeros(count, np.int64), *log)


@inlined
def join(forest: Forest, kept: int, gone: int, cost: float) -> None:
    """Log that `kept` takes in `gone`."""
    step = forest.merges[0]
    forest.pairs[step, 0], forest.pairs[step, 1], forest.costs[step] = kept, gone, cost
    forest.merges[0] = forest.changed[kept] = forest.changed[gone] = step + 1
    forest.sizes[kept] += forest.sizes[gone]
    forest.owner[gone] = kept


@inlined
def find(owner: Ints, row: int) -> int:
    """Return the cluster that holds `row`, shortening the way there for the next search."""
    while owner[row] != row:
        owner[row] = owner[owner[row]]
        row = owner[row]
    return row


@inlined
def beats(cost: float, cluster: int, best_cost: float, best: int) -> bool:
    """Order candidate neighbours strictly. `best` is -1 while there is none.

    Ties go by a scrambled name. By the name itself, every point of a grid would choose its left
    neighbour, and a round would find a single mutual pair.
    """
    if cost != best_cost:
        return cost < best_cost
    return best < 0 or (cluster * 2654435761) & 0xFFFFFFFF < (best * 2654435761) & 0xFFFFFFFF
