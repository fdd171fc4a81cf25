"""Many starts of k-means on a table that fits the cache, with no Python between iterations."""

from typing import NamedTuple

import numpy as np

from klaster.arrays import Floats, Ints
from klaster.kernels.jit import inlined, kernel
from klaster.kernels.lanes import (
    WIDTH,
    Lanes,
    broadcast,
    first_lane,
    lesser,
    load,
    multiply_add,
    store,
    total,
    where_less,
)
from klaster.kernels.partitions.sums import extent, move_row

# Starts whose sums of squares differ by less than this share reached the same solution.
SAME_FIT = 1e-9

# Two lanes' worth of rows against two points make four sums, none of which waits for another.
_TILE = 2 * WIDTH


class Tiled(NamedTuple):
    """Rows padded with weightless ones to whole tiles, and again as `tiles` x columns x rows."""

    values: Floats
    weights: Floats
    tiles: Floats


def as_tiled(values: Floats, weights: Floats) -> Tiled:
    """Lay out weighted rows for the kernels here."""
    padding = -len(values) % _TILE
    padded = np.concatenate([values, values[[0] * padding]])
    tiles = padded.reshape(-1, _TILE, values.shape[1]).transpose(0, 2, 1).copy()
    return Tiled(padded, np.concatenate([weights, np.zeros(padding)]), tiles)


def plus_plus_starts(table: Tiled, uniforms: Floats) -> Ints:
    """Return starts x k rows by greedy k-means++, from starts x k x trials random numbers.

    Each trial draws a row by its squared distance from the centres so far, and the trial that
    leaves the least sum of squares is kept. So the first centres are a start for a smaller k.
    """
    n_starts, k, n_trials = uniforms.shape
    chosen = np.empty((n_starts, k), np.int64)
    nearest, cumulative = np.empty((2, len(table.values)))
    trials = np.empty(n_trials, np.int64), np.empty((n_trials, len(nearest))), np.empty(n_trials)
    _plus_plus(table, np.ascontiguousarray(uniforms), chosen, nearest, cumulative, *trials)
    chosen[table.weights[chosen] == 0] = 0  # once no row is left to draw; the padding copies it
    return chosen


def run_starts(table: Tiled, starts: Floats, ks: Ints, max_iter: int) -> tuple[Floats, Ints]:
    """Iterate from the first k centres of each start, for each k.

    Returns the within sums of squares (ks x starts) and the best start's labels (ks x rows).
    """
    n_starts, most, n_columns = starts.shape
    grid = extent(table.values, table.weights).grid()
    within = np.empty((len(ks), n_starts))
    best = np.empty((len(ks), len(table.values)), np.int64)
    labels = np.empty(len(table.values)), np.empty(_TILE)
    sums = grid, np.empty((most + 1, *grid.shape)), np.zeros(grid.shape[1])
    _run(table, starts, ks, max_iter, within, best, np.empty((most + 1, n_columns)), *labels, *sums)
    return within, best


@inlined
def _squares(tiles: Floats, tile: int, points: Floats, first: int, second: int) -> Lanes:
    """Return, for each half of a tile, the squared distances from its rows to two points."""
    a = b = c = d = broadcast(0.0)
    n_columns = tiles.shape[1]
    for column in range(n_columns):
        at = (tile * n_columns + column) * _TILE
        low, high = load(tiles, at), load(tiles, at + WIDTH)
        one, other = points[np.uint64(first), column], points[np.uint64(second), column]
        a, b = multiply_add(low - one, low - one, a), multiply_add(low - other, low - other, b)
        c, d = multiply_add(high - one, high - one, c), multiply_add(high - other, high - other, d)
    return a, b, c, d


@inlined
def _nearest_of(so_far: Lanes, first: Lanes, second: Lanes, centre: int) -> tuple[Lanes, Lanes]:
    """Update the least squares and their centres with those to `centre` and to the next one."""
    nearest, label = so_far
    label, nearest = where_less(first, nearest, centre, label), lesser(first, nearest)
    return lesser(second, nearest), where_less(second, nearest, centre + 1, label)


