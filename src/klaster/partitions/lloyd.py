"""Lloyd's iteration, for rows that live anywhere: in memory, or in partitions on many machines."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pandas as pd

from klaster import progress
from klaster.arrays import Floats
from klaster.errors import KlasterError
from klaster.kernels.partitions.rows import Remotest
from klaster.kernels.partitions.sums import ClusterSums


class RowSource(Protocol):
    """What the iteration asks of the rows, each by its nearest centre.

    `kernels.partitions.rows.Rows` answers for an array. For a table in parts, ask each part's
    `Rows` and merge the answers (`within` adds up).
    """

    def sums(self, centres: Floats) -> ClusterSums:
        """Sum the rows by cluster."""

    def within(self, centres: Floats) -> Floats:
        """Return each cluster's sum of squares."""

    def remotest(self, centres: Floats) -> Remotest:
        """Return the distinct rows farthest from their centres."""


@dataclass(frozen=True)
class Run:
    """Where one start ended. The fields are those of `kmeans.KMeansResult`, as plain arrays."""

    centres: Floats
    sizes: Floats
    within: Floats
    converged: bool
    shifts: Floats
    path: Floats

    @property
    def history(self) -> pd.DataFrame:
        """By iteration: the `shift` of the centre that moved most, and the `within_ss` after it."""
        steps = pd.RangeIndex(1, len(self.shifts) + 1, name="iteration")
        return pd.DataFrame({"shift": self.shifts, "within_ss": self.path}, index=steps)


def lloyd(
    rows: RowSource, start: Floats, max_iter: int = 300, tol: float = 0.0, stage: str = "k-means"
) -> Run:
    """Move each centre to the mean of its nearest rows, until none moves by more than `tol`.

    A centre that is left without rows goes to the row farthest from its own centre. With
    ``max_iter=0`` the centres stay as given, even those without rows. `stage` names the work
    in progress reports.
    """
    centres, sums = start, rows.sums(start)
    shifts: list[float] = []
    between: list[float] = []
    while max_iter:
        sizes, means = sums.sizes, sums.means
        is_empty = sizes <= 0
        is_over = len(shifts) >= max_iter or (bool(shifts) and shifts[-1] <= tol)
        if is_over and not (is_empty.any() and len(shifts) < max_iter + len(start)):
            break
        between.append(_between(sizes, means))
        if is_empty.any():
            remote = rows.remotest(centres).values
            require_distinct(len(remote), len(start))
            means[is_empty] = remote[: is_empty.sum()]
        shifts.append(float(np.sqrt(np.square(means - centres).sum(axis=1).max())))
        centres = means
        if shifts[-1] > 0:
            with progress.listening(None):
                sums = rows.sums(centres)
        progress.report(stage, min(len(shifts) / max_iter, 1))
    progress.report(stage, 1)
    sizes, means, within = sums.sizes, sums.means, rows.within(centres)
    # The total sum of squares is constant, so the history needs no pass over the rows.
    about_means = within.sum() - sizes @ np.square(means - centres).sum(axis=1)
    path = about_means + (_between(sizes, means) - np.array(between))
    converged = not shifts or shifts[-1] <= tol
    return Run(centres, sizes, within, converged, np.array(shifts), np.maximum(path, 0))


def require_distinct(n_distinct: int, k: int) -> None:
    """Refuse to make more clusters than there are distinct rows."""
    if n_distinct < k:
        rows = "is 1 distinct row" if n_distinct == 1 else f"are {n_distinct} distinct rows"
        raise KlasterError(f"There {rows}, too few for {k} clusters. Ask for at most {n_distinct}.")


def _between(sizes: Floats, means: Floats) -> float:
    return float(sizes @ np.square(means - sizes @ means / sizes.sum()).sum(axis=1))
