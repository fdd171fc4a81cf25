"""What reading returns: the table, the form that it came in, and what was decided on the way."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from klaster.arrays import Ints
from klaster.errors import as_flag, listing
from klaster.wording import reading as wording

Format = Literal["csv", "xlsx", "sav", "parquet"]
Basis = Literal["guess", "one_cell", "cells", "file", "user"]
RowNoun = Literal["line", "row", "column"]

AS_STORED = "stored"


class SheetError(str):
    """A sheet's cell that holds an error, such as #DIV/0!, as against a text that reads so."""


@dataclass(frozen=True)
class Decision:
    """One thing that reading decided. Printed, it is a sentence and the flag that overrides it.

    Attributes
    ----------
    kind
        Such as "encoding" or "totals": a key of `klaster.wording.reading.DECISIONS`.
    value
        What was found, such as the encoding, a unit, or the start of a skipped row.
    column, names
        The one column, or the several columns, sheets or words, that it is about.
    pairs
        Spellings with what each became, or variables with their labels.
    rows, row_noun
        The numbers of the rows that it is about, and whether their file has lines or rows.
    file
        Where those rows are, if the table is in several files or pieces.
    routine
        Whether a clean file would lead to it too, so that a short summary can omit it.
    """

    kind: str
    value: str | int = ""
    column: str = ""
    names: tuple[str, ...] = ()
    pairs: tuple[tuple[str, str], ...] = ()
    rows: tuple[int, ...] = ()
    row_noun: RowNoun = "row"
    file: str = ""
    routine: bool = False

    @property
    def option(self) -> str | None:
        """The keyword of the option that overrides it."""
        return wording.DECISIONS[self.kind][1]

    @property
    def statement(self) -> str:
        """The decision in words."""
        statement = wording.DECISIONS[self.kind][0].format(
            value=self.value,
            column=self.column,
            names=listing(self.names),
            quoted_names=listing(f"'{name}'" for name in self.names),
            pairs=listing(wording.RESPELLED.format(*pair) for pair in self.pairs),
            labels="; ".join(wording.LABELLED.format(*pair) for pair in self.pairs),
            place=wording.name_rows(self.row_noun, self.rows),
        )
        if self.file:
            return wording.IN_FILE.format(file=self.file, statement=statement)
        return statement

    def __str__(self) -> str:
        return f"{self.statement} ({as_flag(self.option)})" if self.option else self.statement


@dataclass(frozen=True)
class Form:
    """What a written table needs in order to look like the one that was read.

    Attributes
    ----------
    format
        The format to write: "xlsx" for any workbook, "sav" for SPSS and Stata.
    separator, decimal
        The marks of a text file.
    variable_labels, value_labels
        By column, from an SPSS or Stata file. A header of several rows gives variable labels too.
    declarations
        What else the format's writer is to be told: SPSS's missing codes, measures and display
        formats, as pyreadstat takes them, or a Parquet file's metadata.
    is_transposed
        Whether the cases were in the columns. They are written as rows.
    file_label, notes
        Those of an SPSS file.
    units
        By column of numbers that were typed with one, such as 27%, that unit.
    weight
        The column by which an SPSS file is weighted, if any.
    """

    format: Format = "csv"
    separator: str = ","
    decimal: str = "."
    variable_labels: Mapping[str, str] = field(default_factory=dict)
    value_labels: Mapping[str, Mapping[float | str, str]] = field(default_factory=dict)
    declarations: Mapping[str, Any] = field(default_factory=dict)
    is_transposed: bool = False
    file_label: str = ""
    notes: tuple[str, ...] = ()
    units: Mapping[str, str] = field(default_factory=dict)
    weight: str = ""


