"""Gaps in single columns, which clusters made from many idle columns can miss."""

import numpy as np

from klaster.arrays import Floats, Ints
from klaster.evidence.discreteness import dithered, is_discrete
from klaster.evidence.gaps.groups import FIRM_P
from klaster.evidence.gaps.pair_tests import GAP_VALLEY
from klaster.evidence.gaps.valleys import deepest_valley, dip_test, histogram
from klaster.evidence.sampling import without_copies
from klaster.kernels.evidence.dip import dip

_LEAST_SIDE = 10
_HALVINGS = 3
_MOST_SEARCHED = 50


def gapped_columns(values: Floats, weights: Floats, seed: int, level: float = FIRM_P) -> Ints:
    """Return the places of the continuous columns that each have a gap of their own.

    The weights are above 0. Of a wide table, only the columns with the greatest dips are searched.
    """
    rows, weights = without_copies(values, np.arange(len(values)), weights)
    values, weights = values[rows], weights[rows]
    lines = {
        place: _spread_out(column, weights, seed)
        for place, column in enumerate(values.T)
        if np.isfinite(column).sum() >= 2 * _LEAST_SIDE and not is_discrete(column)
    }
    searched = sorted(lines, key=lambda place: -dip(*lines[place]))[:_MOST_SEARCHED]
    found = [at for at in searched if _has_gap(*lines[at], level / len(lines), _HALVINGS)]
    return np.array(sorted(found), np.int64)


def _spread_out(column: Floats, weights: Floats, seed: int) -> tuple[Floats, Floats]:
    """Sort the known values, each repeated one spread up to the next: steps may be uneven."""
    order = np.lexsort((weights, column))[: np.isfinite(column).sum()]
    levels, counts = np.unique(column[order], return_counts=True)
    steps = np.diff(levels, append=2 * levels[-1] - levels[-2:][0]) * (counts > 1)
    spread = dithered(column[order], steps.repeat(counts), np.random.default_rng(seed))
    rising = np.argsort(spread, kind="stable")
    return spread[rising], weights[order][rising]


def _has_gap(line: Floats, weights: Floats, most_p: float, halvings: int) -> bool:
    """Cut sorted values in two as k-means would, and test the cut; then the same in each part."""
    if not halvings or len(line) < 2 * _LEAST_SIDE:
        return False
    cut = _best_cut(line, weights)
    low, high = line[cut // 2], line[(cut + len(line)) // 2]
    if low == high:
        return False
    positions = (line - low) / (high - low)
    if deepest_valley(histogram(positions, weights)).ratio <= GAP_VALLEY:
        _, p = dip_test(positions, weights, np.arange(len(line)) >= cut)
        if p <= most_p:
            return True
    parts = slice(cut), slice(cut, None)
    return any(_has_gap(line[part], weights[part], most_p, halvings - 1) for part in parts)


def _best_cut(line: Floats, weights: Floats) -> int:
    """Return how many values lie below the cut that explains the most variance."""
    cuts = np.arange(_LEAST_SIDE, len(line) - _LEAST_SIDE + 1)
    below, above = weights.cumsum()[cuts - 1], weights[::-1].cumsum()[::-1][cuts]
    sums = (weights * (line - np.average(line, weights=weights))).cumsum()[cuts - 1]
    return int(cuts[np.argmax(np.abs(sums) / np.sqrt(below) / np.sqrt(above))])
