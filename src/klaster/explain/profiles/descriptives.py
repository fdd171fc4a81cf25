"""Sums by cluster that merge across blocks of rows, and the tables of statistics made of them."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import pandas as pd
from scipy.special import gammaln, ndtri_exp, stdtrit, xlogy

from klaster.arrays import Floats, Ints
from klaster.explain.profiles.columns import ColumnArrays, ColumnKinds, ProfileSample, quantiles
from klaster.kernels.sampling import CaseMoments, case_moments
from klaster.tables.weights import CaseWeights

_QUANTILES = {"p05": 0.05, "q1": 0.25, "median": 0.5, "q3": 0.75, "p95": 0.95}
_WIDEST_EXACT_SD = (
    50.0  # past this SD of a count, the exact tail is long and the approximation good
)


@dataclass(frozen=True)
class ProfileSums:
    """A summary of rows by cluster.

    Attributes
    ----------
    sizes, squares, cases
        Each cluster's summed weights, their summed squares, and its number of observed cases.
    moments
        Clusters x measures.
    counts
        For each categorical column, its categories x three runs of the clusters: their summed
        weights, their summed squared weights, and their cases.
    kinds, top_two
        The columns' names; and clusters x ratings, of a 1 for either of a scale's top two points.
    """

    sizes: Floats
    squares: Floats
    cases: Floats
    moments: CaseMoments
    counts: dict[Hashable, pd.DataFrame]
    kinds: ColumnKinds
    top_two: CaseMoments | None

    def merge(self, other: "ProfileSums") -> "ProfileSums":
        """Summarise the rows of both summaries."""
        counts = {
            name: table.add(other.counts[name], fill_value=0) for name, table in self.counts.items()
        }
        moments = self.moments.merge(other.moments)
        top_two = self.top_two and other.top_two and self.top_two.merge(other.top_two)
        totals = self.sizes + other.sizes, self.squares + other.squares, self.cases + other.cases
        return ProfileSums(*totals, moments, counts, self.kinds, top_two)


def profile_sums(
    columns: ColumnArrays, codes: Ints, n_clusters: int, cases: CaseWeights
) -> ProfileSums:
    """Summarise a block of rows. `codes` count the clusters from 0, with -1 for none."""
    is_weighted = not np.array_equal(cases.weights, cases.frequencies)
    addends = [cases.weights, cases.squares, cases.frequencies] if is_weighted else [cases.weights]

    def tally(places: Ints, n_levels: int) -> list[Floats]:
        # Row and column 0 collect the missing categories and the rows in no cluster.
        shape = n_levels + 1, n_clusters + 1
        cells = (places + 1) * shape[1] + codes + 1
        sums = [np.bincount(cells, each, shape[0] * shape[1]) for each in addends]
        tables = [each.reshape(shape)[1:, 1:].astype(np.float64) for each in sums]
        return tables if is_weighted else tables * 3

    counts = {
        name: pd.DataFrame(np.hstack(tally(places, len(levels))), pd.Index(levels, dtype=object))
        for name, (places, levels) in columns.categories.items()
    }
    sizes, squares, n_cases = tally(np.zeros(1, np.int64), 1)
    moments = case_moments(columns.values, codes, n_clusters, cases.weights, cases.frequencies)
    kinds, top_two = columns.kinds, None
    if kinds.top_points:
        ratings = columns.values.take(pd.Index(kinds.measures).get_indexer([*kinds.top_points]), 1)
        tops = np.array(list(kinds.top_points.values()))
        is_top = np.where(np.isnan(ratings), np.nan, (ratings >= tops - 1) & (ratings <= tops))
        top_two = case_moments(is_top, codes, n_clusters, cases.weights, cases.frequencies)
    return ProfileSums(sizes[0], squares[0], n_cases[0], moments, counts, kinds, top_two)


@dataclass(frozen=True)
class MeasureSummary:
    """What the statistics of groups x measures follow from, in a fraction of their space.

    Quantiles come from the `sample`, and `whole` has the statistics of all the groups as one.
    """

    sums: CaseMoments
    sample: ProfileSample
    whole: dict[str, Floats]

    @classmethod
    def of(cls, sums: CaseMoments, sample: ProfileSample) -> "MeasureSummary":
        """Put a sample beside the sums of all rows."""
        as_one = replace(sample, codes=np.minimum(sample.codes, 0))
        return cls(sums, sample, _describe(sums.pooled(), as_one, slice(None)))

    def comparisons(self) -> dict[str, Floats]:
        """Return the `statistics` that follow from the sums, with no pass over the sample."""
        with np.errstate(divide="ignore", invalid="ignore"):
            each = mean_intervals(self.sums)
        return each | _compare_with_whole(self.sums, each, self.whole)

    def statistics(self, measures: Ints | slice = slice(None)) -> dict[str, Floats]:
        """Return each column of `Profile.measures` as groups x the `measures` at these places."""
        sums = self.sums.select(measures)
        each = _describe(sums, self.sample, measures)
        whole = {name: values[:, measures] for name, values in self.whole.items()}
        return each | _compare_with_whole(sums, each, whole)

    @property
    def means(self) -> Floats:
        """The means, and NaN where a group has no value."""
        return np.where(self.sums.cases > 0, self.sums.weighted.mean, np.nan)


@np.errstate(divide="ignore", invalid="ignore")  # an undefined statistic is NaN
def _describe(
    summary: CaseMoments, sample: ProfileSample, measures: Ints | slice
) -> dict[str, Floats]:
    found = quantiles(sample, measures, summary.cases, np.array([*_QUANTILES.values()]))
    low, high = np.where(summary.cases > 0, [summary.weighted.low, summary.weighted.high], np.nan)
    spread = {"min": low, **dict(zip(_QUANTILES, found, strict=True)), "max": high}
    return mean_intervals(summary) | spread


def mean_intervals(summary: CaseMoments) -> dict[str, Floats]:
    """Return each number of cases, mean with its 95% interval, and standard deviation."""
    means, count = summary.means(), summary.cases
    mean, sd = np.where(count > 0, means.mean, np.nan), np.sqrt(summary.variance)
    which, dfs = pd.factorize(means.df.ravel(), use_na_sentinel=False)  # few, and each is slow
    margin = stdtrit(dfs, 0.975)[which].reshape(count.shape) * np.sqrt(means.variance)
    return {"n": count, "mean": mean, "ci_low": mean - margin, "ci_high": mean + margin, "sd": sd}


@np.errstate(divide="ignore", invalid="ignore")
def _compare_with_whole(
    summary: CaseMoments, clusters: dict[str, Floats], whole: dict[str, Floats]
) -> dict[str, Floats]:
    """Return how far each cluster's means lie from the means of the whole."""
    sd = np.where(whole["sd"] > 0, whole["sd"], np.nan)
    z = (clusters["mean"] - whole["mean"]) / sd
    weight, squared = summary.weighted.weight, summary.squared
    odds = weight / _others(weight)
    strength = z * np.sqrt(odds * whole["n"] / (whole["n"] - 1))
    deviations = squared.squares + squared.weight * (squared.mean - whole["mean"]) ** 2
    variance = sd**2 * (whole["n"] - 1) / whole["n"]
    inflation = deviations.sum(axis=0) / squared.weight.sum(axis=0) / variance
    v_test = z * np.sqrt(_effective_total(weight, squared.weight, inflation) * odds)
    return {
        "overall_mean": np.broadcast_to(whole["mean"], z.shape),
        "z": z,
        "z_low": (clusters["ci_low"] - whole["mean"]) / sd,
        "z_high": (clusters["ci_high"] - whole["mean"]) / sd,
        "v_test": v_test,
        "strength": strength,
    }


