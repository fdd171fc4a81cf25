"""The dip of Hartigan and Hartigan (1985): how far a sample is from having a single mode."""

import numpy as np

from klaster.arrays import Floats, Ints
from klaster.kernels.jit import helper, kernel


def dip(values: Floats, weights: Floats) -> float:
    """Return the distance from the distribution of sorted `values` to the nearest unimodal one."""
    firsts = np.flatnonzero(np.append(True, values[1:] != values[:-1]))
    reached = np.append(0.0, np.cumsum(weights))
    steps = reached[np.append(firsts, len(values))] / reached[-1]
    hulls, corners = np.empty((2, len(firsts))), np.empty((2, len(firsts)), np.int64)
    return _dip(values[firsts], steps[:-1], steps[1:], *hulls, *corners)


@kernel
def _dip(
    values: Floats,
    before: Floats,
    after: Floats,
    floor: Floats,
    ceiling: Floats,
    floor_corners: Ints,
    ceiling_corners: Ints,
) -> float:
    # A unimodal distribution function is convex, then concave. Narrow the interval in which it
    # turns, and keep the worst misfit of the convex part on its left and the concave on its right.
    high, misfit = len(values) - 1, 0.0
    low = 0 * high  # a literal would compile the helper once more
    while low < high:
        _hull(values, before, low, high, 1.0, floor_corners, floor)
        _hull(values, after, low, high, -1.0, ceiling_corners, ceiling)
        widest = low
        for at in range(low, high + 1):
            if ceiling[at] - floor[at] > ceiling[widest] - floor[widest]:
                widest = at
        if ceiling[widest] - floor[widest] <= misfit:
            break
        left = right = widest
        while floor[left] != before[left]:
            left -= 1
        while ceiling[right] != after[right]:
            right += 1
        if left == low and right == high:  # only rounding put the widest place inside
            right = low
        for at in range(low, left):
            misfit = max(misfit, after[at] - floor[at])
        for at in range(right + 1, high + 1):
            misfit = max(misfit, ceiling[at] - before[at])
        low, high = left, right
    return misfit / 2


@helper
def _hull(
    x: Floats, y: Floats, low: int, high: int, side: float, corners: Ints, hull: Floats
) -> None:
    """Fill `hull` with the greatest convex minorant (side 1) or least concave majorant (-1)."""
    count = 0
    for at in range(low, high + 1):
        while count > 1:
            a, b = corners[count - 2], corners[count - 1]
            if side * ((x[b] - x[a]) * (y[at] - y[a]) - (y[b] - y[a]) * (x[at] - x[a])) > 0:
                break
            count -= 1
        corners[count] = at
        count += 1
    for corner in range(count - 1):
        a, b = corners[corner], corners[corner + 1]
        slope = (y[b] - y[a]) / (x[b] - x[a])
        for at in range(a, b):
            hull[at] = y[a] + slope * (x[at] - x[a])
    hull[high] = y[high]
