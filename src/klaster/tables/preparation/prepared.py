"""Prepare a table in one call."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import compress

import numpy as np
import pandas as pd

from klaster.arrays import Data, Flags, Floats, Ints, VariableWeights, Weights
from klaster.errors import KlasterError, choose, option
from klaster.kernels.order import value_order
from klaster.options.choices import TREATMENTS
from klaster.tables.inputs import Matrix, looks_like_distances, refuse_negative_counts
from klaster.tables.preparation.fitted import Preparation
from klaster.tables.preparation.fitting import OrderedRows, fit_preparation
from klaster.tables.preparation.roles import (
    Column,
    Columns,
    Orders,
    Roles,
    assign_roles,
    batteries_among,
)
from klaster.tables.preparation.selection import RowCounts, case_numbers, select_rows
from klaster.tables.preparation.totals import find_totals
from klaster.tables.preparation.variables import Variable, named_table, read_values
from klaster.tables.weights import CaseWeights, case_weights

_MOST_REPEATED_CASES = 1_000_000  # about a second's work


@dataclass(frozen=True)
class Prepared:
    """A table made ready. `matrix`, `values` and `weights` hold the kept rows, in its order.

    Attributes
    ----------
    table
        Every row and column as given, under distinct text names.
    roles, preparation
        The part that each column plays, and the fitted steps.
    kept
        Which of the table's rows are used.
    matrix
        What is clustered, with the columns ``preparation.axes``.
    values
        The variables in their original units, with categories as codes and NaN where missing.
    weights
        What each row counts for: its sampling weight times its frequency. None without either.
    frequencies
        The number of cases that each row stands for, or None.
    order
        The kept rows sorted by their values: sums in this order do not depend on the file's.
    counts
        The numbers of rows that were read, used and left out, and of missing values.
    totals
        The names of the rows that were left out as totals of others, under their positions.
    """

    table: pd.DataFrame
    roles: Roles
    preparation: Preparation
    kept: Flags
    matrix: Floats
    values: Floats
    weights: Floats | None
    frequencies: Floats | None
    order: Ints
    counts: RowCounts
    totals: pd.Series

    @cached_property
    def rows(self) -> pd.Index:
        """The kept rows' names: from the label column, or else the table's index."""
        label = self.roles.label
        names = self.table.index if label is None else pd.Index(self.table[label])
        return names if self.kept.all() else names[self.kept]

    @property
    def frame(self) -> pd.DataFrame:
        """The matrix with its row and column names."""
        return pd.DataFrame(self.matrix, self.rows, self.preparation.axes, copy=False)

    @cached_property
    def described(self) -> pd.DataFrame:
        """The kept rows of the variables and the describing columns, as floats and categoricals."""
        return typed_columns(self.table, self.roles)[self.kept].set_axis(self.rows)


def prepare(
    table: Data,
    *,
    columns: Columns | None = None,
    exclude: Columns | None = None,
    label: Column | None = None,
    weights: Column | Weights | None = None,
    frequencies: Column | Weights | None = None,
    categorical: Columns | None = None,
    ordered: Columns | Orders | None = None,
    measures: Columns | None = None,
    centre_rows: bool = False,
    scale: str = "auto",
    bins: int = 5,
    variable_weights: VariableWeights | None = None,
    missing: str = "auto",
    keep_totals: bool = False,
    metric: str = "euclidean",
    p: float = 2.0,
    row_names: bool = True,
    use_categories: bool = False,
    variable_labels: Mapping[str, str] | None = None,
) -> Prepared:
    """Give each column its role, and turn those that are clustered on into a matrix.

    Parameters
    ----------
    table
        A pandas or Polars DataFrame, or a 2-D array.
    columns, exclude
        The columns to cluster on, whatever they hold; or those to ignore.
    label
        The column that names the rows. By default, a file's index or the first text that differs in
        every row, unless such a column is excluded.
    weights, frequencies
        Sampling weights, and counts of identical cases: a column's name, or a number for each row.
    categorical
        Columns whose numbers are only codes of unordered categories.
    ordered
        Columns of ordered categories, or a mapping from each to its levels, lowest first.
    measures
        Numbers to use as they are: no value is a missing code, and no column a weight, a category
        or a survey's background.
    centre_rows
        Subtract each row's own mean from its ratings.
    scale
        auto, z, range, robust, decimal, none, log, rank or bins.
    bins
        The number of bins, for that scale.
    variable_weights
        A mapping from some variables' names, or a weight for each. A weight multiplies the
        variable's term in the distance.
    missing
        "drop" leaves out each row with a missing value. "estimate" keeps a row that has half of
        its values, and draws the others from those of like rows. "auto" drops if that costs at
        most 5% of the rows, and else estimates. "pairwise" keeps the values missing, and "impute"
        fills in the median or the commonest category.
    keep_totals
        Take rows such as "World" for cases. By default, totals of other rows are left out.
    metric, p
        The metric that the matrix is for, by its own name, and Minkowski's power. Gower's,
        Hamming's and Jaccard's use categories by default.
    row_names
        If false, text that may name the rows is set aside, unless another option asks for it.
    use_categories
        Use categories by default under any metric, as latent classes do.
    variable_labels
        By column, a label such as "Rim weight", which may tell more than the name.

    Examples
    --------
    >>> import pandas as pd
    >>> import klaster as kl
    >>> table = pd.DataFrame(
    ...     {"name": list("ABCD"), "age": [20, 30, 40, None], "height": [1.8, 1.6, 1.7, 1.9]}
    ... )
    >>> prepared = kl.prepare(table, missing="drop")
    >>> prepared.roles.table["role"].to_dict()
    {'name': 'label', 'age': 'clustered', 'height': 'clustered'}
    >>> prepared.frame["age"].to_dict()
    {'A': -1.0, 'B': 0.0, 'C': 1.0}
    >>> prepared.counts.left_out["missing_value"]
    1
    """
    table = named_table(table)
    missing = choose("treatment of missing values", missing, TREATMENTS)
    roles = assign_roles(
        table,
        columns=columns,
        exclude=exclude,
        label=label,
        weights=weights,
        frequencies=frequencies,
        categorical=categorical,
        ordered=ordered,
        measures=measures,
        variable_labels=variable_labels,
        variable_weights=variable_weights,
        metric=metric,
        row_names=row_names,
        use_categories=use_categories,
    )
    values = read_values(table, roles.variables)
    if missing == "auto" and columns is None:
        roles, values = without_sparse_columns(roles, values)
    if metric == "braycurtis":
        names = pd.Index([variable.name for variable in roles.variables])
        refuse_negative_counts(Matrix(values, named_table(table).index, names))
    if columns is None:
        refuse_distances(values)
    totals = pd.Series(dtype="str") if keep_totals else find_totals(table, roles.variables, values)
    if roles.excludes_label:
        totals[:] = ""
    select = partial(
        select_rows,
        values,
        [variable.name for variable in roles.variables],
        weights=case_numbers(table, roles.weights or weights, "weights"),
        frequencies=case_numbers(table, roles.frequencies or frequencies, "frequencies"),
        totals=totals.index.tolist(),
    )
    used = select(missing)
    if (missing := used.counts.treatment(missing)) == "estimate":
        used = select(missing)
    used.counts.require_enough()
    values = used.values
    cases = case_weights(used.weights, used.frequencies, len(values))
    weights = None if used.weights is None and used.frequencies is None else cases.weights
    frequencies = None if used.frequencies is None else cases.frequencies
    order = value_order(values, weights)
    preparation = fit_preparation(
        _rows_to_fit(values, cases, order),
        roles.variables,
        scale=scale,
        centred=roles.batteries if centre_rows else None,
        missing=missing,
        metric=metric,
        p=p,
        variable_weights=roles.variable_weights,
        bins=bins,
    )
    matrix = preparation.apply(values)
    return Prepared(
        table,
        roles,
        preparation,
        used.kept,
        matrix,
        values,
        weights,
        frequencies,
        order,
        used.counts,
        totals,
    )


def refuse_distances(values: Floats) -> None:
    """Stop at variables that could as well be a matrix of distances."""
    if looks_like_distances(values):
        raise KlasterError(
            "The table is symmetric with a zero diagonal, so it could be distances or rows. For "
            f"distances give {option('metric', 'precomputed')}; for rows, name the variables in "
            f"{option('columns')}."
        )


def without_sparse_columns(roles: Roles, values: Floats) -> tuple[Roles, Floats]:
    """Let the variables that are over half empty only describe, if enough others remain.

    More of such a column would be estimated than known. `values` may be a sample's.
    """
    is_missing = np.isnan(values)
    if not is_missing.any():
        return roles, values
    is_missing = is_missing[~is_missing.all(axis=1)]
    is_sparse = 2 * is_missing.sum(axis=0) > len(is_missing)
    if not is_sparse.any() or np.count_nonzero(~is_sparse) < min(2, len(is_sparse) / 2):
        return roles, values
    sparse, table = tuple(compress(roles.variables, is_sparse)), roles.table.copy()
    table.loc[[each.name for each in sparse], ["role", "reason"]] = "describes", "mostly_missing"
    roles = replace(
        roles,
        table=table,
        variables=tuple(compress(roles.variables, ~is_sparse)),
        variable_weights=tuple(compress(roles.variable_weights, ~is_sparse)),
        describing=roles.describing + sparse,
        batteries=batteries_among(roles.batteries, compress(roles.variables, ~is_sparse)),
    )
    return roles, values.compress(~is_sparse, axis=1)


def _rows_to_fit(values: Floats, cases: CaseWeights, order: Ints) -> OrderedRows:
    """Visit a row once for each of its cases, unless they are very many.

    The scales then round just as those of the repeated rows do, so that a tree breaks its ties
    the same way.
    """
    if not len(values) < cases.n_cases <= _MOST_REPEATED_CASES:
        return OrderedRows(values, cases.weights, order)
    order = value_order(values, weights := cases.sampling_weights)
    return OrderedRows(values, weights, order.repeat(cases.frequencies[order].astype(np.int64)))


def typed_columns(table: pd.DataFrame, roles: Roles) -> pd.DataFrame:
    """Return the variables and the describing columns: floats, or categoricals of text."""
    variables = (*roles.variables, *roles.describing)
    return shown_columns(roles, {each: each.read(table[each.column]) for each in variables})


def shown_columns(roles: Roles, read: Mapping[Variable, Floats]) -> pd.DataFrame:
    """Return the values that each variable has `read` as floats, or as categoricals of text."""
    columns = {
        # Only a describing column can hold an infinity.
        each.name: each.show(values) if each.levels else np.where(np.isinf(values), np.nan, values)
        for each, values in read.items()
    }
    places = {name: place for place, name in enumerate(roles.table.index)}
    in_order = sorted(read, key=lambda each: places[each.column])
    # A copy joins the columns into one block, which spares a wide table a later step for each.
    is_wide = len(columns) > len(next(iter(columns.values()), ()))
    return pd.DataFrame({each.name: columns[each.name] for each in in_order}, copy=is_wide)
