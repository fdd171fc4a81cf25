"""Measure the valley at the border between two clusters."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from klaster.arrays import Floats, Ints
from klaster.evidence.groups import thresholds
from klaster.evidence.groups.cloud import Cloud, nearest_rows

# The lengths of the stretches tried, as shares of the way between the clusters' medians.
_STRETCHES = np.array([2, 3, 4, 6, 8, 10])[:, None] / 16
# Where a stretch that spans the border starts, and where those beside it do, in its own lengths.
_STARTS = -np.arange(1, 6) / 6
_SHIFTS = np.array([0, 1, 1.5, 2, 3, -1, -1.5, -2, -3])[:, None, None]
# The widths of the slabs tried across one column, as shares of the way between the medians.
_SLABS = 1 / np.array([2, 4, 8, 16])[:, None]
# A link's length at a border is taken from at least this many of the nearest rows on each side.
_NEARBY_ROWS = 60


class Border(NamedTuple):
    """The most telling valley between two clusters.

    Attributes
    ----------
    valley, evidence
        The depth of the valley that is most like a gap, and the evidence for it.
    dip_evidence
        The evidence for a valley that may be too shallow for a gap; 0 if it is too little.
    is_curved
        Whether the valley was found along the links, and not on a straight line.
    """

    valley: float = 1.0
    evidence: float = 0.0
    dip_evidence: float = 0.0
    is_curved: bool = False

    @property
    def has_gap(self) -> bool:
        """Whether the valley is deep and no accident."""
        return self.evidence >= thresholds.GAP_EVIDENCE

    @property
    def has_dip(self) -> bool:
        """Whether the rows thin out at the border, if only a little."""
        return self.has_gap or self.dip_evidence > 0


class Walk:
    """Rows in the order in which a walk from one cluster into the other passes them."""

    def __init__(self, places: Floats, weights: Floats) -> None:
        self.order = order = np.argsort(places)
        self.places, self.passed = places[order], np.append(0, np.cumsum(weights[order]))

    def valleys(self, starts: Floats, lengths: Floats) -> tuple[Floats, Floats, Floats]:
        """Return each stretch's valley, its log likelihood ratio, and the rows compared."""
        lows = starts + _SHIFTS * lengths
        counts = np.subtract(*self.passed[np.searchsorted(self.places, [lows + lengths, lows])])
        floor, peak = counts[0], counts[1:].reshape(2, -1, *lows.shape[1:]).max(axis=1).min(axis=0)
        peak = np.maximum(peak, floor) + 1e-9
        level = (floor + peak) / 2
        ratios = xlogy(floor, floor / level) + xlogy(peak, peak / level)
        return (floor + 1e-9) / peak, ratios, floor + 2 * peak


@dataclass(frozen=True)
class Line:
    """A walk along a straight line, on which the two clusters' medians stand at 0 and 1."""

    walk: Walk
    border: Floats


