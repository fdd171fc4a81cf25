"""Decide on a sample what a column holds, and then read all its cells by that rule."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from klaster.arrays import Floats
from klaster.errors import KlasterError, choose, listing
from klaster.tables.reading.cells import categories, dates
from klaster.tables.reading.cells.grid import BLANKS, take
from klaster.tables.reading.cells.numbers import (
    is_missing,
    matches,
    numeric_codes,
    read_numbers,
    whole_if_possible,
)
from klaster.tables.reading.options import ReadOptions
from klaster.tables.reading.source import Decision, Rule

_SAMPLE_CELLS = 1000
# Digits that a number would not keep: a leading zero, or more than a double holds.
_IDENTIFIER = r"^(0\d+|\d{16,})$"
_CODE = r"^[\pL\d/_-]*(\pL[/_-]?\d|\d[/_-]?\pL)[\pL\d/_-]*$"
_BAND = r"^\d+(\+| ?[-–] ?\d+)$"
_BOOLEANS = {"true": True, "false": False, "истина": True, "ложь": False}


@dataclass(frozen=True)
class Column:
    """A column's cells as text, a way to name a cell's row, and a sheet's real numbers."""

    name: str
    cells: pa.ChunkedArray
    place: Callable[[int], str]
    stored: Floats | None = None


def named_columns(options: ReadOptions, names: Sequence[str]) -> tuple[set[str], set[str]]:
    """Return the columns that the user wants as text, and those wanted as numbers."""
    as_text = {choose("column", name, names) for name in options.text}
    as_numbers = {choose("column", name, names) for name in options.numbers}
    if both := as_text & as_numbers:
        raise KlasterError(f"Both --text and --numbers name {listing(sorted(both))}.")
    return as_text, as_numbers


def decide(column: Column, options: ReadOptions, *, as_number: bool = False) -> Rule:
    """Return the rule that a sample of the column's cells supports."""
    sample, is_stored = _sample(column, options.missing_codes)
    if not len(sample):
        is_empty = pc.all(pc.equal(pc.utf8_trim(column.cells, BLANKS), "")).as_py()
        return Rule("empty") if is_empty else Rule("number")
    numbers = read_numbers(pc.if_else(is_stored, "", sample))
    units = Counter(unit for unit in numbers.units.filter(numbers.valid).to_pylist() if unit)
    unit = min(units, key=lambda unit: (-units[unit], unit), default="")
    marks = numbers.marks()
    rule = Rule("number", options.decimal or (next(iter(marks)) if len(marks) == 1 else None), unit)
    if as_number:
        return rule
    is_number = is_stored | numbers.valid
    if len(units) > 1 and len(set(sample.to_pylist())) <= len(units) + 1:
        return Rule("text")  # "1 low", "2 high"
    if _are_measures(sample, is_number):
        values = numbers.values(".") if column.stored is None else column.stored
        day_format = dates.format_of_day_numbers(column.name, values[np.isfinite(values)])
        return Rule("date", date_format=day_format) if day_format and not unit else rule
    is_date = dates.is_date(sample)
    if is_date.mean() >= 0.8:
        spelled = sample.filter(is_date).to_pylist()
        return Rule("date", date_format=dates.format_of_dates(spelled, options.date_order))
    is_boolean = set(pc.utf8_lower(pc.unique(sample)).to_pylist()) <= _BOOLEANS.keys()
    return Rule("boolean" if is_boolean else "text")


def read_column(
    column: Column, rule: Rule, options: ReadOptions
) -> tuple[pd.Series, list[Decision]]:
    """Return all the column's values, and what the user should know of them."""
    codes = options.missing_codes
    if rule.kind == "empty":
        return pd.Series(np.full(len(column.cells), np.nan)), []
    if rule.kind == "number":
        values, decisions = _read_measures(column, rule, codes)
        if codes:
            values = np.where(np.isin(values, numeric_codes(codes)), np.nan, values)
        return pd.Series(whole_if_possible(values), copy=False), decisions
    cells = pc.utf8_trim(column.cells, BLANKS)
    cells = pc.if_else(pc.is_in(cells, pa.array(["", *codes])), None, cells)
    if rule.kind == "date":
        return _read_dates(column.name, cells, rule.date_format)
    if rule.kind == "boolean":
        words = pc.utf8_lower(cells).to_pandas()
        truths = words.map(_BOOLEANS).astype("boolean")
        if is_missing(pa.array(words[truths.isna()].dropna(), pa.string()), codes).all():
            return truths if truths.hasnans else truths.astype(bool), []
    if rule.kind == "verbatim":
        return cells.to_pandas(), []
    cells = categories.composed(cells)
    changes = categories.usual_spellings(cells)
    merged = listing(f"'{text}' as '{usual}'" for text, usual in changes.items())
    told = [Decision(f"Column '{column.name}': read {merged}", "--text")] if changes else []
    return categories.respelled(cells, changes).to_pandas(), told


def _sample(column: Column, codes: Sequence[str]) -> tuple[pa.Array, Any]:
    """Return trimmed cells from all over the column that say something, and which are stored."""
    count = len(column.cells)
    positions = np.arange(count)
    if count > _SAMPLE_CELLS:  # at random, since even steps can keep time with the rows' pattern
        positions = np.unique(np.random.default_rng(0).integers(count, size=_SAMPLE_CELLS))
    cells = pc.utf8_trim(take(column.cells, positions), BLANKS).combine_chunks()
    said = ~is_missing(cells, codes)
    if count > len(positions) and said.sum() < _SAMPLE_CELLS / 20:
        everything = pc.utf8_trim(column.cells, BLANKS).combine_chunks()
        positions = np.flatnonzero(~is_missing(everything, codes))[:_SAMPLE_CELLS]
        cells, said = everything.take(positions), np.ones(len(positions), bool)
    if column.stored is None:
        return cells.filter(said), np.zeros(said.sum(), bool)
    return cells.filter(said), np.isfinite(column.stored[positions[said]])


