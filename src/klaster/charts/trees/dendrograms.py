"""The public dendrogram charts: their options, sizes and cuts."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from klaster.arrays import Labels
from klaster.charts.clusters import Names, number_rows
from klaster.charts.text import MOST_LABELS, has_names
from klaster.charts.trees.branches import Cut, TreeStyle, draw_branches
from klaster.charts.trees.outline import MOST_TIPS
from klaster.charts.vega.parts import PLOT_WIDTH, chart, footnote, panels
from klaster.charts.vega.spec import Spec

if TYPE_CHECKING:
    from klaster.trees.tree import Tree

_MOST_COMPARED_LABELS = 60
_MOST_ON_A_PHONE = 28
_METHOD_NAMES = {
    "ward": "Ward's method",
    "rms": "RMS linkage",
    "genie": "Genie",
    "diana": "DIANA",
    "farthest_pair": "farthest pair",
}
_FOLDED = "A triangle is a folded branch, with its size in brackets."


@chart
def dendrogram(
    tree: "Tree",
    k: int | None = None,
    *,
    height: float | None = None,
    labels: Labels | None = None,
    names: Names = None,
    horizontal: bool | None = None,
    triangular: bool = False,
    boxes: bool = True,
    opens: bool = False,
) -> Spec:
    """Draw a tree, with its branches coloured by a cut. Above 200 rows, branches are folded.

    Parameters
    ----------
    tree
        The tree. For one branch alone, pass ``tree.branch(...)``.
    k, height
        Where to cut it. With neither, it is drawn uncut.
    labels
        Each row's cluster or group, for the colours. By default, those of the cut.
    names
        Names for clusters, by their numbers.
    horizontal
        Whether the leaves run down the side. By default they do if their names are shown.
    triangular
        Join the branches with straight lines.
    boxes
        Shade a box around each branch of the cut.
    opens
        Give the chart the parameters through which a report's page opens a branch.

    Examples
    --------
    >>> import klaster as kl
    >>> iris = kl.read_table("tests/reference/data/iris.csv")
    >>> X = iris.select_dtypes("number")
    >>> chart = kl.charts.dendrogram(kl.linkage(X, "ward"), k=3)
    >>> chart.save("tree.pdf")  # doctest: +SKIP
    """
    if horizontal is None:
        horizontal = has_names(tree.rows) and tree.n_rows <= MOST_LABELS
    is_folded = tree.n_rows > MOST_LABELS
    length = 560 if is_folded else min(320, 26 * tree.n_rows)
    size = (length, 580) if horizontal else (PLOT_WIDTH, 300)
    style = TreeStyle(horizontal, triangular, *size, _height_title(tree), boxes, opens)
    spec = draw_branches(tree, find_cut(tree, k, height, labels, names), style)
    meta = spec.setdefault("usermeta", {})
    # Only a tree that opens drops the labels for which a narrow page leaves no room.
    if horizontal or tree.n_rows <= _MOST_ON_A_PHONE or (opens and spec["width"] == PLOT_WIDTH):
        meta["margin"] = 150 if horizontal else 60
    return spec | footnote(_FOLDED if is_folded else "")


@chart
def dendrograms(
    trees: Mapping[str, "Tree"],
    k: int | None = None,
    *,
    labels: Mapping[str, Labels | None] | None = None,
    horizontal: bool | None = None,
    triangular: bool = False,
) -> Spec:
    """Draw several trees side by side, each under its title and cut at `k`.

    `labels` may give the rows' clusters in each tree, by the same titles. Only `horizontal` trees
    make room for every row's name; they are the default for up to 60 named rows.

    Examples
    --------
    >>> import klaster as kl
    >>> iris = kl.read_table("tests/reference/data/iris.csv")
    >>> X = iris.select_dtypes("number")
    >>> trees = {method: kl.linkage(X, method) for method in ("ward", "average")}
    >>> chart = kl.charts.dendrograms(trees, k=3)
    """
    views = []
    for title, tree in trees.items():
        is_short = has_names(tree.rows) and tree.n_rows <= _MOST_COMPARED_LABELS
        is_horizontal = is_short if horizontal is None else horizontal
        size = (200, 230) if is_horizontal else (320, 200)
        style = TreeStyle(is_horizontal, triangular, *size, "Height", grows=is_horizontal)
        cut = find_cut(tree, k, None, (labels or {}).get(title), None)
        views.append(draw_branches(tree, cut, style) | {"title": str(title)})
    apart = {"scale": {"color": "independent", "fill": "independent"}}
    return panels(views, columns=2, resolve=apart)


def _height_title(tree: "Tree") -> str:
    spelled = _METHOD_NAMES.get(tree.method, f"{tree.method} linkage")
    return "Height" if tree.method == "unknown" else f"Height ({spelled})"


def find_cut(
    tree: "Tree", k: int | None, height: float | None, labels: Labels | None, names: Names
) -> Cut:
    """Return what the options of `dendrogram` say about the cut and the colours."""
    branches = None if k is None and height is None else tree.cut(k, height=height)
    labels = branches if labels is None else labels
    if labels is not None and tree.is_leaf is not None and np.size(labels) == len(tree.is_leaf):
        labels = np.asarray(labels, object)[tree.is_leaf]
    clusters, key = number_rows(labels, tree.n_rows, names)
    count = 1 if branches is None else int(branches.max()) + 1
    if count == 1:
        return Cut(clusters, key)
    if height is None:
        made = tree.n_rows - count
        height = float(tree.heights[:made].max(initial=0) + tree.heights[made:].min()) / 2
    return Cut(clusters, key, min(count, MOST_TIPS), height)
