"""Sums by cluster in which no addition rounds.

Each value is split into a few *parts*, whole multiples of steps so coarse that every sum of parts
is exact in float64. Rows can then leave a cluster without a trace, and the order of the rows,
blocks, threads or machines cannot change a centre by a single bit. The splitting is that of
Demmel and Nguyen (2013), "Fast reproducible floating-point summation".
"""

import math
from dataclasses import dataclass
from functools import reduce

import numpy as np

from klaster.arrays import Floats
from klaster.kernels.jit import inlined, kernel
from klaster.kernels.lanes import WIDTH, load, prefetch, store
from klaster.kernels.partitions.nearest import Numbers
from klaster.kernels.threads import run_blocks

_BLOCK_CELLS = 1 << 19
_AHEAD = 12  # the rows that move are scattered, so each is fetched this many moves early
_LEAST_BITS = 56
_BITS_OF_SMALLEST = 32
_MOST_BITS = 700


@dataclass(frozen=True)
class Extent:
    """The greatest and least non-zero size of each weighted column, and last of the weights."""

    n_rows: int
    largest: Floats
    smallest: Floats

    def merge(self, other: "Extent") -> "Extent":
        """Summarise the rows of both summaries."""
        return Extent(
            self.n_rows + other.n_rows,
            np.maximum(self.largest, other.largest),
            np.minimum(self.smallest, other.smallest),
        )

    def grid(self) -> Floats:
        """Return parts x columns: numbers that, added and taken away again, round off each part."""
        headroom = self.n_rows.bit_length()
        top = np.frexp(self.largest)[1]
        span = int((top - np.frexp(np.minimum(self.smallest, self.largest))[1]).max())
        bits, bits_each = min(max(span + _BITS_OF_SMALLEST, _LEAST_BITS), _MOST_BITS), 51 - headroom
        steps = np.arange(math.ceil(bits / bits_each))[:, None] * bits_each
        grid = np.zeros((len(steps), len(top) + -len(top) % WIDTH))
        grid[:, : len(top)] = np.ldexp(6.0, top + headroom - steps)
        return grid


@dataclass(frozen=True)
class ClusterSums:
    """One step of k-means, summarised: clusters x parts x (weighted columns, then weight)."""

    parts: Floats

    def merge(self, other: "ClusterSums") -> "ClusterSums":
        """Summarise the rows of both summaries, which were made on the same grid."""
        return ClusterSums(self.parts + other.parts)

    @property
    def sizes(self) -> Floats:
        """The summed weights of each cluster's rows."""
        sizes: Floats = self.parts[:, :, -1].sum(axis=1)
        return sizes

    @property
    def means(self) -> Floats:
        """Each cluster's mean, and zeros for an empty one."""
        sizes = self.sizes
        totals = reduce(np.add, self.parts.swapaxes(0, 1))
        means: Floats = totals[:, :-1] / np.where(sizes > 0, sizes, 1)[:, None]
        return means


def extent(values: Floats, weights: Floats) -> Extent:
    """Summarise the sizes of the numbers that will be summed."""
    n_rows, n_columns = values.shape

    def summarise(start: int, stop: int) -> Extent:
        largest, smallest = np.zeros(n_columns + 1), np.full(n_columns + 1, np.inf)
        _widen_extent(values[start:stop], weights[start:stop], largest, smallest)
        return Extent(stop - start, largest, smallest)

    blocks = run_blocks(summarise, max(n_rows, 1), 1 + _BLOCK_CELLS // n_columns)
    return reduce(Extent.merge, blocks)


@kernel
def _widen_extent(values: Floats, weights: Floats, largest: Floats, smallest: Floats) -> None:
    n_rows, n_columns = values.shape
    for row in range(n_rows):
        weight = weights[row]
        for column in range(n_columns):  # without branches, so that it vectorises
            size, high, low = abs(weight * values[row, column]), largest[column], smallest[column]
            largest[column] = size if size > high else high
            smallest[column] = size if (size > 0) & (size < low) else low
        if weight > largest[n_columns]:
            largest[n_columns] = weight
        if 0 < weight < smallest[n_columns]:
            smallest[n_columns] = weight


@inlined
def move_row(
    values: Floats,
    weights: Floats,
    row: int,
    source: int,
    target: int,
    grid: Floats,
    sums: Floats,
    weighted: Floats,
) -> None:
    """Move a row between two clusters' `sums`. `weighted` is zeroed scratch, as wide as `grid`."""
    n_parts, width = grid.shape
    weight = weights[row]
    for column in range(values.shape[1]):
        weighted[column] = weight * values[row, column]
    weighted[values.shape[1]] = weight
    for offset in range(0, width, WIDTH):
        rest = load(weighted, offset)
        for level in range(n_parts):
            rounder = load(grid, level * width + offset)
            part = (rest + rounder) - rounder
            rest -= part
            at = (source * n_parts + level) * width + offset
            store(sums, at, load(sums, at) - part)
            at = (target * n_parts + level) * width + offset
            store(sums, at, load(sums, at) + part)


@kernel
def move_rows(
    values: Floats,
    weights: Floats,
    labels: Numbers,
    start: int,
    moved: Numbers,
    former: Numbers,
    grid: Floats,
    sums: Floats,
    weighted: Floats,
) -> None:
    """Record in `sums` the moves that `nearest.reassign` listed."""
    for move in range(len(moved)):
        row, coming = start + moved[move], start + moved[min(move + _AHEAD, len(moved) - 1)]
        for column in range(0, values.shape[1], WIDTH):
            prefetch(values, coming * values.shape[1] + column)
        prefetch(values, (coming + 1) * values.shape[1] - 1)
        prefetch(weights, coming)
        source, target = np.int64(former[move]), np.int64(labels[row])
        move_row(values, weights, row, source, target, grid, sums, weighted)  # type: ignore[arg-type]
