"""The part of a profile that is a sum over rows: a per-block summary with a stable merge."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from klaster.arrays import Floats, Ints
from klaster.kernels.moments import Moments, moments

MOST_CATEGORIES = 50


@dataclass(frozen=True)
class Layout:
    """How each column of a table is profiled. Dates and free text are `skipped`."""

    measures: list[Hashable]
    categories: list[Hashable]
    skipped: list[Hashable]


@dataclass(frozen=True)
class ProfileSums:
    """A summary of rows by cluster.

    Attributes
    ----------
    sizes
        Each cluster's summed case weights.
    moments
        Clusters x measures.
    counts
        For each categorical column, its categories x clusters.
    """

    sizes: Floats
    moments: Moments
    counts: dict[Hashable, pd.DataFrame]

    def merge(self, other: "ProfileSums") -> "ProfileSums":
        """Summarise the rows of both summaries."""
        counts = {
            name: table.add(other.counts[name], fill_value=0) for name, table in self.counts.items()
        }
        return ProfileSums(self.sizes + other.sizes, self.moments.merge(other.moments), counts)


def lay_out(table: pd.DataFrame) -> Layout:
    """Sort the columns of a table, or of a sample of it, into measures and categories."""
    layout = Layout([], [], [])
    for name, column in table.items():
        if column.dtype.kind in "fiu":
            layout.measures.append(name)
        elif column.dtype.kind not in "mMc" and _holds_categories(column):
            layout.categories.append(name)
        else:
            layout.skipped.append(name)
    return layout


def measure_values(table: pd.DataFrame, layout: Layout) -> Floats:
    """Return the measures as rows x columns, with NaN for a missing or infinite value."""
    numbers = table[layout.measures].to_numpy(np.float64, na_value=np.nan)
    values: Floats = np.array(numbers, order="C")
    values[np.isinf(values)] = np.nan
    return values


def profile_sums(
    table: pd.DataFrame, layout: Layout, codes: Ints, n_clusters: int, weights: Floats
) -> ProfileSums:
    """Summarise a block of rows. `codes` count the clusters from 0, with -1 for none."""
    counts = {}
    for name in layout.categories:
        levels, names = pd.factorize(table[name], sort=True)
        # Row and column 0 collect the missing categories and the rows in no cluster.
        shape = len(names) + 1, n_clusters + 1
        cells = np.bincount((levels + 1) * shape[1] + codes + 1, weights, shape[0] * shape[1])
        counts[name] = pd.DataFrame(cells.reshape(shape)[1:, 1:], pd.Index(names, dtype=object))
    return ProfileSums(
        np.bincount(codes + 1, weights, n_clusters + 1)[1:].astype(np.float64),
        moments(measure_values(table, layout), codes, n_clusters, weights),
        counts,
    )


def _holds_categories(column: pd.Series) -> bool:
    distinct = column.nunique()
    return bool(0 < distinct <= MOST_CATEGORIES and distinct < column.count())
