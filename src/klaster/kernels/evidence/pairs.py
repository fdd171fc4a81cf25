"""Sums and extremes of the distances between clusters, taken as they are computed."""

import numpy as np

from klaster.arrays import Floats, Ints
from klaster.kernels.distances import Points, fill_distances
from klaster.kernels.jit import kernel
from klaster.kernels.lanes import (
    WIDTH,
    greater,
    greatest,
    least,
    lesser,
    load,
    multiply_add,
    spread,
    store,
    total,
    where_less,
)


@kernel
def sum_distances(
    points: Points,
    weights: Floats,
    first_row: int,
    starts: Ints,
    distances: Floats,
    across: Floats,
    down: Floats,
    extremes: Floats,
) -> None:
    """Compare a few rows, from `first_row` on, with every later row.

    Rows are sorted by cluster, and `starts` holds the bounds of the clusters from these rows' own
    on. Weighted sums of distances [0] and of their squares [1] go into `across`, by row and
    cluster, and into `down`, by later row. `extremes` gets the least and the greatest distance
    to each cluster. `distances` is scratch; it, `weights` and `down` are padded by `WIDTH`.
    """
    tile, squares_start = len(distances) - WIDTH, down.shape[1]
    for lane in range(WIDTH):
        distances[lane] = lane
    lane_numbers = load(distances, 0)
    for cluster in range(len(starts) - 1):
        nearest, farthest = spread(np.inf), spread(0.0)
        for start in range(max(starts[cluster], first_row), starts[cluster + 1], tile):
            stop = min(start + tile, starts[cluster + 1])
            for line in range(min(across.shape[1], stop - 1 - first_row)):
                row = first_row + line
                begin, own_weight = max(start, row + 1), weights[row]
                fill_distances(points, row, begin, stop, distances)
                summed = squared = spread(0.0)
                for other in range(begin, stop, WIDTH):
                    distance = reachable = load(distances, other - begin)
                    if stop - other < WIDTH:
                        reachable = where_less(lane_numbers, stop - other, distance, np.inf)
                        distance = where_less(lane_numbers, stop - other, distance, 0.0)
                    nearest, farthest = lesser(reachable, nearest), greater(distance, farthest)
                    square, weight = distance * distance, load(weights, other)
                    summed = multiply_add(distance, weight, summed)
                    squared = multiply_add(square, weight, squared)
                    store(down, other, multiply_add(distance, own_weight, load(down, other)))
                    if cluster == 0:
                        at = squares_start + other
                        store(down, at, multiply_add(square, own_weight, load(down, at)))
                across[0, line, cluster] += total(summed)
                across[1, line, cluster] += total(squared)
        extremes[0, cluster], extremes[1, cluster] = least(nearest), greatest(farthest)
