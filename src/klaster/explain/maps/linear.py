"""Principal components and canonical directions, from the merged sums of all rows.

Each function places the rows of the matrix that it is given, which may be a sample.
"""

import numpy as np
import pandas as pd

from klaster.arrays import Floats
from klaster.errors import KlasterError
from klaster.explain.axes import (
    NEGLIGIBLE,
    LinearMap,
    axis_names,
    axis_signs,
    correlations_with_axes,
    descending_eigen,
)
from klaster.explain.discriminant.canonical import Canonical, canonical_directions
from klaster.explain.discriminant.screening import screen
from klaster.explain.maps.projection import Projection
from klaster.kernels.scatter import Scatter
from klaster.tables.inputs import Matrix


def principal_map(sums: Scatter, matrix: Matrix, n_axes: int) -> Projection:
    """Place rows on the principal components. An axis's eigenvalue is its variance."""
    _refuse_one_point(sums)
    squares, vectors = descending_eigen(sums.total)
    squares = squares[squares > NEGLIGIBLE * squares[0]]
    vectors = vectors[:, : min(n_axes, len(squares))]
    linear = LinearMap(sums.centre, vectors * axis_signs(vectors))
    axes = {"eigenvalue": squares / (sums.weight.sum() - 1), "share": squares / squares.sum()}
    return _linear_map("pca", "pc", axes, linear, sums.total, matrix)


def canonical_map(sums: Scatter, matrix: Matrix, n_axes: int) -> Projection:
    """Place rows on the directions along which the groups of `sums` differ most."""
    _refuse_one_point(sums)
    if np.count_nonzero(sums.weight) < 2:
        raise KlasterError("A canonical map needs two groups or more. For one, use method 'pca'.")
    return map_on_directions(canonical_directions(sums, screen(sums)), sums, matrix, n_axes)


def map_on_directions(
    canonical: Canonical, sums: Scatter, matrix: Matrix, n_axes: int
) -> Projection:
    """Place rows on canonical directions that are already found."""
    linear = LinearMap(sums.centre, canonical.linear.coefficients[:, :n_axes])
    axes = {"eigenvalue": canonical.eigenvalues, "share": canonical.shares}
    return _linear_map("canonical", "canonical", axes, linear, sums.total, matrix)


def _linear_map(
    method: str,
    stem: str,
    axes: dict[str, Floats],
    linear: LinearMap,
    products: Floats,
    matrix: Matrix,
) -> Projection:
    names = axis_names(stem, len(axes["share"]))
    shown = names[: linear.coefficients.shape[1]]
    loadings = correlations_with_axes(products, linear.coefficients)
    return Projection(
        method,
        pd.DataFrame(linear.apply(matrix.values), matrix.rows, shown, copy=False),
        pd.DataFrame(axes, names),
        pd.DataFrame(loadings, matrix.columns.rename("variable"), shown),
        linear=linear,
    )


def _refuse_one_point(sums: Scatter) -> None:
    if not sums.total.any():
        raise KlasterError("All the rows are the same, so there is nothing to map.")
