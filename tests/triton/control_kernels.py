"""Kernels whose scalar code, loops and branches put the reading of HIVM to work."""

import triton
import triton.language as tl


@triton.jit
def early_return(x, out, rows, N: tl.constexpr):
    row = tl.program_id(0)
    if row >= rows:
        return
    at = row * N + tl.arange(0, N)
    tl.store(out + at, tl.load(x + at) + 1)


@triton.jit
def moving_pointers(x, out, steps, N: tl.constexpr):
    source = x + tl.program_id(0) * steps * N + tl.arange(0, N)
    total = tl.zeros([N], tl.float32)
    for _ in range(steps):
        total += tl.load(source)
        source += N
    tl.store(out + tl.program_id(0) * N + tl.arange(0, N), total)


@triton.jit
def collatz(x, out):
    value, steps = tl.load(x + tl.program_id(0)), 0
    while value != 1:
        value = value // 2 if value % 2 == 0 else 3 * value + 1
        steps += 1
    tl.store(out + tl.program_id(0), steps)


@triton.jit
def signed_arithmetic(x, y, out):
    a, b = tl.load(x + tl.program_id(0)), tl.load(y + tl.program_id(0))
    at = out + tl.program_id(0) * 6
    tl.store(at, a // b)
    tl.store(at + 1, a % b)
    tl.store(at + 2, a // 7)
    tl.store(at + 3, a % 7)
    tl.store(at + 4, a * 1103515245 + 12345)
    tl.store(at + 5, (a >> 2) ^ (b << 3) | (a & 5))


@triton.jit
def online_maximum(x, out, n, BLOCK: tl.constexpr):
    top, total = float("-inf"), 0.0
    for start in range(0, n, BLOCK):
        at = start + tl.arange(0, BLOCK)
        v = tl.load(x + tl.program_id(0) * n + at, mask=at < n, other=float("-inf"))
        new_top = tl.maximum(top, tl.max(v, 0))
        total = total * tl.exp(top - new_top) + tl.sum(tl.exp(v - new_top), 0)
        top = new_top
    tl.store(out + tl.program_id(0), top + tl.log(total))


@triton.jit
def chosen_rows(x, wanted, out, rows, N: tl.constexpr):
    for row in range(tl.program_id(0), rows, tl.num_programs(0)):
        at = row * N + tl.arange(0, N)
        if tl.load(wanted + row) > 0:
            tl.store(out + at, tl.exp(tl.load(x + at)))
        else:
            tl.store(out + at, tl.zeros([N], tl.float32))


@triton.jit
def counted_rows(x, counts, out, GROUPS: tl.constexpr, N: tl.constexpr):
    """The vector unit adds up the loop's bound."""
    rows = tl.sum(tl.load(counts + tl.arange(0, GROUPS)), 0)
    for row in range(tl.program_id(0), rows, tl.num_programs(0)):
        at = row * N + tl.arange(0, N)
        tl.store(out + at, tl.load(x + at) * 2)


@triton.jit
def swizzled_tiles(x, out, M, N, GROUP: tl.constexpr, TILE: tl.constexpr):
    tiles_m, tiles_n = tl.cdiv(M, TILE), tl.cdiv(N, TILE)
    first = tl.program_id(0) // (GROUP * tiles_n) * GROUP
    height = min(tiles_m - first, GROUP)
    m = (first + tl.program_id(0) % (GROUP * tiles_n) % height) * TILE + tl.arange(0, TILE)[:, None]
    n = tl.program_id(0) % (GROUP * tiles_n) // height * TILE + tl.arange(0, TILE)[None, :]
    inside = (m < M) & (n < N)
    tl.store(out + m * N + n, -tl.load(x + m * N + n, mask=inside), mask=inside)


@triton.jit
def sub_blocks(x, out, n, BLOCK: tl.constexpr, SUB: tl.constexpr):
    for start in range(0, BLOCK, SUB):
        at = tl.program_id(0) * BLOCK + start + tl.arange(0, SUB)
        tl.store(out + at, tl.load(x + at, mask=at < n) * 3, mask=at < n)


@triton.jit
def gathered_elements(table, ids, out, N: tl.constexpr):
    at = tl.program_id(0) * N + tl.arange(0, N)
    tl.store(out + at, tl.load(table + tl.load(ids + at)))


@triton.jit
def running_sum(x, out, rows, N: tl.constexpr, COLUMNS: tl.constexpr):
    """Each trip needs the one before."""
    at, total = tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS), tl.zeros([COLUMNS], tl.float32)
    for row in range(rows):
        total += tl.load(x + row * N + at)
        tl.store(out + row * N + at, total)


@triton.jit
def padded_rows(x, out, N: tl.constexpr, BLOCK: tl.constexpr):
    """Without a mask, a block that does not divide a row runs into the next."""
    for start in range(0, N, BLOCK):
        at = tl.program_id(0) * N + start + tl.arange(0, BLOCK)
        tl.store(out + at, tl.load(x + at) + 1)


@triton.jit
def centred(x, out, n, BLOCK: tl.constexpr):
    """Its result is another for each block size."""
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    v = tl.load(x + at, mask=at < n, other=0.0)
    tl.store(out + at, v - tl.sum(v, 0), mask=at < n)


@triton.jit
def scattered_rows(x, slots, cache, N: tl.constexpr, BLOCK: tl.constexpr):
    row, slot = tl.program_id(0), tl.load(slots + tl.program_id(0))
    for start in range(0, N - BLOCK + 1, BLOCK):
        at = start + tl.arange(0, BLOCK)
        tl.store(cache + slot * N + at, tl.load(x + row * N + at))


@triton.jit
def doubled(x, out, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at) * 2)


