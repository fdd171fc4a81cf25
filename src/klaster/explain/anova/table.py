"""`anova`: the sums of squares by term, and the tests that allow for unequal variances."""

import warnings
from collections.abc import Hashable, Sequence
from functools import cache
from itertools import islice

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from klaster.arrays import Data, Floats, Weights
from klaster.errors import KlasterError, choose, option
from klaster.explain.anova.cells import Cells, Term, tabulate
from klaster.kernels.sampling import Means, johansen_f, welch_test
from klaster.kernels.threads import single_threaded_blas
from klaster.wording.explaining import MOST_CELLS_NAMED, empty_cells

_TYPES = {"1": 1, "2": 2, "3": 3, "I": 1, "II": 2, "III": 3}


def anova(
    table: Data,
    response: Hashable,
    factors: Hashable | Sequence[Hashable],
    ss_type: int | str = 3,
    *,
    interactions: bool = True,
    robust: bool = False,
    weights: Weights | None = None,
    frequencies: Weights | None = None,
) -> pd.DataFrame:
    """Split the variance of a response among factors and their interactions.

    Rows that lack the response or a factor are left out. The p-values are not valid for
    clusters that were made from the response.

    Parameters
    ----------
    table
        A DataFrame. Its columns' names are only ever looked up, never read as a formula.
    response
        The numeric column.
    factors
        One column or a list of them. Each distinct value is a level, numbers too.
    ss_type
        Each term is adjusted for: 1, the terms before it; 2, those that do not contain it;
        3, all the others, as in SPSS. Type 3 refuses interactions that have an empty cell.
    interactions
        Whether to fit all interactions, or the main effects alone.
    robust
        Whether to test each term without assuming that the cells have equal spreads, by the
        Welch-James test (Johansen 1980). With unequal `weights`, that is always done.
    weights
        Sampling weights. Their scale does not matter, and they never raise the sample size.
    frequencies
        Counts of identical cases: exactly as repeated rows.

    Returns
    -------
    pandas.DataFrame
        By term, such as ``a`` and ``a:b``, and last ``Residual``: `ss`, `df`, `mean_square`, `f`,
        `p`, the share of the total sum of squares (`eta_squared`), and `partial_eta_squared`.
        A robust `f` is no ratio of mean squares, and each has its own `df_residual`.

    References
    ----------
    Fox (2016), Applied Regression Analysis and Generalized Linear Models, chapter 8.

    Examples
    --------
    >>> import klaster as kl
    >>> birds = kl.read_table("examples/penguins.csv").dropna()
    >>> kl.anova(birds, "body_mass_g", ["species", "sex"])["df"].to_dict()
    {'species': 2, 'sex': 1, 'species:sex': 2, 'Residual': 327}
    """
    cells = tabulate(table, response, factors, weights, frequencies)
    terms = anova_from(cells, ss_type, interactions, robust)
    if interactions and (empty := name_empty_cells(cells)):
        warnings.warn(f"{empty} The interactions have fewer degrees of freedom.", stacklevel=2)
    return terms


def welch_anova(
    table: Data,
    response: Hashable,
    factors: Hashable | Sequence[Hashable],
    *,
    weights: Weights | None = None,
    frequencies: Weights | None = None,
) -> pd.DataFrame:
    """Test each factor by itself, without assuming that its levels have equal variances.

    The parameters are those of `anova`. To adjust each factor for the others, use `anova` with
    ``robust=True``.

    Returns
    -------
    pandas.DataFrame
        By factor: `f`, `df`, `df_residual` and `p`; NaN if a level has one row or no spread.

    References
    ----------
    Welch (1951), On the comparison of several mean values, Biometrika 38.

    Examples
    --------
    >>> import klaster as kl
    >>> birds = kl.read_table("examples/penguins.csv").dropna()
    >>> kl.welch_anova(birds, "body_mass_g", "species")["f"].round(1).tolist()
    [316.5]
    """
    cells = tabulate(table, response, factors, weights, frequencies)
    rows = np.full((len(cells.factors), 4), np.nan)
    for factor in range(len(rows)):
        means = cells.by_level(factor).means()
        if (has_spread := means.variance > 0).all():
            f, df, df_residual = welch_test(means, has_spread)
            rows[factor] = np.concatenate([f, df, df_residual, fdtrc(df, df_residual, f)])
    index = pd.Index(cells.factors, name="factor")
    return pd.DataFrame(rows, index, ["f", "df", "df_residual", "p"])


