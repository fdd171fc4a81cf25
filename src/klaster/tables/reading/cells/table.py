"""From a grid to a typed table: find it, name its columns, decide their rules, and read them."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from klaster.arrays import Floats, Ints
from klaster.errors import KlasterError, listing, option
from klaster.kernels.threads import run_tasks
from klaster.tables.names import distinct_names, loosely
from klaster.tables.reading.cells.columns import Values, read_column
from klaster.tables.reading.cells.grid import Column, Grid, take
from klaster.tables.reading.cells.layout import TablePosition, find_layout
from klaster.tables.reading.cells.marks import settle_marks
from klaster.tables.reading.cells.numbers import matches
from klaster.tables.reading.cells.rules import (
    decide,
    decide_again,
    decide_bare,
    named_columns,
    split_codes,
)
from klaster.tables.reading.options import IsUnused, ReadOptions
from klaster.tables.reading.source import ColumnRule, Decision, Source

_INDEX_NAME = re.compile(r"|Unnamed: 0(\.\d+)?|\.\.\.1")
_TEXT = pd.StringDtype("pyarrow", np.nan)
_LONG_READ = 100_000
# Words for missing are told column by column in up to so many.
_FEW_COLUMNS = 2


def source_of_grid(
    grid: Grid,
    options: ReadOptions,
    known: Mapping[str, ColumnRule],
    is_unused: IsUnused | None = None,
) -> Source:
    """Find the table in a grid and type its columns, by the `known` rules where there are any."""
    layout = find_layout(grid, options)
    grid, has_header = grid.unmerged(layout.rows[0]), len(layout.header) > 0
    typed_names, told = _header(grid, layout)
    places = _places(typed_names, has_header)
    if renamed := [name for name, at in places.items() if _tidy(typed_names[at]) not in (name, "")]:
        told.append(Decision("repeated_names", names=tuple(renamed)))
    header = tuple(typed_names.values() if has_header else places)
    columns = {name: _column(grid, layout.rows, at, name) for name, at in places.items()}
    options, own_codes = split_codes(options, list(columns))
    rules, decimal = _rules(grid, columns, options, known, own_codes)

    def read(name: str) -> Values | KlasterError:
        try:
            return read_column(columns[name], rules[name], options)
        except KlasterError as error:
            return error  # so that the first column's is raised, whichever thread ends first

    stage = "Reading the table" if len(layout.rows) > _LONG_READ else None
    table, about_columns = {}, []
    for name, result in zip(columns, run_tasks(read, columns, stage), strict=True):
        if not isinstance(result, KlasterError):
            table[name] = result[0]
            about_columns += result[1]
        elif is_unused and is_unused(name, list(columns)):
            rules[name] = ColumnRule("verbatim")
            table[name], _ = read_column(columns[name], rules[name], options)
            about_columns.append(Decision("kept_as_text", column=name))
        else:
            raise result
    told += _tell_marks(table, rules, decimal) + _said_once(about_columns)
    if _INDEX_NAME.fullmatch(header[0]):
        told += _settle_index(table, rules, options)

    typed = run_tasks(
        lambda name: _original(grid, layout.rows, places[name], columns[name]), places
    )
    original = dict(zip(places, typed, strict=True))
    labels = {name: _tidy(layout.labels[at]) for name, at in places.items()}
    labels = {name: label for name, label in labels.items() if label not in ("", name)}
    source = Source(
        pd.DataFrame(table, copy=False),
        pd.DataFrame(original, copy=False),
        header,
        pd.Index(grid.numbers[layout.rows]),
        replace(grid.form, decimal=decimal, variable_labels=labels),
        (*grid.decisions, *layout.decisions, *told),
        rules,
    )
    return source if options.last_row else _without_sums(source, table.values())


def _header(grid: Grid, layout: TablePosition) -> tuple[dict[int, str], list[Decision]]:
    """Return the typed names of the columns that are in use, and refuse lines that do not fit."""
    names, rows = list(layout.names), layout.rows
    widths = grid.widths
    is_used = [bool(name) or len(_filled(grid, rows, at)) > 0 for at, name in enumerate(names)]
    if not any(is_used):
        raise KlasterError("There is no table in the file: its cells are all empty.")
    if widths is None:
        return {at: name for at, name in enumerate(names) if is_used[at]}, []
    usual = int(np.bincount(widths[rows]).argmax())
    width = int(widths[layout.header].max()) if len(layout.header) else usual
    if usual == width + 1 and len(_filled(grid, rows, width)) == len(rows):
        names, width = ["", *names[:-1]], usual  # R writes no name above its row names
    for place in range(width, len(names)):
        if len(long := _filled(grid, rows, place)):
            raise KlasterError(
                f"There are {widths[long[0]]} cells on {grid.place(long[0])}, but the table has "
                f"{width} columns. Put quotation marks around a value that holds the separator, "
                f"or check {option('separator')} and {option('header_row')}."
            )
    needed = max(at for at in range(width) if is_used[at]) + 1
    short = rows[widths[rows] < needed]
    if len(short) == 1 and len(rows) > 2 and short[0] == len(widths) - 1:
        raise KlasterError(
            f"The file seems cut off: its last line has {widths[-1]} of {needed} cells. Get the "
            "whole file, or leave that line out with "
            f"{option('last_row', int(grid.numbers[-1]) - 1)}."
        )
    told = [grid.decision("short_lines", short)] if len(short) else []
    return {at: names[at] for at in range(width) if is_used[at]}, told


def _filled(grid: Grid, rows: Ints, place: int) -> Ints:
    return rows.compress(matches(take(grid.cells.column(place), rows), r"\S"))


def _tidy(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).split())


def _places(typed: dict[int, str], has_header: bool) -> dict[str, int]:
    """Give each column a name of its own, and return where it is in the grid."""
    wanted = [_tidy(name) or f"x{number}" for number, name in enumerate(typed.values(), 1)]
    if has_header and not next(iter(typed.values())):
        wanted[0] = "row"
    return dict(zip(distinct_names(wanted), typed, strict=True))


def _column(grid: Grid, rows: Ints, place: int, name: str) -> Column:
    stored = None
    if grid.stored is not None:
        cells = grid.stored[place].to_numpy()[rows]
        stored = np.array([cell if type(cell) in (int, float) else np.nan for cell in cells], float)
    cells = take(grid.cells.column(place), rows)
    return Column(name, cells, lambda position: grid.place(rows[position]), stored)


def _original(grid: Grid, rows: Ints, place: int, column: Column) -> ExtensionArray | pd.Series:
    if grid.stored is None:
        return pd.arrays.ArrowStringArray(column.cells, dtype=_TEXT)
    return grid.stored[place].iloc[rows].reset_index(drop=True)


def _rules(
    grid: Grid,
    columns: dict[str, Column],
    options: ReadOptions,
    known: Mapping[str, ColumnRule],
    own_codes: Mapping[str, tuple[str, ...]],
) -> tuple[dict[str, ColumnRule], str]:
    """Return each column's rule, and the decimal mark of the file as a whole."""
    as_text, as_numbers = named_columns(options, list(columns))
    by_loose_name = {loosely(name): rule for name, rule in known.items() if name not in columns}
    rules, earlier, bare = {}, {}, decide_bare(list(columns.values()), options)
    for name, column in columns.items():
        codes = own_codes.get(name, ())
        if name in as_text:
            rules[name] = ColumnRule("verbatim", missing_codes=codes)
        elif rule := known.get(name) or by_loose_name.get(loosely(name)):
            earlier[name] = rule
            rules[name] = decide_again(
                column,
                options,
                rule.with_codes(codes),
                bare.get(name),
                as_number=name in as_numbers,
            )
        elif name in bare and not codes:
            rules[name] = bare[name]
        else:
            rules[name] = decide(column, options, codes, as_number=name in as_numbers)
    rules, decimal = settle_marks(grid, columns, rules, earlier)
    return rules, options.decimal or decimal


