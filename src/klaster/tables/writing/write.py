"""Write a table, or the rows that were read with new columns beside them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd

from klaster.errors import KlasterError, listing
from klaster.tables.arrow import exact_cells, without_arrow
from klaster.tables.names import free_names
from klaster.tables.reading.cells.grid import spell, text_cells
from klaster.tables.reading.cells.numbers import is_missing, read_numbers
from klaster.tables.reading.source import Form, Format, Source
from klaster.tables.writing.atomic import Location, atomic_output
from klaster.tables.writing.delimited import write_csv
from klaster.tables.writing.parquet import write_parquet
from klaster.tables.writing.spss import write_sav
from klaster.tables.writing.workbook import write_xlsx

FORMATS: tuple[Format, ...] = get_args(Format)

_MOST_SPSS_CODES = 3  # more can be declared only as a range
_WRITERS = {"csv": write_csv, "xlsx": write_xlsx, "sav": write_sav, "parquet": write_parquet}
_SUFFIXES: dict[str, Format] = {f".{name}": name for name in FORMATS}
_SUFFIXES |= {".tsv": "csv", ".txt": "csv"}


def write_table(table: pd.DataFrame, path: Location, form: Form | None = None) -> None:
    """Write a table atomically. Its index is written too, if it has a name.

    Parameters
    ----------
    table
        Such as the cluster centres.
    path
        Its suffix gives the format: .csv, .tsv, .txt, .xlsx, .sav or .parquet.
    form
        The separator and decimal mark for text; by default a comma and a point.

    Examples
    --------
    >>> import tempfile
    >>> import klaster as kl
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     kl.write_table(pd.DataFrame({"size": [12, 7]}), f"{folder}/sizes.xlsx")
    ...     kl.read_table(f"{folder}/sizes.xlsx")["size"].tolist()
    [12, 7]
    """
    if any(name is not None for name in table.index.names):
        table = table.reset_index(allow_duplicates=True)
    marks = Form(separator=form.separator, decimal=form.decimal) if form else Form()
    _write(table, [str(name) for name in table.columns], path, marks)


def write_rows(source: Source, added: pd.DataFrame, path: Location) -> None:
    """Write the input's rows and columns as they came, and more columns after them, atomically.

    Parameters
    ----------
    source
        What was read. Its file is never replaced.
    added
        One row for each of the source's, in its order. If a name is taken, all get _2, _3...
    path
        Its suffix gives the format. `source.form.format` is the suffix for the input's own.

    Examples
    --------
    >>> import tempfile
    >>> import klaster as kl
    >>> source = kl.read_source("tests/reference/data/iris.csv")
    >>> added = pd.DataFrame({"cluster": [1] * 50 + [2] * 100})
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     kl.write_rows(source, added, f"{folder}/rows.csv")
    ...     kl.read_table(f"{folder}/rows.csv").columns[-1]
    'cluster'
    """
    source = with_index(source)
    kept = kept_columns(source, format_of(path)).reset_index(drop=True)
    wanted = list(map(str, added.columns))
    names = free_names(wanted, kept.columns)
    added = added.set_axis(names, axis=1).set_axis(kept.index)
    table = pd.concat([kept, added], axis=1)
    form = _form(source, kept, format_of(path))
    if format_of(path) == "sav":
        form = replace(form, value_labels={**form.value_labels, **_value_labels(added, wanted)})
    _write(table, [*source.header, *names], path, form, source.path)


def _value_labels(added: pd.DataFrame, wanted: list[str]) -> dict[str, dict[float | str, str]]:
    """Label the numbers of a column such as ``cluster`` with the texts of ``cluster_name``."""
    labels: dict[str, dict[float | str, str]] = {}
    for place, name in enumerate(wanted):
        if f"{name}_name" in wanted and added.dtypes.iloc[place].kind in "iuf":
            pairs = added.iloc[:, [place, wanted.index(f"{name}_name")]].drop_duplicates().dropna()
            labels[added.columns[place]] = {float(code): str(text) for code, text in pairs.values}
    return labels


def format_of(path: Location) -> Format:
    """Return the format that an output's suffix asks for, or refuse it."""
    if found := _SUFFIXES.get(Path(path).suffix.lower()):
        return found
    raise KlasterError(
        f"Cannot tell which format '{path}' should have. End the name with one of: "
        f"{listing(_SUFFIXES)}."
    )


def has_plain_index(table: pd.DataFrame) -> bool:
    """Say whether a table's index only numbers its rows."""
    return bool(table.index.name is None and table.index.dtype.kind == "i")


def with_index(source: Source) -> Source:
    """Return the table as it is written back: an index that names the rows becomes a column."""
    if has_plain_index(source.table):
        return source
    return Source.of(source.original.reset_index(allow_duplicates=True))


def kept_columns(source: Source, format: Format) -> pd.DataFrame:
    """Return the cells as typed, but with real numbers where text goes to a typed format."""
    kept = source.original.copy(deep=False)
    if format == source.form.format:
        return kept
    for name, cells in source.portable.items():
        kept[name] = cells
    if format != "csv":
        for name, rule in source.rules.items():
            if rule.kind == "boolean":
                kept[name] = source.table[name]
            elif rule.kind == "number":
                kept[name] = _with_codes(source, name, keeps_words=format == "xlsx")
    return kept


def _with_codes(source: Source, name: str, *, keeps_words: bool) -> pd.Series:
    """Return a column's numbers, with the user's missing codes back in their cells."""
    values, typed = source.table[name], source.original[name]
    rows = np.flatnonzero(values.isna() & typed.notna())
    if not len(rows):
        return values
    which, spellings = pd.factorize(typed.iloc[rows])
    texts = pd.Series([spell(cell).strip() for cell in spellings], dtype="str")
    cells = text_cells(texts).combine_chunks()
    codes = read_numbers(cells).values(source.rules[name].decimal or ".")
    is_word = np.isnan(codes) & ~is_missing(cells)
    if keeps_words and is_word.any():
        values, codes = values.astype(object), np.where(is_word, texts, codes.astype(object))
    restored = values.to_numpy(copy=True)
    restored[rows] = codes[which]
    return pd.Series(restored, values.index)


def _form(source: Source, kept: pd.DataFrame, format: Format) -> Form:
    """Add to the source's form what typed numbers had beside them: units, and missing codes."""
    rules = {name: rule for name, rule in source.rules.items() if rule.kind == "number"}
    if format == source.form.format or not rules:
        return source.form
    form = replace(source.form, units={name: rule.unit for name, rule in rules.items()})
    if format != "sav":
        return form
    declared: dict[str, object] = {}
    for name in rules:
        values = source.table[name]
        codes = sorted(kept[name][values.isna().to_numpy()].dropna().unique().tolist())
        if 0 < len(codes) <= _MOST_SPSS_CODES:
            declared[name] = codes
        elif codes and not values.between(codes[0], codes[-1]).any():
            declared[name] = [{"lo": codes[0], "hi": codes[-1]}]
    return replace(form, format="sav", declarations={"missing_ranges": declared})


def _write(
    table: pd.DataFrame, header: Sequence[str], path: Location, form: Form, read: Path | None = None
) -> None:
    writer = _WRITERS[format_of(path)]
    if writer is not write_parquet:
        table = without_arrow(table, exact_cells)
    if Path(path).suffix.lower() == ".tsv":
        form = replace(form, separator="\t")
    with atomic_output(path, inputs=[read]) as draft:
        writer(table, header, draft, form)
