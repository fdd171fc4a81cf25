"""Maps from distances: classical, non-metric and Sammon's scaling."""

import numpy as np
import pandas as pd

from klaster.arrays import Floats
from klaster.errors import KlasterError
from klaster.explain.axes import axis_names
from klaster.explain.maps.classical import LANDMARKS, principal_coordinates
from klaster.explain.maps.projection import Projection
from klaster.explain.maps.stress import Pairs, metric_stress, nonmetric, sammon
from klaster.trees.space import Space

MOST_ITERATED_ROWS = 5_000


def classical_map(space: Space, weights: Floats, n_axes: int, seed: int) -> Projection:
    """Place the rows on their principal coordinates. The stress is that of the landmarks."""
    found = principal_coordinates(space, n_axes, weights=weights, seed=seed)
    names, landmarks = axis_names("dimension", len(found.eigenvalues)), found.landmarks
    pairs = Pairs.of(space.take(landmarks).condensed(), weights[landmarks])
    return Projection(
        "mds",
        pd.DataFrame(found.values, space.rows, names[: found.values.shape[1]], copy=False),
        pd.DataFrame({"eigenvalue": found.eigenvalues, "share": found.shares}, names),
        stress=metric_stress(found.values[landmarks], pairs),
        sampled_rows=LANDMARKS if np.count_nonzero(weights) > LANDMARKS else None,
    )


def iterated_map(space: Space, method: str, weights: Floats, n_axes: int, seed: int) -> Projection:
    """Start from the principal coordinates, and lessen the method's stress.

    A row of no weight gets no coordinates.
    """
    rows = np.flatnonzero(weights)
    if len(rows) > MOST_ITERATED_ROWS:
        raise KlasterError(
            f"The method {method} works on every pair of rows, and takes at most "
            f"{MOST_ITERATED_ROWS:,} rows, not {len(rows):,}. Use mds or pca, which take any "
            "number, or map a sample."
        )
    used, counts = space.take(rows), weights[rows]
    points = principal_coordinates(used, n_axes, weights=counts, seed=seed).values
    fit = sammon if method == "sammon" else nonmetric
    coordinates = np.full((space.n_rows, points.shape[1]), np.nan)
    coordinates[rows], stress = fit(points, Pairs.of(used.condensed(), counts), counts)
    names = axis_names("dimension", points.shape[1])
    axes = pd.DataFrame(np.nan, names, ["eigenvalue", "share"])
    return Projection(method, pd.DataFrame(coordinates, space.rows, names), axes, stress=stress)
