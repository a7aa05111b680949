"""Small mixed launches: the cube multiplies tiles, and the vector cores halve them."""

import numpy as np
from programs import GEN2, MTE2, MTE3, V, barrier, gm, load, mask, op, store, sync, ub

from autotile.base.dtypes import F16, F32
from autotile.base.integers import Var, less
from autotile.machine.isa.cross_core import Mode, set_base, signal, wait
from autotile.machine.isa.program import (
    BLOCK_IDX,
    L0A,
    L0B,
    L0C,
    L1,
    SUB_BLOCK_IDX,
    Buffer,
    Call,
    For,
    If,
    Launch,
    Literal,
    Mix,
    Pipe,
    Pointer,
    Program,
    on_units,
)

M, MTE1, FIX = Pipe.M, Pipe.MTE1, Pipe.FIX
TILE, HALF = 256, 128
FULL, FREE = 1, 2


def chip_barrier():
    """For the cube, and for its vector cores. The ids are those of the vendor's `SyncAll`."""
    drain = Call("pipe_barrier", (Pipe.ALL,))
    meeting = signal(Pipe.FIX, 11, Mode.CHIP), wait(11)
    cube = drain, wait(12), *meeting, signal(Pipe.MTE3, 13)
    return cube, (drain, signal(Pipe.MTE3, 12), wait(13))


def on_chip(memory, dtype):
    return Pointer(Buffer(memory.lower(), memory, dtype, TILE * dtype.size), dtype)


STAGED, LEFT, RIGHT, SUMS = *(on_chip(one, F16) for one in (L1, L0A, L0B)), on_chip(L0C, F32)
ROWS = ub("rows", F32, HALF)
LOCAL = tuple(one.buffer for one in (STAGED, LEFT, RIGHT, SUMS, ROWS))


def mixed(cube, vector, inputs=(), outputs=(), workspaces=(), blocks=1, mix=None):
    body = on_units((set_base(), *cube), (set_base(), *vector))
    tensors = (tuple(one.buffer for one in group) for group in (inputs, outputs, workspaces))
    return Program(*tensors, (Launch("kernel", blocks, LOCAL, body, mix=mix or Mix()),))


def operands(x):
    return (
        op("copy_gm_to_cbuf", STAGED, x, length=16, target=GEN2),
        *sync(MTE2, MTE1),
        op("load_cbuf_to_ca", LEFT, STAGED, target=GEN2),
        op("load_cbuf_to_cb", RIGHT, STAGED, target=GEN2),
        *sync(MTE1, MTE2),
        *sync(MTE1, M),
    )


def mad(unit_flag=0, init=1):
    return op("mad", SUMS, LEFT, RIGHT, 16, 16, 16, init=init, unit_flag=unit_flag, target=GEN2)


def fixpipe(to, sums=SUMS, **modes):
    shape = {"n": 16, "m": 16, "dst_stride": 16, "src_stride": 16, "nz2nd": 1}
    return Call("set_nd_para", (1,)), op(
        "copy_matrix_cc_to_gm", to, sums, **shape, **modes, target=GEN2
    )


def square(to, x, unit_flag=False):
    """to = x @ x.T, for tiles of 16 by 16."""
    if unit_flag:
        return *operands(x), mad(3), *sync(M, MTE1), *fixpipe(to, unit_flag=3)
    return *operands(x), mad(), *sync(M, MTE1), *sync(M, FIX), *fixpipe(to), *sync(FIX, M)


def halve(to, tile, loaded=()):
    """Each vector core takes eight rows."""
    own = SUB_BLOCK_IDX * HALF
    return (
        load(ROWS, tile + own, 16),
        *loaded,
        *sync(MTE2, V),
        mask(64),
        op("vmuls", ROWS, ROWS, Literal(0.5, F32), 2),
        *sync(V, MTE3),
        store(to + own, ROWS, 16, target=GEN2),
        *sync(MTE3, MTE2),
    )


def ring(tiles, blocks=1, slots=2, *, unit_flag=False, full=True, free=True, lag=0, trips=None):
    """y = x @ x.T / 2 for each tile, through `slots` tiles of workspace in each group. The vector
    cores' loop is `lag` trips behind. With `trips`, a function of a task's number, a block has
    `tiles` tasks that go over that many tiles."""
    task, i, j = Var("task"), Var("i"), Var("j")
    count = trips(task * blocks + BLOCK_IDX) if trips else tiles
    x, y = gm("x", F16, blocks * tiles * TILE), gm("y", F32, blocks * tiles * TILE)
    passed = gm("passed", F32, blocks * slots * TILE)

    def slot(trip):
        return passed + (BLOCK_IDX * slots + trip % slots) * TILE

    def tile(trip):
        return (BLOCK_IDX * tiles + trip) * TILE

    produce = (
        *[wait(FREE)] * free,
        *square(slot(i), x + tile(i), unit_flag),
        *[signal(FIX, FULL)] * full,
    )
    consume = (
        *[wait(FULL)] * full,
        *halve(y + tile(j - lag), slot(j - lag), [signal(MTE2, FREE)] * free),
    )
    cube = For(i, 0, count, produce), *[wait(FREE)] * slots * free
    late = (If(less(j, lag), (mask(),), consume),) if lag else consume
    vector = *[signal(MTE2, FREE)] * slots * free, For(j, 0, count + lag, late)
    if trips:
        cube, vector = ((For(task, 0, tiles, body),) for body in (cube, vector))
    return mixed((*cube, barrier()), (*vector, barrier()), [x], [y], [passed], blocks)


def data(kernel):
    count = kernel.inputs[0].size // 2
    return np.random.default_rng(0).integers(-4, 5, count).astype(np.float16)


def exchange(blocks, barriers=None):
    """Each cube works for longer than the one before, and its neighbour takes its result."""
    x, y, w = (gm(n, t, blocks * TILE) for n, t in zip("xyw", (F16, F32, F32), strict=True))
    on_cube, on_vectors = barriers or chip_barrier()
    own, other = BLOCK_IDX * TILE, (BLOCK_IDX + 1) % blocks * TILE
    work = For(Var("again"), 0, BLOCK_IDX + 1, (*square(w + own, x + own), barrier(FIX)))
    return mixed((work, *on_cube), (*on_vectors, *halve(y + own, w + other)), [x], [y], [w], blocks)
