"""The top of a tree, laid out for drawing. Below it, whole branches stand as single tips."""

from dataclasses import dataclass
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np

from klaster.arrays import Floats, Ints

if TYPE_CHECKING:
    from klaster.trees.tree import Tree

MOST_TIPS = 600


@dataclass(frozen=True)
class Outline:
    """The nodes that are drawn, from the last merge down, so that the root is first.

    Tip `i` takes up the stretch from `i` to `i + 1` of the axis along the leaves.

    Attributes
    ----------
    nodes, parents
        Each node's number in the tree, and its parent's place here. The root is its own parent.
    first, last
        The stretch that a node's tips take up.
    at, heights
        Where the node itself is.
    sizes
        The summed case weight of its leaves.
    tip_of_leaf
        For each of the tree's leaves, the tip that holds it.
    """

    nodes: Ints
    parents: Ints
    first: Ints
    last: Ints
    at: Floats
    heights: Floats
    sizes: Floats
    tip_of_leaf: Ints

    def clusters(self, of_leaves: Ints) -> Ints:
        """Return the cluster that all of a node's leaves are in, or 0 if there is none."""
        of_tips = np.zeros(self.last[0], np.int64)
        of_tips[self.tip_of_leaf] = of_leaves
        of_tips[self.tip_of_leaf[of_tips[self.tip_of_leaf] != of_leaves]] = 0
        changes = np.concatenate([[0], np.cumsum(np.diff(of_tips) != 0)])
        return np.where(changes[self.first] == changes[self.last - 1], of_tips[self.first], 0)


_known: "WeakKeyDictionary[Tree, Outline]" = WeakKeyDictionary()


def outline(tree: "Tree") -> Outline:
    """Return the layout of the last merges of `tree`, made once however often it is drawn."""
    if tree not in _known:
        _known[tree] = _lay_out(tree)
    return _known[tree]


def _lay_out(tree: "Tree") -> Outline:
    n_leaves, (order, starts, counts) = tree.n_rows, tree.layout
    children = tree.merges[::-1][: MOST_TIPS - 1].ravel()
    root = 2 * n_leaves - 2
    nodes = np.sort(np.append(children, root))[::-1]
    n_forks = len(children) // 2
    parents = np.append(0, np.argsort(-children) // 2)
    edges = np.append(np.sort(starts[nodes[n_forks:]]), n_leaves)
    first, last = np.searchsorted(edges, [starts[nodes], starts[nodes] + counts[nodes]])
    at = [0.0] * n_forks + (first[n_forks:] + 0.5).tolist()
    for child, parent in reversed(list(enumerate(parents.tolist()))[1:]):
        at[parent] += at[child] / 2
    tip_of_leaf = np.empty(n_leaves, np.int64)
    tip_of_leaf[order] = np.repeat(np.arange(n_forks + 1), np.diff(edges))
    heights = np.append(np.zeros(n_leaves), tree.heights)[nodes]
    sizes = np.append(tree.weights, tree.sizes)[nodes]
    return Outline(nodes, parents, first, last, np.array(at), heights, sizes, tip_of_leaf)
