"""Estimate a rule from rows whose groups are known."""

from dataclasses import dataclass, replace

import numpy as np

from klaster.arrays import Flags, Floats, Ints
from klaster.explain.discriminant.rule import NormalRule
from klaster.explain.discriminant.stepwise import Step, select
from klaster.explain.screening import Screening, is_full_rank, screen
from klaster.kernels.scatter import Scatter, scatter
from klaster.kernels.threads import run_tasks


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
    own
        By group, the `own_covariances` of a quadratic rule. A linear one has none.
    """

    sums: Scatter
    screening: Screening
    steps: list[Step]
    rule: NormalRule | None
    own: dict[int, Floats]

    @property
    def df(self) -> float:
        """The divisor of the pooled covariance."""
        return float(self.sums.weight.sum() - np.count_nonzero(self.sums.weight))

    @property
    def has_own(self) -> Flags:
        """Which groups have a covariance matrix of their own."""
        return np.array([group in self.own for group in range(len(self.sums.weight))])


def estimate(values: Floats, codes: Ints, weights: Floats, recipe: Recipe) -> Fit:
    """Fit the rule. In a quadratic one, a group whose covariance is singular takes the pooled."""
    n_groups = len(recipe.priors)
    sums = scatter(values, codes, n_groups, weights)
    screening, steps = _choose_variables(sums, recipe.thresholds)
    fit = Fit(sums, screening, steps, None, {})
    if not len(screening.kept):
        return fit
    own = own_covariances(values, screening.kept, codes, weights) if recipe.is_quadratic else {}
    pooled = screening.within / max(fit.df, 1)
    covariances = [own.get(group, pooled) for group in range(n_groups)] if own else [pooled]
    priors = recipe.priors * (sums.weight > 0)
    means = sums.mean[:, screening.kept]
    rule = NormalRule(priors / priors.sum(), means, np.array(covariances), recipe.costs)
    return replace(fit, rule=rule, own=own)


def own_covariances(values: Floats, kept: Ints, codes: Ints, weights: Floats) -> dict[int, Floats]:
    """Return, by group, those covariance matrices of the kept columns that are not singular."""

    def covariance(rows: Ints) -> Floats | None:
        # One row more than a full rank needs, so that any row can be left out.
        if (counts := weights[rows]).sum() <= len(kept) + 1:
            return None
        sums = scatter(kept_columns(values.take(rows, axis=0), kept), weights=counts)
        return sums.within / (sums.weight[0] - 1) if is_full_rank(sums.within) else None

    # A stable sort of small whole numbers takes one pass.
    order = np.argsort((codes + 1).astype(np.min_scalar_type(codes.max() + 1)), kind="stable")
    found = run_tasks(covariance, np.split(order, np.bincount(codes + 1).cumsum()[:-1])[1:])
    return {group: each for group, each in enumerate(found) if each is not None}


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
