"""The result of every kind of map."""

from dataclasses import dataclass

import pandas as pd

from klaster.explain.axes import LinearMap


@dataclass(frozen=True)
class Projection:
    """Rows as points on a few axes.

    Attributes
    ----------
    method
        The method's name.
    coordinates
        Rows x axes. There are fewer axes than were asked for if the data have no more.
    axes
        By axis, for all that were found: `eigenvalue` and its `share` of the total. Both are
        NaN for the iterative methods. A canonical axis that separates the groups perfectly has
        an infinite eigenvalue.
    loadings
        Variables x axes: each measure's correlation with each axis, where the map is linear.
    categories
        Where the columns of a table of counts, or the categories, lie on the same axes.
    stress
        How badly the map's distances fit the true ones, from 0, for the scaling methods.
    linear
        For linear maps, what places further rows.
    sampled_rows
        How many rows fixed the axes, or None if all did.
    """

    method: str
    coordinates: pd.DataFrame
    axes: pd.DataFrame
    loadings: pd.DataFrame | None = None
    categories: pd.DataFrame | None = None
    stress: float | None = None
    linear: LinearMap | None = None
    sampled_rows: int | None = None
