"""Look along the line between two clusters for a valley that is both deep and no accident."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import betainc

from klaster.arrays import Flags, Floats
from klaster.kernels.evidence.dip import dip

# The two clusters' medians stand at 0 and 1.
_BINS_BETWEEN = 16
EDGES = np.linspace(-1, 2, 3 * _BINS_BETWEEN + 1)
_SMOOTHER = np.exp(-0.5 * np.arange(-3, 4) ** 2)
_BETWEEN = slice(_BINS_BETWEEN, 2 * _BINS_BETWEEN)
_NEAR = slice(_BINS_BETWEEN // 2, -_BINS_BETWEEN // 2)
_LEAST_WINDOW_ROWS = 20
_MOST_ACROSS = 0.2


class Line(NamedTuple):
    """Rows along the line between two clusters, whose medians stand at 0 and 1.

    `others` are rows of other clusters that lie as near the line as the pair's own do. Without
    them, two cells of one cloud would show a neck where they meet. `shuffled` is None unless the
    clusters differ on discrete columns.
    """

    positions: Floats
    weights: Floats
    is_second: Flags
    others: Floats = np.empty(0)
    other_weights: Floats = np.empty(0)
    shuffled: Floats | None = None


@dataclass(frozen=True)
class Valley:
    """The thinnest place between two clusters: its `bin`, its `floor` and the lower `peak`."""

    bin: int
    floor: float
    peak: float

    @property
    def ratio(self) -> float:
        """The floor over the peak: 0 for empty space, and 1 for no valley."""
        return self.floor / self.peak if self.peak > 0 else 1.0


def histogram(positions: Floats, weights: Floats) -> Floats:
    """Sum the weights in the bins of `EDGES`."""
    bins = np.clip((positions - EDGES[0]) * _BINS_BETWEEN + 1, 0, len(EDGES)).astype(np.int64)
    return np.bincount(bins, weights, len(EDGES) + 1)[1:-1].astype(np.float64)


def border(first_counts: Floats, second_counts: Floats) -> slice:
    """Return the bins between the medians that leave most of each cluster on its own side.

    A valley anywhere else lies inside one of the clusters, and does not part the two.
    """
    start = np.searchsorted(first_counts.cumsum(), (1 - _MOST_ACROSS) * first_counts.sum())
    stop = np.searchsorted(second_counts.cumsum(), _MOST_ACROSS * second_counts.sum())
    low, high = np.sort(np.clip([start, stop], _BETWEEN.start, _BETWEEN.stop - 1))
    return slice(low, high + 1)


def deepest_valley(counts: Floats, bins: slice = _BETWEEN) -> Valley:
    """Find which of the `bins` is lowest against the peaks on its two sides."""
    heights, peaks = _heights_and_peaks(counts)
    ratios = np.divide(heights, peaks, out=np.ones_like(peaks), where=peaks > 0)
    lowest = np.flatnonzero(ratios[bins] == ratios[bins].min())
    at = int(bins.start + lowest[len(lowest) // 2])
    return Valley(at, heights[at], peaks[at])


def beside_shuffled(valley: Valley, shuffled_counts: Floats) -> tuple[float, float]:
    """Return the valley's ratio over that of shuffled columns, and the chance of one as low."""
    heights, peaks = _heights_and_peaks(shuffled_counts)
    around = slice(valley.bin - 1, valley.bin + 2)
    if not (peaks[around].all() and valley.peak):  # no shuffled row comes near one of the clusters
        return valley.ratio, 0.0
    expected = (heights[around] / peaks[around]).min()
    if expected == 0:
        return 1.0, 1.0
    # The binomial chance of so few of the floor's and the peak's rows falling on the floor.
    floor, peak = np.array([valley.floor, valley.peak]) * _SMOOTHER.sum() / (_SMOOTHER @ _SMOOTHER)
    return valley.ratio / expected, float(betainc(peak, floor + 1, 1 / (1 + expected)))


def dip_test(positions: Floats, weights: Floats, is_second: Flags) -> tuple[float, float]:
    """Return the dip of two clusters' rows, the second of which lies higher, and its p-value.

    A small cluster hardly shows beside a large one, so it is also tested with only the nearest
    rows of the large one. Any interval of a unimodal density is unimodal, so that is fair.
    """
    order = np.argsort(positions)
    positions, weights = positions[order], weights[order]
    n_second = int(np.count_nonzero(is_second))
    smaller = min(n_second, len(order) - n_second)
    tests = []
    size = max(2 * smaller, _LEAST_WINDOW_ROWS)
    while True:
        is_last = 1.5 * size > len(order)
        size = len(order) if is_last else size
        window = slice(-size, None) if n_second == smaller else slice(size)
        counts = weights[window]
        statistic = dip(positions[window], counts)
        tests.append((dip_p(statistic, counts.sum() ** 2 / (counts @ counts)), statistic))
        if is_last:
            break
        size *= 2 if len(tests) == 1 else len(order)
    p, statistic = min(tests)
    return statistic, min(1.0, p * len(tests))


def dip_p(statistic: float, n_rows: float) -> float:
    """Return the chance of such a dip in a uniform sample, the least favourable unimodal one.

    The constants are a fit to simulated samples of 8 to 2,000 rows, good to about 25% of p.
    """
    scaled = statistic * (np.sqrt(n_rows) + 0.65 + 0.72 / np.sqrt(n_rows))
    return float(-np.expm1(-9.1 * np.exp(-16.85 * scaled**2)))


def _heights_and_peaks(counts: Floats) -> tuple[Floats, Floats]:
    heights = np.convolve(counts, _SMOOTHER, "same")
    near = np.zeros_like(heights)
    near[_NEAR] = heights[_NEAR]
    return heights, np.minimum(np.maximum.accumulate(near), np.maximum.accumulate(near[::-1])[::-1])
