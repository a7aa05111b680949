import random
import re
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from host_compiler import compiler_errors, needs_compiler
from programs import GEN1, gm, halving, load, mask, op, program, ub

from autotile.base.dtypes import BF16, F16, F32, I32, U16
from autotile.base.integers import OPERATORS, Op, Var, evaluate, less, minimum
from autotile.base.ranges import Range
from autotile.compiler.emission.elementwise import set_leading
from autotile.machine.cce import print_program
from autotile.machine.isa.program import (
    BLOCK_IDX,
    Addresses,
    Assign,
    Call,
    Comment,
    Element,
    ElementStore,
    For,
    If,
    Let,
    Literal,
)
from autotile.machine.isa.ranged import RangedLaunch

A, N, M = ub("a", I32, 64), Var("n"), Var("m")


def lines(*body):
    source = print_program(program(*body, local=[A]), GEN1)
    return [line.strip() for line in source.split("bytes\n")[-1].splitlines()[:-1]]


def test_a_whole_kernel():
    source = print_program(halving(100, 32), GEN1)
    assert '\n// blocks: 32\nextern "C" __global__ __aicore__ void kernel(\n' in source
    assert {
        "__gm__ half* __restrict__ x,  // input, 409600 bytes",
        "__ubuf__ half* y_ub = (__ubuf__ half*)get_imm(8192);  // 8192 bytes",
        "set_vector_mask((uint64_t)-1, (uint64_t)-1);",
        "set_flag(PIPE_V, PIPE_MTE2, EVENT_ID1);",
        "const int64_t at = (turn * 32 + block_idx) * 2048;",
        "wait_flag(PIPE_V, PIPE_MTE2, (event_t)(turn % 2));",
        "copy_gm_to_ubuf(x_ub + turn % 2 * 2048, x + at, 0, 1, 128, 0, 0);",
    } <= {line.strip() for line in source.splitlines()}


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (N * 4 + M - 3, "n * 4 + m - 3"),
        (N - (M + 1), "n - (m + 1)"),
        (N * (M // 2), "n * (m / 2)"),
        (minimum(N + 1, 8) * 2, "MIN(n + 1, 8) * 2"),
        (Element(A + N) * 4096, "(int64_t)a[n] * 4096"),
        (Element(replace(A, dtype=U16) + 1), "((__ubuf__ uint16_t*)a)[1]"),
    ],
)
def test_expressions(value, text):
    assert lines(Assign(Var("r"), value)) == [f"int64_t r = {text};"]


@needs_compiler
def test_c_gives_expressions_the_values_that_we_do():
    def expression(depth):
        if not depth:
            return generator.choice([N, M, generator.randint(0, 9)])
        name, left, right = generator.choice(list(OPERATORS)), *map(expression, [depth - 1] * 2)
        if name in ("//", "%"):
            return Op(name, Op("max", left, 0), Op("max", right, 1))
        if name in ("<<", ">>"):
            return Op(name, Op("max", left, 0), Op("max", Op("min", right, 3), 0))
        return Op(name, left, right)

    generator = random.Random(0)
    source = "#define MIN(a, b) ((a) < (b) ? (a) : (b))\n#define MAX(a, b) (-MIN(-(a), -(b)))\n"
    source += "constexpr int64_t n = 100, m = 7;\n"
    for value in (expression(3) for _ in range(200)):
        (line,) = lines(Assign(Var("r"), value))
        source += f"static_assert(({line[12:-1]}) == {evaluate(value, {N: 100, M: 7})});\n"
    assert compiler_errors(source) == ""


@pytest.mark.parametrize("dtype", [F16, BF16, F32])
@pytest.mark.parametrize("value", [0.1, -1 / 3, 65504, 6e-8, 1, -0.0])
def test_literals_read_back_exactly(value, dtype):
    (line,) = lines(op("vector_dup", replace(A, dtype=dtype), Literal(value, dtype)))
    digits = re.search(r"[ )](-?\d[\d.e+-]*)f,", line)[1]
    assert re.search("[.e]", digits)
    assert np.float32(digits).tobytes() == np.float32(dtype.numpy.type(value)).tobytes()


def test_programs_between_passes_print_too():
    unlisted = ub("unlisted", F16, 16)
    assert lines(Call("to_be_emitted", (unlisted + N, "fast"))) == [
        "to_be_emitted(unlisted + n, fast);"
    ]


@needs_compiler
def test_any_names_and_comments_compile():
    names = ["int", "x", "x", "x_1", "2 wide", "", "é", "vmuls", "PIPE_V", "block_idx", "int64_t"]
    names += ["__gm__", "MIN", "half", "VA0", "linux", "INT32_MAX", "va0_addresses", "kernel"]
    tensors = [gm(name, F16, 16) for name in names]
    local = [ub(name, F16, 256) for name in names]
    i, r, bits = Var("x"), Var("x"), replace(local[0], dtype=U16)
    addresses = Addresses(bits + i, tuple(range(0, 128, 16)))
    body = [load(dst, src) for dst, src in zip(local, tensors, strict=True)]
    for text in ("ends */ here", "two\nlines\r#error", "joins \\", "joins \\ ", "joins ??/"):
        named = Var(text)
        body += Comment(text), Let(named, minimum(BLOCK_IDX, 3)), ElementStore(bits, named)
    literals = [(np.inf, F32), (-np.inf, F16), (np.nan, F16), (-(2**31), I32), (65535, U16)]
    for value, dtype in literals:
        body.append(op("vector_dup", replace(bits, dtype=dtype), Literal(value, dtype)))
    loop = (
        mask(70),
        Assign(r, Element(bits + i)),
        If(
            less(r, 4),
            (op("vector_dup", replace(bits, dtype=I32), r + 1),),
            (ElementStore(bits, 0),),
        ),
        *(Call("set_va_reg_sb", ("VA0", addresses)) for _ in range(2)),
        Call("scatter_vnchwconv_b16", ("VA0", "VA2", 1, 0, 0)),
    )
    awkward = program(*body, For(i, 0, 2**40, loop), inputs=tensors, local=local, name="for")
    assert (
        compiler_errors(print_program(replace(awkward, launches=2 * awkward.launches), GEN1)) == ""
    )
    assert compiler_errors(print_program(halving(100, 32), GEN1)) == ""


@needs_compiler
def test_c_makes_the_mask_of_every_number_of_lanes(tmp_path):
    size = Range("n", 1, 128)
    launch = RangedLaunch("kernel", 1, (), set_leading(size), (size,), 1)
    source = print_program(replace(halving(100, 32), launches=(launch,)), GEN1) + (
        "#include <stdio.h>\n"
        'void set_vector_mask(uint64_t high, uint64_t low) { printf("%lx%016lx ", high, low); }\n'
        "int main() { for (int n = 1; n <= 128; ++n) kernel({}, {}, n); }\n"
    )
    binary = tmp_path / "masks"
    assert compiler_errors(source, binary=binary) == ""
    masks = subprocess.run([binary], text=True, capture_output=True, check=True).stdout.split()
    assert [int(mask, 16) for mask in masks] == [2**n - 1 for n in range(1, 129)]
