"""Close the gaps that rounding, ratings, counts and heaps make within a column."""

import numpy as np

from klaster.arrays import Floats, Ints
from klaster.evidence.groups import thresholds


def without_steps(values: Floats, seed: int = 0) -> Floats:
    """Spread each column's repeated values, so that no column's own steps make a gap.

    A column that is derived from a count or a rating, as an amount is from a quantity, moves with
    it. Otherwise it would keep the steps that the count has lost.
    """
    rng = np.random.default_rng([seed, 1])
    smooth, jitters = values.copy(), rng.random(values.T.shape) - 0.5
    n_levels = 1 + np.count_nonzero(np.diff(np.sort(_keys(values).T)), axis=1)
    for place in np.flatnonzero((n_levels > 1) & (n_levels < len(values))).tolist():
        column = values[:, place]
        smooth[:, place] = _spread(column, *levels_of(column), jitters[place])

    centred = values - values.mean(axis=0)
    squares = np.square(centred).sum(axis=0)
    is_free = squares > 0
    is_count = (n_levels > 2) & (n_levels <= min(2 * thresholds.MOST_LEVELS, len(values) / 4))
    for place in np.flatnonzero(is_count).tolist():
        if is_free[place]:
            products = centred[:, place] @ centred
            follows = is_free & (products**2 > thresholds.DERIVED * squares * squares[place])
            moves = smooth[:, place] - values[:, place]
            slopes = products[follows] / squares[place]
            smooth[:, follows] = values[:, follows] + np.outer(moves, slopes)
            is_free &= ~follows
    return smooth


def levels_of(column: Floats) -> tuple[Floats, Ints, Ints]:
    """Return a column's distinct values, each row's place among them, and their counts."""
    _, firsts, codes, counts = np.unique(_keys(column), True, True, True)
    return column[firsts], codes, counts


def least_steps(values: Floats) -> Floats:
    """Return each column's least step between two of its distinct values, or 1 if it has none."""
    ordered = np.sort(values.T).T
    is_step = np.diff(_keys(ordered), axis=0) > 0
    steps = np.diff(ordered, axis=0).min(axis=0, where=is_step, initial=np.inf)
    return np.where(np.isfinite(steps), steps, 1.0)


def _keys(values: Floats) -> Floats:
    """Round each column to a share of its range, so that equal values stay equal."""
    least = np.fmin.reduce(values)
    ranges = np.fmax.reduce(values) - least
    return np.asarray(np.round((values - least) / (ranges + (ranges == 0)), 9))


def _spread(column: Floats, levels: Floats, codes: Ints, counts: Ints, jitter: Floats) -> Floats:
    beside = np.maximum(np.append(counts[1:], 0), np.append(0, counts[:-1]))
    least = max(thresholds.LEAST_ROWS, thresholds.WILD_SHARE * len(column))
    is_heap = counts >= np.maximum(least, thresholds.HEAP * beside)
    most_levels = thresholds.MOST_LEVELS * (2 if is_heap[0] or is_heap[-1] else 1)
    if len(levels) <= min(most_levels, len(column) / 2):
        # Each level gets a width of its own, such that the column has just one hump.
        hump = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
        widths = counts / hump
        middles = (np.cumsum(widths) - widths / 2)[codes]
        scores = (middles + jitter * widths[codes] - middles.mean()) / middles.std()
        return np.asarray(column.mean() + scores * column.std())

    # A logarithm widens the steps between the smallest counts, which are also the commonest.
    usual, is_common = np.quantile(np.diff(levels), 0.5, method="lower"), counts >= least
    steps = np.where(np.logical_and.accumulate(is_common)[1:], np.diff(levels), usual)
    below, above = np.append(steps[0], steps)[codes], np.append(steps, steps[-1])[codes]
    spread: Floats = column + (above - below) / 4 + jitter * (above + below) / 2
    in_heap = is_heap[codes]
    if is_heap.sum() > 2:  # some of the values were rounded more coarsely
        spread[in_heap] = (column + jitter * np.median(np.diff(levels[is_heap])))[in_heap]
        return spread
    # A heap at zero or at a limit borrows from the nearer half of the other values.
    in_heap &= (column == 0) | (codes == 0) | (codes == len(levels) - 1)
    if in_heap.any():
        others = np.sort(spread[~in_heap])
        middles = np.clip(np.searchsorted(others, column[in_heap]) / len(others), 0.25, 0.75)
        knots = np.linspace(0, 1, 9)  # few, or it would copy the chance holes among those values
        spread[in_heap] = np.interp(
            middles + jitter[in_heap] / 2, knots, np.quantile(others, knots)
        )
    return spread


def category_scores(codes: Floats) -> Floats:
    """Place each category's levels on a line, commonest first; a missing one is the commonest.

    One column for each category keeps independent ones independent. Indicators of its levels
    would exclude each other, and so make gaps.
    """
    scores = np.zeros(codes.shape)
    for place, column in enumerate(codes.T):
        is_known = ~np.isnan(column)
        _, levels, counts = np.unique(column[is_known], return_inverse=True, return_counts=True)
        scores[is_known, place] = np.argsort(np.argsort(-counts, kind="stable"))[levels]
    return np.asarray(scores / np.maximum(scores.std(axis=0), 0.5))
