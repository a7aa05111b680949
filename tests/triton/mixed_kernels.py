"""Kernels that need both the cube and the vector cores."""

import triton
import triton.language as tl


@triton.jit
def rectified_products(a, b, counts, out, TILE: tl.constexpr):
    """Each program sums as many rectified products as `counts` gives it."""
    program = tl.program_id(0)
    tile = tl.arange(0, TILE)[:, None] * TILE + tl.arange(0, TILE)[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for step in range(tl.load(counts + program)):
        product = tl.dot(tl.load(a + step * TILE * TILE + tile), tl.load(b + tile))
        total += tl.where(product > 0, product, 0)
    tl.store(out + program * TILE * TILE + tile, total)
