"""`outliers`: find clusters, measure every row from its own, and look for rings."""

from dataclasses import replace

import numpy as np
import pandas as pd

from klaster.arrays import Data, Flags, Floats, Ints, Labels, Weights
from klaster.errors import KlasterError, as_count, option
from klaster.explain.outliers.extremes import Fences, Tails, widenings, with_short_sides_lengthened
from klaster.explain.outliers.rings import rings, rows_searched
from klaster.explain.outliers.scores import (
    NEVER_TINY_SHARE,
    Baseline,
    Outliers,
    TopScores,
    fit_baseline,
    outliers_from,
    tiny_clusters,
    top_scores,
)
from klaster.kernels.partitions.sample import resampled_rows
from klaster.kernels.scatter import scatter
from klaster.kernels.threads import run_blocks
from klaster.partitions.kmeans import kmeans
from klaster.tables.inputs import as_groups, as_matrix
from klaster.tables.weights import CaseWeights, case_weights

# A cluster this small may be a ring, which would look usual if measured from its own centre.
_RING_ROWS, _RING_SHARE = 30, 0.03
# Enough clusters to follow the shape of most tables, each with enough rows to fix its centre.
_USUAL_K, _ROWS_A_CLUSTER = 8, 25
# Medians and quantiles come from a sample: more rows would hardly move them.
_SAMPLE_ROWS = 20_000
_BLOCK_CELLS = 1 << 17


def outliers(
    X: Data,
    labels: Labels | None = None,
    *,
    k: int | None = None,
    min_size: int | None = None,
    top: int | None = 20,
    weights: Weights | None = None,
    frequencies: Weights | None = None,
    seed: int = 0,
) -> Outliers:
    """Rank rows by how far they lie from their cluster, and name the variables that make it so.

    From 200 rows on, a column's long tail is shortened first: a value counts by how rare it
    is, so that skewed amounts do not fill the list with rows that are merely large. Wild values
    have no say in a column's scale, or in a cluster's centre or spread, so none hides another.

    Parameters
    ----------
    X
        Rows x columns of numbers, on comparable scales.
    labels
        Each row's cluster. A row in none, or in a tiny one, is measured from the nearest other.
        By default, k-means finds the clusters.
    k
        How many it finds: by default 8, or one for every 25 rows if that is fewer.
    min_size
        A cluster of fewer rows is tiny. By default 0.5% of the rows, or up to 30 rows where
        that is at most 3%, and at least 5. So, by default, are found clusters of wild values, such
        as a code of 999999, if they hold under a tenth of the rows.
    top
        How many rows to list; None lists them all.
    weights
        Sampling weights, for the centres and the spreads. A row of no weight is not ranked.
    frequencies
        How many identical cases each row stands for. It is ranked, and counted as unusual, once.
    seed
        Fixes the starts of k-means.

    References
    ----------
    The score is a cluster-based local outlier factor (He, Xu and Deng 2003), over the
    cluster's typical distance.

    Examples
    --------
    >>> import klaster as kl
    >>> rows = [[x, y] for x in range(5) for y in range(5)] + [[2, 30]]
    >>> first = kl.outliers(rows).ranked.iloc[0]
    >>> int(first["position"]), first["variable_1"], bool(first["unusual"])
    (25, 'x2', True)
    """
    matrix = as_matrix(X, allow_symmetric=True)
    values, n_rows = matrix.values, len(matrix.values)
    top = n_rows if top is None else as_count("top", top)
    cases, seed = case_weights(weights, frequencies, n_rows), as_count("seed", seed, 0)
    sample = _sample(values, cases, seed)
    fences = Fences.of(sample)
    factors = widenings(values, sample, fences)
    if (factors > 1).any():
        values, sample = values * factors, sample * factors
        fences = Fences.of(sample)
    values = with_short_sides_lengthened(values, sample)
    are_given = labels is not None
    if labels is None:
        labels = _find_clusters(values, sample, fences, k, cases.weights, seed)
    elif k is not None:
        raise KlasterError(f"Give either the rows' clusters, or {option('k')} to have them found.")
    groups = as_groups(labels, n_rows)
    codes, n_clusters = groups.codes, len(groups.names)
    sizes = np.bincount(codes + 1, cases.frequencies, n_clusters + 1)[1:].astype(np.int64)
    if not sizes.any():
        raise KlasterError("Every row that is in a cluster has a weight of 0.")
    if min_size is None:  # either way, the largest cluster is never tiny
        ring_size = min(_RING_ROWS, _RING_SHARE * sizes.sum(), sizes.max())
        is_tiny = tiny_clusters(sizes) | (sizes < ring_size)
        if not are_given and np.isfinite(fences.gaps).any():
            detached = np.bincount(codes, cases.frequencies * fences.has_detached(values))
            is_remote = 2 * detached > sizes
            if sizes[is_remote].sum() < min(NEVER_TINY_SHARE * sizes.sum(), sizes.max()):
                is_tiny |= is_remote
    else:
        is_tiny = sizes < min(as_count("min_size", min_size), sizes.max())
    regular = np.where(is_tiny[codes], -1, codes)
    drawn = _sample(np.column_stack([values, regular]), cases, seed)
    sample, sample_codes = drawn[:, :-1], drawn[:, -1].astype(np.int64)
    baseline = robust_baseline(values, regular, cases.weights, sizes, sample, sample_codes)
    n_cases = int(cases.n_cases)
    searched = rows_searched(n_cases)

    def summarise(start: int, stop: int) -> TopScores:
        block = values[start:stop], codes[start:stop], cases.weights[start:stop]
        return top_scores(baseline, *block, max(top, searched), start)

    first, *others = run_blocks(summarise, n_rows, max(_block_rows(values), 16 * searched))
    found = first.merge(*others)
    result = outliers_from(
        found,
        baseline,
        matrix.rows[found.positions],
        matrix.columns,
        groups.names,
        factors,
        matrix.values[found.positions],
    )
    numbers = np.zeros(len(found.positions), np.int64)
    # The highest-scoring cases, by their rows' ranks.
    copies = np.minimum(cases.frequencies[found.positions[:searched]], searched).astype(np.int64)
    ranks = np.repeat(np.arange(len(copies)), copies)[:searched]
    distances = np.linalg.norm(found.offsets[ranks], axis=1)
    numbers[ranks] = rings(values[found.positions[ranks]], distances, sample, n_cases)
    ranked = result.ranked.assign(ring=pd.arrays.IntegerArray(numbers, numbers == 0))
    return replace(result, ranked=ranked.iloc[:top], deviations=result.deviations.iloc[:top])


