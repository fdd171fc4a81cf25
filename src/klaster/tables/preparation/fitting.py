"""Fit a preparation: decisions from a sample, sums from mergeable summaries of all rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial, reduce
from numbers import Integral
from typing import Protocol, TypeVar

import numpy as np

from klaster.arrays import Floats, Ints
from klaster.errors import KlasterError, choose, option
from klaster.kernels.moments import Moments, moments
from klaster.kernels.threads import run_blocks
from klaster.options.choices import SCALES
from klaster.tables.preparation import transforms
from klaster.tables.preparation.column_types import is_constant
from klaster.tables.preparation.coordinates import (
    coded_scatter,
    with_centred_rows,
    with_scores,
    with_whitening,
)
from klaster.tables.preparation.fitted import CATEGORY_METRICS, Preparation, Scaling, transformed
from klaster.tables.preparation.imputation import fit_likely_values
from klaster.tables.preparation.transforms import Distribution
from klaster.tables.preparation.variables import Variable, block_rows

# Enough to tell a skewness or a quantile to about a hundredth of a standard deviation.
SAMPLE_ROWS = 50_000

Summary = TypeVar("Summary")


class ValueSource(Protocol):
    """The rows that are used, as `read_values` gives them, in memory or elsewhere."""

    def sample(self) -> tuple[Floats, Floats]:
        """Return the values and case weights of up to about `SAMPLE_ROWS` typical rows."""

    def summarise(self, summary: Callable[[Floats, Floats], Summary]) -> Summary:
        """Call `summary` on each block's values and case weights, and merge the results."""


@dataclass(frozen=True)
class OrderedRows:
    """Rows in memory, visited in an `order` that their values fix."""

    values: Floats
    weights: Floats
    order: Ints

    def picked(self) -> Ints:
        """Return all rows of a small table, or one at random from each stretch of the order."""
        if len(self.order) <= SAMPLE_ROWS:
            return self.order
        ends = np.linspace(0, len(self.order), SAMPLE_ROWS + 1).astype(np.int64)
        return self.order[np.random.default_rng(0).integers(ends[:-1], ends[1:])]

    def sample(self) -> tuple[Floats, Floats]:
        """Return the values and case weights of the `picked` rows."""
        picked = self.picked()
        return self.values.take(picked, axis=0), self.weights[picked]

    def summarise(self, summary: Callable[[Floats, Floats], Summary]) -> Summary:
        """Call `summary` on each block's values and case weights, and merge the results."""

        def task(start: int, stop: int) -> Summary:
            picked = self.order[start:stop]
            return summary(self.values.take(picked, axis=0), self.weights[picked])

        blocks = run_blocks(task, len(self.order), 4 * block_rows(self.values.shape[1]))
        return merged(blocks)


def merged(summaries: Sequence[Summary]) -> Summary:
    """Combine the summaries of blocks of rows, in their order, by their `merge` method."""
    return reduce(lambda first, second: first.merge(second), summaries)  # type: ignore[attr-defined]


def fit_preparation(
    rows: ValueSource,
    variables: tuple[Variable, ...],
    *,
    scale: str = "auto",
    missing: str = "drop",
    metric: str = "euclidean",
    p: float = 2.0,
    variable_weights: Sequence[float] | None = None,
    bins: int = 5,
    centred: Sequence[Sequence[str]] | None = None,
) -> Preparation:
    """Fit the steps to `rows`, in one to three passes. `prepare` describes the options.

    Unless None, rows are `centred` within each of these sets of variables; with no set, within all.
    """
    scale = choose("scale", scale, SCALES)
    if centred is not None:
        scale = _scale_for_centring(variables, scale, missing, metric)
    if scale == "auto" and metric in ("hamming", "jaccard", "canberra", "braycurtis"):
        scale = "none"  # centring would erase the zeros that these metrics count from
    if metric == "braycurtis":
        _refuse_other_than_counts(variables, scale)
    if not isinstance(bins, Integral) or bins < 2:
        raise KlasterError(f"The number of bins must be a whole number from 2, not {bins}.")
    if metric == "minkowski" and p == np.inf:
        metric, p = "chebyshev", 2.0
    raw = rows.summarise(partial(_moments, ()))
    if empty := [each for each, n in zip(variables, raw.weight[0], strict=True) if not n]:
        raise KlasterError(f"Column '{empty[0].name}' has no value in any row that is used.")
    sample = cache(rows.sample)  # z-scores of signed measures need none
    weights = np.ones(len(variables)) if variable_weights is None else variable_weights

    def sampled(place: int) -> Distribution:
        values, sample_weights = sample()
        column = Distribution(values[:, place].copy(), sample_weights)
        if (is_missing := np.isnan(column.cells)).all():  # so sparse that the sample missed it
            return Distribution(raw.low[:, place], np.ones(1))
        return column.where(~is_missing) if is_missing.any() else column

    steps = []
    for place, variable in enumerate(variables):
        column = partial(sampled, place)
        shape = _transform(variable, column, scale, float(raw.low[0, place]), bins)
        fill = _typical(variable, column()) if missing == "impute" else None
        steps.append(Scaling(variable, fill, shape, weight=float(weights[place])))

    # Centres and spreads are those of the transformed values, before any are filled in.
    shaped = raw
    if any(step.shape for step in steps):
        shaped = rows.summarise(partial(_moments, [replace(step, fill=None) for step in steps]))
    divisor = "range" if metric == "gower" else scale
    summaries = np.vstack([shaped.low, shaped.high, shaped.mean, shaped.variance]).T.tolist()
    for place, step in enumerate(steps):
        if step.variable.kind != "category":
            centre, spread = _centre_and_spread(divisor, summaries[place], partial(sampled, place))
            steps[place] = replace(step, centre=centre, spread=spread)
    shares: tuple[float, ...] = ()
    if missing == "estimate":
        likely, shares = fit_likely_values(*sample(), variables, raw.low[0])
        steps = [replace(step, likely=each) for step, each in zip(steps, likely, strict=True)]
    fitted = Preparation(tuple(steps), scale, missing, metric, float(p), class_shares=shares)
    if centred is not None:
        fitted = with_centred_rows(fitted, centred or [fitted.columns])
    if fitted.has_categories and metric not in CATEGORY_METRICS:
        if missing == "pairwise":
            raise KlasterError(
                "Categories with missing values cannot be compared pairwise as coordinates. "
                f"Use {option('metric', 'gower')}, or {option('missing', 'impute')}."
            )
        fitted = with_scores(fitted, rows.summarise(partial(coded_scatter, fitted)))
    if metric == "mahalanobis":
        fitted = with_whitening(fitted, rows.summarise(partial(coded_scatter, fitted)))
    return fitted


