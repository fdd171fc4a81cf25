"""What is written and drawn over a map's points, each piece clear of the others."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from string import ascii_lowercase

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from klaster.arrays import Flags, Floats, Ints
from klaster.charts.clusters import MOST_LARGE_BADGES, ClusterKey, badges
from klaster.charts.maps.placement import Label, Point, place_labels
from klaster.charts.style import INK, MUTED
from klaster.charts.text import LABEL_SIZE, MOST_LABELS, WIDEST_LABEL, shorten, text_width
from klaster.charts.vega.parts import PLOT_WIDTH, TIP, layer, legend_entry
from klaster.charts.vega.spec import ChartData, Spec

_TALLEST = 720
_MOST_TRIED = 1000
_MOST_BADGES = 80
_MOST_ON_A_PHONE = 12
_ARROW_REACH = 0.72
_BOLD_WIDTH = 1.12
_BADGE_WIDTH = 18
_BADGE_OUTLINE = np.array([(x, y) for x in (-7, 0, 7) for y in (-7, 0, 7)])


@dataclass(frozen=True)
class Viewport:
    """The values at a plot's left and bottom edges, at its other two, and its size in pixels."""

    low: Floats
    high: Floats
    size: tuple[int, int]

    @classmethod
    def around(cls, points: Floats, to_scale: bool, n_labels: int) -> "Viewport":
        """Frame the points and labels. `to_scale` makes a unit equally long on both axes."""
        low, high = points.min(axis=0), points.max(axis=0)
        span = np.where(high > low, high - low, (high - low).max() or 1.0)
        span = span * (np.array([1.22, 1.08]) if n_labels else 1.08)
        tallest = np.clip(360 + 2.5 * n_labels, 560 if to_scale else 0, _TALLEST)
        fitting = PLOT_WIDTH * span[1] / span[0] if to_scale else tallest
        size = np.array([PLOT_WIDTH, round(np.clip(fitting, 360 + min(n_labels, 140), tallest))])
        if to_scale:
            span = size * (span / size).max()
        middle = (low + high) / 2
        return cls(middle - span / 2, middle + span / 2, (int(size[0]), int(size[1])))

    def narrowed(self, width: int) -> "Viewport":
        """Return the same view, drawn smaller."""
        return replace(self, size=(width, round(self.size[1] * width / self.size[0])))

    def to_pixels(self, points: Floats) -> Floats:
        """Return the points' distances from the top left corner."""
        shares = (points - self.low) / (self.high - self.low)
        return np.column_stack([shares[:, 0], 1 - shares[:, 1]]) * self.size

    def from_pixels(self, pixels: ArrayLike) -> Floats:
        """Return the values at these distances from the top left corner."""
        shares: Floats = np.reshape(pixels, (-1, 2)) / self.size
        return self.low + np.column_stack([shares[:, 0], 1 - shares[:, 1]]) * (self.high - self.low)


