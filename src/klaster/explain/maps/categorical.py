"""Maps of counts (CA), of categories (MCA), and of categories beside measures (FAMD).

See Greenacre (2017), Correspondence Analysis in Practice, and for FAMD Pagès (2004).
"""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from klaster.arrays import Data, Floats, Weights
from klaster.errors import KlasterError, option
from klaster.explain.axes import (
    NEGLIGIBLE,
    axis_names,
    axis_signs,
    correlations_with_axes,
    principal_axes,
)
from klaster.explain.maps.projection import Projection
from klaster.kernels.cross_products import CrossProducts
from klaster.kernels.scatter import scatter
from klaster.kernels.threads import single_threaded_blas
from klaster.tables.inputs import as_frame, as_matrix, as_weights, name_row

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# Decomposing categories x categories takes cubic time. Fewer rows than this take the categories'
# place on one side, which leaves room for more on the other.
_MOST_CATEGORIES = 2_000


def correspondence_map(X: Data, weights: Weights | None, n_axes: int) -> Projection:
    """Place the rows and the columns of a table of counts, in principal coordinates."""
    counts = as_matrix(X, allow_symmetric=True)
    values, case_weights = counts.values, as_weights(weights, len(counts.rows))
    if values.min() < 0:
        row, column = np.argwhere(values < 0)[0]
        raise KlasterError(
            f"Correspondence analysis takes counts, and {name_row(counts.rows, row)} has "
            f"{values[row, column]:g} in column '{counts.columns[column]}'."
        )
    totals = np.einsum("ij->i", values)
    for row in np.flatnonzero(totals == 0)[:1]:
        raise KlasterError(f"Every count in {name_row(counts.rows, row)} is 0. Leave it out.")
    for column in np.flatnonzero(case_weights @ values == 0)[:1]:
        raise KlasterError(f"Every count in column '{counts.columns[column]}' is 0. Leave it out.")
    profiles = values / totals[:, None]
    with single_threaded_blas():
        if len(values) > values.shape[1]:
            eigenvalues, standard = _correspond((profiles.T * case_weights) @ values)
        else:
            roots, standard = _correspond((values * case_weights[:, None])[case_weights > 0])
            eigenvalues = roots**2
        rows = pd.DataFrame(profiles @ standard[:, :n_axes], counts.rows)
    return _with_columns("ca", rows, counts.columns, eigenvalues, standard)


def multiple_map(X: Data, weights: Weights | None, n_axes: int) -> Projection:
    """Place rows and categories by CA of the indicator matrix. Numbers are categories too."""
    frame = as_frame(X)
    indicators = _Indicators.of(frame, as_weights(weights, len(frame)))
    if len(frame) < len(indicators.names):
        weighted = indicators.weighted.T.toarray()
        roots, standard = _correspond(weighted[weighted.any(axis=1)])
        eigenvalues = roots**2
    else:
        eigenvalues, standard = _correspond(indicators.burt_table())
    rows = pd.DataFrame(indicators.matrix @ standard[:, :n_axes] / frame.shape[1], frame.index)
    return _with_columns("mca", rows, indicators.names, eigenvalues, standard)


def mixed_map(X: Data, weights: Weights | None, n_axes: int) -> Projection:
    """Place rows on the principal components of z scores and weighted indicators.

    A category lies at the mean of its rows.
    """
    frame = as_frame(X).infer_objects()
    shares = as_weights(weights, len(frame))
    shares /= shares.sum()
    is_measure = np.array([dtype.kind in "fiu" for dtype in frame.dtypes])
    if is_measure.all() or not is_measure.any():
        other = "pca" if is_measure.all() else "mca"
        raise KlasterError(
            f"FAMD needs both numbers and categories. For this table, use "
            f"{option('method', other)}."
        )
    measures = as_matrix(frame.loc[:, is_measure], allow_symmetric=True)
    indicators = _Indicators.of(frame.loc[:, ~is_measure], shares)
    sums, sizes = scatter(measures.values, weights=shares), shares @ indicators.matrix
    centred, width = measures.values - sums.centre, len(sums.centre)
    if len(frame) < width + len(sizes):
        deviations = np.hstack([centred, indicators.matrix.toarray() - sizes])
        covariance = CrossProducts.of(deviations * np.sqrt(shares)[:, None])
    else:
        crossed = indicators.weighted @ centred
        among = indicators.burt_table() - np.outer(sizes, sizes)
        covariance = CrossProducts(np.block([[sums.within.matrix, crossed.T], [crossed, among]]))
    units = np.sqrt(np.append(sums.within.diagonal, sizes))
    units[units == 0] = 1
    eigenvalues, vectors = principal_axes(covariance.divided(units), n_axes)
    vectors /= units[:, None]
    with single_threaded_blas():
        scores = centred @ vectors[:width] + indicators.matrix @ vectors[width:]
        scores -= sizes @ vectors[width:]
        loadings = correlations_with_axes(covariance, vectors)[:width]
    axes = _axes(eigenvalues)
    shown = axes.index[: vectors.shape[1]]
    return Projection(
        "famd",
        pd.DataFrame(scores, frame.index, shown),
        axes,
        pd.DataFrame(loadings, measures.columns.rename("variable"), shown),
        pd.DataFrame(indicators.weighted @ scores / sizes[:, None], indicators.names, shown),
    )


