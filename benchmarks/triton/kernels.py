"""A kernel for the vector cores, one whose loops follow data, and one for both units."""

import triton
import triton.language as tl


@triton.jit
def gated(gate, up, out, rows, N: tl.constexpr, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    for first in range(tl.program_id(0) * ROWS, rows, tl.num_programs(0) * ROWS):
        row = first + tl.arange(0, ROWS)[:, None]
        for start in range(0, N, BLOCK):
            column = start + tl.arange(0, BLOCK)[None, :]
            at, inside = row * N + column, (row < rows) & (column < N)
            g = tl.load(gate + at, mask=inside).to(tl.float32)
            y = g * tl.sigmoid(g) * tl.load(up + at, mask=inside).to(tl.float32)
            tl.store(out + at, y.to(out.dtype.element_ty), mask=inside)


@triton.jit
def prefix_norms(x, lengths, out, pitch, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    n, squares = tl.load(lengths + row), tl.zeros((BLOCK,), tl.float32)
    for start in range(0, n, BLOCK):
        at = start + tl.arange(0, BLOCK)
        v = tl.load(x + row * pitch + at, mask=at < n, other=0.0).to(tl.float32)
        squares += v * v
    tl.store(out + row, tl.sqrt(tl.sum(squares, 0)))


@triton.jit
def gated_product(a, b, out, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    row = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    column = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
    total = tl.zeros((BM, BN), tl.float32)
    for start in range(0, K, BK):
        k = start + tl.arange(0, BK)
        left = tl.load(a + row * K + k[None, :], mask=(row < M) & (k[None, :] < K))
        right = tl.load(b + k[:, None] * N + column, mask=(k[:, None] < K) & (column < N))
        total = tl.dot(left, right, total)
    y = (total * tl.sigmoid(total)).to(out.dtype.element_ty)
    tl.store(out + row * N + column, y, mask=(row < M) & (column < N))
