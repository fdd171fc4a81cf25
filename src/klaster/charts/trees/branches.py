"""Draws one dendrogram.

Which branches are folded, and which labels fit, are expressions in the stretch of tips on show.
So a page opens a branch by setting the chart's parameters: `first`, `last` and its `summit`.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from klaster.arrays import Floats, Ints
from klaster.charts.clusters import MOST_LARGE_BADGES, ClusterKey, badges
from klaster.charts.style import MUTED
from klaster.charts.text import LABEL_SIZE, MOST_LABELS, has_names, row_names, shorten
from klaster.charts.trees.outline import Outline, outline
from klaster.charts.vega.parts import TIP, figure, layer, quantity
from klaster.charts.vega.spec import ChartData, Spec

if TYPE_CHECKING:
    from klaster.trees.tree import Tree

_LEAF_PIXELS = 12
_BADGE_PIXELS = 21
_WIDEST_NAME = 190
_MOST_BOXES = 80
_FOLDS = 22  # a folded branch takes up at most this part of the chart


@dataclass(frozen=True)
class Cut:
    """The clusters of a tree's leaves, and the `k` branches and `height` of the cut, if any."""

    clusters: Ints
    key: ClusterKey
    k: int = 1
    height: float | None = None


@dataclass(frozen=True)
class TreeStyle:
    """How a dendrogram is drawn: its least `length` along the leaves and its `depth` across."""

    horizontal: bool
    triangular: bool
    length: int
    depth: int
    height_title: str
    boxes: bool = True
    opens: bool = False
    leaf_labels: bool = True
    grows: bool = True  # until each named leaf has room for its label

    def place(self, along: object, up: object, along2: object = None, up2: object = None) -> Spec:
        """Assign what goes along the leaves, and what goes up the tree, to x and y."""
        channels = ("y", "x", "y2", "x2") if self.horizontal else ("x", "y", "x2", "y2")
        given = zip(channels, (along, up, along2, up2), strict=True)
        return {channel: value for channel, value in given if value is not None}


def draw_branches(tree: "Tree", cut: Cut, style: TreeStyle) -> Spec:
    """Return the dendrogram."""
    nodes = outline(tree)
    n_tips = int(nodes.last[0])
    whole_tree = {
        "first": 0,
        "last": n_tips,
        "summit": max(float(nodes.heights.max()), cut.height or 0) or 1,
    }
    first, last, summit = whole_tree if style.opens else whole_tree.values()
    window = f"({last} - {first})"
    step = _LEAF_PIXELS if style.grows and has_names(tree.rows) else 0
    stretched = f"{window} <= {MOST_LABELS} ? {step} * {window} : 0"
    length = max(style.length, step * n_tips * (n_tips <= MOST_LABELS))
    fold = f"({window} <= {MOST_LABELS} ? 1 : {window} / {_FOLDS})"
    transform = [
        {"calculate": "datum.last - datum.first", "as": "span"},
        {"calculate": f"datum.span == {window}", "as": "top"},
        {"filter": f"datum.first >= {first} && datum.last <= {last}"},
        {"filter": f"datum.top || datum.parent < {cut.k - 1} || datum.parent_span > {fold}"},
        {"calculate": f"datum.node >= {cut.k - 1} && datum.span <= {fold}", "as": "closed"},
        {"calculate": _stem_top(cut), "as": "stem_up"},
        {"calculate": _tip(cut.key), "as": "tip"},
    ]
    side, across = ("height", "width") if style.horizontal else ("width", "height")
    room = f"datum.span * {side if style.opens else length} / {window} >= {LABEL_SIZE}"
    layers = _limbs(cut.key, style, f"[{first}, {last}]", f"[0, {summit}]")
    if style.leaf_labels:
        layers.append(_leaf_labels(style, f"datum.closed && {room}"))
    if cut.height is not None:
        whole = f"{window} == {n_tips}"
        under, over = _cut_marks(nodes, cut, style, whole, n_tips / length)
        layers = [*under, *layers, *over]
    sizes = {side: length, across: style.depth}
    spec = figure(_nodes(tree, nodes, cut), layers, **sizes, transform=transform)
    if not style.opens:
        return spec
    params: list[Spec] = [{"name": name, "value": value} for name, value in whole_tree.items()]
    if step and style.horizontal:
        params.append({"name": side, "expr": f"max({style.length}, {stretched})"})
    meta = {"tree": "y" if style.horizontal else "x"}
    return spec | {"params": params, "autosize": {"type": "pad", "resize": True}, "usermeta": meta}


