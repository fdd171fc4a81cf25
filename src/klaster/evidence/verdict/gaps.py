"""The gap test for any method's labels, under any metric."""

from collections.abc import Hashable
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from klaster.arrays import Flags, Floats, Ints
from klaster.evidence.groups import thresholds
from klaster.evidence.groups.border import straight_line
from klaster.evidence.groups.cloud import make_cloud, nearest_rows, sampled_cases
from klaster.evidence.groups.joining import Judge
from klaster.evidence.groups.steps import category_scores
from klaster.evidence.original import Original, coordinates
from klaster.evidence.search.views import column_order
from klaster.explain.outliers.scores import fit_baseline, tiny_clusters
from klaster.kernels.scatter import scatter
from klaster.kernels.threads import single_threaded_blas
from klaster.metrics.space import Space
from klaster.tables.weights import CaseWeights

# Among more clusters than this, only neighbours are tested in pairs.
_MOST_IN_ALL_PAIRS = 12
# The bins of a histogram, on a line where the two clusters' medians stand at 0 and 1.
_EDGES = np.linspace(-1, 2, 49)
_BORDER_TYPES = {
    "valley": float,
    "evidence": float,
    "is_curved": bool,
    "has_gap": bool,
    "has_dip": bool,
}


@dataclass(frozen=True)
class Gaps:
    """Which clusters have thin space between them.

    Attributes
    ----------
    pairs
        For each two clusters, `first` and `second`: whether they are `neighbours`; the rows in the
        `valley` at their border, as a share of the lower peak; the `evidence` that it is no
        accident; whether that valley `is_curved`, and so was found along the links between rows;
        `has_gap`; and `has_dip`, if the rows thin out there at least. Tiny clusters are not tested,
        and among over 12 only neighbours are.
    groups
        The clusters, in sets that run into each other. Gaps lie between any two sets.
    outliers
        Tiny clusters that lie far from all the others. They are in no group.
    histograms
        The rows along each pair's line, where the clusters' medians are 0 and 1: `first`,
        `second`, the bin's `left` and `right` edge, and the rows in it, `n_first`, `n_second` and
        `n_other` (of other clusters, near the line). At a curved gap, rows are placed by their
        distance from it.
    n_firm_groups
        The number of groups whose gaps are beyond reasonable doubt.
    """

    pairs: pd.DataFrame
    groups: tuple[tuple[Hashable, ...], ...]
    outliers: tuple[Hashable, ...]
    histograms: pd.DataFrame
    n_firm_groups: int

    @property
    def n_groups(self) -> int:
        """The number of separated groups, and 1 if there is no gap."""
        return len(self.groups)

    @property
    def thins_at_every_border(self) -> bool:
        """Whether there are separate groups, and at least a dip between any two neighbours."""
        return self.n_groups > 1 and bool(self.pairs["has_dip"][self.pairs["neighbours"]].all())

    @property
    def telling_pair(self) -> tuple[Hashable, Hashable] | None:
        """The pair to show: the weakest gap between groups, or else the border most like a gap."""
        group = {name: number for number, names in enumerate(self.groups) for name in names}
        pairs = self.pairs
        if pairs.empty:
            return None
        is_across = pairs["first"].map(group) != pairs["second"].map(group)
        ranked = pairs.assign(
            is_telling=is_across & pairs["has_gap"] if is_across.any() else ~pairs["has_gap"],
            is_across=is_across,
            closeness=-pairs["evidence" if is_across.any() else "valley"],
        ).sort_values(["is_across", "is_telling", "neighbours", "closeness"])
        return self.pairs.loc[ranked.index[-1], "first"], self.pairs.loc[ranked.index[-1], "second"]


