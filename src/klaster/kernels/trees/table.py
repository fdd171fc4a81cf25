"""Linkage on a matrix, one merge at a time, without writing to it.

Updating a condensed matrix jumps through memory. Here each merged cluster gets a line of its own
instead, with its costs to every cluster that is older.
"""

from typing import NamedTuple

import numpy as np

from klaster.arrays import Floats, Ints
from klaster.kernels.distances import some_of_matrix
from klaster.kernels.jit import helper, inlined
from klaster.kernels.lanes import WIDTH, least, lesser, load, spread, store
from klaster.kernels.trees.forest import Forest, join
from klaster.kernels.trees.formulas import CENTROID
from klaster.kernels.trees.matrix import Source, first_place, load_costs, update_run


class Table(NamedTuple):
    """The living clusters from oldest to newest: the unmerged rows, then the merged ones."""

    source: Source  # a matrix, whose places and sizes close up with `alive`
    alive: Ints
    lines: Floats  # a merged cluster's costs, by the other cluster's name
    line_of: Ints
    free_lines: Ints  # a stack, whose top follows from the number of merged clusters
    n_unmerged: Ints  # one cell
    scratch: Floats


def new_table(source: Source) -> Table:
    """Start on a stored matrix. Lines take memory only once they are used."""
    count = len(source.sizes)
    points = some_of_matrix(source.points, slice(None))
    return Table(
        source._replace(points=points, sizes=source.sizes.copy()),
        np.arange(count),
        np.empty((count // 2, count)),
        np.full(count, -1),
        np.arange(count // 2),
        np.array([count]),
        np.empty((2, count + WIDTH)),
    )


@helper
def nearest_in_table(table: Table, forest: Forest, cluster: int, limit: float) -> tuple[int, float]:
    """Return the neighbour of least cost and that cost, or (-1, `limit`) if none costs less."""
    own, start, stop = _place(table, cluster), np.int64(0), len(forest.sizes) - forest.merges[0]
    if forest.method >= CENTROID and own < table.n_unmerged[0]:
        # The queue needs each pair seen from one side. Earlier rows and merged clusters saw this.
        start, stop = np.int64(own), table.n_unmerged[0]
    costs, lowest = table.scratch[0], spread(np.inf)
    _read_costs(table, own, start, stop, costs)  # type: ignore[arg-type]
    costs[own] = np.inf
    store(costs, stop, lowest)
    for step in range(start, stop, WIDTH):
        lowest = lesser(load(costs, step), lowest)
    cost = least(lowest)
    if cost < limit:
        return table.alive[first_place(costs, start, cost)], cost  # type: ignore[arg-type]
    return -1, limit


@helper
def merge_in_table(table: Table, forest: Forest, a: int, b: int, cost: float) -> tuple[int, int]:
    """Merge two clusters, and return (kept, gone)."""
    alive, sizes, count = table.alive, table.source.sizes, len(forest.sizes) - forest.merges[0]
    at_a, at_b, start = _place(table, a), _place(table, b), np.int64(0)
    to_a, to_b = table.scratch[0], table.scratch[1]
    _read_costs(table, at_a, start, count, to_a)  # type: ignore[arg-type]
    _read_costs(table, at_b, start, count, to_b)  # type: ignore[arg-type]
    update_run(forest.method, to_a, to_b, cost, sizes[at_a], sizes[at_b], sizes[:count])
    top = count - table.n_unmerged[0]
    for cluster in (a, b):
        if table.line_of[cluster] < 0:
            table.n_unmerged[0] -= 1
        else:
            top -= 1
            table.free_lines[top] = table.line_of[cluster]
    table.line_of[a] = table.free_lines[top]
    line = table.lines[table.line_of[a]]
    for place in range(count):
        line[np.uint64(alive[place])] = to_a[place]
    join(forest, a, b, cost)
    first, second = min(at_a, at_b), max(at_a, at_b)
    _close_up(alive, first, second, count)
    _close_up(sizes, first, second, count)
    _close_up(table.source.points.places, first, second, count)
    alive[count - 2], sizes[count - 2] = a, forest.sizes[a]
    return a, b


@inlined
def _place(table: Table, cluster: int) -> int:
    low, high = np.int64(0), table.n_unmerged[0]
    if table.line_of[cluster] >= 0:
        low = high
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if table.alive[middle] < cluster else (low, middle)
    while table.alive[low] != cluster:
        low += 1
    return int(low)


@helper
def _read_costs(table: Table, own: int, start: int, stop: int, out: Floats) -> None:
    """Write the costs from the cluster at place `own` to those at ``start:stop``."""
    alive, cluster, older = table.alive, table.alive[own], table.n_unmerged[0]
    if own < older:
        load_costs(table.source, own, start, older, out)
    else:
        line, older = table.lines[table.line_of[cluster]], own + 1
        for place in range(own):
            out[place] = line[np.uint64(alive[place])]
        out[own] = 0.0
    for place in range(older, stop):
        newer = np.uint64(table.line_of[np.uint64(alive[np.uint64(place)])])
        out[np.uint64(place)] = table.lines[newer, np.uint64(cluster)]


@helper
def _close_up(items: Ints | Floats, first: int, second: int, count: int) -> None:
    for shift, start, stop in ((1, first, second - 1), (2, second - 1, count - 2)):
        whole = stop - (stop - start) % WIDTH
        for step in range(start, whole, WIDTH):
            store(items, step, load(items, step + shift))
        for place in range(whole, stop):
            items[place] = items[place + shift]
