"""The assignment step of k-means, for rows in memory, on all threads."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from klaster.arrays import Floats, Ints, as_kernel_array
from klaster.kernels.lanes import aligned_zeros
from klaster.kernels.order import sort_rows
from klaster.kernels.partitions.nearest import (
    Numbers,
    Quantised,
    QuantisedCentres,
    Tile,
    measure,
    new_tile,
    quantise,
    quantise_centres,
    reassign,
)
from klaster.kernels.partitions.sums import ClusterSums, extent, move_rows
from klaster.kernels.threads import run_blocks

# A block's work, in products of a row's value with a centre's.
_LEAST_WORK = 1 << 22
_MOST_WORK = 1 << 30
_USUAL_BLOCKS = 16
_MOST_ROWS = 1 << 18


@dataclass(frozen=True)
class FarthestRows:
    """Up to `count` distinct rows farthest from their centres, the farthest first."""

    count: int
    values: Floats
    squares: Floats

    @classmethod
    def among(cls, count: int, values: Floats, squares: Floats) -> "FarthestRows":
        """Pick them from rows at the given squared distances. Values decide a tie."""
        order, is_new = sort_rows(np.column_stack([-squares, values]))
        kept = order[is_new][:count]
        return cls(count, values[kept], squares[kept])

    def merge(self, other: "FarthestRows") -> "FarthestRows":
        """Summarise the rows of both summaries."""
        values = np.concatenate([self.values, other.values])
        return self.among(self.count, values, np.concatenate([self.squares, other.squares]))


class Assignment:
    """Weighted rows that remember their clusters, so that a small move of the centres is cheap.

    Every answer depends only on the rows and the centres given, and merges with the answer of
    other rows. Parts of one table share the `grid` of their merged `sums.extent`.
    """

    def __init__(self, values: Floats, weights: Floats, grid: Floats | None = None) -> None:
        self.values, self.weights = values, weights
        self.grid = extent(values, weights).grid() if grid is None else grid
        self._centres = np.empty((0, values.shape[1]))

    def sums(self, centres: Floats) -> ClusterSums:
        """Sum the rows by their nearest centre."""
        self._follow(centres)
        return ClusterSums(self._sums[:-1, :, : centres.shape[1] + 1].copy())

    def labels(self, centres: Floats) -> Ints:
        """Return each row's nearest centre."""
        self._follow(centres)
        return self._labels.astype(np.int64)

    def squares(self, centres: Floats) -> Floats:
        """Return each row's squared distance to its nearest centre."""
        self._follow(centres)
        squares = np.empty(len(self.values))
        self._each_block(partial(measure, self.values, centres, self._labels, squares))
        return squares

    def within(self, centres: Floats) -> Floats:
        """Return each cluster's weighted sum of squared distances to its centre."""
        weighted = self.squares(centres) * self.weights
        return np.bincount(self._labels, weighted, len(centres)).astype(np.float64)

    def farthest(self, centres: Floats) -> FarthestRows:
        """Return as many remote rows as there are centres, or all if fewer are distinct."""
        count, squares = len(centres), self.squares(centres)
        used = np.flatnonzero(self.weights)
        if len(used) > count:  # unless rows repeat, there is no need to sort them all
            far = used[squares[used] >= np.partition(squares[used], -count)[-count]]
            found = FarthestRows.among(count, self.values[far], squares[far])
            if len(found.values) == count:
                return found
        return FarthestRows.among(count, self.values[used], squares[used])

    @cached_property
    def _origin(self) -> Floats:
        return _middle(self.values)

    @cached_property
    def _quantised(self) -> Quantised:
        return quantise(self.values, self._origin)

    def _each_block(self, task: Callable[[int, int], object], stage: str | None = None) -> None:
        run_blocks(task, len(self.values), _block_rows(len(self.values), self._centres), stage)

    def _follow(self, centres: Floats) -> None:
        """Bring the labels and sums up to date with `centres`."""
        n_rows, k = len(self.values), len(centres)
        is_first = k != len(self._centres)
        if is_first:  # all rows start in an extra cluster, numbered k
            self._labels, self._due = np.full(n_rows, k, np.uint32), np.zeros(n_rows)
            self._drift, self._sums = np.zeros(k + 1), np.zeros((k + 1, *self.grid.shape))
            # By thread: its tile, and its changes to the sums, which may be split in any way.
            self._scratch: dict[int, tuple[Tile, Floats]] = {}
        elif np.array_equal(centres, self._centres):
            return
        else:
            self._drift[:k] += _greatest_loss(np.sqrt(np.square(centres - self._centres).sum(1)))
        self._centres = centres.copy()
        targets, quantised = quantise_centres(self._centres, self._origin), self._quantised

        def step(start: int, stop: int) -> None:
            if (thread := threading.get_ident()) not in self._scratch:
                changes = aligned_zeros(self._sums.shape, np.float64)
                self._scratch[thread] = new_tile(targets), changes
            tile, changes = self._scratch[thread]
            state = self._drift, self._labels, self._due
            moves = _search(quantised, targets, *state, start, stop, tile)
            adding = self.grid, changes, np.zeros(self.grid.shape[1])
            move_rows(self.values, self.weights, self._labels, start, *moves, *adding)

        self._each_block(step, "Assigning rows" if is_first else None)
        for _, changes in self._scratch.values():
            self._sums += changes
            changes.fill(0)


