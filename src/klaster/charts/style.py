"""The look that all charts and the page share: one colour and shape for each cluster."""

from colorsys import hls_to_rgb, rgb_to_yiq
from functools import cache
from itertools import product
from math import dist

INK = "#1c2430"
MUTED = "#5b6675"
GREY = "#98a1ad"
RULE = "#c5cbd3"
ACCENT = "#0072b2"
WIDTH = 760
FONT_SIZE = 11

# Okabe and Ito's six, then six that stay apart from them under each kind of colour blindness.
COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"),
    *("#332288", "#882255", "#ddcc77", "#664400", "#88ddcc", "#7766ee"),
)
SHAPES = ("circle", "square", "triangle-up", "diamond", "cross", "triangle-down", "triangle-right")

DIVERGING = ("#2166ac", "#92c5de", "#f7f7f7", "#f4a582", "#b2182b")
SEQUENTIAL = ("#f4f8fb", "#7eb0d7", "#0b4f82")
# The backgrounds of a table's cells, by their classes in page.css, from "up1" to "down5".
TINTS = {
    f"{side}{step}": tint
    for side, tints in {
        "up": ("#fdf1e9", "#fbe0cf", "#f7cbb0", "#f2b28d", "#ec9a6c"),
        "down": ("#ecf3f9", "#d6e6f3", "#bbd6eb", "#9cc3e1", "#7eb0d7"),
    }.items()
    for step, tint in enumerate(tints, start=1)
}

THEME: dict[str, object] = {
    "font": "Helvetica, Arial, sans-serif",
    "background": "white",
    "padding": 8,
    "aria": False,  # a chart is described by its caption, not by thousands of marks
    "view": {"stroke": None},
    "axis": {
        "labelColor": MUTED,
        "labelFontSize": FONT_SIZE,
        "labelLimit": 420,  # names are fitted beforehand, so as to keep what tells them apart
        "labelSeparation": 4,
        "titleColor": INK,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "titleLimit": 720,
        "titlePadding": 8,
        "gridColor": "#f0f2f5",
        "domainColor": RULE,
        "tickColor": RULE,
    },
    "legend": {
        "orient": "top",
        "labelColor": INK,
        "labelFontSize": 12,
        "labelLimit": 320,
        "titleColor": MUTED,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "titleOrient": "left",
        "titleAnchor": "middle",
        "titleLimit": 400,
        "titlePadding": 10,
        "symbolOpacity": 1,
        "offset": 10,
    },
    "title": {"color": INK, "fontSize": 12, "anchor": "start", "frame": "group", "limit": 300},
    "text": {"color": INK, "fontSize": FONT_SIZE},
}


def colour(cluster: int) -> str:
    """Return the colour of a cluster, counted from 1. Rows in no cluster are grey."""
    if cluster <= len(COLOURS):
        return COLOURS[cluster - 1] if cluster > 0 else GREY
    further = _further_colours()
    return further[(cluster - len(COLOURS) - 1) % len(further)]


@cache
def _further_colours() -> list[str]:
    """Order a range of colours so that each is the farthest from all that come before it."""
    looks = product(range(18), [(0.28, 0.6), (0.42, 0.35), (0.52, 0.5), (0.7, 0.5)])
    left = [[round(255 * part) for part in hls_to_rgb(hue / 18, *tone)] for hue, tone in looks]
    used = [list(bytes.fromhex(each[1:])) for each in (*COLOURS, GREY)]
    distances = [min(_contrast(each, other) for other in used) for each in left]
    ordered = []
    while left:
        farthest = distances.index(max(distances))
        chosen, _ = left.pop(farthest), distances.pop(farthest)
        distances = [
            min(old, _contrast(each, chosen)) for old, each in zip(distances, left, strict=True)
        ]
        ordered.append(f"#{bytes(chosen).hex()}")
    return ordered


def _contrast(one: list[int], other: list[int]) -> float:
    """Compare two colours in YIQ, which is nearer to what the eye sees than RGB is."""
    return dist(rgb_to_yiq(*one), rgb_to_yiq(*other))


def shape(cluster: int) -> str:
    """Return the shape of a cluster's points."""
    return SHAPES[(cluster - 1) % len(SHAPES)] if cluster > 0 else "circle"


def ink_on(background: str) -> str:
    """Return the colour of text that reads best on `background`."""
    red, green, blue = (part / 255 for part in bytes.fromhex(background[1:]))
    luminance = 0.2126 * red**2.2 + 0.7152 * green**2.2 + 0.0722 * blue**2.2
    return "#000000" if luminance > 0.18 else "#ffffff"
