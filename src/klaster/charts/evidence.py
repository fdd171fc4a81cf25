"""The evidence for the clusters: against chance, by criterion, by row, and in the gaps."""

from collections.abc import Hashable
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from klaster.charts.clusters import ClusterKey, Names
from klaster.charts.histograms import bar_count, stacked_bars
from klaster.charts.style import ACCENT, COLOURS, GREY
from klaster.charts.vega.parts import (
    TIP,
    chart,
    fluid,
    footnote,
    layer,
    ordinal,
    panels,
    quantity,
    reference_line,
)
from klaster.charts.vega.spec import ChartData, Spec
from klaster.errors import KlasterError
from klaster.formatting import numbers, percent

if TYPE_CHECKING:
    from klaster.evidence.quality.indices import Quality
    from klaster.evidence.significance import Significance
    from klaster.evidence.verdict.assessment import Assessment
    from klaster.evidence.verdict.gaps import Gaps

CRITERION_NAMES = {
    "gaps": "Separate groups",
    "test": "Test against chance",
    "silhouette": "Silhouette",
    "calinski_harabasz": "Calinski-Harabasz",
    "bic": "Mixture BIC",
    "elbow": "Elbow",
    "longest_branch": "Longest branch",
}
_UNITS = {"test": "−ln p", "bic": "−BIC", "gaps": "Groups", "elbow": "Ratio of gains"}
_OWN, _CHANCE = "The data", "By chance (95%)"
_K_TITLE = "Number of clusters"
_SILHOUETTE_STEPS = 400
_ROOM_FOR_A_NUMBER = 0.022  # of the chart's width


@chart
def null_band(significance: "Significance") -> Spec:
    """Draw the share of the variation left inside clusters, by k, against tables with none.

    Examples
    --------
    >>> import klaster as kl
    >>> iris = kl.read_table("tests/reference/data/iris.csv")
    >>> X = iris.select_dtypes("number")
    >>> assessment = kl.assess(X, k=[2, 3], draws=19)
    >>> chart = kl.charts.null_band(assessment.significance)
    """
    table = significance.table
    tips = [
        f"k = {row.Index}\nThe data: {percent(row.residual_share)}\n"
        f"Without clusters: {percent(row.null_low)} to {percent(row.null_high)}"
        for row in table.itertuples()
    ]
    data = ChartData(
        x=np.arange(len(table)),
        y=table["residual_share"],
        low=table["null_low"],
        high=table["null_high"],
        own=[_OWN] * len(table),
        chance=[_CHANCE] * len(table),
        tip=tips,
    )
    scale = {"domain": [_OWN, _CHANCE], "range": [ACCENT, GREY]}
    key = {"type": "nominal", "scale": scale, "legend": {"title": None, "symbolType": "square"}}
    own, chance = key | {"field": "own"}, key | {"field": "chance"}
    x = ordinal("x", table.index, _K_TITLE, labelOverlap=True)
    y = quantity("y", "Variation left inside the clusters", format=".0%")
    layers = [
        layer({"type": "area", "opacity": 0.35}, x=x, y="low", y2="high", color=chance),
        layer({"type": "rule", "strokeWidth": 3}, x=x, y="low", y2="high", color=chance),
        layer({"type": "line"}, x=x, y=y, color=own),
        layer({"type": "circle", "size": 55, "opacity": 1}, x=x, y=y, color=own, tooltip=TIP),
    ]
    return fluid(data, layers, 240)


@chart
def criteria(assessment: "Assessment") -> Spec:
    """Draw each criterion by k, turned so that higher is better, with a ring on its choice.

    Examples
    --------
    >>> import klaster as kl
    >>> iris = kl.read_table("tests/reference/data/iris.csv")
    >>> X = iris.select_dtypes("number")
    >>> assessment = kl.assess(X, k=[2, 3], draws=19)
    >>> chart = kl.charts.criteria(assessment)
    """
    from klaster.evidence.verdict.criteria import CRITERIA

    table, views = assessment.criteria, []
    for name, (column, sign) in CRITERIA.items():
        scores = sign * table[column].to_numpy(np.float64, na_value=np.nan)
        if not np.isfinite(scores).any():
            continue
        choice = assessment.choices[name]
        data = ChartData(
            x=np.arange(len(table)),
            y=scores,
            best=table.index == (0 if pd.isna(choice) else choice),
            tip=[
                f"k = {k}: {y}" for k, y in zip(table.index, numbers(scores.tolist()), strict=True)
            ],
        )
        steps = {"values": np.unique(scores).tolist(), "format": "d"} if name == "gaps" else {}
        where = {
            "x": ordinal("x", table.index, _K_TITLE, labelOverlap=True),
            "y": quantity("y", _UNITS.get(name, "Index"), tickCount=4, minExtent=34, **steps),
        }
        where["y"]["scale"]["padding"] = 9  # keeps the ring inside, and so the titles in line
        ring = {"type": "point", "size": 170, "color": COLOURS[5], "opacity": 1}
        layers = [
            layer({"type": "line", "color": ACCENT, "strokeWidth": 1.5}, **where),
            layer({"type": "circle", "color": ACCENT, "opacity": 1}, **where, tooltip=TIP),
            *([] if pd.isna(choice) else [layer(ring, "datum.best", **where, tooltip=TIP)]),
        ]
        size = {"width": 180, "height": 100}
        views.append({"data": data, "layer": layers, "title": CRITERION_NAMES[name], **size})
    return panels(views, 3)