@dataclass(frozen=True)
class _Indicators:
    """A sparse 0/1 column for each category that has any weight, and their weighted transpose."""

    matrix: "csr_array"
    weighted: "csr_array"
    names: pd.Index

    @classmethod
    def of(cls, frame: pd.DataFrame, weights: Floats) -> "_Indicators":
        from scipy.sparse import csr_array

        if frame.empty:
            raise KlasterError("The table is empty, so there is nothing to map.")
        places = np.empty(frame.shape, np.int64)
        names: list[tuple[Hashable, Hashable]] = []
        most = max(_MOST_CATEGORIES, _MOST_CATEGORIES**2 // len(frame))
        for number, (name, column) in enumerate(frame.items()):
            codes, levels = pd.factorize(column, sort=True)
            for row in np.flatnonzero(codes < 0)[:1]:
                raise KlasterError(
                    f"A value is missing in {name_row(frame.index, row)}, column '{name}'. Drop "
                    "the row, or make the missing value a category."
                )
            if len(names) + len(levels) > most:
                raise KlasterError(
                    f"The {len(levels):,} categories of column '{name}' take the table past the "
                    f"limit of {most:,}. Leave out a column that has many."
                )
            places[:, number] = codes + len(names)
            names += [(name, level) for level in levels]
        starts = np.arange(len(frame) + 1) * frame.shape[1]
        matrix = csr_array((np.ones(places.size), places.ravel(), starts), (len(frame), len(names)))
        index = pd.MultiIndex.from_tuples(names, names=["variable", "category"])
        if not (is_used := weights @ matrix > 0).all():
            matrix, index = matrix[:, is_used], index[is_used]
        weighted = matrix.T.tocsr()
        weighted.data = weights[weighted.indices]
        return cls(matrix, weighted, index)

    def burt_table(self) -> Floats:
        """Return the summed weights of the rows in each two categories."""
        return np.asarray((self.weighted @ self.matrix).toarray())


def _correspond(table: Floats) -> tuple[Floats, Floats]:
    """Return the singular values of a table's CA, and its columns' standard coordinates.

    The cross-products of a long table's columns, such as a Burt table, give the same coordinates.
    Their singular values are the long table's eigenvalues.
    """
    if min(table.shape) < 2:
        raise KlasterError("Correspondence analysis needs two rows and two columns, or more.")
    shares = table / table.sum()
    masses = shares.sum(axis=0)
    expected = np.outer(shares.sum(axis=1), masses)
    with single_threaded_blas():
        _, roots, axes = np.linalg.svd((shares - expected) / np.sqrt(expected), full_matrices=False)
    count = np.count_nonzero(roots[:-1] > NEGLIGIBLE)  # centring leaves the last one at 0
    if not count:
        raise KlasterError("All the rows have the same profile, so there is nothing to map.")
    standard = axes[:count].T / np.sqrt(masses)[:, None]
    return roots[:count], standard * axis_signs(standard)


def _with_columns(
    method: str, rows: pd.DataFrame, columns: pd.Index, eigenvalues: Floats, standard: Floats
) -> Projection:
    axes, count = _axes(eigenvalues), rows.shape[1]
    shown, principal = axes.index[:count], (standard * np.sqrt(eigenvalues))[:, :count]
    categories = pd.DataFrame(principal, columns, shown)
    return Projection(method, rows.set_axis(shown, axis=1), axes, categories=categories)


def _axes(eigenvalues: Floats) -> pd.DataFrame:
    table = {"eigenvalue": eigenvalues, "share": eigenvalues / eigenvalues.sum()}
    return pd.DataFrame(table, axis_names("dimension", len(eigenvalues)))
