"""A table's columns as plain arrays, made once for all the partitions that are profiled."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from klaster.arrays import Floats, Ints

_MOST_CATEGORIES = 50


@dataclass(frozen=True)
class Layout:
    """How each column of a table is profiled. Dates and free text are `skipped`."""

    measures: list[Hashable]
    categories: list[Hashable]
    skipped: list[Hashable]


@dataclass(frozen=True)
class Columns:
    """Some rows of a table.

    Attributes
    ----------
    layout
        The columns' names, by kind.
    values
        Rows x measures, with NaN for a missing or infinite value.
    categories
        For each categorical column, the rows' places (-1 if missing) among its sorted levels,
        and those levels.
    """

    layout: Layout
    values: Floats
    categories: dict[Hashable, tuple[Ints, pd.Index]]

    @classmethod
    def of(cls, table: pd.DataFrame, layout: Layout) -> "Columns":
        """Convert the columns that `layout` profiles."""
        numbers = table[layout.measures].to_numpy(np.float64, na_value=np.nan)
        values = np.array(numbers, order="C")
        values[np.isinf(values)] = np.nan
        categories = {name: pd.factorize(table[name], sort=True) for name in layout.categories}
        return cls(layout, values, categories)

    @cached_property
    def ordered(self) -> dict[Hashable, "Ordered"]:
        """Each measure, and then each categorical column's places, sorted."""
        numbers = dict(zip(self.layout.measures, self.values.T, strict=True))
        for name, (places, _) in self.categories.items():
            numbers[name] = np.where(places < 0, np.nan, places)
        return {name: Ordered.of(column) for name, column in numbers.items()}


@dataclass(frozen=True)
class Ordered:
    """One column's `values`, and the rows that have one, in rising `order`."""

    values: Floats
    order: Ints

    @classmethod
    def of(cls, values: Floats) -> "Ordered":
        """Sort a column."""
        values = np.ascontiguousarray(values)
        return cls(values, np.argsort(values)[: np.count_nonzero(values == values)])

    def clustered(self, codes: Ints) -> Ints:
        """Return the order without the rows that are in no cluster."""
        return self.order if codes.min() >= 0 else self.order[codes[self.order] >= 0]


def lay_out(table: pd.DataFrame) -> Layout:
    """Sort the columns of a table, or of a sample of it, into measures and categories."""
    layout = Layout([], [], [])
    for name, column in table.items():
        if column.dtype.kind in "fiu":
            layout.measures.append(name)
        elif column.dtype.kind not in "mMc" and _holds_categories(column):
            layout.categories.append(name)
        else:
            layout.skipped.append(name)
    return layout


def _holds_categories(column: pd.Series) -> bool:
    distinct = column.nunique()
    return bool(0 < distinct <= _MOST_CATEGORIES and distinct < column.count())
