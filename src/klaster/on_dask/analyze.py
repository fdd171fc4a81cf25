"""`analyze` for a Dask DataFrame, or for files and a scheduler."""

import os
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from klaster.analysis.settings import Settings
from klaster.analysis.study import Study
from klaster.arrays import Data, Floats
from klaster.errors import KlasterError, listing, option
from klaster.explain.variables.correlations import WeightSummary
from klaster.explain.variables.published import refuse_correlations
from klaster.kernels.scatter import Scatter, scatter
from klaster.methods.auto import carry_over_on_dask
from klaster.methods.choosing import can_search, make_plan, reserve_categories
from klaster.methods.partition import Clustering
from klaster.methods.registry import METHODS
from klaster.on_dask.cache import RowCache
from klaster.on_dask.methods import cluster_on_dask, remote_rows
from klaster.on_dask.outputs import DaskOutputs, Labeller
from klaster.on_dask.rows import BlockReader, CachedBlock, CachedRows, DaskRows, DaskValues
from klaster.on_dask.scan import Scan, scan_table
from klaster.on_dask.selection import Selector
from klaster.on_dask.table import DaskTable, table_of_files, table_of_frame
from klaster.on_dask.workers import workers_at
from klaster.options.kinds import as_list
from klaster.rows.intake import Intake
from klaster.rows.loading import (
    is_dask_frame,
    is_unused,
    reduced_preparation,
    refuse_reading_options,
    require_two_rows,
)
from klaster.rows.options import FOR_CASES, FOR_ROLES
from klaster.tables.preparation.fitted import Preparation
from klaster.tables.preparation.fitting import fit_preparation, merged
from klaster.tables.preparation.long_form import refuse_long_form, repeated_owners
from klaster.tables.preparation.prepared import refuse_distances, without_sparse_columns
from klaster.tables.preparation.roles import Roles, assign_roles
from klaster.tables.preparation.totals import find_totals
from klaster.tables.preparation.variables import read_values
from klaster.tables.reading.cells.categories import usual_spellings
from klaster.tables.reading.options import ReadOptions
from klaster.tables.weights import CaseWeights
from klaster.tables.writing.atomic import Location


def analyze_on_dask(data: Data | Location, settings: Settings) -> tuple[Study, DaskOutputs]:
    """Cluster and describe all the rows where they are. Only summaries and samples come back."""
    workers = workers_at(settings.scheduler)
    check_settings(settings)
    if settings.scheduler:  # A report is handed on, so it shows no address. Any gives the same.
        settings = replace(settings, scheduler="local")
    if not isinstance(data, str | os.PathLike):
        refuse_reading_options(settings)
        if not is_dask_frame(data):
            raise KlasterError("A scheduler works on files or on a Dask DataFrame. Pass one.")
    with workers:
        if isinstance(data, str | os.PathLike):
            table = table_of_files(
                data, settings.part(ReadOptions), partial(is_unused, settings, ()), workers
            )
        else:
            table = table_of_frame(data, workers)
        coded = [*as_list(settings.categorical), *as_list(settings.ordered)]
        table, found = scan_table(table, coded, settings.seed)
        selector = _selector(table, found, settings)
        cache = RowCache(table, selector)
        with cache:
            cached, intake = _prepare(cache, selector, found, settings)
            if settings.method == "auto" and can_search(intake, settings):
                cached, intake, clustering = _searched(cached, intake, found, settings)
            else:
                clustering = cluster_on_dask(cached, settings)
            assert intake.preparation
            study = Study(DaskRows(cached), intake, clustering, settings)
            labeller = Labeller(cache.selector, intake.preparation)
            return study, DaskOutputs(table, found, labeller, study.sample)


def check_settings(settings: Settings) -> None:
    """Refuse what needs all the rows in one place, and say what does not."""
    methods = [name for name, method in METHODS.items() if method.runs_on_dask]
    possible = {"method": methods, "metric": ["euclidean"]}
    for name, given in settings.given(*possible).items():
        if given not in possible[name]:
            shown = given if isinstance(given, str) else type(given).__name__
            raise KlasterError(
                f"The {name} {shown} cannot run on Dask. These can: {', '.join(possible[name])}."
            )
    if settings.missing == "pairwise":
        raise KlasterError(
            f"{option('missing', 'pairwise')} cannot run on Dask. The other treatments can."
        )
    for name in settings.given("similarity", "branch"):
        raise KlasterError(
            f"{option(name)} needs every row in memory, so it cannot run on Dask. What can: "
            f"{', '.join(methods)}, on a table of variables, cut by {option('k')} or "
            f"{option('height')}."
        )
    for name, given in settings.given(*FOR_CASES).items():
        if hasattr(given, "dask") or np.ndim(given):
            raise KlasterError(f"On Dask, the {name} are a column of the table: give its name.")


