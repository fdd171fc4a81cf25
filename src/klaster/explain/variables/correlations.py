"""The correlation matrix, and whether there is anything in it to factor."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from klaster.arrays import Floats
from klaster.errors import KlasterError
from klaster.explain.axes import descending_eigen
from klaster.explain.chi_square import ChiSquare
from klaster.kernels.scatter import Scatter, scatter
from klaster.kernels.threads import run_tasks
from klaster.tables.inputs import Matrix, as_weights

# An eigenvalue of a correlation matrix below this is rounding error.
SINGULAR = 1e-10
_PARALLEL_WORK = 5e9


@dataclass(frozen=True)
class Correlations:
    """The columns' correlations, means and standard deviations, from `n` rows."""

    matrix: Floats
    mean: Floats
    sd: Floats
    n: float
    columns: pd.Index

    @classmethod
    def of(cls, matrix: Matrix, weights: Any) -> "Correlations":
        """Correlate the columns of a matrix."""
        counts = as_weights(weights, len(matrix.rows))
        return cls.from_sums(scatter(matrix.values, weights=counts), matrix.columns)

    @classmethod
    def from_sums(cls, sums: Scatter, columns: pd.Index) -> "Correlations":
        """Correlate the columns of a merged summary."""
        products, n = sums.total, float(sums.weight.sum())
        lengths = np.sqrt(products.diagonal())
        if len(columns) < 2:
            raise KlasterError("Correlations need two variables or more, and there is one.")
        if not lengths.all():
            raise KlasterError(
                f"Column '{columns[lengths.argmin()]}' is constant, so it has no correlations. "
                "Leave it out."
            )
        matrix = np.clip(products / np.outer(lengths, lengths), -1, 1)
        np.fill_diagonal(matrix, 1)
        return cls(matrix, sums.centre, lengths / np.sqrt(n - 1), n, columns.rename("variable"))

    @cached_property
    def eigen(self) -> tuple[Floats, Floats]:
        """The eigenvalues that are above 0, greatest first, and their vectors."""
        values, vectors = descending_eigen(self.matrix)
        rank = np.count_nonzero(values > SINGULAR)
        return values[:rank], vectors[:, :rank]

    @property
    def is_singular(self) -> bool:
        """Whether some column is a linear combination of the others."""
        return len(self.eigen[0]) < len(self.matrix)

    @cached_property
    def inverse(self) -> Floats:
        """The inverse, or the pseudo-inverse of a singular matrix."""
        values, vectors = self.eigen
        return vectors / values @ vectors.T


def sampling_adequacy(correlations: Correlations) -> tuple[float, Floats]:
    """Return the Kaiser-Meyer-Olkin measure, overall and by variable; NaN if singular."""
    inverse, off_diagonal = correlations.inverse, 1 - np.eye(len(correlations.matrix))
    plain = (correlations.matrix**2 * off_diagonal).sum(axis=0)
    partial = (inverse**2 / np.outer(inverse.diagonal(), inverse.diagonal()) * off_diagonal).sum(0)
    both = np.where(plain + partial > 0, plain + partial, np.nan)
    if correlations.is_singular:
        both[:] = np.nan
    return float(plain.sum() / both.sum()), plain / both


def sphericity(correlations: Correlations) -> ChiSquare:
    """Return Bartlett's test that the variables are uncorrelated."""
    if correlations.is_singular:
        return ChiSquare()
    p = len(correlations.matrix)
    statistic = -(correlations.n - 1 - (2 * p + 5) / 6) * np.log(correlations.eigen[0]).sum()
    return ChiSquare.of(statistic, p * (p - 1) / 2)


def parallel_analysis(correlations: Correlations, seed: int) -> tuple[int, Floats]:
    """Return how many eigenvalues beat those of noise, and the noise's 95th percentiles."""
    p, df = len(correlations.matrix), max(round(correlations.n) - 1, 1)
    rank = min(p, df)

    def draw(number: int) -> Floats:
        # Bartlett's factor of a Wishart matrix: the rows themselves are never drawn.
        rng = np.random.default_rng([seed, number])
        factor = np.tril(rng.normal(size=(p, rank)), -1)
        np.fill_diagonal(factor, np.sqrt(rng.chisquare(df - np.arange(rank))))
        factor /= np.linalg.norm(factor, axis=1, keepdims=True)
        return np.asarray(np.linalg.eigvalsh(factor.T @ factor)[::-1], np.float64)

    n_draws = int(np.clip(_PARALLEL_WORK / (p * rank**2), 10, 100))
    observed = correlations.eigen[0]
    noise = np.zeros(max(rank, len(observed)))
    noise[:rank] = np.quantile(run_tasks(draw, range(n_draws), "Parallel analysis"), 0.95, axis=0)
    noise = noise[: len(observed)]
    return int(np.cumprod(observed > noise).sum()), noise