@kernel
def _plus_plus(
    table: Tiled,
    uniforms: Floats,
    chosen: Ints,
    nearest: Floats,
    cumulative: Floats,
    trial_rows: Ints,
    trial_nearest: Floats,
    trial_within: Floats,
) -> None:
    n_rows, n_trials = len(nearest), len(trial_rows)
    for start in range(len(chosen)):
        for centre in range(chosen.shape[1]):
            mass = 0.0
            for row in range(n_rows):
                if centre == 0:
                    nearest[row] = np.inf
                mass += table.weights[row] * (nearest[row] if centre else 1.0)
                cumulative[row] = mass
            for trial in range(n_trials):
                drawn = mass * uniforms[start, centre, trial if centre else 0]
                low, high = 0, n_rows - 1
                while low < high:
                    middle = (low + high) // 2
                    if cumulative[middle] > drawn:
                        high = middle
                    else:
                        low = middle + 1
                trial_rows[trial], trial_within[trial] = low, 0.0
            for tile in range(n_rows // _TILE):
                for first in range(0, n_trials, 2):
                    pair = trial_rows[first], trial_rows[first + 1]
                    found = _squares(table.tiles, tile, table.values, pair[0], pair[1])
                    for part in range(4):
                        trial, at = first + part % 2, tile * _TILE + part // 2 * WIDTH
                        squares = lesser(found[part], load(nearest, at))
                        store(trial_nearest, trial * n_rows + at, squares)
                        trial_within[trial] += total(squares * load(table.weights, at))
            best = 0
            for trial in range(n_trials):
                if trial_within[trial] < trial_within[best] * (1 - SAME_FIT):
                    best = trial
            chosen[start, centre] = trial_rows[best]
            for at in range(0, n_rows, WIDTH):
                store(nearest, at, load(trial_nearest, best * n_rows + at))


@kernel
def _run(
    table: Tiled,
    starts: Floats,
    ks: Ints,
    max_iter: int,
    within: Floats,
    best_labels: Ints,
    centres: Floats,
    labels: Floats,
    former: Floats,
    grid: Floats,
    sums: Floats,
    weighted: Floats,
) -> None:
    n_rows, n_columns = table.values.shape
    for index in range(len(ks)):
        k, best = ks[index], np.inf
        for start in range(len(starts)):
            # All rows start in an extra cluster, numbered k, whose centre attracts none.
            for centre in range(k + 1):
                for column in range(n_columns):
                    centres[centre, column] = (
                        starts[start, centre, column] if centre < k else np.inf
                    )
            for at in range(0, sums.size, WIDTH):
                store(sums, at, broadcast(0.0))
            for at in range(0, n_rows, WIDTH):
                store(labels, at, broadcast(np.float64(k)))
            for _ in range(max_iter + 1):
                fit, moved = broadcast(0.0), False
                for tile in range(n_rows // _TILE):
                    at = tile * _TILE
                    low = high = broadcast(np.inf), broadcast(0.0)
                    for centre in range(0, k, 2):
                        a, b, c, d = _squares(table.tiles, tile, centres, centre, centre + 1)
                        low, high = _nearest_of(low, a, b, centre), _nearest_of(high, c, d, centre)
                    lanes = (1 << _TILE) - 1
                    for half in range(0, _TILE, WIDTH):
                        nearest, label = high if half else low
                        fit = multiply_add(nearest, load(table.weights, at + half), fit)
                        lanes ^= (label == load(labels, at + half)) << half
                        store(former, half, load(labels, at + half))
                        store(labels, at + half, label)
                    while lanes:
                        lane, moved = first_lane(lanes), True
                        lanes &= lanes - 1
                        row, source = at + lane, int(former[lane])
                        target = int(labels[row])
                        move_row(
                            table.values, table.weights, row, source, target, grid, sums, weighted
                        )
                if not moved:
                    break
                _move_centres(sums, k, centres)
            within[index, start] = total(fit)
            if within[index, start] < best * (1 - SAME_FIT):
                best = within[index, start]
                for row in range(n_rows):
                    best_labels[index, row] = labels[row]


@inlined
def _move_centres(sums: Floats, k: int, centres: Floats) -> None:
    """Put each centre at its cluster's mean. An empty cluster's centre stays."""
    n_columns = centres.shape[1]
    for centre in range(k):
        for column in range(n_columns):
            weighted = size = 0.0
            for level in range(sums.shape[1]):
                weighted += sums[centre, level, column]
                size += sums[centre, level, n_columns]
            if size > 0:
                centres[centre, column] = weighted / size
