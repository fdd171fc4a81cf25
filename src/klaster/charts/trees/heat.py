"""A table's values as shades, in the order of its tree."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from klaster.arrays import Data, Floats, Ints, Labels
from klaster.charts.basic import shades
from klaster.charts.clusters import ClusterKey, Names, number_rows, paint
from klaster.charts.style import COLOURS, GREY, MUTED, colour
from klaster.charts.text import (
    LABEL_SIZE,
    MOST_LABELS,
    Titles,
    has_names,
    row_names,
    shorten,
    text_width,
    titled,
)
from klaster.charts.trees.branches import TreeStyle, draw_branches
from klaster.charts.trees.dendrograms import find_cut
from klaster.charts.trees.outline import outline
from klaster.charts.vega.parts import (
    TIP,
    chart,
    figure,
    footnote,
    layer,
    lookup,
    ordinal,
    panels,
    turned,
)
from klaster.charts.vega.spec import ChartData, Spec
from klaster.errors import KlasterError
from klaster.kernels.moments import moments
from klaster.tables.inputs import as_matrix
from klaster.trees.linkage import linkage

if TYPE_CHECKING:
    from klaster.trees.tree import Tree

MOST_VARIABLES = 40  # as many as can be named side by side
_BANDS = 100
_WIDEST_SLANTED = 90  # pixels; a longer name would push the cells away from their tree
_WIDTH, _STRIP, _TREE_DEPTH = 440, 14, 50  # pixels


@chart
def heatmap(
    X: Data,
    tree: "Tree",
    k: int | None = None,
    *,
    labels: Labels | None = None,
    names: Names = None,
    leaves: ArrayLike | None = None,
    groups: Labels | None = None,
    titles: Titles = None,
) -> Spec:
    """Shade each value, in standard deviations of its column, between the rows' and columns' trees.

    Above 200 rows, neighbours in the tree are averaged.

    Parameters
    ----------
    X
        Rows x columns of numbers. Of more than 40 columns, those are drawn on which the clusters
        differ most; without clusters, those that vary most.
    tree, k, labels, names
        As in `dendrogram`.
    leaves
        The position in the tree of each row of `X`, if those are not the tree's own rows.
    groups
        A known group for each row of `X`, to show in a strip beside that of the clusters.
    titles
        Longer names for variables, such as an SPSS file's labels, to show after their own.

    Examples
    --------
    >>> import klaster as kl
    >>> iris = kl.read_table("tests/reference/data/iris.csv")
    >>> X = iris.select_dtypes("number")
    >>> chart = kl.charts.heatmap(X, kl.linkage(X, "ward"), k=3)
    """
    matrix = as_matrix(X, allow_missing=True, allow_symmetric=True)
    values = matrix.values
    known, known_key = number_rows(groups, len(values))
    if leaves is None and tree.is_leaf is not None and len(values) == len(tree.is_leaf):
        values, known = values[tree.is_leaf], known[tree.is_leaf]
    if leaves is None and len(values) != tree.n_rows:
        raise KlasterError(f"The tree has {tree.n_rows} rows, but X has {len(values)}.")
    leaves = np.arange(len(values)) if leaves is None else np.asarray(leaves)
    nodes, cut = outline(tree), find_cut(tree, k, None, labels, names)
    n_tips, clusters = int(nodes.last[0]), cut.clusters[leaves]
    step = 1 if n_tips <= MOST_LABELS else -(-n_tips // _BANDS)
    row_bands = nodes.tip_of_leaf[leaves] // step
    edges = np.minimum(np.arange(0, n_tips + step, step), n_tips)

    chosen = _most_telling(values, clusters.astype(np.int64))
    means = _band_means(values[:, chosen], row_bands, len(edges) - 1)
    # Between standardised columns, Ward's distance follows the correlation.
    across = linkage(pd.DataFrame(np.nan_to_num(means).T), "ward") if len(chosen) > 2 else None
    order = across.leaf_order if across else np.arange(len(chosen))
    means, columns = means[:, order], titled(matrix.columns[chosen[order]], titles)
    band, variable = np.nonzero(np.isfinite(means))
    shown = means[band, variable].round(2)
    data = ChartData(variable=variable, first=edges[band], last=edges[band + 1], value=shown)

    style = TreeStyle(True, False, 420, 110, "Height", boxes=False, leaf_labels=False)
    branches = draw_branches(tree, cut, style)
    cell = min(_WIDTH // len(columns), 44)
    scale = {"domain": [0, n_tips], "reverse": True, "nice": False}
    down = {"field": "first", "type": "quantitative", "scale": scale, "axis": None}
    under = turned(columns, cell) | {"labelAlign": "right"}
    if max(map(text_width, columns)) > _WIDEST_SLANTED:
        under["labelAngle"] = -90
    x = ordinal("variable", columns, **under)
    shade = shades("value", "Standard deviations from the mean", 2.5)
    cells = layer({"type": "rect"}, x=x, y=down, y2="last", color=shade, tooltip=TIP)
    name = lookup(dict(enumerate(columns)), "datum.variable")
    layers = [cells | {"transform": [{"calculate": f"{name} + ': ' + datum.value", "as": "tip"}]}]
    if across:
        layers.append(_column_tree(across, cell))
    strips = [(cut.key.title, clusters, cut.key)] if cut.key.numbers else []
    if known_key.numbers:
        (title,) = titled([getattr(groups, "name", None) or "Group"], titles)
        strips.append((title, known, known_key))
    for place, (title, codes, key) in enumerate(strips):
        left = (place - len(strips)) * (_STRIP + 2)
        layers += _strip(title, codes, key, row_bands, edges, down, left, key is known_key)
    if step == 1 and has_names(tree.rows):
        texts = shorten(row_names(tree.rows, tree.rows[tree.leaf_order]), 140)
        mark = {"type": "text", "align": "left", "fontSize": LABEL_SIZE}
        rows = ChartData(first=np.arange(n_tips) + 0.5, text=texts)
        layers.append(layer(mark | {"x": cell * len(columns) + 5}, None, rows, y=down, text="text"))

    notes = ["Each band is the mean of neighbouring rows."] if step > 1 else []
    if len(chosen) < values.shape[1]:
        why = "on which the clusters differ most" if np.ptp(clusters) else "that vary most"
        notes.append(f"The {len(chosen)} of {values.shape[1]:,} variables {why}.")
    views = [branches, figure(data, layers, cell * len(columns), branches["height"])]
    apart = {"scale": {"color": "independent", "fill": "independent"}}
    side_by_side = panels(views, 2, resolve=apart, **footnote(*notes))
    return side_by_side | {"spacing": 0, "usermeta": {"inseparable": True}}


def _most_telling(values: Floats, clusters: Ints) -> Ints:
    """Choose the columns with most of their variation between the clusters, or most in all."""
    if values.shape[1] <= MOST_VARIABLES:
        return np.arange(values.shape[1])
    sums = moments(values, clusters, int(clusters.max()) + 1)
    scores = sums.pooled().squares[0]
    if np.ptp(clusters):
        scores = ((scores - sums.squares.sum(axis=0)) / np.where(scores > 0, scores, 1)).round(9)
    return np.sort(np.argsort(-scores, kind="stable")[:MOST_VARIABLES])


def _column_tree(tree: "Tree", cell: int) -> Spec:
    """Draw the columns' tree above the cells, in pixels."""
    nodes = outline(tree)
    x, y = nodes.at * cell, -3 - _TREE_DEPTH * nodes.heights / (nodes.heights.max() or 1)
    top_x, top_y = x[nodes.parents], y[nodes.parents]
    ends = {"x": [x, x], "y": [y, top_y], "x2": [x, top_x], "y2": [top_y, top_y]}  # stems, arms
    data = ChartData(**{end: np.concatenate(parts) for end, parts in ends.items()})
    places: Spec = {end: {"value": {"expr": f"datum.{end}"}} for end in ends}
    return layer({"type": "rule", "color": GREY}, None, data, **places)


