"""Rows as points on two axes: the frame, the points or their density, labels and arrows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from klaster.arrays import Floats, Ints
from klaster.charts.clusters import Key, badges
from klaster.charts.parts import PLOT_WIDTH, TIP, figure, footnote, layer, quantity
from klaster.charts.placement import LABEL_SIZE, place_labels, shorten, text_width
from klaster.charts.spec import Data, Spec
from klaster.charts.style import ACCENT, GREY, INK, MUTED
from klaster.charts.wording import counted

MOST_POINTS = 2500
MOST_LABELS = 200
_LEAST_OF_A_CLUSTER = 25
_MOST_BADGES = 30
_CELL_PIXELS = 9


@dataclass(frozen=True)
class Frame:
    """The values at a plot's left and bottom edges, at its other two, and its size in pixels."""

    low: Floats
    high: Floats
    size: tuple[int, int]

    @classmethod
    def around(cls, points: Floats, to_scale: bool, roomy: bool) -> "Frame":
        """Frame the points. `to_scale` makes a unit equally long on both axes."""
        low, high = points.min(axis=0), points.max(axis=0)
        span = np.where(high > low, high - low, (high - low).max() or 1.0)
        span = span * (np.array([1.22, 1.12]) if roomy else 1.08)
        height = PLOT_WIDTH * span[1] / span[0] if to_scale else 0
        size = np.array([PLOT_WIDTH, round(np.clip(height, 480 if roomy else 360, 560))])
        if to_scale:
            span = size * (span / size).max()
        middle = (low + high) / 2
        return cls(middle - span / 2, middle + span / 2, (int(size[0]), int(size[1])))

    def to_pixels(self, points: Floats) -> Floats:
        """Return the points' distances from the top left corner."""
        shares = (points - self.low) / (self.high - self.low)
        return np.column_stack([shares[:, 0], 1 - shares[:, 1]]) * self.size

    def from_pixels(self, pixels: object) -> Floats:
        """Undo `to_pixels`."""
        shares = np.reshape(pixels, (-1, 2)) / self.size  # type: ignore[call-overload]
        return self.low + np.column_stack([shares[:, 0], 1 - shares[:, 1]]) * (self.high - self.low)


@dataclass(frozen=True)
class Plane:
    """What a two-axis chart shows.

    `arrows` are directions and `landmarks` are places, each with its name in the index.
    `population` is the number of rows that the points were sampled from, if they were.
    """

    points: pd.DataFrame
    clusters: Ints
    key: Key
    to_scale: bool
    row_labels: bool | None
    density: bool
    seed: int
    population: int | None = None
    arrows: pd.DataFrame | None = None
    landmarks: pd.DataFrame | None = None


def draw_plane(plane: Plane) -> Spec:
    """Return the chart."""
    values = plane.points.to_numpy(np.float64)
    present = np.flatnonzero(np.isfinite(values).all(axis=1))
    rows = present[_thin(plane.clusters[present], plane.seed)]
    names = row_names(plane.points.index, rows)
    labelled = not plane.density and (
        plane.row_labels or (plane.row_labels is None and is_worth_labelling(plane.points.index))
    )
    landmarks = _numbers(plane.landmarks)
    frame = Frame.around(np.vstack([values[present], landmarks]), plane.to_scale, bool(labelled))
    tips = _stretch(_numbers(plane.arrows), frame)
    if plane.density:
        data, marks = _density(values[present], plane.clusters[present], plane.key, frame)
    else:
        x, y = values[rows].T
        data = Data(x=x, y=y, cluster=plane.clusters[rows], label=names, row=rows)
        marks = _points(plane.key, len(rows))
    for at, channel in enumerate("xy"):
        ends = float(frame.low[at]), float(frame.high[at])
        marks["encoding"][channel] = quantity(channel, plane.points.columns[at], ends)
    headings = [
        str(name)
        for each in (plane.arrows, plane.landmarks)
        if each is not None
        for name in each.index
    ]
    texts = headings + (names[: 5 * MOST_LABELS] if labelled else [])
    spots = np.vstack([tips, landmarks, values[rows]])
    # Among many points, only the names of arrows are placed, and they may cover some.
    words, unplaced = _labels(
        spots if labelled else spots[: len(texts)], texts, len(headings), frame
    )
    layers = [marks, *_arrows(tips, frame), *_landmarks(landmarks), *words]
    if not labelled and len(present) > 40:
        layers += _centres(values[rows], plane.clusters[rows], plane.key)
    shown, total = len(present if plane.density else rows), plane.population or len(present)
    notes = [f"A sample of {shown:,} of the {total:,} rows."] if shown < total else []
    if unplaced := (unplaced + len(headings) + len(rows) - len(texts) if labelled else 0):
        notes.append(f"There is no room for {counted(unplaced, 'label')}.")
    meta = {"map": not plane.density} | ({} if labelled else {"margin": 60})
    return figure(data, layers, *frame.size, usermeta=meta, **footnote(" ".join(notes)))


