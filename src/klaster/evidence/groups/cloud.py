"""The rows among which gaps are sought, each linked to its nearest ones."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from klaster.arrays import Floats, Ints
from klaster.evidence.groups import thresholds
from klaster.evidence.groups.steps import without_steps
from klaster.evidence.original import principal_axes
from klaster.evidence.sampling import without_copies
from klaster.kernels.evidence.depths import extend_depths
from klaster.kernels.order import value_order
from klaster.kernels.threads import run_blocks
from klaster.tables.weights import CaseWeights

_BLOCK_CELLS = 1 << 17


@dataclass(frozen=True, eq=False)
class Cloud:
    """A sample of rows, ready for the gap test. Make one with `make_cloud`.

    Attributes
    ----------
    columns
        The rows' values, without steps.
    points
        The same rows on their leading principal axes.
    weights
        Sampling weights, scaled to add up to Kish's effective number of rows.
    neighbours, distances
        Rows x links: each row's nearest rows, nearest first, and how far they are.
    """

    columns: Floats
    points: Floats
    weights: Floats
    neighbours: Ints
    distances: Floats = field(repr=False)

    def __len__(self) -> int:
        return len(self.points)

    def extend_depths(self, sides: Ints, depths: Floats) -> None:
        """Carry the finite `depths` along the links that stay on one of the `sides`."""
        extend_depths(*self._links, sides, depths)

    def peaks(self) -> Ints:
        """Return for each row the density peak that it reaches by climbing from link to link."""
        sparsity = self.distances.mean(axis=1)
        sparsity = sparsity + sparsity[self.neighbours].mean(axis=1)
        is_denser, rows = sparsity[self.neighbours] < sparsity[:, None], np.arange(len(self))
        above = np.where(is_denser.any(axis=1), self.neighbours[rows, is_denser.argmax(1)], rows)
        while (above != above[above]).any():
            above = above[above]
        return above

    @cached_property
    def _links(self) -> tuple[Ints, Ints, Floats]:
        """The links in both directions, row by row: where each row's start, their ends, lengths."""
        rows, others = (
            np.arange(len(self)).repeat(self.neighbours.shape[1]),
            self.neighbours.ravel(),
        )
        origins = np.append(rows, others)
        order = np.argsort(origins, kind="stable")
        starts = np.searchsorted(origins[order], np.arange(len(self) + 1))
        return starts, np.append(others, rows)[order], np.tile(self.distances.ravel(), 2)[order]


def sampled_cases(
    values: Floats | None, cases: CaseWeights, seed: int, columns: Ints | None = None
) -> tuple[Ints, Floats]:
    """Return the rows of up to `SAMPLE_ROWS` cases in random order, and their sampling weights.

    The rows' `values`, with the `columns` in the order given, fix the draw. A row with a frequency
    comes as often as its cases are drawn. Records that agree on several measures too exactly for
    chance are one case, and come once.
    """
    sampling = cases.sampling_weights
    order = np.arange(len(sampling)) if values is None else value_order(values, sampling, columns)
    ends = np.cumsum(cases.frequencies[order]).astype(np.int64)
    size = min(int(ends[-1]), thresholds.SAMPLE_ROWS)
    drawn = np.random.default_rng(seed).choice(ends[-1], size, replace=False)
    rows = order[np.searchsorted(ends, drawn, "right")]
    kept, weights = np.arange(size), sampling[rows]
    if values is not None:
        kept, weights = without_copies(values[rows], kept, weights)
    return rows[kept], weights[kept] / weights[kept].mean()


def make_cloud(values: Floats, weights: Floats, seed: int = 0) -> Cloud:
    """Link two or more rows, which have no missing values and positive sampling `weights`."""
    columns = without_steps(values, seed)
    weights = weights / weights.mean()
    centre, _, axes = principal_axes(columns, weights)
    points = (columns - centre) @ axes[:, : thresholds.MOST_AXES]
    neighbours = nearest_rows(points, points, min(thresholds.LINKS + 1, len(points)))[:, 1:]
    distances = np.linalg.norm(points[neighbours] - points[:, None], axis=2)
    return Cloud(columns, points, weights / np.mean(weights**2), neighbours, distances)


def nearest_rows(points: Floats, among: Floats, count: int) -> Ints:
    """Return, for each of the `points`, its `count` nearest rows `among` others, nearest first."""
    squares, doubled = np.square(among).sum(axis=1), np.ascontiguousarray(-2 * among.T)

    def nearest(start: int, stop: int) -> Ints:
        excess = points[start:stop] @ doubled
        excess += squares
        if count == 1:
            return np.asarray(excess.argmin(axis=1)[:, None])
        near = excess.argpartition(count - 1)[:, :count]
        return np.take_along_axis(near, np.take_along_axis(excess, near, 1).argsort(1), 1)

    return np.vstack(run_blocks(nearest, len(points), _BLOCK_CELLS // len(among) + 1))
