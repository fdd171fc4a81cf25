"""The rows on which quantiles and rules are found: all of them, or a sample of each cluster."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from klaster.arrays import Floats, Ints

SAMPLE_ROWS = 20_000
_LEAST_OF_A_CLUSTER = 1_000


@dataclass(frozen=True)
class Sample:
    """Rows that are each in a cluster, with weights that make them stand for all the rows."""

    table: pd.DataFrame
    codes: Ints
    weights: Floats
    is_partial: bool


def draw_sample(table: pd.DataFrame, codes: Ints, weights: Floats, seed: int) -> Sample:
    """Take every clustered row, or about `SAMPLE_ROWS` of them with small clusters kept whole."""
    rows = np.flatnonzero((codes >= 0) & (weights > 0))
    is_partial = len(rows) > SAMPLE_ROWS
    chances = np.ones(codes.max() + 1)
    if is_partial:
        sizes = np.maximum(np.bincount(codes[rows], minlength=len(chances)), 1)
        chances = np.clip(_LEAST_OF_A_CLUSTER / sizes, SAMPLE_ROWS / len(rows), 1)
        rows = rows[np.random.default_rng(seed).random(len(rows)) < chances[codes[rows]]]
    return Sample(table.iloc[rows], codes[rows], weights[rows] / chances[codes[rows]], is_partial)


def quantiles(values: Floats, weights: Floats, shares: list[float]) -> Floats:
    """Return shares x columns, interpolated as NumPy does, with weights as repeated rows."""
    found = np.full((len(shares), values.shape[1]), np.nan)
    for column, numbers in enumerate(values.T):
        order = np.argsort(numbers)[: np.count_nonzero(numbers == numbers)]
        if len(order):
            reached = np.cumsum(weights[order])
            # A cluster of rows that each weigh less than 1 would otherwise have no width.
            reached *= max(1.0, len(order) / reached[-1])
            places = (reached[-1] - 1) * np.array(shares)
            ranks = np.searchsorted(reached, [np.floor(places), np.ceil(places)], side="right")
            below, above = numbers[order[np.minimum(ranks, len(order) - 1)]]
            found[:, column] = below + (places % 1) * (above - below)
    return found