def _nodes(tree: "Tree", nodes: Outline, cut: Cut) -> ChartData:
    is_row = nodes.nodes < tree.n_rows
    if not has_names(tree.rows):  # a weighted leaf without a name is told by its size
        is_row &= nodes.sizes == 1
    names = np.full(len(is_row), "", object)
    names[is_row] = shorten(row_names(tree.rows, tree.rows[nodes.nodes[is_row]]), _WIDEST_NAME)
    clusters = nodes.clusters(cut.clusters)
    return ChartData(
        node=np.arange(len(is_row)),
        parent=nodes.parents,
        along=nodes.at,
        up=nodes.heights,
        first=nodes.first,
        last=nodes.last,
        parent_along=nodes.at[nodes.parents],
        parent_up=nodes.heights[nodes.parents],
        parent_span=(nodes.last - nodes.first)[nodes.parents],
        size=np.rint(nodes.sizes).astype(np.int64),
        name=names,
        cluster=clusters,
        parent_cluster=clusters[nodes.parents],
    )


def _stem_top(cut: Cut) -> str:
    """Return an expression for the height at which a node's stem loses its colour."""
    at_cut = f"clamp({cut.height or 0}, datum.up, datum.parent_up)"
    return f"datum.parent < {cut.k - 1} ? {at_cut} : datum.parent_up"


def _tip(key: ClusterKey) -> str:
    branch = "'Branch of ' + format(datum.size, ',') + ', at height ' + format(datum.up, '.3~r')"
    return f"(datum.name || {branch}) + (datum.cluster ? '\\n' + {key.tip()} : '')"


