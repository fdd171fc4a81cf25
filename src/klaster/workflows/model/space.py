"""Prepared rows under the metric that they were prepared for."""

from dataclasses import replace

import numpy as np
import pandas as pd

from klaster.arrays import Floats
from klaster.tables.preparation.fitted import Preparation
from klaster.trees.space import Space, as_space


def prepared_space(preparation: Preparation, matrix: Floats, rows: pd.Index | None = None) -> Space:
    """Return a prepared `matrix`, with the names `rows`, as the clustering methods take it."""
    frame = pd.DataFrame(matrix, rows, preparation.axes, copy=False)
    metric, weights = preparation.metric, preparation.axis_weights
    if metric == "gower":
        codes = [v.name for v in preparation.variables if v.kind == "category"]
        frame = frame.astype(dict.fromkeys(codes, "category"))
    space = as_space(
        frame,
        "euclidean" if metric == "mahalanobis" else metric,  # the matrix is already whitened
        p=preparation.p,
        variable_weights=weights if np.any(weights != 1) else None,
        missing="pairwise" if preparation.missing == "pairwise" else "refuse",
    )
    return replace(space, metric=metric)
