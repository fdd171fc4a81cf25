"""k-means: the best of several starts, each iterated to a fixed point."""

from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from klaster import progress
from klaster.arrays import Floats, Ints
from klaster.errors import KlasterError, as_count
from klaster.kernels.partitions.rows import Rows
from klaster.kernels.partitions.sample import distinct_rows
from klaster.kernels.partitions.small import SAME_FIT, as_tiled, run_starts
from klaster.kernels.threads import run_blocks
from klaster.partitions.lloyd import Run, lloyd
from klaster.partitions.numbering import largest_first
from klaster.partitions.starts import (
    given_centres,
    plus_plus,
    sample_size,
    seeded_starts,
    start_sample,
)
from klaster.tables.inputs import as_matrix, as_weights

# Up to this many rows x columns x clusters, whole starts are tried inside one kernel.
_SMALL_WORK = 6 << 20
_TASK_WORK = 1 << 16
_USUAL_STARTS = 10
# With n_init="auto", the starts compete on a sample this large, or of this many rows a centre.
_CONTEST_ROWS, _CONTEST_ROWS_A_CENTRE = 20_000, 50


@dataclass(frozen=True)
class KMeansResult:
    """A k-means partition.

    Attributes
    ----------
    labels
        Each row's nearest centre, from 0. Clusters keep the order of given centres, and are
        otherwise numbered largest first. A row of no weight moves no centre, but gets a label.
    centres
        Clusters x columns.
    sizes, within
        Each cluster's summed weight, and its weighted sum of squared distances to its centre.
    converged
        False if the iteration limit ended the run.
    history
        By iteration: the `shift` of the centre that moved most, and the `within_ss` after it.
    start_within_ss
        The within sum of squares that each start reached.
    start_rows
        The size of the sample on which the starts competed, or None if they had all the rows.
    """

    labels: Ints
    centres: pd.DataFrame
    sizes: Floats
    within: Floats
    converged: bool
    history: pd.DataFrame
    start_within_ss: Floats
    start_rows: int | None

    @property
    def within_ss(self) -> float:
        """The within-cluster sum of squares."""
        return float(self.within.sum())

    @property
    def n_iter(self) -> int:
        """The number of iterations, with the last one, in which nothing moved."""
        return len(self.history)

    @property
    def n_starts(self) -> int:
        """The number of starts that were tried."""
        return len(self.start_within_ss)

    @property
    def n_best(self) -> int:
        """The number of starts that reached the best solution. If it is 1, try more starts."""
        return int(_is_best(self.start_within_ss).sum())


def kmeans(
    X: Any,
    k: int | None = None,
    *,
    init: Any = "k-means++",
    n_init: int | str = "auto",
    max_iter: int = 300,
    tol: float = 0.0,
    weights: Any = None,
    seed: int = 0,
) -> KMeansResult:
    """Split the rows into `k` clusters, each of the rows nearest to its mean.

    Parameters
    ----------
    X
        Rows by columns, used as given.
    k
        The number of clusters. Given centres imply it.
    init
        "k-means++", "random" (rows), "ward" (the centres of a Ward cut), or a table of centres.
    n_init
        How many "k-means++" or "random" starts to run on all the rows. The best is kept. "auto"
        is 10, which above 20,000 rows compete on a sample, so that only the winner visits them all.
    max_iter
        The most iterations of a start. With 0, rows are only classified by the starting centres.
    tol
        Stop when no centre moves farther than this, in the units of `X`.
    weights
        Case weights.
    seed
        Fixes the starts.
    """
    matrix = as_matrix(X)
    values, weights = matrix.values, as_weights(weights, len(matrix.rows))
    n_starts = _USUAL_STARTS if n_init == "auto" else as_count("n_init", n_init)
    max_iter = as_count("max_iter", max_iter, 0)
    if not (isinstance(tol, Real) and tol >= 0):
        raise KlasterError(f"tol must be a distance of 0 or more, not {tol!r}.")
    rows, start_rows = Rows(values, weights), None
    if isinstance(init, str):
        k, seed = as_count("k", k), as_count("seed", seed, 0)
        size, judges = max(_CONTEST_ROWS, _CONTEST_ROWS_A_CENTRE * k), rows
        if n_init == "auto" and np.count_nonzero(weights) > size:
            judges, start_rows = Rows(*start_sample(values, weights, k, seed, size)), size
        run, reached = _best_seeded_run(judges, k, init, n_starts, max_iter, tol, seed)
        if start_rows:
            run = lloyd(rows, run.centres, max_iter, tol)
    else:
        run, reached = _best_run(rows, given_centres(init, matrix, k)[None], max_iter, tol)
    order = np.arange(len(run.centres))
    if isinstance(init, str):
        order = largest_first(run.sizes, run.centres)
    centres = run.centres[order]
    labels = rows.labels(centres)
    if not np.array_equal(rows.sums(centres).sizes, run.sizes[order]):
        # Some row is equally near two centres, and renumbering would send it to the other.
        order, centres, labels = np.sort(order), run.centres, rows.labels(run.centres)
    return KMeansResult(
        labels,
        pd.DataFrame(centres, columns=matrix.columns).rename_axis("cluster"),
        run.sizes[order],
        run.within[order],
        run.converged,
        run.history,
        reached,
        start_rows,
    )


