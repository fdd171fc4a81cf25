"""The exact nearest neighbour of a cluster, through the k-d tree."""

from typing import NamedTuple

import numpy as np

from klaster.arrays import Floats, Ints
from klaster.kernels.jit import helper, inlined, kernel
from klaster.kernels.lanes import (
    WIDTH,
    Lanes,
    first_lane,
    greater,
    least,
    lesser,
    load,
    magnitude,
    multiply_add,
    spread,
    store,
    where_less,
)
from klaster.kernels.trees.centres import Centres, exact_cost
from klaster.kernels.trees.forest import Forest, beats
from klaster.kernels.trees.kd_order import LEAF
from klaster.kernels.trees.kd_tree import FAR, KdTree, Rounded

_STACK = 16 * WIDTH


class Searcher(NamedTuple):
    """The tree and its clusters, with the scratch space of one thread."""

    tree: KdTree
    centres: Centres
    query: Rounded
    bounds: Rounded
    stack: Ints
    stack_bounds: Rounded
    leaves_scanned: Ints  # one cell


def new_searcher(tree: KdTree, centres: Centres) -> Searcher:
    """Give one thread its scratch space."""
    lengths = tree.leaves.shape[1], LEAF, _STACK
    query, bounds, stack_bounds = (np.empty(length, tree.leaves.dtype) for length in lengths)
    stack, count = np.empty(_STACK, np.int64), np.zeros(1, np.int64)
    return Searcher(tree, centres, query, bounds, stack, stack_bounds, count)


@kernel
def find_neighbours(
    searcher: Searcher, forest: Forest, clusters: Ints, neighbours: Ints, costs: Floats
) -> None:
    """Note the nearest neighbour of each of `clusters`, and the cost of merging with it."""
    for cluster in clusters:
        neighbours[cluster], costs[cluster] = nearest(searcher, forest, cluster, np.inf)


@helper
def nearest(searcher: Searcher, forest: Forest, cluster: int, limit: float) -> tuple[int, float]:
    """Return the neighbour of least cost and that cost, or (-1, `limit`) if all cost more.

    The search starts in the cluster's own leaf and climbs, looking into the boxes beside it.
    """
    tree, stack, stack_bounds, bounds = (
        searcher.tree,
        searcher.stack,
        searcher.stack_bounds,
        searcher.bounds,
    )
    slot = tree.slot_of[cluster]
    group = tree.slot_groups[slot]
    margin = _load_query(tree, slot, searcher.query)
    best, best_cost, reach = -1, limit, _reach(limit, margin)
    climbed = slot // LEAF
    stack[0], stack_bounds[0] = climbed, 0
    depth, scanned = 1 if tree.entry_groups[climbed] != group else 0, 0
    while depth or climbed >= 0:
        if depth:
            depth -= 1
            if stack_bounds[np.uint64(depth)] > reach:
                continue
            entry = stack[np.uint64(depth)]
            node, unseen = tree.child[np.uint64(entry)], 255
        else:
            entry, node, unseen = climbed, climbed // WIDTH, 255 ^ (1 << climbed % WIDTH)
            climbed = tree.parent[node]
        if node >= 0:
            box_bounds = _bound_boxes(tree, node, searcher.query)
            store(bounds, 0, box_bounds)
            near = (box_bounds <= reach) & unseen
            while near:
                box = first_lane(near)
                near &= near - 1
                stack[np.uint64(depth)] = node * WIDTH + box
                stack_bounds[np.uint64(depth)] = bounds[box]
                depth += tree.entry_groups[np.uint64(node * WIDTH + box)] != group
            continue
        scanned += 1
        if not _bound_leaf(tree, entry, searcher.query, group, reach, bounds):
            continue
        while True:
            place = _take_least(bounds, reach)
            if place < 0:
                break
            other = tree.cluster_at[np.uint64(entry * LEAF + place)]
            cost = exact_cost(searcher.centres, forest, cluster, other)
            if beats(cost, other, best_cost, best):
                best, best_cost, reach = other, cost, _reach(cost, margin)
    searcher.leaves_scanned[0] += scanned
    return best, best_cost


