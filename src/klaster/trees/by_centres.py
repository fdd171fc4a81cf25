"""Linkage of Euclidean rows in linear memory, from the clusters' centres.

Each round finds the nearest neighbour of every cluster and merges all mutual pairs (Murtagh 1983,
"A survey of recent advances in hierarchical clustering algorithms"). The last few clusters are
merged by the nearest-neighbour chain, or on a matrix.
"""

import numpy as np

from klaster.arrays import Floats
from klaster.kernels.distances import EUCLIDEAN, from_rows
from klaster.kernels.threads import run_blocks
from klaster.kernels.trees.centres import Centres, merge_mutual, needs_members
from klaster.kernels.trees.chain import follow_chain, merge_cheapest, new_chain, new_queue
from klaster.kernels.trees.forest import (
    CENTROID,
    WARD,
    Edges,
    Forest,
    concatenate,
    new_forest,
)
from klaster.kernels.trees.matrix import fill_cluster_rows
from klaster.metrics.matrix import matrix_fits, new_matrix
from klaster.metrics.space import rows_per_task
from klaster.trees.assembly import merge_until_one, report_merges
from klaster.trees.by_matrix import link_costs
from klaster.trees.searches import KdSearch, ProductSearch, sorted_centres

# Up to this many rows and values, rounds and threads cost more than they save.
_SMALL, _SMALL_CELLS = 2000, 50_000
# A k-d tree that visits more than this share of its leaves loses to dot products.
_MOST_SCANNED = 0.25
# Complete, average and weighted linkage finish on a matrix of at most 1 GB where they can.
_SMALL_MATRIX, _MATRIX_ROWS = 400, 16_000
# They start on one up to this many rows, and past this many columns unless boxes rule out much.
_FEW_ROWS, _MANY_COLUMNS = 700, 12
_MOST_SEARCHES_PER_ROW = 12
# Clusters wait for a reason to search, but a round with so few that are due takes on that many
# more. With few columns a search costs too little to be worth putting off.
_FEWEST_DUE, _SMALLEST_BATCH, _FEW_COLUMNS = 0.05, 100, 4


def is_too_small_to_search(values: Floats, method: int) -> bool:
    """Say whether measuring all the pairs is over before a search would have paid for itself."""
    n_rows, n_columns = len(values), int(values.shape[1])
    if needs_members(method):
        return n_rows <= (_SMALL if n_columns > _MANY_COLUMNS else _FEW_ROWS)
    return n_rows <= _SMALL // 2 and values.size > _SMALL_CELLS


def link_centres(values: Floats, method: int, sizes: Floats, algorithm: str) -> Edges | None:
    """Link distinct rows, and return the merges with their heights.

    Returns None if `algorithm` is auto and passes over all the pairs would be quicker.
    """
    n_rows, is_wide = len(values), values.shape[1] > _MANY_COLUMNS
    may_decline = algorithm == "auto" and matrix_fits(n_rows)
    centres, order, unit = sorted_centres(values)
    size_unit = 4.0 ** np.floor(np.log2(sizes.min()) / 2)  # keeps 1 / size within float32
    forest = new_forest(method, sizes[order] / size_unit)
    tree_search = KdSearch(centres, forest)
    route = _quickest_route(tree_search) if algorithm == "auto" else algorithm
    if may_decline and needs_members(method) and is_wide and route == "products":
        return None
    search = ProductSearch(centres, forest) if route == "products" else tree_search
    if may_decline and isinstance(search, ProductSearch) and not search.is_sharp:
        return None
    on_matrix = []
    if method >= CENTROID:
        search.find(np.arange(n_rows))
        queue = new_queue(search.neighbours, search.costs)
        merge_until_one(merge_cheapest, tree_search.searcher, forest, queue)
    elif route != "chain":
        _merge_in_rounds(search, forest)
        if needs_members(method) and matrix_fits(forest.n_alive()):
            on_matrix = [_finish_on_matrix(centres, forest)]
        elif search is not tree_search:
            tree_search.rebuild()
    if not on_matrix:
        merge_until_one(follow_chain, tree_search.searcher, forest, new_chain(forest))
    pairs, squares = forest.edges()
    edges = concatenate([Edges(pairs, np.sqrt(squares)), *on_matrix])
    unit *= np.sqrt(size_unit) if method == WARD else 1
    return Edges(order.take(edges.pairs), edges.costs * unit)


def _quickest_route(search: KdSearch) -> str:
    n_rows, n_columns = search.centres.rows.shape
    if n_rows <= _SMALL and n_rows * n_columns <= _SMALL_CELLS:
        return "kd_tree" if needs_members(search.forest.method) else "chain"
    return "kd_tree" if search.scanned_share() < _MOST_SCANNED else "products"


def _merge_in_rounds(search: KdSearch | ProductSearch, forest: Forest) -> None:
    """Merge mutual neighbours until few clusters are left, or the rounds starve."""
    alive = forest.alive()
    enough = max(len(alive) // 200, 1)
    if needs_members(forest.method):
        enough = min(max(len(alive) // 4, _SMALL_MATRIX), _MATRIX_ROWS)
    due, listed, all_known = alive.copy(), np.empty_like(alive), True
    may_wait = search.centres.rows.shape[1] > _FEW_COLUMNS and len(alive) > _SMALL
    searches_left = _MOST_SEARCHES_PER_ROW * len(alive)
    while len(alive) > enough and searches_left > 0:
        searches_left -= search.find(due)
        before = int(forest.merges[0])
        known = search.neighbours, search.costs
        due = listed[: merge_mutual(search.centres, forest, alive, *known, may_wait, listed)]
        alive = alive[: forest.n_alive()]
        search.follow(before)
        report_merges(forest)
        if all_known and forest.merges[0] - before < search.fewest_merges():
            return
        if may_wait:
            batch = int(_FEWEST_DUE * len(alive)) + _SMALLEST_BATCH
            unknown = alive[search.neighbours[alive] < 0]
            all_known = len(unknown) <= batch
            if all_known:
                due = unknown
            elif len(due) < batch:  # those whose last costs were least are likeliest to merge next
                due = np.union1d(
                    due, unknown[np.argpartition(search.costs[unknown], batch)[:batch]]
                )


def _finish_on_matrix(centres: Centres, forest: Forest) -> Edges:
    """Fill the matrix between the clusters that are left, in one pass over the pairs of rows."""
    owner, alive = forest.owner, forest.alive()
    while not np.array_equal(owner, above := owner[owner]):
        owner = above
    members = np.argsort(owner, kind="stable")
    bounds = np.append(np.searchsorted(owner[members], alive), len(members))
    points = from_rows(centres.rows[members], EUCLIDEAN, 2.0, np.ones(centres.rows.shape[1]))
    shares, costs = centres.shares[members], new_matrix(len(alive))

    def fill(start: int, stop: int) -> None:
        lines = np.empty((2, len(members)))
        fill_cluster_rows(points, forest.method, bounds, shares, start, stop, costs, lines)

    block = max(4 * rows_per_task(len(members)) * len(alive) // len(members), 1)
    run_blocks(fill, len(alive), block, "Measuring distances")
    return link_costs(costs, forest.method, forest.sizes[alive]).renamed(alive)