def kmeans_by_k(
    values: Floats,
    ks: Iterable[int],
    n_init: int = 10,
    seed: int = 0,
    weights: Floats | None = None,
    max_iter: int = 300,
) -> tuple[Ints, Floats]:
    """Return the labels (ks x rows) and within sums of squares of k-means for each k, unchecked.

    This is the route for null draws and resamples of up to a few thousand rows: a handful of
    kernel calls in all. The starts follow the order of the rows, so put real data in value order.
    Past the number of distinct rows, some labels go unused.
    """
    counts = np.fromiter(ks, np.int64)
    table = as_tiled(values, np.ones(len(values)) if weights is None else weights)
    starts = plus_plus(table, int(counts.max()), n_init, seed)
    within, labels = run_starts(table, starts, counts, max_iter)
    return labels[:, : len(values)], within.min(axis=1)


def _best_seeded_run(
    rows: Rows, k: int, init: str, n_starts: int, max_iter: int, tol: float, seed: int
) -> tuple[Run, Floats]:
    sample = start_sample(rows.values, rows.weights, k, seed)
    starts = seeded_starts(*sample, k, init, n_starts, seed)
    if k * rows.values.size > _SMALL_WORK or len(starts) == 1:
        return _best_run(rows, starts, max_iter, tol)
    is_whole = np.count_nonzero(rows.weights) <= sample_size(k)
    every_row = sample if is_whole else distinct_rows(rows.values, rows.weights)
    reached = _try_starts(*every_row, starts, max_iter)
    return lloyd(rows, starts[_is_best(reached).argmax()], max_iter, tol), reached


def _best_run(rows: Rows, starts: Floats, max_iter: int, tol: float) -> tuple[Run, Floats]:
    """Iterate each start. Return the first of the best runs, and every run's sum of squares."""
    runs = []
    for start in starts:
        with progress.listening(None) if len(starts) > 1 else nullcontext():
            runs.append(lloyd(rows, start, max_iter, tol))
        progress.report("k-means", len(runs) / len(starts))
    reached = np.array([run.within.sum() for run in runs])
    return runs[_is_best(reached).argmax()], reached


def _try_starts(values: Floats, weights: Floats, starts: Floats, max_iter: int) -> Floats:
    table, ks = as_tiled(values, weights), np.array([starts.shape[1]])
    blocks = run_blocks(
        lambda first, last: run_starts(table, starts[first:last], ks, max_iter)[0][0],
        len(starts),
        1 + _TASK_WORK // (starts.shape[1] * values.size),
    )
    return np.concatenate(blocks)


def _is_best(within_ss: Floats) -> Any:
    return within_ss <= within_ss.min() * (1 + SAME_FIT)
