"""Latent classes: a mixture in which the columns are independent within each class."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from klaster import progress
from klaster.arrays import Data, Floats, Ints, Weights
from klaster.errors import KlasterError, choose
from klaster.kernels.order import largest_first
from klaster.kernels.partitions.em import Design
from klaster.kernels.threads import run_tasks
from klaster.memory import require_memory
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
from klaster.partitions.kmeans import require_distinct
from klaster.tables.inputs import as_matrix
from klaster.tables.preparation.column_types import has_over_two_values
from klaster.tables.preparation.variables import Variable, named_table, read_values, spelled_levels
from klaster.tables.weights import CaseWeights, case_weights

STARTS, _MAX_ITER, _TOL = 30, 5000, 1e-10
# Most of EM's iterations only polish. So the starts are compared early, on a limited number of
# patterns, and only the leaders run to the end.
_TRIAL_PATTERNS = 4000
_TRIAL_ITERATIONS = 100
_TRIAL_TOLERANCE = 1e-6
_LEADERS = 3
# Of a measure's whole variance. It bounds the likelihood where values lie no fixed step apart.
_LEAST_VARIANCE = 1e-6
_NUMBER_OBJECTS = ("integer", "floating", "mixed-integer-float", "decimal")
_ALL_CONSTANT = "No column has two different values, so there are no classes to find."


@dataclass(frozen=True, eq=False)
class Classes:
    """The parameters of latent classes, as plain arrays.

    Attributes
    ----------
    shares
        Each class's chance before the row is seen.
    n_levels
        For each column, its number of levels, or 0 for a measure.
    probabilities
        Classes x levels: the chance of each answer, with the categories one after another.
    means, variances
        Classes x measures, in the units of the data.
    """

    shares: Floats
    n_levels: Ints
    probabilities: Floats
    means: Floats
    variances: Floats

    def __post_init__(self) -> None:
        k, n_measures = len(self.shares), np.count_nonzero(self.n_levels == 0)
        if not (
            self.shares.ndim == self.n_levels.ndim == 1
            and (self.n_levels >= 0).all()
            and self.probabilities.shape == (k, self.n_levels.sum())
            and self.means.shape == self.variances.shape == (k, n_measures)
        ):
            raise ValueError("the parts of the latent classes differ in size")
        if any((part <= 0).any() for part in (self.shares, self.probabilities, self.variances)):
            raise ValueError("a share, a probability or a variance is not above 0")

    def posterior(self, rows: Floats) -> Floats:
        """Return rows x classes: the probability that each row belongs to each class.

        `rows` holds a category as the place of its level, from 0, and a missing value as NaN.
        """
        return self.evaluate(rows)[0]

    def evaluate(self, rows: Floats) -> tuple[Floats, Floats]:
        """Return `posterior`, and the logarithm of the model's density at each row."""
        if not len(rows):
            return np.empty((0, len(self.shares))), np.empty(0)
        is_category = self.n_levels > 0
        answers, n_levels = rows[:, is_category], self.n_levels[is_category]
        if ((answers < 0) | (answers >= n_levels)).any():  # the kernel checks no index
            raise KlasterError("A category must be given as the place of its level, from 0.")
        centre = self.shares @ self.means  # squares about a remote origin would lose digits
        patterns = Patterns(rows[:, ~is_category] - centre, answers, n_levels, np.zeros(len(rows)))
        zeros = np.zeros(len(centre))
        # With room for a missing value everywhere, no row's rounding depends on the other rows.
        design = patterns.design("diag", zeros, zeros, np.arange(len(centre)))
        run = Run(design, self.shares, self.means - centre, self.variances, self.probabilities.T)
        posteriors, log_density = run.evaluate()
        return posteriors[: len(rows)], log_density[: len(rows)]

    def take(self, classes: Ints) -> "Classes":
        """Put the classes in the given order."""
        by_class = self.probabilities[classes], self.means[classes], self.variances[classes]
        return Classes(self.shares[classes], self.n_levels, *by_class)


