"""Weights, means, sums of squares and ranges by group: a per-block summary with a stable merge.

The merge is that of Chan, Golub and LeVeque (1979).
"""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from klaster.arrays import Floats, Ints
from klaster.kernels.jit import kernel
from klaster.kernels.threads import run_blocks

_BLOCK_CELLS = 1 << 18


@dataclass(frozen=True)
class Moments:
    """A summary of rows. Each field is groups x columns, and skips missing values.

    Attributes
    ----------
    weight
        The summed case weights: the number of values, without weights.
    mean
        The weighted mean, and 0 where there are no values.
    squares
        The weighted sum of squared deviations from that mean.
    low, high
        The least and greatest value.
    """

    weight: Floats
    mean: Floats
    squares: Floats
    low: Floats
    high: Floats

    @property
    def variance(self) -> Floats:
        """The variance with the divisor n - 1, and NaN for a single row."""
        return self.squares / np.where(self.weight > 1, self.weight - 1, np.nan)

    def merge(self, other: "Moments") -> "Moments":
        """Summarise the rows of both summaries."""
        weight = self.weight + other.weight
        share = np.divide(other.weight, weight, out=np.zeros_like(weight), where=weight > 0)
        shift = other.mean - self.mean
        return Moments(
            weight,
            self.mean + shift * share,
            self.squares + other.squares + self.weight * share * shift * shift,
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
        )

    def take(self, groups: list[int]) -> "Moments":
        """Keep the given groups, in the given order."""
        return Moments(*(field[groups] for field in vars(self).values()))

    def select(self, columns: Ints | slice) -> "Moments":
        """Keep the given columns."""
        return Moments(*(field[:, columns] for field in vars(self).values()))

    def pooled(self) -> "Moments":
        """Summarise all the groups as one."""
        return reduce(Moments.merge, (self.take([group]) for group in range(len(self.weight))))


def moments(
    values: Floats, groups: Ints | None = None, n_groups: int = 1, weights: Floats | None = None
) -> Moments:
    """Summarise the rows of `values` by group. A row in group -1, or of no weight, is skipped."""
    n_rows, n_columns = values.shape
    row_groups = np.zeros(n_rows, np.int64) if groups is None else groups
    row_weights = np.ones(n_rows) if weights is None else weights

    def summarise(start: int, stop: int) -> Moments:
        weight, mean, squares, low, high = np.zeros((5, n_groups, n_columns))
        low[:], high[:] = np.inf, -np.inf
        block = values[start:stop], row_groups[start:stop], row_weights[start:stop]
        _summarise(*block, weight, mean, squares, low, high, np.zeros(mean.shape))
        return Moments(weight, mean, squares, low, high)

    block_rows = max(_BLOCK_CELLS // max(n_columns, 1), 16 * n_groups)
    return reduce(Moments.merge, run_blocks(summarise, max(n_rows, 1), block_rows))


@kernel
def _summarise(
    values: Floats,
    groups: Ints,
    weights: Floats,
    weight: Floats,
    mean: Floats,
    squares: Floats,
    low: Floats,
    high: Floats,
    origin: Floats,
) -> None:
    n_rows, n_columns = values.shape
    for row in range(n_rows):
        group = groups[row]
        if group >= 0 and weights[row] > 0:
            for column in range(n_columns):
                value = values[row, column]
                if value == value:
                    # Sums run from the group's first value, so a large offset costs no digits.
                    if weight[group, column] == 0:
                        origin[group, column] = value
                    weight[group, column] += weights[row]
                    mean[group, column] += weights[row] * (value - origin[group, column])
                    if value < low[group, column]:
                        low[group, column] = value
                    if value > high[group, column]:
                        high[group, column] = value
    for group in range(weight.shape[0]):
        for column in range(n_columns):
            if weight[group, column] > 0:
                offset = mean[group, column] / weight[group, column]
                mean[group, column] = origin[group, column] + offset
    for row in range(n_rows):
        group = groups[row]
        if group >= 0 and weights[row] > 0:
            for column in range(n_columns):
                deviation = values[row, column] - mean[group, column]
                if deviation == deviation:
                    squares[group, column] += weights[row] * deviation * deviation
