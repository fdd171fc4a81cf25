"""Linkage on a condensed matrix of costs: whole rounds in streaming passes, or one merge."""

from typing import NamedTuple

import numpy as np

from klaster.arrays import Floats, Ints
from klaster.kernels.distances import Points, fill_distances, row_offset, tile_rows
from klaster.kernels.jit import helper, inlined, kernel
from klaster.kernels.lanes import (
    WIDTH,
    first_lane,
    least,
    lesser,
    load,
    magnitude,
    spread,
    store,
    where_less,
)
from klaster.kernels.trees.forest import Forest, join
from klaster.kernels.trees.formulas import COMPLETE, RMS, WARD, updated, ward_factor


class Source(NamedTuple):
    """Where costs are read: distances as the user gave them, or an earlier round's matrix."""

    points: Points
    method: int
    sizes: Floats
    holds_costs: bool


class Minima(NamedTuple):
    """Each row's least cost among those that one thread has seen, and the row it leads to."""

    costs: Floats
    partners: Floats  # as floats, to be chosen in the same lanes as the costs


class Round(NamedTuple):
    """The clusters after a round, by their rows before it."""

    firsts: Ints
    seconds: Ints  # the later row of a pair, or -1
    costs: Floats  # at which each pair merged
    merged: Ints  # the clusters that are pairs


class Table(NamedTuple):
    """A matrix that is updated in place, one merge at a time."""

    costs: Floats
    alive: Ints  # ascending


@inlined
def _load_costs(source: Source, row: int, start: int, out: Floats) -> None:
    """Write the costs from `row` to each row from `start` on, at those rows' places in `out`."""
    n_rows = len(source.sizes)
    run = out[start:n_rows]
    fill_distances(source.points, row, start, n_rows, run)
    if not source.holds_costs and source.method >= RMS:
        for place in range(len(run)):
            run[place] *= run[place]
        if source.method == WARD:
            size, sizes = source.sizes[row], source.sizes[start:]
            for place in range(len(run)):
                run[place] *= ward_factor(size, sizes[place])


@helper
def _note_minima(line: Floats, row: int, n_rows: int, minima: Minima) -> None:
    """Take in the costs from `row` to the later rows. On a tie the earlier row stays."""
    for place in range(n_rows, n_rows + WIDTH):
        line[place] = np.inf
    lowest = spread(np.inf)
    for step in range(row + 1, n_rows, WIDTH):
        costs, known = load(line, step), load(minima.costs, step)
        lowest = lesser(costs, lowest)
        if costs < known:
            store(minima.partners, step, where_less(costs, known, row, load(minima.partners, step)))
            store(minima.costs, step, lesser(costs, known))
    cost = least(lowest)
    if cost < minima.costs[row]:
        step = row + 1
        while not load(line, step) == cost:  # noqa: SIM201
            step += WIDTH
        minima.costs[row], minima.partners[row] = cost, step + first_lane(load(line, step) == cost)


@kernel
def scan_rows(
    source: Source, groups: Floats, start: int, stop: int, minima: Minima, lines: Floats
) -> None:
    """Note the minima of rows ``start:stop``, leaving out pairs within one of any `groups`."""
    n_rows, line = len(source.sizes), lines[0]
    for row in range(start, stop):
        _load_costs(source, row, row + 1, line)
        if len(groups):
            for step in range(row + 1, n_rows, WIDTH):
                apart = magnitude(load(groups, step) - groups[row])
                store(line, step, where_less(apart, 0.5, np.inf, load(line, step)))
        _note_minima(line, row, n_rows, minima)


