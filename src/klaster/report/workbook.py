"""The document as an Excel workbook: its text on the first sheet, then a sheet for each table."""

import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from klaster.report.document import Cards, Command, Document, Facts, Table, Text
from klaster.report.grid import GridColumn, excel_format, lay_out
from klaster.report.sheets import write_cross_table
from klaster.tables.writing.workbook import new_workbook, write_sheet, write_text

_LONGEST_SHEET_NAME = 31
_LONGEST_PARAGRAPH = 30_000
_NOT_IN_SHEET_NAMES = re.compile(r"[\[\]:*?/\\'\x00-\x1f]")
_HEADING_ROW = 3


def write_xlsx(document: Document, path: Path) -> None:
    """Write the workbook to `path`, with numbers as numbers, unrounded."""
    with new_workbook(path) as workbook:
        title = workbook.add_format({"bold": True, "font_size": 14})
        wrapped = workbook.add_format({"text_wrap": True, "valign": "top"})
        summary = workbook.add_worksheet("Summary")
        summary.set_column(0, 0, 120)
        summary.hide_gridlines(2)
        for row, text in enumerate([document.title, document.subtitle, "", *_prose(document)]):
            write_text(summary, row, 0, text[:_LONGEST_PARAGRAPH], wrapped if row else title)
        taken = {"summary", "history"}  # Excel keeps the second for itself
        # Cross tables come first: they are what a client opens the workbook for.
        for table in sorted(document.find(Table), key=lambda each: not each.row_kinds):
            sheet = workbook.add_worksheet(_sheet_name(table.title, taken))
            if table.row_kinds:
                write_cross_table(workbook, sheet, table)
                continue
            write_text(sheet, 0, 0, table.title, title)
            write_text(sheet, 1, 0, table.caption[:_LONGEST_PARAGRAPH])
            grid = lay_out(table)
            cells = pd.DataFrame(dict(enumerate(pd.Series(c.values, dtype=object) for c in grid)))
            cells.columns = [each.column.in_words for each in grid]
            formats = [_number_format(each) for each in grid]
            write_sheet(workbook, sheet, cells, first_row=_HEADING_ROW, number_formats=formats)
            sheet.freeze_panes(_HEADING_ROW + 1, sum(each.is_index for each in grid))


def _number_format(shown: GridColumn) -> str | None:
    if not shown.is_numeric or shown.column.style == "plain":
        return None
    if shown.column.style in ("percent", "share"):
        return "0.0%"
    if shown.column.style == "p":
        return "[<0.001]0.0E+00;0.000"
    return excel_format(shown.decimals())


def _prose(document: Document) -> Iterator[str]:
    for block in document.blocks():
        if isinstance(block, Text | Command):
            yield block.text
        elif isinstance(block, Facts):
            yield from (f"{fact.label}: {fact.value}. {fact.meaning}" for fact in block.facts)
        elif isinstance(block, Cards):
            yield from (f"{card.in_words} ({card.size}): {card.text}" for card in block.cards)


def _sheet_name(title: str, taken: set[str]) -> str:
    stem = " ".join(_NOT_IN_SHEET_NAMES.sub(" ", title).split()) or "Table"
    name, copy = stem[:_LONGEST_SHEET_NAME].strip(), 1
    while name.lower() in taken:
        copy += 1
        name = f"{stem[: _LONGEST_SHEET_NAME - 4]} {copy}"
    taken.add(name.lower())
    return name
