"""The default method: let the search choose, and carry its choice over to all rows and every k.

The search labels a sample. Ward's tree and k-means are then run on all the rows, or on Dask are
placed by a sketch of them. For any other choice, each leaf of Ward's tree takes the cluster of the
nearest sampled row.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from klaster.arrays import Floats, Ints
from klaster.evidence.agreement import commonest_labels
from klaster.evidence.groups import thresholds
from klaster.evidence.reclustering import partitions_by_k
from klaster.evidence.search.candidates import Reason, agreement_of
from klaster.kernels.moments import moments
from klaster.kernels.partitions.assignment import Assignment, nearest_centres
from klaster.methods import hierarchical, two_step
from klaster.methods.choosing import Plan, can_search, planned_rows
from klaster.methods.kmeans import SETTLED
from klaster.methods.partition import (
    CLUSTER_TYPE,
    Clustering,
    Fit,
    Nearest,
    Partition,
    RemoteRows,
    Search,
    Stored,
)
from klaster.methods.registry import METHODS, Method, MethodOptions
from klaster.methods.running import fit_each_k, ks_to_try, with_ks_around
from klaster.metrics.space import prepared_space
from klaster.model.rules import Centres
from klaster.partitions.kmeans import RowSource, lloyd
from klaster.partitions.two_step import auto_method
from klaster.rows.blocks import Block
from klaster.rows.in_memory import RowsInMemory
from klaster.trees.linkage import linkage

_DENSITY = Method("density", "joining dense regions", "auto")
# A group needs about so many rows in the search's sample to show a gap on every side.
_ROWS_A_GROUP = 25
# So many clusters of remote rows may stand beside the groups in a cut of the tree.
_MOST_REMOTE = 3
# The quick methods that may cluster resamples in the search's place, and how well they must agree.
_STAND_INS = ("ward", "kmeans")
_STAND_IN_AGREEMENT = 0.9


@dataclass(frozen=True, eq=False)
class _AllRows:
    """The prepared rows, in memory or on Dask.

    Attributes
    ----------
    cuts
        The cuts of Ward's tree, whose leaves are the rows or small groups of them.
    leaves, searched
        The points of those leaves, and of the rows that the search labelled.
    searched_leaves
        The leaf of each of those rows.
    source
        What sums the rows by their nearest centre: all of them, or on Dask their sketch.
    nearest
        Makes what puts each row with the nearest of some centres.
    n_cases
        The number of cases in all.
    """

    cuts: Clustering
    leaves: Floats
    searched: Floats
    searched_leaves: Ints
    source: Callable[[], RowSource]
    nearest: Callable[[Floats], Callable[[Block], Ints]]
    n_cases: float


def cluster(rows: RowsInMemory, ks: list[int], settings: MethodOptions) -> Clustering:
    """Search for the best clusters, or grow the usual tree if the options leave no choice."""
    if not can_search(rows.intake, settings):
        method = "ward" if rows.space.metric == "euclidean" else "average"
        if rows.space.coordinates is not None:
            method = auto_method(*rows.space.coordinates.shape)
        chosen = replace(settings, method=method)
        clustering: Clustering = chosen.entry.load().cluster(rows, ks, chosen)
        return clustering
    plan, rows = planned_rows(rows, settings)
    ks = ks_to_try(rows.space, rows.cases.n_cases, settings)  # fewer columns tell fewer rows apart
    ks = with_ks_around(plan.choice.k, ks, rows.space, settings)
    points, searched = rows.points, plan.choice.rows
    on_tree = replace(settings, method=auto_method(*points.shape))
    if on_tree.method == "ward":
        cuts, leaves, searched_leaves = _exact_cuts(plan, rows, ks, on_tree), points, searched
    else:
        cuts = two_step.cut_small_groups(rows, ks, on_tree)
        leaves = _leaf_centres(cuts)
        searched_leaves = nearest_centres(points[searched], leaves)[0]
    table = _AllRows(
        cuts,
        leaves,
        points[searched],
        searched_leaves,
        partial(Assignment, points, rows.weights),
        lambda centres: Stored(nearest_centres(points, centres)[0]),
        rows.cases.n_cases,
    )
    if plan.choice.classes is None:
        return replace(_carried_over(plan, table, settings), rows=rows)
    return replace(_with_search(_classes(plan, rows, cuts, settings), plan, table), rows=rows)


def cluster_on_dask(rows: RemoteRows, settings: MethodOptions) -> Clustering:
    """Run two-step, where the options leave no choice."""
    return two_step.cluster_on_dask(rows, replace(settings, method="two_step"))


def carry_over_on_dask(
    plan: Plan, searched: Floats, rows: RemoteRows, settings: MethodOptions
) -> Clustering:
    """Give all the rows the clusters that the search found among the points `searched`."""
    sketch = rows.sketch(settings)
    ks = with_ks_around(
        plan.choice.k, sketch.ks, prepared_space(rows.preparation, searched), settings
    )
    on_tree = replace(settings, method="two_step")
    cuts = two_step.cut_sketch(replace(sketch, ks=ks), rows.n_cases, on_tree)
    leaves = _leaf_centres(cuts)
    searched_leaves = nearest_centres(searched, leaves)[0]
    # Iterating over all the rows for every k would read them hundreds of times.
    source = partial(Assignment, sketch.points, sketch.weights)
    table = _AllRows(cuts, leaves, searched, searched_leaves, source, Nearest, rows.n_cases)
    return _carried_over(plan, table, settings)


def _exact_cuts(
    plan: Plan, rows: RowsInMemory, ks: list[int], settings: MethodOptions
) -> Clustering:
    """Cut Ward's tree. The columns take the search's order, so the file's settles no tie."""
    space, preparation = rows.space, rows.intake.preparation
    assert preparation
    if not preparation.has_categories:
        ranks = {place: rank for rank, place in enumerate(plan.choice.view.places)}
        order = np.argsort([ranks.get(place, -1) for place in plan.places], kind="stable")
        space = prepared_space(preparation, rows.points.take(order, axis=1), space.rows)
    tree = linkage(space, "ward", weights=rows.weights)
    return hierarchical.cut_tree(tree, ks, rows.cases.n_cases, settings)


