"""Means under sampling weights, and how well each is known: a per-block summary that merges.

A mean's variance is the sandwich of R's ``survey``, rescaled so that small groups do not bias it,
and its degrees of freedom follow Kish's effective size. With equal weights these are the textbook
s² / n and n - 1. Neither changes when all the weights are multiplied alike.
"""

from dataclasses import dataclass

import numpy as np

from klaster.arrays import Flags, Floats, Ints
from klaster.kernels.jit import kernel
from klaster.kernels.moments import Moments, moments

_ROUNDING = 1e-9


@dataclass(frozen=True)
class Means:
    """Independent estimates: each `mean`, its `variance`, and the `df` of that variance."""

    mean: Floats
    variance: Floats
    df: Floats


@dataclass(frozen=True)
class CaseMoments:
    """A summary of weighted cases. Each field is groups x columns, and skips missing values.

    Attributes
    ----------
    weighted, squared
        The moments under the sampling weights, and under their squares.
    cases
        The number of observed values.
    cubes
        The sum of their cubed weights.
    """

    weighted: Moments
    squared: Moments
    cases: Floats
    cubes: Floats

    @property
    def variance(self) -> Floats:
        """The values' variance, with the divisor n - 1 of the cases; NaN for a single case."""
        df = np.where(self.cases > 1, self.cases - 1, np.nan)
        return self.weighted.squares * (self.cases / df / self.weighted.weight)

    @property
    def has_equal_weights(self) -> Flags:
        """For each column, whether all its cases weigh the same, so that textbook tests hold."""
        total, squares = self.weighted.weight.sum(axis=0), self.squared.weight.sum(axis=0)
        is_equal: Flags = self.cases.sum(axis=0) * squares <= (1 + _ROUNDING) * total**2
        return is_equal

    def means(self) -> Means:
        """Estimate each group's mean from its own cases. A single case has a variance of NaN."""
        with np.errstate(divide="ignore", invalid="ignore"):
            noise = self.squared.weight / self.weighted.weight**2
        return self.means_around(self.weighted.mean, np.ones_like(noise), noise)

    def means_around(self, fitted: Floats, leverage: Floats, noise: Floats) -> Means:
        """Estimate each mean's variance from the residuals of a model of the means.

        Parameters
        ----------
        fitted
            The model's value for each group.
        leverage
            The part that the group's own mean has in that value.
        noise
            The variance of that value, if every case had a variance of 1.
        """
        total, squares = self.weighted.weight, self.squared.weight
        observed = self.squared.squares + squares * (self.squared.mean - fitted) ** 2
        with np.errstate(divide="ignore", invalid="ignore"):
            # What `observed` would come to on average, if every case had a variance of 1.
            expected = squares * (1 + noise) - 2 * leverage * self.cubes / total
            expected = np.where(expected > _ROUNDING * squares, expected, np.nan)
            variance = observed / expected * squares / total**2
            df = total**2 / squares * (1 - leverage / self.cases)
        return Means(self.weighted.mean, variance, np.where(np.isnan(variance), np.nan, df))

    def with_pooled_spread(
        self, means: Means, variance: Floats | float, df: Floats | float
    ) -> Means:
        """Lend the pooled `variance` of the cases to each group that shows no spread of its own."""
        with np.errstate(divide="ignore", invalid="ignore"):
            lent = variance * self.squared.weight / self.weighted.weight**2
            borrows = ~(means.variance > _ROUNDING**2 * lent) & (self.cases > 0)
            shared_df = df / borrows.sum(axis=0)
        return Means(
            means.mean,
            np.where(borrows, lent, means.variance),
            np.where(borrows, shared_df, means.df),
        )

    def merge(self, other: "CaseMoments") -> "CaseMoments":
        """Summarise the rows of both summaries."""
        return CaseMoments(
            self.weighted.merge(other.weighted),
            self.squared.merge(other.squared),
            self.cases + other.cases,
            self.cubes + other.cubes,
        )

    def select(self, columns: Ints | slice) -> "CaseMoments":
        """Keep the given columns."""
        moments = self.weighted.select(columns), self.squared.select(columns)
        return CaseMoments(*moments, self.cases[:, columns], self.cubes[:, columns])

    def pooled(self) -> "CaseMoments":
        """Summarise all the groups as one."""
        sums = (each.sum(axis=0, keepdims=True) for each in (self.cases, self.cubes))
        return CaseMoments(self.weighted.pooled(), self.squared.pooled(), *sums)


def case_moments(
    values: Floats, groups: Ints, n_groups: int, weights: Floats, frequencies: Floats
) -> CaseMoments:
    """Summarise rows by group. A row's weight is that of all its `frequencies` cases together."""
    weighted = moments(values, groups, n_groups, weights)
    if np.array_equal(weights, frequencies):
        return CaseMoments(weighted, weighted, weighted.weight, weighted.weight)
    each = weights / np.maximum(frequencies, 1)
    cases, cubes = np.zeros((2, n_groups, values.shape[1]))
    _count_and_cube(values, groups, each, frequencies, cases, cubes)
    squared = moments(values, groups, n_groups, weights * each)
    return CaseMoments(weighted, squared, cases, cubes)


def welch_test(means: Means, is_filled: Flags) -> tuple[Floats, Floats, Floats]:
    """Test that each column's groups share one mean. Return F and its two degrees of freedom."""
    with np.errstate(divide="ignore", invalid="ignore"):
        precision = np.where(is_filled, 1 / means.variance, 0)
        shares = precision / precision.sum(axis=0)
        wald = (precision * (means.mean - (shares * means.mean).sum(axis=0)) ** 2).sum(axis=0)
        doubt = np.where(is_filled, (1 - shares) ** 2 / means.df, 0).sum(axis=0)
        return johansen_f(wald, np.maximum(is_filled.sum(axis=0) - 1.0, 0), doubt)


def johansen_f(wald: Floats, df: Floats, doubt: Floats) -> tuple[Floats, Floats, Floats]:
    """Turn a Wald statistic into F and its two degrees of freedom (Welch 1951; Johansen 1980).

    `doubt` sums, over the means, each one's squared leverage on the test over its variance's df.
    """
    return wald / (df + 2 * doubt * (df - 1) / (df + 2)), df, df * (df + 2) / (3 * doubt)


@kernel
def _count_and_cube(
    values: Floats,
    groups: Ints,
    weights: Floats,
    frequencies: Floats,
    cases: Floats,
    cubes: Floats,
) -> None:
    for row in range(len(values)):
        group, weight, count = groups[row], weights[row], frequencies[row]
        if group >= 0 and weight > 0:
            cube = count * weight * weight * weight
            for column in range(values.shape[1]):
                if values[row, column] == values[row, column]:
                    cases[group, column] += count
                    cubes[group, column] += cube