@dataclass(frozen=True)
class ColumnRule:
    """How one column's cells become values. It is decided on a sample and applied to all.

    Attributes
    ----------
    kind
        "verbatim" is text whose spellings are never merged.
    decimal
        The mark by which 1,234 and 1.234 are read; None if nothing tells.
    unit
        What may stand beside the numbers, such as "%".
    date_format
        A format for `pandas.to_datetime`, or "serial" for a spreadsheet's day numbers. `AS_STORED`
        keeps a declared date or period as the number that its file stores.
    missing_codes
        What means "missing" in this column, beside the codes that hold for the whole file.
    basis
        What settled the decimal mark, or the order of day and month: a "guess" from the rest of the
        file, the column's own "cells", those in another piece of the same "file", or the "user".
        A mark that only "one_cell" shows holds for that file, and says nothing of the next.
    separator
        That of the file on which the rule was decided, or "" for a sheet. A file with another one
        is likely to write its numbers in another way.
    value_labels
        If the column's codes were read as their labels: each code, and its label.
    has_thousands
        Whether the other mark was seen between thousands, so that a later file may have it too.
    """

    kind: Literal["number", "text", "verbatim", "boolean", "date", "empty"]
    decimal: str | None = None
    unit: str = ""
    date_format: str = ""
    missing_codes: tuple[str, ...] = ()
    basis: Basis = "guess"
    separator: str = ""
    value_labels: tuple[tuple[str, ...], ...] = field(default=(), metadata={"optional": True})
    has_thousands: bool = field(default=False, metadata={"optional": True})

    def with_codes(self, codes: Iterable[str]) -> "ColumnRule":
        """Return the rule with more missing codes."""
        return replace(self, missing_codes=tuple(dict.fromkeys([*self.missing_codes, *codes])))


@dataclass(frozen=True)
class Source:
    """A table with all that is known of where it came from.

    Attributes
    ----------
    table
        The values to analyse, indexed from 0: numbers, text, booleans, dates and categories.
    original
        The same rows as the file has them (00123, NA, 12 %, an SPSS code), for writing back.
    header
        The names of `original`'s columns as typed, which may be empty or repeated.
    row_numbers
        The file's own line or row number for each row.
    form
        The format, the marks and the labels.
    decisions
        What was decided, to be shown once.
    rules
        How each column of a text file or workbook was typed, to read more files alike. An SPSS
        file leaves only its missing codes.
    path
        The file; None for standard input and for a table from memory.
    portable
        By column, what other formats get in place of cells that only the file's own format
        understands, such as a date for SPSS's count of seconds.
    """

    table: pd.DataFrame
    original: pd.DataFrame
    header: tuple[str, ...]
    row_numbers: pd.Index
    form: Form = field(default_factory=Form)
    decisions: tuple[Decision, ...] = ()
    rules: Mapping[str, ColumnRule] = field(default_factory=dict)
    path: Path | None = None
    portable: Mapping[str, pd.Series] = field(default_factory=dict)

    @classmethod
    def of(cls, table: pd.DataFrame) -> "Source":
        """Wrap a table that is already in memory."""
        return cls(table, table, tuple(map(str, table.columns)), pd.RangeIndex(1, len(table) + 1))

    @property
    def numbered(self) -> pd.DataFrame:
        """The table under the file's own row numbers, by which messages then name its rows."""
        return self.table.set_axis(self.row_numbers.rename("row"))

    def take(self, positions: Ints | slice) -> "Source":
        """Keep the rows at `positions`, in that order."""
        return replace(
            self,
            table=self.table.iloc[positions],
            original=self.original.iloc[positions],
            row_numbers=self.row_numbers[positions],
            portable={name: cells.iloc[positions] for name, cells in self.portable.items()},
        )

    def place(self, position: int) -> str:
        """Name the row at `position` as the file's own editor numbers it, such as "line 7"."""
        return wording.name_rows(self.row_noun, [self.row_numbers[position]])

    @property
    def row_noun(self) -> RowNoun:
        """A text file has lines; anything else has rows. Transposed, these were columns."""
        if self.form.is_transposed:
            return "column"
        is_typed_here = any(rule.kind != "empty" for rule in self.rules.values())
        return "line" if self.form.format == "csv" and is_typed_here else "row"
