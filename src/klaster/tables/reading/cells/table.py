"""From a plan to a typed table, less the row numbers and sums that only its values give away."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from klaster.arrays import Floats
from klaster.errors import KlasterError, listing
from klaster.kernels.threads import run_tasks
from klaster.tables.reading.cells.columns import Values, read_column
from klaster.tables.reading.cells.grid import Grid
from klaster.tables.reading.cells.plan import Plan, plan_table
from klaster.tables.reading.cells.rules import named_columns
from klaster.tables.reading.options import DECIMAL_MARKS, ReadOptions, Spare
from klaster.tables.reading.source import Decision, Rule, Source

_INDEX_NAME = re.compile(r"|Unnamed: 0(\.\d+)?|\.\.\.1")
_LONG_READ = 100_000


def source_of_grid(
    grid: Grid, options: ReadOptions, known: Mapping[str, Rule], is_spare: Spare | None = None
) -> Source:
    """Find the table in a grid and type its columns, by the `known` rules where there are any."""
    plan = plan_table(grid, options, known)

    def read(name: str) -> Values:
        try:
            return read_column(plan.columns[name], plan.rules[name], options)
        except KlasterError:
            if not (is_spare and is_spare(name)):
                raise
        plan.rules[name] = Rule("verbatim")
        told = Decision(f"Column '{name}' is not all plain numbers, and not needed: kept as text")
        return read_column(plan.columns[name], plan.rules[name], options)[0], [told]

    return source_of_plan(plan, read, options)


def source_of_plan(plan: Plan, read: Callable[[str], Values], options: ReadOptions) -> Source:
    """Make the table of what `read` gives for each column's name."""

    def attempt(name: str) -> Values | KlasterError:
        try:
            return read(name)
        except KlasterError as error:
            return error  # so that the first column's is raised, whichever thread ends first

    stage = "Reading the table" if len(plan.row_numbers) > _LONG_READ else None
    table, told = {}, []
    for name, result in zip(plan.columns, run_tasks(attempt, plan.columns, stage), strict=True):
        if isinstance(result, KlasterError):
            raise result
        table[name] = result[0]
        told += result[1]
    marks = _tell_marks(table, plan.rules, plan.form.decimal)
    if _INDEX_NAME.fullmatch(plan.header[0]):
        told += _settle_index(table, plan.rules, options)
    source = Source(
        pd.DataFrame(table, copy=False),
        plan.cells,
        plan.header,
        plan.row_numbers,
        plan.form,
        (*plan.decisions, *marks, *told),
        plan.rules,
    )
    return source if options.last_row else _without_sums(source)


def _tell_marks(
    table: dict[str, pd.Series], rules: dict[str, Rule], decimal: str
) -> list[Decision]:
    marks = {
        name: rules[name].decimal for name, values in table.items() if values.dtype.kind == "f"
    }
    word = next(word for word, mark in DECIMAL_MARKS.items() if mark == decimal)
    told = [Decision(f"Decimal mark: {word}", "--decimal", routine="," not in marks.values())]
    if others := [name for name, mark in marks.items() if mark not in (None, decimal)]:
        told.append(Decision(f"The other decimal mark is used in {listing(others)}", "--text"))
    return told


def _settle_index(
    table: dict[str, pd.Series], rules: dict[str, Rule], options: ReadOptions
) -> list[Decision]:
    """Set aside the row numbers that R and pandas write; in a matrix, keep them as labels."""
    name, values = next(iter(table.items()))
    if values.dtype.kind != "i" or not values.is_unique or len(table) == 1:
        return []
    if name in named_columns(options, list(table))[1]:
        return []
    rules[name] = Rule("verbatim")
    if len(table) == len(values) + 1 and list(table)[1:] == values.astype("str").tolist():
        table[name] = values.astype("str")
        return []
    del table[name]
    return [Decision(f"The unnamed first column, '{name}', numbers the rows: set aside", "--text")]


def _without_sums(source: Source) -> Source:
    """Drop a last row that has no such label as "Total", but is the sum of the rows above."""
    numeric = [column.to_numpy() for _, column in source.table.items() if column.dtype.kind in "if"]
    numeric = [values for values in numeric if np.isfinite(values[-1]) and values[-1]]
    if not numeric or len(source.table) < 2:
        return source
    is_sum = np.array([_ends_in_its_sum(values) for values in numeric])
    has_gaps = source.table.iloc[-1].isna().sum() > source.table.iloc[-2].isna().sum()
    sums = {values[-1] for values, fits in zip(numeric, is_sum, strict=True) if fits}
    if len(sums) < (1 if has_gaps else 2) or is_sum.mean() < 0.5:
        return source
    told = Decision(f"Skipped {source.place(-1)}, the sums of the rows above", "--last-row")
    return replace(source.take(slice(-1)), decisions=(*source.decisions, told))


def _ends_in_its_sum(values: Floats) -> bool:
    above = values[:-1]
    total = above.sum()
    total = np.nansum(above) if np.isnan(total) else total
    return bool(abs(total - values[-1]) <= 1e-6 * abs(total) and (np.abs(above) > 0).sum() > 3)
