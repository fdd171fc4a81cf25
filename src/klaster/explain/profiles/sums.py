"""The part of a profile that is a sum over rows: a per-block summary with a stable merge."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from klaster.arrays import Floats, Ints
from klaster.explain.profiles.columns import Columns
from klaster.kernels.moments import Moments, moments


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


def profile_sums(columns: Columns, codes: Ints, n_clusters: int, weights: Floats) -> ProfileSums:
    """Summarise a block of rows. `codes` count the clusters from 0, with -1 for none."""
    counts = {}
    for name, (places, levels) in columns.categories.items():
        # Row and column 0 collect the missing categories and the rows in no cluster.
        shape = len(levels) + 1, n_clusters + 1
        cells = np.bincount((places + 1) * shape[1] + codes + 1, weights, shape[0] * shape[1])
        counts[name] = pd.DataFrame(cells.reshape(shape)[1:, 1:], pd.Index(levels, dtype=object))
    return ProfileSums(
        np.bincount(codes + 1, weights, n_clusters + 1)[1:].astype(np.float64),
        moments(columns.values, codes, n_clusters, weights),
        counts,
    )
