"""`project`: one door to every kind of map."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from klaster.errors import KlasterError, choose
from klaster.explain.axes import axis_names
from klaster.explain.maps.classical import principal_coordinates
from klaster.explain.maps.linear import canonical_map, principal_map
from klaster.explain.maps.projection import Projection
from klaster.kernels.scatter import scatter
from klaster.tables.inputs import as_groups, as_matrix, as_weights
from klaster.trees.space import as_space


def project(
    X: Any,
    method: str = "pca",
    *,
    labels: Any = None,
    metric: str = "euclidean",
    n_axes: int = 2,
    weights: Any = None,
    seed: int = 0,
    **options: Any,
) -> Projection:
    """Place the rows on a map."""
    method = choose("method", method, ["pca", "canonical", "mds"])
    if not isinstance(n_axes, Integral) or n_axes < 1:
        raise KlasterError(f"n_axes must be a whole number, 1 or more, not {n_axes}.")
    if method == "mds":
        space = as_space(X, metric, **options)
        counts = as_weights(weights, space.n_rows)
        found = principal_coordinates(space, n_axes, weights=counts, seed=seed)
        names = axis_names("dimension", len(found.eigenvalues))
        return Projection(
            method,
            pd.DataFrame(found.values, space.rows, names[: found.values.shape[1]]),
            pd.DataFrame({"eigenvalue": found.eigenvalues, "share": found.shares}, names),
            sampled_rows=len(found.landmarks)
            if len(found.landmarks) < np.count_nonzero(counts)
            else None,
        )
    matrix = as_matrix(X)
    counts = as_weights(weights, len(matrix.rows))
    if method == "pca":
        return principal_map(scatter(matrix.values, weights=counts), matrix, n_axes)
    groups = as_groups(labels, len(matrix.rows))
    sums = scatter(matrix.values, groups.codes, len(groups.names), counts)
    return canonical_map(sums, matrix, n_axes)
