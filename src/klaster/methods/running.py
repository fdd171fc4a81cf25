"""Run a method of the registry: check that it suits the rows, choose the ks, and call it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from klaster import progress
from klaster.arrays import Data, Flags
from klaster.errors import KlasterError, option
from klaster.evidence.sampling import count_distinct
from klaster.methods.partition import Clustering, Fit, Partition, Stored
from klaster.methods.registry import MOST_CLUSTERS, MethodOptions
from klaster.metrics.space import Space
from klaster.partitions.kmeans import require_distinct
from klaster.rows.in_memory import RowsInMemory
from klaster.rows.loading import load_roles, load_rows
from klaster.rows.options import Name, TableOptions
from klaster.tables.preparation.column_types import has_over_two_values
from klaster.tables.preparation.roles import Roles
from klaster.tables.reading.source import Source
from klaster.tables.writing.atomic import Location

_USUAL_KS = range(2, 11)
# Nearly every table shows enough distinct rows among so many, which spares sorting the rest.
HEAD_ROWS = 1000
# These change only the coordinates, and latent classes are fitted to the variables themselves.
NOT_FOR_CLASSES = ("reduce", "variable_weights", "centre_rows")
ONLY_GAUSSIAN = ("covariance", *NOT_FOR_CLASSES)


def cluster_rows(rows: RowsInMemory, settings: MethodOptions) -> Clustering:
    """Make the partitions that the settings ask for."""
    if means_latent_classes(rows, settings):
        settings = replace(settings, method="latent_class")
    check_method(rows.space, settings)
    ks = ks_to_try(rows.space, rows.cases.n_cases, settings)
    clustering: Clustering = settings.entry.load().cluster(rows, ks, settings)
    return _without_empty_clusters(clustering)


def load_for_methods(
    data: Data | Location | Source,
    options: TableOptions,
    methods: Sequence[MethodOptions],
    set_aside: Sequence[Name] = (),
) -> list[RowsInMemory]:
    """Load the rows as each method takes them. A file is read once, and methods share their rows.

    Latent classes use categories beside measures, and keep rows with missing values. Those values
    are filled in only for the distances that the evidence and the maps rest on.
    """

    @cache
    def load(keeps_incomplete: bool = False, use_categories: bool = False) -> RowsInMemory:
        nonlocal data
        chosen = _keeping_incomplete_rows(options) if keeps_incomplete else options
        rows = load_rows(data, chosen, set_aside, use_categories=use_categories)
        data = rows.source if rows.intake.file else data
        return rows

    def load_for(settings: MethodOptions) -> RowsInMemory:
        if settings.method == "latent_class":
            return load(keeps_incomplete=True, use_categories=True)
        if load().intake.missing_values and means_latent_classes(load(), settings):
            return load(keeps_incomplete=True)
        return load()

    return [load_for(settings) for settings in methods]


def roles_for_method(source: Source, options: TableOptions, method: object) -> Roles:
    """Return the roles that `load_for_methods` gives, if possible without preparing rows."""
    if method == "latent_class":
        return load_roles(source, _keeping_incomplete_rows(options), use_categories=True)
    roles = load_roles(source, options)
    # Only the values tell whether a mixture means latent classes, which keep such columns.
    if method == "mixture" and (roles.table["reason"] == "mostly_missing").any():
        (rows,) = load_for_methods(source, options, [MethodOptions(method="mixture")])
        return rows.intake.roles or roles
    return roles


def _keeping_incomplete_rows(options: TableOptions) -> TableOptions:
    is_open = options.missing == "auto" and not options.is_matrix
    return replace(options, missing="impute") if is_open else options


def means_latent_classes(rows: RowsInMemory, settings: MethodOptions) -> bool:
    """Say whether a mixture is asked of variables that are at least half categories or yes/no.

    Normal distributions collapse on those. The options that only they have still ask for them.
    """
    is_gaussian = settings.given(*ONLY_GAUSSIAN)
    if settings.method != "mixture" or rows.prepared is None or is_gaussian:
        return False
    has_levels = np.array([bool(each.levels) for each in rows.prepared.preparation.variables])
    return bool(np.mean(has_levels | ~has_over_two_values(rows.prepared.values)) >= 0.5)


def check_method(space: Space, settings: MethodOptions) -> None:
    """Refuse a method that cannot run on these rows."""
    entry = settings.entry
    if entry.needs_coordinates and space.coordinates is None:
        is_pairwise = space.metric == "euclidean"
        obstacle = option("missing", "pairwise") if is_pairwise else f"the metric {space.metric}"
        raise KlasterError(
            f"The method {entry.name} works on complete Euclidean coordinates, so not with "
            f"{obstacle}. Drop that option, or use a tree such as {option('method', 'average')}."
        )
    if check := getattr(entry.load(), "check", None):
        check(space, settings)


def ks_to_try(space: Space, n_cases: float, settings: MethodOptions) -> list[int]:
    """Return the user's range, or 2 to 10 and the user's k, as far as the distinct rows go."""
    asked = settings.k_range or ([settings.fixed_k] if settings.fixed_k else [])
    usual = [k for k in _USUAL_KS if k < max(n_cases, 3) and not settings.k_range]
    ks = sorted({*asked, *usual})
    n_distinct = count_distinct(space.take(slice(HEAD_ROWS)))
    if n_distinct < ks[-1] and space.n_rows > HEAD_ROWS:
        n_distinct = count_distinct(space)
    if n_distinct < 2:
        raise KlasterError("Every row is the same in the columns used, so there are no clusters.")
    require_distinct(n_distinct, min(asked, default=2))
    return [k for k in ks if k <= n_distinct]


def with_ks_around(k: int, ks: list[int], space: Space, settings: MethodOptions) -> list[int]:
    """Add `k` and the numbers beside it, if it is past the usual ones. A user's range stands."""
    if settings.k_range or k < _USUAL_KS[-1]:
        return ks
    most = min(max(count_distinct(space.take(slice(HEAD_ROWS))), k), MOST_CLUSTERS)
    return sorted({*ks, *(each for each in (k - 1, k, k + 1) if each <= most)})


