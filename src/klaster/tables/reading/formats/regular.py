"""A long, regular text file whose cells need not be kept as typed: pandas parses its numbers.

The usual reader decides everything on an excerpt. Whatever the excerpt did not foresee (a stray
word, an empty row, another encoding) gives None, and the usual reader then takes the whole file.
"""

import warnings
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from klaster.kernels.threads import run_tasks
from klaster.tables.formulas import unguard
from klaster.tables.reading import limits
from klaster.tables.reading.cells.columns import Column, read_column
from klaster.tables.reading.cells.numbers import whole_if_possible
from klaster.tables.reading.cells.table import source_of_grid, without_sums
from klaster.tables.reading.content import format_of_content
from klaster.tables.reading.formats.delimited import read_text
from klaster.tables.reading.options import ReadOptions
from klaster.tables.reading.source import Rule, Source

_LEAST_BYTES = 1 << 22
_PIECES, _PIECE_BYTES = 16, 1 << 12
_CHECKED_ROWS = 10


def read_regular(path: Path) -> pd.DataFrame | None:
    """Return the table that the usual reader would give, or None if the file is not so regular."""
    with suppress(OSError, ValueError):  # the usual reader names the fault
        if path.is_file() and (size := path.stat().st_size) >= _LEAST_BYTES:
            excerpt = _excerpt(path, size)
            if format_of_content(excerpt, path) == "text" and b"\0" not in excerpt:
                sample = source_of_grid(read_text(excerpt, ReadOptions()), ReadOptions(), {})
                limits.check_shape(len(sample.table) * size // len(excerpt), len(sample.header))
                return _read_like(sample, path) if _is_regular(sample, excerpt) else None
    return None


def _excerpt(path: Path, size: int) -> bytes:
    """Return whole lines from the start, the end and evenly between."""
    with path.open("rb") as file:
        pieces = []
        for start in np.linspace(0, size - _PIECE_BYTES, _PIECES).astype(int):
            file.seek(start)
            piece = file.read(_PIECE_BYTES)
            stop = None if start + _PIECE_BYTES == size else piece.rfind(b"\n") + 1
            pieces.append(piece[piece.find(b"\n") + 1 if start else 0 : stop])
    return b"".join(pieces)


def _is_regular(sample: Source, excerpt: bytes) -> bool:
    """Say whether each line after the first is a row, and each column one that is kept."""
    n_lines, rules = excerpt.rstrip(b"\r\n").count(b"\n") + 1, sample.rules.values()
    return (
        sample.row_numbers.equals(pd.RangeIndex(2, n_lines + 1))
        and n_lines > _PIECES * _CHECKED_ROWS
        and len(sample.header) == sample.table.shape[1]
        and any(rule.kind == "number" for rule in rules)
        and all(rule.kind != "empty" and not rule.unit for rule in rules)
        and all(rule.decimal == sample.form.decimal for rule in rules if rule.kind == "number")
    )


def _read_like(sample: Source, path: Path) -> pd.DataFrame | None:
    rules = list(sample.rules.values())
    numeric = [place for place, rule in enumerate(rules) if rule.kind == "number"]
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        parsed = pd.read_csv(
            path,
            sep=sample.form.separator,
            decimal=sample.form.decimal,
            header=None,
            skiprows=1,
            compression=None,
            skip_blank_lines=False,
            keep_default_na=False,
            na_values={place: ["", "NA"] for place in numeric},
            dtype={place: "str" for place in range(len(rules)) if _could_be_retyped(sample, place)},
        )
    if parsed.shape[1] != len(rules):
        return None
    columns = run_tasks(lambda place: _typed(parsed[place], rules[place]), range(len(rules)))
    table = pd.DataFrame(dict(zip(sample.rules, columns, strict=True)), copy=False)
    numbers = table.iloc[:, numeric]
    has_empty_rows = numbers[columns[numeric[0]].isna()].isna().all(axis=1).any()
    heads = numbers[:_CHECKED_ROWS], sample.table.iloc[:_CHECKED_ROWS, numeric]
    if has_empty_rows or not np.array_equal(*heads, equal_nan=True):  # pandas 3.0 may round wrong
        return None
    return without_sums(replace(Source.of(table), form=sample.form)).table


def _could_be_retyped(sample: Source, place: int) -> bool:
    """Say whether pandas must be told that a column is text, which makes it slower."""
    kind, cells = list(sample.rules.values())[place].kind, sample.original.iloc[:, place]
    return kind == "boolean" or (kind != "number" and cells.str.match(r"[\s\d.,+-]").any())


def _typed(cells: pd.Series, rule: Rule) -> pd.Series:
    if not (cells.dtype.kind in "if" if rule.kind == "number" else cells.dtype == "str"):
        raise ValueError("a cell of another kind")
    if cells.dtype.kind == "i" and max(-cells.min(), cells.max()) <= 2**53:
        return cells
    if rule.kind != "number":
        text = unguard(pa.chunked_array(pa.array(cells.fillna(""))))
        return read_column(Column("", text, str), rule, ReadOptions())[0]
    values = cells.to_numpy(np.float64)
    if np.isinf(values).any():
        raise ValueError("an infinite value")
    return pd.Series(whole_if_possible(values), copy=False)
