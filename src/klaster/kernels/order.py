"""Sorting and arithmetic that keep a result independent of the order of the file's rows."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from klaster.arrays import Flags, Floats, Ints, as_kernel_array
from klaster.kernels.jit import inlined, kernel
from klaster.kernels.threads import run_blocks, run_tasks

Number = TypeVar("Number", np.float64, np.int64)

_TASK_ROWS, _TASK_CELLS = 1 << 14, 1 << 20
_CACHED_CELLS = 1 << 15  # a band of a matrix that stays in the cache while all the rows pass
_LAST = 1e308  # the key of a missing value


def value_order(values: Floats, weights: Floats | None = None, columns: Ints | None = None) -> Ints:
    """Return the positions of the rows sorted by each of the `columns` in turn, then by weight."""
    return sort_rows(values, weights, columns)[0]


def sort_rows(
    values: Floats, weights: Floats | None = None, columns: Ints | None = None
) -> tuple[Ints, Flags]:
    """Return `value_order`, and which of the sorted rows have values unlike the row before.

    NaN sorts last, and counts as equal to itself.
    """
    leading = np.fmin(values[:, 0 if columns is None else columns[0]], _LAST)
    order = np.argsort(leading)
    leading = take_rows(leading, order)
    is_new = np.ones(len(order), np.bool_)
    is_new[1:] = leading[1:] != leading[:-1]
    if is_new.all():
        return order, is_new
    tied = np.flatnonzero(~is_new | np.append(~is_new[1:], False))
    firsts = np.flatnonzero(is_new[tied])

    def break_ties(places: Ints) -> None:
        rows, marks = order[places], is_new[places]
        last_keys = np.stack([rows if weights is None else weights[rows], rows], dtype=np.float64)
        within, keys = np.arange(len(rows)), np.empty(len(rows))
        stack = np.empty((len(rows), 4), np.int64)
        cells = values[rows] if columns is None else values[rows].take(columns, axis=1)
        _sort_runs(as_kernel_array(cells), last_keys, within, marks, keys, stack)
        order[places], is_new[places] = rows[within], marks

    run_tasks(break_ties, np.split(tied, firsts[np.diff(firsts // _TASK_ROWS, prepend=0) > 0]))
    return order, is_new


@kernel
def _sort_runs(
    values: Floats, last_keys: Floats, order: Ints, is_new: Flags, keys: Floats, stack: Ints
) -> None:
    """Sort each run of rows that tie in the first column (Bentley and Sedgewick's quicksort).

    The `stack` holds parts still to sort: start, stop, column, and whether `keys` has that column.
    """
    n_columns, depth, draw = values.shape[1], 0, 1
    for place in range(len(order)):
        if is_new[place]:
            stack[depth, 0], stack[depth, 2], stack[depth, 3] = place, 1, 0
            depth += 1
        stack[depth - 1, 1] = place + 1
    while depth:
        depth -= 1
        start, stop, column = stack[depth, 0], stack[depth, 1], stack[depth, 2]
        if not stack[depth, 3]:
            for place in range(start, stop):
                row = order[place]
                key = (
                    values[row, column]
                    if column < n_columns
                    else last_keys[column - n_columns, row]
                )
                keys[place] = key if key < _LAST else _LAST
        draw = next_draw(draw)
        pivot = keys[start + (draw * (stop - start) >> 31)]
        low = move_below(keys, order, start, stop, pivot)
        high = move_below(keys, order, low, stop, np.nextafter(pivot, np.inf))
        for first, last, is_equal in ((start, low, 0), (low, high, 1), (high, stop, 0)):
            if start < first < stop and column < n_columns:
                is_new[first] = True
            if last - first > 1:
                stack[depth, 0], stack[depth, 1] = first, last
                stack[depth, 2], stack[depth, 3] = column + is_equal, 1 - is_equal
                depth += 1


@inlined
def next_draw(draw: int) -> int:
    """Return the next of a fixed series of numbers below 2³¹, which is enough to choose pivots."""
    return (draw * 1103515245 + 12345) & 0x7FFFFFFF


@inlined
def move_below(keys: Floats, order: Ints, start: int, stop: int, pivot: float) -> int:
    """Move the keys below `pivot` to the front, with their `order`, and return where they end."""
    # Swapping every time is quicker than a branch that cannot be predicted.
    edge = start
    for place in range(start, stop):
        here, there = np.uint64(place), np.uint64(edge)
        key, item = keys[here], order[here]
        keys[here], order[here] = keys[there], order[there]
        keys[there], order[there] = key, item
        edge += key < pivot
    return edge


def take_rows(array: NDArray[Number], positions: Ints) -> NDArray[Number]:
    """Return ``array[positions]``, on all threads. Positions are not checked, nor negative."""
    out = np.empty(positions.shape + array.shape[1:], array.dtype)
    whole = np.ascontiguousarray(array)

    def take(start: int, stop: int) -> None:
        whole.take(positions[start:stop], axis=0, out=out[start:stop], mode="clip")

    run_blocks(take, len(positions), min(8 * _TASK_ROWS, 1 + _TASK_CELLS // max(whole[:1].size, 1)))
    return out


def sorted_columns(values: Floats) -> Floats:
    """Return columns x rows: each column's values in rising order, sorted on all threads."""
    out = np.empty(values.T.shape)

    def sort(start: int, stop: int) -> None:
        out[start:stop] = values.T[start:stop]
        out[start:stop].sort()

    run_blocks(sort, len(out), 1 + 8 * _TASK_ROWS // max(len(values), 1))
    return out


def multiply_rows(values: Floats, matrix: Floats) -> Floats:
    """Return ``values @ matrix``, with equal results for equal rows wherever they stand.

    BLAS rounds the rows at a block's edge differently, which would let row order break ties.
    """
    out = np.zeros((len(values), matrix.shape[1]))
    _multiply(np.ascontiguousarray(values), np.ascontiguousarray(matrix), out)
    return out


@kernel
def _multiply(values: Floats, matrix: Floats, out: Floats) -> None:
    n_inner, n_columns = matrix.shape
    band = 1 + _CACHED_CELLS // (n_columns + 1)
    for first in range(0, n_inner, band):
        for row in range(values.shape[0]):
            for inner in range(first, min(first + band, n_inner)):
                value = values[row, inner]
                if value != 0:  # most indicators of categories are
                    for column in range(n_columns):
                        out[row, column] += value * matrix[inner, column]


def largest_first(sizes: Floats, centres: Floats) -> Ints:
    """Return the clusters in order of falling size, and equal sizes in order of their centres."""
    keys = np.column_stack([-sizes, centres]).tolist()
    return np.array(sorted(range(len(keys)), key=keys.__getitem__), np.int64)