def _are_measures(sample: pa.Array, is_number: Any) -> bool:
    """Say whether the cells are numbers with at most some stray words, and not codes or bands."""
    if is_number.mean() < 0.5:
        return False
    words = pc.unique(sample.filter(~is_number))
    if matches(sample.filter(is_number), r"^\d+$").all() and (
        matches(sample, _IDENTIFIER).any()
        or matches(words, _CODE).sum() >= 3
        or (len(words) and matches(words, _BAND).all() and len(pc.unique(sample)) <= 12)
    ):
        return False
    return bool(len(words) <= 3 or is_number.mean() >= 0.8)


def _read_measures(
    column: Column, rule: Rule, codes: Sequence[str]
) -> tuple[Floats, list[Decision]]:
    values = _read_plain(column, rule)
    rest = np.flatnonzero(~np.isfinite(values))
    if not len(rest):
        return values, []
    cells = pc.utf8_trim(take(column.cells, rest), BLANKS).combine_chunks().dictionary_encode()
    spellings, which = cells.dictionary, cells.indices.to_numpy()
    numbers, missing = read_numbers(spellings), is_missing(spellings, codes)

    def refuse(bad: Any, fault: str) -> None:
        if len(rows := np.flatnonzero((bad & ~missing)[which])):
            text = spellings[int(which[rows[0]])].as_py()
            more = f" (and {len(rows) - 1:,} more like it)" if len(rows) > 1 else ""
            place = column.place(int(rest[rows[0]]))
            raise KlasterError(f"Column '{column.name}', {place}: '{text[:60]}'{more} {fault}")

    ways_out = (
        "Correct the cell, count it as missing with --missing-codes, or keep the column as text "
        "with --text."
    )
    refuse(~numbers.valid, f"is not a number, as the rest of the column is. {ways_out}")
    other_unit = pc.invert(pc.is_in(numbers.units, pa.array(["", rule.unit])))
    usual = f"is in '{rule.unit}'" if rule.unit else "has none"
    refuse(np.asarray(other_unit), f"has its own unit, while the column {usual}. {ways_out}")
    if rule.decimal is None:
        refuse(
            numbers.either,
            "could have a decimal mark or a thousands separator. Say which mark is decimal with "
            "--decimal point or --decimal comma.",
        )
    read = np.where(missing, np.nan, numbers.values(rule.decimal or "."))
    if rule.unit == "%" and _stores_shares(column):
        read = read / 100
    values[rest] = read[which]
    told = [Decision(f"Column '{column.name}': numbers in {rule.unit}", "--text")] * bool(rule.unit)
    if words := [f"'{word}'" for word in spellings.filter(missing).to_pylist() if word]:
        statement = f"Column '{column.name}': {listing(sorted(words))} read as missing"
        told.append(Decision(statement, "--text", routine=set(words) <= {"'NA'", "'NaN'"}))
    return values, told


def _read_plain(column: Column, rule: Rule) -> Floats:
    """Return the values that Arrow can read by itself, at full speed, and NaN for the others."""
    if column.stored is not None:
        return column.stored.copy()
    values = np.full(len(column.cells), np.nan)
    start = 0
    for cells in column.cells.chunks if not rule.unit else []:
        values[start : start + len(cells)] = _cast(cells, rule.decimal)
        start += len(cells)
    return values


def _cast(cells: pa.Array, decimal: str | None) -> Any:
    if decimal != ".":  # a point may then stand between thousands
        cells = pc.if_else(pc.not_equal(pc.find_substring(cells, "."), -1), "", cells)
    if decimal == ",":
        cells = pc.replace_substring(cells, ",", ".")
    with suppress(pa.ArrowInvalid):
        cells[:100].cast(pa.float64())  # a failing cast is slow, so try a few first
        return cells.cast(pa.float64()).to_numpy()
    cells = pc.ascii_trim_whitespace(cells)
    is_plain = pc.match_substring_regex(cells, r"^-?\d+(\.\d+)?([eE][-+]?\d+)?$")
    return pc.if_else(is_plain, cells, None).cast(pa.float64()).to_numpy(zero_copy_only=False)


def _stores_shares(column: Column) -> bool:
    """Say whether a sheet holds the column's real numbers as it does percentages: 12% as 0.12."""
    if column.stored is None:
        return False
    stored = column.stored[np.isfinite(column.stored)]
    return bool(len(stored) and np.median(np.abs(stored)) <= 1)


def _read_dates(
    name: str, cells: pa.ChunkedArray, date_format: str
) -> tuple[pd.Series, list[Decision]]:
    encoded = cells.combine_chunks().dictionary_encode()
    distinct = dates.read_dates(encoded.dictionary.to_pandas(), date_format)
    values = pd.Series(
        distinct.array.take(encoded.indices.fill_null(-1).to_numpy(), allow_fill=True)
    )
    if date_format in ("serial", "%Y%m%d"):
        return values, [Decision(f"Column '{name}': numbers read as dates", "--numbers")]
    if order := {"%d": "day first", "%m": "month first"}.get(date_format[:2]):
        return values, [Decision(f"Column '{name}': dates, {order}", "--date-order", routine=True)]
    return values, []
