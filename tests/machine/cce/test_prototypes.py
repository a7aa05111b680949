"""Printed source against the vendor's prototypes."""

import re

import numpy as np
import pytest
from host_compiler import compiler_errors, needs_compiler
from kernels import CHIPS, GEN1, GEN2, library
from programs import program

import autotile
from autotile.base.dtypes import F16, U8, U32
from autotile.machine.cce import print_program
from autotile.machine.isa.comparisons import CompareToBits
from autotile.machine.isa.description import Choice, Field, PointerInto, Special
from autotile.machine.isa.elementwise import Conversion
from autotile.machine.isa.instructions import INSTRUCTIONS, operands
from autotile.machine.isa.mad import accumulator_type
from autotile.machine.isa.program import GM, Addresses, Buffer, Call, Literal, Pipe, Pointer
from autotile.machine.simulator.executor import run
from autotile.machine.targets import resolve_target

pytestmark = needs_compiler

WINDOW = {"kernel": 3, "stride": 1, "padding": 1}
CONVOLUTION = [1, 2, 7, 7, 16], [18, 2, 16, 16]


def widest_call(name, dtype, target, pointer):
    """With the largest value that the table allows in each field."""
    instruction = INSTRUCTIONS[name]
    dtypes = {"c": accumulator_type(dtype)}
    if isinstance(instruction, Conversion):
        dtypes = {"dst": instruction.result, "src": instruction.source}
    elif isinstance(instruction, CompareToBits):
        dtypes = {"dst": U8}
    elif name in ("vgather", "vbitsort"):
        dtypes = {"src": U32, "src1": U32}
    special = {
        Special.SCALAR: Literal(1, dtype),
        Special.PIPE: Pipe.V,
        Special.VA_REGISTER: "VA0",
        Special.VA_PAIR: "VA0",
        Special.ADDRESSES: Addresses(pointer("UB", dtype), (0,) * 8),
    }

    def value(operand, kind):
        match kind:
            case PointerInto(memory):
                return pointer(memory, dtypes.get(operand, dtype))
            case Field():
                return kind.limit(target)
            case Choice():
                return max(kind.names)
        return special.get(kind, 0)

    return Call(name, tuple(value(*operand) for operand in operands(name, target).items()))


def source_of(calls, target):
    pointers = {}

    def pointer(memory, dtype):
        buffer = Buffer(f"{memory}_{dtype}", memory, dtype, 1024)
        return pointers.setdefault((memory, dtype), Pointer(buffer, dtype))

    body = [widest_call(name, dtype, target, pointer) for name, dtype in calls]
    tensors = [one for one in pointers.values() if one.buffer.memory == GM]
    local = [one for one in pointers.values() if one.buffer.memory != GM]
    return print_program(program(*body, inputs=tensors, local=local), target)


@pytest.mark.parametrize("chip", CHIPS)
def test_every_instruction_for_every_type(chip):
    target = resolve_target(chip)
    calls = [(name, one) for name, dtypes in target.instructions.items() for one in dtypes or [F16]]
    assert compiler_errors(source_of(calls, target), target) == ""


def test_the_header_refuses_what_the_vendor_would():
    faults = [
        "load_cbuf_to_ca(a, l1, 0, 1, 1, 0, 0, 0);",
        "load_cbuf_to_ca(a, l1, 0, 1, 1, 0, 0, 0, 0);",
        "load_cbuf_to_cb(a, l1, 0, 1, 1, 0, 0, 0, inc);",
        "vbrcb(u, u, 1, 8, 1);",
        "vcmax(u, u, 1, 1, 1, 8, 2);",
        "copy_ubuf_to_gm(x, u, 0, 1, 1, 0, 0, 0);",
        "copy_gm_to_ubuf(x, u, 0, 1, 1, 0, 0);",
        "set_flag(PIPE_V, PIPE_MTE2, EVENT_ID7);",
        "vabs(u, u, 256, 1, 1, 8, 8);",
        "vadds(u, u, 1.0f, 1, 1, 1, 8, 8);",
        "vabs(u, (__ubuf__ half*)l1, 1, 1, 1, 8, 8);",
        "u[0] = l1[0];",
    ]
    head = "void f(__gm__ half* x, __ubuf__ half* u, __cbuf__ half* l1, __ca__ half* a) {"
    errors = compiler_errors("\n".join((head, *faults, "}")), resolve_target(GEN2))
    lines = {int(line) for line in re.findall(r"<stdin>:(\d+):\d+: error", errors)}
    assert lines == set(range(2, 2 + len(faults)))


def test_each_function_says_which_cores_it_is_for():
    def qualifiers(chip):
        source = autotile.compile(library("conv2d", *CONVOLUTION, target=chip, **WINDOW)).source
        source += autotile.compile(library("exp", [64], target=chip)).source
        return re.findall(r'extern "C" (.*)__global__', source)

    assert (qualifiers(GEN1), qualifiers(GEN2)) == (["", ""], ["__cube__ ", "__vector__ "])


def test_a_convolution_resets_the_size_of_its_window_on_l1():
    source = autotile.compile(library("conv2d", *CONVOLUTION, target=GEN2, **WINDOW)).source
    assert source.index("set_l1_3d_size(0);") < source.index("img2colv2")


def test_event_ids_that_are_computed_stay_below_the_reserved_ones():
    workload = library("add", [9000], [9000], target=GEN2)
    kernel = autotile.compile(workload, dims={"i": 256, "blocks": 1})
    six_ids = {"basis": "documented", "source": "Ascend C", "values": {"event_ids": 6}}
    target = resolve_target({"base": GEN2, "constants": [six_ids]})
    assert "(event_t)" in kernel.source
    assert (run(kernel.program, target, np.ones((2, 9000), "f2"))[0] == 2).all()
