"""``klaster anova``: from a file to the report of an analysis of variance."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from klaster.errors import KlasterError, choose
from klaster.explain.anova.cells import Cells, tabulate
from klaster.explain.anova.comparisons import tukey_from
from klaster.explain.anova.table import anova_from
from klaster.explain.profiles.descriptives import mean_intervals
from klaster.jobs.options import AnovaOptions, Output
from klaster.jobs.outcome import Outcome, with_report
from klaster.jobs.rows import Input, file_name
from klaster.narrative.anova import AnovaFindings, anova_document
from klaster.narrative.blocks import SIGNIFICANT
from klaster.options.repeating import command_line
from klaster.rows.reading import all_but, read_and_announce
from klaster.tables.names import WEIGHT_COLUMN, matching_columns
from klaster.tables.preparation.column_types import earlier_results
from klaster.tables.preparation.roles import read_answers
from klaster.tables.preparation.totals import find_totals
from klaster.tables.preparation.variables import Variable, read_values
from klaster.tables.reading.formats.labelled import with_value_labels
from klaster.tables.reading.options import ReadOptions
from klaster.tables.weights import case_weights

_MOST_COMPARED_LEVELS = 12  # 66 pairs, as many as a chart can label
_UNEQUAL_SDS = 2.0  # the rule of thumb: F stands up to a smaller ratio
_STATISTICS = ("n", "mean", "ci_low", "ci_high", "sd")


def run(file: Input, options: AnovaOptions, output: Output) -> Outcome:
    """Analyse the variance of the response, as `klaster.anova` does."""
    response, factors, ss_type = options.response, list(options.factors), options.ss_type
    interactions, weights, frequencies = options.interactions, options.weights, options.frequencies
    named = all_but([response, *factors, weights, frequencies])
    source = read_and_announce(file, options.part(ReadOptions), named)
    factors = matching_columns(factors, source.table.columns)
    table = with_value_labels(source, factors).numbered
    if weights is None and table.attrs.get(WEIGHT_COLUMN) not in (response, *factors, frequencies):
        weights = table.attrs.get(WEIGHT_COLUMN)
    table, answers, found_codes = _with_answers_read(table, factors, options)
    totals = pd.Series(dtype="str") if options.keep_totals else _totals(table, response)
    table = table.drop(table.index[totals.index])
    given = [
        None if name is None else table[choose("column", name, table.columns)].fillna(0)
        for name in (weights, frequencies)
    ]
    cells = tabulate(table, response, factors, *given)
    terms = anova_from(cells, ss_type, interactions)
    robust = terms if cells.is_weighted else anova_from(cells, ss_type, interactions, robust=True)
    compared = [at for at, each in enumerate(cells.levels) if len(each) <= _MOST_COMPARED_LEVELS]
    pairs: pd.DataFrame | KlasterError | None
    try:
        pairs = tukey_from(cells, interactions, compared) if compared else None
    except KlasterError as refusal:
        pairs = refusal
    earlier = earlier_results(list(table.columns))
    found = AnovaFindings(
        cells,
        {"1": "I", "2": "II", "3": "III"}[ss_type],
        interactions,
        terms,
        robust,
        _level_means(cells),
        _cell_means(cells),
        _unequal_sds(cells),
        pairs,
        uncompared=[name for at, name in enumerate(cells.factors) if at not in compared],
        cluster_factors=[str(name) for name in cells.factors if name in earlier],
        rows_read=len(table),
        weights=weights,
        frequencies=frequencies,
        has_whole_weights=case_weights(given[0], given[1], len(table)).has_whole_weights,
        answers=answers,
        found_codes=found_codes,
        totals=totals.tolist(),
    )
    command = command_line("anova", file_name(file), options)
    headlines = {"response": cells.response, "factors": cells.factors, "rows_used": cells.n_rows}
    headlines |= {"settings": options.recorded(), "command": command}
    return with_report(terms, anova_document(found, source, command), headlines, output, {})


def _with_answers_read(
    table: pd.DataFrame, factors: list[str], options: AnovaOptions
) -> tuple[pd.DataFrame, tuple[Variable, ...], dict[str, tuple[str, ...]]]:
    """Score a response in words and blank its missing codes; put a factor's ratings in order.

    A factor's numbers are all levels, since the user has named it as categories.
    """
    response = choose("column", options.response, table.columns)
    variables, codes = read_answers(table, [response, *factors], options.ordered, options.measures)
    variables = tuple(v for v in variables if v.name == response or v.levels or v.answers)
    table = table.copy(deep=False)
    for variable in variables:
        values = variable.read(table[variable.name])
        if variable.name == response:
            table[response] = values
        elif variable.answers:
            words = {answer.score: answer.text for answer in variable.answers}
            table[variable.name] = pd.Categorical(pd.Series(values).map(words), words.values())
        else:
            table[variable.name] = variable.show(values)
    return table, variables, codes


def _totals(table: pd.DataFrame, response: str) -> pd.Series:
    """Find the rows whose response is a total of others."""
    variables = (Variable(choose("column", response, table.columns)),)
    if table[variables[0].name].dtype.kind not in "fiu":
        return pd.Series(dtype="str")
    return find_totals(table, variables, read_values(table, variables))


def _cell_means(cells: Cells) -> pd.DataFrame:
    levels = [
        each.astype(str)[codes] for each, codes in zip(cells.levels, cells.codes.T, strict=True)
    ]
    index = pd.MultiIndex.from_arrays(levels, names=[str(name) for name in cells.factors])
    statistics = mean_intervals(cells.sums)
    return pd.DataFrame({key: statistics[key][:, 0] for key in _STATISTICS}, index)


def _level_means(cells: Cells) -> pd.DataFrame:
    tables = {}
    for factor, (name, levels) in enumerate(zip(cells.factors, cells.levels, strict=True)):
        statistics = mean_intervals(cells.by_level(factor))
        columns = {key: statistics[key][:, 0] for key in _STATISTICS}
        tables[name] = pd.DataFrame(columns, levels.astype(str))
    return pd.concat(tables, names=["factor", "level"])


def _unequal_sds(cells: Cells) -> tuple[Hashable, float] | None:
    """Return the factor whose levels differ most in SD, and that ratio, if large and no fluke.

    The SDs are those within the cells: another factor's effect is no part of them.
    """
    sums, ratios = cells.sums, {}
    df = sums.cases[:, 0] - 1
    squares = np.nan_to_num(sums.variance[:, 0]) * df
    for name, codes in zip(cells.factors, cells.codes.T, strict=True):
        level_df, level_squares = np.bincount(codes, df), np.bincount(codes, squares)
        level_df = level_df[level_squares > 0]
        if len(variances := level_squares[level_squares > 0] / level_df) > 1:
            widest, narrowest = variances.argmax(), variances.argmin()
            ratio = variances[widest] / variances[narrowest]
            n_ordered_pairs = len(variances) * (len(variances) - 1)
            if fdtrc(level_df[widest], level_df[narrowest], ratio) * n_ordered_pairs < SIGNIFICANT:
                ratios[name] = float(np.sqrt(ratio))
    name, ratio = max(ratios.items(), key=lambda item: item[1], default=(None, 1.0))
    return (name, ratio) if ratio > _UNEQUAL_SDS and not cells.is_weighted else None
