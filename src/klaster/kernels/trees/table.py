"""Linkage on a matrix, one merge at a time, without writing to it.

Updating a condensed matrix jumps through memory. Here each merged cluster gets a line of its own
instead, with its costs to every cluster that is older. Lines go by the clusters' names, and keep
the places of those that are gone, so that every pass over one is in whole vectors.
"""

from typing import NamedTuple

import numpy as np

from klaster.arrays import Floats, Ints
from klaster.kernels.distances import AHEAD, fill_distances, row_offset
from klaster.kernels.jit import helper, inlined
from klaster.kernels.lanes import WIDTH, greater, least, lesser, load, prefetch, spread, store
from klaster.kernels.trees.forest import Forest, join
from klaster.kernels.trees.formulas import CENTROID
from klaster.kernels.trees.matrix import Source, first_place, turn_into_costs, update_run

_LIVING, _UNMERGED = range(2)


class Table(NamedTuple):
    """A matrix, and the lines of the clusters that have merged since it was made."""

    source: Source
    alive: Ints  # from oldest to newest: the unmerged rows, then the merged clusters
    n_unmerged: Ints  # one cell
    lines: Floats
    line_of: Ints
    filled: Ints  # how many merges had been made when a cluster's line was last complete
    free_lines: Ints  # a stack, whose top follows from the number of merged clusters
    floors: Floats  # -inf for the living and for the unmerged, and inf for the others
    scratch: Floats


def new_table(source: Source) -> Table:
    """Start on a stored matrix with its rows in place. Lines take memory only once used."""
    count = len(source.sizes)
    floors = np.full((2, count + 2 * WIDTH), np.inf)
    floors[:, :count] = -np.inf
    return Table(
        source,
        np.arange(count),
        np.array([count]),
        np.empty((count // 2 + 1, count + 2 * WIDTH)),
        np.full(count, -1),
        np.zeros(count, np.int64),
        np.arange(count // 2 + 1),
        floors,
        np.zeros(count + 2 * WIDTH),
    )


@helper
def nearest_in_table(table: Table, forest: Forest, cluster: int, limit: float) -> tuple[int, float]:
    """Return the neighbour of least cost and that cost, or (-1, `limit`) if none costs less."""
    count, start, floors = len(forest.sizes), np.int64(0), table.floors[_LIVING]
    costs = table.lines[table.line_of[cluster]] if table.line_of[cluster] >= 0 else table.scratch
    if forest.method >= CENTROID and table.line_of[cluster] < 0:
        # The queue needs each pair seen from one side. Earlier rows and merged clusters saw this.
        start, floors = np.int64(cluster), table.floors[_UNMERGED]
        fill_distances(table.source.points, cluster, cluster + 1, count, costs[cluster + 1 :])
        turn_into_costs(table.source, cluster, cluster + 1, count, costs)
    else:
        _fill_line(table, forest, cluster, costs)
    costs[cluster] = np.inf
    lowest = spread(np.inf)
    for step in range(start, count, WIDTH):
        masked = greater(load(costs, step), load(floors, step))
        store(costs, step, masked)
        lowest = lesser(masked, lowest)
    cost = least(lowest)
    return (first_place(costs, start, cost), cost) if cost < limit else (-1, limit)  # type: ignore[arg-type]


@helper
def merge_in_table(table: Table, forest: Forest, a: int, b: int, cost: float) -> tuple[int, int]:
    """Merge two clusters, and return (kept, gone)."""
    count, line_of = len(forest.sizes) - forest.merges[0], table.line_of
    top = count - table.n_unmerged[0]
    line = line_of[a] if line_of[a] >= 0 else table.free_lines[top]
    to_a, to_b = table.lines[line], table.lines[line_of[b]] if line_of[b] >= 0 else table.scratch
    _fill_line(table, forest, a, to_a)
    _fill_line(table, forest, b, to_b)
    update_run(forest.method, to_a, to_b, cost, forest.sizes[a], forest.sizes[b], forest.sizes)
    _close_up(table.alive, _place(table, a), _place(table, b), count)
    table.n_unmerged[0] -= (line_of[a] < 0) + (line_of[b] < 0)
    if line_of[b] >= 0:
        table.free_lines[top - (line_of[a] >= 0)] = line_of[b]
    table.alive[count - 2], line_of[a] = a, line
    table.floors[_LIVING, b] = table.floors[_UNMERGED, b] = table.floors[_UNMERGED, a] = np.inf
    join(forest, a, b, cost)
    table.filled[a] = forest.merges[0]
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
def _fill_line(table: Table, forest: Forest, cluster: int, line: Floats) -> None:
    """Write the costs from `cluster` to the living that its own line, if it has one, lacks."""
    alive, count = table.alive, len(forest.sizes)
    if table.line_of[cluster] < 0:
        points, own = table.source.points, _place(table, cluster)
        for place in range(own):
            coming = alive[np.uint64(min(place + AHEAD, own))]
            prefetch(points.matrix, row_offset(count, coming) + cluster)
            cell = row_offset(count, alive[place]) + cluster
            line[np.uint64(alive[place])] = points.matrix[np.uint64(cell)]
        fill_distances(points, cluster, cluster + 1, count, line[cluster + 1 :])
        turn_into_costs(table.source, cluster, np.int64(0), count, line)  # type: ignore[arg-type]
    for place in range(count - forest.merges[0] - 1, table.n_unmerged[0] - 1, -1):
        newer = np.uint64(alive[np.uint64(place)])
        if forest.changed[newer] <= table.filled[cluster]:
            break
        coming = np.uint64(alive[np.uint64(max(place - AHEAD, 0))])
        prefetch(table.lines, table.line_of[coming] * table.lines.shape[1] + cluster)
        line[newer] = table.lines[np.uint64(table.line_of[newer]), np.uint64(cluster)]
    if table.line_of[cluster] >= 0:
        table.filled[cluster] = forest.merges[0]


@inlined
def _close_up(items: Ints, at_a: int, at_b: int, count: int) -> None:
    first, second = min(at_a, at_b), max(at_a, at_b)
    for shift, start, stop in ((1, first, second - 1), (2, second - 1, count - 2)):
        whole = stop - (stop - start) % WIDTH
        for step in range(start, whole, WIDTH):
            store(items, step, load(items, step + shift))
        for place in range(whole, stop):
            items[place] = items[place + shift]
