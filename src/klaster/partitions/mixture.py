"""Gaussian mixtures: several starts of each covariance form, and the least BIC that is sound."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd

from klaster import progress
from klaster.arrays import Data, Flags, Floats, Ints, Weights
from klaster.errors import KlasterError, choose, option
from klaster.kernels.cross_products import CrossProducts
from klaster.kernels.order import largest_first
from klaster.kernels.partitions.em import Design
from klaster.kernels.threads import run_tasks, single_threaded_blas
from klaster.memory import require_memory
from klaster.options.choices import COVARIANCES
from klaster.partitions.em import (
    FEW_CASES_A_COLUMN,
    THIN,
    Patterns,
    Run,
    bic,
    checked_options,
    distinct_patterns,
    run_bytes,
    sample_size,
    standardise,
)
from klaster.partitions.gaussians import Gaussians
from klaster.partitions.kmeans import kmeans_by_k, require_distinct
from klaster.tables.inputs import as_matrix
from klaster.tables.weights import case_weights
from klaster.trees.linkage import unchecked_linkage

# Starts are tried on a few rows, and each form's best goes on with many.
_TRIAL_ROWS = 2000
_MOST_ROWS = 200_000
_DIAGONAL = ("spherical", "diag")
_RIDGE = 1e-9  # keeps a covariance invertible; a variance near it has collapsed


@dataclass(frozen=True)
class MixtureResult:
    """A Gaussian mixture, with its components numbered from 0, largest first.

    Attributes
    ----------
    labels
        Each row's most probable component.
    probabilities
        Rows x components.
    gaussians
        The parameters, in the units of the data. Their `posterior` takes new rows.
    covariance
        The chosen form: spherical, diag, tied or full.
    log_likelihood, n_parameters, bic
        Over all the rows. BIC is -2 log-likelihood + parameters x log(cases): less is better.
    widened
        True if every plain fit collapsed, as on ratings, and the variances were given a floor.
    candidates
        The best fit of each `k` and `covariance` that the cases suffice for, with its `bic` and
        whether it `collapsed`.
    n_iter, converged
        The chosen fit's iterations, and False if `max_iter` ended them.

    Examples
    --------
    >>> import klaster as kl
    >>> fitted = kl.mixture([[0], [1], [2], [3], [20], [21], [23]], 2)
    >>> fitted.labels.tolist(), fitted.gaussians.means.round(1).tolist()
    ([0, 0, 0, 0, 1, 1, 1], [[1.5], [21.3]])
    """

    labels: Ints
    probabilities: pd.DataFrame
    gaussians: Gaussians
    covariance: str
    log_likelihood: float
    n_parameters: int
    bic: float
    widened: bool
    candidates: pd.DataFrame
    n_iter: int
    converged: bool

    @property
    def k(self) -> int:
        """The number of components."""
        return len(self.gaussians.shares)


def mixture(
    X: Data,
    k: int | Iterable[int],
    covariance: str = "auto",
    *,
    n_init: int = 3,
    max_iter: int = 5000,
    tol: float = 1e-5,
    weights: Weights | None = None,
    frequencies: Weights | None = None,
    seed: int = 0,
) -> MixtureResult:
    """Fit a mixture of normal distributions. The columns' units do not affect the clusters.

    Parameters
    ----------
    X
        Rows by columns. A constant column plays no part.
    k
        The number of components, or several numbers for BIC to choose among.
    covariance
        "auto" lets BIC choose among "spherical" (round after standardising), "diag" (no
        correlations), "tied" (one matrix for all components) and "full". With more columns than
        cases, only the first two can be fitted.
    n_init
        The number of starts: a Ward cut, then k-means solutions.
    max_iter, tol
        EM stops after this many iterations, or when one adds less to the mean log-likelihood.
    weights
        Sampling weights. They are rescaled to add up to Kish's effective number of cases.
    frequencies
        How many identical cases each row stands for.
    seed
        Fixes the starts.

    References
    ----------
    Fraley and Raftery (2002), "Model-based clustering, discriminant analysis, and density
    estimation", Journal of the American Statistical Association 97, 611-631.

    Examples
    --------
    >>> import numpy as np
    >>> import klaster as kl
    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> X[:100] += 8
    >>> fitted = kl.mixture(X, range(1, 5))
    >>> fitted.k, np.bincount(fitted.labels).tolist()
    (2, [200, 100])
    """
    matrix = as_matrix(X)
    cases = case_weights(weights, frequencies, len(matrix.rows))
    ks, n_init, max_iter, tol, seed = checked_options(k, n_init, max_iter, tol, seed)
    covariance = choose("covariance form", covariance, ("auto", *COVARIANCES))
    forms: tuple[str, ...] = COVARIANCES if covariance == "auto" else (covariance,)
    # So few cases cannot estimate the columns' correlations.
    is_wide = cases.n_cases < len(matrix.columns)
    if is_wide and covariance == "auto":
        forms = _DIAGONAL
    elif is_wide and covariance not in _DIAGONAL:
        raise KlasterError(
            f"{cases.n_cases:,.0f} cases cannot estimate a {covariance} covariance matrix of "
            f"{len(matrix.columns):,} columns. Use {option('covariance', 'diag')}, or fewer "
            "columns, such as the leading principal components."
        )
    ks = [ks[0], *(each for each in ks[1:] if each <= len(matrix.rows))]
    _require_room(len(matrix.rows), len(matrix.columns), ks, forms, n_init)

    values, shares, places = distinct_patterns(matrix.values, cases.weights)
    is_used, n_cases = shares > 0, sample_size(cases)
    require_distinct(int(is_used.sum()), max(ks[0], 2))
    measures, varies, centre, scale = standardise(values[is_used], shares[is_used])
    no_answers = np.empty((len(measures), 0)), np.empty(0, np.int64)
    patterns = Patterns(measures, *no_answers, shares[is_used]).thinned(_MOST_ROWS)
    search = _Search(patterns, n_cases, max_iter, tol)
    with single_threaded_blas():
        fits = search.best_fits(ks, forms, n_init, seed, widened=False)
        if all(fit.collapsed or fit.has_idle for fit in fits):
            fits += search.best_fits(ks, forms, n_init, seed, widened=True)
    if all(fit.collapsed for fit in fits):
        raise KlasterError(
            f"With {ks[0]} components, one has too few rows for its own covariance. Ask for "
            f"fewer components, or for {option('covariance', 'tied')}."
        )
    candidates = _tabulate(fits, n_cases, np.log(scale).sum())
    # Rounded, so that of forms that coincide, as on one column, the plainest wins in any units.
    excess = (candidates["bic"] - candidates["bic"].min()).to_numpy().round(4)
    best = fits[min(range(len(fits)), key=lambda index: (*fits[index].flaws, excess[index]))]

    gaussians = _in_units(best.run, varies, centre, scale, is_wide)
    probabilities, log_density = gaussians.evaluate(values)
    sizes = np.bincount(probabilities.argmax(axis=1), shares, best.k).astype(float)
    order = largest_first(sizes.round(12), gaussians.means)
    probabilities = probabilities[:, order][places]
    # A constant column plays no part, so its stand-in density is taken out again.
    of_constants = np.count_nonzero(~varies) * np.log(2 * np.pi) / 2
    log_likelihood = n_cases * float(np.sum(shares * (log_density + of_constants)))
    return MixtureResult(
        probabilities.argmax(axis=1),
        pd.DataFrame(probabilities, matrix.rows, pd.RangeIndex(best.k, name="cluster")),
        gaussians.take(order),
        best.form,
        log_likelihood,
        best.n_parameters,
        bic(log_likelihood, best.n_parameters, n_cases),
        best.widened,
        candidates,
        best.run.n_iter,
        best.run.converged,
    )


@dataclass(frozen=True)
class _Fit:
    """A finished run and its flaws. With `widened`, a floor was added to every variance."""

    run: Run
    form: str
    widened: bool
    collapsed: bool
    has_idle: bool

    @property
    def k(self) -> int:
        return len(self.run.estimate.shares)

    @property
    def flaws(self) -> tuple[bool, bool]:
        return self.collapsed, self.has_idle

    @property
    def n_parameters(self) -> int:
        k, p = self.run.estimate.means.shape
        matrix = p * (p + 1) // 2
        spreads = {"spherical": k, "diag": k * p, "tied": matrix, "full": k * matrix}
        return int(k - 1 + k * p + spreads[self.form])


@dataclass(frozen=True)
class _Search:
    """Fits mixtures to `patterns` that stand for `n_cases`, and judges them."""

    patterns: Patterns
    n_cases: float
    max_iter: int
    tol: float

    def best_fits(
        self, ks: list[int], forms: Iterable[str], n_init: int, seed: int, widened: bool
    ) -> list[_Fit]:
        """Return the best fit of each form, for each k up to the number of distinct rows."""
        few = self.patterns.thinned(_TRIAL_ROWS)
        if len(few) < ks[-1]:
            few = self.patterns
        ks = [k for k in ks if k <= len(few)]
        counts = few.weights / few.weights.max()
        tree = unchecked_linkage(few.measures, "ward", counts)
        others = [
            kmeans_by_k(few.measures, ks, 1, seed + start, counts)[0] for start in range(1, n_init)
        ]
        starts = {}
        for index, k in enumerate(ks):
            cuts = [tree.cut(k), *(pd.factorize(labels[index])[0] for labels in others)]
            distinct = {labels.tobytes(): labels for labels in cuts if labels.max() == k - 1}
            starts[k] = [_start_from(few, labels) for labels in distinct.values()]
        # Equal shares are a fit's best hope, and the hopeless fits are the dearest.
        tasks = [
            (k, form)
            for k, form in product(ks, forms)
            if starts[k] and not self._lacks_cases(np.full(k, 1 / k), form, widened)
        ]
        forms = {form for _, form in tasks}
        designs = {form: self._design(few, form, widened) for form in forms}

        def best_start(task: tuple[int, str]) -> _Fit:
            k, form = task
            tried = [self._finish(Run(designs[form], *start), form, widened) for start in starts[k]]
            return min(tried, key=lambda fit: (*fit.flaws, -round(fit.run.score, 9)))

        fits = run_tasks(best_start, tasks, "Fitting mixtures")
        if few is not self.patterns:
            designs = {form: self._design(self.patterns, form, widened) for form in forms}
            for index, fit in enumerate(fits):
                progress.report("Refining mixtures", index / len(fits))
                if not fit.collapsed:
                    fit.run.move_to(designs[fit.form])
                    fits[index] = self._finish(fit.run, fit.form, widened)
            progress.report("Refining mixtures", 1)
        return fits

    def _design(self, rows: Patterns, form: str, widened: bool) -> Design:
        floors = self.patterns.floors
        ridges = np.maximum(floors, THIN) if widened else np.full(len(floors), _RIDGE)
        if form == "spherical":
            ridges[:] = ridges.max()
        return rows.design(form, ridges, ridges, rows.incomplete)

    def _finish(self, run: Run, form: str, widened: bool) -> _Fit:
        run.advance(self.max_iter, self.tol)
        return _Fit(run, form, widened, self._has_collapsed(run, form, widened), run.has_idle())

    def _lacks_cases(self, shares: Floats, form: str, widened: bool) -> bool:
        """Say whether a covariance rests on too few cases to be estimated at all."""
        n_columns = self.patterns.measures.shape[1]
        if form == "tied":
            return bool(not widened and self.n_cases - len(shares) < n_columns)
        return bool(shares.min() * self.n_cases < max(n_columns if form == "full" else 0, 2) + 0.5)

    def _has_collapsed(self, run: Run, form: str, widened: bool) -> bool:
        shares, covariances = run.estimate.shares, run.estimate.covariances
        if self._lacks_cases(shares, form, widened):
            return True
        if widened:
            return False
        is_diagonal = form in _DIAGONAL
        variances = covariances[:, 0] if is_diagonal else covariances.diagonal(axis1=1, axis2=2)
        if (variances < self.patterns.floors).any():
            return True
        is_few = shares * self.n_cases < FEW_CASES_A_COLUMN * (self._axes.shape[1] + 1)
        if is_diagonal:
            is_thin = variances[is_few] < THIN * (shares @ variances)
            return bool(variances.min() < 2 * _RIDGE or is_thin.any())
        spanned = self._axes.T @ covariances @ self._axes
        if np.linalg.eigvalsh(spanned).min() < 2 * _RIDGE:
            return True
        if form == "tied" or not is_few.any():
            return False
        whitener = np.linalg.inv(np.linalg.cholesky(np.tensordot(shares, spanned, 1)))
        return bool(np.linalg.eigvalsh(whitener @ spanned[is_few] @ whitener.T).min() < THIN)

    @cached_property
    def _axes(self) -> Floats:
        """Columns x directions in which the rows vary. Collinear columns are not a collapse."""
        rows = self.patterns.measures * np.sqrt(self.patterns.weights)[:, None]
        variances, axes = CrossProducts.of(rows).eigen()
        return axes[:, variances > 1e3 * _RIDGE]


def _start_from(rows: Patterns, labels: Ints) -> tuple[Floats, Floats, Floats]:
    """Return a partition's shares, means, and variances pooled over its clusters."""
    members = (labels == np.arange(labels.max() + 1)[:, None]) * rows.weights
    shares = members.sum(axis=1)
    means = members @ rows.measures / shares[:, None]
    # The small addition serves a column that is constant within every cluster.
    return shares, means, rows.weights @ (rows.measures - means[labels]) ** 2 + 1e-6


