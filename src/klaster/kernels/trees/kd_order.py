"""Arrange clusters so that each aligned run of them is a box of a k-d tree."""

import numpy as np

from klaster.arrays import Floats, Ints
from klaster.kernels.jit import inlined, kernel
from klaster.kernels.lanes import WIDTH
from klaster.kernels.order import move_below, next_draw
from klaster.kernels.threads import run_blocks
from klaster.kernels.trees.centres import Centres, position

LEAF = 4 * WIDTH

_SAMPLE = 24


def arrange(centres: Centres, clusters: Ints) -> Ints:
    """Return `clusters` in the order of the tree's leaves."""
    order, keys = clusters.copy(), np.empty(len(clusters))

    def split(start: int, stop: int, finest: int = LEAF) -> None:
        _split(centres, order, keys, start, stop, finest, np.empty((64, 2), np.int64))

    subtree = LEAF * WIDTH**3
    split(0, len(order), subtree)
    run_blocks(split, len(order), subtree)
    return order


@kernel
def _split(
    centres: Centres, order: Ints, keys: Floats, start: int, stop: int, finest: int, stack: Ints
) -> None:
    stack[0, 0], stack[0, 1], depth = start, stop, 1
    while depth:
        depth -= 1
        start, stop = stack[depth, 0], stack[depth, 1]
        if stop - start <= finest:
            continue
        child = LEAF
        while child * WIDTH < stop - start:
            child *= WIDTH
        middle = start + (stop - start + child - 1) // child // 2 * child
        column = _widest_column(centres, order, start, stop)
        for place in range(start, stop):
            keys[place] = position(centres, order[place], column)
        _select(keys, order, start, stop, middle)
        stack[depth, 1] = stack[depth + 1, 0] = middle
        stack[depth + 1, 1] = stop
        depth += 2


@inlined
def _widest_column(centres: Centres, order: Ints, start: int, stop: int) -> int:
    widest, widest_variance = 0, -1.0
    for column in range(centres.rows.shape[1]):
        first = position(centres, order[start], column)
        count = summed = squares = 0.0
        for place in range(start, stop, (stop - start) // _SAMPLE):
            gap = position(centres, order[place], column) - first
            count, summed, squares = count + 1, summed + gap, squares + gap * gap
        if squares - summed * summed / count > widest_variance:
            widest, widest_variance = column, squares - summed * summed / count
    return widest


@inlined
def _select(keys: Floats, order: Ints, start: int, stop: int, middle: int) -> None:
    """Move the least keys before `middle` (quickselect)."""
    draw = start + 1
    while stop - start > 1:
        draw = next_draw(draw)
        pivot = keys[start + (draw * (stop - start) >> 31)]
        edge = move_below(keys, order, start, stop, pivot)
        if edge == start:  # the pivot is the least key: set all its copies aside
            edge = move_below(keys, order, start, stop, np.nextafter(pivot, np.inf))
            if edge > middle:
                return
        if edge == middle:
            return
        start, stop = (edge, stop) if edge < middle else (start, edge)
