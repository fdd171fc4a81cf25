"""The rule that gives a row to a group, as plain arrays that a file can hold."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from klaster.arrays import Floats, Ints
from klaster.explain.discriminant.screening import whitening
from klaster.kernels.threads import run_blocks, single_threaded_blas

_BLOCK_CELLS = 1 << 16


@dataclass(frozen=True)
class NormalRule:
    """Bayes' rule for normal groups, which are counted from 0.

    Attributes
    ----------
    means
        Groups x variables.
    covariances
        One positive definite matrix for all groups (a linear rule) or one each (a quadratic one),
        stacked along the first axis.
    priors
        Each group's chance before the row is seen.
    costs
        True group x predicted group: the cost of each decision.
    """

    means: Floats
    covariances: Floats
    priors: Floats
    costs: Floats

    @property
    def is_linear(self) -> bool:
        """Whether all groups share one covariance matrix."""
        return len(self.covariances) == 1

    @cached_property
    def spheres(self) -> Floats:
        """For each covariance, the triangular matrix that turns it into the identity."""
        with single_threaded_blas():
            return np.array([whitening(covariance) for covariance in self.covariances])

    @property
    def log_determinants(self) -> Floats:
        """The logarithm of each covariance's determinant."""
        logs: Floats = -2 * np.log(self.spheres.diagonal(axis1=1, axis2=2)).sum(axis=1)
        return logs

    @cached_property
    def separations(self) -> Floats:
        """The `squared_distances` of the means themselves."""
        return self.squared_distances(self.means)

    def squared_distances(self, values: Floats) -> Floats:
        """Return rows x groups of squared Mahalanobis distances to the means."""
        squares, spheres = np.empty((len(self.means), len(values))), self.spheres
        centres = spheres[0].T @ (self.means - self.means[0]).T

        def fill(start: int, stop: int) -> None:
            # Variables x rows, so that every loop runs along the rows.
            block = values[start:stop].T.copy()
            if self.is_linear:
                block = spheres[0].T @ (block - self.means[0][:, None])
            for group, mean in enumerate(self.means):
                if self.is_linear:
                    offsets = block - centres[:, group, None]
                else:
                    offsets = spheres[group].T @ (block - mean[:, None])
                np.einsum("ij,ij->j", offsets, offsets, out=squares[group, start:stop])

        with single_threaded_blas():
            run_blocks(fill, len(values), max(_BLOCK_CELLS // values.shape[1], 256))
        return squares.T

    def posteriors(self, squares: Floats, log_determinants: Floats | None = None) -> Floats:
        """Return rows x groups of probabilities, given the `squared_distances`."""
        logs = self.log_determinants if log_determinants is None else log_determinants
        with np.errstate(divide="ignore"):  # a prior of 0 rules its group out
            chances: Floats = np.log(self.priors) - (squares + logs) / 2
        chances -= chances.max(axis=1, keepdims=True)
        np.exp(chances, out=chances)
        chances /= chances.sum(axis=1, keepdims=True)
        return chances

    def decide(self, posteriors: Floats) -> Ints:
        """Return each row's group of least expected cost: the likeliest, if costs are equal."""
        groups: Ints = (self.costs.T @ posteriors.T).argmin(axis=0)
        return groups
