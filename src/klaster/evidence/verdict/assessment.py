"""The verdict and the choice of k, for a range of partitions made by any method."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Unpack

import numpy as np
import pandas as pd

from klaster.arrays import Data, Flags, Floats, Ints, Labels, Weights
from klaster.errors import KlasterError, as_count
from klaster.evidence.groups.steps import without_steps
from klaster.evidence.groups.thresholds import MOST_AXES
from klaster.evidence.original import Original, coordinates, original_of, principal_axes
from klaster.evidence.reclustering import as_ks, draw_method, partitions_by_k
from klaster.evidence.sampling import count_distinct, evidence_rows
from klaster.evidence.significance import TEST_ROWS, Significance, monte_carlo
from klaster.evidence.verdict.criteria import MEASURES, elbows, measure, own_choices, vote
from klaster.evidence.verdict.gaps import Gaps, GapTest
from klaster.kernels.threads import run_tasks, single_threaded_blas
from klaster.metrics.space import MetricOptions, Space, as_space
from klaster.tables.inputs import as_groups
from klaster.tables.weights import CaseWeights, case_weights

LEVEL = 0.05
_MOST_ROWS = 20_000  # that `assess` clusters
_STARTS = 10
_STARTS_OF_MANY_ROWS = 4


@dataclass(frozen=True)
class Assessment:
    """Whether the clusters are real, how many there are, and the evidence for both.

    Attributes
    ----------
    verdict
        "separated": gaps lie between groups. "continuous": the data are not one normal cloud,
        but have no gaps. "none": no evidence of clusters, or too few rows to look for gaps.
    k
        The number of clusters in the partition that the verdict is about.
    gaps
        That partition's gaps, and which of its clusters run into each other.
    significance
        The Monte Carlo test, made without outliers. None if the rows are too few for any k.
    criteria
        By k, on a sample of up to 2,000 rows without outliers: the `verdict`; the separated
        `groups`; the `clusters` that are not outliers, the `large_clusters` (of 5 rows and 0.5%)
        and the `share_in_small` ones; the test's `log_p`; `residual_share`, `silhouette`,
        `calinski_harabasz`, the mixture `bic` (lower is better) and the `elbow`.
    choices
        The k that each criterion prefers: `gaps`, `test`, `silhouette`, `calinski_harabasz`, `bic`,
        `elbow`, and for a tree `longest_branch`. <NA> means no opinion.
    best_k
        The k that the criteria choose together, which `k` is unless the user fixed it.
    gaps_by_k
        The gaps of each partition.
    n_dense_groups
        The number of separate groups that the rows show when no method has cut them. The
        default method's search has its own count, and leaves this at 1.
    """

    verdict: str
    k: int
    gaps: Gaps
    significance: Significance | None
    criteria: pd.DataFrame
    choices: pd.Series
    best_k: int
    gaps_by_k: dict[int, Gaps] = field(repr=False)
    n_dense_groups: int
    _test: GapTest = field(repr=False)
    _frequencies: Floats = field(repr=False)
    _rows: Ints | slice = field(repr=False)  # those of the table that the test was given

    def at(self, k: int) -> "Assessment":
        """Return the assessment of the partition into `k` clusters, which must have been tried."""
        if k not in self.gaps_by_k:
            raise KlasterError(f"k = {k} was not assessed. Choose from {list(self.gaps_by_k)}.")
        return self._about(k, self.gaps_by_k[k])

    def judge(self, labels: Labels) -> "Assessment":
        """Return the assessment of another partition of the same rows, with no new draws."""
        partition = _Partition.of(labels, self._frequencies)
        partition = replace(partition, codes=partition.codes[self._rows])
        return self._about(int(np.count_nonzero(partition.sizes)), partition.gaps(self._test))

    def _about(self, k: int, gaps: Gaps) -> "Assessment":
        return replace(self, verdict=_verdict(gaps, self.significance), k=k, gaps=gaps)


@dataclass(frozen=True)
class _Partition:
    """The rows' clusters; and the clusters' numbers of cases, names, and groups if known."""

    codes: Ints
    sizes: Ints
    names: pd.Index
    groups: Ints | None = None

    @staticmethod
    def of(labels: Labels, frequencies: Floats) -> "_Partition":
        groups = as_groups(labels, len(frequencies))
        sizes = np.bincount(groups.codes + 1, frequencies, len(groups.names) + 1)[1:]
        return _Partition(groups.codes, sizes.astype(np.int64), groups.names)

    def merged(self, groups: tuple[tuple[Hashable, ...], ...]) -> "_Partition":
        numbers = np.full(len(self.names) + 1, -1)
        for number, names in enumerate(groups):
            numbers[self.names.get_indexer(names)] = number
        sizes = np.array(
            [self.sizes[numbers[:-1] == number].sum() for number in range(len(groups))]
        )
        return _Partition(numbers[self.codes], sizes, pd.RangeIndex(len(groups)))

    def gaps(self, test: GapTest) -> Gaps:
        return test.gaps(self.codes, self.sizes, self.names, self.groups)


def assess(
    X: Data | Space,
    k: int | Iterable[int] = range(2, 11),
    method: str = "kmeans",
    draws: int = 100,
    seed: int = 0,
    *,
    labels: Labels | None = None,
    metric: str = "euclidean",
    weights: Weights | None = None,
    frequencies: Weights | None = None,
    **metric_options: Unpack[MetricOptions],
) -> Assessment:
    """Say whether the rows fall into real groups, and into how many.

    Parameters
    ----------
    X
        Rows x columns, used as given.
    k
        The numbers of clusters to try, or the one to judge.
    method
        "kmeans" or a linkage: what makes the partitions, on a sample of up to 20,000 rows.
    draws
        The number of null draws in the Monte Carlo test.
    seed
        Fixes the samples, starts and draws.
    labels
        A partition of your own, for the verdict to be about.
    metric, **metric_options
        As in `distances`. Under another metric, the principal coordinates are assessed.
    weights, frequencies
        Sampling weights, which never add to the sample's size; and counts of identical cases.

    Examples
    --------
    >>> import klaster as kl
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(120, 2))
    >>> X[:60] += 8
    >>> found = kl.assess(X, k=range(2, 5), draws=39)
    >>> found.verdict, found.k
    ('separated', 2)
    """
    space, seed = as_space(X, metric, **metric_options), as_count("seed", seed, 0)
    cases, method = case_weights(weights, frequencies, space.n_rows), draw_method(method)
    rows, counts = evidence_rows(space, cases, _MOST_ROWS, seed)
    original = original_of(X, space, metric_options)
    values = coordinates(space.take(rows), counts[rows])
    # From here on, each of these cases is a row.
    sample, sampled = space.take(rows), original and original.take(rows)
    test = GapTest(sample, CaseWeights(counts[rows], np.ones(len(rows))), sampled, seed)
    ks = as_ks(k)

    def partition(kept: Ints) -> dict[int, _Partition]:
        most = count_distinct(space.take(rows[kept]))
        fitting = [each for each in ks if each <= most]
        if not fitting:
            raise KlasterError(f"k = {ks[0]} needs that many distinct rows, and X has {most}.")
        codes = np.full((len(fitting), len(rows)), -1)
        some_rows = values[kept], counts[rows[kept]]
        starts = _STARTS if len(kept) <= TEST_ROWS else _STARTS_OF_MANY_ROWS
        batches = [[each] for each in fitting] if method == "kmeans" else [fitting]
        codes[:, kept] = np.vstack(
            run_tasks(lambda some: partitions_by_k(*some_rows, some, method, starts, seed), batches)
        )
        return {
            each: _Partition(found, np.bincount(found[kept], minlength=each), pd.RangeIndex(each))
            for each, found in zip(fitting, codes, strict=True)
        }

    partitions = partition(np.arange(len(rows)))
    ordinary = np.flatnonzero(~_outlying_rows(test, partitions))
    if len(ordinary) < len(rows) and count_distinct(space.take(rows[ordinary])) >= max(ks[0], 2):
        partitions = partition(ordinary)
    weigh = partial(_weigh, sample, counts[rows], np.arange(len(rows)), test)
    found = weigh(partitions, sampled, method, None, draws, seed)
    n_groups = found.gaps.n_groups
    if n_groups > 1 and n_groups in partitions and found.at(n_groups).gaps.n_groups < n_groups:
        # Only a finer partition found the groups, so they replace the one that missed them.
        partitions[n_groups] = partitions[found.k].merged(found.gaps.groups)
        found = weigh(partitions, sampled, method, None, draws, seed)
    found = replace(found, _rows=rows, _frequencies=cases.frequencies)
    return found if labels is None else found.judge(labels)


def assess_partitions(
    X: Data | Space,
    partitions: Mapping[int, Labels],
    *,
    method: str = "kmeans",
    k: int | None = None,
    longest_branch: int | None = None,
    groups: Mapping[int, Ints] | None = None,
    original: Original | None = None,
    weights: Weights | None = None,
    frequencies: Weights | None = None,
    draws: int = 100,
    seed: int = 0,
) -> Assessment:
    """Assess partitions that are already made, as `assess` does its own.

    Parameters
    ----------
    X
        The rows that were clustered: a matrix or a Space.
    partitions
        Each k's labels, with -1 for a row in no cluster.
    method
        What made them. The draws are clustered by a linkage itself, and otherwise by k-means.
    k
        The k that the user fixed, if any.
    longest_branch
        The k at a tree's longest branch, which then has a vote.
    groups
        For a k whose gaps the search has found: each cluster's separate group.
    original
        The columns before preparation, so that ratings, counts and categories can be recognised.
    weights, frequencies, draws, seed
        As in `assess`.
    """
    space = as_space(X)
    cases = case_weights(weights, frequencies, space.n_rows)
    answers = original.table.astype(np.float64).to_numpy() if original else None
    rows, counts = evidence_rows(space, cases, _MOST_ROWS, seed, answers)
    made = {
        each: replace(_Partition.of(labels, cases.frequencies), groups=(groups or {}).get(each))
        for each, labels in sorted(partitions.items())
    }
    test, name = GapTest(space, cases, original, seed), draw_method(method)
    found = _weigh(space, counts, rows, test, made, original, name, longest_branch, draws, seed)
    found = replace(found, _frequencies=cases.frequencies)
    return found if k is None else found.at(k)


def _weigh(
    space: Space,
    weights: Floats,
    rows: Ints,
    gap_test: GapTest,
    partitions: dict[int, _Partition],
    original: Original | None,
    method: str,
    longest_branch: int | None,
    draws: int,
    seed: int,
) -> Assessment:
    """Test the partitions and choose among them. The `rows` are cases in a random order."""
    ks = list(partitions)
    is_placed = np.any([each.codes >= 0 for each in partitions.values()], axis=0)
    rows = rows[(~_outlying_rows(gap_test, partitions) & is_placed)[rows]][:TEST_ROWS]
    test = monte_carlo(space, weights, rows, original, ks, method, draws, seed)
    sample, counts = space.take(rows), weights[rows]
    exact = coordinates(sample, counts)
    with single_threaded_blas():  # on steps, a mixture's components would collapse
        smooth = without_steps(exact, seed)
        centre, _, axes = principal_axes(smooth, counts)
        smooth = (smooth - centre) @ axes[:, :MOST_AXES]

    stored = sample.for_many_passes()

    def examine(partition: _Partition) -> tuple[Gaps, dict[str, float]]:
        codes = partition.codes[rows]
        return partition.gaps(gap_test), measure(stored, exact, smooth, counts, codes)

    gaps, measures = zip(*run_tasks(examine, partitions.values(), "Looking for gaps"), strict=True)
    criteria = pd.DataFrame(list(measures), pd.Index(ks, name="k"), MEASURES)
    clusters = criteria["clusters"].to_numpy()
    criteria.insert(0, "verdict", [_verdict(each, test) for each in gaps])
    criteria.insert(1, "groups", [each.n_groups for each in gaps])
    criteria.insert(5, "log_p", test.table["log_p"].reindex(clusters).array if test else np.nan)
    criteria["elbow"] = elbows(clusters, criteria["residual_share"].to_numpy())
    by_k = dict(zip(ks, gaps, strict=True))
    thinning = [k for k, each in by_k.items() if each.thins_at_every_border]
    choices = own_choices(criteria, thinning, longest_branch)
    k = vote(criteria, choices, max(each.n_firm_groups for each in gaps))
    verdict = _verdict(by_k[k], test)
    ones, every = np.ones(space.n_rows), slice(None)
    is_searched = any(each.groups is not None for each in partitions.values())
    n_dense = 1 if is_searched else gap_test.count_dense_groups()
    return Assessment(
        verdict, k, by_k[k], test, criteria, choices, k, by_k, n_dense, gap_test, ones, every
    )


def _outlying_rows(test: GapTest, partitions: dict[int, _Partition]) -> Flags:
    flags = [
        np.append(test.remote_clusters(each.codes, each.sizes), False)[each.codes]
        for each in partitions.values()
    ]
    return np.asarray(np.any(flags, axis=0))


def _verdict(gaps: Gaps, test: Significance | None) -> str:
    if gaps.n_groups > 1:
        return "separated"
    # A continuum has no gaps, which cannot be said of clusters too small to be tested for one.
    is_untested = gaps.pairs.empty and sum(map(len, gaps.groups)) > 1
    return "continuous" if test and test.p_value <= LEVEL and not is_untested else "none"