def _leaf_centres(cuts: Clustering) -> Floats:
    rule = next(iter(cuts.partitions.values())).rule
    assert isinstance(rule, Centres)
    return rule.points


def _carried_over(plan: Plan, table: _AllRows, settings: MethodOptions) -> Clustering:
    choice, cuts = plan.choice, table.cuts
    ks = list(cuts.partitions)
    if own_k := _matching_cut(plan, table):
        return _with_search(cuts, plan, table, cut_at=own_k)
    if choice.method == "kmeans":
        return _with_search(_kmeans(plan, table, settings), plan, table)

    nearest, partitions = nearest_centres(table.leaves, table.searched)[0], {}
    for k in ks:
        if k <= len(choice.rows):
            found, labels = np.unique(choice.partition(k)[nearest], return_inverse=True)
            if len(found) == k or k == settings.fixed_k:
                clusters: Ints = labels.astype(CLUSTER_TYPE)
                partitions[len(found)] = replace(cuts.partitions[k], clusters=clusters)
                settings = replace(settings, k=len(found)) if k == settings.fixed_k else settings
    entry = replace(METHODS.get(choice.method, _DENSITY), module="auto", chooses_by_bic=False)
    found_by = Clustering(
        entry, partitions, settings.fixed_k, _stand_in(plan, table, settings.seed)
    )
    return _with_search(found_by, plan, table, is_extended=True)


def _matching_cut(plan: Plan, table: _AllRows) -> int | None:
    """Return the k at which Ward's tree of all the rows gives the search's clusters, if any.

    In a large table it may first set apart a few remote rows, which the sample has missed.
    """
    choice, tree = plan.choice, table.cuts.tree
    assert tree
    ks = [choice.k] if choice.method == "ward" else []
    if table.n_cases > thresholds.SAMPLE_ROWS and choice.reason is not Reason.SEGMENTS:
        ks += [k for k in table.cuts.partitions if choice.k < k <= choice.k + _MOST_REMOTE]
    for k in (k for k in ks if k <= tree.n_rows):
        if agreement_of(tree.cut(k)[table.searched_leaves], choice.labels) >= thresholds.SAME:
            return k
    return None


