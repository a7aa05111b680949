"""Shorthand for writing small instruction programs by hand."""

import numpy as np

from autotile.base.dtypes import F16, DType
from autotile.base.integers import Var, ceil_div, less
from autotile.machine.isa.instructions import signature
from autotile.machine.isa.program import (
    BLOCK_IDX,
    GM,
    UB,
    Buffer,
    Call,
    For,
    If,
    Launch,
    Let,
    Literal,
    Pipe,
    Pointer,
    Program,
)
from autotile.machine.targets import resolve_target

GEN1, GEN2 = resolve_target("ascend910"), resolve_target("ascend910b1")
S, V, MTE2, MTE3, ALL = Pipe.S, Pipe.V, Pipe.MTE2, Pipe.MTE3, Pipe.ALL


def gm(name, dtype, count):
    return Pointer(Buffer(name, GM, dtype, count * dtype.size), dtype)


def ub(name, dtype, count, address=0):
    return Pointer(Buffer(name, UB, dtype, count * dtype.size, address), dtype)


def dtype_of(array):
    return DType(np.asarray(array).dtype.name)


def op(name, *leading, target=GEN1, **named):
    """A call whose other operands describe one dense repeat or burst."""

    def default(operand):
        if operand in ("repeat", "bursts") or operand.endswith("_block"):
            return 1
        return 8 if operand.endswith("_repeat") else 0

    rest = signature(name, target)[len(leading) :]
    assert set(named) <= set(rest)
    return Call(name, (*leading, *(named.get(operand, default(operand)) for operand in rest)))


def mask(lanes=128):
    return Call("set_vector_mask", divmod((1 << lanes) - 1, 1 << 64))


def barrier(pipe=ALL):
    return Call("pipe_barrier", (pipe,))


def set_flag(source, destination, event=0):
    return Call("set_flag", (source, destination, event))


def wait_flag(source, destination, event=0):
    return Call("wait_flag", (source, destination, event))


def sync(source, destination, event=0):
    return set_flag(source, destination, event), wait_flag(source, destination, event)


def load(dst, src, blocks=1, **named):
    return op("copy_gm_to_ubuf", dst, src, length=blocks, **named)


def store(dst, src, blocks=1, **named):
    return op("copy_ubuf_to_gm", dst, src, length=blocks, **named)


def program(*body, inputs=(), outputs=(), workspaces=(), local=(), blocks=1, name="kernel"):
    inputs, outputs, workspaces, local = (
        tuple(pointer.buffer for pointer in group) for group in (inputs, outputs, workspaces, local)
    )
    return Program(inputs, outputs, workspaces, (Launch(name, blocks, local, body),))


def halving(tiles, blocks, tile=2048, target=GEN1, buffers=2):
    """y = x / 2, with tiles dealt to the blocks in turn."""
    x, y = gm("x", F16, tiles * tile), gm("y", F16, tiles * tile)
    x_ub = ub("x_ub", F16, buffers * tile)
    y_ub = ub("y_ub", F16, buffers * tile, address=x_ub.buffer.size)
    turn, at = Var("turn"), Var("at")
    slot = turn % buffers
    x_slot, y_slot = x_ub + slot * tile, y_ub + slot * tile
    returns = [(*pair, copy) for pair in ((V, MTE2), (MTE3, V)) for copy in range(buffers)]
    step = (
        Let(at, (turn * blocks + BLOCK_IDX) * tile),
        wait_flag(V, MTE2, slot),
        load(x_slot, x + at, tile // 16),
        *sync(MTE2, V, slot),
        wait_flag(MTE3, V, slot),
        op("vmuls", y_slot, x_slot, Literal(0.5, F16), tile // 128),
        set_flag(V, MTE2, slot),
        *sync(V, MTE3, slot),
        store(y + at, y_slot, tile // 16, target=target),
        set_flag(MTE3, V, slot),
    )
    work = (
        mask(),
        *(set_flag(*flag) for flag in returns),
        For(turn, 0, ceil_div(tiles - BLOCK_IDX, blocks), step),
        *(wait_flag(*flag) for flag in returns),
        barrier(),
    )
    body = If(less(BLOCK_IDX, tiles), work)
    return program(body, inputs=[x], outputs=[y], local=[x_ub, y_ub], blocks=blocks)
