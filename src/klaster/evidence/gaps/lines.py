"""Project the rows of two clusters on the line that tells them apart best."""

import numpy as np

from klaster.arrays import Floats, Ints
from klaster.evidence.gaps.cloud import Cloud
from klaster.evidence.gaps.valleys import Line
from klaster.kernels.scatter import scatter

# The pooled covariance leans towards a round one by at least these multiples of itself. Thin axes
# may be curved functions of the others, and magnified they could bend any cut into a gap.
_LEAST_LEAN = 0.05
_LEAN_IF_CURVED = 10.0
_TUBE_SHARE = 0.9
_LEAST_CONTINUOUS_SHARE = 0.75


class Lines:
    """A partition of the cloud, on axes along which its clusters are about round."""

    def __init__(self, cloud: Cloud, codes: Ints, n_clusters: int) -> None:
        sums = scatter(cloud.values, codes, n_clusters, cloud.weights)
        n_axes = cloud.values.shape[1]
        mean_square = max(np.trace(sums.within), 1e-12 * np.trace(sums.total)) / n_axes
        lean = _LEAN_IF_CURVED if cloud.is_curved else max(n_axes / sums.weight.sum(), _LEAST_LEAN)
        prior = lean * mean_square
        rounding = np.linalg.inv(np.linalg.cholesky(sums.within + prior * np.eye(n_axes))).T
        # All the lines lie in the span of the centres.
        centres = sums.mean @ rounding
        span = np.linalg.qr((centres[1:] - centres[0]).T)[0]
        to_span = rounding @ span
        self.centres, self.points = centres @ span, cloud.values @ to_span
        self.weights, self.sizes = cloud.weights, sums.weight
        self.lengths = _squares(self.points)
        # A row in no cluster may fill a valley, so it joins the nearest, but moves no centre.
        self.pull = np.where(codes >= 0, cloud.weights, 0.0)
        owners = np.where(codes >= 0, codes, _excess(cloud.values, sums.mean).argmin(axis=1))
        self.members = [np.flatnonzero(owners == cluster) for cluster in range(n_clusters)]
        self.residuals = _squares(cloud.values @ rounding - centres[owners])
        self.has_shuffles = len(cloud.shuffled) > 0
        if self.has_shuffles:
            remains = scatter(cloud.without_discrete, codes, n_clusters, cloud.weights).mean
            self.continuous_centres = remains @ to_span
            self.shuffled = cloud.shuffled @ to_span
            # A row belongs to every centre that ties for nearest.
            tolerance = 1e-9 * np.trace(sums.total) / sums.weight.sum()
            self.shuffled_cells = tolerance >= _excess(cloud.shuffled, sums.mean).T

    def between(self, first: int, second: int, with_others: bool = True) -> Line | None:
        """Return the line from one cluster to another, or None if they lie on top of each other."""
        start, direction = self.centres[first], self.centres[second] - self.centres[first]
        length = float(np.linalg.norm(direction))
        if not length**2 * self.sizes.sum() > 1e-6:  # in squared standard deviations
            return None
        along = (self.points - start) @ direction / length
        low = self._left_out(first, along, length)
        high = -self._left_out(second, length - along, length)
        origin, unit = _median(low), _median(high) - _median(low)
        if not unit > 0:
            return None
        own = np.concatenate([self.members[first], self.members[second]])
        aside = self.lengths - 2 * (self.points @ start) + start @ start - along**2
        radius = np.partition(aside[own], rank := int(_TUBE_SHARE * len(own)))[rank]
        is_other = (aside <= radius + 1e-9 * length**2) & with_others
        is_other[own] = False
        shuffled = None
        if self._rests_on_discrete(first, second, direction):
            mixed = self.shuffled[self.shuffled_cells[first] | self.shuffled_cells[second]]
            shuffled = ((mixed - start) @ direction / length - length / 2 - origin) / unit
        return Line(
            (np.concatenate([low, high]) - origin) / unit,
            self.weights[own],
            np.arange(len(own)) >= len(low),
            (along[is_other] - length / 2 - origin) / unit,
            self.weights[is_other],
            shuffled,
        )

    def are_neighbours(self, first: int, second: int) -> bool:
        """Say whether no third centre is nearer to the two's midpoint than they are.

        Such pairs (Gabriel's graph) connect all the clusters, so no others need to.
        """
        ends = self.centres[[first, second]]
        squares = _squares(self.centres - ends.mean(axis=0))
        return bool(squares.min() >= squares[first] * (1 - 1e-6))

    def _left_out(self, cluster: int, along: Floats, length: float) -> Floats:
        """Place each row from the midpoint, on the line that the other rows alone would give.

        Every row pulls its centre and the covariance towards itself. With many columns that alone
        would open a gap. Sherman and Morrison's formula takes the pull out.
        """
        rows = self.members[cluster]
        pull, square, toward = self.pull[rows], self.residuals[rows], along[rows] * length
        shift = pull / np.maximum(self.sizes[cluster] - pull, 1e-12)
        share = pull * (1 + shift)
        gain = share / np.maximum(1 - share * square, 1e-12)
        # With r the row's residual and d the line: the new line is d + shift r, and the row lies
        # at (1 + shift / 2) r - d / 2 from the new midpoint.
        line_on_row = toward + shift * square
        line_on_line = length**2 + shift * toward
        place_on_row = (1 + shift / 2) * square - toward / 2
        product = (1 + shift / 2) * line_on_row - line_on_line / 2
        norm = line_on_line + shift * line_on_row + gain * line_on_row**2
        places: Floats = (product + gain * place_on_row * line_on_row) / np.sqrt(norm.clip(1e-300))
        return places

    def _rests_on_discrete(self, first: int, second: int, direction: Floats) -> bool:
        if not self.has_shuffles:
            return False
        remaining = self.continuous_centres[second] - self.continuous_centres[first]
        return bool(remaining @ direction < _LEAST_CONTINUOUS_SHARE * (direction @ direction))


def _excess(values: Floats, centres: Floats) -> Floats:
    """Return rows x centres: the squared distance, less that to the row's nearest centre."""
    squares: Floats = _squares(centres) - 2 * (values @ centres.T)
    squares -= squares.min(axis=1, keepdims=True)
    return squares


def _squares(vectors: Floats) -> Floats:
    squares: Floats = np.einsum("ij,ij->i", vectors, vectors)
    return squares


def _median(values: Floats) -> float:
    lower, upper = (len(values) - 1) // 2, len(values) // 2
    return float(np.partition(values, [lower, upper])[[lower, upper]].sum() / 2)