def _limbs(key: ClusterKey, style: TreeStyle, stretch: str, heights: str) -> list[Spec]:
    """Return the tree's lines, the triangles of folded branches, and a target at each fork."""
    along = quantity("along", None, labels=False, ticks=False, domain=False, grid=False)
    along["scale"] = {
        "domain": {"expr": stretch},
        "nice": False,
        "zero": False,
        "reverse": style.horizontal,
    }
    up = quantity(
        "up", style.height_title, grid=False, orient="top" if style.horizontal else "left"
    )
    up["scale"] = {"domain": {"expr": heights}, "nice": True, "reverse": style.horizontal}
    up["axis"] |= {"offset": 6, "tickCount": max(style.depth // 60, 3)}
    colour = key.colour(legend=not key.is_numbered)
    line = {"type": "rule", "strokeWidth": 1.3, "strokeCap": "round"}
    inherited = colour | {"field": "parent_cluster"}
    if style.triangular:
        slant = style.place(along, up, "parent_along", "parent_up")
        strokes = [layer(line, "!datum.top", **slant, color=colour)]
    else:
        above_cut = style.place("along", "stem_up", up2="parent_up")
        arm = style.place("along", "parent_up", along2="parent_along")
        strokes = [
            layer(line, "!datum.top", **style.place(along, up, up2="stem_up"), color=colour),
            layer(
                line, "!datum.top && datum.stem_up != datum.parent_up", **above_cut, color=inherited
            ),
            layer(line, "!datum.top", **arm, color=inherited),
        ]
    outline_only = {"type": "line", "interpolate": "linear-closed", "strokeWidth": 1}
    wedge = layer(
        outline_only | {"strokeJoin": "round", "fillOpacity": 0.3},
        **style.place("corner_along", "corner_up"),
        color=colour,
        fill=key.colour(legend=False),
        detail={"field": "node", "type": "nominal"},
        order="corner_along",
        tooltip=TIP,
    )
    wedge["transform"] = [
        {"filter": "datum.closed && datum.up > 0"},
        {"calculate": "[datum.first + 0.25, datum.along, datum.last - 0.25]", "as": "corner_along"},
        {"calculate": "[0, datum.up, 0]", "as": "corner_up"},
        {"flatten": ["corner_along", "corner_up"]},
    ]
    joint = {"type": "circle", "size": 160, "opacity": 0}
    return [*strokes, wedge, layer(joint, **style.place("along", "up"), tooltip=TIP)]


def _leaf_labels(style: TreeStyle, where: str) -> Spec:
    turn = (
        {"align": "left", "dx": 5}
        if style.horizontal
        else {"align": "right", "dx": -5, "angle": 270}
    )
    mark = {"type": "text", "fontSize": LABEL_SIZE, "baseline": "middle", **turn}
    labels = layer(mark, where, **style.place("middle", {"datum": 0}), text="label", tooltip=TIP)
    labels["transform"] += [
        {"calculate": "(datum.first + datum.last) / 2", "as": "middle"},
        {"calculate": "datum.name || '(' + format(datum.size, ',') + ')'", "as": "label"},
    ]
    return labels


def _cut_marks(
    nodes: Outline, cut: Cut, style: TreeStyle, where: str, tips_a_pixel: float
) -> tuple[list[Spec], list[Spec]]:
    """Return the layers of the cut that go under the tree, and those that go over it."""
    assert cut.height is not None
    rule = {"type": "rule", "color": MUTED, "strokeDash": [5, 4]}
    line = layer(rule, where, ChartData(up=[cut.height]), **style.place(None, "up"))
    if cut.k > _MOST_BOXES:
        return [line], []
    tops = np.flatnonzero((np.arange(len(nodes.at)) >= cut.k - 1) & (nodes.parents < cut.k - 1))
    tops = tops[np.argsort(nodes.first[tops])]
    clusters = nodes.clusters(cut.clusters)[tops]
    level = np.full(len(tops), cut.height)
    edges = {"first": nodes.first[tops] + 0.1, "last": nodes.last[tops] - 0.1}
    boxes = layer(
        {"type": "rect", "fillOpacity": 0.07, "tooltip": False},
        where,
        ChartData(**edges, up=level, base=np.zeros(len(tops)), cluster=clusters),
        **style.place("first", "up", "last", "base"),
        color={"field": "cluster", "type": "nominal"},
    )
    numbered = clusters > 0
    along = nodes.at[tops]
    if style.triangular:  # where the slanted limb crosses the cut
        low, parents = nodes.heights[tops], nodes.parents[tops]
        rise = np.maximum(nodes.heights[parents] - low, 1e-300)
        along = along + (nodes.at[parents] - along) * np.clip(level - low, 0, rise) / rise
    # Numbers that do not fit in one row take turns in several, each above the last.
    pixels = _BADGE_PIXELS if len(cut.key.numbers) <= MOST_LARGE_BADGES else _BADGE_PIXELS - 4
    spacing, along, level = pixels * tips_a_pixel, along[numbered], level[numbered]
    n_rows = int(spacing * len(along) / nodes.last[0]) + 1
    lift = max(nodes.heights.max(), cut.height) * pixels / style.depth
    level = level + lift * (np.arange(len(along)) % n_rows)
    spots = style.place(_push_apart(along, spacing / n_rows, nodes.last[0]), level)
    numbers = badges(cut.key, clusters[numbered].tolist(), where, **spots)
    return [boxes, line] if style.boxes else [line], numbers if cut.key.is_numbered else []


def _push_apart(places: Floats, spacing: float, end: float) -> Floats:
    """Move rising places apart until they are `spacing` from each other, between 0 and `end`."""
    steps = spacing * np.arange(len(places))
    pushed_up = np.maximum.accumulate(places - steps)
    pushed_down = np.minimum.accumulate((places - steps)[::-1])[::-1]
    lowest, highest = spacing / 2, end - spacing * (len(places) - 0.5)
    return np.asarray(np.clip((pushed_up + pushed_down) / 2, lowest, highest) + steps)
