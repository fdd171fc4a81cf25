"""Clusters of Euclidean rows, held in linear memory, and the exact cost between two of them.

Searches look only at the centres. They rely on one bound, which for Ward, rms, centroid, median
and single linkage is the cost itself. Costs here are always squares::

    cost >= (squared distance of the centres + spread + spread) / (lightness + lightness)
"""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from klaster.arrays import Floats, Ints
from klaster.kernels.jit import helper, inlined
from klaster.kernels.lanes import WIDTH, load, multiply_add, spread, total
from klaster.kernels.trees.forest import Forest, join
from klaster.kernels.trees.formulas import COMPLETE, RMS, WARD, WEIGHTED, share_of, ward_factor


class Centres(NamedTuple):
    """Each cluster's centre, as the row it is named after plus an offset.

    Kept apart, the two lose no digits when a tight group lies far from the origin.
    """

    rows: Floats
    offsets: Floats
    origin: Floats  # what the searches subtract before they round
    spreads: Floats  # the mean squared distance to the centre, where the bound may use it
    next_member: Ints  # each cluster's rows form a ring
    shares: Floats  # how much of its cluster a row stands for


def new_centres(rows: Floats, origin: Floats) -> Centres:
    """Start with each row as a cluster of its own."""
    count = len(rows)
    members = np.arange(count), np.ones(count)
    return Centres(rows, np.zeros(rows.shape), origin, np.zeros(count), *members)


@inlined
def position(centres: Centres, cluster: int, column: int) -> float:
    """Return one coordinate of a centre, as the searches see it."""
    place = np.uint64(cluster)
    anchor: float = centres.rows[place, column] - centres.origin[column]
    offset: float = centres.offsets[place, column]
    return anchor + offset


@inlined
def lightness(forest: Forest, cluster: int) -> float:
    """Return a cluster's part of the bound's divisor. The floor keeps it within float32."""
    if forest.method != WARD:
        return 0.5
    half_inverse: float = 0.5 / forest.sizes[cluster]
    return half_inverse if half_inverse > 1e-9 else 1e-9


@register_jitable  # type: ignore[untyped-decorator]  # Python calls it too
def needs_members(method: int) -> bool:
    """Say whether the cost depends on every pair of rows, and not on the centres alone."""
    return COMPLETE <= method <= WEIGHTED


@inlined
def exact_cost(centres: Centres, forest: Forest, a: int, b: int) -> float:
    """Return the cost of merging two clusters: the same to the last bit in either order."""
    if needs_members(forest.method):
        first, second = (a, b) if a < b else (b, a)
        members = centres.next_member, centres.shares
        return _member_cost(centres.rows, *members, forest.method, first, second)
    cost = _squared_gap(centres.rows, centres.offsets, a, b)
    if forest.method == WARD:
        cost *= ward_factor(forest.sizes[a], forest.sizes[b])
    elif forest.method == RMS:
        cost += centres.spreads[a] + centres.spreads[b]
    return cost


@inlined
def _squared_gap(rows: Floats, offsets: Floats | None, a: int, b: int) -> float:
    n_columns = rows.shape[1]
    in_lanes = n_columns & -WIDTH
    squares = 0.0
    if in_lanes:
        sums = spread(0.0)
        for column in range(0, in_lanes, WIDTH):
            at_a, at_b = a * n_columns + column, b * n_columns + column
            gaps = load(rows, at_a) - load(rows, at_b)
            if offsets is not None:
                gaps += load(offsets, at_a) - load(offsets, at_b)
            sums = multiply_add(gaps, gaps, sums)
        squares = total(sums)
    row_a, row_b = np.uint64(a), np.uint64(b)
    for column in range(in_lanes, n_columns):
        place = np.uint64(column)
        gap = rows[row_a, place] - rows[row_b, place]
        if offsets is not None:
            gap += offsets[row_a, place] - offsets[row_b, place]
        squares += gap * gap
    return squares


@helper
def _member_cost(
    rows: Floats, next_member: Ints, shares: Floats, method: int, a: int, b: int
) -> float:
    greatest = mean = 0.0
    row, other = a, b
    while True:
        squared = _squared_gap(rows, None, row, other)
        if method != COMPLETE:
            mean += shares[row] * shares[other] * np.sqrt(squared)
        elif squared > greatest:
            greatest = squared
        other = next_member[other]
        if other == b:
            row = next_member[row]
            if row == a:
                return greatest if method == COMPLETE else mean * mean


@inlined
def merge_centres(centres: Centres, forest: Forest, a: int, b: int, cost: float) -> tuple[int, int]:
    """Merge two clusters, and return (kept, gone). The larger is kept, as its centre moves less."""
    kept, gone = (a, b) if forest.sizes[a] >= forest.sizes[b] else (b, a)
    method, rows, offsets, spreads = forest.method, centres.rows, centres.offsets, centres.spreads
    share = share_of(method, forest.sizes[gone], forest.sizes[kept])
    squared = 0.0
    for column in range(rows.shape[1]):
        gap = rows[gone, column] - rows[kept, column]
        gap += offsets[gone, column] - offsets[kept, column]
        offsets[kept, column] += share * gap
        squared += gap * gap
    if method == RMS or method == COMPLETE:  # noqa: SIM109
        spreads[kept] = (1 - share) * (spreads[kept] + share * squared) + share * spreads[gone]
    if needs_members(method):
        _scale_shares(centres, kept, 1 - share)
        _scale_shares(centres, gone, share)
        ring = centres.next_member
        ring[kept], ring[gone] = ring[gone], ring[kept]
    join(forest, kept, gone, cost)
    return kept, gone


@inlined
def _scale_shares(centres: Centres, cluster: int, factor: float) -> None:
    centres.shares[cluster] *= factor
    row = centres.next_member[cluster]
    while row != cluster:
        centres.shares[row] *= factor
        row = centres.next_member[row]