def _tell_marks(
    table: dict[str, pd.Series], rules: dict[str, ColumnRule], decimal: str
) -> list[Decision]:
    marks = {
        name: rules[name].decimal for name, values in table.items() if values.dtype.kind == "f"
    }
    kind = "decimal_comma" if decimal == "," else "decimal_point"
    told = [Decision(kind, routine="," not in marks.values())]
    if others := [name for name, mark in marks.items() if mark not in (None, decimal)]:
        told.append(Decision("other_decimal", names=tuple(others)))
    return told


def _said_once(decisions: list[Decision]) -> list[Decision]:
    """Join what was decided alike for several columns."""
    told = []
    for kind in ("flags", "below_limit", "above_limit"):
        if alike := [each for each in decisions if each.kind == kind]:
            told.append(replace(alike[0], names=tuple(each.names[0] for each in alike)))
    joined = {each.kind for each in told}
    missing = [each for each in decisions if each.kind == "missing_words"]
    if len(missing) > _FEW_COLUMNS:
        joined.add("missing_words")
        words = listing(sorted({f"'{word}'" for each in missing for word in each.names}))
        names, routine = (
            tuple(each.column for each in missing),
            all(each.routine for each in missing),
        )
        told.append(Decision("missing_words_in", words, names=names, routine=routine))
    return [each for each in decisions if each.kind not in joined] + told


def _settle_index(
    table: dict[str, pd.Series], rules: dict[str, ColumnRule], options: ReadOptions
) -> list[Decision]:
    """Set aside the row numbers that R and pandas write; in a matrix, keep them as labels."""
    name, values = next(iter(table.items()))
    if values.dtype.kind != "i" or not values.is_unique or len(table) == 1:
        return []
    if name in named_columns(options, list(table))[1]:
        return []
    rules[name] = ColumnRule("verbatim")
    if len(table) == len(values) + 1 and list(table)[1:] == values.astype("str").tolist():
        table[name] = values.astype("str")
        return []
    del table[name]
    return [Decision("row_numbers", column=name)]


def _without_sums(source: Source, columns: Iterable[pd.Series]) -> Source:
    """Drop a last row that has no such label as "Total", but is the sum of the rows above."""
    numeric = [column.to_numpy() for column in columns if column.dtype.kind in "if"]
    numeric = [values for values in numeric if np.isfinite(values[-1]) and values[-1]]
    if not numeric or len(source.table) < 2:
        return source
    is_sum = np.array([_ends_in_its_sum(values) for values in numeric])
    if is_sum.mean() < 0.5:
        return source
    lacks_label = source.table.iloc[-1].isna().sum() > source.table.iloc[-2].isna().sum()
    sums = {values[-1] for values, fits in zip(numeric, is_sum, strict=True) if fits}
    if len(sums) < (1 if lacks_label else 2):
        return source
    told = Decision("sums", rows=(int(source.row_numbers[-1]),), row_noun=source.row_noun)
    return replace(source.take(slice(-1)), decisions=(*source.decisions, told))


def _ends_in_its_sum(values: Floats) -> bool:
    above = values[:-1]
    total = above.sum()
    total = np.nansum(above) if np.isnan(total) else total
    return bool(abs(total - values[-1]) <= 1e-6 * abs(total) and (np.abs(above) > 0).sum() > 3)
