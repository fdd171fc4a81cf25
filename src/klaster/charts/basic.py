"""Plain charts of a labelled table: bars, lines, intervals and a shaded matrix."""

import numpy as np
import pandas as pd

from klaster import formatting
from klaster.arrays import Floats
from klaster.charts.style import ACCENT, COLOURS, DIVERGING, INK, SEQUENTIAL
from klaster.charts.text import shorten, text_width
from klaster.charts.vega.parts import (
    PLOT_WIDTH,
    ROW_HEIGHT,
    TIP,
    chart,
    figure,
    fluid,
    footnote,
    headings,
    layer,
    lookup,
    named_rows,
    ordinal,
    quantity,
    reference_line,
)
from klaster.charts.vega.spec import ChartData, Spec
from klaster.errors import KlasterError

MOST_ROWS = 80


@chart
def bars(
    values: pd.Series, title: str, *, percent: bool = False, line: float | None = None
) -> Spec:
    """Draw a bar for each of `values`, on an axis named `title`, with a dashed `line` if given.

    Examples
    --------
    >>> import pandas as pd
    >>> import klaster as kl
    >>> chart = kl.charts.bars(pd.Series({"North": 0.6, "South": 0.4}), "Share", percent=True)
    """
    shown = _numbers(values.iloc[:MOST_ROWS])
    texts = list(map(formatting.percent, shown)) if percent else formatting.numbers(shown.tolist())
    data = ChartData(x=shown, y=np.arange(len(shown)), end=shown.clip(min=0), text=texts)
    x = quantity("x", title, **({"format": "~%"} if percent else {})) | {"scale": {"zero": True}}
    y, height, phone = named_rows(
        "y", list(map(_name, values.index[:MOST_ROWS])), ROW_HEIGHT, width=300
    )
    layers = [
        layer({"type": "bar", "color": ACCENT, "height": {"band": 0.7}}, x=x, y=y),
        layer({"type": "text", "align": "left", "dx": 4}, x="end", y=y, text="text"),
        *([] if line is None else [reference_line("x", line, dashed=True)]),
    ]
    return fluid(data, layers, height, 620, phone, **_cut_short(len(values)))


@chart
def lines(table: pd.DataFrame, x_title: str, y_title: str, *, line: float | None = None) -> Spec:
    """Draw each column of `table` against its index, with a level dashed `line` if given.

    Examples
    --------
    >>> import pandas as pd
    >>> import klaster as kl
    >>> errors = pd.DataFrame({"Training": [9, 5, 4], "Test": [10, 7, 8]}, index=[1, 2, 3])
    >>> chart = kl.charts.lines(errors, "Step", "Errors")
    """
    names, steps = [_name(name) for name in table.columns], [_name(step) for step in table.index]
    values = _numbers(table)
    step, series = np.indices(values.shape).reshape(2, -1)
    texts = formatting.numbers(values.ravel().tolist())
    tips = [
        f"{names[each]}, {x_title} {steps[at]}: {text}"
        for at, each, text in zip(step, series, texts, strict=True)
    ]
    legend = {"title": None, "labelExpr": lookup(dict(enumerate(shorten(names))), "datum.value")}
    channels = {
        "x": ordinal("x", steps, x_title, labelOverlap=True),
        "y": quantity("y", y_title),
        "color": {
            "field": "series",
            "type": "nominal",
            "scale": {"range": COLOURS},
            "legend": legend | {"columns": 4} if len(names) > 1 else None,
        },
    }
    layers = [
        *([] if line is None else [reference_line("y", line, dashed=True)]),
        layer({"type": "line"}, **channels),
        layer({"type": "circle", "size": 45, "opacity": 1}, **channels, tooltip=TIP),
    ]
    return fluid(ChartData(x=step, y=values.ravel(), series=series, tip=tips), layers, 240, 620)