@dataclass(frozen=True, eq=False)
class LatentClassResult:
    """Latent classes, numbered from 0, largest share first.

    Attributes
    ----------
    labels
        Each row's most probable class.
    probabilities
        Rows x classes: the posteriors.
    variables
        The columns in the model, each with its `name`, `kind` and `levels`.
    classes
        The parameters. `item_probabilities`, `means` and `standard_deviations` show them by name.
    log_likelihood, n_parameters, bic
        BIC is -2 log-likelihood + parameters x log(cases): less is better.
    entropy
        How surely the rows are placed, from 0 (not at all) to 1 (each in one class for certain):
        1 - the posteriors' mean entropy / log(k). NaN for one class.
    n_iter, converged
        The best start's iterations on all the rows, and False if `max_iter` ended them.
    candidates
        For each `k`: its `n_parameters`, `log_likelihood`, `bic` and `entropy`, whether it
        `converged`, and whether a class `collapsed` on a few values of a measure.

    Examples
    --------
    >>> import klaster as kl
    >>> fitted = kl.latent_classes([["a", "x"], ["b", "y"]], 2, frequencies=[30, 10])
    >>> fitted.item_probabilities[0].round(2).tolist()
    [1.0, 0.0, 1.0, 0.0]
    """

    labels: Ints
    probabilities: pd.DataFrame
    variables: tuple[Variable, ...]
    classes: Classes
    log_likelihood: float
    n_parameters: int
    bic: float
    entropy: float
    n_iter: int
    converged: bool
    candidates: pd.DataFrame

    @property
    def k(self) -> int:
        """The number of classes."""
        return len(self.shares)

    @property
    def shares(self) -> Floats:
        """Each class's share of the population."""
        return self.classes.shares

    @property
    def item_probabilities(self) -> pd.DataFrame:
        """The chance of each answer, by variable and level, in each class."""
        answers = [(each.name, level) for each in self.variables for level in each.levels]
        index = pd.MultiIndex.from_tuples(answers, names=["variable", "level"])
        return pd.DataFrame(self.classes.probabilities.T, index, self.probabilities.columns)

    @property
    def means(self) -> pd.DataFrame:
        """Measures x classes. A date is in days since 1970."""
        return self._by_measure(self.classes.means)

    @property
    def standard_deviations(self) -> pd.DataFrame:
        """Measures x classes."""
        return self._by_measure(np.sqrt(self.classes.variances))

    def read(self, table: Data) -> Floats:
        """Return new rows as `classes.posterior` takes them. Columns are found by name."""
        return read_values(named_table(table), self.variables)

    def _by_measure(self, values: Floats) -> pd.DataFrame:
        names = pd.Index([each.name for each in self.variables if not each.levels], name="variable")
        return pd.DataFrame(values.T, names, self.probabilities.columns)


@dataclass(frozen=True, eq=False)
class Responses:
    """A table's columns that vary, read as numbers once for any number of fits.

    Attributes
    ----------
    variables, rows, values
        The columns, the rows' names, and rows x columns as `Classes.posterior` takes them.
    n_parameters
        For each column, the free parameters that a class needs.
    """

    variables: tuple[Variable, ...]
    rows: pd.Index
    values: Floats
    n_parameters: Ints

    def take(self, positions: Ints) -> "Responses":
        """Keep some rows, and the columns that vary among them."""
        values = self.values[positions]
        varies = np.fmax.reduce(values) > np.fmin.reduce(values)
        variables, values = tuple(compress(self.variables, varies)), values.compress(varies, axis=1)
        return Responses(variables, self.rows[positions], values, self.n_parameters[varies])


def latent_classes(
    table: Data,
    k: int | Iterable[int],
    *,
    categorical: Iterable[str] | str = (),
    n_init: int = STARTS,
    max_iter: int = _MAX_ITER,
    tol: float = _TOL,
    weights: Weights | None = None,
    frequencies: Weights | None = None,
    seed: int = 0,
) -> LatentClassResult:
    """Find classes within which the columns are independent.

    In each class, a category has one probability for each level, and a measure is normal. A
    missing value drops out of its row's likelihood, so no row is lost.

    Parameters
    ----------
    table
        Text and categorical columns are categories, and so is any column of just two values.
        Other numbers are measures. A column that does not vary plays no part.
    k
        The number of classes, or several numbers for BIC to choose among.
    categorical
        Columns of numbers to take as categories, such as codes or ratings.
    n_init
        The number of random starts for each k.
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
    Linzer and Lewis (2011), "poLCA: an R package for polytomous variable latent class analysis",
    Journal of Statistical Software 42(10).

    Examples
    --------
    >>> import klaster as kl
    >>> votes = [["yes", "yes", "no"], ["yes", None, "no"], ["no", "no", "yes"]]
    >>> fitted = kl.latent_classes(votes, range(1, 4), frequencies=[50, 10, 40])
    >>> fitted.k, fitted.labels.tolist(), fitted.shares.round(2).tolist()
    (2, [0, 0, 1], [0.6, 0.4])
    """
    # NumPy would turn the numbers of a list into text, if it has any.
    frame = named_table(np.array(table, object) if isinstance(table, list) else table)
    if frame.empty:
        raise KlasterError(f"The data are empty: {len(frame)} rows and {frame.shape[1]} columns.")
    cases = case_weights(weights, frequencies, len(frame))
    responses = read_responses(frame, cases, categorical)
    return fit_classes(responses, cases, k, n_init, max_iter, tol, seed)


