"""Seeded samples that depend on the rows' values and weights, and never on their order."""

import numpy as np

from klaster.arrays import Floats, Ints
from klaster.kernels.jit import kernel, summing
from klaster.kernels.moments import moments
from klaster.kernels.order import sort_rows, take_rows
from klaster.kernels.threads import run_blocks, single_threaded_blas

_BLOCK_CELLS = 1 << 19


def distinct_rows(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return the distinct rows that have weight, in value order, and their summed weights."""
    order, is_new = sort_rows(values, weights)
    firsts = np.flatnonzero(is_new)
    summed = np.add.reduceat(weights[order], firsts)
    return take_rows(values, order[firsts[summed > 0]]), summed[summed > 0]


def summary_rows(values: Floats, weights: Floats, size: int, seed: int) -> tuple[Floats, Floats]:
    """Return at most `size` distinct weighted rows that stand for the table in k-means.

    A small table stands for itself. From a large one, rows far from the mean are drawn more often
    and weigh less, so that a small remote group is not missed: a lightweight coreset (Bachem,
    Lucic and Krause 2018).
    """
    if np.count_nonzero(weights) <= size:
        return distinct_rows(values, weights)
    rng = np.random.default_rng(seed)
    keys, squares = _keys_and_squares(values, weights, rng.normal(size=int(values.shape[1])))
    # Powers of two, so that rounding in the mean, which follows the row order, changes nothing.
    squares *= 0.9 * weights.sum() / max(squares @ weights, np.finfo(float).tiny * weights.sum())
    importance = np.ldexp(1.0, np.frexp(squares + 1)[1])
    drawn = _draw_along(keys, weights * importance, size, rng)
    return distinct_rows(values[drawn], 1 / importance[drawn])


def resampled_rows(values: Floats, weights: Floats, size: int, seed: int) -> Floats:
    """Return `size` rows in value order, each as often as its share of the weight asks."""
    rng = np.random.default_rng(seed)
    extent = moments(values)
    ranges = extent.high[0] - extent.low[0]  # so that the columns' units do not change the draw
    direction = rng.normal(size=len(ranges)) / np.where(ranges > 0, ranges, np.inf)
    drawn = values[
        _draw_along(_keys_and_squares(values, weights, direction)[0], weights, size, rng)
    ]
    return drawn[sort_rows(drawn)[0]]


def _keys_and_squares(values: Floats, weights: Floats, direction: Floats) -> tuple[Floats, Floats]:
    """Return each row's place along `direction`, and its squared distance to the mean."""
    n_rows, n_columns = values.shape
    block = 1 + _BLOCK_CELLS // n_columns
    with single_threaded_blas():  # its own threads would go on spinning, against ours
        sums = run_blocks(
            lambda start, stop: weights[start:stop] @ values[start:stop], n_rows, block
        )
    mean = np.sum(sums, axis=0) / weights.sum()
    keys, squares = np.empty(n_rows), np.empty(n_rows)
    run_blocks(
        lambda start, stop: _project(values, direction, mean, start, stop, keys, squares),
        n_rows,
        block,
    )
    return keys, squares


@kernel
def _project(
    values: Floats,
    direction: Floats,
    mean: Floats,
    start: int,
    stop: int,
    keys: Floats,
    squares: Floats,
) -> None:
    for row in range(start, stop):
        keys[row], squares[row] = _key_and_square(values, row, direction, mean)


@summing
def _key_and_square(
    values: Floats, row: int, direction: Floats, mean: Floats
) -> tuple[float, float]:
    key = square = 0.0
    for column in range(values.shape[1]):
        key += values[row, column] * direction[column]
        square += (values[row, column] - mean[column]) ** 2
    return key, square


def _draw_along(keys: Floats, masses: Floats, size: int, rng: np.random.Generator) -> Ints:
    """Line the masses up by key and draw at even steps, sorting only the bins that are hit."""
    low, high = keys.min(), keys.max()
    bins = ((keys - low) / (high - low or 1) * (len(keys) // 4)).astype(np.int64)
    in_bin = np.bincount(bins, masses)
    ends = np.cumsum(in_bin)
    places = (np.arange(size) + rng.uniform(0.01, 0.99)) * (ends[-1] / size)
    hit = np.searchsorted(ends, places)
    is_hit = np.zeros(len(ends), np.bool_)
    is_hit[hit] = True
    rows = np.flatnonzero(is_hit[bins] & (masses > 0))
    rows = rows[np.argsort(keys[rows])]
    places -= np.cumsum(np.where(is_hit, 0, in_bin))[hit]
    found = np.searchsorted(np.cumsum(masses[rows]), places)
    drawn: Ints = rows[np.minimum(found, len(rows) - 1)]
    return drawn
