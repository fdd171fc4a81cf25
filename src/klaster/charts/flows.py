"""How rows move between clusters as k grows."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from klaster.arrays import Data, Floats, Ints
from klaster.charts import style
from klaster.charts.clusters import lasting_looks, number_rows, paint
from klaster.charts.vega.parts import TIP, chart, fluid, layer, lookup
from klaster.charts.vega.spec import ChartData, Spec
from klaster.errors import KlasterError
from klaster.formatting import percent
from klaster.tables.inputs import as_frame

_HEIGHT = 340
_SPACE = 0.14  # the share of the height that lies between the clusters of the largest k
_HALF_BAR = 0.13
_CURVE = np.array([0, 0.25, 0.75, 1])


class _Stack(NamedTuple):
    """The rows' clusters at one k, and by cluster its share of the rows and its bar's top."""

    clusters: Ints
    shares: Floats
    tops: Floats


@chart
def splits(memberships: Data, *, k: int | None = None) -> Spec:
    """Draw how the clusters divide as k grows.

    Parameters
    ----------
    memberships
        Each row's cluster (down) at each k (across), such as ``tree.cuts(range(2, 9))``.
    k
        The column whose clusters have their usual colours; by default the last. In the others,
        a colour stays with its rows.

    Examples
    --------
    >>> import klaster as kl
    >>> iris = kl.read_table("tests/reference/data/iris.csv")
    >>> X = iris.select_dtypes("number")
    >>> chart = kl.charts.splits(kl.linkage(X, "ward").cuts(range(2, 6)))
    """
    table = as_frame(memberships)
    if table.shape[1] < 2:
        raise KlasterError("Give the clusters at two or more values of k, one a column.")
    columns = [number_rows(column, len(table))[0] for _, column in table.items()]
    anchor = list(table.columns).index(k) if k in table.columns else len(columns) - 1
    looks = lasting_looks(dict(enumerate(columns)), anchor)
    spacing = _SPACE / max(clusters.max() for clusters in columns)
    stacks = [_stack(columns[0], columns[0], spacing)]
    for clusters in columns[1:]:
        stacks.append(_stack(clusters, stacks[-1].tops[stacks[-1].clusters], spacing))
    drawn = [
        (step, cluster, stack.tops[cluster], stack.shares[cluster])
        for step, stack in enumerate(stacks)
        for cluster in np.flatnonzero(stack.shares).tolist()
    ]
    step, cluster, top, share = map(np.array, zip(*drawn, strict=True))
    worn = [looks[at].get(each, 0) for at, each in zip(step, cluster, strict=True)]
    bars = ChartData(
        x=step - _HALF_BAR,
        x2=step + _HALF_BAR,
        step=step,
        y=top,
        y2=top + np.maximum(share, 1.5 / _HEIGHT),
        middle=top + share / 2,
        cluster=cluster,
        tip=[f"{percent(each)} of the rows" for each in share],
        **paint(worn),
    )
    steps = dict(enumerate(map(str, table.columns)))
    axis = {"title": "Number of clusters", "values": list(steps), "grid": False, "domain": False}
    axis |= {"labelExpr": lookup(steps, "datum.value"), "ticks": False, "labelPadding": 6}
    ends = {"domain": [-_HALF_BAR, len(steps) - 1 + _HALF_BAR], "nice": False}
    x = {"field": "x", "type": "quantitative", "scale": ends, "axis": axis}
    downwards = {"domain": [0, 1 + _SPACE], "nice": False, "reverse": True}
    y = {"field": "y", "type": "quantitative", "scale": downwards, "axis": None, "stack": None}
    fill = {"field": "fill", "type": "nominal", "scale": None}
    ribbons = _ribbons(stacks, looks)
    ribbon = {"type": "area", "interpolate": "basis", "opacity": 0.28}
    digits = {"type": "text", "fontWeight": "bold", "fill": {"expr": "datum.ink"}}
    has_room = f"datum.cluster && datum.y2 - datum.y > {12 / _HEIGHT}"
    layers = [
        layer(ribbon, None, ribbons, x=x, y=y, y2="y2", fill=fill, detail={"field": "id"}),
        layer({"type": "rect"}, x=x, x2="x2", y=y, y2="y2", fill=fill, tooltip=TIP),
        layer(digits, has_room, x="step", y=y | {"field": "middle"}, text="cluster", tooltip=TIP),
    ]
    return fluid(bars, layers, _HEIGHT)


def _stack(clusters: Ints, earlier: Floats | Ints, spacing: float) -> _Stack:
    """Stack the clusters in the order of their rows' earlier places, so that few ribbons cross."""
    counts = np.bincount(clusters)
    mean_places = np.bincount(clusters, earlier) / np.maximum(counts, 1)
    order = np.argsort(mean_places.round(9), stable=True)
    room = np.where(counts > 0, counts / len(clusters) + spacing, 0)[order]
    tops = np.empty(len(counts))
    tops[order] = room.cumsum() - room + (1 + _SPACE - room.sum()) / 2
    return _Stack(clusters, counts / len(clusters), tops)


def _ribbons(stacks: list[_Stack], looks: dict[int, dict[int, int]]) -> ChartData:
    """Return a band for the rows that go from each cluster to each one at the next k."""
    x, y, y2, fills = [], [], [], []
    for step, (left, right) in enumerate(pairwise(stacks)):
        flows = np.zeros((len(left.tops), len(right.tops)))
        np.add.at(flows, (left.clusters, right.clusters), 1 / len(left.clusters))
        starts, ends = left.tops.copy(), right.tops.copy()
        pairs = np.argwhere(flows > 0.001).tolist()
        for source, target in sorted(pairs, key=lambda p: (left.tops[p[0]], right.tops[p[1]])):
            edge = np.repeat([starts[source], ends[target]], 2)
            x.append(step + _HALF_BAR + (1 - 2 * _HALF_BAR) * _CURVE)
            y.append(edge)
            y2.append(edge + flows[source, target])
            fills += [style.colour(looks[step].get(source, 0))] * len(_CURVE)
            starts[source] += flows[source, target]
            ends[target] += flows[source, target]
    numbers = np.arange(len(fills)) // len(_CURVE)
    return ChartData(x=np.ravel(x), y=np.ravel(y), y2=np.ravel(y2), fill=fills, id=numbers)