def anova_from(
    cells: Cells, ss_type: int | str, interactions: bool, robust: bool = False
) -> pd.DataFrame:
    """Return the table of `anova` from the cells."""
    kind = _TYPES[choose("type of sums of squares", ss_type, _TYPES)]
    terms = cells.terms(interactions)
    if kind == 3 and interactions and (empty := name_empty_cells(cells)):
        raise KlasterError(
            f"{empty} Type III sums of squares are then undefined. Use type II "
            f"({option('ss_type', 2)}), or leave out the interactions "
            f"({option('interactions', False)})."
        )

    @cache
    def misfit(*model: Term) -> Floats:
        """Return the sum of squares and degrees of freedom that a model leaves among the cells."""
        if cells.is_saturated(list(model)):
            return np.zeros(2)
        fit = cells.fit(list(model))
        return np.array([fit.ssr, fit.df_resid], np.float64)

    rows, adjustments = [], []
    for place, term in enumerate(terms):
        others = [other for other in terms if other != term]
        not_containing = [other for other in others if not set(term) < set(other)]
        before = {1: terms[:place], 2: not_containing, 3: others}[kind]
        adjustments.append(before)
        rows.append(misfit(*before) - misfit(*(t for t in terms if t == term or t in before)))
    error_ss, error_df = residual(cells, *misfit(*terms))
    ss, df = np.array([*rows, (error_ss, error_df)]).T
    total = float(cells.sums.weighted.squares.sum() + misfit()[0])
    ss = np.where((ss > 1e-24 * total) & (df > 0), ss, 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        terms_only = np.append(np.ones(len(terms)), np.nan)  # the residual has no test
        f = ss / df / (ss[-1] / error_df) * terms_only
        columns = {
            "ss": ss,
            "df": df.astype(np.int64),
            "mean_square": ss / df,
            "f": f,
            "p": fdtrc(df, error_df, f),
            "eta_squared": ss / total,
            "partial_eta_squared": ss / (ss + ss[-1]) * terms_only,
        }
    if robust or cells.is_weighted:
        means = cell_means(cells, terms, ss[-1] / error_df, error_df)
        tests = [
            term_test(cells, means, term, before, int(freedom))
            for term, before, freedom in zip(terms, adjustments, df[:-1], strict=True)
        ]
        own_f, own_df = np.array([*tests, (np.nan, np.nan)]).T
        if ss[-1]:  # a perfect fit leaves no spread to allow for
            columns |= {"f": own_f, "p": fdtrc(df, own_df, own_f)}
        columns["df_residual"] = own_df
    names = [":".join(str(cells.factors[factor]) for factor in term) for term in terms]
    return pd.DataFrame(columns, pd.Index([*names, "Residual"], name="term"))


def residual(cells: Cells, ss: float, df: float) -> tuple[float, float]:
    """Add what lies within the cells to a model's lack of fit."""
    df += float(cells.sums.cases.sum()) - len(cells.codes)
    if df <= 0:
        raise KlasterError(
            "Each cell has one row, which leaves nothing to measure the error by. Use fewer "
            f"factors or levels, or leave out the interactions ({option('interactions', False)})."
        )
    return ss + float(cells.sums.weighted.squares.sum()), df


def name_empty_cells(cells: Cells) -> str:
    """Return a sentence that names the first few empty cells, or nothing if there are none."""
    return empty_cells(list(islice(cells.empty(), MOST_CELLS_NAMED + 1)))


def cell_means(cells: Cells, terms: list[Term], mean_square: float, df: float) -> Means:
    """Estimate the variance of each cell's mean, from the residuals of the model of `terms`.

    Without weights this is HC2. The residual `mean_square` serves a cell that has no residuals.
    """
    sums = cells.sums
    if cells.is_saturated(terms):
        means = sums.means()
    else:
        weight, mean = sums.weighted.weight, sums.weighted.mean
        with single_threaded_blas():
            basis, root = _basis(cells, terms), np.sqrt(weight)
            fitted = mean[0] + basis @ (basis.T @ (root * (mean - mean[0]))) / root
            spread = basis.T @ (basis * sums.squared.weight / weight)
            noise = (basis @ spread * basis).sum(axis=1, keepdims=True) / weight
        means = sums.means_around(fitted, (basis**2).sum(axis=1, keepdims=True), noise)
    means = sums.with_pooled_spread(means, mean_square, df)
    return Means(means.mean[:, 0], means.variance[:, 0], means.df[:, 0])


def term_test(
    cells: Cells, means: Means, term: Term, adjusted_for: list[Term], df: int
) -> tuple[float, float]:
    """Return the Welch-James F of a term with `df` degrees of freedom, and its residual df.

    The hypothesis is that of the term's sum of squares: only the error term differs.
    """
    if not (df and means.variance.all()):
        return np.nan, np.nan
    root = np.sqrt(cells.sums.weighted.weight)
    errors = np.sqrt(means.variance)
    with single_threaded_blas():
        others, own = _basis(cells, adjusted_for), root * cells.design([term])
        own -= others @ (others.T @ own)
        contrasts = root * np.linalg.svd(own, full_matrices=False)[0][:, :df]
        # In units of each mean's standard error, the Wald statistic is a squared projection.
        tested = np.linalg.qr(contrasts * errors[:, None])[0]
        wald = ((tested.T @ ((means.mean - means.mean[0]) / errors)) ** 2).sum()
    doubt = ((tested**2).sum(axis=1) ** 2 / means.df).sum()
    f, _, df_residual = johansen_f(wald, np.array(float(df)), doubt)
    return float(f), float(df_residual)


def _basis(cells: Cells, terms: list[Term]) -> Floats:
    """Return orthonormal columns that span the weighted model of `terms`."""
    from scipy.linalg import orth

    return np.asarray(orth(np.sqrt(cells.sums.weighted.weight) * cells.design([(), *terms])))
