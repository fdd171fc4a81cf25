"""A k-d tree over cluster centres: how it is ordered, built, updated after merges and searched.

It has eight boxes to a node, and holds rounded copies of the centres, usually in float32. They
only rule candidates out, with a margin that covers the rounding; `exact_cost` decides among the
rest. The search is that of Friedman, Bentley and Finkel (1977), started from the query's own leaf.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from klaster.arrays import Floats, Ints
from klaster.kernels.jit import helper, inlined, kernel
from klaster.kernels.lanes import (
    WIDTH,
    Lanes,
    broadcast,
    first_lane,
    greater,
    greatest,
    least,
    lesser,
    load,
    magnitude,
    multiply_add,
    store,
    where_less,
)
from klaster.kernels.order import move_below, next_draw
from klaster.kernels.threads import run_blocks
from klaster.kernels.trees.centres import Centres, divisor_part, exact_cost, position
from klaster.kernels.trees.forest import Forest, beats

LEAF = 4 * WIDTH

_SAMPLE = 24
# Ranking so many candidates for a pivot costs about as much as one pass over a third of such a run.
_CANDIDATES, _LONG_RUN = 24, 1000

Rounded = NDArray[np.float32 | np.float64]

FAR = 1e38  # beyond any real cost, and short of an empty place's

_STACK = 16 * WIDTH


def arrange(centres: Centres, clusters: Ints, leaf: int = LEAF) -> Ints:
    """Return `clusters` in the order of a tree's leaves, of `leaf` clusters each."""
    order, keys = clusters.copy(), np.empty(len(clusters))

    def split(finest: int, start: int, stop: int) -> None:
        _split(centres, order, keys, start, stop, leaf, finest, np.empty((64, 2), np.int64))

    # Level by level from the root, so that the boxes of a level are split on all threads.
    smallest_task = box = leaf * WIDTH**3
    while box < len(order):
        box *= WIDTH
    while box >= smallest_task:
        run_blocks(partial(split, box // WIDTH if box > smallest_task else leaf), len(order), box)
        box //= WIDTH
    return order


@kernel
def _split(
    centres: Centres,
    order: Ints,
    keys: Floats,
    start: int,
    stop: int,
    leaf: int,
    finest: int,
    stack: Ints,
) -> None:
    stack[0, 0], stack[0, 1], depth = start, stop, 1
    while depth:
        depth -= 1
        start, stop = stack[depth, 0], stack[depth, 1]
        if stop - start <= finest:
            continue
        child = leaf
        while child * WIDTH < stop - start:
            child *= WIDTH
        middle = start + (stop - start + child - 1) // child // 2 * child
        column = _widest_column(centres, order, start, stop)
        for place in range(start, stop):
            keys[place] = position(centres, order[place], column)
        _select(keys, order, start, stop, middle)
        stack[depth, 1] = stack[depth + 1, 0] = middle
        stack[depth + 1, 1] = stop
        depth += 2


@inlined
def _widest_column(centres: Centres, order: Ints, start: int, stop: int) -> int:
    widest, widest_variance = 0, -1.0
    for column in range(centres.rows.shape[1]):
        first = position(centres, order[start], column)
        count = summed = squares = 0.0
        for place in range(start, stop, max((stop - start) // _SAMPLE, 1)):
            difference = position(centres, order[place], column) - first
            count, summed, squares = (
                count + 1,
                summed + difference,
                squares + difference * difference,
            )
        if squares - summed * summed / count > widest_variance:
            widest, widest_variance = column, squares - summed * summed / count
    return widest


@inlined
def _select(keys: Floats, order: Ints, start: int, stop: int, middle: int) -> None:
    """Move the least keys before `middle` (quickselect)."""
    draw = start + 1
    while stop - start > 1:
        draw = next_draw(draw)
        pivot = keys[start + (draw * (stop - start) >> 31)]
        if stop - start > _LONG_RUN:
            pivot = _likely_pivot(keys, start + draw % _CANDIDATES, stop, middle)
        edge = move_below(keys, order, start, stop, pivot)
        if edge == start:  # the pivot is the least key: set all its copies aside
            edge = move_below(keys, order, start, stop, np.nextafter(pivot, np.inf))
            if edge > middle:
                return
        if edge == middle:
            return
        start, stop = (edge, stop) if edge < middle else (start, edge)


@inlined
def _likely_pivot(keys: Floats, start: int, stop: int, middle: int) -> float:
    """Return a key that is likely to leave `middle` near the edge of the shorter part.

    That halves the passes of a random pivot (Floyd and Rivest 1975).
    """
    step, rank = (stop - start) // _CANDIDATES, (middle - start) * _CANDIDATES // (stop - start)
    rank += (3 * rank < _CANDIDATES) - (3 * rank > 2 * _CANDIDATES)
    pivot = np.inf
    for candidate in range(_CANDIDATES):
        key, n_up_to = keys[np.uint64(start + candidate * step)], 0
        for other in range(_CANDIDATES):
            n_up_to += keys[np.uint64(start + other * step)] <= key
        pivot = key if (n_up_to > rank) & (key < pivot) else pivot
    return pivot


class KdTree(NamedTuple):
    """An *entry* is one of a node's eight boxes: node * 8 + lane. The first ones box the leaves.

    A leaf's lines are its clusters' coordinates, variances and divisor parts. A node holds the
    least and the greatest of each line. An empty place has an infinite variance.
    """

    leaves: Rounded  # leaves x lines x LEAF
    lows: Rounded  # nodes x lines x WIDTH
    highs: Rounded
    child: Ints  # the node inside each entry, or -1 for a leaf
    parent: Ints  # the entry around each node, or -1 for the root
    cluster_at: Ints
    slot_of: Ints
    slot_names: Rounded  # `cluster_at` as floats, by which a search skips the cluster itself
    epsilon: float


def build(centres: Centres, forest: Forest, order: Ints) -> KdTree:
    """Index the clusters `order`, as `arrange` gave them."""
    if len(forest.sizes) <= 1 << 24:  # float32 holds the clusters' names exactly
        tree = _build(centres, forest, order, np.float32)
        if _resolves_its_leaves(tree):
            return tree
    return _build(centres, forest, order, np.float64)


def _build(
    centres: Centres, forest: Forest, order: Ints, dtype: type[np.float32 | np.float64]
) -> KdTree:
    n_leaves, n_lines = -(-len(order) // LEAF), centres.rows.shape[1] + 2
    child, parent = link_nodes(n_leaves)
    tree = KdTree(
        np.empty((n_leaves, n_lines, LEAF), dtype),
        np.full((len(parent), n_lines, WIDTH), np.inf, dtype),
        np.zeros((len(parent), n_lines, WIDTH), dtype),
        child,
        parent,
        order,
        np.empty(len(forest.sizes), np.int64),
        np.zeros(n_leaves * LEAF, dtype),
        float(np.finfo(dtype).eps),
    )
    run_blocks(lambda start, stop: _fill_leaves(tree, centres, forest, start, stop), n_leaves, 512)
    _box_nodes(tree)
    return tree


def link_nodes(n_leaves: int) -> tuple[Ints, Ints]:
    """Return the `child` and `parent` of a `KdTree` of so many leaves."""
    parents, level_stop, level_nodes = [], 0, -(-n_leaves // WIDTH)
    while level_nodes > 1:
        level_stop += level_nodes
        parents.append(level_stop * WIDTH + np.arange(level_nodes))
        level_nodes = -(-level_nodes // WIDTH)
    parent = np.concatenate([*parents, [-1]])
    child = np.full(len(parent) * WIDTH, -1)
    child[parent[:-1]] = np.arange(len(parent) - 1)
    return child, parent


def _resolves_its_leaves(tree: KdTree) -> bool:
    """Say whether the rounding margin is small beside nearly every leaf, so that it prunes."""
    if len(tree.leaves) < 100:
        return True
    nodes = len(tree.leaves) // WIDTH
    lows, highs = tree.lows[:nodes, :-2], tree.highs[:nodes, :-2]
    blurred = (highs - lows).max(axis=1) < 200 * tree.epsilon * np.abs(lows).max(axis=1)
    return bool(blurred.sum() <= 20)


@kernel
def _fill_leaves(tree: KdTree, centres: Centres, forest: Forest, start: int, stop: int) -> None:
    leaves = tree.leaves
    n_lines = leaves.shape[1]
    for leaf in range(start, stop):
        filled = min(LEAF, len(tree.cluster_at) - leaf * LEAF)
        for slot in range(leaf * LEAF, leaf * LEAF + filled):
            cluster = tree.cluster_at[slot]
            tree.slot_of[cluster], tree.slot_names[slot] = slot, cluster
            _write_slot(tree, centres, forest, cluster)
        for line in range(n_lines):
            for place in range(filled, LEAF):
                leaves[leaf, line, place] = np.inf if line == n_lines - 2 else leaves[leaf, line, 0]
            at = (leaf * n_lines + line) * LEAF
            low = high = load(leaves, at)
            for part in range(WIDTH, LEAF, WIDTH):
                low = lesser(low, load(leaves, at + part))
                high = greater(high, load(leaves, at + part))
            tree.lows[leaf // WIDTH, line, leaf % WIDTH] = least(low)
            tree.highs[leaf // WIDTH, line, leaf % WIDTH] = greatest(high)


@kernel
def _box_nodes(tree: KdTree) -> None:
    n_lines = tree.lows.shape[1]
    for node in range(len(tree.parent) - 1):
        above, place = tree.parent[node] // WIDTH, tree.parent[node] % WIDTH
        for line in range(n_lines):
            lows = load(tree.lows, (node * n_lines + line) * WIDTH)
            highs = load(tree.highs, (node * n_lines + line) * WIDTH)
            tree.lows[above, line, place] = least(lows)
            tree.highs[above, line, place] = greatest(where_less(lows, np.inf, highs, -np.inf))


@inlined
def _write_slot(tree: KdTree, centres: Centres, forest: Forest, cluster: int) -> None:
    leaf, place = tree.slot_of[cluster] // LEAF, tree.slot_of[cluster] % LEAF
    n_columns = centres.rows.shape[1]
    for column in range(n_columns):
        tree.leaves[leaf, column, place] = position(centres, cluster, column)
    tree.leaves[leaf, n_columns, place] = centres.variances[cluster]
    tree.leaves[leaf, n_columns + 1, place] = divisor_part(forest, cluster)


@inlined
def follow_merge(tree: KdTree, centres: Centres, forest: Forest, kept: int, gone: int) -> None:
    """Empty the place of `gone`, move `kept`, and widen the boxes that it has left."""
    n_lines = tree.leaves.shape[1]
    tree.leaves[tree.slot_of[gone] // LEAF, n_lines - 2, tree.slot_of[gone] % LEAF] = np.inf
    _write_slot(tree, centres, forest, kept)
    leaf, place = tree.slot_of[kept] // LEAF, tree.slot_of[kept] % LEAF
    entry, widened = leaf, True
    while entry >= 0 and widened:
        node, box, widened = entry // WIDTH, entry % WIDTH, False
        for line in range(n_lines):
            value = tree.leaves[leaf, line, place]
            if value < tree.lows[node, line, box]:
                tree.lows[node, line, box], widened = value, True
            if value > tree.highs[node, line, box]:
                tree.highs[node, line, box], widened = value, True
        entry = tree.parent[node]


@kernel
def follow_merges(tree: KdTree, centres: Centres, forest: Forest, since: int) -> None:
    """Follow each merge from the step `since` on."""
    for step in range(since, forest.merges[0]):
        follow_merge(tree, centres, forest, forest.pairs[step, 0], forest.pairs[step, 1])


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
    tree, centres, query, bounds, stack, stack_bounds, leaves_scanned = searcher
    slot = tree.slot_of[cluster]
    name = tree.slot_names[slot]
    margin = _load_query(tree, slot, query)
    best, best_cost, reach = -1, limit, _reach(limit, margin)
    climbed = slot // LEAF
    stack[0], stack_bounds[0] = climbed, 0
    depth, scanned = 1, 0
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
            box_bounds = _bound_boxes(tree, node, query)
            store(bounds, 0, box_bounds)
            near = (box_bounds <= reach) & unseen
            while near:
                box = first_lane(near)
                near &= near - 1
                stack[np.uint64(depth)] = node * WIDTH + box
                stack_bounds[np.uint64(depth)] = bounds[box]
                depth += 1
            continue
        scanned += 1
        if not _bound_leaf(tree, entry, query, name, reach, bounds):
            continue
        while True:
            place = _take_least(bounds, reach)
            if place < 0:
                break
            other = tree.cluster_at[np.uint64(entry * LEAF + place)]
            cost = exact_cost(centres, forest, cluster, other)
            if beats(cost, other, best_cost, best):
                best, best_cost, reach = other, cost, _reach(cost, margin)
    leaves_scanned[0] += scanned
    return best, best_cost


@inlined
def _load_query(tree: KdTree, slot: int, query: Rounded) -> float:
    """Copy a slot's lines, allowing for rounding, and return the margin to put on costs.

    Rounding two centres moves their distance d by at most e = epsilon * |query|, and a share
    epsilon of d. Since (d + e)^2 <= d^2 (1 + t) + e^2 (1 + 1/t), here with t = 1/1024, the first
    part goes into the margin and the second comes off the query's variance.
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
        at, own = start + column * WIDTH, broadcast(query[column])
        difference = greater(lesser(own, load(tree.highs, at)), load(tree.lows, at)) - own
        squares = multiply_add(difference, difference, squares)
    return squares / (load(tree.highs, start + (n_columns + 1) * WIDTH) + query[n_columns + 1])


@inlined
def _bound_leaf(
    tree: KdTree, leaf: int, query: Rounded, name: float, reach: float, bounds: Rounded
) -> bool:
    """Say whether any cluster in the leaf is within reach, and if so fill `bounds`."""
    leaves, n_columns = tree.leaves, len(query) - 2
    start = leaf * (n_columns + 2) * LEAF
    a, b, c, d = _line(leaves, start + n_columns * LEAF, query[n_columns])
    for column in range(n_columns):
        differences = _line(leaves, start + column * LEAF, -query[column])
        a, b = (
            multiply_add(differences[0], differences[0], a),
            multiply_add(differences[1], differences[1], b),
        )
        c, d = (
            multiply_add(differences[2], differences[2], c),
            multiply_add(differences[3], differences[3], d),
        )
    divisors = _line(leaves, start + (n_columns + 1) * LEAF, query[n_columns + 1])
    a, b, c, d = a / divisors[0], b / divisors[1], c / divisors[2], d / divisors[3]
    if not lesser(lesser(a, b), lesser(c, d)) <= reach:
        return False
    names = _line(tree.slot_names, leaf * LEAF, -name)
    store(bounds, 0, where_less(magnitude(names[0]), 0.5, np.inf, a))
    store(bounds, WIDTH, where_less(magnitude(names[1]), 0.5, np.inf, b))
    store(bounds, 2 * WIDTH, where_less(magnitude(names[2]), 0.5, np.inf, c))
    store(bounds, 3 * WIDTH, where_less(magnitude(names[3]), 0.5, np.inf, d))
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
