"""A few labelled points whose nearest one gives rows their clusters back, whatever made them.

A tree's clusters are not the rows nearest to their centres. So each cluster starts with its centre
as its one prototype, and rounds of two steps follow. The prototypes are nudged towards rows that
they only just hold or lose, and away from their rivals' rows (learning vector quantisation); and
where rows are still lost, their centre becomes a new prototype.

A large table is first divided into cells of rows nearest to a centre, each with its own
prototypes, which keeps both fitting and assigning about linear in the rows.
"""

from dataclasses import dataclass

import numpy as np

from klaster.arrays import Flags, Floats, Ints
from klaster.kernels.order import sort_rows
from klaster.kernels.prototypes import Contest, hold_contest, sum_nudges
from klaster.kernels.threads import run_tasks
from klaster.partitions.ruler import Points, Ruler

EXACT_ROWS = 10_000

_CELL_ROWS = 1200
_SAMPLE_PER_CELL = 64
_LOST_SHARE = 0.008
_LOST_SHARE_OF_CLUSTER = 0.05
_MOST_ROUNDS = 24
_NUDGES = 4
_GROWTH = 0.7
_STEP_BACK = 0.25
_TIE = 1 - 1e-9  # a smaller lead could be lost to rounding


@dataclass(frozen=True)
class Prototypes:
    """A row gets the label of the nearest of the `points` in the cell with the nearest centre.

    Attributes
    ----------
    cells
        The cells' centres.
    sizes
        How many of the points, in their order, belong to each cell.
    points, labels
        The prototypes, and the label that each gives.
    """

    cells: Points
    sizes: Ints
    points: Points
    labels: Ints

    def __post_init__(self) -> None:
        fits = self.points.ndim == 2 and self.cells.shape == (len(self.sizes), self.points.shape[1])
        if not (fits and self.labels.shape == (len(self.points),) == (self.sizes.sum(),)):
            raise ValueError("the prototypes, their labels and their cells differ in number")
        if self.sizes.min() < 1:
            raise ValueError("a cell has no prototype")

    def predict(self, rows: Floats, ruler: Ruler | None = None) -> Ints:
        """Return each row's label, or -1 if it cannot be measured. By default, as Euclid would."""
        measure = ruler or Ruler.euclidean(rows.shape[1])
        ends, labels = np.cumsum(self.sizes), np.full(len(rows), -1)
        members = _members(rows, self.cells, measure)

        def label(cell: int) -> None:
            own = slice(ends[cell] - self.sizes[cell], ends[cell])
            nearest = measure.nearest(rows[members[cell]], self.points[own])
            labels[members[cell]] = np.append(self.labels[own], -1)[nearest]

        run_tasks(label, [cell for cell in range(len(ends)) if len(members[cell])])
        return labels


