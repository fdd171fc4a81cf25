"""One run of scikit-learn's EM on standardised rows, and whether its components collapsed."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from klaster.arrays import Floats, Ints
from klaster.kernels.moments import moments
from klaster.partitions.gaussians import Gaussians

COVARIANCES = ("spherical", "diag", "tied", "full")

_RIDGE = 1e-9  # keeps a covariance invertible; a variance near it has collapsed
_TOLERANCE = 1e-5  # of the mean log-likelihood
_MOST_ITERATIONS = 5000
# A component of few rows for its columns, and this much thinner than usual, fits an accident.
_FEW_ROWS_A_COLUMN = 5
_THIN = 1e-3


@dataclass(frozen=True)
class Cloud:
    """Standardised `rows` without constant columns, which stand for `size` cases."""

    rows: Floats
    size: float

    @cached_property
    def floors(self) -> Floats:
        """Each column's least honest variance, given the step between its values.

        Below step² / 2π, one value is given more than a probability of 1 spread over its step.
        That is how a spike on a rating buys likelihood.
        """
        gaps = np.diff(np.sort(self.rows, axis=0), axis=0)
        steps = np.where(gaps > 1e-9, gaps, np.inf).min(axis=0)
        floors: Floats = np.minimum(steps**2 / (2 * np.pi), 0.9)  # one component always fits
        return floors

    @cached_property
    def axes(self) -> Floats:
        """Columns x directions in which the rows vary. Collinear columns are not a collapse."""
        variances, axes = np.linalg.eigh(self.rows.T @ self.rows / len(self.rows))
        return axes[:, variances > 1e3 * _RIDGE]


class Fit:
    """A mixture of one covariance `form`, fitted to `rows` from a partition of them.

    With `widened`, each column's floor is added to every variance, so that none can collapse.
    """

    def __init__(self, cloud: Cloud, rows: Floats, labels: Ints, form: str, widened: bool) -> None:
        from sklearn.mixture import GaussianMixture

        self.cloud, self.form, self.widened, self.k = cloud, form, widened, int(labels.max()) + 1
        # scikit-learn adds one number to all variances, so the columns are scaled to suit it.
        ridges = np.maximum(cloud.floors, _THIN) if widened else np.full(rows.shape[1], _RIDGE)
        self._units = (
            np.ones(len(ridges)) if form == "spherical" else np.sqrt(ridges / ridges.max())
        )
        groups = moments(rows / self._units, labels, self.k)
        inverse = 1 / (groups.squares.sum(axis=0) / len(rows) + max(ridges.max(), 1e-6))
        precisions = {
            "spherical": np.full(self.k, 1 / np.mean(1 / inverse)),
            "diag": np.tile(inverse, (self.k, 1)),
            "tied": np.diag(inverse),
            "full": np.tile(np.diag(inverse), (self.k, 1, 1)),
        }
        self._model = GaussianMixture(
            self.k,
            covariance_type=form,
            tol=_TOLERANCE,
            reg_covar=ridges.max(),
            max_iter=_MOST_ITERATIONS,
            weights_init=groups.weight[:, 0] / len(rows),
            means_init=groups.mean,
            precisions_init=precisions[form],
            random_state=0,
            warm_start=True,
        )
        self.improve(rows)

    @property
    def n_parameters(self) -> int:
        """The number of free parameters."""
        k, p = self.k, len(self._units)
        matrix = p * (p + 1) // 2
        spreads = {"spherical": k, "diag": k * p, "tied": matrix, "full": k * matrix}
        return k - 1 + k * p + spreads[self.form]

    def improve(self, rows: Floats) -> None:
        """Run EM on `rows` from where it stands, and judge the result."""
        try:
            labels = self._model.fit_predict(rows / self._units)
        except ValueError:  # a covariance became singular
            self.collapsed, self.has_idle, self.score = True, True, np.nan
            return
        self.score = float(self._model.lower_bound_ - np.log(self._units).sum())
        self.gaussians = Gaussians(
            self._model.weights_,
            self._model.means_ * self._units,
            self._full_covariances() * np.outer(self._units, self._units),
        )
        self.has_idle = len(np.unique(labels)) < self.k
        self.collapsed = self._lacks_rows() or self._has_collapsed()

    def _full_covariances(self) -> Any:
        given, identity = self._model.covariances_, np.eye(len(self._units))
        if self.form in ("spherical", "diag"):
            return given.reshape(self.k, 1, -1) * identity
        return np.broadcast_to(given, (self.k, *identity.shape))

    def _lacks_rows(self) -> bool:
        """Say whether a covariance rests on too few cases to be estimated at all."""
        n_columns, least = len(self._units), self.gaussians.shares.min() * self.cloud.size
        if self.form == "tied":
            return not self.widened and self.cloud.size - self.k < n_columns
        return bool(least < max(n_columns if self.form == "full" else 0, 2) + 0.5)

    def _has_collapsed(self) -> bool:
        if self.widened:
            return False
        shares, covariances, axes = (
            self.gaussians.shares,
            self.gaussians.covariances,
            self.cloud.axes,
        )
        if (np.diagonal(covariances, axis1=1, axis2=2) < self.cloud.floors).any():
            return True
        spanned = axes.T @ covariances @ axes
        if np.linalg.eigvalsh(spanned).min() < 2 * _RIDGE:
            return True
        whitener = np.linalg.inv(np.linalg.cholesky(np.tensordot(shares, spanned, 1)))
        is_thin = np.linalg.eigvalsh(whitener @ spanned @ whitener.T)[:, 0] < _THIN
        is_few = shares * self.cloud.size < _FEW_ROWS_A_COLUMN * (len(axes) + 1)
        return bool((is_thin & is_few).any())
