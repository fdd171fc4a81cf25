"""From partitions to solutions: sums over all the rows, and the rest from the sample."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from klaster.arrays import Floats, Ints
from klaster.evidence.differences import differences_from
from klaster.evidence.gaps.groups import Gaps
from klaster.evidence.quality.indices import Quality, quality_from, quality_from_pairs
from klaster.evidence.quality.pairs import pair_statistics
from klaster.explain.maps.linear import canonical_map
from klaster.explain.maps.project import project
from klaster.explain.maps.projection import Projection
from klaster.explain.outliers.result import Outliers, outliers_from
from klaster.explain.outliers.yardstick import Yardstick, tiny_clusters, yardstick
from klaster.explain.profiles.columns import Columns, lay_out
from klaster.explain.profiles.profile import Profile, profile_from
from klaster.explain.profiles.sample import Sample as ProfileSample
from klaster.kernels.scatter import Scatter, scatter
from klaster.kernels.threads import run_tasks
from klaster.tables.inputs import Matrix
from klaster.tables.preparation.fitted import Preparation
from klaster.workflows.analysis.findings import Solution
from klaster.workflows.analysis.methods.partition import numbered
from klaster.workflows.analysis.rows import Rows, Sample
from klaster.workflows.analysis.studying.summaries import Counted, Measured, measure_clusters

# A matrix of columns x columns is decomposed for each k.
_MOST_COLUMNS = 500
_PAIR_ROWS = 5_000
_PAIR_COLUMNS = 30
_MAP_AXES = 3


class Describer:
    """Describes partitions of `rows`."""

    def __init__(
        self, rows: Rows, sample: Sample, preparation: Preparation | None, seed: int
    ) -> None:
        self.rows, self.sample, self.seed = rows, sample, seed
        self.columns = preparation.columns if preparation else []
        self.layout = lay_out(sample.table) if preparation else None
        self.profiled = Columns.of(sample.table, self.layout) if self.layout else None
        self.is_narrow = len(sample.axes) <= _MOST_COLUMNS
        self.is_euclidean = sample.space.coordinates is not None
        self.keeps_outliers = not (preparation and preparation.scale in ("rank", "bins"))

    def projection(self) -> Projection:
        """Place the sample on its principal components, or by classical scaling."""
        sample, weights = self.sample, self.sample.typical_weights
        if self.is_euclidean and self.is_narrow:
            return project(sample.frame, "pca", n_axes=_MAP_AXES, weights=weights)
        return project(sample.space, "mds", n_axes=_MAP_AXES, weights=weights, seed=self.seed)

    def solutions(
        self, counted: Sequence[Counted], evidence: Sequence[tuple[str, Gaps, pd.Series]]
    ) -> list[Solution]:
        """Describe each partition, given its verdict, gaps and stability."""
        codes = [each.partition.codes(self.sample) for each in counted]
        sums = run_tasks(lambda pair: self._scatter(*pair), zip(counted, codes, strict=True))
        yardsticks = list(map(self._yardstick, counted, codes, sums))
        measured = measure_clusters(self.rows, counted, yardsticks, self.layout)
        parts = zip(counted, codes, sums, yardsticks, measured, evidence, strict=True)
        return run_tasks(lambda part: self._solution(*part), parts, "Profiling the clusters")

    def _solution(
        self,
        counted: Counted,
        codes: Ints,
        sums: Scatter | None,
        measure: Yardstick | None,
        measured: Measured,
        evidence: tuple[str, Gaps, pd.Series],
    ) -> Solution:
        sizes, (verdict, gaps, stability) = counted.sizes, evidence
        clusters = pd.RangeIndex(1, len(sizes) + 1, name="cluster")
        differences = None
        if self.layout and self.layout.measures and measured.profile and len(sizes) > 1:
            measures = pd.Index(self.layout.measures)
            differences = differences_from(
                measured.profile.moments, measures, clusters, self.columns
            )
        return Solution(
            k=len(sizes),
            names={},
            sizes=pd.Series(
                sizes if (sizes % 1).any() else sizes.astype(int), clusters, name="size"
            ),
            rows_in_none=counted.n_in_none,
            verdict=verdict,
            gaps=gaps,
            quality=self._quality(counted, codes, measured, clusters),
            stability=stability.reindex(clusters),
            profile=self._profile(counted, codes, measured, clusters),
            differences=differences,
            outliers=self._outliers(measure, measured, clusters),
            canonical=self._canonical(sums),
            sample_labels=numbered(codes),
            leaf_labels=None,
            is_tied=False,
            fit=counted.partition.fit,
        )

    def _weights(self, counted: Counted, codes: Ints) -> Floats:
        """Weigh the sample's rows so that each cluster has its true size."""
        sample = self.sample
        if not sample.is_partial:
            return sample.weights
        weights = sample.weights * sample.stands_for
        sampled = np.bincount(codes + 1, weights, len(counted.sizes) + 1)[1:]
        factors: Floats = np.append(counted.sizes / np.where(sampled > 0, sampled, 1), 1)
        return weights * factors[codes]

    def _scatter(self, counted: Counted, codes: Ints) -> Scatter | None:
        if not self.is_narrow:
            return None
        return scatter(self.sample.points, codes, len(counted.sizes), self._weights(counted, codes))

    def _yardstick(
        self, counted: Counted, codes: Ints, sampled: Scatter | None
    ) -> Yardstick | None:
        """Take centres and spreads from all the rows, and only their shape from the sample."""
        if sampled is None or not self.keeps_outliers:
            return None
        is_regular, sums = ~tiny_clusters(counted.n_rows), counted.moments
        within = sampled.within
        if not is_regular.all():
            regular = self._scatter(counted, np.where(is_regular[codes], codes, -1))
            within = (regular or sampled).within
        squares = sums.squares.sum(axis=1) * is_regular * bool(within.any())
        exact = Scatter(counted.sizes * is_regular, sums.mean, squares, within)
        typical = np.where(self.sample.is_typical, codes, -1)
        return yardstick(exact, counted.n_rows).with_tails(self.sample.points, typical)

    def _quality(
        self, counted: Counted, codes: Ints, measured: Measured, clusters: pd.Index
    ) -> Quality:
        sample, weights = self.sample, self._weights(counted, codes)
        if self.is_euclidean:  # a weight above 1 would count as twins at distance 0
            weights = weights / sample.stands_for.max()
        most_rows = int(_PAIR_ROWS * min(1, _PAIR_COLUMNS / len(sample.axes)) ** 0.5)
        pairs = pair_statistics(sample.space, codes, len(clusters), weights, most_rows, self.seed)
        if self.is_euclidean:
            found = quality_from(counted.moments, measured.reach, pairs, sample.axes, clusters)
        else:
            found = quality_from_pairs(pairs, clusters)
        return replace(found, is_sampled=bool(len(pairs.rows) < counted.n_rows.sum()))

    def _profile(
        self, counted: Counted, codes: Ints, measured: Measured, clusters: pd.Index
    ) -> Profile | None:
        if self.profiled is None or measured.profile is None:
            return None
        weights = self._weights(counted, codes)
        rows = ProfileSample(self.profiled, codes, weights, self.sample.is_partial)
        return profile_from(measured.profile, rows, clusters, self.columns)

    def _outliers(
        self, measure: Yardstick | None, measured: Measured, clusters: pd.Index
    ) -> Outliers | None:
        if measure is None or (found := measured.remotest) is None:
            return None
        names = self.rows.names(found.positions)
        outliers = outliers_from(found, measure, names, self.sample.axes, clusters)
        # Positions count only the used rows, and a principal coordinate is no reason to give.
        reasons = "" if self.is_euclidean else r"|.*_\d"
        unwanted = outliers.ranked.columns.str.fullmatch(f"position{reasons}")
        return replace(outliers, ranked=outliers.ranked.loc[:, ~unwanted])

    def _canonical(self, sums: Scatter | None) -> Projection | None:
        if sums is None or not self.is_euclidean or np.count_nonzero(sums.weight) < 2:
            return None
        sample = self.sample
        found = canonical_map(sums, Matrix(sample.points, sample.rows, sample.axes), _MAP_AXES)
        # With few rows for the columns, any groups lie perfectly apart on some axis.
        is_sound = len(found.axes) and np.isfinite(found.axes["eigenvalue"]).all()
        return found if is_sound else None
