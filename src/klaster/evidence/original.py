"""The columns behind the clustered rows, and the rows as points in Euclidean space."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from klaster.arrays import Data, Flags, Floats, Ints
from klaster.explain.axes import NEGLIGIBLE
from klaster.explain.maps.classical import principal_coordinates
from klaster.kernels.threads import single_threaded_blas
from klaster.metrics.space import MetricOptions, Space, as_space, prepared_space
from klaster.tables.inputs import as_frame
from klaster.tables.preparation.coordinates import for_any_answers
from klaster.tables.preparation.fitted import Preparation, transformed

_LANDMARKS = 300  # few, since each null draw needs its own principal coordinates
MATCHING_METRICS = ("hamming", "jaccard")
_ANGLES = ("cosine", "correlation")


@dataclass(frozen=True)
class Original:
    """The columns that were clustered on, as they were before any scaling or coding.

    Attributes
    ----------
    table
        One row for each clustered row. A column that is not numeric holds categories.
    transform
        Takes a table with these columns, whose rows may be new mixtures of values, to the form
        that was clustered: an array, or a Space.
    scaled
        The columns after any logarithm and scaling, with categories as codes.
    coded
        The places of the numeric columns that hold the codes of categories.
    """

    table: pd.DataFrame
    transform: Callable[[pd.DataFrame], Floats | Space]
    scaled: Floats
    coded: tuple[int, ...] = ()

    @property
    def is_category(self) -> Flags:
        """Which columns hold categories."""
        flags = np.array([dtype.kind not in "fiu" for dtype in self.table.dtypes])
        flags[list(self.coded)] = True
        return flags

    def take(self, positions: Ints) -> "Original":
        """Keep the rows at `positions`."""
        return replace(
            self,
            table=self.table.iloc[positions].reset_index(drop=True),
            scaled=self.scaled[positions],
        )

    def points(self, table: pd.DataFrame, weights: Floats) -> Floats:
        """Return the coordinates of the rows of `table`, on axes that its weighted rows fix."""
        rows = self.transform(table)
        if isinstance(rows, Space):
            return coordinates(rows, weights)
        return np.array(rows, np.float64, order="C")


def original_of(X: Data | Space, space: Space, options: MetricOptions) -> Original | None:
    """Return the columns of `X`, if `space` measured them in more than a plain Euclidean way."""
    if isinstance(X, Space) or space.values is None or space.coordinates is not None:
        return None
    table = as_frame(X)
    if space.metric in MATCHING_METRICS:  # here 0 and 1 are names, with nothing between them
        table = table.astype(object)
    # For an angle, the space holds rows of length 1, which gather at the two ends of a long cloud.
    scaled = (
        table.to_numpy(np.float64, na_value=np.nan) if space.metric in _ANGLES else space.values
    )
    return Original(table, lambda rows: as_space(rows, space.metric, **options), scaled)


def coordinates(space: Space, weights: Floats) -> Floats:
    """Return the rows as they are, or their principal coordinates under another metric."""
    if space.coordinates is not None:
        return space.coordinates
    return principal_coordinates(space, weights=weights, most_landmarks=_LANDMARKS).values


def principal_axes(values: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the centre, and the lengths and directions (as columns) of the axes that have any."""
    centre = values[0] + np.average(values - values[0], axis=0, weights=weights)
    with single_threaded_blas():
        centred = (values - centre) * np.sqrt(weights)[:, None]
        if len(centred) > 2 * centred.shape[1]:
            centred = np.linalg.qr(centred, mode="r")
        _, lengths, directions = np.linalg.svd(centred, full_matrices=False)
    kept = np.flatnonzero(lengths > NEGLIGIBLE * lengths[0])[: len(values) - 1]
    return centre, lengths[kept], directions[kept].T


def prepared_original(preparation: Preparation, values: Floats) -> Original:
    """Return the variables' `values` as they are, so that categories can be told from measures."""
    values = preparation.completed(values)
    categories = [
        place
        for place, variable in enumerate(preparation.variables)
        if preparation.metric in MATCHING_METRICS or variable.kind == "category"
    ]
    factors = [step.weight**0.5 / step.spread for step in preparation.scalings]
    scaled = transformed(values, preparation.scalings) * factors
    table = pd.DataFrame(values, copy=False)
    apply = for_any_answers(preparation, len(values))

    def as_clustered(rows: pd.DataFrame) -> Floats | Space:
        matrix = apply(np.ascontiguousarray(rows.astype(np.float64)))
        is_plain = preparation.metric == "euclidean" and preparation.projection is not None
        return matrix if is_plain else prepared_space(preparation, matrix)

    return Original(table, as_clustered, scaled, tuple(categories))
