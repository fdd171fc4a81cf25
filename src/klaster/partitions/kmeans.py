"""k-means: choose starts, iterate each to a fixed point, and keep the best."""

from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from numbers import Real
from typing import Protocol

import numpy as np
import pandas as pd

from klaster import progress
from klaster.arrays import Data, Flags, Floats, Ints, Weights
from klaster.errors import KlasterError, as_count, choose, listing
from klaster.kernels.moments import moments
from klaster.kernels.order import largest_first
from klaster.kernels.partitions.assignment import Assignment, FarthestRows
from klaster.kernels.partitions.sample import distinct_rows, summary_rows
from klaster.kernels.partitions.small import SAME_FIT, Tiled, as_tiled, plus_plus_starts, run_starts
from klaster.kernels.partitions.sums import ClusterSums
from klaster.kernels.threads import run_blocks, single_threaded_blas
from klaster.tables.inputs import Matrix, as_frame, as_matrix, as_weights, is_frame

# Up to this many rows x columns x clusters, whole starts are tried inside one kernel.
_SMALL_WORK = 6 << 20
_TASK_WORK = 1 << 16
_USUAL_STARTS = 10
# With n_init="auto", the starts compete on a sample this large, or of this many rows a centre.
_CONTEST_ROWS, _CONTEST_ROWS_A_CENTRE = 20_000, 50
# The best k centres lie near the first k principal axes (Drineas and others 2004), so in a wide
# table the starts compete on k axes and these further ones. That pays if the table has this
# many times more dimensions, and either too many cells for the cache, or so few rows that each
# holds its own centre where it started. Finding the axes costs as much for every two dimensions
# as one centre of one start does.
_SPARE_AXES, _DIMENSIONS_AN_AXIS, _CACHED_CELLS, _DIMENSIONS_A_CENTRE = 10, 4, 1 << 16, 2
_NEGLIGIBLE = 1e-12  # of the first axis's variance: what is less is rounding

STARTS = ("k-means++", "random", "ward")

# Starts are chosen among all the rows up to this many, and from a sample of this size beyond.
_SAMPLE_ROWS = 8192
_SAMPLE_ROWS_A_CENTRE = 8
_TRIALS = 4
_STARTS_TASK_WORK = 1 << 21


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

    Examples
    --------
    >>> import klaster as kl
    >>> result = kl.kmeans([[0], [1], [2], [10], [12]], 2)
    >>> result.centres.to_numpy().tolist(), result.sizes.tolist()
    ([[1.0], [11.0]], [3.0, 2.0])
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


class RowSource(Protocol):
    """What the iteration asks of the rows, each by its nearest centre.

    An `Assignment` answers for an array. For a table in parts, ask each part's
    `Assignment` and merge the answers (`within` adds up).
    """

    def sums(self, centres: Floats) -> ClusterSums:
        """Sum the rows by cluster."""

    def within(self, centres: Floats) -> Floats:
        """Return each cluster's sum of squares."""

    def farthest(self, centres: Floats) -> FarthestRows:
        """Return the distinct rows farthest from their centres."""


@dataclass(frozen=True)
class Run:
    """Where one start ended. The fields are those of `KMeansResult`, as plain arrays."""

    centres: Floats
    sizes: Floats
    within: Floats
    converged: bool
    shifts: Floats
    path: Floats

    @property
    def history(self) -> pd.DataFrame:
        """By iteration: the `shift` of the centre that moved most, and the `within_ss` after it."""
        steps = pd.RangeIndex(1, len(self.shifts) + 1, name="iteration")
        return pd.DataFrame({"shift": self.shifts, "within_ss": self.path}, index=steps)


