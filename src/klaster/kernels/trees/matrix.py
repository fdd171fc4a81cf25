"""Linkage on a condensed matrix of costs: whole rounds, in streaming passes."""

from typing import Any, NamedTuple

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
from klaster.kernels.trees.formulas import COMPLETE, RMS, WARD, blend, updated, ward_factor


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


@inlined
def load_costs(source: Source, row: int, start: int, stop: int, out: Floats) -> None:
    """Write the costs from `row` to rows ``start:stop``, at those rows' places in `out`."""
    fill_distances(source.points, row, start, stop, out[start:stop])
    turn_into_costs(source, row, start, stop, out)


@inlined
def turn_into_costs(source: Source, row: int, start: int, stop: int, line: Floats) -> None:
    """Turn what the source holds for `row` and the rows ``start:stop`` into costs."""
    run = line[start:stop]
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
        minima.costs[row], minima.partners[row] = cost, first_place(line, row + 1, cost)


@inlined
def first_place(line: Floats, start: int, value: float) -> int:
    """Return where `value` first stands in `line` from `start` on. The line must be padded."""
    while not load(line, start) == value:  # noqa: SIM201
        start += WIDTH
    place: int = start + first_lane(load(line, start) == value)
    return place


@kernel
def scan_rows(
    source: Source, groups: Floats, start: int, stop: int, minima: Minima, lines: Floats
) -> None:
    """Note the minima of rows ``start:stop``, leaving out pairs within one of any `groups`."""
    n_rows, line = len(source.sizes), lines[0]
    for row in range(start, stop):
        load_costs(source, row, row + 1, n_rows, line)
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
        load_costs(source, first, first + 1, len(sizes), own)
        size = sizes[first]
        if second >= 0:
            load_costs(source, second, first + 1, len(sizes), other)
            parts = after.costs[row], size, sizes[second]
            update_run(method, own[first + 1 :], other[first + 1 :], *parts, sizes[first + 1 :])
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
def update_run(
    method: int, to_a: Floats, to_b: Floats, between: float, a: float, b: float, sizes: Floats
) -> None:
    """Turn `to_a` into the costs from clusters of `sizes` to the union of two of sizes a and b."""
    # The compiler vectorises each copy of the loop, knowing which formula it takes.
    if method == COMPLETE:
        _update_each(np.int64(COMPLETE), to_a, to_b, between, a, b, sizes)
    elif method == WARD:
        _update_each(np.int64(WARD), to_a, to_b, between, a, b, sizes)
    else:
        share_a, share_b, offset = blend(method, between, a, b)
        for place in range(len(sizes)):
            to_a[place] = share_a * to_a[place] + share_b * to_b[place] - offset


@inlined
def _update_each(
    method: Any, to_a: Floats, to_b: Floats, between: float, a: float, b: float, sizes: Floats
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
