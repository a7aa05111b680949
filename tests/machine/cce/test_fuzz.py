"""Any text gives a time and a result, or else an AutotileError."""

import os
import random
import re
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np
from kernels import GEN2, library

import autotile

MUTANTS = int(os.environ.get("AUTOTILE_MUTANTS", "120"))
TOKEN = re.compile(r"//.*|\w+(?:\.\w*)?|\s+|<<|>>|[<>=!+-]=|\+\+|&&|.")
WORDS = r"""
    0 1 -1 08 1e999 1.5 0x 4294967296 18446744073709551616 1e3f 'a' "s" ( ) { } [ ] ; , * & | ~ ! ?
    : / % << >> < == = += ++ -- . -> ... \ # #if #define #endif /* */ if else for while do return
    continue break goto sizeof struct enum typedef const static void int float half uint64_t
    __gm__ __ubuf__ __cbuf__ block_idx PIPE_ALL PIPE_S VA0 get_ctrl() get_imm(0) NAN min(1,2) é
    (half) (int8_t) (uint64_t) (float) (void*) [0] [1]={0} {} () switch case
""".split()  # noqa: SIM905


@cache
def originals():
    workloads = (
        library("transpose", [20, 17], perm=[1, 0]),
        library("conv2d", [1, 1, 5, 5, 16], [9, 1, 16, 16], kernel=3, stride=1, padding=1),
        library("matmul", [20, 40], [40, 16], [16], target=GEN2),
        library("bounding_box_encode", [4, 8], [1, 2, 8], [1, 4, "int32"]),
    )
    sources = [autotile.compile(workload, ":memory:").source for workload in workloads]
    example = (Path(__file__).parents[3] / "examples" / "scale.cce").read_text()
    return [TOKEN.findall(text) for text in (*sources, *[example] * 8)]


NUMBERS = "0 1 -1 3 255 65536 (1<<40) block_idx -block_idx (block_idx-1) 0.5f get_ctrl()".split()  # noqa: SIM905
OPERATORS = "+ - * / % << >> & | ^ && || < == !=".split()  # noqa: SIM905


def mutant(seed):
    """Most changes keep the syntax, so that they reach the timer and the executor."""
    draw = random.Random(seed)
    tokens = list(draw.choice(originals()))
    words = [n for n, token in enumerate(tokens) if not token.isspace()]
    for _ in range(draw.choice([1, 1, 2])):
        if draw.random() < 0.7:
            at = draw.choice([n for n in words if tokens[n].isdecimal()])
            left, right = draw.sample([tokens[at], draw.choice(NUMBERS)], 2)
            tokens[at] = draw.choice([left, f"({left} {draw.choice(OPERATORS)} {right})"])
            continue
        at, new = draw.choice(words), draw.choice(WORDS)
        alike = [tokens[n] for n in words if tokens[n][:1].isalnum() == tokens[at][:1].isalnum()]
        tokens[at] = draw.choice(["", new, f"{new} {tokens[at]}", *draw.choices(alike, k=3)])
    return "".join(tokens)


def outcome_of(text):
    try:
        cycles = (kernel := autotile.read_cce(text, blocks=2)).cycles
    except autotile.AutotileError:
        return "refused"
    arguments = kernel.program.arguments
    if cycles > 1e6 or any(one.size > 1e6 for one in arguments):
        return "timed"
    try:
        kernel.run(*(np.zeros(one.size // one.dtype.size, one.dtype.numpy) for one in arguments))
    except autotile.AutotileError:
        return "faults"
    return "runs"


def test_mutants_of_kernels():
    outcomes = Counter(outcome_of(mutant(seed)) for seed in range(MUTANTS))
    assert outcomes.keys() >= {"refused", "faults", "runs"}
