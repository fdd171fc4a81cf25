"""The tree of the variables, its groups, and a representative of each."""

from bisect import bisect_left

import numpy as np
import pandas as pd

from klaster.arrays import Data, Ints, Weights
from klaster.errors import KlasterError, as_count
from klaster.explain.axes import NEGLIGIBLE, correlations_with_axes
from klaster.explain.variables.correlations import Correlations
from klaster.explain.variables.tree import variable_tree
from klaster.kernels.threads import single_threaded_blas
from klaster.tables.inputs import as_matrix
from klaster.tables.weights import case_weights
from klaster.trees.tree import Tree

_BLOCK = 128  # so many groups are correlated with all the variables at a time


def cluster_variables(
    X: Data,
    method: str = "average",
    *,
    weights: Weights | None = None,
    frequencies: Weights | None = None,
) -> Tree:
    """Build the tree of the columns, at the distance 1 - |r|.

    Parameters
    ----------
    X
        Rows x columns of numbers. Their scales and signs do not matter.
    method
        The linkage.
    weights
        Sampling weights. Their scale does not matter, and they never raise the sample size.
    frequencies
        Counts of identical cases: exactly as repeated rows.

    Examples
    --------
    >>> import klaster as kl
    >>> birds = kl.read_table("examples/penguins.csv").dropna()
    >>> measures = birds.filter(regex="_mm|_g")
    >>> kl.cluster_variables(measures).cut(k=3).tolist()
    [0, 1, 2, 2]
    """
    return variable_tree(_correlate(X, weights, frequencies), method)


def variable_groups(
    X: Data,
    k: int | None = None,
    *,
    weights: Weights | None = None,
    frequencies: Weights | None = None,
) -> pd.DataFrame:
    """Cut the tree of the columns into `k` groups, and choose a variable to stand for each.

    Parameters
    ----------
    X
        Rows x columns of numbers.
    k
        The number of groups. By default the fewest, from two, that each have one dimension: a
        second eigenvalue of at most 1.
    weights
        Sampling weights. Their scale does not matter, and they never raise the sample size.
    frequencies
        Counts of identical cases: exactly as repeated rows.

    Returns
    -------
    pandas.DataFrame
        By variable: its `group`, from 0; its squared correlation with that group's first
        principal component (`r2_own`) and with the nearest other group's (`r2_next`); and
        whether it is the `representative`, which has the least (1 - r2_own) / (1 - r2_next).

    References
    ----------
    The rules for the number of groups and for representatives are those of SAS's VARCLUS.

    Examples
    --------
    >>> import klaster as kl
    >>> birds = kl.read_table("examples/penguins.csv").dropna()
    >>> measures = birds.filter(regex="_mm|_g")
    >>> kl.variable_groups(measures, k=3)["group"].tolist()
    [0, 1, 2, 2]
    """
    return groups_from(_correlate(X, weights, frequencies), k)


def groups_from(
    correlations: Correlations, k: int | None, tree: Tree | None = None
) -> pd.DataFrame:
    """Return the table of `variable_groups` from the correlations, and any tree of them."""
    products, count = correlations.products, len(correlations.columns)
    tree = variable_tree(correlations) if tree is None else tree

    def members_of(groups: Ints) -> list[Ints]:
        return np.split(np.argsort(groups, kind="stable"), np.bincount(groups).cumsum()[:-1])

    def all_have_one_dimension(k: int) -> bool:
        blocks = map(products.select, members_of(np.asarray(tree.cut(k))))
        return all((block.eigenvalues()[1:] <= 1 + NEGLIGIBLE).all() for block in blocks)

    with single_threaded_blas():
        if k is None:  # splitting a group never raises a second eigenvalue, so the search can halve
            k = bisect_left(range(count + 1), True, lo=2, key=all_have_one_dimension)
        if (k := as_count("k", k)) > count:
            raise KlasterError(f"{count} variables cannot make {k} groups.")
        groups = np.asarray(tree.cut(k))
        members, (entries, own, nearest) = members_of(groups), np.zeros((3, count))
        for each in members:  # each variable's entry in its group's first principal component
            entries[each] = products.select(each).eigen()[1][:, 0]
        for start in range(0, k, _BLOCK):
            is_member = groups[:, None] == np.arange(start, min(start + _BLOCK, k))
            squares = correlations_with_axes(products, is_member * entries[:, None]) ** 2
            own += (squares * is_member).sum(axis=1)
            nearest = np.maximum(nearest, (squares * ~is_member).max(axis=1))
    ratios = ((1 - own) / np.maximum(1 - nearest, 1e-12)).round(10)
    chosen = [each[ratios[each].argmin()] for each in members]
    table = {
        "group": groups,
        "r2_own": own,
        "r2_next": nearest,
        "representative": np.isin(np.arange(count), chosen),
    }
    return pd.DataFrame(table, correlations.columns)


def _correlate(X: Data, weights: Weights | None, frequencies: Weights | None) -> Correlations:
    matrix = as_matrix(X)
    return Correlations.of(matrix, case_weights(weights, frequencies, len(matrix.rows)))
