"""The cube's one instruction: a product of matrices, added to L0C."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from autotile.base.aliases import Array
from autotile.base.dtypes import F32, I32, DType
from autotile.base.integers import ceil_div, round_up
from autotile.errors import ExecutionError
from autotile.machine.isa import fractals
from autotile.machine.isa.description import (
    Access,
    Action,
    Arguments,
    Cost,
    Field,
    Instruction,
    OperandKind,
    Operation,
    PointerInto,
    require_zero,
)
from autotile.machine.isa.fractals import FRACTAL_BYTES, ROWS
from autotile.machine.isa.program import ALIGNMENTS, BT, L0A, L0B, L0C, Pipe
from autotile.machine.isa.unit_flag import unit_flag_of
from autotile.machine.targets import Target

_FRACTALS_IN_FLIGHT = 10
"""CATLASS puts a barrier after every mad with fewer result fractals than this."""


def accumulator_type(operands: DType) -> DType:
    return F32 if operands.is_float else I32


def needs_barrier(m: int, n: int) -> bool:
    """Whether a mad is so small that the next one could overtake its result."""
    return bool(ceil_div(m, ROWS) * ceil_div(n, ROWS) < _FRACTALS_IN_FLIGHT)


@dataclass(frozen=True, eq=False)
class MultiplyAdd(Operation):
    """The cube's matrix product, `mad`. It starts from zero if `init`, else from the start of the
    bias table if `from_bias`, else from C. The lanes of C's fractals beyond m and n become
    poison."""

    cost_operands = ("a", "m", "k", "n")

    def element_type(self, pointers: Mapping[str, DType]) -> DType:
        dtype = super().element_type({name: pointers[name] for name in "ab"})
        if pointers["c"] is not accumulator_type(dtype):
            raise ExecutionError(f"c points at {pointers['c']}, not {accumulator_type(dtype)}")
        return dtype

    def decode(self, arguments: Arguments) -> Action | None:
        require_zero(arguments, "feat_offset", "smask_offset", "weight_offset")
        m, k, n, dtype, summed = (arguments[name] for name in "mknac")
        if not (m and k and n):
            return None
        if m == 1:
            raise ExecutionError("m = 1 selects the matrix-vector mode, which is not modelled")
        k_multiple = 2 if arguments.get("k_align") and dtype is F32 else 1
        rows = round_up(m, ROWS)
        whole = fractals.result(summed, rows, n, rows)
        c = Access("c", whole, ALIGNMENTS[L0C])
        reads = [
            Access("a", fractals.left_operand(dtype, m, k, k_multiple), FRACTAL_BYTES),
            Access("b", fractals.right_operand(dtype, n, k), FRACTAL_BYTES),
        ]
        if not arguments["init"]:
            bias = Access(BT, fractals.result(summed, 1, n, 1))
            reads.append(bias if arguments.get("from_bias") else c)
        # BLAS has no integers.
        exact: type[np.floating] = np.float32 if dtype.is_float else np.float64

        def multiply(a: Array, b: Array, start: Array | None = None) -> tuple[Array]:
            product = (a[:m, :k].astype(exact) @ b[:n, :k].astype(exact).T).astype(summed.numpy)
            if start is not None:
                product += start[:m, :n]
            return (fractals.filled_out(product, whole),)

        is_ordered, flag = not needs_barrier(m, n), unit_flag_of(arguments)
        return Action(tuple(reads), (c,), multiply, orders_its_pipe=is_ordered, unit_flag=flag)

    def cost(self, arguments: Arguments, target: Target) -> Cost:
        m, k, n, dtype = (arguments[name] for name in "mkna")
        products = ceil_div(m, ROWS) * ceil_div(k, dtype.lanes) * ceil_div(n, ROWS)
        slope = target["mad.float32_slope" if dtype is F32 else "mad.slope"]
        return Cost(target["mad.start_cycles"] + products * slope, target["mad.latency_cycles"])


def mad() -> Iterator[Instruction]:
    extras = {
        "feat_offset": 8,
        "smask_offset": 8,
        "unit_flag": 2,
        "k_align": 1,
        "weight_offset": 1,
        "from_bias": 1,
    }
    operands: dict[str, OperandKind] = {
        "c": PointerInto(L0C),
        "a": PointerInto(L0A),
        "b": PointerInto(L0B),
        **dict.fromkeys("mkn", Field(12)),
        **{name: Field(bits, is_extra=True) for name, bits in extras.items()},
        "init": Field(1),
    }
    yield MultiplyAdd("mad", Pipe.M, operands)