@chart
def silhouettes(quality: "Quality", *, names: Names = None) -> Spec:
    """Draw each row's silhouette, from best to worst within each cluster.

    Examples
    --------
    >>> import klaster as kl
    >>> iris = kl.read_table("tests/reference/data/iris.csv")
    >>> X = iris.select_dtypes("number")
    >>> chart = kl.charts.silhouettes(kl.quality(X, iris["Species"]))
    """
    rows = quality.silhouettes
    widths, labels = rows["silhouette"].to_numpy(np.float64), rows["cluster"].to_numpy()
    if not np.isfinite(widths).any():
        raise KlasterError("Silhouettes need two or more clusters.")
    key = ClusterKey.of(quality.clusters.index, names)
    space, start = 0.1 / len(key.numbers), 0.0
    steps, middles = [], {}
    for cluster, label in zip(key.numbers, quality.clusters.index, strict=True):
        own = np.sort(widths[labels == label])[::-1]
        share = len(own) / len(widths)
        if len(own):
            count = min(len(own), int(share * _SILHOUETTE_STEPS) + 2)
            shown = own[np.linspace(0, len(own) - 1, count).round().astype(int)]
            edges = start + np.linspace(0, share, count + 1)
            steps.append([edges, np.append(shown, shown[-1]), np.full(count + 1, cluster)])
        if share + space > _ROOM_FOR_A_NUMBER:
            middles[cluster] = start + share / 2
        start += share + space
    x, y, clusters = np.hstack(steps)
    across = quantity("x", "Rows, by cluster", (0, start - space), labels=False, ticks=False)
    across["axis"] |= {"grid": False, "domain": False}
    area = {"type": "area", "interpolate": "step-after"}
    up = quantity("y", "Silhouette", (min(y.min(), 0) - 0.02, 1)) | {"stack": None}
    digits = {"type": "text", "fontWeight": "bold", "baseline": "top", "y": 3}
    layers = [
        layer(area, x=across, y=up, color=key.colour(legend=bool(names) or not key.is_numbered)),
        reference_line("y", quality.silhouette, dashed=True),
        layer(digits, None, ChartData(x=[*middles.values()], text=[*middles]), x="x", text="text"),
    ]
    note = footnote(f"A sample of {len(widths):,} rows." if quality.is_sampled else "")
    return fluid(ChartData(x=x, y=y, cluster=clusters.astype(int)), layers, 220, **note)


@chart
def gap(
    evidence: "Assessment | Gaps",
    pair: tuple[Hashable, Hashable] | None = None,
    *,
    names: Names = None,
) -> Spec:
    """Draw the rows along the line between two clusters, which shows a gap or its absence.

    Parameters
    ----------
    evidence
        The result of `klaster.assess`, or its `gaps`.
    pair
        Two clusters, as in ``gaps.pairs``. By default, the pair on which the verdict turns.
    names
        Names for clusters, by their numbers.

    Examples
    --------
    >>> import klaster as kl
    >>> iris = kl.read_table("tests/reference/data/iris.csv")
    >>> X = iris.select_dtypes("number")
    >>> assessment = kl.assess(X, k=[2, 3], draws=19)
    >>> chart = kl.charts.gap(assessment)
    """
    gaps: Gaps = getattr(evidence, "gaps", evidence)  # type: ignore[arg-type]
    table, wanted = gaps.histograms, pair or gaps.telling_pair or ()
    bins = table[table["first"].isin(wanted) & table["second"].isin(wanted)]
    if bins.empty:
        raise KlasterError("No such pair of clusters was tested for a gap: see gaps.pairs.")
    labels = pd.Index([*gaps.outliers, *chain(*gaps.groups)]).sort_values()
    whole = ClusterKey.of(labels, names)
    two = [whole.numbers[labels.get_loc(bins[end].iloc[0])] for end in ("first", "second")]
    key = ClusterKey(two, {each: whole.captions[each] for each in two}, whole.is_numbered)
    counts = bins[["n_first", "n_second", "n_other"]].to_numpy().T
    edges = np.append(bins["left"], bins["right"].iloc[-1])
    # Wider bars for fewer rows, or chance alone would leave gaps between them.
    span = len(np.trim_zeros(counts.sum(axis=0)))
    joined = int(max(1, span / bar_count(counts.sum())) + 0.5)
    starts = np.arange(0, len(bins), joined)
    counts, edges = np.add.reduceat(counts, starts, axis=1), np.append(edges[starts], edges[-1])
    tips = {each: key.describe(each) for each in two} | {0: "Other clusters, near the line"}
    note = "Grey rows belong to other clusters, and lie near the line." if counts[2].any() else ""
    title = "Position on the line between the two clusters"
    tested = gaps.pairs.merge(bins[["first", "second"]].head(1))
    if (tested["is_curved"] & tested["has_gap"]).any():
        title = "Distance from the curved border between the two clusters"
    return stacked_bars(counts, edges, tips, key, title) | footnote(note)
