"""Fits text and tables to paper or a slide, which cannot scroll. Lengths are in points."""

import math
from dataclasses import dataclass

import numpy as np

from klaster.charts.text import LABEL_SIZE, text_width
from klaster.report.page.tables import Cell, PageTable

CELL_MARGIN = 3.5
_BOLD = 1.08  # how much wider bold letters are
_NARROWEST_PROSE = 12  # ems; in less, a question would stand one word to a line


@dataclass(frozen=True)
class Panel:
    """As many of a table's columns as fit side by side. The first of its `rows` is the header."""

    widths: list[float]
    rows: list[list[Cell]]


def width_of(text: str, size: float) -> float:
    """Return a width that one line of text in a font of that `size` will not exceed."""
    return text_width(text) * size / LABEL_SIZE


def lines_of(text: str, size: float, width: float) -> int:
    """Estimate how many lines text takes. One that wraps leaves a tenth of each line unused."""
    lines = width_of(text, size) / width
    return 1 if lines <= 1 else math.ceil(lines / 0.9)


def panels(table: PageTable, room: float, size: float, least_share: float) -> list[Panel]:
    """Divide a table's columns among panels, each of which repeats those that name the rows.

    A panel is at most as wide as the `room`, and at least that share of it.
    """
    header = [
        Cell(each.column.in_words, "" if each.is_numeric else "text", None)
        for each in table.columns
    ]
    columns = list(zip(header, *table.rows, strict=True))
    needs = [_needs(column, size) for column in columns]
    n_keys = max(sum(each.is_index for each in table.columns), 1)
    keys = list(range(min(n_keys, len(columns))))
    others = np.arange(n_keys, len(columns))
    for count in range(1, max(len(others), 1) + 1):  # even parts, so that no column is left alone
        groups = [[*keys, *part] for part in np.array_split(others, count)]
        if all(sum(needs[at][0] for at in group) <= room for group in groups):
            break
    return [
        Panel(
            _widths([needs[at] for at in group], room, least_share),
            [list(row) for row in zip(*(columns[at] for at in group), strict=True)],
        )
        for group in groups
        if group
    ]


def _needs(column: tuple[Cell, ...], size: float) -> tuple[float, float]:
    """Return the least width in which a column reads well, and that in which nothing wraps."""
    heading, *cells = column
    widest = max((width_of(text, size) for text in {cell.text for cell in cells}), default=0)
    word = max((width_of(word, size) * _BOLD for word in heading.text.split()), default=0)
    whole = width_of(heading.text, size) * _BOLD
    prose = _NARROWEST_PROSE * size
    # A number never wraps, and a heading takes no more than about five lines.
    least = min(widest, prose) if heading.look == "text" else widest
    least = max(least, min(max(word, whole / 5), prose))
    margins = CELL_MARGIN * (3 if heading.look == "text" else 2) + 1  # text is indented
    return least + margins, max(widest, min(whole, prose), least) + margins


def _widths(needs: list[tuple[float, float]], room: float, least_share: float) -> list[float]:
    """Share the spare room among the columns that would otherwise wrap."""
    least, most = (sum(each) for each in zip(*needs, strict=True))
    if least >= room:
        return [low * room / least for low, _ in needs]
    if most > room:
        return [low + (high - low) * (room - least) / (most - least) for low, high in needs]
    spare = max(least_share * room - most, 0) / len(needs)
    return [high + spare for _, high in needs]