class Annotations:
    """Gathers marks and their names, and then finds room for the names. Rows are added last."""

    def __init__(self, frame: Viewport) -> None:
        self.frame = frame
        self.key_lines: list[str] = []  # what the arrows' letters stand for, if they have any
        self._is_on_phone = frame.size[0] < PLOT_WIDTH
        self._room = WIDEST_LABEL * (0.6 if self._is_on_phone else 1)
        self._layers: list[Spec] = []
        self._texts: list[str] = []
        self._n_bold = 0
        self._is_crowded = False
        self._named = np.empty((0, 2))  # in pixels, as are the spots to keep clear
        self._clear = np.empty((0, 2))
        self._shafts: tuple[tuple[Point, Point], ...] = ()

    def add_arrows(self, directions: pd.DataFrame | None, origin: Floats) -> None:
        """Draw arrows, all lengthened alike until one nears the frame.

        If a name is too long to stand by its arrow, all get letters, and a key spells them out.
        """
        if directions is None or directions.empty:
            return
        frame, values = self.frame, directions.to_numpy(np.float64)
        reach = (values / (np.where(values < 0, frame.low, frame.high) - origin)).max()
        tips = origin + values * _ARROW_REACH / (reach or 1)
        tails = np.broadcast_to(origin, tips.shape)
        ends, starts = frame.to_pixels(tips), frame.to_pixels(tails)
        self._shafts = tuple(zip(_pairs(starts), _pairs(ends), strict=True))
        across, down = (ends - starts).T
        angles = np.arctan2(across, -down)
        (x, y), (x2, y2) = tips.T, tails.T
        data = ChartData(x=x, y=y, x2=x2, y2=y2, angle=np.degrees(angles))
        shaft = {"type": "rule", "color": INK, "opacity": 0.55}
        head = {"type": "point", "shape": "triangle", "fill": INK, "stroke": None, "size": 40}
        self._layers += [
            layer(shaft, None, data, x="x", y="y", x2="x2", y2="y2"),
            layer(head | {"angle": {"expr": "datum.angle"}}, None, data, x="x", y="y"),
        ]
        names = [str(name) for name in directions.index]
        if max(map(text_width, names)) > self._room:
            clockwise = np.argsort(angles % (2 * np.pi), kind="stable")
            meanings = dict(zip(ascii_lowercase, [names[at] for at in clockwise], strict=False))
            self.key_lines = [f"{letter}  –  {name}" for letter, name in meanings.items()]
            tips, names = tips[clockwise], list(meanings)
        self._name(tips, names, bold=True)

    def add_landmarks(self, places: pd.DataFrame | None, kind: str) -> None:
        """Mark named places, which the legend calls `kind`, such as "Categories"."""
        if places is None or places.empty:
            return
        points = places.to_numpy(np.float64)
        mark = {"type": "point", "shape": "diamond", "size": 50, "strokeWidth": 1.5, "opacity": 1}
        tips = [str(name) for name in places.index]
        data = ChartData(x=points[:, 0], y=points[:, 1], tip=tips, kind=[kind] * len(tips))
        stroke = legend_entry("kind", INK, symbolType="diamond", symbolFillColor="white")
        self._layers.append(layer(mark, None, data, x="x", y="y", stroke=stroke, tooltip=TIP))
        most = _MOST_ON_A_PHONE if self._is_on_phone else len(points)
        self._name(points[:most], tips[:most], bold=True)

    def add_rows(self, points: Floats, names: list[str], is_labelled: Flags) -> None:
        """Label some points. Among others that have no label, they are ringed."""
        self._name(points[is_labelled], compress(names, is_labelled), bold=False)
        if is_labelled.any() and not is_labelled.all():
            x, y = points[is_labelled].T
            ring = {"type": "point", "size": 110, "color": INK, "strokeWidth": 1, "opacity": 0.8}
            self._layers.append(layer(ring, None, ChartData(x=x, y=y), x="x", y="y"))
        self._is_crowded = len(points) > MOST_LABELS
        if not self._is_crowded:
            self._clear = np.vstack([self._clear, self.frame.to_pixels(points[~is_labelled])])

    def add_badges(self, points: Floats, clusters: Ints, key: ClusterKey) -> None:
        """Put each cluster's number at its middle, unless an earlier one's would be in the way."""
        shown = np.unique(clusters[clusters > 0]).tolist()
        if key.is_numbered and 1 < len(shown) <= _MOST_BADGES:
            middles = np.array([np.median(points[clusters == each], axis=0) for each in shown])
            pixels = self.frame.to_pixels(middles)
            width = _BADGE_WIDTH if len(key.numbers) <= MOST_LARGE_BADGES else _BADGE_WIDTH - 4
            touches = np.linalg.norm(pixels[:, None] - pixels, axis=2) < width
            is_free = ~np.tril(touches, -1).any(axis=1)
            x, y = middles[is_free].T
            self._layers += badges(key, list(compress(shown, is_free)), x=x, y=y)
            covered = pixels[is_free, None] + _BADGE_OUTLINE
            self._clear = np.vstack([self._clear, *covered])

    def finish(self) -> tuple[list[Spec], int]:
        """Return the layers, and the number of names that found no room."""
        widths = tuple(
            text_width(text) * (_BOLD_WIDTH if at < self._n_bold else 1)
            for at, text in enumerate(self._texts[:_MOST_TRIED])
        )
        spots = _pairs(np.vstack([self._named, self._clear]))
        placed = place_labels(spots, widths, self.frame.size, self._shafts)
        text = {"type": "text", "fontSize": LABEL_SIZE, "baseline": "middle"}
        text["align"] = {"expr": "datum.align"}
        halo = {"stroke": "white", "strokeWidth": 3, "strokeJoin": "round", "opacity": 0.85}
        bold = text | {"fontWeight": "bold"}
        rows = [label for label in placed if label.point >= self._n_bold]
        # A halo keeps a name legible over the points of a cloud.
        row_marks = [text | halo, text] if self._is_crowded else [text]
        layers = [
            *self._layers,
            *self._leaders([label for label in placed if label.line_end]),
            *self._words(rows, widths, *row_marks),
            *self._words(placed[: len(placed) - len(rows)], widths, bold | halo, bold),
        ]
        return layers, len(self._texts) - len(placed)

    def _name(self, points: Floats, names: Iterable[str], bold: bool) -> None:
        self._named = np.vstack([self._named, self.frame.to_pixels(points)])
        self._texts += shorten(names, self._room)
        self._n_bold += bold * len(points)

    def _leaders(self, labels: list[Label]) -> list[Spec]:
        x, y = self.frame.from_pixels([self._named[label.point] for label in labels]).T
        x2, y2 = self.frame.from_pixels([label.line_end for label in labels if label.line_end]).T
        thin = {"type": "rule", "color": MUTED, "strokeWidth": 0.5, "opacity": 0.8}
        data = ChartData(x=x, y=y, x2=x2, y2=y2)
        return [layer(thin, None, data, x="x", y="y", x2="x2", y2="y2")] if labels else []

    def _words(self, labels: list[Label], widths: Sequence[float], *marks: Spec) -> list[Spec]:
        """Set each text against the end of its box that faces its point: a box may be too wide."""
        spots, aligns = [], []
        for label in labels:
            half = widths[label.point] / 2
            side = int(
                np.clip((self._named[label.point, 0] - label.x) / half if half else 0, -1, 1)
            )
            spots.append((label.x + side * half, label.y))
            aligns.append(("left", "center", "right")[side + 1])
        x, y = self.frame.from_pixels(spots).T
        texts = [self._texts[label.point] for label in labels]
        data = ChartData(x=x, y=y, text=texts, align=aligns)
        return [layer(mark, None, data, x="x", y="y", text="text") for mark in marks if labels]


def _pairs(pixels: Floats) -> tuple[Point, ...]:
    return tuple(map(tuple, pixels.tolist()))
