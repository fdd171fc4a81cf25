"""The centres that k-means starts from. None of them depends on the order of the rows."""

from typing import Any

import numpy as np

from klaster.arrays import Floats
from klaster.errors import KlasterError, choose, listing
from klaster.kernels.moments import moments
from klaster.kernels.partitions.sample import distinct_rows, summary_rows
from klaster.kernels.partitions.small import Tiled, as_tiled, spread_starts
from klaster.kernels.threads import run_blocks
from klaster.partitions.lloyd import require_distinct
from klaster.tables.inputs import Matrix, as_frame, as_matrix, is_frame

STARTS = ("k-means++", "random", "ward")

# Starts are chosen among all the rows up to this many, and from a sample of this size beyond.
_SAMPLE_ROWS = 8192
_SAMPLE_ROWS_A_CENTRE = 8
_TRIALS = 4
_TASK_WORK = 1 << 21


def start_sample(
    values: Floats, weights: Floats, k: int, seed: int, size: int | None = None
) -> tuple[Floats, Floats]:
    """Return about `size` distinct weighted rows that stand for the table, and k if it has k."""
    sample = summary_rows(values, weights, size or sample_size(k), seed)
    if len(sample[0]) < k:  # rare rows among many repeats
        sample = distinct_rows(values, weights)
    return sample


def sample_size(k: int) -> int:
    """Return the most rows that `start_sample` keeps without sampling."""
    return max(_SAMPLE_ROWS, _SAMPLE_ROWS_A_CENTRE * k)


def seeded_starts(
    values: Floats, weights: Floats, k: int, init: str, n_init: int, seed: int
) -> Floats:
    """Return starts x k x columns, chosen from distinct rows. Ward's cut is a single start."""
    require_distinct(len(values), k)
    init = choose("start", init, STARTS)
    if init == "k-means++":
        return plus_plus(as_tiled(values, weights), k, n_init, seed)
    if init == "random":
        rng, shares = np.random.default_rng(seed), weights / weights.sum()
        return values[[rng.choice(len(values), k, replace=False, p=shares) for _ in range(n_init)]]
    from klaster.trees.linkage import grow

    labels = grow(values, "ward", weights).cut(k=k) if k > 1 else None
    return moments(values, labels, k, weights).mean[None]


def plus_plus(table: Tiled, k: int, n_init: int, seed: int) -> Floats:
    """Return k-means++ starts. Their first centres are the starts for a smaller k."""
    uniforms = np.random.default_rng(seed).random((k, n_init, _TRIALS)).swapaxes(0, 1)
    blocks = run_blocks(
        lambda start, stop: spread_starts(table, uniforms[start:stop]),
        n_init,
        1 + _TASK_WORK // (k * table.values.size),
    )
    return np.concatenate(blocks)


def given_centres(centres: Any, matrix: Matrix, k: int | None) -> Floats:
    """Check the user's centres. If they and the data are both frames, names match the columns."""
    if is_frame(centres):
        centres = as_frame(centres)
        if centres.columns.isin(matrix.columns).any() and matrix.columns.is_unique:
            if len(absent := matrix.columns.difference(centres.columns, sort=False)):
                raise KlasterError(f"The centres lack these columns: {listing(absent)}.")
            centres = centres[matrix.columns]
    try:
        values = as_matrix(centres, allow_symmetric=True).values
    except KlasterError as error:
        raise KlasterError(f"Give the centres as a table, one in each row. {error}") from error
    if values.shape[1] != len(matrix.columns):
        raise KlasterError(
            f"The centres have {values.shape[1]} columns and the data {len(matrix.columns)}: "
            "give each centre one value for every column."
        )
    if k not in (None, len(values)):
        raise KlasterError(f"k is {k}, but {len(values)} centres are given. Make the two agree.")
    return values.copy()