def examine_border(cloud: Cloud, first: Ints, second: Ints) -> Border:
    """Test the border between the rows `first` and `second` for a gap."""
    if min(len(first), len(second)) < thresholds.LEAST_ROWS:
        return Border()
    depths, contact, link = _depths(cloud, first, second)
    reached = np.flatnonzero(np.isfinite(depths))
    path = Walk(depths[reached], cloud.weights[reached])

    lengths = thresholds.LEAST_STRETCH * link * 2 ** (np.arange(20)[:, None] / 3)
    lengths = lengths[: max(1, np.sum(lengths < np.ptp(path.places) / 2.5))]
    valleys, ratios, compared = path.valleys(lengths * _STARTS, lengths)
    ratios *= np.interp(lengths / link, [thresholds.FREE_STRETCH, thresholds.FULL_STRETCH], [0, 1])
    evidence = ratios - np.log(np.maximum(cloud.weights.sum() / compared, 1))
    best = Border(*_strongest(valleys, evidence, thresholds.NECK_VALLEY), is_curved=True)

    # A cluster may lie in several parts, of which only one makes this border.
    parts = [own[np.isfinite(depths[own])] for own in (first, second)]
    first, second = (
        part if len(part) >= thresholds.LEAST_LOCAL_ROWS else own
        for part, own in zip(parts, (first, second), strict=True)
    )
    # A long border is straight only in part, so the rows near the contact are also tried alone.
    away = np.square(cloud.points - contact).sum(axis=1)
    first, second = first[np.argsort(away[first])], second[np.argsort(away[second])]
    size, dip_evidence = max(len(first), len(second)), 0.0
    freedom = min(len(cloud) / thresholds.FREE_ROWS, 1)
    while True:
        sides = first[:size], second[:size]
        if line := straight_line(cloud, *sides):
            valleys, ratios, _ = line.walk.valleys(line.border - _STRETCHES / 2, _STRETCHES)
            span = np.median(depths[sides[1]]) - np.median(depths[sides[0]])
            if thresholds.LEAST_BEND_LINKS * link < span < np.inf:
                # Seen from the side, a bend looks thin. A real valley shows along the links too.
                lengths = span * _STRETCHES[2:]
                bent_valleys, bent_ratios, _ = path.valleys(lengths * _STARTS, lengths)
                valleys = np.maximum(valleys, bent_valleys.min())
                ratios = np.minimum(ratios, 2 * bent_ratios.max())
            # The pair is one of many in the table, and these rows are one place along its border.
            n_near, n_pair = sum(map(len, sides)), len(first) + len(second)
            evidence = ratios - np.log(len(cloud) / n_near * np.sqrt(n_pair / n_near) * freedom)
            found = Border(*_strongest(valleys, evidence, thresholds.GAP_VALLEY))
            best = max(found, best, key=lambda border: border.evidence)
            if size >= min(len(first), len(second)) / 2:
                # Among short stretches, chance alone would supply a dip.
                _, dip = _strongest(valleys[2:], ratios[2:], thresholds.DIP_VALLEY)
                dip_evidence = max(dip_evidence, dip)
        size //= 3
        if size < thresholds.LEAST_LOCAL_ROWS or best.has_gap:
            break
    if dip_evidence >= thresholds.DIP_EVIDENCE * np.log(len(first) + len(second)):
        best = best._replace(dip_evidence=dip_evidence)
    if best.has_dip and cloud.columns.shape[1] <= thresholds.MOST_AXES:
        if _are_slices(cloud, first, second):
            return Border()
        if (
            best.has_gap
            and best.evidence < thresholds.FIRM_EVIDENCE
            and _take_turns(cloud, first, second)
        ):
            return best._replace(evidence=0.0)
    return best


