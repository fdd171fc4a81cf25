"""The rows among which gaps are sought, freed of the gaps that rounding makes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from klaster.arrays import Floats, Ints
from klaster.evidence.gaps.discreteness import dithered, is_discrete, shuffled, step
from klaster.evidence.original import Original, coordinates, principal_axes
from klaster.explain.axes import LinearMap
from klaster.trees.space import Space

GAP_ROWS = 20_000
_SHUFFLED_ROWS = 4_000
_AXES_ROWS = 2_000
_MOST_AXES = 50


@dataclass(frozen=True)
class Cloud:
    """A sample of the rows, dithered, on their leading principal axes.

    Attributes
    ----------
    rows
        The rows' positions in the table, in random order.
    values, weights
        Their coordinates, and their weights with a mean of 1.
    without_discrete
        The same rows with only the discrete columns shuffled. Empty if there are none.
    shuffled
        Rows with every column shuffled. Empty if none is discrete.
    """

    rows: Ints
    values: Floats
    weights: Floats
    without_discrete: Floats
    shuffled: Floats


def make_cloud(
    space: Space, weights: Floats, rows: Ints, original: Original | None, seed: int
) -> Cloud:
    """Dither the original columns of `rows` by their steps, and only then transform them."""
    counts, rng = weights[rows] / weights[rows].mean(), np.random.default_rng([seed, 1])
    if original is None:
        source = Original(pd.DataFrame(coordinates(space.take(rows), counts)), np.asarray)
    else:
        source = original.take(rows)
    table, is_category = source.table, source.is_category
    measures = np.flatnonzero(~is_category)
    numbers = table.iloc[:, measures].to_numpy(np.float64, na_value=np.nan)
    discrete = is_category.copy()
    discrete[measures] = [is_discrete(column) for column in numbers.T]
    steps = np.array([step(column) for column in numbers.T])
    versions = [table]
    if discrete.any():
        every, n_copies = np.ones_like(discrete), max(_SHUFFLED_ROWS, len(rows))
        marks = (np.arange(n_copies) + 0.5) * len(rows) / n_copies
        repeated = table.iloc[np.searchsorted(np.cumsum(counts), marks)]  # in step with the weights
        versions += [shuffled(table, discrete, rng), shuffled(repeated, every, rng)]
    stacked = pd.concat(versions, ignore_index=True)
    rounded = measures[steps > 0]
    if len(rounded):
        exact = stacked.iloc[:, rounded].to_numpy(np.float64, na_value=np.nan)
        stacked.isetitem(list(rounded), dithered(exact, steps[steps > 0], rng))
    values = source.points(stacked, np.append(counts, np.zeros(len(stacked) - len(rows))))
    if original is not None and not is_category.any():  # a scale such as bins makes new steps
        values = dithered(values, np.array([step(each) for each in values[: len(rows)].T]), rng)
    fitted = slice(min(len(rows), _AXES_ROWS if values.shape[1] > _MOST_AXES else GAP_ROWS))
    centre, _, directions = principal_axes(values[fitted], counts[fitted])
    scores = LinearMap(centre, directions[:, :_MOST_AXES]).apply(values)
    own, without_discrete, mixed = np.split(scores, [len(rows), 2 * len(rows)])
    return Cloud(rows, own, counts, without_discrete, mixed)
