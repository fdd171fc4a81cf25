"""Loops over a list of pairs of points, for maps that are fitted to distances."""

import numpy as np
from numpy.typing import NDArray

from klaster.arrays import Floats
from klaster.kernels.jit import kernel

Places = NDArray[np.int32]


@kernel
def pair_lengths(points: Floats, first: Places, second: Places, lengths: Floats) -> None:
    """Fill `lengths` with the distance between each pair's two points."""
    for pair in range(len(lengths)):
        square = 0.0
        for axis in range(points.shape[1]):
            gap = points[first[pair], axis] - points[second[pair], axis]
            square += gap * gap
        lengths[pair] = np.sqrt(square)


@kernel
def pair_stress(
    points: Floats,
    first: Places,
    second: Places,
    weights: Floats,
    lengths: Floats,
    targets: Floats,
    gradient: Floats,
) -> float:
    """Return the weighted sum of (length - target)², and add its gradient to `gradient`."""
    stress = 0.0
    for pair in range(len(lengths)):
        a, b, miss = first[pair], second[pair], lengths[pair] - targets[pair]
        stress += weights[pair] * miss * miss
        if lengths[pair] > 0:
            pull = 2 * weights[pair] * miss / lengths[pair]
            for axis in range(points.shape[1]):
                step = pull * (points[a, axis] - points[b, axis])
                gradient[a, axis] += step
                gradient[b, axis] -= step
    return stress
