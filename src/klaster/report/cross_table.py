"""A cross table, such as the banner: each row has its own kind of figure, in runs by variable."""

import math
from dataclasses import dataclass

from klaster import formatting
from klaster.report.document import RowKind, Table
from klaster.report.grid import GridColumn, excel_format, is_number

_HIGH_INDEX, _LOW_INDEX = 120, 80  # the custom of market research


@dataclass(frozen=True)
class CrossCell:
    """A cell's value, the text that shows it, and the Excel number format that does the same."""

    value: object
    text: str
    number_format: str | None = None
    tint: str = ""


@dataclass(frozen=True)
class CrossRow:
    """A row. Only the one that `opens` a variable's run holds that variable's name."""

    kind: RowKind
    opens: bool
    cells: list[CrossCell]


def cross_rows(table: Table, grid: list[GridColumn]) -> list[CrossRow]:
    """Write the cells of a table that has `row_kinds`, as far as its `grid` goes."""
    styles = [each.column.style for each in grid[2:]]
    rows: list[CrossRow] = []
    last = None
    cells = zip(*(each.values for each in grid), strict=True)
    for kind, (variable, heading, *values) in zip(table.row_kinds, cells, strict=False):
        opens, last = variable != last, variable
        figures = [each for each, style in zip(values, styles, strict=True) if style == "by_row"]
        decimals = _decimals(list(filter(is_number, figures))) if kind == "mean" else 0
        written = [CrossCell(each, str(each)) for each in (variable if opens else "", heading)]
        for value, style in zip(values, styles, strict=True):
            written.append(_cell(value, "p" if style == "p" else kind, decimals))
        rows.append(CrossRow(kind, opens, written))
    return rows


def _decimals(means: list[float]) -> int | None:
    """Return the decimals for three digits, or for more if the means differ only after those."""
    largest = max(map(abs, means), default=0)
    if not 1e-5 <= largest < 1e15:
        return None
    return formatting.decimals_for(largest, max(formatting.digits_for(means) - 1, 3))


def _cell(value: object, kind: str, decimals: int | None) -> CrossCell:
    if value is None or isinstance(value, str):
        return CrossCell(value or "", value or "")
    if not is_number(value) or math.isinf(value):
        return CrossCell(formatting.MISSING, formatting.MISSING)
    if kind == "share":
        return CrossCell(value, f"{value:.0%}" if not 0 < value < 0.005 else "<1%", "0%")
    if kind == "p":
        return CrossCell(value, formatting.p_value(value), '[<0.001]"<0.001";0.000')
    tint = ""
    if kind == "index" and not _LOW_INDEX < round(value) < _HIGH_INDEX:
        tint = "up2" if value > 100 else "down2"
    return CrossCell(value, formatting.number(value, decimals), excel_format(decimals), tint)
