"""Excel and ODS workbooks: from bytes to the grid of one sheet."""

import io
import re
import zipfile
import zlib
from numbers import Integral
from typing import IO, Any

import numpy as np
import pandas as pd

from klaster.errors import KlasterError, choose, listing
from klaster.tables.reading import limits
from klaster.tables.reading.cells.grid import Grid, cells_of, spell
from klaster.tables.reading.content import refusing_damage
from klaster.tables.reading.options import ReadOptions
from klaster.tables.reading.source import Decision, Form

_PEEKED_ROWS = 50
_SCANNED_BYTES = 1 << 24
_ENCRYPTED = "EncryptedPackage".encode("utf-16-le")
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]+)(\d+)"[^>/]*>')
_EXTENT = re.compile(rb'dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')


def read_sheet(data: bytes, options: ReadOptions) -> Grid:
    """Return the sheet that the options name, or else the first that holds a table."""
    import python_calamine as calamine

    damage = (calamine.CalamineError, zipfile.BadZipFile, zlib.error, EOFError, OSError)
    with refusing_damage("workbook", *damage, NotImplementedError):
        if data.startswith(b"PK"):
            _check_archive(data)
        elif _ENCRYPTED in data:
            raise KlasterError("The workbook has a password. Save a copy without it.")
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheet = _first_table(book) if options.sheet is None else _named(book, options.sheet)
        if sheet.start is None:
            raise KlasterError(f"The sheet '{sheet.name}' is empty. Choose another with --sheet.")
        limits.check_shape(sheet.height, sheet.width)
        rows = sheet.to_python()
    others = [name for name in book.sheet_names if name != sheet.name]
    statement = f"Sheet: {sheet.name}" + (f"; not read: {listing(others)}" if others else "")
    stored = pd.DataFrame(rows, dtype=object)
    return Grid(
        cells_of([[spell(cell) for cell in row] for row in rows], sheet.width),
        np.arange(len(rows)) + sheet.start[0] + 1,
        Form("xlsx"),
        (Decision(statement, "--sheet", routine=not others),),
        stored=stored.where(stored != "", None),
    )


def _named(book: Any, given: str | int) -> Any:
    names = book.sheet_names
    is_number = isinstance(given, Integral) or (str(given).isdecimal() and given not in names)
    if is_number and 1 <= int(given) <= len(names):
        return _load(book, names[int(given) - 1])
    return _load(book, choose("sheet", given, names))


def _load(book: Any, name: str) -> Any:
    return book.get_sheet_by_name(name, load_merged_cells=False)


def _first_table(book: Any) -> Any:
    """Pass over hidden sheets, covers and notes; if all are such, take the fullest."""
    import python_calamine as calamine

    visible = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.visible == calamine.SheetVisibleEnum.Visible
        and sheet.typ == calamine.SheetTypeEnum.WorkSheet
    ]
    passed = []
    for name in visible or book.sheet_names:
        sheet = _load(book, name)
        rows = sheet.to_python(nrows=_PEEKED_ROWS)
        numeric = sum(any(isinstance(cell, int | float) for cell in row) for row in rows)
        if sheet.width > 1 and numeric >= max(3, len(rows) / 2):
            return sheet
        passed.append(sheet)
    if not passed:
        raise KlasterError("The workbook has no sheets.")
    return max(passed, key=lambda sheet: sheet.height * sheet.width)


def _check_archive(data: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = archive.infolist()
        if not any(member.filename.startswith(("xl/", "content.xml")) for member in members):
            raise KlasterError("The file is a zip archive, not a workbook. Unpack the table first.")
        unpacked = sum(member.file_size for member in members)
        limits.check_unpacked(unpacked, len(data))
        limits.check_memory(3 * unpacked)
        for member in members:
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", member.filename):
                with archive.open(member) as sheet:
                    _check_extent(sheet)


def _check_extent(sheet: IO[bytes]) -> None:
    """Refuse a far-off cell: calamine would set aside memory for the whole rectangle up to it."""
    block = sheet.read(1 << 12)
    stated = _EXTENT.search(block)
    if stated and _area(stated[1], int(stated[2])) <= limits.MAX_SHEET_CELLS:
        return
    # Formatting alone can stretch the stated extent, so look at the cells that have a value.
    letters, row = b"A", 1
    while block:
        for cell in _FILLED_CELL.finditer(block):
            letters = max(letters, cell[1], key=lambda name: (len(name), name))
            row = max(row, int(cell[2]))
        if _area(letters, row) > limits.MAX_SHEET_CELLS:
            raise KlasterError(
                f"A sheet reaches column {letters.decode()} and row {row:,}, past the limit of "
                f"{limits.MAX_SHEET_CELLS:,} cells. Delete stray cells, or save the table as CSV."
            )
        more = sheet.read(_SCANNED_BYTES)
        block = more and block[-200:] + more


def _area(letters: bytes, row: int) -> int:
    column = 0
    for letter in letters:
        column = 26 * column + letter - ord("A") + 1
    return column * row
