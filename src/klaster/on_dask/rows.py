"""The used rows on the workers, as the preparation and the analysis ask for them."""

import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from klaster.arrays import Floats, Ints
from klaster.kernels.order import value_order
from klaster.metrics.space import prepared_space
from klaster.on_dask.cache import CachedPartition, RowCache, save_array
from klaster.on_dask.workers import Result
from klaster.rows.blocks import Block, Sample, Summary, sampled_share
from klaster.tables.preparation import fitting
from klaster.tables.preparation.fitted import Preparation
from klaster.tables.preparation.fitting import merged
from klaster.tables.preparation.prepared import shown_columns
from klaster.tables.preparation.roles import Roles


@dataclass(frozen=True, eq=False)
class BlockReader:
    """What a worker needs to turn its cached files into blocks of the whole table.

    Attributes
    ----------
    starts
        The number of used rows before each partition, and last that of all.
    n_cases
        The sum of their frequencies.
    weight_unit
        What the case weights are divided by.
    preparation
        None until it has been fitted.
    """

    roles: Roles
    starts: Ints
    n_cases: int
    weight_unit: float
    preparation: Preparation | None = None

    def map(
        self, task: Callable[["CachedBlock"], Result], partition: CachedPartition
    ) -> list[Result]:
        """Call `task` on each block of a partition."""
        first = int(self.starts[partition.number])
        return [
            task(CachedBlock(self, folder, first + rows.start, rows.stop - rows.start))
            for folder, rows in partition.blocks.items()
        ]

    def summarise(
        self, summary: Callable[["CachedBlock"], Summary], partition: CachedPartition
    ) -> Summary:
        """Call `summary` on each block of a partition, and merge the results."""
        return merged(self.map(summary, partition))


@dataclass(frozen=True, eq=False)
class CachedBlock:
    """A block on a worker's disk, from the `first` used row. Only what is asked for is read."""

    reader: BlockReader
    folder: Path
    first: int
    n_rows: int

    def load(self, content: str) -> Floats:
        """Map an array into memory. It is writable, as kernels want, but never written."""
        return np.asarray(np.load(self.folder / f"{content}.npy", mmap_mode="c"))

    def names(self) -> pd.Index:
        """Return the rows' names."""
        return pickle.loads((self.folder / "names").read_bytes())

    def weights(self) -> Floats:
        """Return the case weights."""
        return self.load("weights") / self.reader.weight_unit

    def frequencies(self) -> Floats:
        """Return the number of cases that each row stands for."""
        if self.reader.roles.frequencies is None:
            return np.ones(self.n_rows)
        return self.load("frequencies")

    def points(self) -> Floats:
        """Return the prepared rows, which are cached when they are first needed."""
        assert self.reader.preparation
        if not (path := self.folder / "points.npy").exists():
            save_array(path, self.reader.preparation.apply(self.load("values")))
        return self.load("points")

    def block(self) -> Block:
        """Return the rows as an analysis takes them."""
        assert self.reader.preparation
        positions = np.arange(self.first, self.first + self.n_rows)
        axes, names = pd.Index(self.reader.preparation.axes), self.names()
        return Block(
            positions, names, self.points(), axes, self.weights(), self.frequencies(), self._table
        )

    def draws(self, seed: int) -> Floats:
        """Return a random number for each row. It depends on the row's place, not its partition."""
        bits = np.random.PCG64([seed, 3]).advance(self.first)
        return np.random.Generator(bits).random(self.n_rows)

    def _table(self) -> pd.DataFrame:
        return _table(self.reader.roles, self.load("values"), self.load("describing"))


@dataclass(frozen=True, eq=False)
class CachedRows:
    """All the blocks of a table, as the client sees them."""

    cache: RowCache
    reader: BlockReader

    @property
    def n_rows(self) -> int:
        """The number of used rows."""
        return int(self.reader.starts[-1])

    def summarise(self, summary: Callable[[CachedBlock], Summary], stage: str) -> Summary:
        """Call `summary` on each block, in one task for a partition, and merge the results."""
        task = partial(self.reader.summarise, summary)
        merge = self.cache.table.workers.merge
        found: Summary = self.cache.run(task, self._with_rows(), stage, merge)
        return found

    def map(
        self, task: Callable[[CachedBlock], Result], stage: str, numbers: Sequence[int] = ()
    ) -> list[Result]:
        """Call `task` on each block, or those of some partitions, and return the small results."""
        on_blocks, gather = partial(self.reader.map, task), self.cache.table.workers.gather
        found: list[list[Result]] = self.cache.run(
            on_blocks, numbers or self._with_rows(), stage, gather
        )
        return [result for results in found for result in results]

    def _with_rows(self) -> list[int]:
        return [int(number) for number in np.flatnonzero(np.diff(self.reader.starts))]