@kernel
def contract_rows(
    source: Source,
    after: Round,
    out: Floats,
    first_cell: int,
    start: int,
    stop: int,
    minima: Minima,
    lines: Floats,
) -> None:
    """Write the rows ``start:stop`` of the matrix after a round into `out`, and note their minima.

    `out` holds that matrix from `first_cell` on. A new row reads no old row before its own, so
    the matrix can shrink in place.
    """
    method, sizes, firsts, n_rows = source.method, source.sizes, after.firsts, len(after.firsts)
    own, other, line = lines[0], lines[1], lines[2]
    for row in range(start, stop):
        first, second = firsts[row], after.seconds[row]
        _load_costs(source, first, first + 1, own)
        size = sizes[first]
        if second >= 0:
            _load_costs(source, second, first + 1, other)
            parts = after.costs[row], size, sizes[second]
            _update_run(method, own[first + 1 :], other[first + 1 :], *parts, sizes[first + 1 :])
            size += sizes[second]
        for column in after.merged[::-1]:
            if column <= row:
                break
            a, b = np.uint64(firsts[column]), np.uint64(after.seconds[column])
            own[a] = updated(method, own[a], own[b], after.costs[column], sizes[a], sizes[b], size)
        offset = row_offset(n_rows, row) - first_cell
        for column in range(row + 1, n_rows):
            cost = own[np.uint64(firsts[np.uint64(column)])]
            line[np.uint64(column)] = out[np.uint64(offset + column)] = cost
        _note_minima(line, row, n_rows, minima)


@inlined
def _update_run(
    method: int, to_a: Floats, to_b: Floats, between: float, a: float, b: float, sizes: Floats
) -> None:
    for place in range(len(sizes)):
        to_a[place] = updated(method, to_a[place], to_b[place], between, a, b, sizes[place])


@kernel
def fill_cluster_rows(
    points: Points,
    method: int,
    bounds: Ints,
    shares: Floats,
    start: int,
    stop: int,
    out: Floats,
    lines: Floats,
) -> None:
    """Fill rows ``start:stop`` of the matrix between clusters from the pairs of their members.

    Cluster c holds the points ``bounds[c]:bounds[c + 1]``.
    """
    n_clusters, n_points, tile = len(bounds) - 1, len(shares), tile_rows(points)
    distances, folded = lines[0], lines[1]
    for cluster in range(start, stop):
        for tile_start in range(bounds[cluster + 1], n_points, tile):
            tile_stop = min(tile_start + tile, n_points)
            run = folded[tile_start:tile_stop]
            for place in range(len(run)):
                run[place] = 0.0
            for member in range(bounds[cluster], bounds[cluster + 1]):
                fill_distances(points, member, tile_start, tile_stop, distances)
                share = shares[member]
                for place in range(len(run)):
                    run[place] = _fold(method, run[place], share, distances[place])
        offset = row_offset(n_clusters, cluster)
        for other in range(cluster + 1, n_clusters):
            cost = 0.0
            for member in range(bounds[other], bounds[other + 1]):
                cost = _fold(method, cost, shares[np.uint64(member)], folded[np.uint64(member)])
            out[offset + other] = cost


@inlined
def _fold(method: int, so_far: float, share: float, distance: float) -> float:
    if method == COMPLETE:
        return so_far if so_far > distance else distance
    return so_far + share * distance


@inlined
def _cell(n_rows: int, a: int, b: int) -> np.uint64:
    return np.uint64(row_offset(n_rows, a) + b if a < b else row_offset(n_rows, b) + a)


@helper
def nearest_in_table(table: Table, forest: Forest, row: int, limit: float) -> tuple[int, float]:
    """Return the neighbour of least cost and that cost, or (-1, `limit`) if none costs less."""
    n_rows, best, best_cost = len(forest.sizes), -1, limit
    for other in table.alive[: n_rows - forest.merges[0]]:
        if other != row and table.costs[_cell(n_rows, row, other)] < best_cost:
            best, best_cost = other, table.costs[_cell(n_rows, row, other)]
    return best, best_cost


@helper
def merge_in_table(table: Table, forest: Forest, a: int, b: int, cost: float) -> tuple[int, int]:
    """Merge two clusters, and return (kept, gone). The earlier has more of its row in one piece."""
    kept, gone = min(a, b), max(a, b)
    costs, sizes, n_rows, n_alive = table.costs, forest.sizes, len(forest.sizes), 0
    parts = cost, sizes[kept], sizes[gone]
    for other in table.alive[: n_rows - forest.merges[0]]:
        if other != gone:
            table.alive[n_alive] = other
            n_alive += 1
            if other != kept:
                cell, to_gone = _cell(n_rows, kept, other), costs[_cell(n_rows, gone, other)]
                costs[cell] = updated(forest.method, costs[cell], to_gone, *parts, sizes[other])
    join(forest, kept, gone, cost)
    return kept, gone
