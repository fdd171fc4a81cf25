"""The used rows of a table, or of a matrix of distances, that is held in memory."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from klaster.arrays import Floats, Ints
from klaster.errors import KlasterError, choose
from klaster.explain.axes import axis_names
from klaster.explain.maps.classical import principal_coordinates
from klaster.kernels.threads import run_blocks
from klaster.metrics.space import Space
from klaster.rows.blocks import SAMPLE_ROWS, Block, Sample, Summary, sampled_share
from klaster.rows.intake import Intake
from klaster.tables.preparation.prepared import Prepared, typed_columns
from klaster.tables.reading.source import Source
from klaster.tables.weights import CaseWeights

_BLOCK_CELLS = 1 << 19
_LANDMARKS = 600

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class RowsInMemory:
    """The `Rows` of a table in memory.

    Attributes
    ----------
    source, intake
        The table as it was read, and what was done to it.
    places
        The used rows' positions in that table.
    space, cases
        The used rows under the metric, and their weights and frequencies.
    order
        The used rows in an order that does not depend on the table's.
    prepared
        None for a matrix of distances.
    """

    source: Source
    intake: Intake
    places: Ints
    space: Space
    cases: CaseWeights
    order: Ints
    prepared: Prepared | None

    @property
    def weights(self) -> Floats:
        """What each used row counts for in an estimate."""
        return self.cases.weights

    @cached_property
    def points(self) -> Floats:
        """The rows' Euclidean coordinates; under another metric, their principal coordinates."""
        if self.space.coordinates is not None:
            return self.space.coordinates
        ordered, weights = self.space.take(self.order), self.weights[self.order]
        found = principal_coordinates(ordered, weights=weights, most_landmarks=_LANDMARKS)
        return found.values[np.argsort(self.order)]

    @cached_property
    def axes(self) -> pd.Index:
        """The names of the coordinates."""
        if self.prepared and self.space.coordinates is not None:
            return pd.Index(self.prepared.preparation.axes)
        return axis_names("dimension", self.points.shape[1])

    def map(self, task: Callable[[Block], Result], stage: str | None = None) -> list[Result]:
        """Call `task` on each block of rows, on all threads."""
        points, axes = self.points, self.axes

        def on_block(start: int, stop: int) -> Result:
            rows, positions = slice(start, stop), np.arange(start, stop)
            names, table = self.space.rows[rows], self._table_reader(positions)
            weights, frequencies = self.weights[rows], self.cases.frequencies[rows]
            return task(Block(positions, names, points[rows], axes, weights, frequencies, table))

        return run_blocks(on_block, len(points), max(_BLOCK_CELLS // len(axes), 4096), stage)

    def summarise(self, summary: Callable[[Block], Summary]) -> Summary:
        """Call `summary` on each block, and merge the results in the blocks' order."""
        parts: list[Any] = self.map(summary, "Describing the clusters")
        merged: Summary = reduce(lambda first, second: first.merge(second), parts)
        return merged

    def sample(self, least_chance: Callable[[Block], Floats] | None, seed: int) -> Sample:
        """Draw the `sampled_share` of typical rows, and others at the chances given for them."""
        n_rows = len(self.order)
        chances = np.full(n_rows, sampled_share(n_rows, len(self.axes)))
        draws = np.empty(n_rows)
        draws[self.order] = (np.random.default_rng([seed, 3]).permutation(n_rows) + 0.5) / n_rows
        is_typical = draws < chances
        if least_chance:
            chances = np.clip(np.concatenate(self.map(least_chance)), chances, 1)
        taken, prepared = np.flatnonzero(draws < chances), self.prepared
        is_whole = len(taken) == n_rows
        rows = slice(None) if is_whole else taken  # which copies nothing
        return Sample(
            taken,
            self.space.rows[taken],
            self.points[rows],
            self.axes,
            self.weights[taken],
            self.cases.frequencies[taken],
            self._table_reader(taken),
            self.space if is_whole else self.space.take(taken),
            prepared.preparation.completed(prepared.values[rows]) if prepared else None,
            1 / chances[taken],
            is_typical[taken],
        )

    def names(self, positions: Ints) -> pd.Index:
        """Return the names of a few rows."""
        return self.space.rows[positions]

    def without_names(self) -> "RowsInMemory":
        """Return the rows under their lines in the file, or else their positions from 0."""
        source = self.source
        numbers = source.numbered.index if self.intake.file else pd.RangeIndex(len(source.table))
        space = replace(self.space, rows=numbers[self.places])
        return replace(self, space=space, intake=self.intake.without_names())

    def position_of(self, row: object) -> int:
        """Return the place of the first row with this name."""
        names = self.space.rows.astype(str)
        if str(row) not in names and len(names) > SAMPLE_ROWS:  # too many to suggest the nearest
            raise KlasterError(f"No clustered row is named '{row}'.")
        name = str(row) if str(row) in names else choose("clustered row", row, names.unique())
        return int(np.argmax(names == name))

    def _table_reader(self, positions: Ints) -> Callable[[], pd.DataFrame]:
        if len(positions) == len(self.places):  # the sample and each pass can then share one
            return partial(getattr, self, "_whole_table")
        return partial(_described, self.prepared, self.places[positions])

    @cached_property
    def _whole_table(self) -> pd.DataFrame:
        return _described(self.prepared, self.places)


def _described(prepared: Prepared | None, places: Ints) -> pd.DataFrame:
    if prepared is None:
        return pd.DataFrame(index=pd.RangeIndex(len(places)))
    return typed_columns(prepared.table.iloc[places], prepared.roles)