def fit_prototypes(rows: Floats, labels: Ints, ruler: Ruler | None = None) -> Prototypes:
    """Find prototypes that give `rows` their `labels`, whatever the rows' order.

    Up to `EXACT_ROWS` rows all get their label back, and at least 99% of more do, unless equal
    rows have different labels. The label -1 is learnt as any other.
    """
    measure = ruler or Ruler.euclidean(rows.shape[1])
    is_exact = len(rows) <= EXACT_ROWS
    order, is_new = sort_rows(rows, labels.astype(np.float64))
    starts = np.flatnonzero(is_new)
    counts = np.diff(starts, append=len(rows))
    distinct = order[starts + counts // 2]  # the middle copy has the majority's label, if any has
    rows, labels = rows[distinct].astype(np.float64, copy=False), labels[distinct]
    mass = counts.astype(np.float64)
    cells = _cell_centres(rows, measure)
    members = _members(rows, cells, measure)
    filled = [cell for cell in range(len(cells)) if len(members[cell])]

    def fit(cell: int) -> _Cell:
        own = members[cell]
        return _Cell(rows[own], labels[own], mass[own], measure, is_exact).fitted()

    fits = run_tasks(fit, filled, "Finding prototypes")
    return Prototypes(
        cells[filled],
        np.array([len(cell.points) for cell in fits], np.int64),
        np.concatenate([cell.points for cell in fits]),
        np.concatenate([cell.names[cell.point_groups] for cell in fits]).astype(np.int64),
    )


def _cell_centres(rows: Floats, ruler: Ruler) -> Floats:
    """Return the centres of the neighbourhoods of some random rows."""
    count = max(min(len(rows) // _CELL_ROWS, int(2 * len(rows) ** 0.5)), 1)
    picked = np.random.default_rng(0).permutation(len(rows))[: count * _SAMPLE_PER_CELL]
    sample, centres = rows[picked], rows[picked[:count]]
    for _ in range(2):
        groups = np.unique(ruler.nearest(sample, centres), return_inverse=True)[1]
        centres = ruler.centres(sample, groups, groups.max() + 1, np.ones(len(sample)))
    return centres


def _members(rows: Floats, cells: Floats, ruler: Ruler) -> list[Ints]:
    if len(cells) == 1:
        return [np.arange(len(rows))]
    nearest = ruler.nearest(rows, cells).clip(min=0)
    order = np.argsort(nearest.astype(np.min_scalar_type(len(cells))), kind="stable")
    return np.split(order, np.cumsum(np.bincount(nearest, minlength=len(cells)))[:-1])


class _Cell:
    """One cell's distinct rows, and its prototypes as they grow."""

    def __init__(
        self, rows: Floats, labels: Ints, mass: Floats, ruler: Ruler, is_exact: bool
    ) -> None:
        self.rows, self.mass, self.ruler = rows, mass, ruler
        self.names, self.groups = np.unique(labels, return_inverse=True)
        self.point_groups = np.arange(len(self.names))
        self.points = ruler.centres(rows, self.groups, len(self.names), mass)
        self.spare = np.bincount(self.groups, mass) * (not is_exact)
        self.contest = Contest(*np.empty((2, len(rows)), np.int64), *np.empty((2, len(rows))))

    def fitted(self) -> "_Cell":
        """Add and move prototypes until few enough rows are lost."""
        can_move = not self.ruler.is_code.all()
        for step in range(_MOST_ROUNDS * (_NUDGES + 1) if can_move else 0):
            if self._is_good_enough():
                return self
            if step % (_NUDGES + 1) < _NUDGES:
                self._nudge()
            else:
                self._add_centres()
        # A row that is its own prototype cannot be lost, so this always ends.
        is_pinned = np.zeros(len(self.rows), np.bool_)
        while not self._is_good_enough() and (self.is_lost & ~is_pinned).any():
            lost, _, firsts = self._lost_groups(self.is_lost & ~is_pinned)
            is_pinned[lost[firsts]] = True
            self._add(self.rows[lost[firsts]], self.groups[lost[firsts]])
        return self

    def _is_good_enough(self) -> bool:
        """Find each row's nearest own and rival prototypes, and judge the rows that are lost."""
        distances = self.ruler.between(self.rows, self.points)
        hold_contest(distances, self.groups, self.point_groups, self.contest)
        self.is_lost = self.contest.to_own >= self.contest.to_rival * _TIE
        lost = np.bincount(self.groups, self.mass * self.is_lost)
        is_fair = (lost <= _LOST_SHARE_OF_CLUSTER * self.spare).all()
        return bool(is_fair and lost.sum() <= _LOST_SHARE * self.spare.sum())

    def _nudge(self) -> None:
        steps, counts = np.zeros_like(self.points), np.zeros(len(self.points), np.int64)
        sum_nudges(self.rows, self.points, self.contest, steps, counts)
        # Steps in many directions partly cancel, so their sum grows as the root of their number.
        self.points += steps * ~self.ruler.is_code / np.sqrt(np.maximum(counts, 1))[:, None]

    def _add_centres(self) -> None:
        """Give the largest groups of lost rows a prototype near their centre."""
        lost, groups, firsts = self._lost_groups(self.is_lost)
        centres = self.ruler.centres(self.rows[lost], groups, len(firsts), self.mass[lost])
        # A step back towards the own side takes fewer of the rival's rows, and copies no lone row.
        to_own_side = np.nan_to_num(self.points[self.contest.own[lost[firsts]]] - centres)
        centres += _STEP_BACK * to_own_side * ~self.ruler.is_code
        largest = np.argsort(-np.bincount(groups, self.mass[lost]), kind="stable")
        largest = largest[: 2 + int(_GROWTH * len(self.points))]
        self._add(centres[largest], self.groups[lost[firsts[largest]]])

    def _lost_groups(self, is_lost: Flags) -> tuple[Ints, Ints, Ints]:
        """Group rows by label and by who took them. Return them, their groups, and each's first."""
        lost = np.flatnonzero(is_lost)
        keys = self.contest.rival[lost] * len(self.names) + self.groups[lost]
        _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
        return lost, groups, firsts

    def _add(self, points: Floats, groups: Ints) -> None:
        """Put new prototypes first, where they win ties."""
        self.points = np.concatenate([points, self.points])
        self.point_groups = np.concatenate([groups, self.point_groups])
