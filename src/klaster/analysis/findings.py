"""What an analysis or a comparison found, as plain data. Only the tree grows with the table."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from klaster.analysis.settings import Settings
from klaster.arrays import Ints
from klaster.evidence.agreement import Agreement
from klaster.evidence.differences import Differences
from klaster.evidence.quality.indices import Quality
from klaster.evidence.verdict.assessment import Assessment
from klaster.evidence.verdict.gaps import Gaps
from klaster.explain.banner import banner_table
from klaster.explain.maps.projection import Projection
from klaster.explain.outliers.scores import Outliers
from klaster.explain.profiles.profile import Profile
from klaster.methods.partition import Fit, Search
from klaster.methods.registry import Method
from klaster.options.repeating import command_line
from klaster.rows.blocks import Sample
from klaster.rows.intake import Intake
from klaster.rows.options import ColumnOptions
from klaster.trees.tree import Tree

# Two measures that correlate so closely in so many rows are one, but for their units and rounding.
_SAME_MEASURE, _LEAST_ROWS_TO_CORRELATE = 0.9995, 30
_MOST_COLUMNS_TO_CORRELATE = 200  # among more, a repeated one hardly counts


@dataclass(frozen=True, eq=False, repr=False)
class Solution:
    """One partition. In all its tables the clusters count from 1, largest first.

    Attributes
    ----------
    k, names
        The number of clusters, and the names of those that have one.
    sizes
        By cluster: its rows, or the sum of their case weights.
    rows_in_none
        How many used rows are in no cluster: noise, or branches under the least size.
    verdict, gaps
        "separated", "continuous" or "none", and the gaps between the clusters.
    quality
        The indices, and each cluster's exemplar and spread.
    stability
        By cluster: its mean overlap with its best match in resamples. NaN if not measured.
    profile, differences
        In the original units, and the ANOVA and t tables of the measures. None for a matrix of
        distances; `differences` also where there are no measures or only one cluster.
    outliers
        The most unusual rows. None for a very wide table, and under the scales that erase them.
    canonical
        The sample on the axes that best separate the clusters, where those are defined.
    sample_labels, leaf_labels
        The cluster of each row of the sample, and of each leaf of the tree; -1 for none.
    deciding_category
        The clustered column of categories that alone gives nearly every row its cluster, if any.
    is_tied
        Whether ties among the distances allow another, equally valid cut.
    fit
        How the method got there: its starts, its iterations, or the models that it chose among.
    """

    k: int
    names: dict[int, str]
    sizes: pd.Series
    rows_in_none: int
    verdict: str
    gaps: Gaps
    quality: Quality
    stability: pd.Series
    profile: Profile | None
    differences: Differences | None
    outliers: Outliers | None
    canonical: Projection | None
    sample_labels: Ints
    leaf_labels: Ints | None
    deciding_category: str | None
    is_tied: bool
    fit: Fit | None

    def __repr__(self) -> str:
        return f"<Solution: k = {self.k}, {self.verdict}>"


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    """All that the report of an analysis shows.

    Attributes
    ----------
    settings, intake
        The options, and what was done to the table.
    entry, resampled_by
        The registry's entries of the method that ran, and of that which clustered the resamples.
    k, solutions
        The chosen number of clusters, and the solution for each that was tried. The chosen one
        has the user's merges and names.
    assessment
        The verdict's evidence, and each criterion's choice of k.
    search
        What the default method's search found. None for a named method, and where the options
        left it no choice.
    wild_cells
        By row, the cells that were clustered as the nearest ordinary value: their `column`, their
        `value` and that `limit`.
    idle_columns
        The measures that look like noise, if the groups show better without them. The search has
        left them out; with a named method or named columns, they were clustered on.
    columns_with_gaps
        The clustered measures that each have a firm gap of their own, whatever the verdict.
    sample
        The rows behind the verdict, the maps and the statistics of pairs: all, up to 20,000.
    projection
        The sample on its principal components; under another metric, classical scaling.
    tsne
        The sample on a t-SNE map, if the option asked for one.
    tree, cophenetic
        The tree, if the method makes one, and its cophenetic correlation. Two-step's leaves are
        small groups of rows. The correlation comes from a sample above 5,000 rows. The default
        method has Ward's tree whichever clusters it chose: see `is_tree_cut`.
    sample_leaves, has_grouped_leaves
        The leaf of each row of the sample, and whether leaves are groups of rows.
    shown_branch
        The branch that the option `branch` or `branch_cluster` asked for.
    """

    settings: Settings
    intake: Intake
    entry: Method
    resampled_by: Method
    k: int
    solutions: dict[int, Solution]
    assessment: Assessment
    search: Search | None
    wild_cells: pd.DataFrame
    idle_columns: list[str]
    columns_with_gaps: list[str]
    sample: Sample
    projection: Projection
    tsne: Projection | None
    tree: Tree | None
    cophenetic: float | None
    sample_leaves: Ints | None
    has_grouped_leaves: bool
    shown_branch: Tree | None

    @property
    def method(self) -> str:
        """The method that ran: never "auto". A scikit-learn clusterer goes by its class's name."""
        return self.entry.name

    @property
    def solution(self) -> Solution:
        """The chosen solution."""
        return self.solutions[self.k]

    @property
    def verdict(self) -> str:
        """Whether the chosen clusters are "separated", "continuous", or there are "none"."""
        return self.solution.verdict

    @property
    def unmerged_k(self) -> int:
        """The number of clusters before the user merged any."""
        return self.k + sum(len(group) - 1 for group in self.settings.merges)

    @property
    def is_k_voted(self) -> bool:
        """Whether the criteria chose the number of clusters, and not an option or the method."""
        is_settled = self.settings.fixed_k or self.settings.given("height", "merge")
        is_own = self.entry.chooses_by_bic or (self.search and self.search.k in self.solutions)
        return len(self.assessment.criteria) > 1 and not (is_settled or is_own)

    @property
    def is_tree_cut(self) -> bool:
        """Whether there is a tree, and the clusters were made by cutting it."""
        return self.tree is not None and (self.search is None or self.search.is_cut)

    @property
    def columns(self) -> list[str]:
        """The names of the columns that were clustered on."""
        return self.intake.preparation.columns if self.intake.preparation else []

    @property
    def repeated_columns(self) -> dict[str, str]:
        """The clustered measures that only repeat an earlier one, each with that one's name."""
        values, preparation = self.sample.values, self.intake.preparation
        if values is None or preparation is None or self.intake.reduction:
            return {}
        if len(values) < _LEAST_ROWS_TO_CORRELATE or values.shape[1] > _MOST_COLUMNS_TO_CORRELATE:
            return {}
        is_measure = [each.kind == "measure" for each in preparation.variables]
        measures = pd.DataFrame(values, columns=self.columns).loc[:, is_measure].dropna()
        measures = measures.loc[:, measures.nunique() > 2]
        if measures.shape[1] < 2:
            return {}
        is_same = np.triu(np.abs(np.corrcoef(measures, rowvar=False)) >= _SAME_MEASURE, 1)
        names = measures.columns
        return {names[later]: names[first] for first, later in np.argwhere(is_same)[::-1]}

    @property
    def indices(self) -> pd.DataFrame:
        """By k: the `verdict`, every index of quality, and the least `stability` of a cluster."""
        rows = {
            k: {"verdict": each.verdict, **each.quality.indices, "stability": each.stability.min()}
            for k, each in self.solutions.items()
        }
        return pd.DataFrame.from_dict(rows, "index").rename_axis("k")

    @property
    def banner(self) -> pd.DataFrame:
        """The clusters against every variable. It is empty for a matrix of distances.

        A row is a `variable`, a `statistic` (mean, share or top_two) and any `category`. Under
        each of these headings is a column for each cluster, by its name or else its number:

        - `value`, the weighted mean or share; `base`, the cases that have the variable; and
          `effective_base`, Kish's number of them. These three also have a column for `all`.
        - `index`, the value with that of `all` as 100.
        - `letters`, the clusters that it is significantly above; A is cluster 1. Where the clusters
          do not differ, a row has at most a 5% chance of any letter.

        Single columns give the variable's `label`, the `p` of a test of all the clusters, and
        whether it was `clustered_on`. Such a variable has no `p` and no letters.
        """
        solution, intake = self.solution, self.intake
        if solution.profile is None or intake.roles is None:
            return pd.DataFrame()
        return banner_table(
            solution.profile.sums,
            intake.roles,
            self.columns,
            solution.differences.anova["p"].dropna().to_dict() if solution.differences else {},
            intake.variable_labels,
            [solution.names.get(number, number) for number in solution.sizes.index],
        )

    def command(self, k: int | None = None) -> str:
        """Return the command that repeats the analysis, or that gives its solution for `k`.

        For a table that came from memory it is the Python call.
        """
        settings = self.settings if k in (None, self.k) else self._settings_at(k)
        return command_line("analyze", self.intake.file, settings)

    def command_on(self, columns: list[str]) -> str:
        """Return the command for a default analysis of the same table on `columns` alone."""
        settings = self.settings.part(ColumnOptions).part(
            Settings, columns=columns, exclude=None, seed=0
        )
        return command_line("analyze", self.intake.file, settings)

    def _without_branch(self) -> Settings:
        """Drop the branch. Name the method if that, or a height, alone kept `auto` to a tree."""
        settings = self.settings
        if settings.method == "auto" and settings.given("height", "branch", "branch_cluster"):
            settings = replace(settings, method=self.method)
        return replace(settings, branch=None, branch_cluster=None)

    def _settings_at(self, k: int | None) -> Settings:
        unedited = replace(self._without_branch(), merge=None, names=None)
        return unedited if k == self.unmerged_k else replace(unedited, k=k or "auto", height=None)


