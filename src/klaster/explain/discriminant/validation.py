"""Posteriors from rules that have not seen the row."""

import numpy as np

from klaster.arrays import Floats, Ints
from klaster.explain.discriminant.fitting import Fit, Recipe, estimate, kept_columns
from klaster.explain.discriminant.rule import NormalRule
from klaster.kernels.order import value_order
from klaster.kernels.threads import run_tasks

_FOLDS = 10
_MOST_ROWS_REFITTED = 200
_LEAST_LEFT = 1e-10


def leave_one_out(fit: Fit, rule: NormalRule, squares: Floats, codes: Ints, gone: Floats) -> Floats:
    """Return groups x rows of posteriors without the row, in closed form from its `squares`.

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
    own = squares[codes, rows]
    left = np.maximum(1 - pull * own, _LEAST_LEFT)
    own_without = shrink * stretch**2 * own / left
    if rule.is_linear:  # the determinant changes too, but for all groups alike
        twice_crossed = squares + own - rule.separations.take(codes, axis=1)
        deviances = shrink * squares + (shrink * pull / left / 4) * twice_crossed**2
    else:
        deviances = squares + rule.log_determinants
        own_without += rule.log_determinants[codes, 0]
        own_without += np.log(left) - rule.means.shape[1] * np.log(shrink)
    deviances[codes, rows] = np.where(is_alone, 1e300, own_without)
    return rule.weigh(deviances)[0]


def count_folds(codes: Ints) -> int | None:
    """Return into how many parts `refitted` splits the rows, or None for one part a row."""
    return _FOLDS if np.count_nonzero(codes >= 0) > _MOST_ROWS_REFITTED else None


def refitted(values: Floats, codes: Ints, weights: Floats, recipe: Recipe, seed: int) -> Floats:
    """Return rows x groups of posteriors from a rule selected and fitted anew without the row.

    Rows are left out one at a time, or, if there are many, a tenth of each group at a time.
    """
    order = value_order(values, weights)
    order = np.random.default_rng(seed).permutation(order[codes[order] >= 0])
    n_folds = count_folds(codes) or len(order)
    folds = np.full(len(codes), -1)
    folds[order[np.argsort(codes[order], kind="stable")]] = np.arange(len(order)) % n_folds
    posteriors = np.tile(recipe.priors, (len(codes), 1))

    def predict(fold: int) -> None:
        held = folds == fold
        others = np.where(held, -1, codes)
        if np.count_nonzero(np.bincount(others + 1)[1:]) < 2:
            posteriors[held] = np.eye(len(recipe.priors))[others.max()]
            return
        fit = estimate(values, others, weights, recipe)
        if fit.rule:
            posteriors[held] = fit.rule.posterior(kept_columns(values[held], fit.screening.kept))

    run_tasks(predict, range(n_folds), "Cross-validating")
    return posteriors
