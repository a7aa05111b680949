"""Fractals, the tiles of 16 rows in which the cube keeps its matrices."""

import numpy as np

from autotile.base.aliases import Array
from autotile.base.dtypes import BLOCK, FRACTAL, DType
from autotile.base.integers import ceil_div, round_up
from autotile.machine.isa.patterns import POISON, Blocks, grid

ROWS = FRACTAL
"""In a fractal. A row of an operand is one block; a row of a result is 16 elements."""

FRACTAL_BYTES = ROWS * BLOCK
"""Bytes in a fractal of an operand."""

RESULT_ROW = 2
"""Blocks in a row of a result's fractal."""


def fractals(dtype: DType, *axes: tuple[int, int], first: int = 0) -> Blocks:
    """Whole fractals of an operand. Each axis is a count and a stride, in fractals."""
    in_blocks = ((count, stride * ROWS) for count, stride in axes)
    return grid(dtype, *in_blocks, (ROWS, 1), first=first * ROWS)


def operand(dtype: DType, rows: int, k: int, row_stride: int, k_stride: int) -> Blocks:
    """A matrix [rows, k], rounded up to whole fractals. The strides count fractals."""
    numbers = grid(
        dtype,
        (ceil_div(rows, ROWS), row_stride * ROWS),
        (ROWS, 1),
        (ceil_div(k, dtype.lanes), k_stride * ROWS),
    ).numbers
    return Blocks(dtype, numbers.reshape(-1, numbers.shape[-1]))


def left_operand(dtype: DType, m: int, k: int, k_multiple: int = 1) -> Blocks:
    """[m, k] in zZ, with each row of fractals rounded up to a multiple."""
    return operand(dtype, m, k, round_up(ceil_div(k, dtype.lanes), k_multiple), 1)


def right_operand(dtype: DType, n: int, k: int) -> Blocks:
    """[k, n] in nZ, seen as its transpose."""
    return operand(dtype, n, k, 1, ceil_div(n, ROWS))


def result(dtype: DType, m: int, n: int, strip_rows: int) -> Blocks:
    """[m, n] in zN, rounded up to whole strips of 16 columns, which are `strip_rows` apart."""
    strips = ceil_div(n, ROWS), strip_rows * RESULT_ROW
    numbers = grid(dtype, (m, RESULT_ROW), strips, (RESULT_ROW, 1)).numbers
    return Blocks(dtype, numbers.reshape(m, -1))


def filled_out(matrix: Array, blocks: Blocks) -> Array:
    """`matrix` in the corner of a matrix of blocks, and poison in the lanes that are left."""
    rows, columns = blocks.numbers.shape
    if matrix.nbytes == rows * columns * BLOCK:
        return matrix
    whole = np.full((rows, columns * BLOCK), POISON, np.uint8).view(matrix.dtype)
    whole[: matrix.shape[0], : matrix.shape[1]] = matrix
    return whole
