"""`discriminant`: fit a rule, validate it, and gather the tables that describe it."""

import warnings
from dataclasses import astuple
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from klaster.arrays import Floats, Ints
from klaster.errors import KlasterError, choose
from klaster.explain.axes import correlations_with_axes
from klaster.explain.canonical import canonical_directions
from klaster.explain.discriminant import tables
from klaster.explain.discriminant.choices import as_costs, as_priors
from klaster.explain.discriminant.classification import Classified, classify
from klaster.explain.discriminant.fitting import Fit, Recipe, estimate, own_covariances
from klaster.explain.discriminant.result import DiscriminantAnalysis
from klaster.explain.discriminant.rule import NormalRule
from klaster.explain.discriminant.validation import count_folds
from klaster.explain.maps.linear import map_on_directions
from klaster.kernels.threads import single_threaded_blas
from klaster.tables.inputs import Groups, Matrix, as_groups, as_matrix, as_weights

_MOST_GROUPS = 1_000
_MOST_POSTERIORS = 200_000_000


def discriminant(
    X: Any,
    labels: Any,
    method: str = "linear",
    *,
    priors: Any = "proportional",
    costs: Any = None,
    stepwise: bool = False,
    f_enter: float = 3.84,
    f_remove: float = 2.71,
    weights: Any = None,
    seed: int = 0,
) -> DiscriminantAnalysis:
    """Find how known groups differ, and a rule that tells them apart.

    Constant and collinear columns are left out, with a warning that names them.

    Parameters
    ----------
    X
        Rows x columns of numbers. Their scales do not matter.
    labels
        Each row's group. A row whose label is missing or -1 does not train the rule, and is
        classified by it.
    method
        linear, or quadratic, in which each group has its own covariance matrix.
    priors
        "proportional", "equal", or a number for each group, as a list or a mapping.
    costs
        A table of true x predicted groups; or a mapping from a true group, or from a pair
        (true, predicted), to the cost of that error. Other errors cost 1.
    stepwise, f_enter, f_remove
        Whether to select the variables by Wilks' lambda, and the thresholds for that.
    weights
        Case weights.
    seed
        Fixes the folds in which a stepwise rule is validated, above 200 rows.
    """
    matrix = as_matrix(X)
    groups, counts = as_groups(labels, len(matrix.rows)), as_weights(weights, len(matrix.rows))
    recipe = as_recipe(groups, counts, method, priors, costs, stepwise, f_enter, f_remove)
    found = discriminate(matrix, groups, counts, recipe, seed)
    for note in found.notes:
        warnings.warn(note, stacklevel=2)
    return found