@np.errstate(divide="ignore", invalid="ignore")
def category_table(counts: dict[Hashable, pd.DataFrame], clusters: pd.Index) -> pd.DataFrame:
    """Return each category's count, shares and v-test in each cluster."""
    blocks, seen = [], []
    for name, table in counts.items():
        cells = table.to_numpy()
        is_seen = cells.any(axis=1)
        blocks.append(cells[is_seen])
        seen += [(name, level) for level in compress(table.index, is_seen)]
    nothing = [np.empty((0, 3 * len(clusters)))]
    both, both_squares, cases = np.split(np.vstack(nothing + blocks).T, 3)
    # A row whose category is missing counts in neither margin of that column.
    column_totals = [np.broadcast_to(block.sum(axis=0), block.shape) for block in blocks]
    in_cluster, cluster_squares, _ = np.split(np.vstack(nothing + column_totals).T, 3)
    in_category, total = both.sum(axis=0), in_cluster.sum(axis=0)
    share, squared_share = in_category / total, both_squares.sum(0) / cluster_squares.sum(0)
    inflation = squared_share * (1 - share) / share + (1 - squared_share) * share / (1 - share)
    scale = _effective_total(in_cluster, cluster_squares, inflation) / total
    margins = in_cluster * in_category * (total - in_cluster) * (total - in_category)
    strength = (both * total - in_cluster * in_category) / np.sqrt(margins)
    statistics = {
        "n": cases,
        "share": both / in_cluster,
        "overall_share": np.broadcast_to(share, both.shape),
        "share_of_category": both / in_category,
        "v_test": np.sign(strength)
        * hypergeometric_z(*(scale * each for each in (both, in_cluster, in_category, total))),
        "strength": strength,
    }
    places = [(cluster, *each) for cluster in clusters for each in seen]
    index = pd.MultiIndex.from_tuples(places, names=["cluster", "variable", "category"])
    return long_table(statistics, index)


