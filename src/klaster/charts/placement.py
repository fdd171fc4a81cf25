"""Puts labels beside their points so that none overlaps another, in pixels from the top left."""

import math
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

LABEL_SIZE = 10
_LONGEST_LABEL = 28
_LINE_HEIGHT = 12
_POINT_RADIUS = 4
_REACHES = (6, 12, 20, 30, 42, 56, 72, 90, 110, 135, 165)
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
    line_end: tuple[float, float] | None


def shorten(text: str) -> str:
    """Cut a label to one line of a length that a chart has room for."""
    text = " ".join(text.split())
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"


@lru_cache(maxsize=1024)
def text_width(text: str) -> float:
    """Return a width in pixels that `text` will not exceed."""
    return LABEL_SIZE * sum(_WIDTHS.get(letter) or _letter_width(letter) for letter in text)


@lru_cache(maxsize=4)  # the same map is drawn for each k
def place_labels(
    points: Sequence[tuple[float, float]], widths: Sequence[float], frame: tuple[int, int]
) -> list[Label]:
    """Place a label for each of the first ``len(widths)`` points, earlier ones first.

    No label covers a point or leaves the frame. One that has no room nearby is left out.
    """
    taken = np.zeros(frame, bool)
    for x, y in points:
        left, top = max(round(x) - _POINT_RADIUS, 0), max(round(y) - _POINT_RADIUS, 0)
        taken[left : max(round(x) + _POINT_RADIUS, 0), top : max(round(y) + _POINT_RADIUS, 0)] = (
            True
        )
    placed: dict[int, Label] = {}
    # Every label tries the near places before any takes a far one from its neighbours.
    for reach in _REACHES:
        for point, ((x, y), width) in enumerate(zip(points, widths, strict=False)):
            if point in placed:
                continue
            span = math.ceil(width) + 2
            for end_x, end_y, left, top in _places(x, y, span, reach):
                if min(left, top) < 0:
                    continue
                box = taken[left : left + span, top : top + _LINE_HEIGHT]
                if box.size == span * _LINE_HEIGHT and not np.count_nonzero(box):
                    box[:] = True
                    end = (end_x, end_y) if reach > _REACHES[0] else None
                    placed[point] = Label(point, left + span / 2, top + _LINE_HEIGHT / 2, end)
                    break
    return sorted(placed.values())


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
