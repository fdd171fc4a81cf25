"""`tukey`: which levels of a factor differ, allowing for the number of pairs."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from klaster.errors import KlasterError
from klaster.explain.anova.cells import Cells, contrasts, tabulate
from klaster.explain.anova.studentized import range_limit, range_tail
from klaster.explain.anova.table import name_empty_cells, residual

_MOST_LEVELS = 50


def tukey(
    table: Any, response: Hashable, factors: Any, *, interactions: bool = True, weights: Any = None
) -> pd.DataFrame:
    """Compare every two levels of each factor, by Tukey and Kramer's method.

    The parameters are those of `anova`. With several factors, the means are adjusted for the
    others (estimated marginal means); if a cell is empty, by the main effects alone.

    Returns
    -------
    pandas.DataFrame
        By factor, `first` and `second` level: the `difference` of their means (first less
        second), its `se`, its simultaneous 95% interval (`ci_low`, `ci_high`) and adjusted `p`.
    """
    cells = tabulate(table, response, factors, weights)
    return tukey_from(cells, interactions, list(range(len(cells.factors))))


def tukey_from(cells: Cells, interactions: bool, factors: list[int]) -> pd.DataFrame:
    """Return the table of `tukey` for the factors at the given places."""
    fit = cells.fit(cells.terms(interactions and not name_empty_cells(cells)))
    if fit.model.rank < len(fit.params):
        raise KlasterError(
            "Some levels only occur together with levels of another factor, so their effects "
            "cannot be told apart. Compare the levels of one factor at a time."
        )
    error_ss, df = residual(cells, fit.ssr, fit.df_resid)
    starts = np.cumsum([1, *(len(levels) - 1 for levels in cells.levels)])
    tables = []
    for factor in factors:
        name, levels = cells.factors[factor], cells.levels[factor]
        if len(levels) > _MOST_LEVELS:
            raise KlasterError(
                f"The factor '{name}' has {len(levels):,} levels, and at most {_MOST_LEVELS} are "
                "compared in pairs. Merge some levels."
            )
        second, first = np.triu_indices(len(levels), 1)
        pairs = contrasts(len(levels))[first] - contrasts(len(levels))[second]
        own = slice(starts[factor], starts[factor + 1])
        difference = pairs @ fit.params[own]
        se = np.sqrt(error_ss / df * (pairs @ fit.normalized_cov_params[own, own] * pairs).sum(1))
        margin = range_limit(0.05, len(levels), df) * se / np.sqrt(2)
        with np.errstate(divide="ignore", invalid="ignore"):
            ranges = np.sqrt(2) * np.abs(difference) / se
        columns = {
            "factor": [name] * len(pairs),
            "first": levels[first].astype(object),
            "second": levels[second].astype(object),
            "difference": difference,
            "se": se,
            "ci_low": difference - margin,
            "ci_high": difference + margin,
            "p": range_tail(ranges, len(levels), df),
        }
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables).set_index(["factor", "first", "second"])
