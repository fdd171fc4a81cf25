"""The first pass: the partitions' lengths and columns, and the rows that decide the roles."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from klaster.errors import KlasterError, listing, option
from klaster.on_dask.pieces.dialects import corrections
from klaster.on_dask.table import DaskTable, Part
from klaster.on_dask.writing import arrow_types
from klaster.rows.reading import announce
from klaster.tables.names import matching_columns
from klaster.tables.preparation.column_types import LEAST_RUNNING_ROWS, type_of
from klaster.tables.preparation.missing_codes import CODES
from klaster.tables.preparation.roles import MOST_LEVELS
from klaster.tables.preparation.variables import read_numbers, spell
from klaster.tables.reading.source import ColumnRule, Decision

# The sample comes back to the client, so it is kept to some tens of megabytes.
_SAMPLE_ROWS = 100_000
_SAMPLE_CELLS = 2_000_000
_MOST_DECISIONS = 50
_ROW_BITS = 40  # a row's key is its partition's number, followed by these bits for its place


@dataclass(frozen=True)
class Scan:
    """What a first pass found in some partitions.

    Attributes
    ----------
    lengths
        Each one's number of rows.
    origin, types
        The name of the first that has rows, and the Arrow type that holds each column in all.
    sample, extremes
        Some rows of each, and rows that show what a sample may miss: every category, and each
        column's extremes. Their index is unique in the table.
    running
        The columns that are running numbers in each; None while none is long enough to tell.
    decisions
        What reading decided, and where first.
    worded
        The unused columns that a stray word made text in some piece.
    coded
        The numeric columns that the user declared to be categories.
    rules
        How each one's columns were read, if it is text.
    """

    lengths: list[int]
    origin: str
    types: dict[str, pa.DataType]
    sample: pd.DataFrame
    extremes: pd.DataFrame
    running: set[str] | None
    decisions: dict[Decision, str]
    worded: set[str]
    coded: Collection[str]
    rules: list[Mapping[str, ColumnRule]]

    @property
    def rows(self) -> pd.DataFrame:
        """The rows from which the columns' roles and categories are told."""
        rows = pd.concat([self.sample, self.extremes])
        return rows[~rows.index.duplicated()].sort_index().reset_index(drop=True)

    @property
    def told(self) -> tuple[Decision, ...]:
        """The first of reading's decisions, for the report. One about lines names its file."""
        told = [
            replace(each, file=name) if not each.routine and each.row_noun == "line" else each
            for each, name in self.decisions.items()
        ]
        if len(told) > _MOST_DECISIONS:
            told[_MOST_DECISIONS:] = [Decision("more", len(told) - _MOST_DECISIONS)]
        return tuple(told)

    def merge(self, other: "Scan") -> "Scan":
        """Summarise the partitions of both, or refuse them if their columns differ."""
        lengths, rules = self.lengths + other.lengths, self.rules + other.rules
        if not (any(self.lengths) and any(other.lengths)):
            return replace(self if any(self.lengths) else other, lengths=lengths, rules=rules)
        self._refuse_other_columns(other)
        known = [each for each in (self.running, other.running) if each is not None]
        return Scan(
            lengths,
            self.origin,
            {name: self._common_type(name, other) for name in self.types},
            pd.concat([self.sample, other.sample]),
            _extremes(pd.concat([self.extremes, other.extremes]), self.coded),
            set.intersection(*known) if known else None,
            self.decisions | other.decisions | self.decisions,  # in order, each by its first piece
            self.worded | other.worded,
            self.coded,
            rules,
        )

    def _refuse_other_columns(self, other: "Scan") -> None:
        for one, another in ((self, other), (other, self)):
            if extra := [f"'{name}'" for name in one.types if name not in another.types]:
                raise KlasterError(
                    f"The columns differ: {one.origin} has {listing(extra)}, which "
                    f"{another.origin} lacks. Give every file the same columns, or pick the files "
                    "that belong together with a glob."
                )

    def _common_type(self, name: str, other: "Scan") -> pa.DataType:
        types = self.types[name], other.types[name]
        if name in self.worded | other.worded:
            return pa.large_string()
        try:
            schemas = [pa.schema({name: each}) for each in types]
            return pa.unify_schemas(schemas, promote_options="permissive").field(0).type
        except pa.ArrowException as error:
            raise KlasterError(
                f"The columns differ: '{name}' holds {types[0]} from {self.origin} on, but "
                f"{types[1]} from {other.origin} on. Store it as one type; in CSV files, name it "
                f"in {option('text')} or {option('numbers')}."
            ) from error


def scan_table(
    table: DaskTable, coded: Collection[object] = (), seed: int = 0
) -> tuple[DaskTable, Scan]:
    """Read the table once. Return it too, typed so that all its pieces agree."""
    task = partial(_scan, len(table.partitions), list(map(str, coded)), seed)
    found = table.summarise(task, "Reading the table")
    if not any(found.lengths):
        raise KlasterError("The table is empty: none of its partitions has a row.")
    if by_file := corrections(table.partitions, found.rules):
        for file, rules in by_file.items():
            table = table.typed_by(rules, file)
        found = table.summarise(task, "Reading the table")
    announce(found.told)
    if found.worded:
        table = table.typed_by(dict.fromkeys(found.worded, ColumnRule("verbatim")))
        found = replace(table.summarise(task, "Reading the table"), decisions=found.decisions)
    return table, found


def _scan(n_parts: int, coded: list[str], seed: int, part: Part) -> Scan:
    n_rows, first = len(part.source.table), part.number << _ROW_BITS
    table = part.source.table.set_axis(pd.RangeIndex(first, first + n_rows))
    share = 1 + min(_SAMPLE_ROWS, _SAMPLE_CELLS // max(table.shape[1], 1)) // n_parts
    rng = np.random.default_rng([seed, part.number])
    coded = matching_columns(coded, table.columns)
    running = None
    if n_rows >= LEAST_RUNNING_ROWS:  # a sample of very many rows is too thin to show one
        numbers = table.select_dtypes("number").items()
        running = {name for name, column in numbers if type_of(column) == "running_number"}
    return Scan(
        [n_rows],
        part.name,
        arrow_types(part.source),
        table.take(rng.choice(n_rows, min(share, n_rows), replace=False)),
        _extremes(table, coded),
        running,
        dict.fromkeys(part.source.decisions, part.name),
        part.worded,
        coded,
        [part.source.rules],
    )


def _extremes(table: pd.DataFrame, coded: Collection[str]) -> pd.DataFrame:
    """Keep a row of each category, and each number column's least, greatest and one between."""
    is_taken = np.zeros(len(table), np.bool_)
    for name, column in table.items() if len(table) else ():
        if column.dtype.kind == "M":
            is_taken[column.notna().argmax()] = True
        elif column.dtype.kind in "fium" and name not in coded:
            values = read_numbers(column)
            low, high = np.fmin.reduce(values), np.fmax.reduce(values)
            is_between = (values > low) & (values < high)
            shown = [values == low, values == high, is_between]
            if low in CODES or high in CODES:  # other missing codes may hide behind that one
                shown += [values == code for code in CODES.intersection(np.unique(values).tolist())]
            for is_shown in shown:
                is_taken[is_shown.argmax()] = True
        else:
            cells = column.map(spell, na_action="ignore") if column.dtype == object else column
            # Even with a missing and a blank cell among them, these show if there are too many.
            is_taken[np.flatnonzero(~cells.duplicated())[: MOST_LEVELS + 3]] = True
    return table.take(np.flatnonzero(is_taken))
