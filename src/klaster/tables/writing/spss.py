"""SPSS output, with the labels and declarations that the input had."""

import re
import struct
from collections.abc import Sequence
from decimal import Decimal
from mmap import mmap
from pathlib import Path

import numpy as np
import pandas as pd

from klaster.errors import KlasterError
from klaster.tables.names import distinct_names
from klaster.tables.reading.formats.calendars import SPSS_EPOCH
from klaster.tables.reading.formats.labelled import WEIGHT_OFFSET, byte_order, numeric_places
from klaster.tables.reading.source import Form
from klaster.tables.writing.parquet import as_text, of_one_type

# SPSS allows 64 bytes; the rest is room for the ending of a repeated name.
_NAME_BYTES = 58
_TEXT_BYTES = 32_767  # the widest variable that SPSS has
_UNIT_FORMATS = {"%": "PCT", "$": "DOLLAR"}  # SPSS shows no other unit by itself
_MOST_DECIMALS = 6
_RESERVED = re.compile("all|and|by|eq|ge|gt|le|lt|ne|not|or|to|with", re.IGNORECASE)


def write_sav(table: pd.DataFrame, header: Sequence[str], path: Path, form: Form) -> None:
    """Write a .sav. A name that SPSS forbids is mended, and stays whole as the variable's label."""
    import pyreadstat

    given = [str(name) for name in table.columns]
    names = distinct_names(map(_legal_name, given), ignore_case=True)
    declarations = dict(form.declarations) if form.format == "sav" else {}
    formats, columns, labels = dict(declarations.get("variable_format", {})), [], []
    for name, legal, (_, column) in zip(given, names, table.items(), strict=True):
        cells, shown = _storable(column)
        _refuse_long_text(name, cells)
        label = form.variable_labels.get(name, name if name != legal else None)
        unit = form.units.get(name) if cells.dtype.kind == "f" else None
        if unit in _UNIT_FORMATS:
            shown = _unit_format(unit, cells)
        elif unit:
            label = f"{label or name} ({unit})"
        if shown:
            formats[name] = shown
        elif width := re.fullmatch(r"A(\d+)", formats.get(name, "")):
            # pyreadstat sizes a variable by its longest text, and SPSS ignores spaces at the end.
            cells.iloc[0] += " " * (int(width[1]) - len(cells.iloc[0].encode()))
            del formats[name]
        columns.append(cells)
        labels.append(label)
    renamed = dict(zip(given, names, strict=True))
    declared = {
        "variable_value_labels": form.value_labels,
        **declarations,
        "variable_format": formats,
    }
    try:
        pyreadstat.write_sav(
            pd.DataFrame(dict(zip(names, columns, strict=True))),
            path,
            file_label=form.file_label,
            note=list(form.notes) or None,
            column_labels=labels,
            **{
                what: {renamed[name]: value for name, value in by_column.items()}
                for what, by_column in declared.items()
            },
        )
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise KlasterError(f"Cannot write the SPSS file: {error}.") from error
    numeric = [name for name, cells in zip(given, columns, strict=True) if cells.dtype.kind == "f"]
    if form.weight and form.weight in numeric:
        _declare_weight(path, numeric.index(form.weight))


def _unit_format(unit: str, cells: pd.Series) -> str:
    """Return a format such as PCT6.1, with room for the digits, a minus sign and the unit."""
    values = cells[np.isfinite(cells)].abs().to_numpy()
    exact = (n for n in range(_MOST_DECIMALS) if np.array_equal(values.round(n), values))
    decimals = next(exact, _MOST_DECIMALS)
    width = len(f"-{unit}{values.max(initial=0):,.{decimals}f}")
    return f"{_UNIT_FORMATS[unit]}{min(width, 40)}.{decimals}"  # SPSS's widest


def _declare_weight(path: Path, position: int) -> None:
    """Weight the file by one of its numeric variables, which pyreadstat cannot do."""
    with path.open("r+b") as file, mmap(file.fileno(), 0) as data:
        place = list(numeric_places(data))[position]
        struct.pack_into(f"{byte_order(data)}i", data, WEIGHT_OFFSET, place)


def _refuse_long_text(name: str, cells: pd.Series) -> None:
    """Stop at text that pyreadstat would cut without a word."""
    if cells.dtype.kind == "f":
        return
    for row in np.flatnonzero(cells.str.len() > _TEXT_BYTES // 4):  # a character takes up to 4
        if len(cells.iloc[row].encode()) > _TEXT_BYTES:
            raise KlasterError(
                f"The text for row {row + 1}, column '{name}' is longer than the "
                f"{_TEXT_BYTES:,} bytes that SPSS holds. Write the table as CSV or Parquet."
            )


def _legal_name(name: str) -> str:
    legal = re.sub(r"[^\w.@#$]+", "_", name).rstrip(".")
    if not legal[:1].isalpha() or _RESERVED.fullmatch(legal):
        legal = f"v{legal}"
    encoded = legal.encode()
    return legal if len(encoded) <= 64 else encoded[:_NAME_BYTES].decode(errors="ignore")


def _storable(column: pd.Series) -> tuple[pd.Series, str | None]:
    """Return numbers if SPSS can hold them exactly, or else text; and a format for any times."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    column = of_one_type(column)
    kind, cells = column.dtype.kind, pd.api.types.infer_dtype(column)
    if kind in "fb" or cells == "boolean":
        return column.astype("float64"), None
    if kind in "iu" and column.dropna().between(-(2**53), 2**53).all():
        return column.astype("float64"), None
    if cells == "decimal" and all(Decimal(repr(float(cell))) == cell for cell in column.dropna()):
        return column.astype("float64"), None
    if (kind in "mM" or cells in ("date", "time")) and (stored := _as_seconds(column, cells)):
        return stored
    texts = column if isinstance(column.dtype, pd.StringDtype) else as_text(column)
    return texts.fillna(""), None


def _as_seconds(column: pd.Series, cells: str) -> tuple[pd.Series, str] | None:
    """Return None for what SPSS lacks: zones, microseconds, and years outside 1582 to 9999."""
    if any(getattr(cell, "tzinfo", None) for cell in column.dropna()[:1]):
        return None
    if cells == "time":
        column = pd.to_timedelta(as_text(column))
    elif cells == "date":
        column = pd.to_datetime(column)
    is_date = column.dtype.kind == "M"
    stored = column.to_numpy()
    rounded = stored.astype("datetime64[ms]" if is_date else "timedelta64[ms]")
    if not np.array_equal(rounded.astype(stored.dtype), stored, equal_nan=True):
        return None
    if is_date and ((rounded <= SPSS_EPOCH) | (rounded >= np.datetime64("10000"))).any():
        return None
    spans = rounded - SPSS_EPOCH if is_date else rounded
    whole, milliseconds = np.divmod(spans / np.timedelta64(1, "ms"), 1000)
    seconds = pd.Series(whole + milliseconds / 1000, column.index)
    if is_date and not (seconds % 86_400 > 0).any():
        return seconds, "DATE11"
    name, width = ("DATETIME", 20) if is_date else ("TIME", 8) if cells == "time" else ("DTIME", 14)
    return seconds, f"{name}{width + 4}.3" if (milliseconds > 0).any() else f"{name}{width}"
