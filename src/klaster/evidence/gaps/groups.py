"""Test each pair of clusters for a gap, and join those without one into groups."""

from collections.abc import Hashable
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from klaster.arrays import Flags, Floats, Ints
from klaster.evidence.gaps.cloud import Cloud
from klaster.evidence.gaps.pair_tests import examine_pairs
from klaster.evidence.gaps.valleys import EDGES
from klaster.explain.outliers.yardstick import tiny_clusters, yardstick
from klaster.kernels.scatter import scatter
from klaster.kernels.threads import single_threaded_blas

FIRM_P = 1e-4
LEAST_ROWS = 5


@dataclass(frozen=True)
class Gaps:
    """Which clusters have empty space between them.

    Attributes
    ----------
    pairs
        For each two clusters, `first` and `second`: whether they are `neighbours`, with no third
        between them; Hartigan's `dip` along the line that joins them, and its `p`; the density in
        the `valley` as a share of the lower peak; whether they differ on `discrete` columns (or by
        angle alone), so that `p` and `valley` must also beat a shuffled table; and `has_gap`.
        Tiny clusters are not tested.
    groups
        The clusters, in sets that run into each other. Gaps lie between any two sets.
    outliers
        Tiny clusters that lie far from all the others. They are in no group.
    histograms
        The rows along each pair's line, where the clusters' medians are 0 and 1: `first`,
        `second`, the bin's `left` and `right` edge, and the rows in it, `n_first`, `n_second` and
        `n_other` (of other clusters, near the line).
    """

    pairs: pd.DataFrame
    groups: tuple[tuple[Hashable, ...], ...]
    outliers: tuple[Hashable, ...]
    histograms: pd.DataFrame

    @property
    def n_groups(self) -> int:
        """The number of separated groups, and 1 if there is no gap."""
        return len(self.groups)

    @property
    def n_firm_groups(self) -> int:
        """The number of groups whose gaps are beyond reasonable doubt."""
        pairs = self.pairs
        codes, names = pd.factorize(pd.concat([pairs["first"], pairs["second"]]))
        is_link = pairs["neighbours"] & ~(pairs["has_gap"] & (pairs["p"] <= FIRM_P))
        return max(len(set(_joined(len(names), codes.reshape(2, -1).T[is_link]))), 1)

    @property
    def telling_pair(self) -> tuple[Hashable, Hashable] | None:
        """The pair to show: the narrowest gap between groups, or else the one most like a gap."""
        group = {name: number for number, names in enumerate(self.groups) for name in names}
        pairs = self.pairs[self.pairs["neighbours"]]
        if pairs.empty:
            return None
        across = pairs["valley"][pairs["first"].map(group) != pairs["second"].map(group)]
        at = across.idxmax() if len(across) else pairs["valley"][~pairs["has_gap"]].idxmin()
        return self.pairs.loc[at, "first"], self.pairs.loc[at, "second"]


def find_gaps(cloud: Cloud, codes: Ints, sizes: Ints, clusters: pd.Index) -> Gaps:
    """Test a partition, given the `codes` of the cloud's rows and the full `sizes` in rows."""
    is_remote = remote_clusters(cloud, codes, sizes)
    sampled = np.bincount(codes + 1, minlength=len(sizes) + 1)[1:]
    tested = np.flatnonzero(~tiny_clusters(sizes) & (sampled >= LEAST_ROWS))
    renumbered = np.full(len(sizes) + 1, -1)
    renumbered[tested] = np.arange(len(tested))
    pairs = np.array(list(combinations(range(len(tested)), 2)), np.int64).reshape(-1, 2)
    with single_threaded_blas():
        table, counts = examine_pairs(cloud, renumbered[codes], len(tested), pairs)
    first, second = clusters[tested[pairs[:, 0]]], clusters[tested[pairs[:, 1]]]
    group_of = np.zeros(len(sizes), np.int64)
    group_of[tested] = _joined(len(tested), pairs[table["neighbours"] & ~table["has_gap"]])
    for cluster in np.delete(np.arange(len(sizes)), tested):
        group_of[cluster] = group_of[_nearest_tested(cloud, codes, int(cluster), tested)]
    is_grouped = ~is_remote & (sizes > 0)
    return Gaps(
        pd.DataFrame({"first": first, "second": second, **table}),
        tuple(
            tuple(clusters[is_grouped & (group_of == group)])
            for group in pd.unique(group_of[is_grouped])
        ),
        tuple(clusters[is_remote]),
        _histograms(first, second, counts),
    )


def remote_clusters(cloud: Cloud, codes: Ints, sizes: Ints) -> Flags:
    """Say which clusters are tiny, and farther from any other than its own rows would stray."""
    is_tiny = tiny_clusters(sizes)
    is_remote = np.zeros(len(sizes), np.bool_)
    if (is_tiny & (sizes > 0)).any():
        regular = np.where(is_tiny[codes], -1, codes)
        measure = yardstick(scatter(cloud.values, regular, len(sizes), cloud.weights), sizes)
        centres = scatter(cloud.values, codes, len(sizes), cloud.weights)
        for cluster in np.flatnonzero(is_tiny & (sizes > 0)):
            distances = np.linalg.norm(measure.centres - centres.mean[cluster], axis=1)
            is_far = (distances / measure.radii)[~is_tiny].min() > measure.limit
            is_remote[cluster] = is_far or centres.weight[cluster] == 0  # too rare to be sampled
    return is_remote


def _joined(n_clusters: int, links: Ints) -> Ints:
    """Return the same number for all the clusters that `links` connect."""
    group_of = np.arange(n_clusters)
    for first, second in links:
        group_of[group_of == group_of[second]] = group_of[first]
    return group_of


def _nearest_tested(cloud: Cloud, codes: Ints, cluster: int, tested: Ints) -> int:
    """Return the tested cluster that holds the row nearest to this one's first row."""
    own, is_tested = np.flatnonzero(codes == cluster), np.isin(codes, tested)
    if not (len(own) and len(tested)):
        return cluster
    squares = np.square(cloud.values[is_tested] - cloud.values[own[0]]).sum(axis=1)
    return int(codes[is_tested][squares.argmin()])


def _histograms(first: pd.Index, second: pd.Index, counts: Floats) -> pd.DataFrame:
    n_bins = len(EDGES) - 1
    columns = {
        "first": first.repeat(n_bins),
        "second": second.repeat(n_bins),
        "left": np.tile(EDGES[:-1], len(first)),
        "right": np.tile(EDGES[1:], len(first)),
    }
    names = ("n_first", "n_second", "n_other")
    return pd.DataFrame(columns | dict(zip(names, counts.reshape(3, -1), strict=True)))