def _scale_for_centring(
    variables: tuple[Variable, ...], scale: str, missing: str, metric: str
) -> str:
    """Refuse what leaves a row no mean to subtract. Ratings to be centred are never logged."""
    obstacles = [f"the categories of '{v.name}'" for v in variables if v.kind == "category"]
    obstacles += ["a single variable"] if len(variables) < 2 else []
    obstacles += [option("scale", scale)] if scale in ("log", "rank", "bins") else []
    obstacles += [option("missing", missing)] if missing == "pairwise" else []
    obstacles += [option("metric", metric)] if metric in (*CATEGORY_METRICS, "braycurtis") else []
    if obstacles:
        raise KlasterError(
            f"{option('centre_rows')} takes each row's mean from its ratings, so it does not go "
            f"with {obstacles[0]}."
        )
    return "z" if scale == "auto" else scale


def _refuse_other_than_counts(variables: tuple[Variable, ...], scale: str) -> None:
    if scale in ("z", "robust", "log"):
        raise KlasterError(
            f"The scale {scale} centres each column, and the braycurtis metric takes no negative "
            f"values. Leave the counts as they are, or even them out by {option('scale', 'range')}."
        )
    if categories := [variable.name for variable in variables if variable.kind == "category"]:
        raise KlasterError(
            f"The braycurtis metric compares counts or amounts, but column '{categories[0]}' "
            f"holds categories. Leave it out, or use {option('metric', 'gower')}."
        )


def _moments(steps: Sequence[Scaling], values: Floats, weights: Floats) -> Moments:
    return moments(transformed(values, steps), weights=weights)


def _transform(
    variable: Variable, sample: Callable[[], Distribution], scale: str, least: float, bins: int
) -> transforms.Transform | None:
    """Fit the logarithm, ranks or bins that the scale gives a variable, if any."""
    if variable.kind == "category":
        return None
    if scale == "rank":
        return transforms.fit_rank(sample())
    if scale == "bins":
        return transforms.fit_bins(sample(), bins)
    if variable.kind != "measure":
        return None
    if scale == "log" and least < 0:
        raise KlasterError(
            f"Column '{variable.name}' has negative values (down to {least:g}), which have no "
            f"logarithm. Use {option('scale', 'auto')}, which logs only the columns that need it, "
            "or rank."
        )
    if scale == "log":
        return transforms.fit_log(sample(), least)
    return transforms.log_if_skewed(sample(), least) if scale == "auto" and least >= 0 else None


def _typical(variable: Variable, sample: Distribution) -> float:
    """Return the commonest category, or the median."""
    if variable.kind == "category":
        values, mass = sample.counted
        return float(values[mass.argmax()])
    median = float(sample.quantiles(np.array([0.5]))[0])
    return float(np.floor(median)) if variable.levels else median


def _centre_and_spread(
    scale: str, summary: list[float], sample: Callable[[], Distribution]
) -> tuple[float, float]:
    low, high, mean, variance = summary
    if scale in ("none", "rank", "bins"):
        return 0.0, 1.0
    if scale == "decimal":
        return 0.0, float(10 ** (np.floor(np.log10(max(-low, high) or 0.1)) + 1))
    if is_constant(low, high):
        return low, 1.0
    deviation = variance**0.5 if variance > 0 else high - low  # squares can underflow
    if scale == "range":
        return low, high - low
    if scale == "robust":  # with over half the rows at one value, the quartiles may coincide
        lower, median, upper = sample().quantiles(np.array([0.25, 0.5, 0.75])).tolist()
        return median, upper - lower or deviation
    return mean, deviation