def _find_clusters(
    values: Floats, sample: Floats, fences: Fences, k: int | None, weights: Floats, seed: int
) -> Ints:
    """Run k-means with wild values and tails pulled in, or it would spend its clusters on them."""
    if k is None:
        n_distinct = 1 + int(np.diff(sample, axis=0).any(axis=1).sum())
        k = max(min(_USUAL_K, len(sample) // _ROWS_A_CLUSTER, n_distinct // 2), 1)
    centre = sample.mean(axis=0, where=~fences.is_wild(sample))
    sample = sample[~fences.has_detached(sample)]
    is_tame = ~np.asarray(fences.is_wild(sample).any(axis=1))
    tails = Tails.of(sample - centre, is_tame) if is_tame.any() else None
    shortened = np.empty_like(values)

    def fill(start: int, stop: int) -> None:
        deviations = fences.pull_in(values[start:stop]) - centre
        shortened[start:stop] = tails.shorten(deviations) if tails else deviations

    run_blocks(fill, len(values), _block_rows(values))
    return kmeans(shortened, k, weights=weights, seed=seed).labels


def robust_baseline(
    values: Floats, codes: Ints, weights: Floats, sizes: Ints, sample: Floats, sample_codes: Ints
) -> Baseline:
    """Measure the clusters without the rows that are wild within them. A code of -1 is none."""
    sample, sample_codes = sample[sample_codes >= 0], sample_codes[sample_codes >= 0]
    medians = scatter(values, codes, len(sizes), weights).mean  # for a cluster that was not drawn
    is_wild, is_wild_drawn = np.zeros(len(values), np.bool_), np.zeros(len(sample), np.bool_)
    if len(sample):
        drawn = pd.DataFrame(sample).groupby(sample_codes).median()
        medians[drawn.index] = drawn
        fences = Fences.of(sample - medians[sample_codes])

        def wild(rows: Floats, clusters: Ints) -> Flags:
            return np.asarray(fences.is_wild(rows - medians[clusters]).any(axis=1))

        def fill(start: int, stop: int) -> None:
            is_wild[start:stop] = wild(values[start:stop], codes[start:stop])

        # Where most rows are wild in one column or another, that is how the table is.
        if (found := wild(sample, sample_codes)).mean() < 0.5:
            kept = ~fences.has_detached(sample - medians[sample_codes])
            sample, sample_codes, is_wild_drawn = sample[kept], sample_codes[kept], found[kept]
            run_blocks(fill, len(values), _block_rows(values))
    sums = scatter(values, np.where(is_wild, -1, codes), len(sizes), weights)
    return fit_baseline(sums, sizes).with_tails(sample, sample_codes, is_wild_drawn)


def _sample(values: Floats, cases: CaseWeights, seed: int) -> Floats:
    return resampled_rows(values, cases.weights, min(int(cases.n_cases), _SAMPLE_ROWS), seed)


def _block_rows(values: Floats) -> int:
    return max(_BLOCK_CELLS // int(values.shape[1]), 256)
