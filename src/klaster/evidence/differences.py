"""How clusters differ on each variable: one-way ANOVA and t tests, with only valid p-values."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import fdtrc, stdtr

from klaster.arrays import Data, Flags, Floats, Labels, Weights
from klaster.errors import choose
from klaster.kernels.sampling import CaseMoments, Means, case_moments, welch_test
from klaster.tables.inputs import as_groups, as_matrix
from klaster.tables.weights import case_weights


@dataclass(frozen=True)
class Differences:
    """Tests of the clusters' means.

    A test cannot confirm a difference that clustering was asked to make. So for a variable that
    was `clustered_on` the `p` columns are empty, and only the `textbook` ones hold what other
    programs print.

    With unequal sampling weights every test is design-based: `f` and `t` then rest on each mean's
    own sandwich variance, and `df_within` is that of `f`.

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
    _sums: CaseMoments = field(repr=False)
    _is_circular: pd.Series = field(repr=False)
    _clusters: pd.Index = field(repr=False)

    @cached_property
    def t_tests(self) -> pd.DataFrame:
        """The t tests. They are many, so they are made only when asked for."""
        is_circular, columns = self._is_circular.to_numpy(), self._is_circular.index
        with np.errstate(divide="ignore", invalid="ignore"):
            return _t_tests(self._sums, is_circular, columns, self._clusters)


def differences(
    table: Data,
    labels: Labels,
    *,
    clustered_on: Collection[Hashable] | None = None,
    weights: Weights | None = None,
    frequencies: Weights | None = None,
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
        Sampling weights. Their scale does not matter, and they never raise the sample size.
    frequencies
        Counts of identical cases: exactly as repeated rows.

    Examples
    --------
    >>> import klaster as kl
    >>> found = kl.differences([[1], [2], [3], [7], [8], [9]], [0, 0, 0, 1, 1, 1], clustered_on=[])
    >>> found.anova["f"].round(1).tolist()
    [54.0]
    """
    matrix = as_matrix(table, allow_missing=True, allow_symmetric=True)
    groups = as_groups(labels, len(matrix.rows))
    cases = case_weights(weights, frequencies, len(matrix.rows))
    named = [clustered_on] if isinstance(clustered_on, str) else clustered_on
    made = matrix.columns if named is None else [choose("column", n, matrix.columns) for n in named]
    sums = case_moments(
        matrix.values, groups.codes, len(groups.names), cases.weights, cases.frequencies
    )
    return differences_from(sums, matrix.columns, groups.names, made)


def differences_from(
    sums: CaseMoments, columns: pd.Index, clusters: pd.Index, clustered_on: Collection[Hashable]
) -> Differences:
    """Make the tables from the moments of `columns` by cluster."""
    is_circular = columns.astype(object).isin(list(clustered_on))  # Arrow's text is far slower
    with np.errstate(divide="ignore", invalid="ignore"):
        anova = _anova(sums, is_circular).set_axis(columns.rename("variable"))
    anova = anova.sort_values("eta_squared", ascending=False, kind="stable")
    return Differences(anova, sums, pd.Series(is_circular, columns), clusters)


def _within(sums: CaseMoments) -> tuple[Floats, Floats]:
    """Return each cluster's sum of squares, and its weight, with weights that average 1."""
    total = sums.weighted.weight.sum(axis=0)
    scale = sums.cases.sum(axis=0) / np.where(total > 0, total, 1)
    return sums.weighted.squares * scale, sums.weighted.weight * scale


def _design_means(sums: CaseMoments) -> Means:
    """Return the means with their sandwich variances. A cluster of one takes the pooled spread."""
    df = np.maximum(sums.cases - 1, 0).sum(axis=0)
    return sums.with_pooled_spread(sums.means(), _within(sums)[0].sum(axis=0) / df, df)


def _anova(sums: CaseMoments, is_circular: Flags) -> pd.DataFrame:
    squares, sizes = _within(sums)
    between = (sizes * (sums.weighted.mean - sums.weighted.pooled().mean) ** 2).sum(axis=0)
    within = squares.sum(axis=0)
    df_between = np.maximum(np.count_nonzero(sizes, axis=0) - 1, 0)
    df_within = np.maximum(sums.cases - 1, 0).sum(axis=0)
    f = (between / df_between) / (within / df_within)
    if (is_weighted := ~sums.has_equal_weights & (within > 0) & (df_between > 0)).any():
        design_f, _, design_df = welch_test(_design_means(sums), sizes > 0)
        f, df_within = np.where(is_weighted, [design_f, design_df], [f, df_within])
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
    sums: CaseMoments, is_circular: Flags, columns: pd.Index, clusters: pd.Index
) -> pd.DataFrame:
    pairs = np.array(np.triu_indices(len(clusters), 1))

    def paired(field: Floats) -> Floats:
        """Return 2 x (variables x pairs)."""
        return field.T[:, pairs].transpose(1, 0, 2).reshape(2, -1)

    def unpooled(means: Means) -> Floats:
        errors = paired(means.variance)
        squared_error = errors.sum(axis=0)
        return np.array([squared_error, squared_error**2 / (errors**2 / paired(means.df)).sum(0)])

    size, mean = paired(sums.cases), paired(sums.weighted.mean)
    difference = np.where(size.all(axis=0), mean[0] - mean[1], np.nan)
    df, squares = np.maximum(size.sum(axis=0) - 2, 0), paired(_within(sums)[0]).sum(axis=0)
    student = np.array([squares / df * (1 / size).sum(axis=0), df])
    if (is_weighted := ~sums.has_equal_weights.repeat(pairs.shape[1]) & (squares > 0)).any():
        student = np.where(is_weighted, unpooled(_design_means(sums)), student)
    tests = {"": student, "welch_": unpooled(sums.means())}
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
