"""The boundary at which users' arrays, frames, weights and labels become checked plain arrays."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from klaster.arrays import Floats, Ints, Labels, Weights, as_kernel_array
from klaster.errors import KlasterError
from klaster.kernels.threads import run_blocks

# Squares of larger values, summed over rows and columns, would overflow.
_LARGEST_VALUE = 1e100
_BLOCK_CELLS = 1 << 18


@dataclass(frozen=True)
class Matrix:
    """Numbers in the one form that kernels take (float64, C order), with their names.

    `values` may be the user's own array, so it is never written to.
    """

    values: Floats
    rows: pd.Index
    columns: pd.Index


@dataclass(frozen=True)
class Groups:
    """Labels as `codes` (0, 1, ..., and -1 for none) into their sorted distinct `names`."""

    codes: Ints
    names: pd.Index


def is_frame(data: object) -> bool:
    """Say whether `data` is a pandas or Polars DataFrame."""
    return isinstance(data, pd.DataFrame) or (
        hasattr(data, "to_pandas") and hasattr(data, "columns")
    )


def as_frame(data: object) -> pd.DataFrame:
    """Return a pandas or Polars frame, or a 2-D array, as a pandas DataFrame."""
    if is_frame(data):
        return data if isinstance(data, pd.DataFrame) else data.to_pandas()  # type: ignore[attr-defined]
    array = as_array(data)
    columns = _default_columns(array.shape[1])
    return pd.DataFrame(array, columns=columns, copy=False).infer_objects()


def as_matrix(
    data: object, *, allow_missing: bool = False, allow_symmetric: bool = False
) -> Matrix:
    """Check that `data` is rows by columns of finite numbers.

    Parameters
    ----------
    data
        A 2-D array, or a pandas or Polars DataFrame.
    allow_missing
        Let NaN through.
    allow_symmetric
        Accept what looks like a distance matrix, for callers that know which it is.
    """
    array = None if is_frame(data) else as_array(data)
    if array is not None and array.dtype.kind in "fiub":
        rows, columns = pd.RangeIndex(len(array)), _default_columns(array.shape[1])
    else:
        frame = as_frame(data)
        array, rows, columns = _frame_numbers(frame), frame.index, frame.columns
    matrix = Matrix(as_kernel_array(array), rows, columns)
    if matrix.values.size == 0:
        raise KlasterError(f"The data are empty: {len(rows)} rows and {len(columns)} columns.")
    _refuse_bad_cells(matrix, allow_missing)
    if not allow_symmetric and looks_like_distances(matrix.values):
        raise KlasterError(
            "X is symmetric with a zero diagonal, so it could be distances or rows. For "
            "distances pass metric='precomputed'; for rows, add a column of zeros."
        )
    return matrix


def looks_like_distances(values: Floats) -> bool:
    """Say whether `values` is square and symmetric, with a zero diagonal and some other value."""
    return bool(
        values.shape[0] == values.shape[1]
        and not values.diagonal().any()
        and values.any()
        and np.allclose(values, values.T, atol=0)
    )


def refuse_negative_counts(matrix: Matrix) -> None:
    """Stop at a value below 0, for the Bray-Curtis distance."""
    for row, column in np.argwhere(matrix.values < 0)[:1]:
        raise KlasterError(
            f"The braycurtis metric compares counts or amounts, but column "
            f"'{matrix.columns[column]}' has {matrix.values[row, column]:g} in "
            f"{name_row(matrix.rows, int(row))}. Correct it, or choose another metric."
        )


def as_weights(weights: Weights | None, n_rows: int, noun: str = "weight") -> Floats:
    """Check case weights. Whole numbers stay as they are; others get a mean of 1.

    None gives ones. A zero stays zero, takes no part in the mean, and means "leave the row out".
    """
    if weights is None:
        return np.ones(n_rows)
    if np.shape(weights) != (n_rows,):
        raise KlasterError(f"Give one {noun} for each of the {n_rows} rows.")
    numbers = pd.to_numeric(np.asarray(weights), errors="coerce")
    values: Floats = np.array(numbers, dtype=np.float64)
    bad = np.flatnonzero(~((values >= 0) & (values < _LARGEST_VALUE)))
    if len(bad):
        given = np.asarray(weights)[bad[0]]
        row = name_row(pd.Series(weights).index, int(bad[0]))
        plural = "frequencies" if noun == "frequency" else "weights"
        raise KlasterError(f"The {noun} in {row} is {given}: {plural} must be 0 or more.")
    if not values.any():
        raise KlasterError(f"Every {noun} is 0, which leaves no rows.")
    if not np.array_equal(values, np.rint(values)):
        values /= np.sort(values[values > 0]).mean()  # sorted, so that row order cannot matter
    return values


def as_groups(labels: Labels, n_rows: int) -> Groups:
    """Check one label for each row. A missing label, or -1, puts the row in no group.

    Among categorical labels, -1 is a category like any other.
    """
    if np.shape(labels) != (n_rows,):
        raise KlasterError(f"Give one label for each of the {n_rows} rows.")
    series = pd.Series(labels.to_pandas() if hasattr(labels, "to_pandas") else labels)
    codes, names = pd.factorize(series, sort=True)
    kept = np.asarray(names.astype(object) != -1) | isinstance(series.dtype, pd.CategoricalDtype)
    if not kept.any():
        raise KlasterError("No row is in a group: every label is missing or -1.")
    renumbered = np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1)
    return Groups(renumbered[codes].astype(np.int64), pd.Index(names[kept].tolist()))


def known_groups(column: pd.Series) -> pd.Series:
    """Return a table's column as labels in which every value is a group, even -1."""
    if column.dtype.kind == "f":  # whole numbers that are floats only for a missing one
        column = column.convert_dtypes()
    return column.astype("category") if column.isin([-1]).any() else column