def _require_room(
    n_rows: int, n_columns: int, ks: list[int], forms: tuple[str, ...], n_init: int
) -> None:
    of_rows = 8 * n_rows * ((5 + len(forms)) * (n_columns + 1) + 4 * min(ks[-1], n_rows))
    n_sums = (n_columns + 1) * (2 if set(forms) <= set(_DIAGONAL) else (n_columns + 2) // 2 + 1)
    runs = [run_bytes(min(n_rows, _MOST_ROWS), min(k, n_rows), n_sums) for k in ks]
    require_memory(
        of_rows + sum(runs) + n_init * runs[-1],
        f"A mixture of {n_rows:,} rows by {n_columns:,} columns",
        "Use fewer columns, such as the leading principal components, or use kmeans.",
    )


def _tabulate(fits: list[_Fit], n_cases: float, log_units: float) -> pd.DataFrame:
    """List the fits. Standardising has added `log_units` to their mean log-likelihoods."""
    rows = []
    for fit in fits:
        log_likelihood = n_cases * (fit.run.score - log_units)
        quality = fit.n_parameters, log_likelihood, bic(log_likelihood, fit.n_parameters, n_cases)
        rows.append((fit.k, fit.form, fit.widened, fit.collapsed, *quality))
    columns = ["k", "covariance", "widened", "collapsed", "n_parameters", "log_likelihood", "bic"]
    return pd.DataFrame(rows, columns=columns)


def _in_units(run: Run, varies: Flags, centre: Floats, scale: Floats, is_wide: bool) -> Gaussians:
    """Undo the standardising. A constant column gets the same unit variance in each component."""
    shares, fitted = run.estimate.shares, run.estimate.covariances
    k, columns = len(shares), np.flatnonzero(varies)
    means = np.zeros((k, len(scale)))
    means[:, columns] = run.estimate.means
    if is_wide and fitted.shape[1] == 1:
        variances = np.ones((k, 1, len(scale)))
        variances[..., columns] = fitted
        return Gaussians(shares, centre + means * scale, variances * scale**2)
    covariances = np.tile(np.eye(len(scale)), (k, 1, 1))
    if fitted.shape[1] == 1:  # variances alone
        fitted = fitted * np.eye(len(columns))
    covariances[:, columns[:, None], columns] = fitted
    return Gaussians(shares, centre + means * scale, covariances * np.outer(scale, scale))
