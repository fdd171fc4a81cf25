"""Rows that are no cases, but totals or averages of other rows.

Arithmetic finds a row that adds up its neighbours, or all the rest, in any language. Words find
those whose members lie scattered or whose columns are all rates, such as "High income".
"""

import re
import tomllib
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.resources import files

import numpy as np
import pandas as pd

from klaster.arrays import Flags, Floats, Ints
from klaster.tables.preparation.variables import Variable

# Published tables are short. In a longer one, only a spreadsheet's last line is suspect.
_MOST_SEARCHED_ROWS = 30_000  # all countries, over a century
_MOST_NAMES = 4_000  # the counties of the United States
_MOST_SEARCHED_COLUMNS = 40
_MOST_ANCHORS = 8
_FALSE_ALARMS = 1e-4  # the chance that coincidence alone makes a total anywhere in a table
_LEAST_PANEL_NAMES = 10  # fewer are a grouping column
_LEAST_PARTS = 3


@cache
def row_words(section: str) -> dict[str, re.Pattern[str]]:
    """Return the patterns of one section of ``row_words.toml``."""
    words = tomllib.loads(files(__package__).joinpath("row_words.toml").read_text("utf-8"))
    return {key: re.compile(pattern, re.VERBOSE) for key, pattern in words[section].items()}


def find_totals(table: pd.DataFrame, variables: Sequence[Variable], values: Floats) -> pd.Series:
    """Return the names of the rows that are totals, under their positions in the table.

    `values` are those of the `variables`. A row without a name gets an empty one.
    """
    measures = [at for at, each in enumerate(variables) if each.kind == "measure"]
    measures = measures[:_MOST_SEARCHED_COLUMNS]
    is_total, names = np.zeros(len(table), np.bool_), None
    if measures and len(table) <= _MOST_SEARCHED_ROWS:
        values, names = values[:, measures], _row_names(table, variables)
        if names is not None:
            is_total = _named_as_totals(names, values)
        is_searched = names is not None and names.nunique() > len(names) / 2
        has_values = ~np.isnan(values).all(axis=1)
        # Subtotals go first, and then a total is the sum of the rows that are left.
        while len(rest := np.flatnonzero(has_values & ~is_total)) > _LEAST_PARTS:
            found = _sums_of_runs(values[rest], bool(is_total.any())) if is_searched else []
            if not (found := found or _sum_or_mean_of_all(values[rest], is_searched)):
                break
            is_total[rest[found]] = True
    elif (
        measures
        and (values[-1, measures] > np.nansum(np.abs(values[:1000, measures]), axis=0)).any()
    ):
        is_total[_sum_or_mean_of_all(values[:, measures], is_named=False)] = True
    places = np.flatnonzero(is_total)
    return pd.Series("" if names is None else names.take(places).to_numpy(), places, dtype="str")


def _row_names(table: pd.DataFrame, variables: Sequence[Variable]) -> pd.Series | None:
    """Return the texts that say what each row is about. In a panel, they repeat evenly."""
    texts = [table[name] for name in table.select_dtypes(["str", "object", "category"])]
    used = {variable.column for variable in variables}
    texts = [column for column in texts if column.name not in used]
    if table.index.inferred_type == "string":
        texts.append(table.index.to_series())
    candidates = []
    for column in texts:
        if pd.api.types.infer_dtype(column) == "bytes":
            continue
        if not _LEAST_PARTS < len(column.astype("str").unique()) <= _MOST_NAMES:
            continue
        names = column.astype("str").fillna("").str.strip()
        counts = names[names != ""].value_counts()
        is_distinct = len(counts) > 0.8 * counts.sum() > len(table) / 2
        is_panel = len(counts) >= _LEAST_PANEL_NAMES and counts.max() == counts.median()
        if is_distinct or is_panel:
            # Of a code and a name, the name has the more letters.
            letters = np.mean([sum(map(str.isalpha, name)) for name in counts.index[:100]])
            candidates.append(
                (round(len(counts) / len(table), 1), 0 < letters < 60, letters, names)
            )
    return max(candidates, key=lambda each: each[:3])[3] if candidates else None


def _named_as_totals(names: pd.Series, values: Floats) -> Flags:
    codes, distinct = pd.factorize(names)
    # Footnote marks and a final colon are no part of a name.
    texts = [re.sub(r"(\s?\d\)|[*:¹²³⁾])+$", "", " ".join(t.casefold().split())) for t in distinct]
    words = row_words("rows")

    def matching(pattern: re.Pattern[str]) -> Flags:
        return np.array([bool(pattern.fullmatch(text)) for text in texts])

    is_sure, is_group = matching(words["subtotal"]), matching(words["group"])
    wholes = {found["whole"] for text in texts if (found := words["remainder"].fullmatch(text))}
    is_part = is_sure | np.array([text in wholes for text in texts])
    is_whole = matching(words["total"])
    if (is_part | is_group).sum() + is_whole.any() > 1:
        is_part |= is_group
    if is_whole.any() and not is_part.any():
        with_values = codes[~np.isnan(values).all(axis=1)]
        greatest = codes[np.nan_to_num(values, nan=-np.inf).argmax(axis=0)]
        outermost = [*with_values[:1], *with_values[-2:], *greatest]
        is_whole &= np.isin(np.arange(len(texts)), outermost)
    if is_whole.any():
        is_part |= matching(words["continent"])
    for nation, parts in row_words("nations").items():
        if (is_nation := matching(re.compile(nation))).any():
            is_whole |= is_nation & (matching(parts).sum() >= _LEAST_PARTS or is_sure.mean() > 0.5)
    # Where most rows are such groups, they are the cases.
    is_total = is_whole | is_part if 2 * is_part.sum() < len(texts) - 1 else is_whole
    return np.isin(codes, np.flatnonzero(is_total))


