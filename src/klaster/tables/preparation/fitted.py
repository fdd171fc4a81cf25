"""The fitted preparation: the same steps from table to matrix, for any rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from klaster.arrays import Data, Flags, Floats
from klaster.errors import KlasterError, option
from klaster.kernels.order import multiply_rows
from klaster.kernels.threads import run_blocks
from klaster.tables.inputs import Matrix, refuse_negative_counts
from klaster.tables.preparation.imputation import LikelyValues, estimated
from klaster.tables.preparation.selection import usable_rows
from klaster.tables.preparation.transforms import Log, Transform
from klaster.tables.preparation.variables import Variable, block_rows, named_table, read_values

# These compare categories as they are, so they need no coordinates.
CODE_METRICS = ("gower", "hamming")
# These are made for categories, so they use them by default. Jaccard's takes their indicators.
CATEGORY_METRICS = (*CODE_METRICS, "jaccard")


@dataclass(frozen=True)
class Scaling:
    """The steps for one variable, in order.

    Missing values become `fill`, or are drawn from the `likely` ones; wild ones become the `least`
    or the `greatest`; `shape` takes logarithms, ranks or bins; `centre` is subtracted; and the
    result is divided by `spread`. The `weight` multiplies its term in the distance.
    """

    variable: Variable
    fill: float | None = None
    shape: Transform | None = None
    centre: float = 0.0
    spread: float = 1.0
    weight: float = 1.0
    likely: LikelyValues | None = field(default=None, metadata={"optional": True})
    least: float | None = field(default=None, metadata={"optional": True})
    greatest: float | None = field(default=None, metadata={"optional": True})

    @property
    def has_limits(self) -> bool:
        """Whether wild values are drawn in."""
        return self.least is not None or self.greatest is not None

    def __post_init__(self) -> None:
        if not (self.spread > 0 and self.weight > 0):
            raise ValueError(f"the spread or weight of '{self.variable.name}' is not above 0")


@dataclass(frozen=True)
class Projection:
    """A linear last step, to columns called `names`: ``columns @ matrix + shift``.

    ``scores @ back + base`` returns to the columns, as nearly as the scores allow.
    """

    names: tuple[str, ...]
    matrix: Floats
    shift: Floats
    back: Floats
    base: Floats

    def __post_init__(self) -> None:
        shape = len(self.base), len(self.names)
        found = self.matrix.shape, self.back.T.shape, self.base.shape + self.shift.shape
        if set(found) != {shape}:
            raise ValueError("the parts of the projection differ in size")

    def then(self, other: "Projection") -> "Projection":
        """Return this step and `other` as one."""
        forward = self.matrix @ other.matrix, self.shift @ other.matrix + other.shift
        backward = other.back @ self.back, other.base @ self.back + self.base
        return Projection(other.names, *forward, *backward)


@dataclass(frozen=True)
class Preparation:
    """The fitted steps from a table to the matrix that is clustered.

    Attributes
    ----------
    scalings
        One for each variable.
    scale, missing, metric, p
        The options in force. `missing` is drop, estimate, pairwise or impute.
    projection
        MCA or FAMD scores, Mahalanobis's whitening or a reduction, if there is one.
    class_shares
        The shares of the latent classes from which missing values are estimated, if they are.
    batteries
        Sets of ratings on one `spread`, from each of which a row's own mean is subtracted.
    """

    scalings: tuple[Scaling, ...]
    scale: str = "none"
    missing: str = "drop"
    metric: str = "euclidean"
    p: float = 2.0
    projection: Projection | None = None
    class_shares: tuple[float, ...] = field(default=(), metadata={"optional": True})
    batteries: tuple[tuple[str, ...], ...] = field(default=(), metadata={"optional": True})

    def __post_init__(self) -> None:
        if not self.scalings or self.missing not in ("drop", "estimate", "pairwise", "impute"):
            raise ValueError("there are no variables, or no known treatment of missing values")
        if self.projection and len(self.projection.matrix) != self.width:
            raise ValueError("the projection does not fit the variables")
        if not all(each and set(each) <= set(self.columns) for each in self.batteries):
            raise ValueError("a battery is not made of the variables")
        if self.missing == "estimate":
            likely = [step.likely for step in self.scalings]
            shapes = {each and (len(each.parameters), len(each.loadings)) for each in likely}
            shape = shapes.pop()
            if shapes or not shape or shape[0] != len(self.class_shares):
                raise ValueError("the variables' likely values do not fit the classes")

    @classmethod
    def unscaled(cls, names: Iterable[object]) -> "Preparation":
        """Return the preparation that takes the named measures as they are."""
        return cls(tuple(Scaling(Variable(str(name))) for name in names))

    @cached_property
    def variables(self) -> tuple[Variable, ...]:
        """The table's columns that are clustered on."""
        return tuple(scaling.variable for scaling in self.scalings)

    @property
    def columns(self) -> list[str]:
        """The variables' names."""
        return [variable.name for variable in self.variables]

    @property
    def logged(self) -> list[str]:
        """The variables whose logarithm is taken."""
        return [step.variable.name for step in self.scalings if isinstance(step.shape, Log)]

    @property
    def has_categories(self) -> bool:
        """Whether unordered categories are clustered on."""
        return any(variable.kind == "category" for variable in self.variables)

    @property
    def axes(self) -> list[str]:
        """The names of the matrix's columns."""
        if self.projection:
            return list(self.projection.names)
        return [
            f"{variable.name}={variable.levels[level]}" if is_expanded else variable.name
            for variable, is_expanded in zip(self.variables, self._is_expanded, strict=True)
            for level in range(len(variable.levels) if is_expanded else 1)
        ]

    @property
    def width(self) -> int:
        """The number of columns before any projection: measures and indicators."""
        return sum(self.widths)

    @property
    def axis_weights(self) -> Floats:
        """The weights that the metric has yet to apply. Coordinates have theirs built in."""
        if self._folds_weights:
            return np.ones(len(self.axes))
        return np.repeat([scaling.weight for scaling in self.scalings], self.widths)

    @property
    def table(self) -> pd.DataFrame:
        """By variable: its ``kind``, ``shape``, ``centre``, ``spread``, ``weight`` and ``fill``."""
        rows = [
            (step.variable.kind, step.shape and type(step.shape).__name__.lower())
            for step in self.scalings
        ]
        table = pd.DataFrame(rows, pd.Index(self.columns, name="variable"), ["kind", "shape"])
        for name in ("centre", "spread", "weight", "fill"):
            table[name] = np.array([getattr(step, name) for step in self.scalings], float)
        return table

    def read(self, table: Data) -> Floats:
        """Return the variables' values in their original units, with categories as codes."""
        named = named_table(table)
        values = read_values(named, self.variables)
        if self.metric == "braycurtis":
            refuse_negative_counts(Matrix(values, named.index, pd.Index(self.columns)))
        return values

    def usable(self, values: Floats) -> Flags:
        """Say which rows have enough values to be given a cluster."""
        return usable_rows(values, self.missing)

    def transform(self, table: Data) -> Floats:
        """Return a row of the matrix for each row of `table`; all NaN where it is not `usable`."""
        values = self.read(table)
        matrix = self.apply(values)
        matrix[~self.usable(values)] = np.nan
        return matrix

    def completed(self, values: Floats) -> Floats:
        """Return the variables' values with estimates for the missing ones, if it makes any."""
        if self.missing != "estimate":
            return values
        likely = [step.likely for step in self.scalings if step.likely]
        return estimated(values, self.columns, likely, self.class_shares)

    def without_limits(self) -> "Preparation":
        """Return the steps that leave a wild value as far out as it is."""
        steps = tuple(replace(step, least=None, greatest=None) for step in self.scalings)
        return replace(self, scalings=steps)

    def shaped(self, values: Floats) -> Floats:
        """Take the logarithms, ranks or bins of `values`, and leave missing values missing."""
        return transformed(values, [replace(step, fill=None) for step in self.scalings])

    def apply(self, values: Floats) -> Floats:
        """Turn the variables' values, in the form that `read` returns, into the matrix."""
        values = self.completed(values)
        centre, factor = self._affine()
        matrix = np.empty((len(values), len(self.axes)))
        is_last = not (self.projection or any(self._is_expanded))
        batteries = [np.flatnonzero(pd.Index(self.columns).isin(each)) for each in self.batteries]

        def fill(start: int, stop: int) -> None:
            block = transformed(values[start:stop], self.scalings)
            block = np.subtract(block, centre, out=matrix[start:stop] if is_last else None)
            for places in batteries:
                block[:, places] -= block.take(places, axis=1).mean(axis=1, keepdims=True)
            block *= factor
            if step := self.projection:
                matrix[start:stop] = multiply_rows(self._expanded(block), step.matrix) + step.shift
            elif not is_last:
                matrix[start:stop] = self._expanded(block)

        run_blocks(fill, len(values), block_rows(self.width))
        return matrix

    def original(self, matrix: Floats) -> pd.DataFrame:
        """Return points such as centres in the original units, with the commonest category."""
        pairs = zip(self.variables, self.inverted(matrix).T, strict=True)
        return pd.DataFrame({variable.name: variable.show(values) for variable, values in pairs})

    def inverted(self, matrix: Floats) -> Floats:
        """Return the values that `apply` would turn into these points, as nearly as any do."""
        points = np.asarray(matrix, np.float64)
        if self.projection:
            points = points @ self.projection.back + self.projection.base
        parts = np.split(points, np.cumsum(self.widths)[:-1], axis=1)
        columns = []
        for step, part, centre, factor in zip(self.scalings, parts, *self._affine(), strict=True):
            values = part[:, 0] / factor + centre
            if part.shape[1] > 1:
                values = part.argmax(axis=1).astype(np.float64)
            columns.append(step.shape.invert(values) if step.shape else values)
        return np.column_stack(columns)

    def reduced(
        self, names: Iterable[object], matrix: Data, shift: Floats | float = 0.0
    ) -> "Preparation":
        """Add a step to the columns `names`: ``what apply gave so far @ matrix + shift``.

        A matrix of zeros and ones picks representatives; ``-mean @ matrix`` centres scores.
        """
        if self.missing == "pairwise" or self.metric in (*CATEGORY_METRICS, "braycurtis"):
            raise KlasterError(
                "Scores are made from complete coordinates, so they go with neither "
                f"{option('missing', 'pairwise')} nor the gower, "
                "hamming, jaccard and braycurtis metrics."
            )
        if (self.axis_weights != 1).any():
            raise KlasterError("Scores of weighted variables need the euclidean metric.")
        matrix = np.array(matrix, np.float64)
        shifts, back = shift + np.zeros(matrix.shape[1]), np.linalg.pinv(matrix)
        step = Projection(tuple(map(str, names)), matrix, shifts, back, -shifts @ back)
        return replace(self, projection=self.projection.then(step) if self.projection else step)

    @property
    def _folds_weights(self) -> bool:
        return self.metric == "euclidean" or self.projection is not None

    @property
    def _is_expanded(self) -> list[bool]:
        return [v.kind == "category" and self.metric not in CODE_METRICS for v in self.variables]

    @property
    def widths(self) -> list[int]:
        """How many columns each variable makes: one, or an indicator for each level."""
        pairs = zip(self.variables, self._is_expanded, strict=True)
        return [len(variable.levels) if is_expanded else 1 for variable, is_expanded in pairs]

    def _affine(self) -> tuple[Floats, Floats]:
        """Return what to subtract and multiply by. A category's weight is in the projection."""
        folds = self._folds_weights
        factors = [
            (step.weight**0.5 if folds and step.variable.kind != "category" else 1) / step.spread
            for step in self.scalings
        ]
        return np.array([step.centre for step in self.scalings]), np.array(factors)

    def _expanded(self, block: Floats) -> Floats:
        """Replace each category's code by an indicator for each level."""
        if not any(self._is_expanded):
            return block
        widths, is_category = np.array(self.widths), np.array(self._is_expanded)
        levels = np.arange(widths.sum()) - np.repeat(widths.cumsum() - widths, widths)
        expanded = block.repeat(widths, axis=1)
        is_code = is_category.repeat(widths) & ~np.isnan(expanded)
        np.copyto(expanded, np.rint(expanded) == levels, where=is_code)
        return expanded


def transformed(values: Floats, steps: Sequence[Scaling]) -> Floats:
    """Fill in each column's missing values and transform it, in a copy if that alters any."""
    changed = [
        (place, step)
        for place, step in enumerate(steps)
        if step.shape or step.fill is not None or step.has_limits
    ]
    shaped = values.copy() if changed else values
    for place, step in changed:
        column = shaped[:, place]
        if step.fill is not None:
            column[np.isnan(column)] = step.fill
        if step.least is not None:
            np.maximum(column, step.least, out=column)
        if step.greatest is not None:
            np.minimum(column, step.greatest, out=column)
        if step.shape:
            column[:] = step.shape.apply(column)
    return shaped