def name_row(rows: pd.Index, position: int) -> str:
    """Name a row for a message: by its place from 1, and by its label if it has one."""
    if rows.name == "row" and rows.dtype.kind == "i":  # a file's own numbers
        return f"row {rows[position]}"
    label = "" if isinstance(rows, pd.RangeIndex) else f" ('{rows[position]}')"
    return f"row {position + 1}{label}"


def _default_columns(count: int) -> pd.Index:
    return pd.Index([f"x{number}" for number in range(1, count + 1)], dtype=object)


def as_array(data: object) -> NDArray[np.generic]:
    """Return anything but a frame as an array of rows by columns, of any type."""
    if hasattr(data, "toarray"):
        raise KlasterError("Sparse matrices are not supported: pass X.toarray().")
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise KlasterError("The rows differ in length: give every row the same columns.") from error
    if array.ndim == 1:
        raise KlasterError(
            "X has one dimension, so it could be one variable or condensed distances. For one "
            "variable pass numpy.reshape(X, (-1, 1)); for distances, metric='precomputed'."
        )
    if array.ndim != 2:
        raise KlasterError(f"X must be a table of rows and columns, not {type(data).__name__}.")
    return array


def _frame_numbers(frame: pd.DataFrame) -> NDArray[np.generic]:
    frame = frame.infer_objects()
    for name, dtype in frame.dtypes.drop_duplicates().items():
        if not pd.api.types.is_numeric_dtype(dtype) or pd.api.types.is_complex_dtype(dtype):
            raise KlasterError(
                f"Column '{name}' is not numeric. Leave it out, or use klaster.analyze, which "
                "gives each column a role."
            )
    numbers = np.asarray(frame.to_numpy(np.float64, na_value=np.nan)).view()
    # pandas hands out its own cells as read-only, for which kernels would need a copy.
    with suppress(ValueError):
        numbers.flags.writeable = True
    return numbers


def _refuse_bad_cells(matrix: Matrix, allow_missing: bool) -> None:
    values = matrix.values
    cells = values.ravel()

    # NaN fails both comparisons, unless fmin and fmax pass over it.
    least, greatest = (np.fmin, np.fmax) if allow_missing else (np.minimum, np.maximum)

    def is_sound(start: int, stop: int) -> bool:
        low, high = least.reduce(cells[start:stop]), greatest.reduce(cells[start:stop])
        return bool(low > -_LARGEST_VALUE and high < _LARGEST_VALUE)

    if all(run_blocks(is_sound, len(cells), _BLOCK_CELLS)):
        return
    bad = np.abs(values) >= _LARGEST_VALUE if allow_missing else ~(np.abs(values) < _LARGEST_VALUE)
    if not bad.any():
        return
    row, column = divmod(int(bad.argmax()), values.shape[1])
    place = f"{name_row(matrix.rows, row)}, column {column + 1} ('{matrix.columns[column]}')"
    if np.isnan(values[row, column]):
        raise KlasterError(
            f"A value is missing in {place}. Drop or fill it, or use klaster.analyze, which "
            "leaves such rows out."
        )
    raise KlasterError(f"The value {values[row, column]} in {place} is too large to work with.")
