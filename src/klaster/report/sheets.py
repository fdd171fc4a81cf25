"""Excel sheets that can be sent or printed as they are, such as that of a cross table."""

import math
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

from klaster.charts.style import ACCENT, MUTED, RULE, TINTS, colour, ink_on
from klaster.charts.text import text_width
from klaster.report.cross_table import cross_rows
from klaster.report.document import Table
from klaster.report.grid import is_number, lay_out
from klaster.tables.writing.workbook import write_text

if TYPE_CHECKING:
    from xlsxwriter import Workbook
    from xlsxwriter.format import Format
    from xlsxwriter.worksheet import Worksheet

NOTE_LOOK: dict[str, object] = {"font_color": MUTED, "text_wrap": True, "valign": "top"}
_ROW_LOOKS: dict[str, dict[str, object]] = {
    "letters": {"bold": True, "font_color": ACCENT},
    "base": {"italic": True, "font_color": MUTED},
}
_HEADING_ROW = 3
_NAME_WIDTHS, _FIGURE_WIDTH = (44, 24), 13  # in digits, as all of a sheet's widths are
_DIGIT_WIDTH = 5.6  # as `text_width` counts it
_LINE_HEIGHT = 15
_MOST_LINES = 27  # a row can be no higher
_COLUMNS_UNDER_CAPTION = 6
_COLUMNS_ON_A_PAGE = 16


def start_sheet(
    workbook: "Workbook", sheet: "Worksheet", title: str, caption: str, widths: Sequence[int]
) -> None:
    """Set the columns' widths and the paper, and fill the first two rows."""
    for place, width in enumerate(widths):
        sheet.set_column(place, place, width)
    write_text(sheet, 0, 0, title, workbook.add_format({"bold": True, "font_size": 14}))
    note, under_caption = workbook.add_format(NOTE_LOOK), widths[:_COLUMNS_UNDER_CAPTION]
    sheet.merge_range(1, 0, 1, len(under_caption) - 1, "", note)
    write_text(sheet, 1, 0, caption, note)
    sheet.set_row(1, height_of(caption, sum(under_caption)))
    sheet.hide_gridlines(2)
    sheet.set_landscape()
    sheet.set_paper(9)  # A4
    sheet.fit_to_pages(math.ceil(len(widths) / _COLUMNS_ON_A_PAGE), 0)


def write_cell(
    sheet: "Worksheet", row: int, place: int, cell: object, style: "Format | None"
) -> None:
    """Write a number or a text. An empty text leaves a blank that has the `style`."""
    if is_number(cell):
        sheet.write_number(row, place, cell, style)
    elif isinstance(cell, str):
        sheet.write_blank(row, place, None, style)
        write_text(sheet, row, place, cell, style)


def height_of(text: str, width: float) -> float:
    """Return a height for a row whose `text` wraps in `width` digits. Merged cells set none."""
    n_lines = math.ceil(text_width(text) / (_DIGIT_WIDTH * width)) or 1
    return _LINE_HEIGHT * min(n_lines, _MOST_LINES) + 3


def write_cross_table(workbook: "Workbook", sheet: "Worksheet", table: Table) -> None:
    """Fill a sheet with a table that has `row_kinds`. Its numbers are not rounded."""

    @cache
    def style(**look: object) -> "Format":
        return workbook.add_format({"valign": "top", "text_wrap": True} | look)

    grid, n_names = lay_out(table), len(_NAME_WIDTHS)
    widths = [*_NAME_WIDTHS, *[_FIGURE_WIDTH] * (len(grid) - n_names)]
    start_sheet(workbook, sheet, table.title, table.caption, widths)
    for place, shown in enumerate(grid):
        fill = colour(shown.column.cluster) if shown.column.cluster else MUTED
        side = "left" if shown.is_index else "center"
        heading = style(bold=True, bg_color=fill, font_color=ink_on(fill), align=side)
        write_cell(sheet, _HEADING_ROW, place, shown.column.in_words, heading)
    heights = (height_of(each.column.in_words, _FIGURE_WIDTH - 2) for each in grid)
    sheet.set_row(_HEADING_ROW, max(heights))
    for row, line in enumerate(cross_rows(table, grid), _HEADING_ROW + 1):
        rule = {"top": 1, "top_color": RULE} if line.opens else {}
        for place, cell in enumerate(line.cells):
            look = rule | (_ROW_LOOKS.get(line.kind, {}) if place else {"bold": True})
            if place >= n_names:
                look |= {"align": "center", "num_format": cell.number_format or "General"}
            if cell.tint:
                look["bg_color"] = TINTS[cell.tint]
            value = cell.value if is_number(cell.value) else cell.text
            write_cell(sheet, row, place, value, style(**look))
    sheet.freeze_panes(_HEADING_ROW + 1, n_names)
    sheet.repeat_rows(_HEADING_ROW)
    sheet.repeat_columns(0, n_names - 1)