def _kmeans(plan: Plan, table: _AllRows, settings: MethodOptions) -> Clustering:
    """Iterate over the table, from the centres of the search's own partitions."""
    choice, source = plan.choice, table.source()
    is_sample = table.n_cases > thresholds.SAMPLE_ROWS
    tolerance = float(SETTLED * np.sqrt(table.searched.var(axis=0).mean())) if is_sample else 0.0

    def fit(k: int) -> Partition:
        labels = choice.partition(min(k, len(choice.rows)))
        means = moments(table.searched, labels, int(labels.max()) + 1, choice.weights).mean
        # Where the sample has too few distinct rows, the spare centres go to remote ones.
        run = lloyd(source, means[np.arange(k) % len(means)], tol=tolerance)
        numbers, groups = np.arange(k), table.nearest(run.centres)
        leaf_groups = Stored(nearest_centres(table.leaves, run.centres)[0]).groups
        rule, how = Centres(run.centres, numbers), Fit(converged=run.converged)
        return Partition(groups, numbers, rule, how, leaf_groups)

    partitions = fit_each_k(fit, list(table.cuts.partitions), "k-means")
    return Clustering(METHODS["kmeans"], partitions, settings.fixed_k, recluster="kmeans")


def _classes(
    plan: Plan, rows: RowsInMemory, cuts: Clustering, settings: MethodOptions
) -> Clustering:
    """Fit latent classes to all the rows, and unite those that the search has united."""
    choice, entry = plan.choice, replace(METHODS["latent_class"], chooses_by_bic=False)
    assert choice.classes
    assert cuts.tree
    ks = sorted({*cuts.partitions, *([] if settings.k_range else [choice.classes.k])})
    own_k = settings.fixed_k or (choice.k if choice.k in ks else settings.k)
    found: Clustering = entry.load().cluster(
        rows, ks, replace(settings, method=entry.name, k=own_k)
    )

    def codes(partition: Partition) -> Ints:
        return np.concatenate(rows.map(partition.groups))

    partitions = dict(found.partitions)
    if choice.k < choice.classes.k and {choice.k, choice.classes.k} <= partitions.keys():
        finer = partitions[choice.classes.k]
        owners = commonest_labels(choice.labels, codes(finer)[choice.rows], finer.k)
        if len(np.unique(owners)) == choice.k:
            partitions[choice.k] = finer.mapped(owners)
    leaves, n_leaves = codes(next(iter(cuts.partitions.values()))), cuts.tree.n_rows
    for k, each in partitions.items():
        partitions[k] = replace(each, leaf_groups=commonest_labels(codes(each), leaves, n_leaves))
    return replace(found, entry=entry, partitions=partitions)


def _stand_in(plan: Plan, table: _AllRows, seed: int) -> str | None:
    """Name a quick method that finds the search's clusters too, and so can cluster resamples."""
    choice = plan.choice
    # Genie cuts at gaps, so it cannot find clusters that overlap.
    for method in (*_STAND_INS, "genie") if choice.is_separated else _STAND_INS:
        (labels,) = partitions_by_k(table.searched, choice.weights, [choice.k], method, 5, seed)
        if agreement_of(labels, choice.labels) >= _STAND_IN_AGREEMENT:
            return method
    return None


def _with_search(
    clustering: Clustering,
    plan: Plan,
    table: _AllRows,
    *,
    cut_at: int | None = None,
    is_extended: bool = False,
) -> Clustering:
    """Add the tree, the search's own k and the gaps that it found, and its record."""
    choice, partitions, fixed_k = plan.choice, dict(clustering.partitions), clustering.fixed_k
    k = cut_at or choice.k
    if own := partitions.get(k):
        labels = own.leaf_clusters[table.searched_leaves].astype(np.int64)
        partitions[k] = replace(
            own, separate_groups=commonest_labels(choice.groups.labels, labels, k)
        )
        fixed_k = fixed_k or k
    n_cases, is_sample = len(choice.rows), table.n_cases > thresholds.SAMPLE_ROWS
    is_at_limit = is_sample and choice.groups.count * _ROWS_A_GROUP >= n_cases
    search = Search(
        choice.reason, k, n_cases, is_at_limit, plan.idle, is_extended and is_sample, bool(cut_at)
    )
    return replace(
        clustering,
        partitions=partitions,
        fixed_k=fixed_k,
        tree=table.cuts.tree,
        has_grouped_leaves=table.cuts.has_grouped_leaves,
        leaves=next(iter(table.cuts.partitions.values())).groups,
        search=search,
    )
