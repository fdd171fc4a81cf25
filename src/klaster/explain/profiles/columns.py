"""A table's columns as plain arrays, and the sample of rows for quantiles and rules."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from klaster.arrays import Floats, Ints
from klaster.errors import KlasterError
from klaster.kernels.quantiles import values_at_shares

_MOST_CATEGORIES = 50  # text with more values is names or free text
_SAMPLE_ROWS = 20_000
_BLOCK_COLUMNS = 512
_LEAST_OF_A_CLUSTER = 50, 1_000  # the fewer, the more clusters there are


@dataclass(frozen=True)
class ColumnKinds:
    """How each column of a table is profiled. Dates and free text are `skipped`.

    `top_points` has, for each measure that is a rating, the highest point of its scale.
    """

    measures: list[Hashable]
    categories: list[Hashable]
    skipped: list[Hashable]
    top_points: dict[Hashable, float] = field(default_factory=dict)


@dataclass(frozen=True)
class ColumnArrays:
    """Some rows of a table as plain arrays, made once for all the partitions that are profiled.

    Attributes
    ----------
    kinds
        The columns' names, by kind.
    values
        Rows x measures, with NaN for a missing or infinite value.
    categories
        For each categorical column, the rows' places (-1 if missing) among its sorted levels,
        and those levels.
    """

    kinds: ColumnKinds
    values: Floats
    categories: dict[Hashable, tuple[Ints, pd.Index]]

    @classmethod
    def of(cls, table: pd.DataFrame, kinds: ColumnKinds) -> "ColumnArrays":
        """Convert the columns that `kinds` profiles."""
        numbers = table[kinds.measures].to_numpy(np.float64, na_value=np.nan)
        values = np.array(numbers, order="C")
        values[np.isinf(values)] = np.nan
        categories = {name: pd.factorize(table[name], sort=True) for name in kinds.categories}
        return cls(kinds, values, categories)

    @cached_property
    def sorted_measures(self) -> tuple[Floats, Ints]:
        """Measures x rows: the values, and the rows in their rising order, missing ones last."""
        columns = np.ascontiguousarray(self.values.T)
        return columns, np.argsort(columns, axis=1)

    @cached_property
    def ordered(self) -> dict[Hashable, "SortedColumn"]:
        """Each measure, and then each categorical column's places, sorted."""
        parts = dict(zip(self.kinds.measures, zip(*self.sorted_measures, strict=True), strict=True))
        for name, (places, _) in self.categories.items():
            values = np.where(places < 0, np.nan, places)
            parts[name] = values, np.argsort(values)
        return {
            name: SortedColumn(values, order[: np.count_nonzero(values == values)])
            for name, (values, order) in parts.items()
        }


@dataclass(frozen=True)
class SortedColumn:
    """One column's `values`, and the rows that have one, in rising `order`."""

    values: Floats
    order: Ints

    def clustered(self, codes: Ints) -> Ints:
        """Return the order without the rows that are in no cluster."""
        return self.order if codes.min() >= 0 else self.order[codes[self.order] >= 0]


def column_kinds(table: pd.DataFrame) -> ColumnKinds:
    """Sort the columns of a table, or of a sample of it, into measures and categories."""
    kinds = ColumnKinds([], [], [])
    for place, (name, dtype) in enumerate(table.dtypes.items()):
        if dtype.kind in "fiu":
            kinds.measures.append(name)
            continue
        column = table.iloc[:, place]
        most_levels = min(_MOST_CATEGORIES, column.count() - 1)  # some value must repeat
        if dtype.kind not in "mMc" and 0 < column.nunique() <= most_levels:
            kinds.categories.append(name)
        else:
            kinds.skipped.append(name)
    return kinds


@dataclass(frozen=True)
class ProfileSample:
    """Rows, their clusters (-1 for none), and weights that make them stand for all the rows."""

    columns: ColumnArrays
    codes: Ints
    weights: Floats
    is_partial: bool


def draw_sample(table: pd.DataFrame, codes: Ints, weights: Floats, seed: int) -> ProfileSample:
    """Take every row, or about 20,000 of them with small clusters kept whole."""
    rows = np.flatnonzero(weights > 0)
    if not (codes[rows] >= 0).any():
        raise KlasterError("Every row that is in a cluster has a weight of 0.")
    is_partial = len(rows) > _SAMPLE_ROWS
    chances = np.ones(codes.max() + 2)  # the last is for the rows in no cluster
    if is_partial:
        sizes = np.maximum(np.bincount(codes[rows] % len(chances), minlength=len(chances)), 1)
        least = np.clip(2 * _SAMPLE_ROWS / (len(sizes) - 1), *_LEAST_OF_A_CLUSTER)
        chances = np.clip(least / sizes, _SAMPLE_ROWS / len(rows), 1)
        rows = rows[np.random.default_rng(seed).random(len(rows)) < chances[codes[rows]]]
    drawn = table.iloc[rows]
    columns = ColumnArrays.of(drawn, column_kinds(drawn))
    return ProfileSample(columns, codes[rows], weights[rows] / chances[codes[rows]], is_partial)


def quantiles(
    sample: ProfileSample, measures: Ints | slice, cases: Floats, shares: Floats
) -> Floats:
    """Return shares x clusters x `measures`, interpolated as NumPy does among their `cases`."""
    columns, orders = sample.columns.sorted_measures
    columns, orders = columns[measures], orders[measures]
    found = np.empty((*cases.T.shape, len(shares)))
    for start in range(0, len(columns), _BLOCK_COLUMNS):
        block = slice(start, start + _BLOCK_COLUMNS)
        width = np.maximum(cases.T[block], 1)[..., None]
        places = (width - 1) * shares
        # The nudge outweighs the rounding of the weights' sums.
        wanted = (np.concatenate([np.floor(places), np.ceil(places)], axis=2) + 1e-6) / width
        values = values_at_shares(
            columns[block], orders[block], sample.codes, sample.weights, wanted
        )
        below, above = np.split(values, 2, axis=2)
        found[block] = below + (places - np.floor(places)) * (above - below)
    return found.T
