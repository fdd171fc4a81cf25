"""``klaster discriminant``: from a file to a rule, its report and the classified rows."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from klaster.arrays import Ints
from klaster.errors import choose
from klaster.explain.discriminant.analysis import discriminate, rule_settings
from klaster.explain.discriminant.result import DiscriminantAnalysis
from klaster.jobs.options import DiscriminantOptions, RowsOutput
from klaster.jobs.outcome import Outcome, with_report
from klaster.jobs.rows import (
    AddedRows,
    Input,
    file_name,
    group_column,
    load,
    plain_columns,
    rows_file,
)
from klaster.model.building import discriminant_model, with_baseline, with_choice_of_rows
from klaster.model.model import Model
from klaster.narrative.discriminant import discriminant_document
from klaster.options.repeating import command_line
from klaster.rows.in_memory import RowsInMemory
from klaster.tables.inputs import as_groups, as_matrix
from klaster.tables.preparation.column_types import earlier_results
from klaster.tables.preparation.fitted import Preparation


def run(file: Input, options: DiscriminantOptions, output: RowsOutput) -> Outcome:
    """Tell the groups apart. A key of the costs is a true group, or ``true>predicted``."""
    groups, costs, seed = options.groups, options.costs, options.seed
    rows = load(file, options, groups)
    column = group_column(rows, groups)
    known = as_groups(column, len(column))
    frame, preparation = plain_columns(rows, every_level=False)
    errors = costs and {_error(key, known.names): cost for key, cost in costs.items()}
    recipe = rule_settings(
        known,
        rows.cases,
        options.method,
        options.priors,
        errors,
        options.stepwise,
        options.f_enter,
        options.f_remove,
    )
    found = discriminate(as_matrix(frame, allow_symmetric=True), known, rows.cases, recipe, seed)

    is_clusters = column.name in earlier_results(list(rows.source.table.columns))
    added = found.posteriors.add_prefix("probability_")
    added.insert(0, "predicted", found.rows["predicted"].array)
    added.insert(1, "predicted_validated", found.rows["validated"].array)
    added.insert(2, "distance", found.rows["distance"].array)
    preparation = _steps_to_rule(found, preparation)
    places, others = _other_rows(found, preparation, rows)
    if len(places):
        added = pd.concat([added, others], ignore_index=True)
    command = command_line("discriminant", file_name(file), options)
    document = discriminant_document(
        found, rows, column.name, command, is_clusters=is_clusters, n_others=len(places), seed=seed
    )
    headlines = {
        "groups": column.name,
        "rows_used": len(frame),
        "columns": found.coefficients.index.tolist(),
        "accuracy": found.accuracy,
        "validated_accuracy": found.validated_accuracy,
        "outlook": asdict(found.outlook) | {"blind_group": str(found.outlook.blind_group)},
        "notes": found.notes,
        "settings": options.recorded(),
        "command": command,
    }
    decided = AddedRows(replace(rows, places=np.append(rows.places, places)), added)
    files = rows_file("discriminant", decided, output)
    files["model.json"] = _model(found, preparation, rows).save
    return with_report(found, document, headlines, output, files)


def _error(key: str, groups: pd.Index) -> Any:
    """Read a group's name, or two joined by ``>``. A name may hold that sign itself."""
    names = [str(group) for group in groups]
    splits = [(key[:at].strip(), key[at + 1 :].strip()) for at, c in enumerate(key) if c == ">"]
    if key in names or not splits:
        return choose("group", key, groups)
    return next((pair for pair in splits if set(pair) <= set(names)), splits[0])


def _steps_to_rule(found: DiscriminantAnalysis, preparation: Preparation) -> Preparation:
    """Return the steps from a table to the rule's columns, which ask for no other column."""
    used = found.coefficients.index
    is_used = pd.Index(preparation.axes).isin(used)
    starts = np.cumsum(preparation.widths) - preparation.widths
    is_read = np.logical_or.reduceat(is_used, starts)
    # An estimate of a missing value draws on all the columns.
    needed = (
        step
        for step, read in zip(preparation.scalings, is_read, strict=True)
        if read or step.likely
    )
    preparation = replace(preparation, scalings=tuple(needed))
    axes, rule = preparation.axes, found.rule
    if rule.basis is not None:
        basis = pd.DataFrame(rule.basis, used).reindex(axes, fill_value=0.0)
        return preparation.reduced(basis.columns, basis, -rule.means[0] @ rule.basis)
    if axes != used.tolist():
        preparation = preparation.reduced(used, np.equal.outer(axes, used.tolist()))
    return preparation


def _other_rows(
    found: DiscriminantAnalysis, preparation: Preparation, rows: RowsInMemory
) -> tuple[Ints, pd.DataFrame]:
    """Classify the rows that were left out, yet that the saved model would decide."""
    assert rows.prepared is not None
    rule, groups = found.rule.on_axes, found.groups.index
    places = np.setdiff1d(np.flatnonzero(~rows.prepared.kept), rows.prepared.totals.index)
    values = preparation.read(rows.prepared.table.iloc[places]) if len(places) else None
    if values is None or not (is_usable := preparation.usable(values)).any():
        return places[:0], pd.DataFrame()
    matrix = preparation.apply(values[is_usable])
    posteriors = rule.posterior(matrix)
    decided = rule.decide(posteriors)
    table = pd.DataFrame(posteriors, columns=groups).add_prefix("probability_")
    table["predicted"] = pd.Categorical.from_codes(decided, groups)
    table["distance"] = rule.squared_distances(matrix)[decided, np.arange(len(matrix))] ** 0.5
    return places[is_usable], table


def _model(found: DiscriminantAnalysis, preparation: Preparation, rows: RowsInMemory) -> Model:
    groups, rule = found.groups.index.tolist(), found.rule.on_axes
    model = discriminant_model(
        preparation, groups, rule.shares, rule.means, rule.covariances, costs=rule.costs
    )
    values = preparation.read(rows.source.table.iloc[rows.places])
    model = with_choice_of_rows(with_baseline(model, values, rows.weights), rows.intake)
    return model.remembering(rows.source.rules, rows.intake.reading.missing_codes)
