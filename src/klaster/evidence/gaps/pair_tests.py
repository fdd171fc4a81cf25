"""Decide whether a gap lies between two clusters."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from klaster.arrays import Floats, Ints
from klaster.evidence.gaps.cloud import Cloud
from klaster.evidence.gaps.lines import Line, Lines
from klaster.evidence.gaps.valleys import (
    EDGES,
    beside_shuffled,
    deepest_valley,
    dip_test,
    histogram,
)

GAP_P = 0.01
GAP_VALLEY = 0.4
_CURVED_GAP_VALLEY = 0.25  # a bend thins the rows out too
_OWN_SIDE = 0.95


class _Test(NamedTuple):
    dip: float
    p: float
    valley: float
    discrete: bool
    counts: Floats


def examine_pairs(
    cloud: Cloud, codes: Ints, n_clusters: int, pairs: Ints
) -> tuple[dict[str, Any], Floats]:
    """Return the columns of `Gaps.pairs`, and 3 x pairs x bins of rows for its histograms."""
    most_valley = _CURVED_GAP_VALLEY if cloud.is_curved else GAP_VALLEY

    def has_gap(test: _Test) -> bool:
        return test.p <= GAP_P and test.valley <= most_valley

    def is_doubted(test: _Test) -> bool:
        # Discrete columns also smear a small cluster along the line, which weakens its dip.
        is_smeared = len(cloud.shuffled) > 0 and test.valley <= most_valley
        return (test.discrete or is_smeared) and not has_gap(test)

    tests, are_neighbours = [], []
    if len(pairs):
        lines = Lines(cloud, codes, n_clusters)
        are_neighbours = [lines.are_neighbours(*pair) for pair in pairs]
        tests = [
            _test(lines.between(first, second, with_others=is_near))
            for (first, second), is_near in zip(pairs, are_neighbours, strict=True)
        ]
    doubted = [at for at, test in enumerate(tests) if is_doubted(test)]
    if doubted:  # the continuous columns may hold a gap by themselves
        continuous = replace(cloud, values=cloud.without_discrete, shuffled=cloud.shuffled[:0])
        lines = Lines(continuous, codes, n_clusters)
        for at in doubted:
            line = lines.between(pairs[at, 0], pairs[at, 1])
            if line is not None and _tells_apart(line):
                test = _test(line)
                tests[at] = test if has_gap(test) else tests[at]
    columns = {
        "neighbours": np.array(are_neighbours, np.bool_),
        "dip": np.array([test.dip for test in tests]),
        "p": np.array([test.p for test in tests]),
        "valley": np.array([test.valley for test in tests]),
        "discrete": np.array([test.discrete for test in tests], np.bool_),
        "has_gap": np.array([has_gap(test) for test in tests], np.bool_),
    }
    counts = np.array([test.counts for test in tests]).reshape(-1, 3, len(EDGES) - 1)
    return columns, counts.swapaxes(0, 1)


def _tells_apart(line: Line) -> bool:
    """Say whether nearly all rows are on their own side, which shuffled values cannot cause."""
    is_high = line.positions > 0.5
    shares = is_high[line.is_second].mean(), 1 - is_high[~line.is_second].mean()
    return bool(min(shares) >= _OWN_SIDE)


def _test(line: Line | None) -> _Test:
    counts = np.zeros((3, len(EDGES) - 1))
    if line is None:
        return _Test(0.0, 1.0, 1.0, False, counts)
    counts[0] = histogram(line.positions, line.weights * ~line.is_second)
    counts[1] = histogram(line.positions, line.weights * line.is_second)
    counts[2] = histogram(line.others, line.other_weights)
    statistic, p = dip_test(line.positions, line.weights, line.is_second)
    valley = deepest_valley(counts.sum(axis=0)).ratio
    if line.shuffled is None:
        return _Test(statistic, p, valley, False, counts)
    shuffled_counts = histogram(line.shuffled, np.ones(len(line.shuffled)))
    ratio, chance = beside_shuffled(deepest_valley(counts[:2].sum(axis=0)), shuffled_counts)
    return _Test(statistic, max(p, chance), min(max(valley, ratio), 1.0), True, counts)