def as_recipe(
    groups: Groups,
    weights: Floats,
    method: str,
    priors: Any,
    costs: Any,
    stepwise: bool,
    f_enter: float,
    f_remove: float,
) -> Recipe:
    """Check the groups, and the options that `discriminant` describes."""
    sizes = np.bincount(groups.codes + 1, weights, len(groups.names) + 1)[1:].astype(np.float64)
    count = np.count_nonzero(sizes)
    if count < 2:
        raise KlasterError("The rows are all of one class. Give two groups or more to tell apart.")
    most = min(_MOST_GROUPS, max(_MOST_POSTERIORS // len(weights), 2))
    if count > most or sizes.sum() < count + 1 - 1e-9:
        raise KlasterError(
            f"There are {count:,} groups for {sizes.sum():,.0f} rows. Give groups of several rows, "
            f"and at most {most:,} of them."
        )
    is_number = isinstance(f_enter, Real) and isinstance(f_remove, Real)
    if not (is_number and 0 <= f_remove < f_enter):
        raise KlasterError(
            f"f_remove ({f_remove}) must be 0 or more, and below f_enter ({f_enter})."
        )
    return Recipe(
        choose("method", method, ("linear", "quadratic")) == "quadratic",
        as_priors(priors, sizes, groups.names),
        as_costs(costs, groups.names),
        (f_enter, f_remove) if stepwise else None,
    )


def discriminate(
    matrix: Matrix, groups: Groups, weights: Floats, recipe: Recipe, seed: int
) -> DiscriminantAnalysis:
    """Run the analysis on checked input."""
    codes = np.where(weights > 0, groups.codes, -1)
    with single_threaded_blas():
        fit = estimate(matrix.values, codes, weights, recipe)
        if fit.rule is None:
            raise KlasterError(
                f"No variable separates the groups with an F of {recipe.thresholds[0]:g}. Lower "
                "--f-enter, or do without --stepwise."
                if recipe.thresholds
                else "Every column is constant, so nothing tells the groups apart."
            )
        rows = classify(fit, fit.rule, matrix.values, codes, weights, recipe, seed)
        own = fit.own or own_covariances(matrix.values, fit.screening.kept, codes, weights)
        names, columns = groups.names.rename("group"), matrix.columns.rename("variable")
        return DiscriminantAnalysis(
            **_coefficients(fit, fit.rule, matrix, names),
            **_decisions(fit, fit.rule, matrix.rows, groups, weights, rows),
            means=pd.DataFrame(fit.sums.mean, names, columns)[fit.sums.weight > 0],
            variables=tables.variable_table(fit, columns),
            steps=pd.DataFrame(
                [(columns[step.variable], *astuple(step)[1:]) for step in fit.steps],
                pd.Index(np.arange(1, len(fit.steps) + 1), name="step"),
                ["variable", "entered", "f", "wilks_lambda"],
            ),
            box_m=tables.box_m(own, fit.sums.weight),
            folds=count_folds(codes) if recipe.thresholds else None,
            rule=fit.rule,
            notes=tuple(tables.cautions(fit, recipe.is_quadratic, columns, names)),
        )


def _coefficients(fit: Fit, rule: NormalRule, matrix: Matrix, groups: pd.Index) -> dict[str, Any]:
    sums, kept, columns = fit.sums, fit.screening.kept, matrix.columns.rename("variable")
    canonical = canonical_directions(sums, fit.screening)
    projection = map_on_directions(canonical, sums, matrix, len(canonical.eigenvalues))
    names, raw = projection.axes.index, canonical.linear.coefficients
    sd = np.sqrt(sums.within.diagonal() / fit.df)
    structure = correlations_with_axes(sums.within, raw)
    structure[:, np.isinf(canonical.eigenvalues)] = np.nan
    fisher, constants = tables.fisher_functions(fit, rule.shares)
    centroids = pd.DataFrame(canonical.linear.apply(sums.mean), groups, names)
    return {
        "functions": tables.function_table(fit, canonical, names),
        "coefficients": pd.DataFrame(raw[kept], columns[kept], names),
        "constants": pd.Series(-sums.centre @ raw, names),
        "standardized_coefficients": pd.DataFrame((raw * sd[:, None])[kept], columns[kept], names),
        "structure": pd.DataFrame(structure, columns, names),
        "centroids": centroids[sums.weight > 0],
        "classification_coefficients": pd.DataFrame(fisher, columns[kept], groups),
        "classification_constants": pd.Series(constants, groups),
        "projection": projection,
    }


def _decisions(
    fit: Fit,
    rule: NormalRule,
    index: pd.Index,
    groups: Groups,
    weights: Floats,
    rows: Classified,
) -> dict[str, Any]:
    names, count, sizes = groups.names.rename("group"), len(groups.names), fit.sums.weight
    kind = np.int64 if np.array_equal(weights, np.rint(weights)) else np.float64
    true_cells = (groups.codes + 1) * count

    def confusion(decided: Ints) -> pd.DataFrame:
        # The first row collects those of no group. An undecided row is one, or has no weight.
        counts = np.bincount(true_cells + np.maximum(decided, 0), weights, (count + 1) * count)
        return pd.DataFrame(
            counts.reshape(-1, count)[1:].astype(kind), names, names.rename("predicted")
        )

    seen, unseen = confusion(rows.predicted), confusion(rows.validated)
    known_sizes, named = np.where(sizes > 0, sizes, np.nan), pd.CategoricalDtype(names)
    by_group = {
        "size": sizes.astype(kind),
        "prior": rule.shares,
        "accuracy": np.diag(seen) / known_sizes,
        "validated_accuracy": np.diag(unseen) / known_sizes,
    }
    by_row = {
        "group": pd.Categorical.from_codes(groups.codes, dtype=named),
        "predicted": pd.Categorical.from_codes(rows.predicted, dtype=named),
        "probability": rows.probability,
        "distance": rows.distance,
        "validated": pd.Categorical.from_codes(rows.validated, dtype=named),
    }
    return {
        "groups": pd.DataFrame(by_group, names),
        "confusion": seen,
        "validated_confusion": unseen,
        "rows": pd.DataFrame(by_row, index, copy=False),
        "posteriors": pd.DataFrame(rows.posteriors.T, index, names, copy=False),
        "validated_posteriors": pd.DataFrame(rows.validated_posteriors.T, index, names, copy=False),
    }