@chart
def intervals(table: pd.DataFrame, title: str, *, line: float | None = None) -> Spec:
    """Draw a point and its interval for each row of `table`: value, low and high, in that order.

    Examples
    --------
    >>> import pandas as pd
    >>> import klaster as kl
    >>> effects = pd.DataFrame([[2.0, 1.1, 2.9], [0.4, -0.3, 1.1]], index=["Drug", "Diet"])
    >>> chart = kl.charts.intervals(effects, "Effect", line=0)
    """
    if table.shape[1] < 3:
        raise KlasterError("Give three columns: the value, and the low and high ends around it.")
    values = _numbers(table.iloc[:MOST_ROWS, :3])
    tips = ["{} ({} to {})".format(*formatting.numbers(row)) for row in values.tolist()]
    middle, low, high = values.T
    names = list(map(_name, table.index[:MOST_ROWS]))
    y, height, phone = named_rows("y", names, ROW_HEIGHT, width=300, grid=True)
    layers = [
        *([] if line is None else [reference_line("x", line, dashed=True)]),
        layer({"type": "rule", "color": ACCENT, "strokeWidth": 2}, x="low", x2="high", y=y),
        layer(
            {"type": "circle", "color": ACCENT, "size": 70, "opacity": 1},
            x=quantity("x", title),
            y=y,
            tooltip=TIP,
        ),
    ]
    data = ChartData(x=middle, low=low, high=high, y=np.arange(len(values)), tip=tips)
    return fluid(data, layers, height + 8, 620, phone, **_cut_short(len(table)))


@chart
def matrix(table: pd.DataFrame, title: str, *, limit: float | None = None) -> Spec:
    """Shade each cell of `table` by its value, which `title` names.

    With a `limit`, or any negative value, the shades run from blue to red about zero.

    Examples
    --------
    >>> import klaster as kl
    >>> iris = kl.read_table("tests/reference/data/iris.csv")
    >>> X = iris.select_dtypes("number")
    >>> chart = kl.charts.matrix(X.corr(), "Correlation", limit=1)
    """
    shown = table.iloc[:MOST_ROWS, :MOST_ROWS]
    values = _numbers(shown)
    finite = values[np.isfinite(values)]
    largest = float(np.abs(finite).max(initial=0)) or 1
    limit = limit or (largest if (finite < 0).any() else None)
    digits = formatting.digits_for(finite.tolist(), least=2 + (largest >= 1))
    decimals = formatting.decimals_for(largest, digits) if (finite % 1).any() else 0
    rows, columns = [_name(name) for name in shown.index], [_name(n) for n in shown.columns]
    y, x = np.nonzero(np.isfinite(values))
    texts = [formatting.number(value, decimals) for value in finite.tolist()]
    tips = [f"{rows[r]}\n{columns[c]}\n{text}" for r, c, text in zip(y, x, texts, strict=True)]
    names_width = min(
        max(map(text_width, rows), default=0) * 1.1, max(150, 640 - 64 * len(columns)), 380
    )
    width = min(64, int(PLOT_WIDTH - max(names_width, 80) - 30) // max(len(columns), 1))
    row_height = max(min(width, 24), 11)
    down, height, phone = named_rows("y", rows, row_height, shown.index.name, names_width + 1)
    across = ordinal("x", columns, shown.columns.name, orient="top", **headings(columns, width))
    channels = {"x": across, "y": down}
    ink = f"abs(datum.value) > {0.6 * (limit or largest)} ? 'white' : '{INK}'"
    cells = {"type": "rect", "stroke": "white", "strokeWidth": 1 if width > 12 else 0}
    layers = [layer(cells, **channels, color=shades("value", title, limit), tooltip=TIP)]
    if width >= 7 * max(map(len, texts), default=0):
        layers.append(layer({"type": "text", "fill": {"expr": ink}}, **channels, text="text"))
    data = ChartData(x=x, y=y, value=finite, text=texts, tip=tips)
    note = _cut_short(max(table.shape))
    return figure(data, layers, width * len(columns), height, usermeta={"phone": phone}, **note)


def shades(field: str, title: str, limit: float | None) -> Spec:
    """Return a colour channel from -`limit` to `limit`, or from zero up if there is no limit."""
    about_zero = {"domain": [-(limit or 0), limit], "range": DIVERGING, "clamp": True}
    scale = about_zero if limit else {"zero": True, "range": SEQUENTIAL}
    legend = {"title": title, "orient": "bottom", "gradientLength": 160, "gradientThickness": 9}
    return {
        "field": field,
        "type": "quantitative",
        "scale": scale | {"interpolate": "rgb"},
        "legend": legend | {"labelFontSize": 10},
    }


def _numbers(table: pd.Series | pd.DataFrame) -> Floats:
    try:
        return np.asarray(table.to_numpy(np.float64, na_value=np.nan))
    except (TypeError, ValueError) as error:
        raise KlasterError(
            f"This chart takes only numbers, with their names in the index ({error})."
        ) from error


def _name(label: object) -> str:
    return ", ".join(map(str, label)) if isinstance(label, tuple) else str(label)


def _cut_short(count: int) -> Spec:
    return footnote(f"The first {MOST_ROWS} of {count:,}." if count > MOST_ROWS else "")