def fit_classes(
    responses: Responses,
    cases: CaseWeights,
    k: int | Iterable[int],
    n_init: int = STARTS,
    max_iter: int = _MAX_ITER,
    tol: float = _TOL,
    seed: int = 0,
) -> LatentClassResult:
    """Do the work of `latent_classes`, on a table that has been read."""
    ks, n_init, max_iter, tol, seed = checked_options(k, n_init, max_iter, tol, seed)
    if not responses.variables:
        raise KlasterError(_ALL_CONSTANT)
    n_levels = np.array([len(variable.levels) for variable in responses.variables])
    require_room(len(responses.rows), n_levels, min(ks[-1], len(responses.rows)), n_init)

    values, shares, places = distinct_patterns(responses.values, cases.weights)
    # A row with no value at all says nothing, so it is not a case.
    is_used = (shares > 0) & ~np.isnan(values).all(axis=1)
    n_cases = sample_size(cases[is_used[places]])
    used, shares = values if is_used.all() else values[is_used], shares[is_used]
    shares /= shares.sum()
    require_distinct(len(used), ks[0])
    ks, is_category = [each for each in ks if each <= len(used)], n_levels > 0
    measures, _, centre, scale = standardise(used[:, ~is_category], shares)
    patterns = Patterns(measures, used.compress(is_category, axis=1), n_levels[is_category], shares)
    # What standardising has added to the mean log-likelihood.
    log_units = np.einsum("i,ij,j->", shares, ~np.isnan(measures), np.log(scale))

    few = patterns.thinned(_TRIAL_PATTERNS) if n_init > 1 else patterns
    ridges, floors = np.zeros(len(scale)), np.maximum(patterns.floors, _LEAST_VARIANCE)
    model = "diag", ridges, floors, patterns.incomplete
    design = patterns.design(*model)
    trial = design if few is patterns else few.design(*model)
    fits, summaries = [], []
    for done, each in enumerate(ks):
        progress.report("Fitting latent classes", done / len(ks))
        rng = np.random.default_rng([seed, each])
        starts = [_random_start(few, trial, each, rng) for _ in range(n_init if each > 1 else 1)]
        run = _best_run(starts, design, n_cases, max_iter, tol)
        class_shares, means, variances, _, log_probabilities = run.estimate
        chances = np.exp(log_probabilities[:-1, :each].T)
        in_units = centre + means * scale, variances[:, 0] * scale**2
        classes = Classes(class_shares, n_levels, chances, *in_units)
        order = largest_first(class_shares.round(9), np.hstack([chances, means]))
        fits.append(classes.take(order))
        n_parameters = each * (int(responses.n_parameters.sum()) + 1) - 1
        log_likelihood = n_cases * (run.score - log_units)
        summaries.append(
            {
                "k": each,
                "n_parameters": n_parameters,
                "log_likelihood": log_likelihood,
                "bic": bic(log_likelihood, n_parameters, n_cases),
                "entropy": _relative_entropy(run),
                "n_iter": run.n_iter,
                "converged": run.converged,
                "collapsed": _has_collapsed(run, n_cases),
            }
        )
    progress.report("Fitting latent classes", 1)

    candidates = pd.DataFrame(summaries)
    best = int(np.lexsort([candidates["bic"], candidates["collapsed"]])[0])
    posteriors, summary = fits[best].posterior(values)[places], summaries[best]
    return LatentClassResult(
        posteriors.argmax(axis=1),
        pd.DataFrame(posteriors, responses.rows, pd.RangeIndex(ks[best], name="cluster")),
        responses.variables,
        fits[best],
        float(summary["log_likelihood"]),
        int(summary["n_parameters"]),
        float(summary["bic"]),
        float(summary["entropy"]),
        int(summary["n_iter"]),
        bool(summary["converged"]),
        candidates,
    )