def _sums_of_runs(values: Floats, has_totals: bool) -> list[int]:
    """Find the rows that add up the run of rows just below or just above them.

    Unless the table `has_totals` already, the runs must cover half of it. A lone sum may be no
    total, as ten nuggets on a menu are four and six.
    """
    n_rows, units = len(values), _units(values)
    sums = np.vstack([np.zeros(values.shape[1]), np.nan_to_num(values).cumsum(axis=0)])
    found, is_covered = set(), np.zeros(n_rows, np.bool_)
    for rows, starts, stops in _runs(values, sums, units):
        counts, totals = (stops - starts)[:, None], sums[stops] - sums[starts]
        # Some run comes within one of its rows of any number, so that is the scale of a miss.
        chances = _chances(values[rows], totals, np.abs(totals) / counts, counts, units)
        for at in np.flatnonzero(chances.prod(axis=1) * n_rows * _MOST_ANCHORS < _FALSE_ALARMS):
            row, run = rows[at], np.arange(starts[at], stops[at])
            if _is_aggregate(values[row], values[run], chances[at] < 1):
                found.add(int(row))
                is_covered[[row, *run]] = True
                # If the other rows make the same total, the fewer of the two are its subtotals.
                others = np.delete(np.arange(n_rows), [row, *run])
                total = np.nansum(values[others], axis=0)
                again = _chances(values[row], total, np.abs(total), len(others), units)
                if len(others) > len(run) and (again < 1)[chances[at] < 1].all():
                    found.update(run.tolist())
                    is_covered[others] = True
    return sorted(found) if has_totals or is_covered.mean() >= 0.5 else []


def _runs(values: Floats, sums: Floats, units: Floats) -> Iterator[tuple[Ints, Ints, Ints]]:
    """Yield rows, with the runs that come nearest to them in one of the most exact columns."""
    amounts = np.flatnonzero(~(values < 0).any(axis=0))
    for column in amounts[np.argsort(-sums[-1, amounts] / units[amounts])][:_MOST_ANCHORS]:
        rows, running = np.flatnonzero(values[:, column] > 0), sums[:, column]
        between = (running[1:] + running[:-1]) / 2
        stops = np.searchsorted(between, running[rows + 1] + values[rows, column])
        starts = np.searchsorted(between, running[rows] - values[rows, column])
        for first, end in ((rows + 1, stops), (starts, rows)):
            miss = np.abs(running[end] - running[first] - values[rows, column])
            slack = units[column] * np.sqrt((end - first + 1).clip(0)) + 1e-12 * running[-1]
            is_run = (end - first > 1) & (miss <= slack)
            yield rows[is_run], first[is_run], end[is_run]


def _sum_or_mean_of_all(values: Floats, is_named: bool) -> list[int]:
    """Find a row that is the sum of all the others, or a first or last one that is their mean."""
    units, count, sums = _units(values), len(values) - 1, np.nansum(values, axis=0)
    greatest = np.nan_to_num(values).argmax(axis=0).tolist() if is_named else []
    for row in dict.fromkeys([count, 0, *greatest]):
        total = sums - np.nan_to_num(values[row])
        chances = _chances(values[row], total, np.abs(total), count, units)
        is_proven = chances.prod() < 10 * _FALSE_ALARMS  # few rows are tried, so less will do
        if is_proven and _is_aggregate(values[row], np.delete(values, row, axis=0), chances < 1):
            return [row]
        if is_named and row in (0, count) and not np.isnan(values[row]).any():
            # Rows of missing values that someone has filled with the means are still cases.
            mean, sd = np.nanmean(values, axis=0), np.nanstd(values, axis=0)
            chances = _chances(values[row], mean, sd, 0, units)
            is_alone = (values == values[row]).all(axis=1).sum() == 1
            if is_alone and (chances < 1).all() and chances.prod() < _FALSE_ALARMS:
                return [row]
    return []


def _chances(
    found: Floats, wanted: Floats, scale: Floats, count: Ints | int, units: Floats
) -> Floats:
    """Return the chance of so near a miss, or 1 if rounding `count` numbers cannot explain it."""
    miss, units = np.abs(found - wanted), np.maximum(units, 1e-12 * np.abs(wanted))
    chances = np.minimum((2 * miss + units) / np.maximum(scale, units), 1)
    return np.where(miss <= units * np.sqrt(count + 1), chances, 1)  # 3.5 SDs of rounding error


def _is_aggregate(row: Floats, members: Floats, is_sum: Flags) -> bool:
    """Say whether the row's other columns could be weighted means, or sums with a part withheld."""
    if np.count_nonzero(np.nan_to_num(members[:, is_sum]).any(axis=1)) < 2:
        return False  # a copy of one row, beside zeros
    low, high = np.fmin.reduce(members), np.fmax.reduce(members)
    is_near_sum = np.isclose(row, np.nansum(members, axis=0), rtol=0.05, atol=0)
    is_odd = ~is_sum & ~is_near_sum & ((row < low) | (row > high))
    return bool(is_odd.mean() <= 0.25)  # a rank or a code may be among the columns


def _units(values: Floats) -> Floats:
    """Return the unit of each column's last digit, from 1 down to a billionth."""
    first, units = np.nan_to_num(values[:1000]), np.full(values.shape[1], 1e-9)
    for digits in range(8, -1, -1):
        units[np.isclose(first, first.round(digits), rtol=1e-13, atol=0).all(axis=0)] = 0.1**digits
    return units