@dataclass(frozen=True, eq=False)
class DaskValues:
    """The `ValueSource` that a preparation is fitted to."""

    cached: CachedRows

    def sample(self) -> tuple[Floats, Floats]:
        """Return the values and case weights of rows drawn evenly from all partitions."""
        task = partial(_drawn_values, fitting.SAMPLE_ROWS / self.cached.n_rows)
        drawn = self.cached.map(task, "Preparing the columns")
        values, weights = map(np.concatenate, zip(*drawn, strict=True))
        order = value_order(values, weights)  # as in memory
        return values[order], weights[order]

    def summarise(self, summary: Callable[[Floats, Floats], Summary]) -> Summary:
        """Call `summary` on each block's values and case weights, and merge the results."""
        return self.cached.summarise(partial(_on_values, summary), "Preparing the columns")


@dataclass(frozen=True, eq=False)
class DaskRows:
    """The `Rows` of an analysis."""

    cached: CachedRows

    def summarise(self, summary: Callable[[Block], Summary]) -> Summary:
        """Call `summary` on each block, and merge the results in the blocks' order."""
        return self.cached.summarise(partial(_on_block, summary), "Describing the clusters")

    def sample(self, least_chance: Callable[[Block], Floats] | None, seed: int) -> Sample:
        """Draw the `sampled_share` of typical rows, and others at the chances given for them."""
        reader = self.cached.reader
        assert reader.preparation
        chance = sampled_share(self.cached.n_rows, len(reader.preparation.axes))
        drawn = self.cached.map(partial(_drawn, chance, least_chance, seed), "Drawing a sample")
        names, arrays = zip(*drawn, strict=True)
        joined = map(np.concatenate, zip(*arrays, strict=True))
        positions, values, describing, weights, counts, chances, draws = joined
        completed = reader.preparation.completed(values)
        rows, points = _joined(names), reader.preparation.apply(completed)
        return Sample(
            positions,
            rows,
            points,
            pd.Index(reader.preparation.axes),
            weights,
            counts,
            partial(_table, reader.roles, values, describing),
            prepared_space(reader.preparation, points, rows),
            completed,
            1 / chances,
            draws < chance,
        )

    def names(self, positions: Ints) -> pd.Index:
        """Return the names of a few rows."""
        wanted, places = np.unique(positions, return_inverse=True)
        numbers = np.unique(np.searchsorted(self.cached.reader.starts, wanted, "right") - 1)
        found = self.cached.map(partial(_names, wanted), "Naming rows", numbers.tolist())
        return _joined(found)[places]


def _on_values(summary: Callable[[Floats, Floats], Summary], block: CachedBlock) -> Summary:
    return summary(block.load("values"), block.weights())


def _on_block(summary: Callable[[Block], Summary], block: CachedBlock) -> Summary:
    return summary(block.block())


def _drawn_values(chance: float, block: CachedBlock) -> tuple[Floats, Floats]:
    is_taken = block.draws(0) < chance
    return block.load("values")[is_taken], block.weights()[is_taken]


def _drawn(
    chance: float, least_chance: Callable[[Block], Floats] | None, seed: int, block: CachedBlock
) -> tuple[pd.Index, list[Floats | Ints]]:
    """Return the names of a block's sampled rows, and their arrays in the order `sample` takes."""
    draws = block.draws(seed)
    chances = np.full(len(draws), chance)
    if least_chance:
        chances = np.clip(least_chance(block.block()), chance, 1)
    taken = np.flatnonzero(draws < chances)
    cases = block.weights(), block.frequencies()
    arrays = block.load("values"), block.load("describing"), *cases, chances, draws
    return block.names()[taken], [block.first + taken, *(array[taken] for array in arrays)]


def _names(positions: Ints, block: CachedBlock) -> pd.Index:
    places = positions - block.first
    return block.names()[places[(places >= 0) & (places < block.n_rows)]]


def _joined(names: Sequence[pd.Index]) -> pd.Index:
    return names[0].append(list(names[1:]))


def _table(roles: Roles, values: Floats, describing: Floats) -> pd.DataFrame:
    variables, columns = (*roles.variables, *roles.describing), (*values.T, *describing.T)
    return shown_columns(roles, dict(zip(variables, columns, strict=True)))
