"""The exact minimum spanning tree behind single linkage, Genie and HDBSCAN, in linear memory."""

from functools import partial

import numpy as np

from klaster import progress
from klaster.arrays import Floats
from klaster.kernels.distances import movable
from klaster.kernels.lanes import WIDTH
from klaster.kernels.threads import run_blocks
from klaster.kernels.trees.forest import SINGLE, Edges, new_forest
from klaster.kernels.trees.matrix import Source
from klaster.kernels.trees.neighbours import Indices, RowTree, fill_ranges, new_packet
from klaster.kernels.trees.spanning import (
    REMEMBERED,
    find_cheapest_exits,
    find_listed_exits,
    grow_prim,
    join_components,
    join_within,
    search_for_exits,
)
from klaster.metrics.space import Space
from klaster.trees.assembly import STAGE, merge_until_one
from klaster.trees.by_matrix import nearest_rows
from klaster.trees.neighbours import NeighbourSearch

# Up to this many rows and values, Prim's pass over all pairs is over before a tree would pay.
_FEW_ROWS, _FEW_CELLS = 2000, 100_000
# Lists of so many nearest neighbours answer most of the rounds. Core distances give longer ones.
# In a plane a list is cheap beside the later searches that it saves.
_LISTED, _LISTED_IN_PLANE, _MOST_LISTED = 6, 8, 16
_TASK_ROWS = 1 << 16
_SLOW_ROUND = (
    0.5  # the share of the components that it leaves; with searches, it is about a quarter
)


def spanning_tree(space: Space, algorithm: str = "auto") -> Edges:
    """Return the edges of the tree of least total distance, in no particular order."""
    if space.values is None:
        return _span_matrix(space)
    search = _new_search(space, algorithm)
    if search.tree is None:
        return _prim(space, np.zeros(space.n_rows))
    n_listed = _LISTED_IN_PLANE if space.values.shape[1] == 2 else _LISTED
    return _span_by_tree(search, search.tree, *search.nearest(min(n_listed, space.n_rows - 1)))


def reachability_tree(space: Space, sizes: Floats, min_samples: int) -> tuple[Edges, Floats]:
    """Return the spanning tree of mutual reachability, and each row's core distance.

    A row's core distance is the radius that holds `min_samples` of `sizes`, with its own. The
    mutual reachability of two rows is the greatest of their distance and their core distances.
    """
    search = _new_search(space, "auto")
    n_listed = min(max(min_samples - 1, _LISTED), _MOST_LISTED, space.n_rows - 1)
    cores, neighbours, costs = search.cores(sizes[search.order], min_samples, n_listed)
    if (tree := search.tree) is None:
        return _prim(space, cores), cores
    tree.cores[: space.n_rows] = cores
    fill_ranges(cores[:, None], tree.parent, tree.core_ranges)
    distances = np.empty(space.n_rows)
    distances[search.order] = search.distances(cores)
    return _span_by_tree(search, tree, neighbours, costs), distances


def _new_search(space: Space, algorithm: str) -> NeighbourSearch:
    is_small = space.n_rows <= _FEW_ROWS and np.size(space.values) <= _FEW_CELLS  # type: ignore[arg-type]
    return NeighbourSearch(space, not is_small if algorithm == "auto" else algorithm != "matrix")


def _span_by_tree(
    search: NeighbourSearch, tree: RowTree, neighbours: Indices, squares: Floats
) -> Edges:
    """Take each row's exit from its nearest neighbours if they prove it, and else by a search."""
    n_rows = len(neighbours)
    exits, costs = np.full(n_rows, -1, np.int32), np.zeros(n_rows)
    rounds = _Boruvka(tree.groups[:n_rows])

    def look_up(start: int, stop: int) -> None:
        find_listed_exits(tree, neighbours, squares, exits, costs, start, stop)

    def look_further(start: int, stop: int) -> None:
        packet, remembered = new_packet(tree, 1), np.full((REMEMBERED, 2), -1.0)
        search_for_exits(tree, packet, rounds.limits, exits, costs, start, stop, remembered)

    # At first a component whose cheapest exit is in doubt waits: most are soon joined by another.
    may_wait = True
    while (count := rounds.count) > 1:
        run_blocks(look_up, n_rows, _TASK_ROWS)
        rounds.offer(exits, costs, may_wait)
        if not may_wait and exits.min() < 0:
            fill_ranges(rounds.components.reshape(-1, 1), tree.parent, tree.group_ranges)
            run_blocks(look_further, n_rows, 2 * search.task_rows)
            rounds.offer(exits, costs)
        rounds.join(exits, costs)
        may_wait &= rounds.count < _SLOW_ROUND * count
    return Edges(rounds.edges.pairs, search.distances(rounds.edges.costs)).renamed(search.order)


def _span_matrix(space: Space) -> Edges:
    """Find every row's exit in each round, by one pass through a given matrix."""
    source = Source(space.points, SINGLE, np.ones(space.n_rows), True)
    rounds = _Boruvka(np.arange(space.n_rows, dtype=np.int32))
    while rounds.count > 1:
        partners, costs = nearest_rows(source, rounds.components.astype(np.int64))
        exits = partners.astype(np.int32)
        rounds.offer(exits, costs)
        rounds.join(exits, costs)
    return rounds.edges


class _Boruvka:
    """Each row's component, the cheapest edge out of each so far, and the edges already taken."""

    def __init__(self, components: Indices) -> None:
        self.components, self.count = components, len(components)
        self.edges = Edges(np.empty((self.count - 1, 2), np.int64), np.empty(self.count - 1))
        self.limits = np.full(self.count + 1, np.inf)
        self._rows, self._owner = np.empty((2, self.count + 1), np.int32)

    def offer(self, exits: Indices, costs: Floats, with_unknown: bool = False) -> None:
        """Take in the rows' edges out of their components."""
        find_cheapest_exits(self.components, exits, costs, self._rows, self.limits, with_unknown)

    def join(self, exits: Indices, costs: Floats) -> None:
        """End a round: join every component along its cheapest edge."""
        rows = self._rows[: self.count]
        run_blocks(
            partial(join_within, self.components, exits, rows, self._owner), self.count, _TASK_ROWS
        )
        self.count = join_components(self.components, exits, costs, rows, self._owner, self.edges)
        self.limits[: self.count] = np.inf
        progress.report(STAGE, 1 - np.log(self.count) / np.log(len(exits)))


def _prim(space: Space, cores: Floats) -> Edges:
    n_rows, points = space.n_rows, movable(space.points)
    forest, lines = new_forest(SINGLE, np.ones(n_rows)), np.full((5, n_rows + WIDTH), np.inf)
    lines[2, :n_rows], lines[3, :n_rows] = np.arange(n_rows), cores
    merge_until_one(grow_prim, lambda: points, forest, lines)
    return forest.edges()
