"""One variable's distribution, stacked by cluster."""

from collections.abc import Hashable

import numpy as np

from klaster.arrays import Data, Flags, Floats, Ints, Labels
from klaster.charts.clusters import ClusterKey, Names, number_rows
from klaster.charts.style import ACCENT
from klaster.charts.vega.parts import TIP, chart, fluid, footnote, layer, quantity
from klaster.charts.vega.spec import ChartData, Spec
from klaster.errors import KlasterError, choose
from klaster.formatting import number, plural, row_count, series
from klaster.tables.inputs import as_frame, as_matrix

_LEAST_FOR_A_BULK = 12


@chart
def histogram(
    table: Data, column: Hashable, labels: Labels | None = None, *, names: Names = None
) -> Spec:
    """Draw the histogram of one column of `table`, stacked by the clusters in `labels`.

    Examples
    --------
    >>> import klaster as kl
    >>> iris = kl.read_table("tests/reference/data/iris.csv")
    >>> chart = kl.charts.histogram(iris, "Petal.Length", iris["Species"])
    """
    frame = as_frame(table)
    name = choose("column", column, frame.columns)
    values = as_matrix(frame[[name]], allow_missing=True).values[:, 0]
    return draw_histogram(values, *number_rows(labels, len(frame), names), str(name))


def far_off(points: Floats, to_scale: bool = True) -> Flags:
    """Flag the few rows that lie so far out that the others would shrink to a speck beside them.

    The bulk leaves out 2% of the rows at each end of each axis. Three times its span beyond it,
    a row would leave it less than a quarter of the chart.
    """
    n_ends = max(len(points) // 50, 1)
    if len(points) < _LEAST_FOR_A_BULK:
        return np.zeros(len(points), bool)
    low, high = np.sort(points, axis=0)[[n_ends, -1 - n_ends]]
    reach = 3 * ((high - low).max() if to_scale else high - low)
    is_beyond = ((points < low - reach) | (points > high + reach)) & (reach > 0)
    return np.asarray(is_beyond.any(axis=1))


def draw_histogram(values: Floats, clusters: Ints, key: ClusterKey, title: str) -> Spec:
    """Return the histogram of the `values` that are not missing."""
    present = np.isfinite(values)
    if not present.any():
        raise KlasterError(f"'{title}' has no values to draw.")
    values, clusters = values[present], clusters[present]
    is_far = far_off(values[:, None])
    far = np.sort(values[is_far]).tolist()
    values, clusters = values[~is_far], clusters[~is_far]
    edges = _edges(values)
    shown = np.unique(clusters)
    counts = np.array([np.histogram(values[clusters == each], edges)[0] for each in shown])
    captions = {each: key.describe(each) if key.numbers else "" for each in shown.tolist()}
    note = f"Grey rows are in no {key.title.lower()}." if key.numbers and 0 in shown else ""
    one, many = "{count} row lies far off, at {at}.", "{count} rows lie far off, at {at}."
    left_out = plural(len(far), one, many, at=series(map(number, far), 3)) if far else ""
    return stacked_bars(counts, edges, captions, key, title) | footnote(note, left_out)


def bar_count(n_rows: float) -> int:
    """Return how many bars suit a histogram of that many rows."""
    return int(np.clip(1.4 * np.sqrt(n_rows), 8, 60))


def stacked_bars(
    counts: Floats, edges: Floats, captions: dict[int, str], key: ClusterKey, title: str
) -> Spec:
    """Draw `counts`, of clusters x bins. `captions` has each of those clusters' number and name."""
    tops = counts.cumsum(axis=0)
    group, bar = np.nonzero(counts)
    clusters = np.array(list(captions))[group]
    tips = [
        f"{row_count(count)}\n{captions[cluster]}".strip()
        for count, cluster in zip(counts[group, bar].tolist(), clusters.tolist(), strict=True)
    ]
    data = ChartData(
        x=edges[bar],
        x2=edges[bar + 1],
        y=tops[group, bar],
        y2=(tops - counts)[group, bar],
        cluster=clusters,
        tip=tips,
    )
    bars = layer(
        {"type": "rect", "stroke": "white", "strokeWidth": 0.5},
        x=quantity("x", title, grid=False),
        y=quantity("y", "Rows", tickMinStep=1),
        x2="x2",
        y2="y2",
        color=key.colour() if key.numbers else {"value": ACCENT},
        tooltip=TIP,
    )
    return fluid(data, [bars], height=220)


def _edges(values: Floats) -> Floats:
    """Return the bins' edges. Whole numbers get whole bins, so that each bin spans as many."""
    count = bar_count(len(values))
    low, high = values.min(), values.max()
    if low == high or not (values % 1).any():
        step = np.ceil((high - low + 1) / count)
        return np.asarray(low - 0.5 + step * np.arange((high - low) // step + 2))
    return np.linspace(low, high, count + 1)
