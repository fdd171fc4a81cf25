"""Estimate a rule from rows whose groups are known."""

from dataclasses import dataclass, replace

import numpy as np

from klaster.arrays import Flags, Floats, Ints
from klaster.explain.canonical import Screening, is_full_rank, screen
from klaster.explain.discriminant.rule import NormalRule
from klaster.explain.discriminant.stepwise import Step, select
from klaster.kernels.scatter import Scatter, scatter
from klaster.kernels.threads import run_tasks
from klaster.tables.weights import CaseWeights


@dataclass(frozen=True)
class RuleSettings:
    """How to estimate a rule.

    Attributes
    ----------
    thresholds
        The F to enter and to remove, if the rule is stepwise.
    divides_as_counts
        Give the covariances the divisor of repeated rows, as scikit-learn asks of whole weights.
    """

    is_quadratic: bool
    priors: Floats
    costs: Floats
    thresholds: tuple[float, float] | None
    divides_as_counts: bool = False


@dataclass(frozen=True)
class GroupSizes:
    """By group: the number of cases, and the sums of their weights' first three powers."""

    cases: Floats
    weight: Floats
    squares: Floats
    cubes: Floats

    @classmethod
    def of(cls, codes: Ints, cases: CaseWeights, n_groups: int) -> "GroupSizes":
        """Add up the rows that have a group."""
        sampling, places = cases.sampling_weights, codes + 1
        squares = cases.weights * sampling
        parts = cases.frequencies, cases.weights, squares, squares * sampling
        sums = run_tasks(lambda part: np.bincount(places, part, n_groups + 1)[1:], parts)
        return cls(*(each.astype(np.float64) for each in sums))

    @property
    def case_weight(self) -> Floats:
        """The weight that makes one effective case. It is 1 without sampling weights."""
        ones = np.ones(len(self.weight))
        return np.divide(self.squares, self.weight, out=ones, where=self.cases > 0)

    @property
    def effective(self) -> Floats:
        """Kish's effective numbers of cases."""
        return self.weight / self.case_weight

    @property
    def covariance_df(self) -> Floats:
        """Satterthwaite's degrees of freedom of each group's covariance, if it has two cases."""
        weight, unit = np.where(self.cases > 1, self.weight, np.nan), self.case_weight
        with np.errstate(divide="ignore", invalid="ignore"):  # one weight may dwarf the rest
            return (weight - unit) ** 2 / (self.squares - 2 * self.cubes / weight + unit**2)

    def divisors(self, settings: RuleSettings) -> Floats:
        """Return what makes each group's covariance unbiased: n - 1, without sampling weights."""
        spent = 1 if settings.divides_as_counts else self.case_weight
        return np.where(self.cases > 0, self.weight - spent, 0)


@dataclass(frozen=True)
class Fit:
    """An estimated rule, which reads the columns ``screening.kept``.

    Attributes
    ----------
    sums, screening, steps
        The summary of all columns, what became of each, and the steps of any selection.
    sizes, divisors
        The groups' sizes, and the divisors of their covariances.
    tested
        The summary that tests read, in which each group weighs its effective size. A group's mean
        is then as uncertain as that of so many plain rows, so the classical tests apply.
    rule
        None if no column is kept.
    own
        By group, the `own_covariances` of a quadratic rule. A linear one has none.
    """

    sums: Scatter
    screening: Screening
    steps: list[Step]
    sizes: GroupSizes
    divisors: Floats
    tested: Scatter
    rule: NormalRule | None
    own: dict[int, Floats]

    @property
    def df(self) -> float:
        """The divisor of the pooled covariance."""
        return float(self.divisors.sum()) or 1.0

    @property
    def tested_df(self) -> float:
        """The tests' degrees of freedom within the groups."""
        return float(self.tested.weight.sum() - np.count_nonzero(self.tested.weight))

    @property
    def has_own(self) -> Flags:
        """Which groups have a covariance matrix of their own."""
        return np.array([group in self.own for group in range(len(self.sums.weight))])


def estimate(values: Floats, codes: Ints, cases: CaseWeights, settings: RuleSettings) -> Fit:
    """Fit the rule. In a quadratic one, a group whose covariance is singular takes the pooled."""
    n_groups = len(settings.priors)
    sizes = GroupSizes.of(codes, cases, n_groups)
    sums = tested = scatter(values, codes, n_groups, cases.weights)
    if (sizes.case_weight != 1).any():
        tested = scatter(values, codes, n_groups, cases.weights / sizes.case_weight[codes])
    steps: list[Step] = []
    if settings.thresholds is None:
        screening = screen(sums)
    else:
        chosen, steps = select(sums, tested, *settings.thresholds)
        among = screen(sums.select(chosen))
        constant = np.flatnonzero(sums.total.diagonal == 0)
        collinear, separating = chosen[among.collinear], chosen[among.separating]
        screening = Screening(chosen[among.kept], constant, collinear, separating, among.ridge)
    fit = Fit(sums, screening, steps, sizes, sizes.divisors(settings), tested, None, {})
    if not len(screening.kept):
        return fit
    own = own_covariances(fit, values, codes, cases.weights) if settings.is_quadratic else {}
    pooled = screening.within(sums) / fit.df
    covariances = [own.get(group, pooled) for group in range(n_groups)] if own else [pooled]
    priors = settings.priors * (sums.weight > 0)
    means = sums.mean[:, screening.kept]
    shares, stacked = priors / priors.sum(), np.array(covariances)
    rule = NormalRule(shares, means, stacked, settings.costs, screening.basis)
    return replace(fit, rule=rule, own=own)


def own_covariances(fit: Fit, values: Floats, codes: Ints, weights: Floats) -> dict[int, Floats]:
    """Return, by group, those covariance matrices of the kept columns that are not singular."""
    kept = fit.screening.kept

    def covariance(rows: Ints) -> Floats | None:
        # One case more than a full rank needs, so that any can be left out.
        if not len(rows) or fit.sizes.cases[group := codes[rows[0]]] <= len(kept) + 1:
            return None
        sums = scatter(kept_columns(values.take(rows, axis=0), kept), weights=weights[rows])
        return sums.within.matrix / fit.divisors[group] if is_full_rank(sums.within) else None

    # A stable sort of small whole numbers takes one pass.
    order = np.argsort((codes + 1).astype(np.min_scalar_type(codes.max() + 1)), kind="stable")
    found = run_tasks(covariance, np.split(order, np.bincount(codes + 1).cumsum()[:-1])[1:])
    return {group: each for group, each in enumerate(found) if each is not None}


def kept_columns(values: Floats, kept: Ints) -> Floats:
    """Return the columns that a rule reads, without a copy if those are all."""
    return values if len(kept) == values.shape[1] else values.take(kept, axis=1)