@triton.jit
def summed(x, out, BLOCK: tl.constexpr):
    tl.atomic_add(out, tl.sum(tl.load(x + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)), 0))


@triton.jit
def overlapping_shares(x, out, n, share, STEP: tl.constexpr, BLOCK: tl.constexpr):
    """A program's last block is masked by the tensor's end, and runs into the next one's share."""
    first = tl.program_id(0) * share
    for start in range(first, first + share, BLOCK):
        at = start + tl.arange(0, BLOCK)
        y = tl.load(x + at, mask=at < n) + STEP * tl.program_id(0)
        tl.store(out + at, y, mask=at < n)


@triton.jit
def differences(x, out, N: tl.constexpr):
    """It loads the element before the tensor, and discards it."""
    at = tl.program_id(0) * N + tl.arange(0, N)
    tl.store(out + at, tl.load(x + at) - tl.where(at == 0, 0, tl.load(x + at - 1)))


@triton.jit
def repeated(x, out, n, times, BLOCK: tl.constexpr):
    """The compiler gathers the masked lanes too."""
    at = tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at // times, mask=at < n, other=0), mask=at < n)


@triton.jit
def cleared_labels(x, labels, N: tl.constexpr, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    for start in range(0, N, BLOCK):
        at = row * N + start + tl.arange(0, BLOCK)
        tl.store(x + at, tl.load(x + at) * 2)
    tl.debug_barrier()
    tl.store(x + (row * N + tl.load(labels + row)), 0.0)


@triton.jit
def printing(x, N: tl.constexpr):
    tl.device_print("x", tl.load(x + tl.arange(0, N)))


@triton.jit
def flags_set(x, N: tl.constexpr):
    tl.atomic_or(x + tl.arange(0, N), tl.full((N,), 1, tl.int32) << tl.program_id(0))


@triton.jit
def shifted_in_place(x, n, shift, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + 8 + at, tl.load(x + 8 + at + shift, mask=at < n), mask=at < n)


@triton.jit
def row_starts(x, out, N: tl.constexpr, BLOCK: tl.constexpr):
    at = tl.program_id(0) * N + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at))
