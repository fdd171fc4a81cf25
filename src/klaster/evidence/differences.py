"""How clusters differ on each variable: one-way ANOVA and t tests, with only valid p-values."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import fdtrc, stdtr

from klaster.arrays import Flags, Floats
from klaster.errors import choose
from klaster.kernels.moments import Moments, moments
from klaster.tables.inputs import as_groups, as_matrix, as_weights


@dataclass(frozen=True)
class Differences:
    """Tests of the clusters' means.

    A test cannot confirm a difference that clustering was asked to make. So for a variable that
    was `clustered_on` the `p` columns are empty, and only the `textbook` ones hold what other
    programs print.

    Attributes
    ----------
    anova
        By variable, greatest `eta_squared` first: `between_ss`, `within_ss`, `df_between`,
        `df_within`, `f`, `eta_squared`, `p`, `p_textbook`, `clustered_on`.
    t_tests
        For each `variable` and pair of clusters (`first`, `second`): the `difference` of the
        means; Student's `t`, `df`, `p`, `p_textbook`; `welch_t`, `welch_df`, `welch_p`,
        `welch_p_textbook`.
    """

    anova: pd.DataFrame
    t_tests: pd.DataFrame


def differences(
    table: Any,
    labels: Any,
    *,
    clustered_on: Collection[Hashable] | None = None,
    weights: Any = None,
) -> Differences:
    """Compare the clusters' means on each column.

    Parameters
    ----------
    table
        Rows x columns of numbers. A missing value is left out of its own column only.
    labels
        Each row's cluster.
    clustered_on
        The columns that made the clusters: by default, all. For groups given from outside, ``[]``.
    weights
        Case weights.
    """
    matrix = as_matrix(table, allow_missing=True, allow_symmetric=True)
    groups = as_groups(labels, len(matrix.rows))
    counts = as_weights(weights, len(matrix.rows))
    named = [clustered_on] if isinstance(clustered_on, str) else clustered_on
    made = matrix.columns if named is None else [choose("column", n, matrix.columns) for n in named]
    sums = moments(matrix.values, groups.codes, len(groups.names), counts)
    return differences_from(sums, matrix.columns, groups.names, made)


def differences_from(
    sums: Moments, columns: pd.Index, clusters: pd.Index, clustered_on: Collection[Hashable]
) -> Differences:
    """Make the tables from the moments of `columns` by cluster."""
    is_circular = columns.isin(list(clustered_on))
    with np.errstate(divide="ignore", invalid="ignore"):
        anova = _anova(sums, is_circular).set_axis(columns.rename("variable"))
        t_tests = _t_tests(sums, is_circular, columns, clusters)
    return Differences(anova.sort_values("eta_squared", ascending=False, kind="stable"), t_tests)


def _anova(sums: Moments, is_circular: Flags) -> pd.DataFrame:
    between = (sums.weight * (sums.mean - sums.pooled().mean) ** 2).sum(axis=0)
    within = sums.squares.sum(axis=0)
    n_groups = np.count_nonzero(sums.weight, axis=0)
    df_between = np.maximum(n_groups - 1, 0)
    df_within = np.maximum(sums.weight.sum(axis=0) - n_groups, 0)
    f = (between / df_between) / (within / df_within)
    return pd.DataFrame(
        {
            "between_ss": between,
            "within_ss": within,
            "df_between": df_between,
            "df_within": df_within,
            "f": f,
            "eta_squared": between / (between + within),
            **_p_columns("", fdtrc(df_between, df_within, f), is_circular),
            "clustered_on": is_circular,
        }
    )


def _t_tests(
    sums: Moments, is_circular: Flags, columns: pd.Index, clusters: pd.Index
) -> pd.DataFrame:
    pairs = np.array(np.triu_indices(len(clusters), 1))
    # Each array is 2 x (variables x pairs).
    size, mean, squares, variance = (
        field.T[:, pairs].transpose(1, 0, 2).reshape(2, -1)
        for field in (sums.weight, sums.mean, sums.squares, sums.variance)
    )
    difference = np.where(size.all(axis=0), mean[0] - mean[1], np.nan)
    df = np.maximum(size.sum(axis=0) - 2, 0)
    errors = variance / size
    tests = {
        "": (squares.sum(axis=0) / df * (1 / size).sum(axis=0), df),
        "welch_": (
            errors.sum(axis=0),
            errors.sum(axis=0) ** 2 / (errors**2 / (size - 1)).sum(axis=0),
        ),
    }
    first, second = np.tile(pairs, len(columns))
    table = {
        "variable": columns.repeat(pairs.shape[1]),
        "first": clusters[first],
        "second": clusters[second],
        "difference": difference,
    }
    for prefix, (squared_error, freedom) in tests.items():
        t = difference / np.sqrt(squared_error)
        table |= {f"{prefix}t": t, f"{prefix}df": freedom}
        p = 2 * stdtr(freedom, -np.abs(t))
        table |= _p_columns(prefix, p, is_circular.repeat(pairs.shape[1]))
    return pd.DataFrame(table)


def _p_columns(prefix: str, p: Floats, is_circular: Flags) -> dict[str, Floats]:
    return {f"{prefix}p": np.where(is_circular, np.nan, p), f"{prefix}p_textbook": p}