def kmeans(
    X: Data,
    k: int | None = None,
    *,
    init: str | Data = "k-means++",
    n_init: int | str = "auto",
    max_iter: int = 300,
    tol: float = 0.0,
    weights: Weights | None = None,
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

    References
    ----------
    Lloyd (1982), "Least squares quantization in PCM".
    Arthur and Vassilvitskii (2007), "k-means++: the advantages of careful seeding".

    Examples
    --------
    >>> import klaster as kl
    >>> result = kl.kmeans([[0], [1], [2], [10], [12]], 2)
    >>> result.labels.tolist(), result.within_ss
    ([0, 0, 0, 1, 1], 4.0)
    """
    matrix = as_matrix(X)
    values, weights = matrix.values, as_weights(weights, len(matrix.rows))
    n_starts = _USUAL_STARTS if n_init == "auto" else as_count("n_init", n_init)
    max_iter = as_count("max_iter", max_iter, 0)
    if not (isinstance(tol, Real) and tol >= 0):
        raise KlasterError(f"tol must be a distance of 0 or more, not {tol!r}.")
    rows, start_rows = Assignment(values, weights), None
    if isinstance(init, str):
        k, seed = as_count("k", k), as_count("seed", seed, 0)
        size, contest_rows = max(_CONTEST_ROWS, _CONTEST_ROWS_A_CENTRE * k), rows
        if n_init == "auto" and np.count_nonzero(weights) > size:
            contest_rows, start_rows = (
                Assignment(*start_sample(values, weights, k, seed, size)),
                size,
            )
        run, reached = _best_seeded_run(contest_rows, k, init, n_starts, max_iter, tol, seed)
        if start_rows:
            run = lloyd(rows, run.centres, max_iter, tol)
        order = largest_first(run.sizes, run.centres)
    else:
        run, reached = _best_run(rows, given_centres(init, matrix, k)[None], max_iter, tol)
        order = np.arange(len(run.centres))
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
    Past the number of distinct rows, some labels go unused. In a wide table the starts compete
    on the leading principal axes, and only the winner for each k goes on with all the columns.
    """
    counts = np.fromiter(ks, np.int64)
    weights = np.ones(len(values)) if weights is None else weights
    most = int(counts.max())
    n_axes, n_centres = most + _SPARE_AXES, n_init * counts.sum()
    is_short = len(values) < _DIMENSIONS_AN_AXIS * values.shape[1]
    axes_pay = is_short or values.size > _CACHED_CELLS
    axes_pay &= min(values.shape) <= _DIMENSIONS_A_CENTRE * n_centres
    if not axes_pay or values.shape[1] <= _DIMENSIONS_AN_AXIS * n_axes:
        table = as_tiled(values, weights)
        starts = table.values[plus_plus(table, most, n_init, seed)]
        within, labels = run_starts(table, starts, counts, max_iter)
        return labels[:, : len(values)], within.min(axis=1)

    if _DIMENSIONS_AN_AXIS * len(values) < values.shape[1]:  # n axes hold n rows whole
        values = _leading_scores(values, weights, len(values))
    table, scores, runs = as_tiled(values, weights), _leading_scores(values, weights, n_axes), []
    for winner in kmeans_by_k(scores, counts, n_init, seed, weights, max_iter)[0]:
        sizes = np.bincount(winner, weights)
        start = moments(values, winner, len(sizes), weights).mean[sizes > 0]
        runs.append(run_starts(table, start[None], np.array([len(start)]), max_iter))
    within, labels = map(np.concatenate, zip(*runs, strict=True))
    return labels[:, : len(values)], within[:, 0]


def _leading_scores(values: Floats, weights: Floats, n_axes: int) -> Floats:
    """Return the rows on their first principal axes, from the smaller matrix of products."""
    with single_threaded_blas():
        centred, roots = values - weights @ values / weights.sum(), np.sqrt(weights)
        if len(values) > values.shape[1]:
            weighted = centred * roots[:, None]
            axes = np.linalg.eigh(weighted.T @ weighted).eigenvectors[:, -n_axes:]
            return np.asarray(centred @ axes)
        products = centred @ centred.T * roots
        squares, vectors = np.linalg.eigh(roots[:, None] * products)
        lengths = np.sqrt(squares[-n_axes:].clip(_NEGLIGIBLE * squares[-1] + 1e-300))
        return np.asarray(products @ (vectors[:, -n_axes:] / lengths))


def _best_seeded_run(
    rows: Assignment, k: int, init: str, n_starts: int, max_iter: int, tol: float, seed: int
) -> tuple[Run, Floats]:
    is_whole = np.count_nonzero(rows.weights) <= sample_size(k)
    size = _SAMPLE_ROWS_A_CENTRE * k * n_starts  # enough to draw from, where no row is weighed
    is_drawn = init == "random" and not is_whole and size < sample_size(k)
    sample = start_sample(rows.values, rows.weights, k, seed, size if is_drawn else None)
    starts = seeded_starts(*sample, k, init, n_starts, seed)
    if k * rows.values.size > _SMALL_WORK or len(starts) == 1:
        return _best_run(rows, starts, max_iter, tol)
    every_row = sample if is_whole else distinct_rows(rows.values, rows.weights)
    table, ks = as_tiled(*every_row), np.array([k])
    blocks = run_blocks(
        lambda first, last: run_starts(table, starts[first:last], ks, max_iter)[0][0],
        len(starts),
        1 + _TASK_WORK // (k * every_row[0].size),
    )
    reached = np.concatenate(blocks)
    return lloyd(rows, starts[_is_best(reached).argmax()], max_iter, tol), reached


def _best_run(rows: Assignment, starts: Floats, max_iter: int, tol: float) -> tuple[Run, Floats]:
    """Iterate each start. Return the first of the best runs, and every run's sum of squares."""
    runs = []
    for start in starts:
        with progress.listening(None) if len(starts) > 1 else nullcontext():
            runs.append(lloyd(rows, start, max_iter, tol))
        progress.report("k-means", len(runs) / len(starts))
    reached = np.array([run.within.sum() for run in runs])
    return runs[_is_best(reached).argmax()], reached


def _is_best(within_ss: Floats) -> Flags:
    return np.asarray(within_ss <= within_ss.min() * (1 + SAME_FIT))


def lloyd(
    rows: RowSource, start: Floats, max_iter: int = 300, tol: float = 0.0, stage: str = "k-means"
) -> Run:
    """Move each centre to the mean of its nearest rows, until none moves by more than `tol`.

    A centre that is left without rows goes to the row farthest from its own centre. With
    ``max_iter=0`` the centres stay as given, even those without rows. `stage` names the work
    in progress reports.
    """
    centres, sums = start, rows.sums(start)
    shifts: list[float] = []
    between: list[float] = []
    while max_iter:
        sizes, means = sums.sizes, sums.means
        is_empty = sizes <= 0
        is_over = len(shifts) >= max_iter or (bool(shifts) and shifts[-1] <= tol)
        if is_over and not (is_empty.any() and len(shifts) < max_iter + len(start)):
            break
        between.append(_between(sizes, means))
        if is_empty.any():
            remote = rows.farthest(centres).values
            require_distinct(len(remote), len(start))
            means[is_empty] = remote[: is_empty.sum()]
        shifts.append(float(np.sqrt(np.square(means - centres).sum(axis=1).max())))
        centres = means
        if shifts[-1] > 0:
            with progress.listening(None):
                sums = rows.sums(centres)
        progress.report(stage, min(len(shifts) / max_iter, 1))
    progress.report(stage, 1)
    sizes, means, within = sums.sizes, sums.means, rows.within(centres)
    # The total sum of squares is constant, so the history needs no pass over the rows.
    about_means = within.sum() - sizes @ np.square(means - centres).sum(axis=1)
    path = about_means + (_between(sizes, means) - np.array(between))
    converged = not shifts or shifts[-1] <= tol
    return Run(centres, sizes, within, converged, np.array(shifts), np.maximum(path, 0))


def require_distinct(n_distinct: int, k: int) -> None:
    """Refuse to make more clusters than there are distinct rows."""
    if n_distinct < k:
        rows = "is 1 distinct row" if n_distinct == 1 else f"are {n_distinct} distinct rows"
        raise KlasterError(f"There {rows}, too few for {k} clusters. Ask for at most {n_distinct}.")


def _between(sizes: Floats, means: Floats) -> float:
    return float(sizes @ np.square(means - sizes @ means / sizes.sum()).sum(axis=1))


def start_sample(
    values: Floats, weights: Floats, k: int, seed: int, size: int | None = None
) -> tuple[Floats, Floats]:
    """Return about `size` distinct weighted rows that stand for the table, and k if it has k."""
    sample = summary_rows(values, weights, size or sample_size(k), seed)
    if len(sample[0]) < k:  # rare rows among many repeats
        sample = distinct_rows(values, weights)
    return sample


def sample_size(k: int) -> int:
    """Return the most rows that `start_sample` keeps without sampling."""
    return max(_SAMPLE_ROWS, _SAMPLE_ROWS_A_CENTRE * k)


def seeded_starts(
    values: Floats, weights: Floats, k: int, init: str, n_init: int, seed: int
) -> Floats:
    """Return starts x k x columns, chosen from distinct rows. Ward's cut is a single start."""
    require_distinct(len(values), k)
    init = choose("start", init, STARTS)
    if init == "k-means++":
        return values[plus_plus(as_tiled(values, weights), k, n_init, seed)]
    if init == "random":
        rng, shares = np.random.default_rng(seed), weights / weights.sum()
        return values[[rng.choice(len(values), k, replace=False, p=shares) for _ in range(n_init)]]
    from klaster.trees.linkage import unchecked_linkage

    labels = unchecked_linkage(values, "ward", weights).cut(k=k) if k > 1 else None
    return moments(values, labels, k, weights).mean[None]


def plus_plus(table: Tiled, k: int, n_init: int, seed: int) -> Ints:
    """Return the rows of k-means++ starts. The first of each are the start for a smaller k."""
    uniforms = np.random.default_rng(seed).random((k, n_init, _TRIALS)).swapaxes(0, 1)
    blocks = run_blocks(
        lambda start, stop: plus_plus_starts(table, uniforms[start:stop]),
        n_init,
        1 + _STARTS_TASK_WORK // (k * table.values.size),
    )
    return np.concatenate(blocks)


def given_centres(centres: Data, matrix: Matrix, k: int | None) -> Floats:
    """Check the user's centres. If they and the data are both frames, names match the columns."""
    if is_frame(centres):
        centres = frame = as_frame(centres)
        if frame.columns.isin(matrix.columns).any() and matrix.columns.is_unique:
            if len(absent := matrix.columns.difference(frame.columns, sort=False)):
                raise KlasterError(f"The centres lack these columns: {listing(absent)}.")
            centres = frame[matrix.columns]
    try:
        values = as_matrix(centres, allow_symmetric=True).values
    except KlasterError as error:
        raise KlasterError(f"Give the centres as a table, one in each row. {error}") from error
    if values.shape[1] != len(matrix.columns):
        raise KlasterError(
            f"The centres have {values.shape[1]} columns and the data {len(matrix.columns)}: "
            "give each centre one value for every column."
        )
    if k not in (None, len(values)):
        raise KlasterError(f"k is {k}, but {len(values)} centres are given. Make the two agree.")
    return values.copy()
