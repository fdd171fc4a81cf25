"""SPSS output, with the labels and declarations that the input had."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from klaster.errors import KlasterError
from klaster.tables.names import distinct_names
from klaster.tables.reading.source import Form
from klaster.tables.writing.parquet import of_one_type

# SPSS allows 64 bytes; the rest is room for the ending of a repeated name.
_NAME_BYTES = 58
_RESERVED = re.compile("all|and|by|eq|ge|gt|le|lt|ne|not|or|to|with", re.IGNORECASE)


def write_sav(table: pd.DataFrame, header: Sequence[str], path: Path, form: Form) -> None:
    """Write a .sav. A name that SPSS forbids is mended, and stays whole as the variable's label."""
    import pyreadstat

    given = [str(name) for name in table.columns]
    names = distinct_names(map(_legal_name, given), ignore_case=True)
    columns = [_storable(column) for _, column in table.items()]
    labels = [
        form.variable_labels.get(old, old if old != new else None)
        for old, new in zip(given, names, strict=True)
    ]
    renamed = dict(zip(given, names, strict=True))
    declared = {"variable_value_labels": form.value_labels, **form.declarations}
    try:
        pyreadstat.write_sav(
            pd.DataFrame(dict(zip(names, columns, strict=True))),
            path,
            column_labels=labels,
            **{
                what: {renamed[name]: value for name, value in by_column.items()}
                for what, by_column in declared.items()
            },
        )
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise KlasterError(f"Cannot write the SPSS file: {error}.") from error


def _legal_name(name: str) -> str:
    legal = re.sub(r"[^\w.@#$]+", "_", name).rstrip(".")
    if not legal[:1].isalpha() or _RESERVED.fullmatch(legal):
        legal = f"v{legal}"
    encoded = legal.encode()
    return legal if len(encoded) <= 64 else encoded[:_NAME_BYTES].decode(errors="ignore")


def _storable(column: pd.Series) -> pd.Series:
    if column.dtype.kind in "iu" and (column.abs() > 2**53).any():  # a double would lose digits
        return column.astype("str").fillna("")
    if column.dtype.kind in "iufb" or pd.api.types.infer_dtype(column) == "decimal":
        return column.astype("float64")
    column = of_one_type(column.astype(object))
    return column.fillna("") if isinstance(column.dtype, pd.StringDtype) else column
