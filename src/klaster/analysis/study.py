"""From a method's partitions to the findings. All of an analysis's evidence is computed here.

Rows are reached only through `Rows`, so this is the same for a table of any size.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from klaster.analysis.findings import Findings, Solution
from klaster.analysis.settings import Settings
from klaster.analysis.solutions import Describer, map_of_sample, tsne_of_sample
from klaster.analysis.summaries import Counted, Measured, count_clusters, measure_clusters
from klaster.analysis.tree_questions import cophenetic, tied_cuts
from klaster.analysis.wild_values import Limits, Rescaling
from klaster.arrays import Floats, Ints
from klaster.evidence.original import prepared_original
from klaster.evidence.stability import Resamples, resample
from klaster.evidence.verdict.assessment import Assessment, assess_partitions
from klaster.evidence.verdict.columns import gapped_columns, idle_columns
from klaster.explain.banner import top_points
from klaster.explain.profiles.columns import ColumnArrays, column_kinds
from klaster.kernels.threads import run_tasks
from klaster.methods.partition import Clustering, Partition, numbered
from klaster.rows.blocks import Block, Rows, sampled_share
from klaster.rows.intake import Intake

# A cluster needs about so many rows in the sample for its gaps and its profile to show.
_LEAST_SAMPLED = 50


class Study:
    """Weighs and describes a clustering, and can do so again once the analyst merges clusters.

    Without `every_k`, only the chosen k is described. The evidence on single columns does not
    depend on the method, so it is taken from the `earlier` findings on the same rows, if given.

    Attributes
    ----------
    findings
        The findings before the analyst's merges and names.
    partitions
        By k, numbered largest first.
    names
        By number, the names that the method gave its clusters.
    """

    def __init__(
        self,
        rows: Rows,
        intake: Intake,
        clustering: Clustering,
        settings: Settings,
        *,
        every_k: bool = True,
        earlier: Findings | None = None,
    ) -> None:
        self.rows, self._clustering, self._preparation = rows, clustering, intake.preparation
        self._roles = intake.roles
        self._settings, tree, seed = settings, clustering.tree, settings.seed
        self._limits = Limits.of(intake.preparation)

        # 1. Count all the rows by cluster, and number the clusters by size.
        in_order = count_clusters(rows, list(clustering.partitions.values()))
        counted = dict(zip(clustering.partitions, in_order, strict=True))
        self.partitions = {k: each.partition for k, each in counted.items()}
        first = in_order[0].partition
        self.names = {int(first.clusters[n]) + 1: name for n, name in enumerate(clustering.names)}

        # 2. On a sample: the verdict, the choice of k, and the other evidence.
        self.sample = sample = rows.sample(_extra_chances(in_order, intake.rows_used), seed)
        projection = map_of_sample(sample, seed)
        assessment = self._assess()
        ks = list(counted) if every_k else [assessment.k]
        self._tied = set[int]()
        if tree and self._is_cut:
            self._tied = tied_cuts(tree, clustering.rebuild, sample, ks, seed)
        self._resamples = self._resample(ks)
        idle, gapped = (
            (earlier.idle_columns, earlier.columns_with_gaps)
            if earlier and earlier.intake is intake and not (earlier.search or clustering.search)
            else self._column_evidence()
        )

        # 3. Measure all the rows from their centres, and describe each partition.
        solutions = self._solutions({k: (counted[k], assessment.at(k)) for k in ks})
        leaves = (clustering.leaves or first.groups)(sample) if tree else None
        self.findings = Findings(
            settings=settings,
            intake=intake,
            entry=clustering.entry,
            resampled_by=clustering.resampled_by,
            k=assessment.k,
            solutions=solutions,
            assessment=assessment,
            search=clustering.search,
            wild_cells=self._limits.cells(rows),
            idle_columns=idle,
            columns_with_gaps=gapped,
            sample=sample,
            projection=projection,
            tsne=tsne_of_sample(sample, seed) if settings.tsne else None,
            tree=tree,
            cophenetic=cophenetic(tree, sample, leaves, seed)
            if tree and leaves is not None
            else None,
            sample_leaves=leaves,
            has_grouped_leaves=clustering.has_grouped_leaves,
            shown_branch=None,
        )

    def merged(self, k: int, new: Ints) -> tuple[Counted, Solution, Assessment]:
        """Describe the partition into `k` once each cluster has become ``new[cluster]``."""
        (counted,) = count_clusters(self.rows, [self.partitions[k].mapped(new)])
        assessment = self.findings.assessment.judge(self._labels(counted.partition))
        return counted, self._solutions({k: (counted, assessment)})[k], assessment

    @property
    def _is_cut(self) -> bool:
        """Whether each k is the number of branches at a cut of the tree, if there is one."""
        search = self._clustering.search
        return not self._settings.min_size and (search is None or search.is_cut)

    def _labels(self, partition: Partition) -> Ints:
        return numbered(partition.codes(self.sample))

    def _assess(self) -> Assessment:
        settings, sample, tree = self._settings, self.sample, self._clustering.tree
        several = [k for k in self.partitions if k > 1]
        has_vote = several and self._is_cut and tree and tree.has_telling_heights
        original = None
        if self._preparation and sample.values is not None:
            original = prepared_original(self._preparation, sample.values)
        return assess_partitions(
            sample.space,
            {k: self._labels(partition) for k, partition in self.partitions.items()},
            method=self._clustering.tested_by,
            k=self._clustering.fixed_k,
            longest_branch=tree.longest_branch(several) if tree and has_vote else None,
            groups={
                k: partition.separate_groups
                for k, partition in self.partitions.items()
                if partition.separate_groups is not None
            },
            original=original,
            draws=settings.draws,
            seed=settings.seed,
            **sample.typical_cases.keywords,
        )

    def _resample(self, ks: list[int]) -> Resamples | None:
        sample, recluster = self.sample, self._clustering.recluster
        refit = self._clustering.refit
        if not (recluster or refit) or len(sample.rows) < 3:
            return None
        cases = sample.typical_cases
        weights = cases.sampling_weights

        def on_rows(rows: Ints, ks: list[int]) -> Mapping[int, Ints]:
            if refit:
                return refit(sample.positions[rows], weights[rows], ks)
            assert callable(recluster)
            return recluster(sample.space.take(rows), weights[rows], ks)

        method = recluster if isinstance(recluster, str) else on_rows
        return resample(sample.space, ks, method, seed=self._settings.seed, **cases.keywords)

    def _column_evidence(self) -> tuple[list[str], list[str]]:
        """Return the idle columns, and those with a gap of their own."""
        preparation, values, settings = self._preparation, self.sample.values, self._settings
        if preparation is None or values is None:
            return [], []
        variables, cases = preparation.variables, self.sample.typical_cases
        measures = [place for place, each in enumerate(variables) if each.kind == "measure"]
        names = []
        if measures:
            gapped = gapped_columns(values[:, measures], cases, settings.seed)
            names = [variables[measures[place]].name for place in gapped]
        if (search := self._clustering.search) and not settings.given("columns"):
            return list(search.idle), names
        mixes_columns = preparation.projection or preparation.batteries
        is_default = preparation.metric == "euclidean" and not mixes_columns
        if settings.given("scale") or preparation.missing == "pairwise" or not is_default:
            return [], names  # the user's own distances are not questioned
        return idle_columns(values, variables, cases, settings.seed), names

    def _solutions(self, assessed: dict[int, tuple[Counted, Assessment]]) -> dict[int, Solution]:
        """Describe partitions, each under the method's own k, which a merge may have lowered."""
        sample, preparation, seed = self.sample, self._preparation, self._settings.seed
        kinds = column_kinds(sample.table) if preparation else None
        if kinds and self._roles:
            kinds = replace(kinds, top_points=top_points(sample.table, self._roles))
        columns = ColumnArrays.of(self._limits.clipped_table(sample), kinds) if kinds else None
        counted = [each for each, _ in assessed.values()]
        rescaling = Rescaling.if_needed(sample, counted[0].moments, seed)
        describers = run_tasks(
            lambda each: Describer(each, sample, preparation, rescaling, seed), counted
        )
        baselines = [each.baseline for each in describers]
        all_measured = measure_clusters(
            self.rows, counted, baselines, kinds, rescaling, self._limits
        )

        def solution(k: int, describer: Describer, measured: Measured) -> Solution:
            partition, assessment = describer.counted.partition, assessed[k][1]
            labels, stability = numbered(describer.codes), pd.Series(dtype=float, name="stability")
            if self._resamples is not None:
                stability = self._resamples.stability(labels, k)
            return Solution(
                k=partition.k,
                names={},
                sizes=describer.sizes(),
                rows_in_none=describer.counted.n_in_none,
                verdict=assessment.verdict,
                gaps=assessment.gaps,
                quality=describer.quality(measured),
                stability=stability.reindex(describer.clusters),
                profile=describer.profile(measured, columns),
                differences=describer.differences(measured, kinds),
                outliers=describer.outliers(measured, self.rows),
                canonical=describer.canonical(),
                sample_labels=labels,
                leaf_labels=numbered(partition.leaf_clusters) if self._clustering.tree else None,
                deciding_category=describer.deciding_category(),
                is_tied=k in self._tied,
                fit=partition.fit,
            )

        parts = zip(assessed, describers, all_measured, strict=True)
        found = run_tasks(lambda part: solution(*part), parts, "Profiling the clusters")
        return dict(zip(assessed, found, strict=True))


def _extra_chances(counted: Sequence[Counted], n_rows: int) -> "partial[Floats] | None":
    """Give the rows of clusters that a plain sample would all but miss a better chance."""
    share = sampled_share(n_rows, counted[0].moments.mean.shape[1])
    needy = [each for each in counted if each.n_rows.min() * share < _LEAST_SAMPLED]
    return partial(_least_chances, needy) if needy and share < 1 else None


def _least_chances(counted: Sequence[Counted], block: Block) -> Floats:
    chances = np.zeros(len(block.rows))
    for each in counted:
        by_cluster = np.append(_LEAST_SAMPLED / each.n_rows, 0)
        np.maximum(chances, by_cluster[each.partition.codes(block)], out=chances)
    return chances
