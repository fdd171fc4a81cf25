"""The options that turn a table into the rows that a job works on."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from klaster.errors import KlasterError, option
from klaster.options.choices import METRIC_SPELLINGS, METRICS, REDUCTIONS, SCALES, TREATMENTS
from klaster.options.declaring import Options, declare
from klaster.options.kinds import (
    Choice,
    Column,
    Columns,
    Count,
    Flag,
    Number,
    Pairs,
    as_list,
    join_with_commas,
    split_at_commas,
    split_order,
)
from klaster.tables.reading.options import ReadOptions

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

Name = str | int
Names = Name | Sequence[Name]
Ordered = Names | Mapping[Name, Sequence[Name] | None]

VARIABLES, PREPARING, RUNNING = "Variables", "Preparing", "Running"
FOR_CASES = ("weights", "frequencies")
FOR_ROLES = ("columns", "exclude", "label", *FOR_CASES, "categorical", "ordered", "measures")
FOR_VARIABLES = (
    *("columns", "exclude", "categorical", "ordered", "measures", "centre_rows"),
    *("scale", "bins", "variable_weights", "missing", "keep_totals", "p"),
)


@dataclass(frozen=True)
class _Orders(Columns):
    """Columns, each with or without its levels: ``size=S<M<L,rating``."""

    def read(self, name: str, typed: Any) -> object:
        orders = (text.partition("=") for text in split_at_commas(typed))
        return {column: split_order(levels) or None for column, _, levels in orders}

    def write(self, recorded: Any) -> list[str]:
        orders = recorded if isinstance(recorded, dict) else dict.fromkeys(as_list(recorded))
        texts = (
            column if levels is None else f"{column}={'<'.join(map(str, levels))}"
            for column, levels in orders.items()
        )
        return [join_with_commas(texts)]


@dataclass(frozen=True, kw_only=True)
class Seeded(Options):
    """The option of every job that makes random choices."""

    seed: int = declare(Count(least=0), "Fixes every random choice.", RUNNING, default=0)


@dataclass(frozen=True, kw_only=True)
class CaseOptions(ReadOptions):
    """How the file is read, and how much each of its rows counts."""

    weights: Name | ArrayLike | None = declare(
        Column(),
        "Sampling weights. They change the estimates, and never raise the sample size.",
        VARIABLES,
    )
    frequencies: Name | ArrayLike | None = declare(
        Column(), "Counts of identical cases, which act as repeated rows.", VARIABLES
    )


@dataclass(frozen=True, kw_only=True)
class ColumnOptions(Seeded, CaseOptions):
    """Also, which columns play which part."""

    columns: Names | None = declare(
        Columns(), "The columns to use, such as age,A1..A5,C*. By default, the measures.", VARIABLES
    )
    exclude: Names | None = declare(Columns(), "The columns to leave out.", VARIABLES)
    label: Name | None = declare(
        Column(),
        "The column that names the rows. By default, the first text that differs in every row.",
        VARIABLES,
    )
    row_names: bool = declare(
        Flag(),
        "Turned off, the rows' names stay out of all but the output table.",
        VARIABLES,
        default=True,
    )
    keep_totals: bool = declare(
        Flag(), "Take totals of other rows, such as World, for cases.", VARIABLES, default=False
    )
    rows_are_cases: bool = declare(
        Flag(),
        "Take the rows as they are, though they look like long form, transactions or correlations.",
        VARIABLES,
        default=False,
    )


@dataclass(frozen=True, kw_only=True)
class TableOptions(ColumnOptions):
    """Also, how the columns become distances between rows."""

    categorical: Names | None = declare(Columns(), "Numbers that are only codes.", VARIABLES)
    ordered: Ordered | None = declare(
        _Orders("A=x<y<z"),
        "Ordered categories, with their levels from the lowest, unless they are a usual rating "
        "scale. Levels alone hold for every column that has them.",
        VARIABLES,
    )
    measures: Names | None = declare(
        Columns(),
        "Numbers to use as they are, though they look like codes, a weight or background.",
        VARIABLES,
    )
    centre_rows: bool = declare(
        Flag(), "Subtract each respondent's own mean from their ratings.", PREPARING, default=False
    )
    scale: str = declare(
        Choice(choices=SCALES),
        "How the columns are put on one scale. auto is z, after the logarithm of skewed columns.",
        PREPARING,
        default="auto",
    )
    bins: int = declare(
        Count(), "How many bins, for that scale.", PREPARING, default=5, needs="scale=bins"
    )
    variable_weights: Mapping[Name, float] | Sequence[float] | None = declare(
        Pairs("A=2,B=0.5", read_value=float), "How much each variable counts.", VARIABLES
    )
    missing: str = declare(
        Choice("HOW", TREATMENTS),
        "What to do with missing values. auto drops their rows if those are at most 5%, and else "
        "estimates the values of each row that has half of its own.",
        PREPARING,
        default="auto",
    )
    reduce: str | None = declare(
        Choice("TO", REDUCTIONS), "What to cluster on in the variables' place.", PREPARING
    )
    n_axes: int | None = declare(
        Count(),
        "How many of those. By default, as many as parallel analysis finds.",
        PREPARING,
        needs="reduce",
    )
    metric: str | None = declare(
        Choice(choices=METRICS, spellings=METRIC_SPELLINGS, noun="metric"),
        "The distance between rows: by default euclidean, gower for mixed columns, and "
        "precomputed if the input holds distances.",
        PREPARING,
    )
    p: float = declare(
        Number("POWER"), "Minkowski's power.", PREPARING, default=2, needs="metric=minkowski"
    )
    similarity: bool = declare(
        Flag(), "The input is a matrix of similarities.", PREPARING, default=False
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.n_axes and not self.reduce:
            raise KlasterError(f"{option('n_axes')} needs {option('reduce')}.")
        if self.given("bins") and self.scale != "bins":
            raise KlasterError(f"{option('bins')} needs {option('scale', 'bins')}.")
        if self.similarity and self.metric not in (None, "precomputed"):
            raise KlasterError(
                f"{option('similarity')} is for a matrix, not for the metric {self.metric}."
            )
        self.refuse_for_a_matrix(*FOR_VARIABLES, "reduce")

    @property
    def is_matrix(self) -> bool:
        """Whether the input is a matrix of distances or similarities."""
        return self.metric == "precomputed" or self.similarity

    def refuse_for_a_matrix(self, *names: str) -> None:
        """Refuse these options if the input is a matrix, which has no variables."""
        for name in self.given(*names) if self.is_matrix else ():
            raise KlasterError(f"{option(name)} is for variables, and a matrix has none.")
