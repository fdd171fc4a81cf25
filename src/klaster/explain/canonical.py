"""Canonical directions: the axes along which groups differ most, the roots of Bv = λWv."""

from dataclasses import dataclass

import numpy as np

from klaster.arrays import Floats
from klaster.explain.axes import NEGLIGIBLE, LinearMap, axis_signs, correlations_with_axes
from klaster.explain.screening import Screening
from klaster.kernels.scatter import Scatter
from klaster.kernels.threads import single_threaded_blas
from klaster.partitions.gaussians import triangular_whitening


@dataclass(frozen=True)
class Canonical:
    """The canonical directions, whose scores have a pooled within-group variance of 1.

    Along a direction that separates the groups perfectly the eigenvalue is infinite, and it is
    the total variance that is 1.
    """

    eigenvalues: Floats
    linear: LinearMap

    @property
    def shares(self) -> Floats:
        """Each direction's share of the summed eigenvalues."""
        is_perfect = np.isinf(self.eigenvalues)
        sizes = is_perfect * 1.0 if is_perfect.any() else self.eigenvalues
        shares: Floats = sizes / max(sizes.sum(), NEGLIGIBLE)
        return shares


def canonical_directions(sums: Scatter, screening: Screening) -> Canonical:
    """Solve for the directions. A variable that is not kept gets coefficients of 0."""
    kept = screening.kept
    n_groups, n_rows = np.count_nonzero(sums.weight), sums.weight.sum()
    count = min(int(n_groups) - 1, len(kept))
    offsets = (sums.mean - sums.centre) * np.sqrt(sums.weight)[:, None]
    directions = np.zeros((len(sums.within), count))
    with single_threaded_blas():
        sphere = triangular_whitening(screening.within)
        _, roots, axes = np.linalg.svd(offsets[:, kept] @ sphere, full_matrices=False)
        directions[kept] = sphere @ axes[:count].T
        # The ridge makes up whatever the true within-group squares lack of 1.
        is_perfect = (directions * (sums.within @ directions)).sum(axis=0) < 0.5
        between = roots[:count] ** 2
        is_perfect &= between > 1
        squares = np.where(is_perfect, between, 1)
        directions *= np.sqrt(np.where(is_perfect, n_rows - 1, max(n_rows - n_groups, 1)) / squares)
        directions *= axis_signs(correlations_with_axes(sums.total, directions))
    return Canonical(np.where(is_perfect, np.inf, between), LinearMap(sums.centre, directions))
