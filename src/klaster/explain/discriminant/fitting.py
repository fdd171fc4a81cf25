"""Estimate a rule from rows whose groups are known."""

from dataclasses import dataclass, replace

import numpy as np

from klaster.arrays import Flags, Floats, Ints
from klaster.explain.discriminant.rule import NormalRule
from klaster.explain.discriminant.screening import Screening, screen
from klaster.explain.discriminant.stepwise import Step, select
from klaster.kernels.scatter import Scatter, scatter


@dataclass(frozen=True)
class Recipe:
    """How to estimate a rule. `thresholds` are the F to enter and to remove, if it is stepwise."""

    is_quadratic: bool
    priors: Floats
    costs: Floats
    thresholds: tuple[float, float] | None


@dataclass(frozen=True)
class Fit:
    """An estimated rule, which reads the columns ``screening.kept``.

    Attributes
    ----------
    sums, screening, steps
        The summary of all columns, what became of each, and the steps of any selection.
    rule
        None if no column is kept.
    own_covariances
        For each group, its covariance matrix, or None if that would be singular.
    """

    sums: Scatter
    screening: Screening
    steps: list[Step]
    rule: NormalRule | None
    own_covariances: list[Floats | None]

    @property
    def df(self) -> float:
        """The divisor of the pooled covariance."""
        return float(self.sums.weight.sum() - np.count_nonzero(self.sums.weight))

    @property
    def has_own(self) -> Flags:
        """Which groups can have a covariance matrix of their own."""
        return np.array([own is not None for own in self.own_covariances])


def estimate(values: Floats, codes: Ints, weights: Floats, recipe: Recipe) -> Fit:
    """Fit the rule. In a quadratic one, a group whose covariance is singular takes the pooled."""
    n_groups = len(recipe.priors)
    sums = scatter(values, codes, n_groups, weights)
    screening, steps = _choose_variables(sums, recipe.thresholds)
    fit = Fit(sums, screening, steps, None, [None] * n_groups)
    if not len(screening.kept):
        return fit
    used = kept_columns(values, screening.kept)
    members = (np.flatnonzero(codes == group) for group in range(n_groups))
    own = [_own_covariance(used.take(rows, axis=0), weights[rows]) for rows in members]
    covariances = [screening.within / max(fit.df, 1)]
    if recipe.is_quadratic and any(each is not None for each in own):
        covariances = [covariances[0] if each is None else each for each in own]
    priors = recipe.priors * (sums.weight > 0)
    means = sums.mean[:, screening.kept]
    rule = NormalRule(means, np.array(covariances), priors / priors.sum(), recipe.costs)
    return replace(fit, rule=rule, own_covariances=own)


def kept_columns(values: Floats, kept: Ints) -> Floats:
    """Return the columns that a rule reads, without a copy if those are all."""
    return values if len(kept) == values.shape[1] else values.take(kept, axis=1)


def _choose_variables(
    sums: Scatter, thresholds: tuple[float, float] | None
) -> tuple[Screening, list[Step]]:
    if thresholds is None:
        return screen(sums), []
    chosen, steps = select(sums, *thresholds)
    places = np.array(chosen, np.int64)
    among = screen(sums.select(places))
    constant = np.flatnonzero(sums.total.diagonal() == 0)
    collinear, separating = places[among.collinear], places[among.separating]
    return Screening(places[among.kept], constant, collinear, separating, among.within), steps


def _own_covariance(rows: Floats, weights: Floats) -> Floats | None:
    # One row more than a full rank needs, so that any row can be left out.
    if weights.sum() <= rows.shape[1] + 1:
        return None
    sums = scatter(rows, weights=weights)
    is_full = len(screen(sums).kept) == rows.shape[1]
    return sums.within / (sums.weight[0] - 1) if is_full else None
