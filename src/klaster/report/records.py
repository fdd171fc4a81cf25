"""The document's tables as plain data, for a JSON file."""

import math
from typing import Any

import numpy as np
import pandas as pd

from klaster.report.document import Document, Table
from klaster.report.grid import shown_index


def table_records(document: Document) -> dict[str, list[dict[str, Any]]]:
    """Return each table by its name, as one object a row, unrounded. A gap is None."""
    return {table.name: records(table.frame) for table in document.find(Table)}


def records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """Return a frame's rows, index included, in JSON's types."""
    names = [str(name) for name in frame.columns]
    columns = frame.to_numpy(object).T.tolist()
    for level in reversed(shown_index(frame)):
        name = "name" if level.name is None else str(level.name)
        while name in names:
            name += "_"
        names.insert(0, name)
        columns.insert(0, level.tolist())
    rows = zip(*columns, strict=True)
    return [dict(zip(names, map(_plain, row), strict=True)) for row in rows]


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, str | int):
        return value
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if pd.isna(value) else str(value)
