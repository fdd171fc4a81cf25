"""A finished tree: its merges, cuts, branches and exports."""

import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import NamedTuple, Unpack

import numpy as np
import pandas as pd

from klaster.arrays import Data, Flags, Floats, Ints, Labels
from klaster.errors import KlasterError, choose
from klaster.kernels.threads import run_blocks
from klaster.kernels.trees.nodes import cophenetic_sums, place_nodes, sum_nodes
from klaster.metrics.space import MetricOptions, Space, as_space, rows_per_task

# Heights this close, relative to their size, differ only by rounding.
_TIE = 1e-10

# Newick reads an underscore outside quotes as a space.
_NEEDS_QUOTES = re.compile(r"""[\s()\[\]'":;,_]|^$""")


class NodePlaces(NamedTuple):
    """The rows from left to right. Node i holds ``order[starts[i] : starts[i] + counts[i]]``."""

    order: Ints
    starts: Ints
    counts: Ints


def node_totals(merges: Ints, leaf_values: Floats) -> Floats:
    """Return the sum of `leaf_values` under every node."""
    totals = np.append(leaf_values, np.empty(len(merges)))
    sum_nodes(merges, totals)
    return totals


@dataclass(frozen=True, eq=False, repr=False)
class Tree:
    """A binary tree over rows. Rows are the nodes 0 to n - 1, and merge i makes node n + i.

    Attributes
    ----------
    merges
        The two nodes of each merge, in merge order.
    heights
        The height of each merge.
    rows
        The names of the rows.
    weights
        The case weight of each row.
    method
        The linkage or divisive method.
    is_leaf
        If a weight of 0 left rows out, which of the input's rows are in the tree. A cut gives
        the others -1.

    Examples
    --------
    >>> import klaster as kl
    >>> tree = kl.linkage([[0], [1], [3], [10], [12]], "single")
    >>> tree.heights.tolist()
    [1.0, 2.0, 2.0, 7.0]
    >>> tree.cut(2).tolist()
    [0, 0, 0, 1, 1]
    >>> tree.cut(height=1.5).tolist()
    [0, 0, 1, 2, 3]
    """

    merges: Ints
    heights: Floats
    rows: pd.Index
    weights: Floats
    method: str
    is_leaf: Flags | None = None

    def __repr__(self) -> str:
        return f"<Tree: {self.method}, {self.n_rows:,} rows>"

    @property
    def n_rows(self) -> int:
        """The number of rows in the tree."""
        return len(self.rows)

    @cached_property
    def layout(self) -> NodePlaces:
        """Where each node's rows lie in `leaf_order`. A merge's first node is on the left."""
        merges, n_rows = self.merges, self.n_rows
        counts = node_totals(merges, np.ones(n_rows)).astype(np.int64)
        starts, order = np.zeros_like(counts), np.empty(n_rows, np.int64)
        place_nodes(merges, counts, starts)
        order[starts[:n_rows]] = np.arange(n_rows)
        return NodePlaces(order, starts, counts)

    @property
    def leaf_order(self) -> Ints:
        """The rows' positions from left to right, so that no branches cross."""
        return self.layout.order

    @property
    def sizes(self) -> Floats:
        """The summed case weight of the cluster that each merge makes."""
        return self._node_weights[self.n_rows :]

    @property
    def schedule(self) -> pd.DataFrame:
        """Each merge from step 1: its two nodes, height, size and the clusters left after it.

        For Ward, `within_ss` is the running sum of squares that SPSS prints.
        """
        table = pd.DataFrame(
            {"left": self.merges[:, 0], "right": self.merges[:, 1], "height": self.heights},
            index=pd.RangeIndex(1, self.n_rows, name="step"),
        )
        table["size"], table["clusters"] = self.sizes, np.arange(self.n_rows - 1, 0, -1)
        if self.method == "ward":
            table["within_ss"] = np.cumsum(self.heights**2 / 2)
        return table

    @property
    def coefficient(self) -> float:
        """The agglomerative or divisive coefficient: near 1 if rows join far below the top."""
        steps, sides = np.nonzero(self.merges < self.n_rows)
        weights = self.weights[self.merges[steps, sides]]
        is_repeated = (weights > 1) & np.array_equal(weights, np.rint(weights))
        joined = np.average(np.where(is_repeated, 0, self.heights[steps]), weights=weights)
        return float(1 - joined / self.heights.max()) if self.heights.any() else 0.0

    @property
    def has_ties(self) -> bool:
        """Whether two merges share a height above 0: a sign that other trees are as valid."""
        heights = np.sort(self.heights[self.heights > 0])
        return bool((np.diff(heights) <= _TIE * heights[1:]).any())

    def is_tied(self, k: int) -> bool:
        """Say whether the cut at `k` falls between two merges of one height."""
        made = self._merges_made(k, None)
        around = self.heights[max(made - 1, 0) : made + 1]
        return len(around) == 2 and made > 0 and bool(np.ptp(around) <= _TIE * around.max())

    @property
    def has_telling_heights(self) -> bool:
        """Whether a long branch marks a distinct group. Genie merges out of the heights' order."""
        return self.method != "genie"

    def longest_branch(self, ks: Iterable[int] | None = None) -> int:
        """Return the k, among `ks` if given, at which consecutive heights differ most."""
        rises = np.diff(self.heights, prepend=self.heights[0])[::-1]  # for k = 2, 3, ...
        if ks is None:
            return int(rises.argmax()) + 2
        possible = [k for k in ks if 2 <= k <= self.n_rows]
        if not possible:
            raise KlasterError(f"Give at least one k from 2 to {self.n_rows}.")
        return max(possible, key=lambda k: rises[k - 2])

    def cut(
        self, k: int | None = None, *, height: float | None = None, min_size: float = 0
    ) -> Ints:
        """Return each row's cluster, numbered from 0 in order of first appearance.

        Parameters
        ----------
        k
            The number of clusters: the last k - 1 merges are undone.
        height
            Instead of `k`: merges above this height are undone. With neither, the cut is at the
            longest branch.
        min_size
            Rows of a smaller cluster get -1, and `k` counts only the clusters of this size.
        """
        made = self._merges_made(k, height)
        if min_size > 0 and k is not None:
            made = self._merges_leaving(k, min_size)
        nodes = self._tops(made)
        is_large = self._node_weights[nodes] >= min_size if min_size > 0 else nodes >= 0
        first_rows = np.minimum.reduceat(self.leaf_order, self.layout.starts[nodes])
        numbers = np.full(len(nodes), -1)
        numbers[is_large] = first_rows[is_large].argsort().argsort()
        labels = np.repeat(numbers, self.layout.counts[nodes])[self.layout.starts[: self.n_rows]]
        if self.is_leaf is None:
            return labels
        with_left_out = np.full(len(self.is_leaf), -1)
        with_left_out[self.is_leaf] = labels
        return with_left_out

    def cuts(self, ks: Iterable[int]) -> pd.DataFrame:
        """Return the cluster of each row in the tree (down) at each k (across)."""
        leaves = slice(None) if self.is_leaf is None else self.is_leaf
        table = pd.DataFrame({k: self.cut(k)[leaves] for k in ks}, index=self.rows)
        return table.rename_axis(columns="k")

    def branch(
        self,
        row: Hashable | None = None,
        *,
        index: int | None = None,
        k: int | None = None,
        height: float | None = None,
    ) -> "Tree":
        """Return one branch below a cut, as a tree of its own.

        Parameters
        ----------
        row
            The name of a row in the branch.
        index
            Instead of `row`: the branch's place from the left, from 0.
        k, height
            The cut, as in `cut`.
        """
        if (row is None) == (index is None):
            raise KlasterError("Name the branch by either a row or an index.")
        nodes, (order, starts, counts) = self._tops(self._merges_made(k, height)), self.layout
        if index is None:
            name = row if row in self.rows else choose("row", row, self.rows.unique())
            place = starts[self.rows.get_indexer_for([name])[0]]
            index = int(np.searchsorted(starts[nodes], place, side="right")) - 1
        if not 0 <= index < len(nodes):
            raise KlasterError(f"This cut has {len(nodes)} branches, so index {index} is not one.")
        node = nodes[index]
        if counts[node] == 1:
            raise KlasterError(
                f"At this cut '{self.rows[order[starts[node]]]}' is alone. Cut higher for a branch."
            )
        is_within = (starts >= starts[node]) & (starts + counts <= starts[node] + counts[node])
        leaves, steps = is_within[: self.n_rows], is_within[self.n_rows :]
        merges = (np.cumsum(is_within) - 1)[self.merges[steps]]
        return Tree(
            merges, self.heights[steps], self.rows[leaves], self.weights[leaves], self.method
        )

    def cophenetic(
        self, X: Data | Space, metric: str = "euclidean", **metric_options: Unpack[MetricOptions]
    ) -> float:
        """Correlate the rows' distances with the heights at which they join (Sokal and Rohlf 1962).

        The result is NaN if either is constant.

        Parameters
        ----------
        X, metric, **metric_options
            The data that the tree was built on, as in `linkage`. No matrix is stored.
        """
        space = as_space(X, metric, **metric_options)
        if self.is_leaf is not None and space.n_rows == len(self.is_leaf):
            space = space.take(np.flatnonzero(self.is_leaf))
        if space.n_rows != self.n_rows:
            raise KlasterError(f"The tree has {self.n_rows} rows, but X has {space.n_rows}.")
        merges, heights, weights, places = self.merges, self.heights, self.weights, self.layout
        n_rows = space.n_rows
        boundaries = places.starts[merges[:, 1]] - 1
        by_boundary, last_rows = np.empty(n_rows - 1), np.empty(n_rows - 1, np.int64)
        by_boundary[boundaries] = heights
        last_rows[boundaries] = boundaries + places.counts[merges[:, 1]]
        ordered = space.take(places.order).points, weights[places.order], by_boundary, last_rows
        sums = run_blocks(
            lambda start, stop: cophenetic_sums(*ordered, start, stop, np.empty(n_rows)),
            n_rows,
            rows_per_task(n_rows),
            "Comparing the tree with the distances",
        )
        distance_sum, distance_squares, products = np.sum(sums, axis=0)
        pairs_by_merge = node_totals(merges, weights)[merges].prod(axis=1)
        n_pairs = pairs_by_merge.sum()
        if np.array_equal(weights, np.rint(weights)):  # a row's copies pair up at 0
            n_pairs += (weights * (weights - 1)).sum() / 2
        height_sum = (pairs_by_merge * heights).sum()
        height_squares = (pairs_by_merge * heights**2).sum()
        distance_scatter = distance_squares - distance_sum**2 / n_pairs
        height_scatter = height_squares - height_sum**2 / n_pairs
        if distance_scatter <= 1e-13 * distance_squares or height_scatter <= 1e-13 * height_squares:
            return float("nan")
        covariation = products - distance_sum * height_sum / n_pairs
        return float(covariation / np.sqrt(distance_scatter) / np.sqrt(height_scatter))

    def to_scipy(self) -> Floats:
        """Return SciPy's linkage matrix, whose last column counts rows, whatever their weights."""
        return np.column_stack([self.merges, self.heights, self.layout.counts[self.n_rows :]])

    def to_newick(self) -> str:
        """Return the tree in Newick format. A branch's length is the drop in height along it."""
        names, children = [_quoted(str(name)) for name in self.rows], self.merges.tolist()
        levels = [0.0] * len(names) + self.heights.tolist()
        pending: list[int | str] = [";", len(levels) - 1]
        written = []
        while pending:
            item = pending.pop()
            if isinstance(item, str):
                written.append(item)
            elif item < len(names):
                written.append(names[item])
            else:
                left, right = children[item - len(names)]
                drops = levels[item] - levels[left], levels[item] - levels[right]
                pending += [f":{drops[1]:.12g})", right, f":{drops[0]:.12g},", left, "("]
        return "".join(written)

    @classmethod
    def from_scipy(
        cls, matrix: Data, rows: Labels | None = None, method: str = "unknown"
    ) -> "Tree":
        """Make a tree from SciPy's linkage `matrix`, with the rows' names if given."""
        values = np.asarray(matrix)
        if values.dtype.kind not in "fiu" or values.shape[1:] != (4,) or not values.size:
            raise KlasterError(
                "A linkage matrix has four columns of numbers, and a row for each merge."
            )
        nodes, n_rows = values[:, :2], len(values) + 1
        uses_each_once = np.array_equal(np.sort(nodes, axis=None), np.arange(2 * n_rows - 2))
        if not uses_each_once or (nodes.max(axis=1) >= np.arange(n_rows, 2 * n_rows - 1)).any():
            raise KlasterError(
                "This matrix is no tree: each node must merge once, after it is made."
            )
        if not (np.isfinite(values[:, 2]) & (values[:, 2] >= 0)).all():
            raise KlasterError("The heights of a linkage matrix must be numbers, 0 or more.")
        names = pd.RangeIndex(n_rows) if rows is None else pd.Index(rows)
        if len(names) != n_rows:
            raise KlasterError(f"The matrix joins {n_rows} rows, not {len(names)}.")
        merges, heights = np.array(nodes, np.int64, order="C"), np.array(values[:, 2], np.float64)
        return cls(merges, heights, names, np.ones(n_rows), method)

    @cached_property
    def _node_weights(self) -> Floats:
        return node_totals(self.merges, self.weights)

    def _merges_made(self, k: int | None, height: float | None) -> int:
        if height is None:
            k = self.longest_branch() if k is None else k
            if not isinstance(k, Integral) or not 1 <= k <= self.n_rows:
                raise KlasterError(f"k must be a whole number from 1 to {self.n_rows}, not {k}.")
            return self.n_rows - int(k)
        if k is not None or not height >= 0:
            raise KlasterError("Cut at either a k or a height of 0 or more.")
        is_made = self.heights <= height
        made = int(is_made.sum())
        if not is_made[:made].all():
            above, below = self.heights[is_made.argmin()], self.heights[is_made][-1]
            raise KlasterError(
                f"The height {height:g} lies inside an inversion: a merge at {above:g} comes "
                f"before one at {below:g}. Cut by k instead."
            )
        return made

    def _merges_leaving(self, k: int, min_size: float) -> int:
        """Return the most merges that leave k clusters of at least `min_size`."""
        is_large = self._node_weights >= min_size
        gained = is_large[self.merges].sum(axis=1) - is_large[self.n_rows :]
        n_large = np.cumsum(np.append(is_large[-1], gained[::-1]))
        if n_large.max() < k:
            raise KlasterError(
                f"No cut gives {k} clusters of at least that size; the most is "
                f"{n_large.max()}. Lower k or the least size."
            )
        return self.n_rows - 1 - int(np.argmax(n_large == k))

    def _tops(self, made: int) -> Ints:
        """Return the clusters after `made` merges, as nodes from left to right."""
        parts = np.append(self.merges[made:], 2 * self.n_rows - 2)
        nodes: Ints = parts[parts < self.n_rows + made]
        return nodes.take(self.layout.starts[nodes].argsort())


def _quoted(name: str) -> str:
    return "'" + name.replace("'", "''") + "'" if _NEEDS_QUOTES.search(name) else name
