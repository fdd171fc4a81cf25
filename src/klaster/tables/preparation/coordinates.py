"""The linear last steps: scores for categories, centred rows, and whitening."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from klaster.arrays import Floats
from klaster.errors import KlasterError
from klaster.kernels.cross_products import CrossProducts
from klaster.kernels.scatter import Scatter, scatter
from klaster.tables.preparation.fitted import Preparation, Projection

# MCA weighs a category by 1 / its share, so that one odd row is as good a cluster as half of the
# table. Rarer categories weigh as much as one of this share.
LEAST_SHARE = 0.02

_NEGLIGIBLE_VARIANCE = 1e-11  # an eigenvalue of correlations below this is rounding error
# A row of a few categories becomes thousands of indicators, so only so many are made at a time.
_INDICATOR_CELLS = 1 << 23


def coded_scatter(preparation: Preparation, values: Floats, weights: Floats) -> Scatter:
    """Summarise a block of rows, in the columns that the next linear step starts from."""
    if not preparation.projection:
        preparation = replace(preparation, metric="euclidean")  # builds the weights in
    step = max(_INDICATOR_CELLS // preparation.width, 1)
    parts = (slice(start, start + step) for start in range(0, max(len(values), 1), step))
    sums = (scatter(preparation.apply(values[part]), weights=weights[part]) for part in parts)
    return reduce(Scatter.merge, sums)


def with_scores(preparation: Preparation, summary: Scatter) -> Preparation:
    """Turn indicators and scaled measures into scores on every MCA or FAMD axis.

    A category's indicator is divided by the root of its share. The axes are a rotation of that,
    so they lose nothing; and like the measures beside them, they have variances on n - 1.

    See Greenacre (2017), Correspondence Analysis in Practice, and Pagès (2004), Analyse
    factorielle de données mixtes.
    """
    mean = summary.mean[0]
    factors = _coded_factors(preparation, mean, summary.weight[0])
    products = summary.within.divided(1 / factors)
    # The rank comes from the correlations, since an unscaled measure can dwarf the categories.
    rank = np.sum(products.divided(_lengths(products)).eigenvalues() > _NEGLIGIBLE_VARIANCE)
    axes = products.eigen()[1][:, : max(rank, 1)]
    matrix, back = factors[:, None] * axes, axes.T / factors
    is_mixed = any(variable.kind != "category" for variable in preparation.variables)
    names = [f"{'famd' if is_mixed else 'mca'}_{axis + 1}" for axis in range(matrix.shape[1])]
    scores = Projection(tuple(names), matrix, -mean @ matrix, back, mean)
    return replace(preparation, projection=scores)


def for_any_answers(preparation: Preparation, n_cases: float) -> Callable[[Floats], Floats]:
    """Return `apply`, or its like that keeps the distances of rows whose answers are mixed anew.

    MCA's and FAMD's axes span only the rows that they were fitted to. If those were few, or their
    categories nested, other rows lie partly outside, and so are left unrotated.
    """
    scores = preparation.projection
    n_categories = sum(variable.kind == "category" for variable in preparation.variables)
    if (
        not (scores and scores.names[0] in ("mca_1", "famd_1"))
        or preparation.metric != "euclidean"
        or len(scores.names) >= preparation.width - n_categories
    ):
        return preparation.apply
    coded = replace(preparation, projection=None)
    factors = _coded_factors(preparation, scores.base, n_cases)
    return lambda values: coded.apply(values) * factors


def with_centred_rows(preparation: Preparation, batteries: Sequence[Sequence[str]]) -> Preparation:
    """Add the step that subtracts a row's own mean from its ratings, in each battery.

    This removes a habit of rating everything high or low (Fischer 2004, Standardization to account
    for cross-cultural response bias). The mean is that of the ratings as they were given, so a
    battery's items then share one unit: the root mean square of their spreads.
    """
    steps, centred = {step.variable.name: step for step in preparation.scalings}, []
    for battery in batteries:
        if names := [name for name in battery if name in steps]:
            unit = float(np.sqrt(np.mean([steps[name].spread ** 2 for name in names])))
            steps |= {name: replace(steps[name], spread=unit) for name in names}
            centred.append(tuple(names))
    return replace(preparation, scalings=tuple(steps.values()), batteries=tuple(centred))


def with_whitening(preparation: Preparation, summary: Scatter) -> Preparation:
    """Add the step after which Euclidean distance is Mahalanobis's, for new rows too."""
    if preparation.missing == "pairwise" or any(s.weight != 1 for s in preparation.scalings):
        raise KlasterError("The mahalanobis metric takes no missing values or variable weights.")
    matrix = whitening(summary.within, max(summary.weight[0] - 1, 1))
    names = [f"whitened_{axis + 1}" for axis in range(matrix.shape[1])]
    return preparation.reduced(names, matrix, -summary.mean[0] @ matrix)


def whitening(products: CrossProducts, divisor: float = 1.0) -> Floats:
    """Return the matrix that makes the covariance, ``products / divisor``, the identity.

    Axes without any variance are left out.
    """
    lengths = _lengths(products)
    variances, axes = products.divided(lengths).eigen()
    kept = max(np.count_nonzero(variances > _NEGLIGIBLE_VARIANCE), 1)
    roots = np.sqrt(np.maximum(variances[:kept], _NEGLIGIBLE_VARIANCE))
    deviations = np.where(products.diagonal > 0, lengths / np.sqrt(divisor), 1)
    return np.asarray(axes[:, :kept] / deviations[:, None] / roots)


def _coded_factors(preparation: Preparation, mean: Floats, count: float) -> Floats:
    """Return what each indicator is multiplied by, and 1 for each measure."""
    factors: list[float] = []
    for step, width in zip(preparation.scalings, preparation.widths, strict=True):
        shares = mean[len(factors) : len(factors) + width]
        if step.variable.kind == "category":
            inverse = step.weight * max(count - 1, 1) / count / np.maximum(shares, LEAST_SHARE)
            factors.extend(np.sqrt(inverse))
        else:
            factors.append(1.0)
    return np.array(factors)


def _lengths(products: CrossProducts) -> Floats:
    return np.sqrt(np.where(products.diagonal > 0, products.diagonal, 1))
