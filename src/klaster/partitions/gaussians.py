"""Normal distributions as plain arrays, and the probability that a row came from each."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from klaster.arrays import Floats, Ints
from klaster.kernels.threads import run_blocks, single_threaded_blas

_BLOCK_CELLS = 1 << 16
# Expanding a squared distance loses as many digits as the means' own squared distances have.
_MOST_EXPANDED = 1e6


@dataclass(frozen=True)
class Gaussians:
    """The components of a mixture, or the groups of a discriminant rule.

    Attributes
    ----------
    shares
        Each one's chance before the row is seen.
    means
        Components x columns.
    covariances
        A positive definite matrix for each, or one for all, stacked along the first axis. Or,
        where the columns outnumbered the rows, a single row of variances in place of each matrix.
    """

    shares: Floats
    means: Floats
    covariances: Floats

    def take(self, components: Ints) -> "Gaussians":
        """Put the components in the given order. Each must have its own `covariances`."""
        fields = self.shares, self.means, self.covariances
        return Gaussians(*(field[components] for field in fields))

    @property
    def block_rows(self) -> int:
        """How many rows to work on at once."""
        return 256 + _BLOCK_CELLS // int(max(self.means.shape))

    @property
    def has_only_variances(self) -> bool:
        """Whether the `covariances` are diagonal, and given by their diagonals."""
        return bool(self.covariances.shape[1] < self.covariances.shape[2])

    @cached_property
    def whiteners(self) -> Floats:
        """The `triangular_whitening` of each covariance."""
        with single_threaded_blas():
            return np.array([triangular_whitening(each) for each in self.covariances])

    @cached_property
    def log_determinants(self) -> Floats:
        """The logarithm of each covariance's determinant, as a column."""
        if self.has_only_variances:
            return np.asarray(np.log(self.covariances).sum(axis=2))
        diagonals = self.whiteners.diagonal(axis1=1, axis2=2)
        return np.asarray(-2 * np.log(diagonals).sum(axis=1, keepdims=True))

    def posterior(self, values: Floats) -> Floats:
        """Return rows x components: the probability that each row came from each component."""
        return self.evaluate(values)[0]

    def evaluate(self, values: Floats) -> tuple[Floats, Floats]:
        """Return `posterior`, and the logarithm of the mixture's density at each row."""
        n_rows, n_columns = values.shape
        probabilities, log_density = np.empty((n_rows, len(self.shares))), np.empty(n_rows)
        log_determinants = self.log_determinants + n_columns * np.log(2 * np.pi)

        def fill(start: int, stop: int) -> None:
            deviances = self.squared_distances(values[start:stop]) + log_determinants
            probabilities[start:stop].T[:], log_density[start:stop] = self.weigh(deviances)

        with single_threaded_blas():
            run_blocks(fill, n_rows, self.block_rows)
        return probabilities, log_density

    def squared_distances(self, block: Floats) -> Floats:
        """Return components x rows of squared Mahalanobis distances, for a block of rows."""
        if self.has_only_variances:
            parts = zip(self.means, self.covariances, strict=True)
            return np.array([((block - mean) ** 2 / own).sum(axis=1) for mean, own in parts])
        if len(self.covariances) == 1:
            whitener, origin = self.whiteners[0].T, self.means[0]
            if (lengths := _squared_lengths(self._white_means)).max() < _MOST_EXPANDED:
                white = whitener @ (block - origin).T
                squares: Floats = -2 * self._white_means.T @ white
                squares += lengths[:, None]
                squares += _squared_lengths(white)
                return np.maximum(squares, 0, out=squares)
        columns = block.T.copy()  # so that every loop runs along the rows
        whiteners = np.broadcast_to(self.whiteners, (len(self.means), *self.whiteners.shape[1:]))
        pairs = zip(whiteners, self.means, strict=True)
        return np.array([_squared_lengths(w.T @ (columns - mean[:, None])) for w, mean in pairs])

    def weigh(self, deviances: Floats) -> tuple[Floats, Floats]:
        """Apply Bayes' rule to components x rows of -2 log densities.

        Returns the posteriors, in that shape, and the logarithm of the mixture's density.
        """
        chances = deviances * -0.5
        with np.errstate(divide="ignore"):  # a share of 0 rules its component out
            chances += np.log(self.shares)[:, None]
        top = chances.max(axis=0)
        chances -= top
        summed = np.exp(chances, out=chances).sum(axis=0)
        chances /= summed
        return chances, top + np.log(summed)

    @cached_property
    def _white_means(self) -> Floats:
        return np.asarray(self.whiteners[0].T @ (self.means - self.means[0]).T)


def triangular_whitening(covariance: Floats) -> Floats:
    """Return the triangular A that makes ``A.T @ covariance @ A`` the identity."""
    # Factor the correlations, so that columns of very unequal scale lose no digits.
    sd = np.sqrt(covariance.diagonal())
    root = np.linalg.cholesky(covariance / np.outer(sd, sd))
    inverse: Floats = np.linalg.inv(root.T) / sd[:, None]
    return inverse


def _squared_lengths(columns: Floats) -> Floats:
    lengths: Floats = np.einsum("ij,ij->j", columns, columns)
    return lengths
