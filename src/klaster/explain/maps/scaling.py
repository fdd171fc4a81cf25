"""Maps from distances: classical, non-metric and Sammon's scaling."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from klaster import progress
from klaster.arrays import Flags, Floats, Ints
from klaster.errors import KlasterError
from klaster.explain.axes import axis_names, axis_signs, descending_eigen
from klaster.explain.maps.classical import LANDMARKS, choose_landmarks, principal_coordinates
from klaster.explain.maps.linear import principal_map
from klaster.explain.maps.projection import Projection
from klaster.kernels.pairs import Places, pair_lengths, pair_stress
from klaster.kernels.scatter import scatter
from klaster.kernels.threads import run_blocks, single_threaded_blas
from klaster.metrics.space import Space
from klaster.tables.inputs import Matrix

_MOST_ITERATED_ROWS = 5_000  # 12 million pairs, which are all held in memory
_MOST_STEPS = 300
_LEAST_GAIN = 1e-6  # of the first stress: a smaller step moves no point visibly
_BLOCK_PAIRS = 1 << 17
Stress = Callable[[Floats], tuple[float, Floats]]


def classical_map(space: Space, weights: Floats, n_axes: int, seed: int) -> Projection:
    """Place the rows on their principal coordinates. The stress is that of the landmarks."""
    landmarks = choose_landmarks(weights, LANDMARKS, seed)
    is_sampled = len(landmarks) < np.count_nonzero(weights)
    if space.coordinates is None:
        found = principal_coordinates(space, n_axes, weights=weights, seed=seed)
        points, eigenvalues, shares = found.values, found.eigenvalues, found.shares
    else:  # these are the principal components, which need no distances
        matrix = Matrix(space.coordinates, space.rows, pd.RangeIndex(space.coordinates.shape[1]))
        components = principal_map(scatter(matrix.values, weights=weights), matrix, n_axes)
        variances, shares = components.axes.to_numpy().T
        points, eigenvalues = components.coordinates.to_numpy(), variances * (weights.sum() - 1)
    names = axis_names("dimension", len(eigenvalues))
    pairs = RowPairs.of(space.take(landmarks).condensed(), weights[landmarks])
    return Projection(
        "mds",
        pd.DataFrame(points, space.rows, names[: points.shape[1]]),
        pd.DataFrame({"eigenvalue": eigenvalues, "share": shares}, names),
        stress=metric_stress(points.take(landmarks, axis=0), pairs),
        sampled_rows=len(landmarks) if is_sampled and space.coordinates is None else None,
    )


def iterated_map(space: Space, method: str, weights: Floats, n_axes: int, seed: int) -> Projection:
    """Start from the principal coordinates, and lessen the method's stress.

    A row of no weight gets no coordinates.
    """
    rows = np.flatnonzero(weights)
    if len(rows) > _MOST_ITERATED_ROWS:
        raise KlasterError(
            f"The method {method} works on every pair of rows, and takes at most "
            f"{_MOST_ITERATED_ROWS:,} rows, not {len(rows):,}. Use mds or pca, which take any "
            "number, or map a sample."
        )
    used, counts = space.take(rows), weights[rows]
    points = principal_coordinates(used, n_axes, weights=counts, seed=seed).values
    fit = sammon if method == "sammon" else nonmetric
    coordinates = np.full((space.n_rows, points.shape[1]), np.nan)
    coordinates[rows], stress = fit(points, RowPairs.of(used.condensed(), counts), counts)
    names = axis_names("dimension", points.shape[1])
    axes = pd.DataFrame(np.nan, names, ["eigenvalue", "share"])
    return Projection(method, pd.DataFrame(coordinates, space.rows, names), axes, stress=stress)


@dataclass(frozen=True)
class RowPairs:
    """Pairs of rows, with their true distances and their weights."""

    first: Places
    second: Places
    distances: Floats
    weights: Floats

    @classmethod
    def of(cls, condensed: Floats, case_weights: Floats) -> "RowPairs":
        """List the pairs of distinct rows. Equal rows start together, and so stay together."""
        first, second = (side.astype(np.int32) for side in np.triu_indices(len(case_weights), 1))
        pairs = cls(first, second, condensed, case_weights[first] * case_weights[second])
        return pairs if condensed.all() else pairs.take(condensed > 0)

    def take(self, places: Ints | Flags | slice) -> "RowPairs":
        """Keep or reorder the pairs."""
        return RowPairs(*(field[places] for field in vars(self).values()))

    def lengths(self, points: Floats) -> Floats:
        """Return each pair's distance on the map."""
        lengths = np.empty(len(self.first))
        run_blocks(
            lambda a, b: pair_lengths(points, self.first[a:b], self.second[a:b], lengths[a:b]),
            len(lengths),
            _BLOCK_PAIRS,
        )
        return lengths

    def misfit(self, points: Floats, lengths: Floats, targets: Floats) -> tuple[float, Floats]:
        """Return the weighted sum of (length - target)², and its gradient."""

        def add_up(start: int, stop: int) -> tuple[float, Floats]:
            gradient = np.zeros_like(points)
            some, block = self.take(slice(start, stop)), slice(start, stop)
            ends, drawn, wanted = (some.first, some.second), lengths[block], targets[block]
            return pair_stress(points, *ends, some.weights, drawn, wanted, gradient), gradient

        sums, gradients = zip(*run_blocks(add_up, len(lengths), _BLOCK_PAIRS), strict=True)
        return sum(sums), np.sum(gradients, axis=0)