def straight_line(cloud: Cloud, first: Ints, second: Ints) -> Line | None:
    """Place the rows on Fisher's discriminant, each on the one that the other rows give.

    With many columns, a row's pull on the line would open a gap by itself. Rows of other clusters
    count if they lie near the line: without them, two cells of one cloud would show a neck.
    """
    rows = np.append(first, second)
    n_rows, n_axes = len(rows), cloud.points.shape[1]
    side = np.repeat([0, 1], [len(first), len(second)])
    centres = np.array([cloud.points[first].mean(axis=0), cloud.points[second].mean(axis=0)])
    residuals = cloud.points[rows] - centres[side]
    squares, axes = np.linalg.eigh(residuals.T @ residuals)
    squares = squares.clip(1e-9 * squares[-1] + 1e-200)
    # Few rows to an axis give a poor covariance, which is drawn towards a round one.
    ridge = np.exp(np.log(squares[2 - n_rows :]).mean()) * n_axes / n_rows
    whitener = axes / np.sqrt(squares + ridge * max(1, 4 * n_axes / n_rows))
    residuals, direction = residuals @ whitener, (centres[1] - centres[0]) @ whitener
    length = np.linalg.norm(direction)
    if not length > 0:
        return None

    # Sherman and Morrison's formula takes each row out of its centre and of the covariance.
    sign, shift = 1 - 2 * side, 1 / (np.bincount(side)[side] - 1)
    toward, square = sign * (residuals @ direction), np.square(residuals).sum(axis=1)
    gain = (1 + shift) / np.maximum(1 - (1 + shift) * square, 1e-12)
    line_on_row, line_on_line = toward + shift * square, length**2 + shift * toward
    place_on_row = (1 + shift / 2) * square - toward / 2
    product = (1 + shift / 2 + gain * place_on_row) * line_on_row - line_on_line / 2
    norm = line_on_line + shift * line_on_row + gain * line_on_row**2
    places = sign * product / np.sqrt(norm.clip(1e-200))
    lower, upper = np.sort(places[: len(first)]), np.sort(places[len(first) :])
    low, high = lower[len(lower) // 2], upper[(len(upper) - 1) // 2]
    if high <= low:
        return None

    white = (cloud.points - centres.mean(axis=0)) @ whitener
    along = white @ direction / length
    aside = np.square(white).sum(axis=1) - along**2
    is_near = aside <= np.sort(aside[rows])[int(thresholds.OWN_SIDE * n_rows)] + 1e-9
    is_near[rows] = False
    walk = Walk(
        (np.append(places, along[is_near]) - low) / (high - low),
        np.append(cloud.weights[rows], cloud.weights[is_near]),
    )
    ends = (
        lower[int(thresholds.OWN_SIDE * len(lower))],
        upper[::-1][int(thresholds.OWN_SIDE * len(upper))],
    )
    start, stop = np.clip((np.array(ends) - low) / (high - low), 1 / 16, 15 / 16)
    return Line(walk, np.linspace(start, stop, 15)[None])


def _depths(cloud: Cloud, first: Ints, second: Ints) -> tuple[Floats, Floats, float]:
    """Find where two clusters come closest, and walk from there into each along its links.

    Returns each row's depth (below 0 in `first`, infinite where no walk leads), the point of
    contact, and the usual length of a link there.
    """
    points, rows = cloud.points, np.append(first, second)
    sides = np.zeros(len(cloud), np.int64)
    sides[first], sides[second] = -1, 1
    neighbours = cloud.neighbours[rows]
    crosses = sides[neighbours] * sides[rows, None] < 0
    at, rank = np.nonzero(crosses)
    if len(at):
        ends = np.array([rows[at], neighbours[at, rank]])
        counts = np.bincount(ends.ravel(), minlength=len(cloud))
        busiest = (counts[ends] + counts[cloud.neighbours[ends]].sum(axis=2)).sum(axis=0).argmax()
    else:
        nearest = second[nearest_rows(points[first], points[second], 1)[:, 0]]
        closest = np.square(points[first] - points[nearest]).sum(axis=1).argmin()
        ends, busiest = np.array([[first[closest]], [nearest[closest]]]), 0
    contact = points[ends[:, busiest]].mean(axis=0)

    depths = np.full(len(cloud), np.inf)
    halves = np.linalg.norm(points[ends[0]] - points[ends[1]], axis=1) / 2
    np.minimum.at(depths, ends.ravel(), np.tile(halves, 2))
    cloud.extend_depths(sides, depths)
    # All the rows of a long border count too: its shallowest lie where links are shortest, and by
    # their measure the links elsewhere would span a void.
    link = max(
        _usual_link(cloud.distances[own[depths[own].argsort()[:count]]])
        for own in (first, second)
        for count in (_NEARBY_ROWS, max(np.isin(own, ends).sum(), _NEARBY_ROWS))
    )
    depths[first] *= -1
    return depths, contact, link


def _usual_link(lengths: Floats) -> float:
    """Return the length of a middling link, from rows x links, or less among evenly spaced rows.

    Along an even thread, the middling link passes several rows, and may be wider than a plain gap.
    """
    middling = np.median(lengths[:, (lengths.shape[1] - 1) // 2])
    long_step = np.sort(lengths[:, 1])[len(lengths) * 9 // 10]
    return float(min(middling, thresholds.LINK_STEPS * long_step))


def _strongest(valleys: Floats, evidence: Floats, deepest: float) -> tuple[float, float]:
    """Return the valley with the most evidence among those deep enough, and that evidence."""
    counted = np.where(valleys <= deepest, evidence, 0)
    at = counted.argmax() if counted.max() > 0 else evidence.argmax()
    return float(valleys.flat[at]), float(max(counted.flat[at], 0))


def _are_slices(cloud: Cloud, first: Ints, second: Ints) -> bool:
    """Say whether the clusters are slices of one column, which the other columns only follow.

    A wave's rows pile up at its crests, but the column that it runs along has no valley.
    """
    size = min(len(first), len(second))
    n_across = int(thresholds.SLICE_OVERLAP * size)
    sides = np.sort(cloud.columns[first], axis=0), np.sort(cloud.columns[second], axis=0)
    rows = np.append(first, second)
    for lower, upper in (sides, sides[::-1]):
        for place in np.flatnonzero(lower[-1 - n_across] <= upper[n_across]).tolist():
            cut = (lower[-1 - n_across, place] + upper[n_across, place]) / 2
            lengths = (upper[size // 2, place] - lower[-(size // 2), place]) * _SLABS
            walk = Walk(cloud.columns[rows, place], cloud.weights[rows])
            valleys, ratios, _ = walk.valleys(cut + lengths * _STARTS[1:-1], lengths)
            is_level = valleys[0].min() >= thresholds.SLICE_VALLEY
            is_level |= ratios[0].max() < thresholds.SLICE_EVIDENCE
            # Two bent shapes side by side leave a gap in the column, though only a narrow one.
            _, evidence = _strongest(valleys, ratios, thresholds.GAP_VALLEY)
            is_level &= evidence < thresholds.GAP_EVIDENCE
            if is_level and any(
                _curves_along(cloud.columns[own], place) for own in (first, second)
            ):
                return True
    return False


def _take_turns(cloud: Cloud, first: Ints, second: Ints) -> bool:
    """Say whether the clusters alternate along one column, as a wave's crests and troughs do.

    The other columns must follow that column from row to row, and it must have no void.
    """
    columns = cloud.columns[np.append(first, second)]
    orders, n_rows = columns.argsort(axis=0), len(columns)
    turns = np.diff(orders < len(first), axis=0)
    by_chance = 2 * len(first) * len(second) / n_rows
    shares = [1 - thresholds.OWN_SIDE, thresholds.OWN_SIDE]
    ends = np.array([np.quantile(cloud.columns[own], shares, axis=0) for own in (first, second)])
    do_overlap = ends[:, 0].max(axis=0) < ends[:, 1].min(axis=0)  # or else they meet only once
    for place in np.flatnonzero(do_overlap & (turns.sum(axis=0) <= thresholds.TURNS * by_chance)):
        at, ordered = np.flatnonzero(turns[:, place]), columns[orders[:, place]]
        steps, others = np.diff(ordered[:, place]), np.delete(ordered, place, axis=1)
        has_void = steps[at].max() > thresholds.VOID_STEPS * steps.mean()
        roughness = np.square(np.diff(others, axis=0)).mean(axis=0).sum() / 2
        if not has_void and roughness < thresholds.ROUGHNESS * others.var(axis=0).sum():
            return True
    return False


def _curves_along(columns: Floats, place: int) -> bool:
    """Say whether the other columns follow one column along a curve, more than along a line."""
    ranks = columns[:, place].argsort().argsort() / len(columns) - 0.5
    terms = np.ones(len(ranks)), columns[:, place], ranks**2, ranks**2 * ranks
    basis = np.linalg.qr(np.column_stack(terms))[0]
    others = np.delete(columns - columns.mean(axis=0), place, axis=1)
    explained = np.square(basis.T @ others).sum(axis=1)
    off_line = np.square(others).sum() - explained[1]
    return bool(explained[2:].sum() > (thresholds.CURVED + 4 / len(others)) * off_line)
