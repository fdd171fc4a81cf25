"""``klaster variables``: from a file to the tree of its variables, its factors and their scores."""

from functools import partial

import numpy as np
import pandas as pd

from klaster.errors import KlasterError, option
from klaster.explain.variables.correlations import Correlations
from klaster.explain.variables.factors import factors_from
from klaster.explain.variables.groups import groups_from
from klaster.explain.variables.published import correlation_table, given_correlations
from klaster.explain.variables.tree import variable_tree
from klaster.jobs.options import RowsOutput, VariablesOptions
from klaster.jobs.outcome import Outcome, with_report
from klaster.jobs.rows import AddedRows, Input, file_name, load, plain_columns, rows_file
from klaster.narrative.variables import variables_document
from klaster.options.repeating import command_line
from klaster.rows.loading import is_unused
from klaster.rows.options import FOR_CASES, TableOptions
from klaster.rows.reading import read_and_announce
from klaster.tables.inputs import Matrix, as_matrix
from klaster.tables.names import matching_columns
from klaster.tables.reading.options import ReadOptions

_MOST_CUTS = 10


def run(file: Input, options: VariablesOptions, output: RowsOutput) -> Outcome:
    """Group and factor the variables, as `factors` and `variable_groups` do."""
    unused = partial(is_unused, options.part(TableOptions), ())
    source = read_and_announce(file, options.part(ReadOptions), unused)
    given = None if options.rows_are_cases else correlation_table(source.table)
    if given is not None:
        rows, correlations = None, _chosen_correlations(given, options)
        matrix = Matrix(
            np.empty((0, len(correlations.columns))), pd.Index([]), correlations.columns
        )
    elif options.n_cases:
        raise KlasterError(
            f"{option('n_cases')} is for a correlation matrix, and this table is none."
        )
    else:
        rows = load(source, options)
        matrix = as_matrix(plain_columns(rows, every_level=False)[0], allow_symmetric=True)
        correlations = Correlations.of(matrix, rows.cases)
    found = factors_from(
        correlations, matrix, options.n_factors, options.method, options.rotation, options.seed
    )
    tree = variable_tree(correlations)
    groups = groups_from(correlations, options.k, tree)
    representatives = groups[groups["representative"]].sort_values("group").index.tolist()
    ks = sorted({groups["group"].nunique(), *range(2, min(len(groups), _MOST_CUTS) + 1)})
    cuts = tree.cuts(ks).set_axis(ks, axis=1)
    command = command_line("variables", file_name(file), options)
    document = variables_document(found, correlations, tree, groups, cuts, rows or source, command)
    headlines = {
        "rows_used": len(matrix.rows),
        "columns": matrix.columns.tolist(),
        "n_factors": found.n_factors,
        "kmo": _finite(found.kmo),
        "bartlett": {name: _finite(value) for name, value in vars(found.bartlett).items()},
        "fit": {name: _finite(value) for name, value in vars(found.fit).items()},
        "representatives": representatives,
        "settings": options.recorded(),
        "command": command,
    }
    files = rows_file("variables", AddedRows(rows, found.scores), output) if rows else {}
    return with_report(found, document, headlines, output, files)


def _chosen_correlations(matrix: pd.DataFrame, options: VariablesOptions) -> Correlations:
    """Return the part of a given matrix that the options ask for."""
    for name in options.given(*FOR_CASES, "label", "scale", "missing"):
        raise KlasterError(f"{option(name)} is for cases, and the table is a correlation matrix.")
    wanted = matrix.columns.isin(matching_columns(options.columns or "*", matrix.columns))
    wanted &= ~matrix.columns.isin(matching_columns(options.exclude, matrix.columns))
    return given_correlations(matrix.loc[wanted, wanted], options.n_cases)


def _finite(value: float | None) -> float | None:
    """Return a number as JSON can hold it."""
    return float(value) if value is not None and np.isfinite(value) else None
