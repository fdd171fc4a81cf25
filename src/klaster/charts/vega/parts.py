"""Pieces of Vega-Lite that many charts are made of, and the decorator that each chart has."""

import json
from collections.abc import Callable, Iterable, Mapping
from functools import update_wrapper
from typing import TYPE_CHECKING, Generic, NamedTuple, ParamSpec

from klaster.charts.style import FONT_SIZE, GREY, MUTED, WIDTH
from klaster.charts.text import LINE_HEIGHT, shorten, wrap
from klaster.charts.vega.spec import ChartData, Spec, inlined, script_safe_json

if TYPE_CHECKING:
    import altair

Arguments = ParamSpec("Arguments")

PLOT_WIDTH = WIDTH - 70  # leaves room for an axis
ROW_HEIGHT = 22
PHONE_WIDTH = 330
_NAMES_WIDTH, _PHONE_NAMES_WIDTH = 380, 170
_LEAST_FOR_WRAPPING = 80  # pixels; a narrower column would break its words
_MOST_WRAPPED = 40  # rows; more would make a chart taller than a page
TIP: Spec = {"field": "tip", "type": "nominal"}


class chart(Generic[Arguments]):
    """Make a function that returns a spec return an Altair chart; ``.spec`` is the original."""

    def __init__(self, spec: Callable[Arguments, Spec]) -> None:
        self.spec = spec
        update_wrapper(self, spec)

    def __call__(
        self, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> "altair.LayerChart | altair.ConcatChart":
        """Draw the chart."""
        from klaster.charts.vega.themed import as_altair  # Altair is slow to import

        return as_altair(self.spec(*args, **kwargs))


def figure(
    data: ChartData, layers: list[Spec], width: float, height: float, **more: object
) -> Spec:
    """Return layers drawn on one pair of axes.

    On a narrow page its width is the room there is less ``usermeta["margin"]``, if that is given;
    or ``usermeta["narrow"]`` is drawn in its place; or ``usermeta["phone"]`` changes its size
    and the labels of its axes.
    """
    return {"data": data, "layer": layers, "width": round(width), "height": round(height), **more}


def fluid(
    data: ChartData,
    layers: list[Spec],
    height: float,
    width: float = WIDTH,
    phone: Spec | None = None,
    **more: object,
) -> Spec:
    """Return a figure whose width takes in its labels, and which a narrow page may squeeze."""
    meta = {"margin": 0, "phone": phone}
    fitting = {"autosize": {"type": "fit-x", "contains": "padding"}, "usermeta": meta}
    return figure(data, layers, width, height, **fitting, **more)


def panels(views: list[Spec], columns: int, **more: object) -> Spec:
    """Return figures side by side, each on its own axes."""
    return {"concat": views, "columns": columns, "spacing": 24, **more}


def layer(
    mark: Spec, where: str | None = None, data: ChartData | None = None, /, **encoding: Spec | str
) -> Spec:
    """Return one layer. A channel given as text is that field's quantity, or its `x2` or `y2`."""
    channels = {
        name: channel
        if not isinstance(channel, str)
        else {"field": channel} | ({} if name in ("x2", "y2", "text") else {"type": "quantitative"})
        for name, channel in encoding.items()
    }
    filtered = {"transform": [{"filter": where}]} if where else {}
    return {"mark": mark, "encoding": channels, **filtered, **({"data": data} if data else {})}


def quantity(
    field: str, title: object, ends: Iterable[float] | None = None, /, **axis: object
) -> Spec:
    """Return a position channel with a titled axis, between `ends` if they are given."""
    scale = {"zero": False} if ends is None else {"domain": list(ends), "nice": False}
    axis = {"title": None if title is None else str(title), "tickCount": 6, **axis}
    return {"field": field, "type": "quantitative", "scale": scale, "axis": axis}


def ordinal(field: str, names: Iterable[object], title: object = None, **axis: object) -> Spec:
    """Return a position channel whose field numbers `names` from 0, in their order."""
    texts = dict(enumerate(map(str, names)))
    labels = {"labelExpr": lookup(texts, "datum.value"), "labelAngle": 0}
    plain = {"title": None if title is None else str(title), "ticks": False, "domain": False}
    return {
        "field": field,
        "type": "ordinal",
        "scale": {"domain": list(texts)},
        "axis": labels | plain | {"labelPadding": 8} | axis,
    }


class NamedRows(NamedTuple):
    """The channel of a chart's rows, their height in all, and what a `phone` changes in those."""

    channel: Spec
    height: int
    phone: Spec


def named_rows(
    field: str,
    names: list[str],
    row_height: int,
    title: object = None,
    width: float = _NAMES_WIDTH,
    **axis: object,
) -> NamedRows:
    """Return an `ordinal` channel whose names are wrapped to `width`, in rows that hold them."""

    def fitted(width: float, most_lines: int) -> tuple[Spec, int]:
        lines = wrap(names, width, most_lines if len(names) <= _MOST_WRAPPED else 1, FONT_SIZE)
        most = max(map(len, lines), default=1)
        height = max(row_height, LINE_HEIGHT * most + 6) if most > 1 else row_height
        shifts = [(1 - len(each)) * LINE_HEIGHT // 2 for each in lines]
        centred = {"labelOffset": {"expr": f"{shifts}[datum.value]"} if most > 1 else 0}
        return _in_lines(lines) | centred, height * len(names)

    (labels, height), (on_phone, phone_height) = fitted(width, 2), fitted(_PHONE_NAMES_WIDTH, 3)
    channel = ordinal(field, names, title, **labels, **axis)
    return NamedRows(channel, height, {"y": on_phone, "height": phone_height})


def headings(names: list[str], step: float) -> Spec:
    """Return the labels of a top axis whose columns are `step` wide: wrapped, or else turned."""
    lines = wrap(names, step - 2, 7, FONT_SIZE)
    if step < _LEAST_FOR_WRAPPING and lines != [[name] for name in names]:
        return turned(names, step)
    above = 8 + LINE_HEIGHT * (max(map(len, lines), default=1) - 1)  # further lines run downwards
    return _in_lines(lines) | {"labelPadding": above}


def turned(names: list[str], step: float) -> Spec:
    """Return the labels of a top axis: slanted, or upright where slanted ones would touch."""
    texts = dict(enumerate(shorten(names, 150, FONT_SIZE)))
    look: Spec = {"labelAngle": -45 if step >= 18 else -90, "labelAlign": "left"}
    look |= {"labelBaseline": "middle", "labelFontSize": min(FONT_SIZE, step)}
    return {"labelExpr": lookup(texts, "datum.value"), **look}


def _in_lines(lines: list[list[str]]) -> Spec:
    texts = {at: each if each[1:] else each[0] for at, each in enumerate(lines)}
    return {"labelExpr": lookup(texts, "datum.value"), "labelLineHeight": LINE_HEIGHT}


def lookup(texts: Mapping[int, str | list[str]], key: str) -> str:
    """Return an expression for the text under `key`. JSON's quoting keeps the texts inert."""
    quoted = json.dumps(inlined(dict(texts)), ensure_ascii=False, separators=(",", ":"))
    return f"({script_safe_json(quoted)})[{key}]"


def legend_entry(field: str, colour: str, **look: object) -> Spec:
    """Return a channel of one colour, whose legend says what its marks are: the `field`'s text."""
    legend = {"title": None, "symbolSize": 70, **look}
    return {"field": field, "type": "nominal", "scale": {"range": [colour]}, "legend": legend}


def short_number(value: str) -> str:
    """Return an expression that writes `value` as 0.02, 5,000, 1.5M or 2B."""
    large = f"replace(format({value}, '.3~s'), 'G', 'B')"
    return f"(abs({value}) >= 999500 ? {large} : format({value}, ',.6~r'))"


def reference_line(channel: str, at: float, dashed: bool = False) -> Spec:
    """Return a line across the plot at a value of the `x` or the `y` axis."""
    look = {"color": MUTED, "strokeDash": [5, 4]} if dashed else {"color": GREY}
    return layer({"type": "rule", **look}, None, ChartData(at=[at]), **{channel: "at"})


def footnote(*paragraphs: str, width: float = PLOT_WIDTH) -> Spec:
    """Return a figure's title property, set as small print under it."""
    wrapped = wrap(filter(None, paragraphs), width, 4, FONT_SIZE)
    lines = [line for paragraph in wrapped for line in paragraph]
    look = {"orient": "bottom", "color": MUTED, "fontWeight": "normal", "fontSize": FONT_SIZE}
    look |= {"limit": WIDTH, "offset": 10}
    return {"title": {"text": lines if lines[1:] else lines[0], **look}} if lines else {}