def row_names(index: pd.Index, rows: Ints) -> list[str]:
    """Name rows by their labels, or by their places from 1 if they have none."""
    labels = index[rows].tolist()
    return [f"row {n + 1}" for n in labels] if _is_unnamed(index) else [str(n) for n in labels]


def has_names(index: pd.Index) -> bool:
    """Say whether an index holds names, which are worth printing, or mere numbers."""
    return not (_is_unnamed(index) or index.name == "row")


def is_worth_labelling(index: pd.Index) -> bool:
    """Say whether the rows have names and are few enough to show them all."""
    return len(index) <= (MOST_LABELS if has_names(index) else 25)


def _is_unnamed(index: pd.Index) -> bool:
    return isinstance(index, pd.RangeIndex) and index.name is None


def _numbers(table: pd.DataFrame | None) -> Floats:
    return np.empty((0, 2)) if table is None else np.asarray(table, np.float64)


def _thin(clusters: Ints, seed: int) -> Ints:
    """Choose the rows to draw at random, but keep enough of a small cluster for it to show."""
    if len(clusters) <= MOST_POINTS:
        return np.arange(len(clusters))
    shuffled = np.random.default_rng(seed).permutation(len(clusters))
    drawn, rest = shuffled[:MOST_POINTS], shuffled[MOST_POINTS:]
    counts = np.bincount(clusters[drawn], minlength=clusters.max() + 1)
    least = min(_LEAST_OF_A_CLUSTER, MOST_POINTS // len(counts))
    scarce = np.flatnonzero(counts[1:] < least) + 1
    extra = [rest[clusters[rest] == each][: least - counts[each]] for each in scarce]
    return np.sort(np.concatenate([drawn, *extra]))


def _points(key: Key, count: int) -> Spec:
    size = float(np.clip(900 / np.sqrt(count), 18, 60))
    mark = {"type": "point", "filled": True, "size": round(size), "opacity": 0.6 + size / 200}
    if not key.numbers:
        return layer(mark | {"color": ACCENT}, tooltip={"field": "label"})
    tip = {"calculate": f"datum.label + '\\n' + {key.tip()}", "as": "tip"}
    return layer(mark, color=key.colour(), shape=key.shape(), tooltip=TIP) | {"transform": [tip]}


def _density(points: Floats, clusters: Ints, key: Key, frame: Frame) -> tuple[Data, Spec]:
    """Count rows in small cells, each coloured as its commonest cluster."""
    shape = np.array(frame.size) // _CELL_PIXELS
    step = (frame.high - frame.low) / shape
    cells = np.ravel_multi_index(tuple(((points - frame.low) // step).astype(int).T), shape)
    kinds = int(clusters.max()) + 1
    counts = np.bincount(cells * kinds + clusters, minlength=shape.prod() * kinds).reshape(
        -1, kinds
    )
    filled = np.flatnonzero(counts.any(axis=1))
    corners = frame.low + np.column_stack(np.unravel_index(filled, shape)) * step
    (x, y), (x2, y2), totals = corners.T, (corners + step).T, counts[filled].sum(axis=1)
    tips = [counted(total, "row") for total in totals.tolist()]
    data = Data(x=x, y=y, x2=x2, y2=y2, rows=totals, cluster=counts[filled].argmax(1), tip=tips)
    shade = {
        "field": "rows",
        "type": "quantitative",
        "scale": {"type": "sqrt", "range": [0.15, 1]},
        "legend": {"title": "Rows", "symbolType": "square", "symbolFillColor": MUTED},
    }
    colour = key.colour() if key.numbers else {"value": ACCENT}
    return data, layer({"type": "rect"}, x2="x2", y2="y2", color=colour, opacity=shade, tooltip=TIP)


def _centres(points: Floats, clusters: Ints, key: Key) -> list[Spec]:
    shown = np.unique(clusters[clusters > 0]).tolist()
    if key.title != "Cluster" or not 1 < len(shown) <= _MOST_BADGES:
        return []
    x, y = np.array([np.median(points[clusters == each], axis=0) for each in shown]).T
    return badges(key, shown, x=x, y=y)


def _stretch(directions: Floats, frame: Frame) -> Floats:
    """Lengthen arrows from the origin, all alike, until one nears the frame."""
    reach = np.where(directions < 0, directions / frame.low, directions / frame.high)
    return directions * 0.72 / (reach.max(initial=0) or 1)


def _arrows(tips: Floats, frame: Frame) -> list[Spec]:
    if not len(tips):
        return []
    across, down = (frame.to_pixels(tips) - frame.to_pixels(0 * tips)).T
    x, y = tips.T
    data = Data(x=x, y=y, origin=0 * x, angle=np.degrees(np.arctan2(across, -down)))
    shaft = {"type": "rule", "color": INK, "opacity": 0.55}
    head = {"type": "point", "shape": "triangle", "fill": INK, "stroke": None, "size": 40}
    return [
        layer(shaft, None, data, x="x", y="y", x2="origin", y2="origin"),
        layer(head | {"angle": {"expr": "datum.angle"}}, None, data, x="x", y="y"),
    ]


def _landmarks(points: Floats) -> list[Spec]:
    mark = {"type": "point", "shape": "diamond", "color": INK, "size": 50, "strokeWidth": 1.5}
    return [layer(mark, None, Data(x=points[:, 0], y=points[:, 1]), x="x", y="y")][: len(points)]


def _labels(spots: Floats, texts: list[str], n_bold: int, frame: Frame) -> tuple[list[Spec], int]:
    """Return the layers that label the first spots, and how many labels found no room."""
    texts = [shorten(text) for text in texts]
    widths = [text_width(text) * (1.15 if at < n_bold else 1) for at, text in enumerate(texts)]
    pixels = tuple(map(tuple, frame.to_pixels(spots).tolist()))
    placed = place_labels(pixels, tuple(widths), frame.size)
    layers = []
    if far := [label for label in placed if label.line_end]:
        x, y = spots[[label.point for label in far]].T
        x2, y2 = frame.from_pixels([label.line_end for label in far]).T
        lines, thin = Data(x=x, y=y, x2=x2, y2=y2), {"color": GREY, "strokeWidth": 0.6}
        layers.append(layer({"type": "rule", **thin}, None, lines, x="x", y="y", x2="x2", y2="y2"))
    text = {"type": "text", "fontSize": LABEL_SIZE, "baseline": "middle"}
    bold = text | {"fontWeight": "bold"}
    halo = bold | {"stroke": "white", "strokeWidth": 3, "strokeJoin": "round", "opacity": 0.85}
    for marks, chosen in [
        ([text | {"color": "#3d4756"}], [label for label in placed if label.point >= n_bold]),
        ([halo, bold], [label for label in placed if label.point < n_bold]),
    ]:
        x, y = frame.from_pixels([(label.x, label.y) for label in chosen]).T
        data = Data(x=x, y=y, text=[texts[label.point] for label in chosen])
        layers += [layer(mark, None, data, x="x", y="y", text="text") for mark in marks if chosen]
    return layers, len(texts) - len(placed)
