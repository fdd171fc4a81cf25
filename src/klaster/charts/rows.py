"""What rows are called, and whether that is worth printing."""

from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd

from klaster.arrays import Flags
from klaster.errors import choose

RowLabels = bool | Iterable[Hashable] | None

MOST_LABELS = 200
_MOST_NUMBERS = 25


def has_names(index: pd.Index) -> bool:
    """Say whether an index holds names or identifiers, and not just the rows' numbers."""
    return not (index.name in (None, "row") and pd.api.types.is_integer_dtype(index.dtype))


def row_names(index: pd.Index, labels: Iterable[object]) -> list[str]:
    """Write some of an index's labels. A bare number becomes "row 12"."""
    prefix = "" if has_names(index) else "row "
    return [f"{prefix}{label}" for label in labels]


def labelled_rows(index: pd.Index, wanted: RowLabels) -> Flags:
    """Flag the rows whose labels are printed: all, none, those named, or all if they are few."""
    if wanted is None:
        wanted = len(index) <= (MOST_LABELS if has_names(index) else _MOST_NUMBERS)
    if isinstance(wanted, bool | np.bool_):
        return np.full(len(index), wanted)
    names = [wanted] if isinstance(wanted, str) else wanted
    known = [name if name in index else choose("row", name, index) for name in names]
    return np.asarray(index.isin(known))