def read_responses(
    frame: pd.DataFrame, cases: CaseWeights, categorical: Iterable[str] | str = ()
) -> Responses:
    """Read each column that varies among the `cases`, as a measure or as categories."""
    names = [categorical] if isinstance(categorical, str) else categorical
    declared = {choose("column", name, frame.columns) for name in names}
    variables, columns, n_parameters, is_used = [], [], [], cases.weights > 0
    for name, column in frame.infer_objects().items():
        is_number = column.dtype.kind in "fiumM" or infer_dtype(column) in _NUMBER_OBJECTS
        if is_number and name not in declared:
            variable = Variable(name, "date" if column.dtype.kind == "M" else "measure")
            values = variable.read(column)
            if has_over_two_values(values[is_used]):
                variables.append(variable)
                columns.append(values)
                n_parameters.append(2)
                continue
        codes, levels = spelled_levels(column)
        if (n_given := np.count_nonzero(np.bincount(codes[is_used] + 1)[1:])) > 1:
            variables.append(Variable(name, "category", tuple(levels)))
            columns.append(np.where(codes < 0, np.nan, codes))
            n_parameters.append(int(n_given) - 1)
    if not variables:
        raise KlasterError(_ALL_CONSTANT)
    read = pd.DataFrame(np.transpose(columns), frame.index, [v.name for v in variables], copy=False)
    values = as_matrix(read, allow_missing=True, allow_symmetric=True).values
    return Responses(tuple(variables), frame.index, values, np.array(n_parameters))


def require_room(n_rows: int, n_levels: Ints, k: int, n_init: int) -> None:
    """Refuse a model that would not fit in memory. `n_levels` is 0 for a measure."""
    n_sums = int(np.where(n_levels > 0, n_levels, 3).sum())
    of_rows = 8 * n_rows * (9 * len(n_levels) + 4 * k)
    require_memory(
        of_rows + n_init * run_bytes(0, k, n_sums) + run_bytes(n_rows, k, n_sums),
        f"{k:,} latent classes of {n_rows:,} rows, with {n_levels.sum():,} different answers,",
        "Leave out columns of names or free text, or use fewer rows or classes.",
    )


def _random_start(patterns: Patterns, design: Design, k: int, rng: np.random.Generator) -> Run:
    """Start with equal shares, random probabilities, and the measures of random rows as means."""
    draws = rng.exponential(size=(design.first_levels[-1], k))
    totals = np.add.reduceat(draws, design.first_levels[:-1])
    probabilities = draws / totals.repeat(patterns.n_levels, axis=0)
    means = np.empty((k, 0))
    if n_measures := patterns.measures.shape[1]:
        rows = rng.choice(len(patterns), k, replace=len(patterns) < k, p=patterns.weights)
        means = np.nan_to_num(patterns.measures[rows])
    return Run(design, np.full(k, 1 / k), means, np.ones(n_measures), probabilities)


def _best_run(runs: list[Run], design: Design, n_cases: float, max_iter: int, tol: float) -> Run:
    """Let the starts compete on their own rows, and finish the best on those of `design`."""

    def rank(run: Run) -> tuple[bool, float]:
        return _has_collapsed(run, n_cases), -round(run.score, 9)

    trial = min(max_iter, _TRIAL_ITERATIONS), max(tol, _TRIAL_TOLERANCE)
    run_tasks(lambda run: run.advance(*trial), runs)
    leaders = sorted(runs, key=rank)[:_LEADERS]
    is_sample = runs[0].design is not design
    run_tasks(lambda run: run.advance(max_iter, trial[1] if is_sample else tol), leaders)
    best = min(leaders, key=rank)
    if is_sample:
        best.move_to(design)
        best.advance(max_iter, tol)
    return best


def _has_collapsed(run: Run, n_cases: float) -> bool:
    """Say whether a class of a few cases has shrunk to a spike on some measure."""
    shares, variances = run.estimate.shares, run.estimate.covariances[:, 0]
    is_few = shares * n_cases < 2 * FEW_CASES_A_COLUMN
    return bool((variances[is_few] < THIN * (shares @ variances)).any())


def _relative_entropy(run: Run) -> float:
    posteriors = run.evaluate()[0]
    if (k := posteriors.shape[1]) == 1:
        return np.nan
    entropy = -np.einsum("i,ij,ij->", run.design.weights, posteriors, np.log(posteriors))
    return float(1 - entropy / np.log(k))
