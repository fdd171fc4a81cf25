"""Wild values: those that the preparation drew in, and those that would hide other unusual rows.

The rescaling is that of `klaster.outliers`, fitted on the sample so that each block can take it.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from klaster.arrays import Floats, Ints
from klaster.explain.outliers.extremes import Fences, widenings, with_short_sides_lengthened
from klaster.explain.outliers.scores import Baseline
from klaster.explain.outliers.search import robust_baseline
from klaster.kernels.moments import Moments
from klaster.kernels.partitions.sample import resampled_rows
from klaster.rows.blocks import SAMPLE_ROWS, Block, Rows, Sample
from klaster.tables.preparation.fitted import Preparation, Scaling


@dataclass(frozen=True, eq=False)
class Rescaling:
    """Undoes what wild values and long sides did to the columns' scales.

    Attributes
    ----------
    factors
        By column, how much it is widened.
    typical
        Typical rows, so widened, which show where each column's short side ends.
    """

    factors: Floats
    typical: Floats

    @classmethod
    def if_needed(cls, sample: Sample, sums: Moments, seed: int) -> "Rescaling | None":
        """Fit it, unless no value is wild. `sums` have the least and greatest of all the rows."""
        if not sample.is_euclidean:  # a principal coordinate has no scale of its own to restore
            return None
        whole, typical = sums.pooled(), _typical_rows(sample.points, sample, seed)
        ends = np.vstack([whole.low, whole.high, sample.points.min(0), sample.points.max(0)])
        fences = Fences.of(typical)
        has_wild = fences.is_wild(ends).any()
        if not has_wild and np.array_equal(with_short_sides_lengthened(ends, typical), ends):
            return None
        factors = widenings(ends, typical, fences)
        return cls(factors, typical * factors)

    def apply(self, points: Floats) -> Floats:
        """Return the points as they are scored."""
        return with_short_sides_lengthened(points * self.factors, self.typical)

    def baseline(
        self, sample: Sample, codes: Ints, weights: Floats, n_rows: Ints, seed: int
    ) -> Baseline:
        """Measure the sample's clusters without their wild rows. `n_rows` count all the table's."""
        points = self.apply(sample.points)
        drawn = _typical_rows(np.column_stack([points, codes]), sample, seed)
        drawn_points, drawn_codes = drawn[:, :-1], drawn[:, -1].astype(np.int64)
        return robust_baseline(points, codes, weights, n_rows, drawn_points, drawn_codes)


def _typical_rows(values: Floats, sample: Sample, seed: int) -> Floats:
    """Draw from the sample's `values` by case weight, so that each row then counts once."""
    cases = sample.typical_cases
    return resampled_rows(values, cases.weights, min(int(cases.n_cases), SAMPLE_ROWS), seed)


@dataclass(frozen=True, eq=False)
class _Cells:
    found: pd.DataFrame

    def merge(self, other: "_Cells") -> "_Cells":
        return _Cells(pd.concat([self.found, other.found]))


@dataclass(frozen=True, eq=False)
class Limits:
    """The measures whose wild cells were clustered as the nearest ordinary value, by axis.

    Profiles take such a cell as it was clustered, or it would flatten every cluster's traits.
    The list of unusual rows takes it as it is.
    """

    steps: dict[int, Scaling]

    @classmethod
    def of(cls, preparation: Preparation | None) -> "Limits":
        """Find them in a preparation. One with limits has an axis for each variable."""
        steps = enumerate(preparation.scalings if preparation else ())
        return cls({axis: step for axis, step in steps if step.has_limits})

    def cells(self, rows: Rows) -> pd.DataFrame:
        """List the wild cells by row, wildest first: the `column`, the `value` and its `limit`."""
        if not self.steps:
            return pd.DataFrame(columns=["column", "value", "limit"])
        found = rows.summarise(self._cells).found
        return found.iloc[np.argsort(-(found["value"] - found["limit"]).abs().to_numpy())]

    def clipped_table(self, block: Block) -> pd.DataFrame:
        """Return the block's table with its wild cells drawn in."""
        table = block.table.copy(deep=False)
        for step in self.steps.values():
            table[step.variable.name] = table[step.variable.name].clip(step.least, step.greatest)
        return table

    def unclipped_points(self, block: Block) -> Floats:
        """Return the block's points with its wild cells as far out as they are."""
        points = block.points.copy() if self.steps else block.points
        for axis, step in self.steps.items():
            values = block.table[[step.variable.name]].to_numpy()
            given = Preparation((step,)).without_limits().apply(values)[:, 0]
            points[:, axis] = np.where(np.isnan(values[:, 0]), points[:, axis], given)
        return points

    def _cells(self, block: Block) -> _Cells:
        clipped, parts = self.clipped_table(block), []
        for name in (step.variable.name for step in self.steps.values()):
            cells = pd.DataFrame(
                {"column": name, "value": block.table[name], "limit": clipped[name]}
            )
            parts.append(cells[(cells["value"] - cells["limit"]).abs() > 0])
        return _Cells(pd.concat(parts))
