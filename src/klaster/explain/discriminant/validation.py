"""Posteriors from rules that have not seen the row."""

import numpy as np

from klaster.arrays import Floats, Ints
from klaster.explain.discriminant.fitting import Fit, Recipe, estimate, kept_columns
from klaster.explain.discriminant.rule import NormalRule
from klaster.kernels.order import value_order
from klaster.kernels.threads import run_tasks

FOLDS = 10
MOST_ROWS_REFITTED = 200
_LEAST_LEFT = 1e-10


def leave_one_out(fit: Fit, rule: NormalRule, squares: Floats, codes: Ints, gone: Floats) -> Floats:
    """Return each row's posteriors without it, in closed form from its squared distances.

    Taking a row out changes one mean, and one covariance matrix by a term of rank one. The
    weight `gone` is taken out for each row. The priors stay as they are.
    """
    rows = np.arange(len(codes))
    size = fit.sums.weight[codes]
    is_alone = size - gone < 1e-9
    stretch = size / np.where(is_alone, np.inf, size - gone)
    dfs = np.where(fit.has_own & (not rule.is_linear), fit.sums.weight - 1, max(fit.df, 1))[codes]
    shrink = np.where(is_alone, 1, np.maximum(1 - gone / dfs, _LEAST_LEFT))
    pull = gone * stretch / dfs
    own = squares[rows, codes]
    left = np.maximum(1 - pull * own, _LEAST_LEFT)
    logs = None
    if rule.is_linear:
        between = rule.separations.take(codes, axis=1)
        crossed = (squares.T + own - between) / 2
        without = (shrink * (squares.T + pull / left * crossed**2)).T
    else:
        without = squares.copy(order="K")
        logs = np.tile(rule.log_determinants[:, None], len(rows)).T
        logs[rows, codes] += np.log(left) - rule.means.shape[1] * np.log(shrink)
    without[rows, codes] = np.where(is_alone, 1e300, shrink * stretch**2 * own / left)
    return rule.posteriors(without, logs)


def refitted(values: Floats, codes: Ints, weights: Floats, recipe: Recipe, seed: int) -> Floats:
    """Return each row's posteriors from a rule selected and fitted anew without it.

    Rows are left out one at a time, or, if there are many, a tenth of each group at a time.
    """
    order = value_order(values, weights)[np.random.default_rng(seed).permutation(len(codes))]
    n_folds = len(codes) if len(codes) <= MOST_ROWS_REFITTED else FOLDS
    folds = np.empty(len(codes), np.int64)
    folds[order[np.argsort(codes[order], kind="stable")]] = np.arange(len(codes)) % n_folds
    posteriors = np.tile(recipe.priors, (len(codes), 1))

    def predict(fold: int) -> None:
        held = folds == fold
        others = np.where(held, -1, codes)
        if np.count_nonzero(np.bincount(others + 1)[1:]) < 2:
            posteriors[held] = np.eye(len(recipe.priors))[others.max()]
            return
        fit = estimate(values, others, weights, recipe)
        if fit.rule:
            squares = fit.rule.squared_distances(kept_columns(values[held], fit.screening.kept))
            posteriors[held] = fit.rule.posteriors(squares)

    run_tasks(predict, range(n_folds), "Cross-validating")
    return posteriors
