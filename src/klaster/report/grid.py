"""A table laid out in headed columns, and its numbers as text."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from statistics import median_high
from typing import TypeGuard

import numpy as np
import pandas as pd

from klaster import formatting
from klaster.report.document import Column, Table

_USUAL_DIGITS = 3
_MIXED_DIGITS = 4


@dataclass(frozen=True)
class GridColumn:
    """One column that a table shows. `is_index` marks those that name the rows.

    `row_digits` are, for each row, the significant digits that tell the column from its peers.
    """

    column: Column
    values: list[object]
    is_index: bool
    row_digits: Sequence[int] = ()

    @property
    def is_numeric(self) -> bool:
        """Say whether the column holds quantities, which line up on the right."""
        names_rows = self.is_index or self.column.style == "cluster"
        return not names_rows and (self.column.style == "p" or any(map(is_number, self.values)))

    def decimals(self) -> int | None:
        """Return the decimals that suit every number, or None if their sizes differ too much."""
        sizes = [abs(v) for v in self.values if is_number(v) and v and math.isfinite(v)]
        if all(size == int(size) and size < 1e15 for size in sizes):
            return 0
        if self.column.style == "shaded":
            return 2
        usual = None if self.column.style == "mixed" else _usual_decimals(min(sizes), max(sizes))
        if usual is None or (digits := self.digits()) == _USUAL_DIGITS:
            return usual
        return max(usual, formatting.decimals_for(median_high(sizes), digits))

    def digits(self) -> int:
        """Return the significant digits for the whole column: by its peers, or its own spread."""
        if self.row_digits:
            return median_high(self.row_digits)
        return formatting.digits_for([value for value in self.values if is_number(value)])

    def texts(self) -> list[str]:
        """Write each value."""
        writers: dict[str, Callable[[float], str]] = {
            "percent": formatting.percent,
            "share": formatting.percent,
            "p": formatting.p_value,
        }
        if self.column.style == "plain" or not self.is_numeric:
            write: Callable[[float], str] = _as_typed
        elif self.column.style == "mixed":
            return [
                formatting.number(value, digits=max(digits, _MIXED_DIGITS))
                if is_number(value)
                else _as_typed(value)
                for value, digits in zip(self.values, self.row_digits, strict=True)
            ]
        else:
            write = writers.get(self.column.style) or partial(
                formatting.number, decimals=self.decimals(), digits=self.digits()
            )
        return [write(value) if is_number(value) else _as_typed(value) for value in self.values]


def is_number(value: object) -> TypeGuard[float]:
    """Say whether a cell holds a number, as against text, a yes or no, or nothing."""
    kind = type(value)
    if kind is str or kind is bool:
        return False
    return (kind is float or kind is int or isinstance(value, Real)) and value == value


def excel_format(decimals: int | None) -> str | None:
    """Return the number format that shows so many decimals in a sheet, or None to leave it be."""
    return None if decimals is None else f"#,##0.{'0' * decimals}".rstrip(".")


def shown_index(frame: pd.DataFrame) -> list[pd.Index]:
    """Return the levels of the index that say something."""
    index = frame.index
    if isinstance(index, pd.RangeIndex) and index.name is None:
        return []
    return [index.get_level_values(level) for level in range(index.nlevels)]


def lay_out(table: Table, most_rows: int | None = None) -> list[GridColumn]:
    """Return the columns that `table` shows, the index first."""
    frame = table.frame
    if most_rows is not None and len(frame) > most_rows:
        frame = frame.iloc[:most_rows]
    described = dict(table.columns or {})
    grid = []
    for level in shown_index(frame):
        name = "" if level.name is None else str(level.name)
        heading = name.capitalize() if name.isalpha() and name.islower() else name
        usual = Column(heading, "cluster" if name == "cluster" else "auto")
        given = None if level.name in frame.columns else described.pop(level.name, None)
        column = Column(given, usual.style) if isinstance(given, str) else given or usual
        grid.append(GridColumn(column, _in_words(table, level.name, level.tolist()), is_index=True))
    cells = frame.to_numpy(object).T.tolist()
    if table.columns is None:
        named = zip(map(_heading, frame.columns), cells, strict=True)
        grid += [GridColumn(Column(name, table.style), cell, False) for name, cell in named]
        return _with_row_digits(grid)
    by_name = dict(zip(frame.columns, cells, strict=True))
    for key, shown in described.items():
        column = Column(shown, table.style) if isinstance(shown, str) else shown
        grid.append(GridColumn(column, _in_words(table, key, by_name[key]), is_index=False))
    return _with_row_digits(grid)


def _in_words(table: Table, name: Hashable, cells: list[object]) -> list[object]:
    words = table.words.get(name)
    return [words.get(cell, cell) for cell in cells] if words else cells


def _with_row_digits(grid: list[GridColumn]) -> list[GridColumn]:
    """Give the columns that are peers the digits that tell them apart in each row."""
    places: dict[str, list[int]] = {}
    for place, shown in enumerate(grid):
        if shown.column.peers or shown.column.style == "mixed":
            places.setdefault(shown.column.peers, []).append(place)
    for peers in places.values():
        rows = zip(*(grid[place].values for place in peers), strict=True)
        digits = [formatting.digits_for(list(filter(is_number, row))) for row in rows]
        for place in peers:
            grid[place] = replace(grid[place], row_digits=digits)
    return grid


def _usual_decimals(least: float, largest: float) -> int | None:
    """Return the decimals for numbers of these sizes, or None if the sizes differ too much."""
    if 1 <= largest < 10:
        return 2
    if 0.1 <= largest < 1:
        return 3
    alike = largest < 100 * least and 1e-5 <= largest < 1e15
    return formatting.decimals_for(largest) + (largest >= 100 and least < 10) if alike else None


def _heading(name: Hashable) -> str:
    return " ".join(map(str, name)) if isinstance(name, tuple) else str(name)


def _as_typed(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value))
    if pd.isna(value):
        return formatting.MISSING
    return f"{value:.12g}" if isinstance(value, float) else str(value)
