"""Maps of the rows, on a projection's axes or on two variables."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from klaster.arrays import Data, Labels
from klaster.charts.clusters import Names, number_rows
from klaster.charts.histograms import draw_histogram
from klaster.charts.maps.plane import Plane, draw_plane
from klaster.charts.text import RowLabels, Titles, titled
from klaster.charts.vega.parts import chart
from klaster.charts.vega.spec import Spec
from klaster.errors import KlasterError, choose
from klaster.formatting import percent
from klaster.tables.inputs import as_frame, as_matrix

if TYPE_CHECKING:
    from klaster.explain.maps.projection import Projection

_MOST_ARROWS = 8
_MOST_LANDMARKS = 40
_AXIS_NAMES = {"pca": "Principal component", "canonical": "Canonical axis", "factor": "Factor"}


@chart
def map(
    projection: "Projection",
    labels: Labels | None = None,
    *,
    axes: Sequence[int] | None = None,
    names: Names = None,
    titles: Titles = None,
    row_labels: RowLabels = None,
    arrows: bool = True,
    density: bool = False,
    population: int | None = None,
    seed: int = 0,
) -> Spec:
    """Draw the rows on two of a projection's axes, to scale, or as a histogram on one.

    Parameters
    ----------
    projection
        The result of `klaster.project`.
    labels
        Each row's cluster or group.
    axes
        One or two axes, counted from 1. By default the first two, or the only one.
    names
        Names for clusters, by their numbers.
    titles
        Longer names for variables, such as an SPSS file's labels, to show after their own.
    row_labels
        Whether to print the rows' labels, or which ones. By default all, if at most 200.
    arrows
        Whether to show the eight longest loadings of a linear map.
    density
        Shade cells by their count of rows. Otherwise, above 2,500 rows a sample is drawn.
    population
        How many rows the projection's rows are a sample of, for the footnote.
    seed
        Fixes the sample.

    Examples
    --------
    >>> import klaster as kl
    >>> iris = kl.read_table("tests/reference/data/iris.csv")
    >>> X = iris.select_dtypes("number")
    >>> chart = kl.charts.map(kl.project(X), iris["Species"])
    """
    coordinates = projection.coordinates
    count = coordinates.shape[1]
    chosen = [axis - 1 for axis in axes or range(1, min(count, 2) + 1)]
    if len(chosen) > 2 or len(set(chosen) & set(range(count))) < len(chosen):
        raise KlasterError(f"Choose one axis, or two different ones, from 1 to {count}.")
    clusters, key = number_rows(labels, len(coordinates), names)
    headings = [_axis_title(projection, axis) for axis in chosen]
    if len(chosen) == 1:
        return draw_histogram(coordinates.iloc[:, chosen[0]].to_numpy(), clusters, key, headings[0])
    plane = Plane(
        coordinates.iloc[:, chosen].set_axis(headings, axis=1),
        clusters,
        key,
        to_scale=True,
        row_labels=row_labels,
        density=density,
        seed=seed,
        population=population,
        arrows=_longest(projection.loadings if arrows else None, chosen, _MOST_ARROWS, titles),
        landmarks=_longest(projection.categories, chosen, _MOST_LANDMARKS, titles),
        landmark_kind="Columns" if projection.method == "ca" else "Categories",
    )
    return draw_plane(plane)


@chart
def scatter(
    table: Data,
    x: Hashable,
    y: Hashable,
    labels: Labels | None = None,
    *,
    logged: Sequence[Hashable] = (),
    names: Names = None,
    titles: Titles = None,
    row_labels: RowLabels = None,
    density: bool = False,
    population: int | None = None,
    seed: int = 0,
) -> Spec:
    """Draw the rows of `table` on its columns `x` and `y`.

    A column that is listed in `logged` gets a logarithmic axis. The other options are as in `map`.

    Examples
    --------
    >>> import klaster as kl
    >>> iris = kl.read_table("tests/reference/data/iris.csv")
    >>> chart = kl.charts.scatter(iris, "Petal.Length", "Petal.Width", iris["Species"])
    """
    frame = as_frame(table)
    points = frame[[choose("column", name, frame.columns) for name in (x, y)]]
    values = as_matrix(points, allow_missing=True, allow_symmetric=True).values
    if np.isnan(values).any(axis=1).all():
        raise KlasterError(f"No row has both '{x}' and '{y}'.")
    clusters, key = number_rows(labels, len(frame), names)
    named = [logged] if isinstance(logged, str) else logged
    is_logged = points.columns.isin([choose("column", name, frame.columns) for name in named])
    if len(unfit := points.columns[is_logged & (values <= 0).any(axis=0)]):
        raise KlasterError(
            f"'{unfit[0]}' has values of 0 or less, so its axis cannot be logarithmic."
        )
    values = np.log10(values, out=values.copy(), where=is_logged)
    headings = [
        f"{name} (logarithmic scale)" if log else name
        for name, log in zip(titled(points.columns, titles), is_logged, strict=True)
    ]
    plane = Plane(
        pd.DataFrame(values, points.index, headings),
        clusters,
        key,
        to_scale=False,
        row_labels=row_labels,
        density=density,
        seed=seed,
        population=population,
        logged=is_logged.tolist(),
    )
    return draw_plane(plane)


def _axis_title(projection: "Projection", axis: int) -> str:
    title = f"{_AXIS_NAMES.get(projection.method, 'Dimension')} {axis + 1}"
    share = projection.axes["share"].iloc[axis]
    of_what = "separation" if projection.method == "canonical" else "variation"
    return f"{title} ({percent(share)} of the {of_what})" if np.isfinite(share) else title


def _longest(
    table: pd.DataFrame | None, axes: list[int], most: int, titles: Titles
) -> pd.DataFrame | None:
    if table is None:
        return None
    values = np.nan_to_num(table.to_numpy(np.float64)[:, axes])
    kept = np.argsort(-np.hypot(*values.T), kind="stable")[:most]
    variables, *levels = (table.index.get_level_values(n)[kept] for n in range(table.index.nlevels))
    parts = zip(titled(variables, titles), *levels, strict=True)
    return pd.DataFrame(values[kept], [": ".join(str(part) for part in each) for each in parts])
