"""Follow the rows from neighbour to neighbour, round whatever bends their shape has.

Seen along a straight line, a ring or an arc is thin where it runs with the line and dense where
it turns across it. Measured along itself, it shows no valley.
"""

import numpy as np

from klaster.arrays import Flags, Floats, Ints
from klaster.evidence.gaps.valleys import Line
from klaster.kernels.threads import run_blocks

_MOST_ROWS = 2_000
_NEIGHBOURS = 10
_BLOCK_ROWS = 128


class Paths:
    """A sample of rows, which come in random order, each linked to its nearest ones."""

    def __init__(self, values: Floats, weights: Floats) -> None:
        points, self.weights = values[:_MOST_ROWS], weights[:_MOST_ROWS]
        squares, count = np.square(points).sum(axis=1), min(_NEIGHBOURS, len(points) - 1)

        def nearest(start: int, stop: int) -> Ints:
            excess = squares - 2 * points[start:stop] @ points.T
            np.fill_diagonal(excess[:, start:], np.inf)
            others: Ints = excess.argpartition(count - 1)[:, :count].flatten()
            return others

        others = np.concatenate(run_blocks(nearest, len(points), _BLOCK_ROWS))
        self.links = np.array([np.arange(len(points)).repeat(count), others])
        self.is_mutual = (self.links[0] == others.reshape(-1, count)[others].T).any(axis=0)
        self.lengths = np.linalg.norm(np.subtract(*points[self.links]), axis=1)

    def between(self, codes: Ints, first: int, second: int) -> Line | None:
        """Place two clusters' rows by the length of their way to the border between the two.

        None if there is no such border, or if the ways are too short to have a shape.
        """
        codes = codes[: len(self.weights)]
        sides = (codes == second).astype(np.int8) - (codes == first)
        ends = sides[self.links]
        is_inside, is_across = ends[0] * ends[1] > 0, ends[0] * ends[1] < 0
        # The rows of a sparse cluster link to a dense one even across empty space.
        if not (is_across & self.is_mutual).any():
            return None
        depths = self._depths(is_inside, is_across)
        own = np.flatnonzero(np.isfinite(depths))
        is_second = sides[own] > 0
        reached, sizes = np.bincount(is_second), np.bincount(sides + 1)[::2]
        if (reached < np.minimum(sizes, _NEIGHBOURS)).any():  # a few strays make no bridge
            return None
        low, high = np.median(depths[own[~is_second]]), np.median(depths[own[is_second]])
        if low + high <= 2 * np.median(self.lengths[is_inside | is_across]):
            return None
        return Line((sides[own] * depths[own] + low) / (low + high), self.weights[own], is_second)

    def _depths(self, is_inside: Flags, is_across: Flags) -> Floats:
        from scipy.sparse import csgraph, csr_array

        # The border is one more node, half way along each link that crosses it.
        border = len(self.weights)
        to_border = np.full(border, np.inf)
        for rows in self.links[:, is_across]:
            np.minimum.at(to_border, rows, self.lengths[is_across] / 2)
        near = np.flatnonzero(np.isfinite(to_border))
        starts, stops = np.hstack([self.links[:, is_inside], [near, np.full_like(near, border)]])
        lengths = np.append(self.lengths[is_inside], to_border[near])
        graph = csr_array((lengths, (starts, stops)), (border + 1, border + 1))
        depths: Floats = csgraph.dijkstra(graph, directed=False, indices=border)[:border]
        return depths
