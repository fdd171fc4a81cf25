"""The clustered rows as the rest of an analysis sees them: in blocks, or as a sample.

Whatever `Rows` stands for, in memory or spread over machines, the same code describes it.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, TypeVar

import numpy as np
import pandas as pd

from klaster.arrays import Flags, Floats, Ints
from klaster.metrics.space import Space
from klaster.tables.weights import CaseWeights

SAMPLE_ROWS = 20_000
# Every k is described on the sample, so that of a wide table has fewer rows. The fewest are still
# more than any test takes, and place a cluster's median to about a twentieth of its SD.
_SAMPLE_CELLS, _FEWEST_SAMPLED = 2_000_000, 5_000

Summary = TypeVar("Summary")


def sampled_share(n_rows: int, n_axes: int) -> float:
    """Return a typical row's chance to be in the sample: 1 up to `SAMPLE_ROWS` rows."""
    if n_rows <= SAMPLE_ROWS:
        return 1.0
    return min(max(_SAMPLE_CELLS // n_axes, _FEWEST_SAMPLED), SAMPLE_ROWS) / n_rows


@dataclass(frozen=True, eq=False, repr=False)
class Block:
    """Some of the rows that are used.

    Attributes
    ----------
    positions, rows
        Their places among the used rows, in rising order, and their names.
    points, axes
        Their Euclidean coordinates and those columns' names: the prepared values, or the
        principal coordinates under another metric.
    weights, frequencies
        As in `CaseWeights`; ones if there are none.
    read_table
        Makes `table` when it is first needed.
    """

    positions: Ints
    rows: pd.Index
    points: Floats
    axes: pd.Index
    weights: Floats
    frequencies: Floats
    read_table: Callable[[], pd.DataFrame]

    @cached_property
    def table(self) -> pd.DataFrame:
        """The variables and the describing columns, in their original units."""
        return self.read_table().set_axis(self.rows)

    @property
    def cases(self) -> CaseWeights:
        """The weights and frequencies together."""
        return CaseWeights(self.weights, self.frequencies)

    @property
    def frame(self) -> pd.DataFrame:
        """The points with their row and column names."""
        return pd.DataFrame(self.points, self.rows, self.axes, copy=False)


@dataclass(frozen=True, eq=False, repr=False)
class Sample(Block):
    """All the rows of a small table; of a large one, a seeded sample with more of tiny clusters.

    Attributes
    ----------
    space
        The rows under the true metric.
    values
        The variables as the preparation reads and completes them; None for a matrix of distances.
    stands_for
        How many of all the rows each one stands for.
    is_typical
        The rows of the plain random sample, without those added for tiny clusters.
    """

    space: Space
    values: Floats | None
    stands_for: Floats
    is_typical: Flags

    @property
    def is_euclidean(self) -> bool:
        """Whether the `points` are the rows' own coordinates, and not principal coordinates."""
        return self.space.coordinates is not None

    @property
    def is_partial(self) -> bool:
        """Whether the table has more rows than these."""
        return bool((self.stands_for > 1).any())

    @property
    def typical_weights(self) -> Floats:
        """The case weights of the typical rows, and 0 for the others."""
        return np.where(self.is_typical, self.weights, 0.0)

    @property
    def typical_cases(self) -> CaseWeights:
        """The weights and frequencies of the typical rows, and 0 for the others."""
        return CaseWeights(self.typical_weights, np.where(self.is_typical, self.frequencies, 0.0))


class Rows(Protocol):
    """The rows that are used."""

    def summarise(self, summary: Callable[[Block], Summary]) -> Summary:
        """Call `summary` on each block, and merge the results in the blocks' order."""

    def sample(self, least_chance: Callable[[Block], Floats] | None, seed: int) -> Sample:
        """Draw the `sampled_share` of typical rows, and others at the chances given for them."""

    def names(self, positions: Ints) -> pd.Index:
        """Return the names of a few rows."""


@dataclass(frozen=True)
class Summaries:
    """Several summaries of the same rows, so that one pass makes them all. Some may be None."""

    parts: tuple[Any, ...]

    @classmethod
    def of(cls, parts: Iterable[Any]) -> "Summaries":
        """Gather summaries that each have a `merge`, or are arrays to add up."""
        return cls(tuple(parts))

    def merge(self, other: "Summaries") -> "Summaries":
        """Summarise the rows of both."""
        return Summaries.of(map(_merged, self.parts, other.parts))


def _merged(first: Any, second: Any) -> Any:
    if isinstance(first, np.ndarray):
        return first + second
    return None if first is None else first.merge(second)