def _selector(table: DaskTable, found: Scan, settings: Settings) -> Selector:
    """Give each column its role, and refuse what holds no cases, by the rows of the scan."""
    rows = found.rows
    if not settings.rows_are_cases:
        refuse_correlations(rows)
    roles = assign_roles(
        _in_one_spelling(rows) if table.files else rows,
        known=dict.fromkeys(found.running or (), "running_number"),
        row_names=settings.row_names,
        variable_labels=table.variable_labels,
        **settings.given(*FOR_ROLES, "variable_weights"),
    )
    may_drop_columns = settings.missing == "auto" and settings.columns is None
    if may_drop_columns and (values := _if_readable(found.sample, roles)) is not None:
        roles, _ = without_sparse_columns(roles, values)
    if not settings.rows_are_cases:
        refuse_long_form(rows, roles)
    if (values := _if_readable(rows, roles)) is not None:
        if settings.columns is None:
            refuse_distances(values)
        if not settings.keep_totals:
            _refuse_totals(rows, roles, values)
    row_names = settings.row_names and not roles.excludes_label
    first_rows = np.cumsum([0, *found.lengths])
    return Selector(roles, settings.missing, first_rows, len(table.files), row_names)


def _if_readable(sample: pd.DataFrame, roles: Roles) -> Floats | None:
    """Return the variables' values, or None for a bad cell: a worker will name its line."""
    try:
        return read_values(sample, roles.variables)
    except KlasterError:
        return None


def _refuse_totals(sample: pd.DataFrame, roles: Roles, values: Floats) -> None:
    """Stop at totals among the sampled rows, since a worker sees too few rows to tell one."""
    totals = find_totals(sample, roles.variables, values)
    if len(totals):
        shown = [""] if roles.excludes_label else totals
        names = listing(dict.fromkeys(name or "a row without a name" for name in shown))
        raise KlasterError(
            f"Some rows are totals of others: {names}. On Dask they cannot be left out. Remove "
            f"them, run without {option('scheduler')}, or give {option('keep_totals', True)}."
        )


def _prepare(
    cache: RowCache, selector: Selector, found: Scan, settings: Settings
) -> tuple[CachedRows, Intake]:
    """Cache the used rows on the workers, and fit the preparation to all of them."""
    roles, path = selector.roles, cache.table.path
    by_partition = cache.fill(selector)
    missing = merged(by_partition).treatment(selector.missing)
    if selector.missing == "auto" and missing == "estimate":  # that keeps more rows
        by_partition = cache.fill(replace(selector, missing=missing))
    counts = merged(by_partition)
    counts.require_enough()
    require_two_rows(counts.n_used)
    starts = np.cumsum([0, *(each.n_used for each in by_partition)])
    # As in memory, weights that are not whole numbers get a mean of 1.
    weight_unit = counts.weight / counts.n_cases if counts.has_fractions else 1.0
    reader = BlockReader(roles, starts, counts.n_cases, weight_unit)
    values, reduction = DaskValues(CachedRows(cache, reader)), None
    preparation = fit_preparation(
        values,
        roles.variables,
        missing=missing,
        variable_weights=roles.variable_weights,
        centred=roles.batteries if settings.centre_rows else None,
        **settings.given("scale", "bins"),
    )
    if settings.reduce:
        sums = values.summarise(partial(_scatter, preparation))
        weighing = values.cached.summarise(_weighing, "Preparing the columns")
        preparation, reduction = reduced_preparation(preparation, sums, weighing, settings)
    intake = Intake.of(path.absolute().name if path else "", found.told, counts, settings)
    intake = replace(intake.with_roles(roles, values), preparation=preparation, reduction=reduction)
    intake = replace(intake, variable_labels=cache.table.variable_labels)
    if not settings.rows_are_cases and (owners := repeated_owners(found.rows, roles)):
        intake = replace(intake, owners=replace(owners, count=None))
    cached = CachedRows(cache, replace(reader, preparation=preparation))
    return cached, intake if settings.row_names else intake.without_names()


def _searched(
    cached: CachedRows, intake: Intake, found: Scan, settings: Settings
) -> tuple[CachedRows, Intake, Clustering]:
    """Let the default method choose on a sample, and then prepare and label all the rows."""
    cache, sample = cached.cache, DaskRows(cached).sample(None, settings.seed)
    assert sample.values is not None
    reserve = {
        each: sample.table[each.name].cat.codes.replace(-1, np.nan).to_numpy(np.float64)
        for each in reserve_categories(cache.selector.roles, settings)
    }
    plan, values = make_plan(sample.values, reserve, sample.cases, intake, settings)
    if plan.roles is not cache.selector.roles:
        selector = replace(cache.selector, roles=plan.roles, missing=settings.missing)
        cached, intake = _prepare(cache, selector, found, settings)
    assert intake.preparation
    preparation = plan.scaled(intake.preparation)
    cached = replace(cached, reader=replace(cached.reader, preparation=preparation))
    searched = preparation.apply(values[plan.choice.rows])
    clustering = carry_over_on_dask(plan, np.nan_to_num(searched), remote_rows(cached), settings)
    return cached, replace(intake, preparation=preparation), clustering


def _scatter(preparation: Preparation, values: Floats, weights: Floats) -> Scatter:
    return scatter(preparation.apply(values), weights=weights)


def _weighing(block: CachedBlock) -> WeightSummary:
    return WeightSummary.of(CaseWeights(block.weights(), block.frequencies()))


def _in_one_spelling(table: pd.DataFrame) -> pd.DataFrame:
    """Make one category of "Male" in one file and "male" in another, as within a file."""
    table = table.copy(deep=False)
    for name, column in table.select_dtypes("str").items():
        counts = column.value_counts()
        if usual := usual_spellings(pa.array(counts.index), counts.to_numpy()):
            table[name] = column.replace(usual)
    return table
