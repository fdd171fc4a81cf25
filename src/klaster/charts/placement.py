"""Puts labels beside their points so that none overlaps another, in pixels from the top left."""

import math
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from klaster.arrays import Ints

Point = tuple[float, float]

LABEL_SIZE = 10
LONGEST_LABEL = 28
_LINE_HEIGHT = 12
_MARGIN = 2
_POINT_RADIUS = 4
_REACHES = (6, 12, 20, 30, 42, 56, 72, 90, 110, 135, 165)
_TIDY_REACHES = 5
# Upper bounds on the widths of Helvetica's and Arial's letters, in ems.
_WIDTHS = {
    **dict.fromkeys("ijl'|", 0.26),
    **dict.fromkeys("Ift .,:;!/()[]r-", 0.34),
    **dict.fromkeys("abcdeghknopqsuvxyz0123456789_", 0.56),
    **dict.fromkeys("mwжмфшщыю&", 0.86),
    **dict.fromkeys("MW@%…—ЖМФШЩЫЮ", 1.02),
}


class Label(NamedTuple):
    """Where a label's middle goes, and where a line from its point, if it needs one, ends."""

    point: int
    x: float
    y: float
    line_end: Point | None


def shorten(text: str, letters: int = LONGEST_LABEL) -> str:
    """Cut a label to one line of a length that a chart has room for."""
    text = " ".join(text.split())
    return text if len(text) <= letters else text[: letters - 1] + "…"


def wrap(text: str, letters: int, most_lines: int) -> list[str]:
    """Break a long name into lines, so that its end, which often tells it apart, still shows."""
    lines = textwrap.wrap(text, letters) or [""]
    return [*lines[: most_lines - 1], " ".join(lines[most_lines - 1 :])][: len(lines)]


@lru_cache(maxsize=1024)
def text_width(text: str) -> float:
    """Return a width in pixels that `text` will not exceed."""
    return LABEL_SIZE * sum(_WIDTHS.get(letter) or _letter_width(letter) for letter in text)


@lru_cache(maxsize=8)  # the same map is drawn for each k
def place_labels(
    points: Sequence[Point],
    widths: Sequence[float],
    frame: tuple[int, int],
    lines: Sequence[tuple[Point, Point]] = (),
) -> list[Label]:
    """Place a label for each of the first ``len(widths)`` points, earlier ones first.

    No label covers a point or leaves the frame, and one that has no room nearby is left out.
    The `lines`, and those to far labels, run through a label only where nothing near is free.
    """
    sheet = _Sheet(frame, points)
    for start, end in lines:
        sheet.lines[sheet.under(start, end)] = True
    placed: dict[int, Label] = {}
    # Every label tries the near places before any takes a far one from its neighbours.
    for is_tidy, reaches in ((True, _REACHES[:_TIDY_REACHES]), (False, _REACHES)):
        for reach, (point, width) in product(reaches, enumerate(widths)):
            if point not in placed and (spot := sheet.claim(points[point], width, reach, is_tidy)):
                placed[point] = Label(point, *spot)
    return sorted(placed.values())


class _Sheet:
    """The frame's pixels: those that are `taken` by points or labels, and those on `lines`."""

    def __init__(self, frame: tuple[int, int], points: Sequence[Point]) -> None:
        self.taken, self.labels, self.lines = np.zeros((3, *frame), bool)
        corners = np.add.outer(np.round(points), (-_POINT_RADIUS, _POINT_RADIUS))
        for across, down in corners.clip(0).astype(int).tolist():
            self.taken[slice(*across), slice(*down)] = True

    def claim(
        self, point: Point, width: float, reach: int, is_tidy: bool
    ) -> tuple[float, float, Point | None] | None:
        """Take the first free place at `reach`. Return its middle, and the end of its line."""
        span = math.ceil(width) + 2 * _MARGIN
        for end_x, end_y, left, top in _places(*point, span, reach):
            box = slice(max(left, 0), left + span), slice(max(top, 0), top + _LINE_HEIGHT)
            taken = self.taken[box]
            if taken.size != span * _LINE_HEIGHT or np.count_nonzero(taken):
                continue
            line = self.under(point, (end_x, end_y))
            if is_tidy and (self.lines[box].any() or self.labels[line].any()):
                continue
            self.taken[box] = self.labels[box] = self.lines[line] = True
            end = (end_x, end_y) if reach > _REACHES[0] else None
            return left + span / 2, top + _LINE_HEIGHT / 2, end
        return None

    def under(self, start: Point, end: Point) -> tuple[Ints, ...]:
        """Return the index of every other pixel along a line, as far as it is in the frame."""
        length = math.dist(start, end)
        shares = np.arange(_POINT_RADIUS, length, 2)[:, None] / length
        pixels = (start + shares * np.subtract(end, start)).astype(np.int64)
        return tuple(np.minimum(np.maximum(pixels, 0), np.subtract(self.taken.shape, 1)).T)


def _places(x: float, y: float, span: int, reach: int) -> Iterator[tuple[float, float, int, int]]:
    """Yield spots at `reach` from a point, and the corner of a box that touches each from afar."""
    for across, down, side, level in _directions(8 if reach < 20 else 16 if reach < 70 else 32):
        end_x, end_y = x + reach * across, y + reach * down
        yield end_x, end_y, round(end_x - span * side), round(end_y - _LINE_HEIGHT * level)


@lru_cache
def _directions(count: int) -> list[tuple[float, float, float, float]]:
    angles = sorted(np.arange(count) * math.tau / count, key=lambda a: round(abs(math.sin(a)), 6))
    steps = [(round(math.cos(angle), 6), round(math.sin(angle), 6)) for angle in angles]
    return [(a, d, float(1 - np.sign(a)) / 2, (1 - d) / 2) for a, d in steps]


def _letter_width(letter: str) -> float:
    if unicodedata.east_asian_width(letter) in "WF":
        return 1.05
    return 0.79 if letter.isupper() else 0.64 if ord(letter) < 0x500 else 0.9
