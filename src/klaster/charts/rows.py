"""What rows are called, and whether that is worth printing."""

from collections.abc import Iterable

import pandas as pd

MOST_LABELS = 200
_MOST_NUMBERS = 25


def has_names(index: pd.Index) -> bool:
    """Say whether an index holds names or identifiers, and not just the rows' numbers."""
    return not (index.name in (None, "row") and pd.api.types.is_integer_dtype(index.dtype))


def row_names(index: pd.Index, labels: Iterable[object]) -> list[str]:
    """Write some of an index's labels. A bare number becomes "row 12"."""
    prefix = "" if has_names(index) else "row "
    return [f"{prefix}{label}" for label in labels]


def is_worth_labelling(index: pd.Index) -> bool:
    """Say whether the rows are few enough to print the label of each."""
    return len(index) <= (MOST_LABELS if has_names(index) else _MOST_NUMBERS)
