"""The tree of the variables, at the distance 1 - |r|."""

from dataclasses import replace

import numpy as np

from klaster import progress
from klaster.arrays import Floats
from klaster.explain.variables.correlations import Correlations
from klaster.kernels.threads import single_threaded_blas
from klaster.kernels.trees.forest import Edges
from klaster.metrics.matrix import matrix_cells, new_matrix
from klaster.metrics.space import Space, euclidean_space
from klaster.trees.assembly import STAGE, assemble
from klaster.trees.linkage import linkage
from klaster.trees.tree import Tree

_BLOCK = 128  # so many variables' correlations with all the others are held at a time
_SMALL_MATRIX = 1 << 21  # up to so many distances, 16 MB, the matrix is worth its room


def variable_tree(correlations: Correlations, method: str = "average") -> Tree:
    """Build the tree from the correlations.

    Average linkage of many variables and few rows does without a distance for each pair.
    """
    products, count = correlations.products, len(correlations.columns)
    if method == "average" and products.is_wide and matrix_cells(count) > _SMALL_MATRIX:
        vectors = euclidean_space(np.ascontiguousarray(products.stored.T))
        with single_threaded_blas():
            tree = assemble(vectors, method, np.ones(count), _link_vectors)
        return replace(tree, rows=correlations.columns)
    distances, filled = new_matrix(count), 0
    for start in range(0, count, _BLOCK):
        block = np.arange(start, min(start + _BLOCK, count))
        for place, row in enumerate(correlations.with_all(block), start + 1):
            distances[filled : filled + count - place] = 1 - np.abs(row[place:])
            filled += count - place
    return replace(linkage(distances, method, "precomputed"), rows=correlations.columns)


def _link_vectors(space: Space, copies: Floats) -> Edges:
    """Link unit vectors, whose products are correlations, by the nearest-neighbour chain.

    The chain is that of `follow_chain`. The linkage of a distance with an absolute value in it
    follows from no centre, so a search needs its group's summed |r| with every variable. Those
    sums add up when groups merge, and are kept for the groups that cost most to sum again.
    """
    assert space.values is not None
    vectors, count = space.values, len(copies)
    groups, sizes = np.arange(count), copies.copy()  # a group goes by one of its variables
    is_alive = np.ones(count, np.bool_)
    kept: dict[int, Floats] = {}

    def take_sums(group: int) -> Floats:
        if group in kept:
            return kept.pop(group)
        members, sums = np.flatnonzero(groups == group), np.zeros(count)
        for start in range(0, len(members), _BLOCK):
            block = members[start : start + _BLOCK]
            products = vectors[block] @ vectors.T
            sums += copies[block] @ np.abs(products, out=products)
        return sums * copies

    pairs, heights = np.empty((count - 1, 2), np.int64), np.empty(count - 1)
    chain: list[int] = []
    costs: list[float] = []  # of each link in the chain, from the one before
    n_merged = 0
    while n_merged < count - 1:
        if not chain:
            chain, costs = [int(groups[0])], [np.inf]
        tip, sums = chain[-1], take_sums(chain[-1])
        likeness = np.where(is_alive, np.bincount(groups, sums, count) / sizes, -np.inf)
        likeness[chain] = -np.inf  # only a tie can lead back into the chain
        other = int(likeness.argmax())
        if (cost := 1 - likeness[other] / sizes[tip]) < costs[-1]:
            chain.append(other)
            costs.append(cost)
        else:
            other = chain[-2]
            pairs[n_merged], heights[n_merged] = (other, tip), max(costs[-1], 0)
            del chain[-2:], costs[-2:]
            sums += take_sums(other)
            groups[groups == other] = tip
            sizes[tip], is_alive[other] = sizes[tip] + sizes[other], False
            n_merged += 1
            progress.report(STAGE, n_merged / (count - 1))
        if len(kept) == _BLOCK:  # the latest half may well be needed next, however small
            del kept[min(list(kept)[: _BLOCK // 2], key=sizes.item)]
        kept[tip] = sums
    return Edges(pairs, heights)
