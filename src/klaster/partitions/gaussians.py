"""A fitted Gaussian mixture as plain arrays, and the membership probabilities that it gives."""

from dataclasses import dataclass

import numpy as np

from klaster.arrays import Floats, Ints
from klaster.kernels.threads import run_blocks, single_threaded_blas

_BLOCK_CELLS = 1 << 16


@dataclass(frozen=True)
class Gaussians:
    """The components' `shares`, `means` (k x columns) and `covariances` (k x columns x columns)."""

    shares: Floats
    means: Floats
    covariances: Floats

    def take(self, components: Ints) -> "Gaussians":
        """Put the components in the given order."""
        return Gaussians(*(field[components] for field in vars(self).values()))

    def posterior(self, values: Floats) -> Floats:
        """Return rows x components: the probability that each row came from each component."""
        return self.evaluate(values)[0]

    def evaluate(self, values: Floats) -> tuple[Floats, Floats]:
        """Return `posterior`, and the logarithm of the mixture's density at each row."""
        n_rows, n_columns = values.shape
        probabilities, log_density = np.empty((n_rows, len(self.shares))), np.empty(n_rows)

        def fill(start: int, stop: int) -> None:
            joint = np.empty((len(self.shares), stop - start))
            for component, mean in enumerate(self.means):
                white = (values[start:stop] - mean) @ whiteners[component]
                joint[component] = heights[component] - np.einsum("ij,ij->i", white, white) / 2
            top = joint.max(axis=0)
            joint = np.exp(joint - top)
            summed = joint.sum(axis=0)
            probabilities[start:stop] = (joint / summed).T
            log_density[start:stop] = top + np.log(summed)

        with single_threaded_blas(), np.errstate(divide="ignore"):  # a share may be 0
            # Factor the correlations, so that columns of very unequal scale lose no digits.
            sds = np.sqrt(np.diagonal(self.covariances, axis1=1, axis2=2))
            roots = np.linalg.cholesky(self.covariances / sds[:, :, None] / sds[:, None, :])
            whiteners = np.linalg.inv(roots).swapaxes(1, 2) / sds[:, :, None]
            volumes = np.log(np.diagonal(roots, axis1=1, axis2=2) * sds).sum(axis=1)
            heights = np.log(self.shares) - volumes - n_columns * np.log(2 * np.pi) / 2
            run_blocks(fill, n_rows, 256 + _BLOCK_CELLS // n_columns)
        return probabilities, log_density
