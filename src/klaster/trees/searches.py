"""The two searches for nearest clusters. Both are exact, so they find the same neighbours."""

import numpy as np

from klaster.arrays import Floats, Ints
from klaster.kernels.lanes import PANEL
from klaster.kernels.order import take_rows
from klaster.kernels.threads import run_blocks, run_tasks
from klaster.kernels.trees import kd_tree, products
from klaster.kernels.trees.centres import Centres, new_centres
from klaster.kernels.trees.forest import Forest
from klaster.kernels.trees.kd_tree import Searcher, arrange, find_neighbours, new_searcher

_PROBES = 32
_BLOCK_CELLS = 1 << 17


class KdSearch:
    """For few columns. The clusters must start out in the order that `arrange` gives."""

    # Boxes widen and empty as clusters merge, so the tree is rebuilt at this share of its size.
    REBUILD_AT = 0.6

    def __init__(self, centres: Centres, forest: Forest) -> None:
        self.centres, self.forest = centres, forest
        count = len(forest.sizes)
        self.neighbours, self.costs = np.empty(count, np.int64), np.empty(count)
        self.tree = kd_tree.build(centres, forest, np.arange(count))

    def searcher(self) -> Searcher:
        """Return scratch space on a tree that is fit to search."""
        if self._is_stale():
            self.rebuild()
        return new_searcher(self.tree, self.centres)

    def rebuild(self) -> None:
        """Index the clusters that are alive now."""
        indexed = self.tree.cluster_at
        alive = indexed[self.forest.owner[indexed] == indexed]
        self.tree = kd_tree.build(self.centres, self.forest, arrange(self.centres, alive))

    def find(self, clusters: Ints) -> int:
        """Update the neighbours and costs of `clusters`, and return how many had to search."""
        if self._is_stale():
            self.rebuild()

        def search(start: int, stop: int) -> None:
            searcher = new_searcher(self.tree, self.centres)
            find_neighbours(
                searcher, self.forest, clusters[start:stop], self.neighbours, self.costs
            )

        block = max(64, 2048 >> self.centres.rows.shape[1] // 3)
        run_blocks(search, len(clusters), block)
        return len(clusters)

    def follow(self, since: int) -> None:
        """Take in the merges from the step `since` on."""
        if not self._is_stale():  # else the next search rebuilds the tree
            kd_tree.follow_merges(self.tree, self.centres, self.forest, since)

    def fewest_merges(self) -> int:
        """Return how many merges make a round cheaper than the chain."""
        return 16 + self.forest.n_alive() // 1000

    def scanned_share(self) -> float:
        """Return the share of the leaves that a search visits, by trying a few."""
        searcher, probes = self.searcher(), _spaced(len(self.costs))
        find_neighbours(searcher, self.forest, probes, self.neighbours, self.costs)
        return float(searcher.leaves_scanned[0] / len(probes) / len(self.tree.leaves))

    def _is_stale(self) -> bool:
        n_indexed = len(self.tree.cluster_at)
        return self.forest.n_alive() < self.REBUILD_AT * n_indexed and n_indexed > 200


class ProductSearch:
    """For many columns, where boxes rule out too little."""

    # A task scans so many queries against so many others, whose directions stay in the cache.
    QUERIES, OTHERS = 256, 2048
    # Coarse rounding rules out too little, and so does any if most distances tie. So each precision
    # is allowed so many exact costs in a search; where rounding plays no part, it takes about 15.
    PRECISIONS = (np.int16, 40), (np.float32, 200), (np.float64, 200)

    def __init__(self, centres: Centres, forest: Forest) -> None:
        self.centres, self.forest = centres, forest
        count = len(forest.sizes)
        self.neighbours, self.costs = np.empty(count, np.int64), np.empty(count)
        shape = count, products.SHORTLIST
        lists = np.zeros(shape, np.int64), np.empty(shape)
        self.known = products.Neighbours(self.neighbours, self.costs, *lists)
        self.is_listed = np.zeros(count, np.bool_)
        self.alive = np.arange(count)
        for precision, allowed in self.PRECISIONS:
            self.coded = products.new_coded(centres.rows.shape, precision)
            self._encode(self.alive)
            self._forget(probes := _spaced(count))
            self.is_sharp = self._search(probes) < allowed * _PROBES
            if self.is_sharp:
                break

    def find(self, clusters: Ints) -> int:
        """Update the neighbours and costs of `clusters`, and return how many had to search."""
        if len(clusters) == len(self.costs):
            self._search_all()
            return len(clusters)
        listed = clusters[self.is_listed[clusters]]
        proven = np.empty(len(listed), np.bool_)

        def recall(start: int, stop: int) -> None:
            part = slice(start, stop)
            state = self.coded, self.centres, self.forest
            products.recall(*state, self.known, listed[part], proven[part])

        run_blocks(recall, len(listed), self.QUERIES)
        unlisted = clusters[~self.is_listed[clusters]]
        self._forget(unlisted)
        rest = np.concatenate([unlisted, listed[~proven]])
        tasks = 2 * -(-len(rest) // (2 * self.QUERIES))
        block = PANEL * -(-len(rest) // (tasks * PANEL)) if tasks else PANEL
        run_blocks(lambda start, stop: self._search(rest[start:stop]), len(rest), block)
        return len(rest)

    def follow(self, since: int) -> None:
        """Take in the merges from the step `since` on."""
        kept = self.forest.edges().pairs[since:, 0].copy()
        self.alive = self.alive[self.forest.owner[self.alive] == self.alive]
        self.is_listed[kept] = False
        self._encode(kept)

    def fewest_merges(self) -> int:
        """Return how many merges make a round cheaper than the chain."""
        return 3

    def _encode(self, clusters: Ints) -> None:
        def encode(start: int, stop: int) -> None:
            products.encode(self.coded, self.centres, self.forest, clusters[start:stop])

        run_blocks(encode, len(clusters), self.QUERIES)

    def _forget(self, queries: Ints) -> None:
        products.forget(self.coded, self.known, queries)
        self.is_listed[queries] = True

    def _search(self, queries: Ints) -> int:
        scratch = products.new_scratch(self.coded)
        return sum(self._scan(queries, others, False, scratch) for others in self._blocks())

    def _search_all(self) -> None:
        """Multiply each two blocks only once, in waves of pairs that share no block."""
        self._forget(self.alive)
        blocks = self._blocks()

        def scan(pair: tuple[int, int]) -> None:
            first, second = pair
            scratch = products.new_scratch(self.coded)
            self._scan(blocks[first], blocks[second], first != second, scratch)

        places = range(len(blocks))
        run_tasks(scan, zip(places, places, strict=True))  # the nearest are often in one's own
        for wave in places:
            pairs = [(place, (wave - place) % len(blocks)) for place in places]
            run_tasks(scan, [(first, second) for first, second in pairs if first < second])

    def _blocks(self) -> list[Ints]:
        """Split the living clusters, more finely if a wave would else leave threads idle."""
        size = self.OTHERS if len(self.alive) > 16 * self.OTHERS else self.OTHERS // 2
        return [self.alive[start : start + size] for start in range(0, len(self.alive), size)]

    def _scan(self, queries: Ints, others: Ints, both_ways: bool, scratch: products.Scratch) -> int:
        return products.scan_products(
            self.coded, self.centres, self.forest, self.known, queries, others, both_ways, scratch
        )


def _spaced(count: int) -> Ints:
    return np.arange(0, count, max(count // _PROBES, 1))


def sorted_centres(values: Floats) -> tuple[Centres, Ints, float]:
    """Return centres in k-d order and in units that suit float32, that order, and their unit."""
    origin = np.median(values[:: len(values) // 64 + 1], axis=0)

    def farthest(start: int, stop: int) -> float:
        return float(np.abs(values[start:stop] - origin).max())

    extent = max(run_blocks(farthest, len(values), 1 + _BLOCK_CELLS // values.shape[1]))
    unit = float(np.ldexp(1.0, max(np.frexp(extent)[1] - 30, -600)))  # a power of two is exact
    order = arrange(new_centres(values, origin), np.arange(len(values)))
    rows = take_rows(values, order)
    rows /= unit
    return new_centres(rows, origin / unit), order, unit
