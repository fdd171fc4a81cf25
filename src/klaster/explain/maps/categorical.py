"""Maps of counts (CA), of categories (MCA), and of categories beside measures (FAMD)."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from klaster.arrays import Floats
from klaster.errors import KlasterError
from klaster.explain.axes import LinearMap, axis_names, axis_signs
from klaster.explain.maps.linear import principal_map
from klaster.explain.maps.projection import Projection
from klaster.kernels.moments import moments
from klaster.kernels.scatter import scatter
from klaster.kernels.threads import single_threaded_blas
from klaster.tables.inputs import Matrix, as_frame, as_matrix, as_weights, name_row

MOST_CATEGORIES = 2_000
MOST_INDICATORS = 200_000_000
_LEAST_ROOT = 1e-9


def correspondence_map(X: Any, weights: Any, n_axes: int) -> Projection:
    """Place the rows and the columns of a table of counts, in principal coordinates."""
    counts = as_matrix(X, allow_symmetric=True)
    values, case_weights = counts.values, as_weights(weights, len(counts.rows))
    for row, column in np.argwhere(values < 0)[:1]:
        raise KlasterError(
            f"Correspondence analysis takes counts, and {name_row(counts.rows, row)} has "
            f"{values[row, column]:g} in column '{counts.columns[column]}'."
        )
    for row in np.flatnonzero(~values.any(axis=1))[:1]:
        raise KlasterError(f"Every count in {name_row(counts.rows, row)} is 0. Leave it out.")
    for column in np.flatnonzero(case_weights @ values == 0)[:1]:
        raise KlasterError(f"Every count in column '{counts.columns[column]}' is 0. Leave it out.")
    roots, standard = _correspond((values * case_weights[:, None])[case_weights > 0])
    return _place("ca", counts, roots**2, standard[:, :n_axes])


def multiple_map(X: Any, weights: Any, n_axes: int) -> Projection:
    """Place rows and categories by CA of the indicator matrix. Numbers are categories too."""
    frame = as_frame(X)
    case_weights = as_weights(weights, len(frame))
    indicators = _indicators(frame, case_weights)
    # The small Burt table has the same axes, and its singular values are their eigenvalues.
    sums = scatter(indicators.values, weights=case_weights)
    burt = sums.within / sums.weight[0] + np.outer(sums.centre, sums.centre)
    eigenvalues, standard = _correspond(np.maximum(burt, 0))
    return _place("mca", indicators, eigenvalues, standard[:, :n_axes])


def mixed_map(X: Any, weights: Any, n_axes: int) -> Projection:
    """Place rows on the principal components of z scores and weighted indicators.

    A category lies at the mean of its rows.
    """
    frame = as_frame(X).infer_objects()
    case_weights = as_weights(weights, len(frame))
    is_measure = np.array([dtype.kind in "fiu" for dtype in frame.dtypes])
    if is_measure.all() or not is_measure.any():
        other = "pca" if is_measure.all() else "mca"
        raise KlasterError(f"FAMD needs both numbers and categories. For this table, use {other}.")
    measures = as_matrix(frame.loc[:, is_measure], allow_symmetric=True)
    indicators = _indicators(frame.loc[:, ~is_measure], case_weights)
    # prince's FAMD takes no case weights, and is only this scaling before principal components.
    values, n_measures = np.hstack([measures.values, indicators.values]), len(measures.columns)
    sums, total = moments(values, weights=case_weights), case_weights.sum()
    spreads = np.append(sums.squares[0, :n_measures] / total, sums.mean[0, n_measures:])
    values /= np.sqrt(np.where(spreads > 0, spreads, 1))
    coded = Matrix(values, frame.index, pd.RangeIndex(values.shape[1]))
    found = principal_map(scatter(values, weights=case_weights), coded, n_axes)
    assert found.loadings is not None
    names, scores = axis_names("dimension", len(found.axes)), found.coordinates.to_numpy()
    shown, members = names[: scores.shape[1]], indicators.values.T * case_weights
    axes = found.axes.assign(eigenvalue=found.axes["eigenvalue"] * (total - 1) / total)
    return replace(
        found,
        method="famd",
        coordinates=found.coordinates.set_axis(shown, axis=1),
        axes=axes.set_axis(names),
        loadings=pd.DataFrame(
            found.loadings.to_numpy()[:n_measures], measures.columns.rename("variable"), shown
        ),
        categories=pd.DataFrame(
            members @ scores / members.sum(1)[:, None], indicators.columns, shown
        ),
        linear=None,
    )


def _correspond(table: Floats) -> tuple[Floats, Floats]:
    """Return the singular values of a table's CA, and its columns' standard coordinates."""
    from prince import CA

    if min(table.shape) < 2:
        raise KlasterError("Correspondence analysis needs two rows and two columns, or more.")
    with single_threaded_blas():
        # With every component asked for, the randomised solver is exact.
        model = CA(min(table.shape) - 1, n_iter=0, copy=False, random_state=0)
        model.fit(pd.DataFrame(table, copy=False))
    count = np.count_nonzero(model.svd_.s > _LEAST_ROOT)
    if not count:
        raise KlasterError("All the rows have the same profile, so there is nothing to map.")
    standard = model.svd_.V[:count].T / np.sqrt(model.col_masses_.to_numpy())[:, None]
    return model.svd_.s[:count], standard * axis_signs(standard)


def _place(method: str, counts: Matrix, eigenvalues: Floats, standard: Floats) -> Projection:
    """Put each row at the mean of its columns' standard coordinates."""
    names, count = axis_names("dimension", len(eigenvalues)), standard.shape[1]
    sums = LinearMap(np.zeros(len(standard)), standard).apply(counts.values)
    rows = sums / np.maximum(counts.values.sum(axis=1), 1e-300)[:, None]
    columns = standard * np.sqrt(eigenvalues[:count])
    return Projection(
        method,
        pd.DataFrame(rows, counts.rows, names[:count]),
        pd.DataFrame({"eigenvalue": eigenvalues, "share": eigenvalues / eigenvalues.sum()}, names),
        categories=pd.DataFrame(columns, counts.columns, names[:count]),
    )


def _indicators(frame: pd.DataFrame, weights: Floats) -> Matrix:
    """Return a 0/1 column for each category that has any weight."""
    factored = [pd.factorize(column, sort=True) for _, column in frame.items()]
    sizes = [len(levels) for _, levels in factored]
    if sum(sizes) > min(MOST_CATEGORIES, MOST_INDICATORS / max(len(frame), 1)):
        raise KlasterError(
            f"There are {sum(sizes):,} categories, {max(sizes):,} of them in column "
            f"'{frame.columns[np.argmax(sizes)]}'. The limits are {MOST_CATEGORIES:,} categories "
            f"and {MOST_INDICATORS:,} rows x categories. Leave it out, or map a sample."
        )
    blocks, names = [], []
    for name, (codes, levels) in zip(frame.columns, factored, strict=True):
        for row in np.flatnonzero(codes < 0)[:1]:
            raise KlasterError(
                f"A value is missing in {name_row(frame.index, row)}, column '{name}'. Drop the "
                "row, or give its gap a category."
            )
        used = np.flatnonzero(np.bincount(codes, weights))
        blocks.append(codes[:, None] == used)
        names += [(name, level) for level in levels[used]]
    columns = pd.MultiIndex.from_tuples(names, names=["variable", "category"])
    return Matrix(np.hstack(blocks).astype(np.float64), frame.index, columns)
