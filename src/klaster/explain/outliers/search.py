"""`outliers`: find clusters, measure every row from its own, and look for rings."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from klaster.arrays import Flags, Floats, Ints
from klaster.errors import KlasterError, as_count
from klaster.explain.outliers.result import Outliers, outliers_from
from klaster.explain.outliers.rings import rings, rows_searched
from klaster.explain.outliers.tails import Tails
from klaster.explain.outliers.yardstick import Remotest, remotest, tiny_clusters, yardstick
from klaster.kernels.partitions.sample import resampled_rows
from klaster.kernels.scatter import scatter
from klaster.kernels.threads import run_blocks
from klaster.partitions.kmeans import kmeans
from klaster.tables.inputs import as_groups, as_matrix, as_weights

_RING_ROWS, _RING_SHARE = 30, 0.03
_USUAL_K, _ROWS_A_CLUSTER = 8, 25
_SAMPLE_ROWS = 20_000
_BLOCK_CELLS = 1 << 17


def outliers(
    X: Any,
    labels: Any = None,
    *,
    k: int | None = None,
    min_size: int | None = None,
    top: int | None = 20,
    weights: Any = None,
    seed: int = 0,
) -> Outliers:
    """Rank rows by how far they lie from their cluster, and name the variables that make it so.

    From 200 rows on, a column's long tail is shortened first: a value counts by how rare it
    is, so that skewed amounts do not fill the list with rows that are merely large.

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
        that is at most 3%, and at least 5.
    top
        How many rows to list; None lists them all.
    weights
        Case weights. A row of no weight is not ranked.
    seed
        Fixes the starts of k-means.
    """
    matrix = as_matrix(X, allow_symmetric=True)
    values, n_rows = matrix.values, len(matrix.values)
    top = n_rows if top is None else as_count("top", top)
    counts, seed = as_weights(weights, n_rows), as_count("seed", seed, 0)
    if labels is None:
        labels = _find_clusters(values, k, counts, seed)
    elif k is not None:
        raise KlasterError("Give either the clusters' labels, or k to have them found.")
    groups = as_groups(labels, n_rows)
    codes, n_clusters = groups.codes, len(groups.names)
    sizes = np.bincount(codes[counts > 0] + 1, minlength=n_clusters + 1)[1:]
    if not sizes.any():
        raise KlasterError("Every row that is in a cluster has a weight of 0.")
    regular = np.where(_too_small(sizes, min_size)[codes], -1, codes)
    drawn = _sample(np.column_stack([values, regular]), counts, seed)
    sample, sample_codes = drawn[:, :-1], drawn[:, -1].astype(np.int64)
    measure = yardstick(scatter(values, regular, n_clusters, counts), sizes)
    measure = measure.with_tails(sample, sample_codes)
    searched = rows_searched(n_rows)

    def summarise(start: int, stop: int) -> Remotest:
        block = values[start:stop], codes[start:stop], counts[start:stop]
        return remotest(measure, *block, max(top, searched), start)

    first, *others = run_blocks(summarise, n_rows, max(_block_rows(values), 16 * searched))
    found = first.merge(*others)
    result = outliers_from(
        found, measure, matrix.rows[found.positions], matrix.columns, groups.names
    )
    numbers = np.zeros(len(found.positions), np.int64)
    distances = result.ranked["distance"].to_numpy()[:searched]
    numbers[:searched] = rings(values[found.positions[:searched]], distances, sample, n_rows)
    ranked = result.ranked.assign(ring=pd.arrays.IntegerArray(numbers, numbers == 0))
    return replace(result, ranked=ranked.iloc[:top], deviations=result.deviations.iloc[:top])


def _find_clusters(values: Floats, k: int | None, weights: Floats, seed: int) -> Ints:
    """Run k-means with the tails shortened, or it would spend its clusters on them."""
    sample = _sample(values, weights, seed)
    if k is None:
        n_distinct = 1 + int(np.diff(sample, axis=0).any(axis=1).sum())
        k = max(min(_USUAL_K, len(sample) // _ROWS_A_CLUSTER, n_distinct // 2), 1)
    centre = sample.mean(axis=0)
    if (tails := Tails.of(sample - centre)) is None:
        return kmeans(values, k, weights=weights, seed=seed).labels
    shortened = np.empty_like(values)

    def fill(start: int, stop: int) -> None:
        shortened[start:stop] = tails.shorten(values[start:stop] - centre)

    run_blocks(fill, len(values), _block_rows(values))
    return kmeans(shortened, k, weights=weights, seed=seed).labels


def _too_small(sizes: Ints, min_size: int | None) -> Flags:
    """Say which clusters are too small to measure from. The largest never is."""
    if min_size is not None:
        return np.asarray(sizes < min(as_count("min_size", min_size), sizes.max()))
    ring_size = min(_RING_ROWS, _RING_SHARE * sizes.sum(), sizes.max())
    return np.asarray(tiny_clusters(sizes) | (sizes < ring_size))


def _sample(values: Floats, weights: Floats, seed: int) -> Floats:
    return resampled_rows(values, weights, min(int(np.count_nonzero(weights)), _SAMPLE_ROWS), seed)


def _block_rows(values: Floats) -> int:
    return max(_BLOCK_CELLS // int(values.shape[1]), 256)