def nearest_centres(values: Floats, centres: Floats) -> tuple[Ints, Floats]:
    """Return each row's nearest centre (the first of equals), and its Euclidean distance to it.

    Both arrays hold finite numbers and have the same columns. The result is exact in float64.
    """
    values, centres = as_kernel_array(values), as_kernel_array(centres)
    origin = _middle(centres)
    targets, no_drift = quantise_centres(centres, origin), np.zeros(len(centres))
    labels, squares = np.zeros(len(values), np.uint32), np.zeros(len(values))

    def assign(start: int, stop: int) -> None:
        quantised, due = quantise(values[start:stop], origin), np.zeros(stop - start)
        tile = new_tile(targets)
        _search(quantised, targets, no_drift, labels[start:stop], due, 0, stop - start, tile)
        measure(values, centres, labels, squares, start, stop)

    run_blocks(assign, len(values), _block_rows(len(values), centres), "Assigning rows")
    return labels.astype(np.int64), np.sqrt(squares, out=squares)


def squares_from(values: Floats, centres: Floats, labels: Ints) -> Floats:
    """Return each row's squared distance to the centre that `labels` gives it, or to any for -1."""
    values, centres = as_kernel_array(values), as_kernel_array(centres)
    squares = np.empty(len(values))
    measure(values, centres, np.maximum(labels, 0).astype(np.uint32), squares, 0, len(values))
    return squares


def _search(
    quantised: Quantised,
    targets: QuantisedCentres,
    drift: Floats,
    labels: Numbers,
    due: Floats,
    start: int,
    stop: int,
    tile: Tile,
) -> tuple[Numbers, Numbers]:
    moved, former = np.empty((2, stop - start), np.uint32)
    count = reassign(quantised, targets, drift, labels, due, start, stop, tile, moved, former)
    return moved[:count], former[:count]


def _greatest_loss(shifts: Floats) -> Floats:
    """Bound what a row's lead can lose: its own centre's shift, plus the greatest other one."""
    farthest = shifts.argmax()
    loss: Floats = shifts + shifts[farthest]
    loss[farthest] = shifts[farthest] + np.partition(shifts, -2)[-2] if len(shifts) > 1 else 0
    return loss


def _middle(values: Floats) -> Floats:
    """Return a point amid the rows. It decides the speed of a search, never its result."""
    few = values[:: 1 + len(values) // 512]
    return np.sort(few, axis=0)[len(few) // 2].copy() if len(few) else np.zeros(values.shape[1])


def _block_rows(n_rows: int, centres: Floats) -> int:
    row_work = (len(centres) + 8) * (centres.shape[1] + 8)
    rows = max(n_rows // _USUAL_BLOCKS, _LEAST_WORK // row_work)
    return 16 + min(rows, _MOST_WORK // row_work, _MOST_ROWS)