@inlined
def _load_query(tree: KdTree, slot: int, query: Rounded) -> float:
    """Copy a slot's lines, allowing for rounding, and return the margin to put on costs.

    Rounding two centres moves their distance d by at most e = epsilon * |query|, and a share
    epsilon of d. Since (d + e)^2 <= d^2 (1 + t) + e^2 (1 + 1/t), here with t = 1/1024, the first
    part goes into the margin and the second comes off the query's spread.
    """
    n_columns, squared_length = len(query) - 2, 0.0
    for line in range(n_columns + 2):
        query[line] = tree.leaves[np.uint64(slot // LEAF), line, np.uint64(slot % LEAF)]
    for column in range(n_columns):
        squared_length += query[column] * query[column]
    query[n_columns] -= 1100 * tree.epsilon**2 * squared_length + 1e-35
    return 1 + 1 / 1000 + (n_columns + 16) * tree.epsilon


@inlined
def _reach(cost: float, margin: float) -> float:
    return cost * margin if cost * margin < FAR else FAR


@inlined
def _bound_boxes(tree: KdTree, node: int, query: Rounded) -> Lanes:
    n_columns = len(query) - 2
    start = node * (n_columns + 2) * WIDTH
    squares = load(tree.lows, start + n_columns * WIDTH) + query[n_columns]
    for column in range(n_columns):
        at, own = start + column * WIDTH, spread(query[column])
        gap = greater(lesser(own, load(tree.highs, at)), load(tree.lows, at)) - own
        squares = multiply_add(gap, gap, squares)
    return squares / (load(tree.highs, start + (n_columns + 1) * WIDTH) + query[n_columns + 1])


@inlined
def _bound_leaf(
    tree: KdTree, leaf: int, query: Rounded, group: float, reach: float, bounds: Rounded
) -> bool:
    """Say whether any cluster in the leaf is within reach, and if so fill `bounds`."""
    leaves, n_columns = tree.leaves, len(query) - 2
    start = leaf * (n_columns + 2) * LEAF
    a, b, c, d = _line(leaves, start + n_columns * LEAF, query[n_columns])
    for column in range(n_columns):
        gaps = _line(leaves, start + column * LEAF, -query[column])
        a, b = multiply_add(gaps[0], gaps[0], a), multiply_add(gaps[1], gaps[1], b)
        c, d = multiply_add(gaps[2], gaps[2], c), multiply_add(gaps[3], gaps[3], d)
    divisors = _line(leaves, start + (n_columns + 1) * LEAF, query[n_columns + 1])
    a, b, c, d = a / divisors[0], b / divisors[1], c / divisors[2], d / divisors[3]
    if not lesser(lesser(a, b), lesser(c, d)) <= reach:
        return False
    groups = _line(tree.slot_groups, leaf * LEAF, -group)
    store(bounds, 0, where_less(magnitude(groups[0]), 0.5, np.inf, a))
    store(bounds, WIDTH, where_less(magnitude(groups[1]), 0.5, np.inf, b))
    store(bounds, 2 * WIDTH, where_less(magnitude(groups[2]), 0.5, np.inf, c))
    store(bounds, 3 * WIDTH, where_less(magnitude(groups[3]), 0.5, np.inf, d))
    return True


@inlined
def _line(array: Rounded, at: int, added: float) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Load one line of a leaf, plus a number."""
    return (
        load(array, at) + added,
        load(array, at + WIDTH) + added,
        load(array, at + 2 * WIDTH) + added,
        load(array, at + 3 * WIDTH) + added,
    )


@inlined
def _take_least(bounds: Rounded, reach: float) -> int:
    """Strike out the least of a leaf's bounds and return its place, or -1 if it is out of reach."""
    a, b = load(bounds, 0), load(bounds, WIDTH)
    c, d = load(bounds, 2 * WIDTH), load(bounds, 3 * WIDTH)
    lowest = least(lesser(lesser(a, b), lesser(c, d)))
    if lowest > reach:
        return -1
    found = (a == lowest) | (b == lowest) << 8 | (c == lowest) << 16 | (d == lowest) << 24
    place: int = first_lane(found)
    bounds[place] = np.inf
    return place