def long_table(statistics: dict[str, Floats], index: pd.Index) -> pd.DataFrame:
    """Lay arrays of clusters x variables out as columns, cluster by cluster."""
    cells = np.array(list(statistics.values()), np.float64).reshape(len(statistics), -1)
    return pd.DataFrame(cells.T, index, list(statistics), copy=False)


def _others(sums: Floats) -> Floats:
    """Return, for each cluster, the sum over the other clusters; NaN if they have nothing."""
    others = sums.sum(axis=0) - sums
    return np.where(others > 0, others, np.nan)


def _effective_total(weight: Floats, squares: Floats, inflation: Floats) -> Floats:
    """Return how many unweighted cases would set each cluster against the rest as precisely.

    This follows from Kish's effective sizes of the two. Kish takes the weights to be unrelated to
    the variable: `inflation` is its spread under the squared weights, over that under the weights.
    """
    rest = _others(weight)
    noise = squares / weight**2 + _others(squares) / rest**2
    return (weight + rest) ** 2 / (weight * rest * noise * inflation)


def hypergeometric_z(
    both: Floats, in_cluster: Floats, in_category: Floats, total: Floats
) -> Floats:
    """Return the normal deviate of each 2 x 2 table's mid-p hypergeometric tail."""
    outside = total - in_cluster
    cells = np.array([both, in_cluster - both, in_category - both, outside - in_category + both])
    cells = np.maximum(cells, 0)
    margins = np.array(np.broadcast_arrays(in_cluster, outside, in_category, total - in_category))
    expected = margins[[0, 0, 1, 1]] * margins[[2, 3, 2, 3]] / total
    # The root of the likelihood ratio tends to that deviate, and serves where counts are large.
    deviate: Floats = np.sqrt(np.maximum(2 * xlogy(cells, cells / expected).sum(axis=0), 0))
    sd = np.sqrt(expected[0] * expected[3] / total)
    exact = (sd > 0) & (sd < _WIDEST_EXACT_SD)
    log_chance = (gammaln(margins + 1) - gammaln(cells + 1)).sum(axis=0) - gammaln(total + 1)
    # Along the tail, one diagonal of the table rises and the other falls.
    tail = np.where(cells[0] >= expected[0], cells[[0, 3, 1, 2]], cells[[1, 2, 0, 3]])
    tail = tail[:, exact, None]
    steps = np.arange(20 + int(8 * sd[exact].max(initial=0)))
    falling, rising = np.maximum(tail[2:] - steps, 0), tail[:2] + steps + 1
    beyond = np.cumprod(falling.prod(axis=0) / rising.prod(axis=0), axis=1).sum(axis=1)
    deviate[exact] = np.abs(ndtri_exp(np.minimum(log_chance[exact] + np.log(0.5 + beyond), -1e-9)))
    return deviate
