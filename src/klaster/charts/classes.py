"""How likely each answer is in each latent class."""

import numpy as np
import pandas as pd

from klaster.charts.clusters import ClusterKey, Names
from klaster.charts.style import INK
from klaster.charts.text import Titles, text_width, titled
from klaster.charts.vega.parts import (
    TIP,
    chart,
    figure,
    footnote,
    headings,
    layer,
    named_rows,
    quantity,
)
from klaster.charts.vega.spec import ChartData, Spec
from klaster.errors import KlasterError

_MOST_ANSWERS = 60
_LABEL_WIDTH = 34  # pixels, for "100%"


@chart
def answers(probabilities: pd.DataFrame, *, names: Names = None, titles: Titles = None) -> Spec:
    """Draw a bar for each answer (down) in each latent class (across).

    Of a variable's two answers, only the second is drawn. Of more than 60, those are drawn on which
    the classes differ most.

    Parameters
    ----------
    probabilities
        The `item_probabilities` of `klaster.latent_classes`.
    names
        Names for classes, by their numbers from 1.
    titles
        Longer names for variables, such as an SPSS file's labels, to show after their own.

    Examples
    --------
    >>> import klaster as kl
    >>> fitted = kl.latent_classes([["a", "x"], ["b", "y"]], 2, frequencies=[30, 10])
    >>> chart = kl.charts.answers(fitted.item_probabilities)
    """
    if probabilities.empty:
        raise KlasterError("There are no answers to draw: the classes have only measures.")
    by_variable = probabilities.groupby(level=0, sort=False)
    is_implied = (by_variable.cumcount() == 0) & (by_variable.cumcount(ascending=False) == 1)
    shown, note = probabilities[~is_implied.to_numpy()], ""
    if len(shown) > _MOST_ANSWERS:
        note = f"The {_MOST_ANSWERS} of {len(shown):,} answers on which the classes differ most."
        spreads = shown.to_numpy().std(axis=1).round(9)
        shown = shown.iloc[np.sort(np.argsort(-spreads, kind="stable")[:_MOST_ANSWERS])]

    key = ClusterKey.of(shown.columns, names)
    questions, levels = (shown.index.get_level_values(level) for level in (0, 1))
    rows = [f"{q}: {level}" for q, level in zip(titled(questions, titles), levels, strict=True)]
    names_width = min(1.1 * max(map(text_width, rows)) + 1, 320)
    width = max(min(130, int(730 - names_width) // len(key.numbers)), 14)
    has_labels = width >= 1.7 * _LABEL_WIDTH
    full = (width - (_LABEL_WIDTH if has_labels else 0) - 6) / width  # the length of a bar of 100%
    row, place = np.indices(shown.shape).reshape(2, -1)
    chances, clusters = shown.to_numpy().ravel(), np.array(key.numbers)[place]
    texts = [f"{chance:.0%}" for chance in chances.tolist()]
    tips = [
        f"{key.describe(cluster)}\n{rows[at]}\n{text}"
        for cluster, at, text in zip(clusters.tolist(), row, texts, strict=True)
    ]
    ends = {"start": place, "end": place + full * chances, "full": place + full}
    data = ChartData(answer=row, cluster=clusters, text=texts, tip=tips, **ends)

    captions = list(key.short_captions(4 * width if width >= 80 else 150).values())
    heads = {"values": list(range(len(captions))), "labelAlign": "left", "labelFlush": False}
    heads |= headings(captions, width - 4) | {"labelOverlap": False}
    plain = {"orient": "top", "grid": False, "ticks": False, "domain": False}
    x = quantity("start", key.title, (0, len(captions)), **heads, **plain)
    y, height, phone = named_rows("answer", rows, 20, width=names_width)
    bar = {"type": "bar", "height": 13}
    layers = [
        layer(bar | {"color": INK, "opacity": 0.07}, x=x, x2="full", y=y, tooltip=TIP),
        layer(bar, x=x, x2="end", y=y, color=key.colour(legend=False), tooltip=TIP),
    ]
    if has_labels:
        label = {"type": "text", "align": "left", "dx": 3, "fontSize": 10}
        layers.append(layer(label, x="full", y=y, text="text"))
    meta = {"phone": phone}
    return figure(data, layers, width * len(captions), height, usermeta=meta, **footnote(note))