def fit_each_k(
    fit: Callable[[int], Partition | None], ks: list[int], stage: str
) -> dict[int, Partition]:
    """Call `fit` for each k, as one stage of progress. It returns None for a k that it skips."""
    partitions = {}
    for done, k in enumerate(ks):
        progress.report(stage, done / len(ks))
        with progress.listening(None):
            if partition := fit(k):
                partitions[k] = partition
    return partitions


def _without_empty_clusters(clustering: Clustering) -> Clustering:
    """Drop each partition that has an empty cluster. One that is needed drops only that cluster."""
    is_filled = {k: _filled_clusters(each) for k, each in clustering.partitions.items()}
    partitions = {k: each for k, each in clustering.partitions.items() if is_filled[k].all()}
    fixed_k = clustering.fixed_k
    if (needed := fixed_k or min(partitions or is_filled)) not in partitions:
        filled = is_filled[needed]
        partition = clustering.partitions[needed].mapped(np.where(filled, filled.cumsum() - 1, -1))
        fit = replace(partition.fit or Fit(), n_empty=needed - partition.k)
        partitions[partition.k] = replace(partition, fit=fit)
        fixed_k = fixed_k and partition.k
    return replace(clustering, partitions=dict(sorted(partitions.items())), fixed_k=fixed_k)


def _filled_clusters(partition: Partition) -> Flags:
    """Say which clusters hold a row. Only stored groups can be empty: leaves are made of rows."""
    if not isinstance(partition.groups, Stored):
        return np.ones(partition.k, np.bool_)
    is_held = np.zeros(len(partition.clusters), np.bool_)
    is_held[partition.groups.groups] = True
    return np.isin(np.arange(partition.k), partition.clusters[is_held])
