"""Keep extreme values from hiding outliers, or from passing for them.

A *wild* value is so far out that it must have no say in a scale, a centre or a spread: one 999,999
among amounts under 500 makes a standard deviation so large that 20,000 looks usual. Wild values are
*detached* if a gap parts them from the rest, as it does a code or a wrong unit, but no honest tail.

A *long tail* is shortened, so that a value counts by its rarity and not by its size. Each side of
a column is fitted with Tukey's g-distribution, (exp(bend * z) - 1) / bend of a normal z, from two
quantiles (Hoaglin 1985). A bend of 0 is a bell's tail, and any other a log-normal one.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from klaster.arrays import Flags, Floats
from klaster.kernels.moments import moments
from klaster.kernels.order import sorted_columns

# A column's length is this quantile of its tame values' distances from the median.
_INNER_SHARE = 0.9
# Up to a quarter of a column may be wild. A larger share is a part of the table.
_SURELY_TAME = 0.75
# For a bell this is 26 SDs. At half of it, the honest tail of very skewed amounts is often wild.
_FENCE = 16.0
# In an honest tail, however long, only the last few values are twice as far out as the one before.
_GAP = 2.0
# A side is short if the other is twice as long. A bell would end well before 4 lengths: 6.6 SDs.
_LOPSIDED, _SHORT_END = 2.0, 4.0
_LEAST_ROWS_A_SIDE = 50  # fewer do not fix its length
_MOST_BEYOND_END = 0.005  # more rows than this are a part of the table
_LEAST_ROWS = 200  # with fewer, the outer quantiles are mostly chance
# The outer quantile leaves a tiny cluster's rows beyond it, so they cannot shape their own tail.
_ROWS_BEYOND, _SHARES_BEYOND = 30, (0.005, 0.03)
_CHANCE_BEND = 8.0  # over the root of the rows: two standard errors
_MOST_BEND = 0.8  # a column that is mostly zeros would have no bound


@dataclass(frozen=True)
class Fences:
    """Each column's median, and the distances from it beyond which a value is wild, or detached."""

    medians: Floats
    reaches: Floats
    gaps: Floats

    @classmethod
    def of(cls, sample: Floats) -> "Fences":
        """Fit a sample of rows. Values at the median do not count: a column may be mostly zeros."""
        columns = sorted_columns(sample)
        medians = columns[:, len(sample) // 2].copy()
        columns -= medians[:, None]
        distances = sorted_columns(np.abs(columns, out=columns).T)
        n_off = np.count_nonzero(distances, axis=1)
        # The fence moves outwards until it takes in no more values, so those beyond have no say.
        n_outside = ((1 - _SURELY_TAME) * n_off).astype(np.int64)
        while True:
            n_outer = n_outside + np.rint((1 - _INNER_SHARE) * (n_off - n_outside)).astype(np.int64)
            reaches = _FENCE * distances[np.arange(len(medians)), len(sample) - 1 - n_outer]
            is_wild = distances > reaches[:, None]
            if np.array_equal(n_wild := is_wild.sum(axis=1), n_outside):
                break
            n_outside = n_wild
        steps = _GAP * distances[:, :-1]
        gaps = steps.min(axis=1, initial=np.inf, where=is_wild[:, 1:] & (distances[:, 1:] > steps))
        return cls(medians, np.where(n_off > 0, reaches, np.inf), np.maximum(gaps, reaches))

    def is_wild(self, values: Floats) -> Flags:
        """Say which cells lie beyond their column's fence."""
        low, high = self.medians - self.reaches, self.medians + self.reaches
        return np.asarray((values < low) | (values > high))

    def has_detached(self, values: Floats) -> Flags:
        """Say which rows have a wild value that lies beyond a gap."""
        return np.asarray((np.abs(values - self.medians) > self.gaps).any(axis=1))

    def pull_in(self, values: Floats) -> Floats:
        """Bring wild values near the fence. They keep their order, so remote groups stay apart."""
        rows, columns = np.nonzero(self.is_wild(values))
        offsets, reaches = values[rows, columns] - self.medians[columns], self.reaches[columns]
        pulled = values.copy()
        lengths = reaches * (1 + np.log(np.abs(offsets) / reaches))
        pulled[rows, columns] = self.medians[columns] + np.sign(offsets) * lengths
        return pulled


def widenings(values: Floats, sample: Floats, fences: Fences) -> Floats:
    """Return the factor by which to widen each column that wild values squeezed as it was scaled.

    Its other values get the spread that is usual for the columns. No column is narrowed, and none
    is widened by more than its wild values can have cost it: one that was never scaled stays.
    The `fences` are those of the `sample`.
    """
    extent = moments(values)
    farthest = np.abs(np.vstack([extent.low, extent.high]) - fences.medians).max(axis=0)
    has_wild = farthest > fences.reaches
    if not has_wild.any():
        return np.ones(len(has_wild))
    is_tame = ~fences.is_wild(sample)
    spreads = sample.std(axis=0, where=is_tame)
    others = spreads[~has_wild & (farthest > 0)]
    usual = np.median(others) if len(others) else spreads.max()
    tame_reach = np.abs(sample - fences.medians).max(axis=0, where=is_tame, initial=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(has_wild, np.clip(usual / spreads, 1, farthest / tame_reach), 1)


def with_short_sides_lengthened(values: Floats, sample: Floats) -> Floats:
    """Push out the few values that lie far beyond the short side of a skewed column.

    The long side sets a column's scale, by which -40,000 among positive balances looks modest.
    Past the end of the short side, one length of it counts as much as one of the long side.
    """
    lengthened = values
    for place, column in enumerate(sorted_columns(sample)):
        median = column[len(column) // 2]
        sides = median - column[column < median], column[column > median] - median
        if min(map(len, sides)) < _LEAST_ROWS_A_SIDE:
            continue
        low, high = (np.quantile(side, _INNER_SHARE) for side in sides)
        sign, (short, long) = (-1, (low, high)) if low < high else (1, (high, low))
        end = median + sign * _SHORT_END * short
        if long < _LOPSIDED * short or np.mean(sign * (column - end) > 0) > _MOST_BEYOND_END:
            continue
        if len(rows := np.flatnonzero(sign * (values[:, place] - end) > 0)):
            lengthened = values.copy() if lengthened is values else lengthened
            lengthened[rows, place] = end + (values[rows, place] - end) * long / short
    return lengthened


@dataclass(frozen=True)
class Tails:
    """The curves of the low and the high sides, as 2 x columns, and each column's normal SD."""

    bends: Floats
    rates: Floats
    sds: Floats

    @classmethod
    def of(cls, deviations: Floats, is_tame: Flags | slice = slice(None)) -> "Tails | None":
        """Fit a sample of rows. Return None if no tail is long, or the rows are too few to tell.

        Only the rows that `is_tame` picks count in the SDs.
        """
        if len(deviations) < _LEAST_ROWS:
            return None
        z = -ndtri(np.clip(_ROWS_BEYOND / len(deviations), *_SHARES_BEYOND))
        places = (ndtr([-z, z, -z / 2, z / 2]) * len(deviations)).astype(np.int64)
        quantiles = sorted_columns(deviations)[:, places].T
        outer, inner = np.maximum(quantiles.reshape(2, 2, -1) * [[-1], [1]], 0)
        with np.errstate(divide="ignore", invalid="ignore"):
            bends = np.minimum(np.log(outer / inner - 1) / (z / 2), _MOST_BEND)
            rates = np.expm1(z * bends) / outer
        bends = np.where(bends > _CHANCE_BEND / np.sqrt(len(deviations)), bends, 0)
        if not bends.any():
            return None
        # One huge value squeezes the rest of its column, and must not be judged by their SD.
        variances = np.mean(deviations[is_tame] ** 2, axis=0)
        return cls(bends, rates, np.sqrt(np.maximum(variances, variances.mean())))

    def shorten(self, deviations: Floats) -> Floats:
        """Pull each deviation in to the normal one that is as rare, if that is smaller."""
        shortened = deviations.copy()
        for side, sign in enumerate((-1, 1)):
            long = np.flatnonzero(self.bends[side])
            sizes = sign * shortened[:, long]
            normal = np.log1p(self.rates[side, long] * np.maximum(sizes, 0))
            normal *= self.sds[long] / self.bends[side, long]
            shortened[:, long] = sign * np.minimum(sizes, normal)
        return shortened
