"""A k-d tree over cluster centres, eight boxes to a node, that follows the clusters as they merge.

It holds rounded copies of the centres, usually in float32. They only rule candidates out, with
a margin that covers the rounding; `exact_cost` decides among the rest.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from klaster.arrays import Ints
from klaster.kernels.jit import inlined, kernel
from klaster.kernels.lanes import WIDTH, greater, greatest, least, lesser, load, where_less
from klaster.kernels.threads import run_blocks
from klaster.kernels.trees.centres import Centres, lightness, position
from klaster.kernels.trees.forest import Forest
from klaster.kernels.trees.kd_order import LEAF

Rounded = NDArray[Any]

FAR = 1e38  # beyond any real cost, and short of an empty place's


class KdTree(NamedTuple):
    """An *entry* is one of a node's eight boxes: node * 8 + lane. The first ones box the leaves.

    A leaf's lines are the coordinates, the spread and the lightness of its clusters. A node holds
    the least and the greatest of each line. An empty place has an infinite spread.
    """

    leaves: Rounded  # leaves x lines x LEAF
    lows: Rounded  # nodes x lines x WIDTH
    highs: Rounded
    child: Ints  # the node inside each entry, or -1 for a leaf
    parent: Ints  # the entry around each node, or -1 for the root
    cluster_at: Ints
    slot_of: Ints
    # A search skips its own group: itself, or its component of a spanning tree.
    slot_groups: Rounded
    entry_groups: Ints  # -1 where mixed
    epsilon: float


def build(centres: Centres, forest: Forest, order: Ints) -> KdTree:
    """Index the clusters `order`, as `arrange` gave them."""
    if len(forest.sizes) <= 1 << 24:  # float32 holds the groups' names exactly
        tree = _build(centres, forest, order, np.float32)
        if _resolves_its_leaves(tree):
            return tree
    return _build(centres, forest, order, np.float64)


def _build(centres: Centres, forest: Forest, order: Ints, dtype: Any) -> KdTree:
    n_leaves, n_lines = -(-len(order) // LEAF), centres.rows.shape[1] + 2
    child, parent = _link_nodes(n_leaves)
    tree = KdTree(
        np.empty((n_leaves, n_lines, LEAF), dtype),
        np.full((len(parent), n_lines, WIDTH), np.inf, dtype),
        np.zeros((len(parent), n_lines, WIDTH), dtype),
        child,
        parent,
        order,
        np.empty(len(forest.sizes), np.int64),
        np.zeros(n_leaves * LEAF, dtype),
        np.full(len(child), -1),
        float(np.finfo(dtype).eps),
    )
    run_blocks(lambda start, stop: _fill_leaves(tree, centres, forest, start, stop), n_leaves, 512)
    _box_nodes(tree)
    return tree


def _link_nodes(n_leaves: int) -> tuple[Ints, Ints]:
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
            tree.slot_of[cluster], tree.slot_groups[slot] = slot, cluster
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
    tree.leaves[leaf, n_columns, place] = centres.spreads[cluster]
    tree.leaves[leaf, n_columns + 1, place] = lightness(forest, cluster)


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
