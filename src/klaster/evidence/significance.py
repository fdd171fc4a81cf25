"""The Monte Carlo test of whether the data fall into tighter clusters than one cloud would."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Unpack

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import betainc, betaln

from klaster.arrays import Data, Floats, Ints, Weights
from klaster.errors import KlasterError, as_count
from klaster.evidence.original import Original, coordinates, original_of, principal_axes
from klaster.evidence.reclustering import as_ks, draw_method, residual_shares
from klaster.evidence.sampling import count_distinct, evidence_rows
from klaster.kernels.threads import run_tasks
from klaster.metrics.space import MetricOptions, Space, as_space
from klaster.options.choices import LEAST_DRAWS
from klaster.tables.weights import case_weights

# Every draw is clustered at every k, so the sample is small, and smaller for a wide table.
TEST_ROWS = 2_000
_TEST_CELLS = 200_000
_LEAST_TEST_ROWS = 400
# The data get the same effort as each draw, so the test is valid with any number of starts.
STARTS = 2
_LEAST_SHARE = 1e-12
# A normal cloud with this many more rows than axes, or twice as many, is so well conditioned
# that Cholesky's quick factor is safe.
_SPARE_ROWS = 50
_SMALL_TRIANGLE = 64  # columns, below which halving costs more in calls than it saves

Draw = Callable[[np.random.Generator], Floats]


@dataclass(frozen=True)
class Significance:
    """The data's clusters against those of tables that have none.

    Attributes
    ----------
    p_value
        The chance of clusters as tight at any of the k tried. It is never below 1 / (draws + 1).
    k
        The k at which the data stand out most.
    table
        By k: the data's `residual_share` W / S; the draws' `null_mean`, and `null_low` and
        `null_high`, between which 95% of them fall; the Beta fit's `p` and natural `log_p`.
    null
        "normal" for one bell-shaped cloud, or "shuffled" for independent columns.
    method
        What clustered the data and the draws.
    draws, n_rows
        The number of draws, and of rows in each: all the rows, or a sample.
    """

    p_value: float
    k: int
    table: pd.DataFrame
    null: str
    method: str
    draws: int
    n_rows: int


def significance(
    X: Data | Space,
    k: int | Iterable[int] = range(2, 11),
    method: str = "kmeans",
    draws: int = 100,
    seed: int = 0,
    *,
    metric: str = "euclidean",
    weights: Weights | None = None,
    frequencies: Weights | None = None,
    **metric_options: Unpack[MetricOptions],
) -> Significance:
    """Test the clusters against normal clouds with exactly the data's covariance.

    A small p says that the data are not one bell-shaped cloud. Skew does that too: `assess` also
    looks for gaps. Above 2,000 rows, and sooner past 100 columns, a sample is tested.

    Parameters
    ----------
    X
        Rows x columns, used as given.
    k
        A number of clusters, or several. Those that the distinct rows cannot fill are dropped.
    method
        "kmeans" or a linkage. Any other clustering method is tested through k-means.
    draws
        The number of clouds.
    seed
        Fixes the clouds and the sample.
    metric, **metric_options
        As in `distances`. Another metric is tested on its principal coordinates, and a table
        with categories against itself with each column shuffled.
    weights, frequencies
        Sampling weights, which never add to the sample's size; and counts of identical cases.

    References
    ----------
    Liu, Hayes, Nobel and Marron (2008), Statistical significance of clustering, JASA 103.

    Examples
    --------
    >>> import klaster as kl
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(120, 2))
    >>> X[:60] += 8
    >>> found = kl.significance(X, k=2, draws=39)
    >>> found.p_value
    0.025
    """
    space, seed = as_space(X, metric, **metric_options), as_count("seed", seed, 0)
    cases = case_weights(weights, frequencies, space.n_rows)
    rows, counts = evidence_rows(space, cases, TEST_ROWS, seed)
    original = original_of(X, space, metric_options)
    found = monte_carlo(space, counts, rows, original, as_ks(k), draw_method(method), draws, seed)
    if found is None:
        raise KlasterError(
            "There is no k to test: it must be at least 2, below the number of rows, and no more "
            "than the number of distinct rows."
        )
    return found


def monte_carlo(
    space: Space,
    weights: Floats,
    rows: Ints,
    original: Original | None,
    ks: list[int],
    method: str,
    draws: int,
    seed: int,
) -> Significance | None:
    """Test the first of `rows`, which come in random order. None if they allow none of the `ks`."""
    draws = as_count("draws", draws, LEAST_DRAWS)
    width = 1 if space.coordinates is None else space.coordinates.shape[1]
    rows = rows[: int(np.clip(_TEST_CELLS // width, _LEAST_TEST_ROWS, TEST_ROWS))]
    counts, sample = weights[rows], space.take(rows)
    most = min(count_distinct(sample), len(rows) - 1)
    fitting = [k for k in ks if 1 < k <= most]
    if not fitting:
        return None
    is_shuffled = original is not None and bool(original.is_category.any())
    if original is not None and is_shuffled:
        sampled = original.take(rows)
        values = sampled.points(sampled.table, counts)

        def draw(rng: np.random.Generator, /) -> Floats:
            return sampled.points(_shuffled(sampled.table, rng), counts)
    else:
        values, draw = normal_clouds(coordinates(sample, counts), counts)

    def cluster(task: tuple[int, np.random.Generator]) -> Floats:
        number, rng = task
        table = draw(rng) if number else values
        return residual_shares(table, counts, fitting, method, STARTS, int(rng.integers(1 << 31)))

    streams = enumerate(np.random.default_rng(seed).spawn(draws + 1))
    shares = np.array(run_tasks(cluster, streams, "Testing against noise"))
    observed, null = shares[0], shares[1:]
    log_p = log_beta_p(observed, null)
    # With the data as one more draw, all are exchangeable, so the rank of its least p is exact.
    least = log_beta_p(shares, shares).min(axis=1)
    low, high = np.quantile(null, [0.025, 0.975], axis=0)
    table = {
        "residual_share": observed,
        "null_mean": null.mean(axis=0),
        "null_low": low,
        "null_high": high,
        "p": np.exp(log_p),
        "log_p": log_p,
    }
    return Significance(
        float(np.mean(least <= least[0] + 1e-6)),
        fitting[log_p.argmin()],
        pd.DataFrame(table, pd.Index(fitting, name="k")),
        "shuffled" if is_shuffled else "normal",
        method,
        draws,
        len(rows),
    )


def log_beta_p(shares: Floats, null: Floats) -> Floats:
    """Return the log chance of `shares` or less under a Beta fit to each column of `null`."""
    x, null = (np.clip(each, _LEAST_SHARE, 1 - _LEAST_SHARE) for each in (shares, null))
    mean = null.mean(axis=0)
    # A floor under the variance: draws that all agree differ only by rounding.
    variance = np.maximum(null.var(axis=0, ddof=1), (1e-4 * mean * (1 - mean)) ** 2)
    concentration = np.maximum(mean * (1 - mean) / variance - 1, 1e-3)
    a, b = mean * concentration, (1 - mean) * concentration
    p = betainc(a, b, x)
    with np.errstate(divide="ignore", invalid="ignore"):
        # Where p underflows, the terms of its series fall at a nearly constant rate.
        first_term = a * np.log(x) + b * np.log1p(-x) - np.log(a) - betaln(a, b)
        far_tail = first_term - np.log1p(-x * (a + b) / (a + 1))
        log_p: Floats = np.where(p > 1e-300, np.log(p), far_tail)
    return log_p


def normal_clouds(values: Floats, weights: Floats) -> tuple[Floats, Draw]:
    """Return the data on their principal axes, and a maker of clouds with the same covariance."""
    centre, lengths, directions = principal_axes(values, weights)
    shares, roots = weights / weights.sum(), np.sqrt(weights)[:, None]

    def draw(rng: np.random.Generator) -> Floats:
        cloud = rng.standard_normal((len(values), len(lengths)))
        cloud -= shares @ cloud
        weighted = cloud * roots
        if len(values) - len(lengths) > min(len(lengths), _SPARE_ROWS):
            factor = np.linalg.cholesky(weighted.T @ weighted).T
        else:
            factor = np.linalg.qr(weighted).R
        return cloud @ (_inverse_of_triangle(factor) * lengths)

    return np.einsum("ij,jk->ik", values - centre, directions, order="C"), draw


def _inverse_of_triangle(upper: NDArray[np.floating]) -> Floats:
    """Invert by halves, which takes a quarter of the arithmetic of a general inverse."""
    if len(upper) <= _SMALL_TRIANGLE:
        return np.asarray(np.linalg.inv(upper), np.float64)
    half, inverse = len(upper) // 2, np.zeros(upper.shape)
    top = inverse[:half, :half] = _inverse_of_triangle(upper[:half, :half])
    bottom = inverse[half:, half:] = _inverse_of_triangle(upper[half:, half:])
    inverse[:half, half:] = -top @ upper[:half, half:] @ bottom
    return inverse


def _shuffled(table: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Shuffle each column on its own, which leaves no relation between them.

    Missing values stay where they are, so that every distance stays defined.
    """
    is_missing = table.isna().to_numpy().T
    sources = (rng.random(is_missing.shape) + is_missing).argsort()  # the missing cells come last
    orders = np.empty_like(sources)
    np.put_along_axis(orders, is_missing.argsort(kind="stable"), sources, 1)
    if (table.dtypes == np.float64).all():
        return pd.DataFrame(np.take_along_axis(table.to_numpy(), orders.T, 0), None, table.columns)
    arrays = {place: table.iloc[:, place].array.take(order) for place, order in enumerate(orders)}
    return pd.DataFrame(arrays, copy=False).set_axis(table.columns, axis=1)
