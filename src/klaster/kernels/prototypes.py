"""The two loops over rows by which prototypes learn their rows' labels."""

from typing import NamedTuple

import numpy as np

from klaster.arrays import Floats, Ints
from klaster.kernels.jit import kernel

_MARGIN = 0.1


class Contest(NamedTuple):
    """For each row, the nearest prototype of its own label and of any other, and how far."""

    own: Ints
    rival: Ints
    to_own: Floats
    to_rival: Floats


@kernel
def hold_contest(distances: Floats, groups: Ints, point_groups: Ints, contest: Contest) -> None:
    """Fill `contest` from the distances of rows (down) to prototypes (across)."""
    for row in range(len(groups)):
        own = rival = 0
        to_own = to_rival = np.inf
        for point in range(len(point_groups)):
            distance = distances[row, point]
            if point_groups[point] == groups[row]:
                if distance < to_own:
                    own, to_own = point, distance
            elif distance < to_rival:
                rival, to_rival = point, distance
        contest.own[row], contest.to_own[row] = own, to_own
        contest.rival[row], contest.to_rival[row] = rival, to_rival


@kernel
def sum_nudges(rows: Floats, points: Floats, contest: Contest, steps: Floats, counts: Ints) -> None:
    """Pull a doubtful row's own prototype and push its rival, by what it lacks of a clear lead.

    Each prototype's moves are added to `steps`, and counted in `counts`.
    """
    for row in range(len(rows)):
        to_own, to_rival = contest.to_own[row], contest.to_rival[row]
        length = min(to_own - to_rival * (1 - _MARGIN), 2 * _MARGIN * to_rival)
        if length > 0 and to_own < np.inf:
            for side in range(2):
                point = contest.rival[row] if side else contest.own[row]
                share = -length / to_rival if side else length / to_own
                counts[point] += 1
                for column in range(rows.shape[1]):
                    gap = rows[row, column] - points[point, column]
                    if gap == gap:
                        steps[point, column] += share * gap
