"""Rows as a length and a direction in 16-bit integers, whose products are quick and exact.

A processor multiplies twice as many 16-bit integers as float32 numbers at a time, and reads a
quarter of the bytes of float64. The only error is in rounding the directions, and it is bounded.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba.extending import intrinsic
from numpy.typing import NDArray

from klaster.arrays import Floats
from klaster.kernels.jit import kernel, summing
from klaster.kernels.lanes import WIDTH
from klaster.kernels.threads import run_blocks

# The length of every coded direction, so that a product of two fits in 32 bits.
CODE_LENGTH = 32767.0

_BLOCK_CELLS = 1 << 19


class Coded(NamedTuple):
    """Rows, with their `lengths` and directions from an origin. Each of `pairs` is two columns."""

    values: Floats
    pairs: NDArray[np.int32]
    lengths: Floats


def encode(values: Floats, origin: Floats) -> Coded:
    """Code the rows of `values`. The nearer `origin` is to them, the smaller the error."""
    n_rows, n_columns = values.shape
    codes = np.zeros((n_rows, n_columns + n_columns % 2), np.int16)
    lengths = np.empty(n_rows)
    run_blocks(
        lambda start, stop: _encode(values, origin[None], start, stop, codes, lengths),
        n_rows,
        1 + _BLOCK_CELLS // n_columns,
    )
    return Coded(values, codes.view(np.int32), lengths)


def product_error(n_columns: int) -> int:
    """Bound the error in a product of two coded directions, which is their cosine x 32767²."""
    # Rounding moves a direction by at most half of root(columns). The last term is 2e-6 of the
    # greatest product, for the float32 arithmetic that turns products into scores.
    return math.ceil(CODE_LENGTH * math.sqrt(n_columns) + n_columns / 4) + 2200


@summing
def squared_distance(values: Floats, row: int, centres: Floats, centre: int) -> float:
    """Return the float64 squared distance from a row to a centre."""
    squares = 0.0
    for column in range(values.shape[1]):
        difference = values[row, column] - centres[centre, column]
        squares += difference * difference
    return squares


@kernel
def _encode(
    values: Floats, origin: Floats, start: int, stop: int, codes: Any, lengths: Floats
) -> None:
    only = np.int64(0)
    for row in range(start, stop):
        length = math.sqrt(squared_distance(values, row, origin, only))  # type: ignore[arg-type]
        lengths[row] = length
        if length > 0:
            scale = CODE_LENGTH / length
            for column in range(values.shape[1]):
                scaled = (values[row, column] - origin[only, column]) * scale
                codes[row, column] = np.int32(scaled + 32768.5) - 32768  # rounds, in vectors


@intrinsic  # type: ignore[untyped-decorator]
def add_pair_products(_: Any, a: Any, b: Any, sums: Any) -> Any:
    """Add to each 32-bit lane of `sums` the products of the two codes in that lane of a and b."""

    def generate(_context: Any, builder: Any, _: Any, lanes: Any) -> Any:
        # LLVM knows this pattern as one instruction (pmaddwd on x86).
        narrow, wide = (ir.VectorType(ir.IntType(bits), 2 * WIDTH) for bits in (16, 32))
        products = builder.mul(*(builder.sext(builder.bitcast(x, narrow), wide) for x in lanes[:2]))
        even, odd = (
            builder.shuffle_vector(
                products, products, ir.Constant(lanes[2].type, list(range(first, 2 * WIDTH, 2)))
            )
            for first in (0, 1)
        )
        return builder.add(builder.add(even, odd), lanes[2])

    return sums(a, b, sums), generate


@intrinsic  # type: ignore[untyped-decorator]
def scale_whole(_: Any, whole: Any, factors: Any) -> Any:
    """Multiply lanes of integers by lanes of floats."""

    def generate(_context: Any, builder: Any, _: Any, lanes: Any) -> Any:
        return builder.fmul(builder.sitofp(lanes[0], lanes[1].type), lanes[1])

    return factors(whole, factors), generate