def _strip(
    title: str,
    codes: Ints,
    key: ClusterKey,
    bands: Ints,
    edges: Ints,
    down: Spec,
    left: int,
    is_known: bool,
) -> list[Spec]:
    """Colour each band by its rows' groups, in their shares. `left` is in pixels."""
    counts = np.zeros((len(edges) - 1, codes.max() + 1))
    np.add.at(counts, (bands, codes), 1)
    widths = _STRIP * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    band, code = np.nonzero(counts)
    right = left + widths.cumsum(axis=1)[band, code]
    places = {"first": edges[band], "last": edges[band + 1], "right": right}
    places["left"] = right - widths[band, code]
    rect = {"type": "rect", "x": {"expr": "datum.left"}, "x2": {"expr": "datum.right"}}
    if is_known:
        data = ChartData(group=code, **places)
        strip = layer(
            rect, None, data, y=down, y2="last", tooltip=TIP, fill=_known_fill(key, title)
        )
        tip = lookup({0: "", **key.captions}, "datum.group")
    else:
        data = ChartData(cluster=code, **places, **paint(code.tolist()))
        rect["fill"] = {"expr": "datum.fill"}
        strip, tip = layer(rect, None, data, y=down, y2="last", tooltip=TIP), key.tip()
    heading = {"type": "text", "x": left + _STRIP / 2, "y": -5, "angle": 270, "align": "left"}
    heading |= {"baseline": "middle", "color": MUTED, "fontSize": LABEL_SIZE}
    words = ChartData(text=shorten([title], _TREE_DEPTH + 10))
    strip["transform"] = [{"calculate": tip, "as": "tip"}]
    return [strip, layer(heading, None, words, text="text")]


def _known_fill(key: ClusterKey, title: str) -> Spec:
    """Give known groups the colours from the palette's end, lest they seem to be the clusters."""
    fill: Spec = key.colour() | {"field": "group"}
    palette = [*COLOURS[::-1], *map(colour, key.numbers[len(COLOURS) :])]
    fill["scale"]["range"] = [GREY, *palette[: len(key.numbers)]]
    if legend := fill["legend"]:
        legend |= {"title": title, "titleOrient": "top", "titleAnchor": "start"}
        legend["offset"] = _TREE_DEPTH + 18
        legend |= {"symbolType": "square", "columns": max(legend["columns"] - 1, 1)}
    return fill


def _band_means(values: Floats, bands: Ints, n_bands: int) -> Floats:
    """Return the mean z score of each band of rows, or NaN where it has no value."""
    means = np.full((n_bands, values.shape[1]), np.nan)
    for column, cells in enumerate(values.T):
        present = np.isfinite(cells)
        if present.sum() > 1:
            scores = (cells[present] - cells[present].mean()) / (cells[present].std(ddof=1) or 1)
            counts = np.bincount(bands[present], minlength=n_bands)
            sums = np.bincount(bands[present], scores, n_bands)
            np.divide(sums, counts, out=means[:, column], where=counts > 0)
    return means