@dataclass(frozen=True, eq=False, repr=False)
class Compared:
    """All that the report of a comparison shows.

    Attributes
    ----------
    k, is_k_chosen
        The number of clusters, and whether the first method's evidence chose it.
    analyses
        Each method's analysis at that k. A method that comes twice ends in _2.
    methods
        By method: the `verdict`, the tree's `cophenetic` correlation and `coefficient`, the
        `explained` share, the `silhouette`, the least `stability`, and the `largest` and
        `smallest` cluster's size.
    adjusted_rand
        Every grouping against every other: the methods, and `against`.
    against, outcome
        The names of the other grouping and of the outcome, if there are any.
    agreements
        By method: its agreement with that other grouping, or without one, with the first method.
    explained
        By `grouping` and `target` ("data" or "outcome"): the `explained` share of its scatter,
        beside that of random groupings of the same sizes, as in `agreement`.
    command
        The command, or the call, that repeats the comparison.
    """

    k: int
    is_k_chosen: bool
    analyses: Mapping[str, Findings]
    methods: pd.DataFrame
    adjusted_rand: pd.DataFrame
    against: str | None
    outcome: str | None
    agreements: dict[str, Agreement]
    explained: pd.DataFrame
    command: str

    @property
    def first(self) -> Findings:
        """The first method's analysis."""
        return next(iter(self.analyses.values()))