def metric_stress(points: Floats, pairs: RowPairs) -> float:
    """Return the root of the squared errors in the distances over the squared distances."""
    errors = pairs.lengths(points) - pairs.distances
    squares = (pairs.weights * errors**2).sum(), (pairs.weights * pairs.distances**2).sum()
    return float(np.sqrt(squares[0] / squares[1])) if squares[1] else 0.0


def sammon(start: Floats, pairs: RowPairs, case_weights: Floats) -> tuple[Floats, float]:
    """Return the points and Sammon's (1969) stress, which weighs each error by 1 / its distance."""
    total = float((pairs.weights * pairs.distances).sum())
    pairs = replace(pairs, weights=pairs.weights / pairs.distances / total)
    points, stress = _minimise(
        lambda points: pairs.misfit(points, pairs.lengths(points), pairs.distances), start, pairs
    )
    return _on_principal_axes(points, case_weights), stress


def nonmetric(start: Floats, pairs: RowPairs, case_weights: Floats) -> tuple[Floats, float]:
    """Return the points and Kruskal's (1964) stress-1, in which only the distances' order counts.

    Equal distances stay equal, so the order of the rows plays no part.
    """
    from scipy.optimize import isotonic_regression

    pairs = pairs.take(np.argsort(pairs.distances))
    ties = np.flatnonzero(np.diff(pairs.distances, prepend=0))
    tie_weights = np.add.reduceat(pairs.weights, ties)
    tie_sizes = np.diff(ties, append=len(pairs.weights))
    has_ties = len(ties) < len(pairs.weights)

    def stress(points: Floats) -> tuple[float, Floats]:
        lengths = pairs.lengths(points)
        weighted = pairs.weights * lengths
        means = np.add.reduceat(weighted, ties) / tie_weights if has_ties else lengths
        targets = isotonic_regression(means, weights=tie_weights).x
        targets = np.repeat(targets, tie_sizes) if has_ties else targets
        size, kept = weighted @ lengths, weighted @ targets
        # With the targets so enlarged, the misfit's gradient is a multiple of the ratio's.
        targets *= size / kept
        gradient = pairs.misfit(points, lengths, targets)[1]
        return max(1 - kept / size, 0), gradient * (kept / size**2)

    with single_threaded_blas():
        size = float(pairs.weights @ pairs.lengths(start) ** 2)
        points, squared = _minimise(stress, start, pairs, 1 / size)
        lengths = pairs.lengths(points)
        points *= (pairs.weights * lengths) @ pairs.distances / (pairs.weights @ lengths**2)
    return _on_principal_axes(points, case_weights), float(np.sqrt(squared))


def _minimise(
    stress: Stress, start: Floats, pairs: RowPairs, weight_scale: float = 1.0
) -> tuple[Floats, float]:
    """Move the points from `start` by L-BFGS. Return them with the least stress found.

    `weight_scale` times a pair's weight is what its squared error counts for in the stress.
    """
    from scipy.optimize import minimize

    with single_threaded_blas():
        first_stress = stress(start)[0]
        if first_stress < 1e-14:
            return start, first_stress
        # Each point moves in units of its own stiffness, or close pairs would slow all the rest.
        ends = pairs.first, pairs.second
        stiffness = np.sum([np.bincount(end, pairs.weights, len(start)) for end in ends], axis=0)
        units = np.sqrt(first_stress / (weight_scale * stiffness))[:, None]
        steps = iter(range(1, _MOST_STEPS + 2))

        def relative(moves: Floats) -> tuple[float, Floats]:
            value, gradient = stress(start + moves.reshape(start.shape) * units)
            return value / first_stress, (gradient * units).ravel() / first_stress

        fit = minimize(
            relative,
            np.zeros(start.size),
            jac=True,
            method="L-BFGS-B",
            callback=lambda _: progress.report("Fitting the map", next(steps) / _MOST_STEPS),
            options={"maxiter": _MOST_STEPS, "ftol": _LEAST_GAIN, "gtol": 0},
        )
    progress.report("Fitting the map", 1)
    return start + fit.x.reshape(start.shape) * units, float(fit.fun * first_stress)


def _on_principal_axes(points: Floats, weights: Floats) -> Floats:
    """Centre the points and turn them to their principal axes, which changes no distance."""
    centred = points - np.average(points, axis=0, weights=weights)
    turned: Floats = centred @ descending_eigen((centred.T * weights) @ centred)[1]
    return turned * axis_signs(turned)
