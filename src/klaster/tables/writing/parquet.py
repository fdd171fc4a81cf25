"""Parquet output."""

import datetime as dt
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa

from klaster.tables.names import distinct_names
from klaster.tables.reading.cells.grid import spell
from klaster.tables.reading.source import Form


def write_parquet(table: pd.DataFrame, header: Sequence[str], path: Path, form: Form) -> None:
    """Write each column in its own type."""
    import pyarrow.parquet as pq

    with path.open("wb") as file:
        pq.write_table(arrow_table(table), file)


def arrow_table(table: pd.DataFrame) -> pa.Table:
    """Return the columns as Arrow holds them, without the index."""
    columns = [pa.array(of_one_type(column)) for _, column in table.items()]
    return pa.table(columns, distinct_names(map(str, table.columns)))


def of_one_type(column: pd.Series) -> pd.Series:
    """Return a column that a typed format can hold: mixed cells become text."""
    if column.dtype != object:
        return column
    kind = pd.api.types.infer_dtype(column)
    if kind == "date" and any(isinstance(cell, dt.datetime) for cell in column):
        return pd.to_datetime(column)  # as plain dates, they would lose their times
    if kind in ("mixed", "mixed-integer", "string", "empty"):
        return column.map(spell, na_action="ignore").astype("str")
    return column.infer_objects()
