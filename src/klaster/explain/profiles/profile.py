"""`profile`: the descriptives, contrasts and rules of a partition."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from klaster.arrays import Data, Floats, Labels, Weights
from klaster.errors import KlasterError, choose
from klaster.explain.profiles.columns import ColumnArrays, ProfileSample, draw_sample
from klaster.explain.profiles.descriptives import (
    MeasureSummary,
    ProfileSums,
    category_table,
    long_table,
    profile_sums,
)
from klaster.explain.profiles.rules import RuleSearch
from klaster.tables.inputs import as_frame, as_groups
from klaster.tables.weights import case_weights
from klaster.wording.explaining import cluster_description, cluster_rule

# A description fits on a line, and names only what is beyond chance (about 5%) and big enough to
# see: a quarter of a standard deviation, or ten points of a share.
_MOST_TRAITS = 3
_LEAST_V_TEST = 2.0
_LEAST_Z = 0.25
_VERY_Z = 2.0
_LEAST_RISE_IN_SHARE = 0.1
_MOST_FOR_A_RULE = 20  # variables of each cluster, which keeps the search quick in a wide table


@dataclass(frozen=True)
class Profile:
    """What each cluster is like, in the table's own units.

    Each `n` counts observed cases. A `size` sums their weights, and all else is weighted.

    Attributes
    ----------
    clusters
        By cluster: `size`, `share`, a one-line `description`, a short `rule`, the share of the
        rows meeting it that are in the cluster (`precision`), and the share of the cluster that
        meets it (`coverage`).
    overall
        By variable: the columns `n` to `max` of `measures`, for all the clustered rows.
    categories
        By cluster, variable and category: `n`, its `share` of the cluster, `overall_share`,
        the cluster's `share_of_category`, `v_test` and `strength`.
    traits
        The contrasts that the descriptions name: `variable`, `category` and the `trait`, which is
        very_low, low, high or very_high for a measure, and always, mostly or often for a category.
    conditions
        The rules, a condition a row: `cluster`, `variable`, `operator` and `value`.
    skipped
        The columns that are neither measures nor categories, such as dates and names.
    sampled_rows
        How many rows the quantiles and rules rest on, or None if on all of them.
    sums
        The sums over all the rows, from which an analysis also makes its banner table.
    summary, strengths
        The numbers behind `measures`, and its column `strength` as clusters x measures. The long
        tables are made only when they are read, since an analysis has a profile for every k.
    """

    clusters: pd.DataFrame
    overall: pd.DataFrame
    categories: pd.DataFrame
    traits: pd.DataFrame
    conditions: pd.DataFrame
    skipped: tuple[Hashable, ...]
    sampled_rows: int | None
    sums: ProfileSums = field(repr=False)
    summary: MeasureSummary = field(repr=False)
    strengths: Floats = field(repr=False)

    @cached_property
    def measures(self) -> pd.DataFrame:
        """The statistics of each cluster and variable.

        They are `n`, `mean`, its 95% interval (`ci_low`, `ci_high`), `sd`, `min`, `p05`, `q1`,
        `median`, `q3`, `p95`, `max`, `overall_mean`, the mean and its interval in overall SDs from
        the overall mean (`z`, `z_low`, `z_high`), `v_test`, and `strength`, the correlation of the
        variable with being in the cluster.
        """
        index = pd.MultiIndex.from_product([self.clusters.index, self.overall.index])
        return long_table(self.summary.statistics(), index)

    @cached_property
    def contrasts(self) -> pd.DataFrame:
        """What sets each cluster apart, by cluster and rank, strongest first.

        The columns are `variable`, `category` (None for a measure), the cluster's mean or share
        (`value`), the `overall` one, `z`, `v_test` and `strength`.
        """
        measures = self.summary.comparisons()
        return _rank_contrasts(measures, self.overall.index, self.categories, self.clusters.index)


def profile(
    table: Data,
    labels: Labels,
    *,
    clustered_on: Iterable[Hashable] | None = None,
    weights: Weights | None = None,
    frequencies: Weights | None = None,
    seed: int = 0,
) -> Profile:
    """Describe each cluster, rank what sets it apart, and find a short rule for it.

    Parameters
    ----------
    table
        A DataFrame of measures and categories, or a 2-D array. Missing values are skipped.
    labels
        Each row's cluster; -1 or missing for none.
    clustered_on
        The columns that descriptions and rules may use. By default, all of them.
    weights
        Sampling weights. Their scale does not matter, and they never raise the sample size.
    frequencies
        Counts of identical cases: exactly as repeated rows.
    seed
        Fixes the sample on which quantiles and rules are found above 20,000 rows.

    References
    ----------
    The v-tests: Lebart, Morineau and Piron (1995), Statistique exploratoire multidimensionnelle.

    Examples
    --------
    >>> import klaster as kl
    >>> import pandas as pd
    >>> table = pd.DataFrame({"age": [21, 25, 28, 22, 61, 66, 70, 64]})
    >>> clusters = kl.profile(table, ["a"] * 4 + ["b"] * 4).clusters
    >>> clusters.loc["b", ["description", "rule"]].tolist()
    ['high age', 'age > 40']
    """
    frame = as_frame(table)
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()][0]
        raise KlasterError(f"Two columns are named '{repeated}': rename one.")
    groups = as_groups(labels, len(frame))
    cases = case_weights(weights, frequencies, len(frame))
    sample = draw_sample(frame, groups.codes, cases.weights, seed)
    columns = ColumnArrays.of(frame, sample.columns.kinds)
    sums = profile_sums(columns, groups.codes, len(groups.names), cases)
    if clustered_on is not None:
        known = set(frame.columns)
        clustered_on = [
            name if name in known else choose("column", name, frame.columns)
            for name in clustered_on
        ]
    return profile_from(sums, sample, groups.names, clustered_on)


def profile_from(
    sums: ProfileSums,
    sample: ProfileSample,
    names: pd.Index,
    clustered_on: Iterable[Hashable] | None,
) -> Profile:
    """Make the profile from the merged sums of all rows and a sample of them."""
    clusters, kinds = names.rename("cluster"), sample.columns.kinds
    variables = pd.Index(kinds.measures, dtype=object, name="variable")
    of_measures = MeasureSummary.of(sums.moments, sample)
    measures, categories = of_measures.comparisons(), category_table(sums.counts, clusters)
    contrasts = _rank_contrasts(measures, variables, categories, clusters)
    allowed = sample.columns.ordered if clustered_on is None else clustered_on
    usable = contrasts[contrasts["variable"].isin(list(allowed))]
    traits = _traits(usable)
    owners = clusters.get_indexer(traits.index.get_level_values("cluster"))
    own_traits = [traits.to_numpy()[owners == code] for code in range(len(clusters))]
    strongest = usable["variable"].groupby(level="cluster", sort=False).head(_MOST_FOR_A_RULE)
    search = RuleSearch(sample, set(strongest))
    rules, precisions, coverages = zip(*map(search.rule, range(len(clusters))), strict=True)
    summary = {
        "size": sums.sizes if (sums.sizes % 1).any() else sums.sizes.astype(np.int64),
        "share": sums.sizes / sums.sizes.sum(),
        "description": [cluster_description(each) for each in own_traits],
        "rule": [cluster_rule(rule) for rule in rules],
        "precision": precisions,
        "coverage": coverages,
    }
    conditions = [
        (cluster, *condition)
        for cluster, rule in zip(clusters, rules, strict=True)
        for condition in rule
    ]
    return Profile(
        pd.DataFrame(summary, clusters),
        long_table(of_measures.whole, variables),
        categories,
        traits,
        pd.DataFrame(conditions, columns=["cluster", "variable", "operator", "value"]),
        tuple(kinds.skipped),
        int(np.count_nonzero(sample.codes >= 0)) if sample.is_partial else None,
        sums,
        of_measures,
        measures["strength"],
    )


def _rank_contrasts(
    measures: dict[str, Floats], of_which: pd.Index, categories: pd.DataFrame, clusters: pd.Index
) -> pd.DataFrame:
    """Rank each cluster's variables by their correlation with being in it.

    A categorical variable is represented by its most over-represented category.
    """
    numbers = ["value", "overall", "z", "v_test", "strength"]
    of_measures = np.transpose(
        [measures[name].ravel() for name in ("mean", "overall_mean", *numbers[2:])]
    )
    of_categories = categories.reindex(columns=["share", "overall_share", *numbers[2:]])
    table = np.vstack([of_measures, of_categories.to_numpy()])
    # Both tables run cluster by cluster, through the same variables.
    n_measures, n_levels = len(of_which), len(categories) // len(clusters)
    levels = categories.index[:n_levels]
    names = [*of_which.tolist(), *levels.get_level_values("variable")]
    variables = pd.Index(names, dtype=object, tupleize_cols=False)
    shown = np.array([*[None] * n_measures, *levels.get_level_values("category")], object)
    each = np.arange(len(clusters))
    owners = np.append(each.repeat(n_measures), each.repeat(n_levels))
    places = np.arange(len(variables))
    places = np.append(
        np.tile(places[:n_measures], len(each)), np.tile(places[n_measures:], len(each))
    )

    strength = table[:, -1]
    rows = np.flatnonzero(strength == strength)
    rows, rivals = np.split(rows, [np.searchsorted(rows, len(of_measures))])
    rivals = rivals[np.argsort(-strength[rivals], kind="stable")]
    pairs = owners[rivals] * len(variables) + variables.factorize()[0][places[rivals]]
    rows = np.append(rows, np.sort(rivals[np.unique(pairs, return_index=True)[1]]))
    rows = rows[np.lexsort((-np.abs(strength[rows]), owners[rows]))]
    owners, places = owners[rows], places[rows]
    ranks = np.arange(len(rows)) - np.searchsorted(owners, owners) + 1
    index = pd.MultiIndex.from_arrays([clusters[owners], ranks], names=["cluster", "rank"])
    named = {"variable": variables.to_numpy()[places], "category": shown[places]}
    return pd.DataFrame(named, index, dtype=object).assign(
        **dict(zip(numbers, table[rows].T, strict=True))
    )


def _traits(contrasts: pd.DataFrame) -> pd.DataFrame:
    """Grade the contrasts that are both clear and large, and keep each cluster's first few."""
    z, rise = contrasts["z"], contrasts["value"] - contrasts["overall"]
    is_large = np.where(z.notna(), z.abs() >= _LEAST_Z, rise >= _LEAST_RISE_IN_SHARE)
    marked = contrasts[is_large & (contrasts["v_test"].abs() >= _LEAST_V_TEST)]
    kept = marked.groupby(level="cluster", sort=False).head(_MOST_TRAITS)
    z, share = kept["z"], kept["value"]
    grades = {
        "very_high": z >= _VERY_Z,
        "high": z > 0,
        "very_low": z <= -_VERY_Z,
        "low": z < 0,
        "always": share == 1,
        "mostly": share > 0.5,
    }
    traits = np.select(list(grades.values()), list(grades), "often")
    return kept[["variable", "category"]].assign(trait=traits)
