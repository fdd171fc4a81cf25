"""Maps that move their points until a stress is least: Sammon's, and Kruskal's non-metric one."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from klaster import progress
from klaster.arrays import Floats
from klaster.explain.axes import axis_signs, descending_eigen
from klaster.kernels.pairs import Places, pair_lengths, pair_stress
from klaster.kernels.threads import run_blocks, single_threaded_blas

_MOST_STEPS = 300
_LEAST_GAIN = 1e-6
_BLOCK_PAIRS = 1 << 17

Stress = Callable[[Floats], tuple[float, Floats]]


@dataclass(frozen=True)
class Pairs:
    """Pairs of rows, with their true distances and their weights."""

    first: Places
    second: Places
    distances: Floats
    weights: Floats

    @classmethod
    def of(cls, condensed: Floats, case_weights: Floats) -> "Pairs":
        """List the pairs of distinct rows. Equal rows start together, and so stay together."""
        first, second = (side.astype(np.int32) for side in np.triu_indices(len(case_weights), 1))
        pairs = cls(first, second, condensed, case_weights[first] * case_weights[second])
        return pairs if condensed.all() else pairs.take(condensed > 0)

    def take(self, places: np.ndarray | slice) -> "Pairs":
        """Keep or reorder the pairs."""
        return Pairs(*(field[places] for field in vars(self).values()))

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


def metric_stress(points: Floats, pairs: Pairs) -> float:
    """Return the root of the squared errors in the distances over the squared distances."""
    errors = pairs.lengths(points) - pairs.distances
    squares = (pairs.weights * errors**2).sum(), (pairs.weights * pairs.distances**2).sum()
    return float(np.sqrt(squares[0] / squares[1])) if squares[1] else 0.0


def sammon(start: Floats, pairs: Pairs, case_weights: Floats) -> tuple[Floats, float]:
    """Return the points and Sammon's stress, which weighs each error by 1 / its distance."""
    total = float((pairs.weights * pairs.distances).sum())
    pairs = Pairs(
        pairs.first, pairs.second, pairs.distances, pairs.weights / pairs.distances / total
    )
    points, stress = _descend(
        lambda points: pairs.misfit(points, pairs.lengths(points), pairs.distances), start, pairs
    )
    return _upright(points, case_weights), stress


def nonmetric(start: Floats, pairs: Pairs, case_weights: Floats) -> tuple[Floats, float]:
    """Return the points and Kruskal's stress-1, in which only the distances' order counts.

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
        points, squared = _descend(stress, start, pairs, 1 / size)
        lengths = pairs.lengths(points)
        points *= (pairs.weights * lengths) @ pairs.distances / (pairs.weights @ lengths**2)
    return _upright(points, case_weights), float(np.sqrt(squared))


def _descend(
    stress: Stress, start: Floats, pairs: Pairs, factor: float = 1.0
) -> tuple[Floats, float]:
    from scipy.optimize import minimize

    with single_threaded_blas():
        first_stress = stress(start)[0]
        if first_stress < 1e-14:
            return start, first_stress
        # Each point moves in units of its own stiffness, or close pairs would slow all the rest.
        held = sum(np.bincount(s, pairs.weights, len(start)) for s in (pairs.first, pairs.second))
        units = np.sqrt(first_stress / (factor * np.asarray(held)))[:, None]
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


def _upright(points: Floats, weights: Floats) -> Floats:
    """Centre the points and turn them to their principal axes, which changes no distance."""
    centred = points - np.average(points, axis=0, weights=weights)
    turned: Floats = centred @ descending_eigen((centred.T * weights) @ centred)[1]
    return turned * axis_signs(turned)
