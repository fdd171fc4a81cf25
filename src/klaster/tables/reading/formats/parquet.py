"""Parquet files, whose columns come typed."""

import pandas as pd
import pyarrow as pa

from klaster.tables.names import distinct_names
from klaster.tables.reading import limits
from klaster.tables.reading.content import refusing_damage
from klaster.tables.reading.formats.declared import source_of_columns
from klaster.tables.reading.options import ReadOptions
from klaster.tables.reading.source import Decision, Form, Source

_STORED_INDEX = "__index_level_", "__null_dask_index__"


def read_parquet(data: bytes, options: ReadOptions) -> Source:
    """Read a Parquet file. Its columns keep their Arrow types for writing back."""
    import pyarrow.parquet as pq

    with refusing_damage("Parquet file", pa.ArrowException, OSError, UnicodeError):
        file = pq.ParquetFile(pa.BufferReader(data))
        about = file.metadata
        limits.check_shape(about.num_rows, about.num_columns)
        groups = (about.row_group(group) for group in range(about.num_row_groups))
        unpacked = sum(group.total_byte_size for group in groups)
        limits.check_unpacked(unpacked, len(data))
        batches, held = [], 0
        for batch in file.iter_batches():  # repeated text grows far past its stated size
            batches.append(batch)
            held += batch.nbytes
            limits.check_memory(held)
        stored = pa.Table.from_batches(batches, file.schema_arrow)
    return source_of_arrow(stored, options)


def source_of_arrow(stored: pa.Table, options: ReadOptions) -> Source:
    """Take all or some of a Parquet file's rows."""
    names = distinct_names(stored.column_names)
    stored = pa.table(stored.columns, names)
    columns, decisions = {}, []
    for name, column in zip(names, stored.columns, strict=True):
        kind = column.type
        if pa.types.is_nested(kind) or kind in (pa.binary(), pa.large_binary()):
            decisions.append(Decision(f"Column '{name}' holds lists or bytes, and is set aside"))
        elif name.startswith(_STORED_INDEX) and pa.types.is_integer(kind):
            decisions.append(Decision(f"Column '{name}' numbers the rows, and is set aside"))
        else:
            columns[name] = _values(column)
    original = stored.to_pandas(types_mapper=pd.ArrowDtype)
    return source_of_columns(columns, original, Form("parquet"), decisions, options)


def _values(column: pa.ChunkedArray) -> pd.Series:
    if pa.types.is_decimal(column.type) or pa.types.is_null(column.type):
        column = column.cast(pa.float64())
    gapped = {pa.bool_(): pd.BooleanDtype()} if column.null_count else {}
    return column.to_pandas(date_as_object=False, types_mapper=gapped.get)
