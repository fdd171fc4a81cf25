"""Rows far from their cluster's centre, and the members of tiny remote clusters."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from klaster.arrays import Flags, Floats, Ints
from klaster.errors import KlasterError, as_count
from klaster.kernels.partitions.rows import squares_from
from klaster.kernels.scatter import Scatter, scatter
from klaster.kernels.threads import run_blocks
from klaster.partitions.kmeans import kmeans
from klaster.partitions.starts import start_sample
from klaster.tables.inputs import Matrix, as_groups, as_matrix, as_weights

_LEAST_ROWS = 5
_LEAST_SHARE = 0.005
_NEVER_TINY_SHARE = 0.1
_RING_ROWS, _RING_SHARE = 30, 0.03
_USUAL_K, _ROWS_A_CLUSTER = 8, 25
_MANY_ROWS = 20_000
_MOST_REASONS = 3
_LEAST_REASON = 0.15  # of the squared distance
_BLOCK_CELLS = 1 << 17


@dataclass(frozen=True)
class Outliers:
    """The most unusual rows, most unusual first.

    Attributes
    ----------
    ranked
        On the rows' labels: `rank`, `position` in the table from 0, the row's `cluster`, whether
        that is a `tiny_cluster`, the cluster it is `measured_from` (its own, or the nearest that
        is not tiny), its `distance` from that centre, its `score` (that distance over the
        cluster's typical one) and whether it is `unusual`. Then the variables that account for
        most of the distance: `variable_1`, its signed `deviation_1` from the centre in the units
        of X, its `share_1` of the squared distance, and the same for up to two more.
    limit
        The score above which a row is unusual: bell-shaped clusters would rarely hold one.
    n_unusual
        How many of all the rows are above the limit.
    centres
        The centres that rows were measured from: those of the clusters that are not tiny.
    """

    ranked: pd.DataFrame
    limit: float
    n_unusual: int
    centres: pd.DataFrame


@dataclass(frozen=True)
class Yardstick:
    """What rows are measured against: the clusters' centres and typical distances."""

    centres: Floats
    radii: Floats
    is_tiny: Flags
    limit: float


@dataclass(frozen=True)
class Remotest:
    """The `top` highest-scoring rows of a block, and a count of its unusual ones."""

    top: int
    n_unusual: int
    positions: Ints
    codes: Ints
    references: Ints
    scores: Floats
    deviations: Floats

    def merge(self, *others: "Remotest") -> "Remotest":
        """Summarise the rows of all the summaries."""
        parts = (self, *others)
        fields = zip(*(list(vars(part).values())[2:] for part in parts), strict=True)
        positions, codes, references, scores, deviations = map(np.concatenate, fields)
        best = np.lexsort((positions, -scores))[: self.top]
        n_unusual = sum(part.n_unusual for part in parts)
        kept = positions[best], codes[best], references[best], scores[best], deviations[best]
        return Remotest(self.top, n_unusual, *kept)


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
    counts = as_weights(weights, n_rows)
    if labels is None:
        labels = _find_clusters(matrix, k, counts, seed)
    elif k is not None:
        raise KlasterError("Give either the clusters' labels, or k to have them found.")
    groups = as_groups(labels, n_rows)
    codes, n_clusters = groups.codes, len(groups.names)
    sizes = np.bincount(codes[counts > 0] + 1, minlength=n_clusters + 1)[1:]
    ring_size = min(_RING_ROWS, _RING_SHARE * sizes.sum())
    is_tiny = tiny_clusters(sizes) | (sizes < min(ring_size, sizes.max()))
    if min_size is not None:
        is_tiny = sizes < min(as_count("min_size", min_size), sizes.max())
    regular = np.where(is_tiny[codes], -1, codes)
    measure = yardstick(scatter(values, regular, n_clusters, counts), sizes)

    def summarise(start: int, stop: int) -> Remotest:
        block = values[start:stop], codes[start:stop], counts[start:stop]
        return remotest(measure, *block, top, start)

    first, *others = run_blocks(summarise, n_rows, max(_BLOCK_CELLS // values.shape[1], 256))
    found = first.merge(*others)
    return outliers_from(found, measure, matrix.rows[found.positions], matrix.columns, groups.names)


def tiny_clusters(sizes: Ints) -> Flags:
    """Say which clusters have under 5 rows or 0.5% of them, unless that is usual for the table."""
    total = sizes.sum()
    is_small = sizes < min(max(_LEAST_ROWS, _LEAST_SHARE * total), _NEVER_TINY_SHARE * total)
    is_tiny: Flags = is_small if 2 * sizes[is_small].sum() < total else sizes == 0
    return is_tiny


def yardstick(sums: Scatter, sizes: Ints) -> Yardstick:
    """Make the yardstick from the sums of the clusters that are not tiny, and all row counts."""
    is_tiny = sums.weight == 0
    pooled = sums.squares.sum() / sums.weight.sum()
    if pooled == 0:  # every cluster is one point, so distances stay as they are
        return Yardstick(sums.mean, np.ones(len(sizes)), is_tiny, 0.0)
    # Half the pooled spread keeps a cluster of near-duplicates from making outliers of trifles.
    radii = np.sqrt((sums.squares / np.where(is_tiny, 1, sums.weight) + pooled) / 2)
    # Laurent and Massart's bound on a normal row's squared distance, at a chance of 1 in n.
    shares = np.linalg.eigvalsh(sums.within / np.trace(sums.within))
    rarity = np.log(sizes.sum())
    squared_limit = 1 + 2 * np.sqrt(rarity * shares @ shares) + 2 * rarity * shares[-1]
    return Yardstick(sums.mean, radii, is_tiny, float(np.sqrt(squared_limit)))


def remotest(
    measure: Yardstick, values: Floats, codes: Ints, weights: Floats, top: int, first_position: int
) -> Remotest:
    """Score a block of rows, and keep the `top` of them."""
    references = codes.copy()
    strays = np.flatnonzero((codes < 0) | measure.is_tiny[codes])
    if len(strays):
        regular = np.flatnonzero(~measure.is_tiny)
        squares = [_squared_lengths(values[strays] - centre) for centre in measure.centres[regular]]
        references[strays] = regular[np.argmin(squares, axis=0)]
    scores = np.sqrt(squares_from(values, measure.centres, references)) / measure.radii[references]
    scores[weights == 0] = -1
    least = np.partition(scores, -top)[-top] if top < len(scores) else 0
    rows = np.flatnonzero(scores >= max(least, 0))
    deviations = values[rows] - measure.centres[references[rows]]
    kept = rows + first_position, codes[rows], references[rows], scores[rows], deviations
    return Remotest(top, int(np.count_nonzero(scores > measure.limit)), *kept).merge()


def outliers_from(
    found: Remotest, measure: Yardstick, rows: pd.Index, columns: pd.Index, clusters: pd.Index
) -> Outliers:
    """Make the result from the merged summary. `rows` are the labels of the rows in it."""
    squares = _squared_lengths(found.deviations)
    table = {
        "rank": np.arange(1, len(rows) + 1),
        "position": found.positions,
        "cluster": pd.array(clusters).take(found.codes, allow_fill=True),
        "tiny_cluster": measure.is_tiny[found.codes] & (found.codes >= 0),
        "measured_from": clusters[found.references],
        "distance": np.sqrt(squares),
        "score": found.scores,
        "unusual": found.scores > measure.limit,
    }
    leading = np.argsort(-np.abs(found.deviations), axis=1, kind="stable")[:, :_MOST_REASONS]
    for number, variables in enumerate(leading.T, start=1):
        deviations = found.deviations[np.arange(len(rows)), variables]
        table[f"variable_{number}"] = columns[variables]
        table[f"deviation_{number}"] = deviations
        table[f"share_{number}"] = deviations**2 / np.where(squares > 0, squares, 1)
    centres = pd.DataFrame(measure.centres, clusters, columns)[~measure.is_tiny]
    return Outliers(pd.DataFrame(table, rows), measure.limit, found.n_unusual, centres)


def reasons(ranked: pd.DataFrame) -> pd.Series:
    """Word what makes each ranked row unusual, such as "high spend, low age"."""
    words = pd.Series("", ranked.index, "str")
    for place in (n for n in range(1, _MOST_REASONS + 1) if f"variable_{n}" in ranked):
        deviations = ranked[f"deviation_{place}"].to_numpy()
        names = pd.Categorical(ranked[f"variable_{place}"])
        lead = ", " if place > 1 else ""
        phrases = [f"{lead}{side} {name}" for name in names.categories for side in ("low", "high")]
        counts = (deviations != 0) & ((place == 1) | (ranked[f"share_{place}"] >= _LEAST_REASON))
        chosen = np.where(counts, 2 * names.codes.astype(np.int64) + (deviations > 0), -1)
        words += pd.array([*phrases, ""], "str").take(chosen)
    return words


def _find_clusters(matrix: Matrix, k: int | None, weights: Floats, seed: int) -> Any:
    if k is None:
        used = np.flatnonzero(weights)
        some = matrix.values[used[:: len(used) // 1000 + 1]]
        k = max(min(_USUAL_K, len(used) // _ROWS_A_CLUSTER, len(np.unique(some, axis=0)) // 2), 1)
    start: Any = "k-means++"
    if len(weights) > _MANY_ROWS:  # the starts compete on a sample, and the winner runs on all
        few, counts = start_sample(matrix.values, weights, k, seed)
        start = kmeans(few, k, weights=counts, seed=seed).centres.to_numpy()
    return kmeans(matrix.values, k, init=start, weights=weights, seed=seed).labels


def _squared_lengths(vectors: Floats) -> Floats:
    lengths: Floats = np.einsum("ij,ij->i", vectors, vectors)
    return lengths