class GapTest:
    """Tests any number of partitions of the same rows, on one sample of them.

    The metric has made the clusters. Gaps between them are sought in the columns themselves
    wherever there are any, since a metric can make lumps of one cloud: the two ends of a long
    cloud lie at opposite angles. For a matrix of distances, its principal coordinates serve.

    Attributes
    ----------
    rows
        The positions of the sampled rows.
    judge
        What tests the borders among them.

    Examples
    --------
    >>> from klaster.metrics.space import as_space
    >>> from klaster.tables.weights import case_weights
    >>> ring = np.arange(400) % 2
    >>> angles = np.random.default_rng(0).uniform(0, 2 * np.pi, 400)
    >>> rows = np.c_[np.cos(angles), np.sin(angles)] * (1 + ring[:, None])
    >>> GapTest(as_space(rows), case_weights(None, None, 400)).count_groups(ring)
    2
    """

    def __init__(
        self, space: Space, cases: CaseWeights, original: Original | None = None, seed: int = 0
    ) -> None:
        with single_threaded_blas():
            columns = original.scaled if original else space.values
            if columns is None:
                self.rows, weights = sampled_cases(None, cases, seed)
                columns = coordinates(space.take(self.rows), weights)
            else:
                order = column_order(columns, cases.weights)
                self.rows, weights = sampled_cases(columns, cases, seed, order)
                columns = columns[self.rows].take(order, axis=1)
                columns = _completed(columns, space.take(self.rows), weights)
                if original and (is_category := original.is_category[order]).any():
                    columns = (columns - columns.mean(axis=0)) / columns.std(axis=0).clip(1e-200)
                    columns[:, is_category] = category_scores(columns[:, is_category])
            self.judge = Judge(make_cloud(columns, weights, seed), are_whole=True)

    def count_groups(self, codes: Ints) -> int:
        """Return the number of separate groups that the clusters, from 0, of all the rows form."""
        with single_threaded_blas():
            return self.judge.groups(codes[self.rows]).count

    def count_dense_groups(self) -> int:
        """Return the number of separate groups that the rows' own peaks of density form."""
        with single_threaded_blas():
            return self.judge.groups(self.judge.cloud.peaks()).count

    def gaps(self, codes: Ints, sizes: Ints, names: pd.Index, groups: Ints | None = None) -> Gaps:
        """Test a partition: all the rows' clusters from 0, and the clusters' `sizes` in cases.

        Each cluster's separate group may be given, if the search has already found `groups`.
        """
        cloud, own = self.judge.cloud, codes[self.rows]
        is_remote = self.remote_clusters(codes, sizes)
        if groups is not None and groups.max() > 0:
            is_remote &= np.bincount(groups)[groups] > 1
        is_placed = ~np.append(is_remote, True)[own]
        with single_threaded_blas():
            # A row in no cluster could fill a valley, so it counts with the nearest.
            if (is_loose := own < 0).any() and is_placed.any():
                nearest = nearest_rows(cloud.points[is_loose], cloud.points[is_placed], 1)[:, 0]
                own[is_loose] = own[is_placed][nearest]
            own[np.append(is_remote, False)[own]] = -1
            n_firm = 1 if groups is None else len(np.unique(groups))
            if groups is None:
                groups, n_firm = self._groups(own, len(sizes))
            pairs, counts = self._pairs(own, len(sizes))
        for end in ("first", "second"):
            pairs[end] = names[pairs[end]]
        histograms = pairs[["first", "second"]].take(pairs.index.repeat(len(_EDGES) - 1))
        histograms = histograms.reset_index(drop=True).assign(
            left=np.tile(_EDGES[:-1], len(pairs)),
            right=np.tile(_EDGES[1:], len(pairs)),
            **dict(zip(("n_first", "n_second", "n_other"), counts, strict=True)),
        )
        is_grouped = ~is_remote & (sizes > 0)
        sets = (names[is_grouped & (groups == group)] for group in pd.unique(groups[is_grouped]))
        return Gaps(pairs, tuple(map(tuple, sets)), tuple(names[is_remote]), histograms, n_firm)

    def remote_clusters(self, codes: Ints, sizes: Ints) -> Flags:
        """Say which clusters are tiny, and farther from any other than its own rows would stray."""
        cloud, own, is_tiny = self.judge.cloud, codes[self.rows], tiny_clusters(sizes)
        is_remote = np.zeros(len(sizes), np.bool_)
        if (is_tiny & (sizes > 0)).any():
            regular = np.where(is_tiny[own], -1, own)
            usual = fit_baseline(scatter(cloud.points, regular, len(sizes), cloud.weights), sizes)
            centres = scatter(cloud.points, own, len(sizes), cloud.weights)
            for cluster in np.flatnonzero(is_tiny & (sizes > 0)):
                distances = np.linalg.norm(usual.centres - centres.mean[cluster], axis=1)
                is_far = (distances / usual.radii)[~is_tiny].min() > usual.limit
                is_remote[cluster] = is_far or centres.weight[cluster] == 0  # too rare to be drawn
        return is_remote

    def _groups(self, codes: Ints, n_clusters: int) -> tuple[Ints, int]:
        """Return each cluster's group, and the number of groups that firm gaps alone leave."""
        groups = np.zeros(n_clusters + 1, np.int64)  # the last place takes the rows in no cluster
        if (codes < 0).all():
            return groups[:-1], 1
        found = self.judge.groups(codes)
        groups[codes] = found.labels
        firm = np.arange(found.count)
        for (first, second), border in found.borders.items():
            if border.evidence < thresholds.FIRM_EVIDENCE:
                firm[firm == firm[second]] = firm[first]
        return groups[:-1], len(np.unique(firm))

    def _pairs(self, codes: Ints, n_clusters: int) -> tuple[pd.DataFrame, Floats]:
        """Test the clusters two by two. Also return 3 x (pairs x bins) of counts."""
        cloud = self.judge.cloud
        members = [np.flatnonzero(codes == code) for code in range(n_clusters)]
        tested = [code for code, rows in enumerate(members) if len(rows) >= thresholds.LEAST_ROWS]
        is_near = np.zeros((n_clusters + 1, n_clusters + 1), np.bool_)
        is_near[codes[:, None], codes[cloud.neighbours]] = True
        if len(tested) > 1:  # a cluster without links to others still has a nearest one
            centres = np.array([cloud.points[members[code]].mean(axis=0) for code in tested])
            is_near[tested, np.take(tested, nearest_rows(centres, centres, 2)[:, 1])] = True
        is_near |= is_near.T
        found, counts = [], [np.empty((3, 0))]
        for one, other in combinations(tested, 2):
            if is_near[one, other] or len(tested) <= _MOST_IN_ALL_PAIRS:
                border = self.judge.border(members[one], members[other])
                figures = (getattr(border, name) for name in _BORDER_TYPES)
                found.append((one, other, is_near[one, other], *figures))
                count = self._across_curve if border.is_curved and border.has_gap else self._on_line
                counts.append(count(members[one], members[other]))
        types = {"first": int, "second": int, "neighbours": bool} | _BORDER_TYPES
        return pd.DataFrame(found, columns=list(types)).astype(types), np.hstack(counts)

    def _on_line(self, first: Ints, second: Ints) -> Floats:
        """Count the rows of both clusters, and others nearby, along the line between the two."""
        counts = np.zeros((3, len(_EDGES) - 1))
        if line := straight_line(self.judge.cloud, first, second):
            walk = line.walk
            kinds = np.searchsorted([len(first), len(first) + len(second)], walk.order, "right")
            bins = np.searchsorted(_EDGES[1:-1], walk.places, "right")
            is_inside = (walk.places >= _EDGES[0]) & (walk.places <= _EDGES[-1])
            np.add.at(counts, (kinds, bins), np.diff(walk.passed) * is_inside)
        return counts

    def _across_curve(self, first: Ints, second: Ints) -> Floats:
        """Count the rows of both clusters by their distance from a gap that no line would show."""
        points, weights = self.judge.cloud.points, self.judge.cloud.weights
        depths = []
        for own, other in ((points[first], points[second]), (points[second], points[first])):
            distances = np.linalg.norm(own - other[nearest_rows(own, other, 1)[:, 0]], axis=1)
            depths.append(distances - distances.min() / 2)
        middle, span = np.median(depths[0]), np.median(depths[0]) + np.median(depths[1])
        counts = np.zeros((3, len(_EDGES) - 1))
        counts[0] = np.histogram((middle - depths[0]) / span, _EDGES, weights=weights[first])[0]
        counts[1] = np.histogram((middle + depths[1]) / span, _EDGES, weights=weights[second])[0]
        return counts


def _completed(columns: Floats, space: Space, weights: Floats) -> Floats:
    """Give each missing cell the value of the nearest row that has one."""
    is_missing = np.isnan(columns)
    if is_missing.any():
        points = coordinates(space, weights)
        for column, lacks in zip(columns.T, is_missing.T, strict=True):
            if lacks.all():
                column[:] = 0
            elif lacks.any():
                column[lacks] = column[~lacks][nearest_rows(points[lacks], points[~lacks], 1)[:, 0]]
    return columns
