"""The operators of a 7B model's decoder layer, in modelled time on a 910B3.

    python benchmarks/decoder_layer.py [WORD...] [--trials N]

A row tunes one workload, and holds it against the hardware's limit or against another workload.
Words choose rows by name. The exit status is 1 if a row misses its goal.
"""

import argparse
import sys
from typing import Any, NamedTuple

import autotile
from autotile.explanation.explanations import explain_kernel

Document = dict[str, Any]

TOKENS, HIDDEN, INNER, HEADS, HEAD, QKV = 2048, 3584, 18944, 28, 128, 4608


class Row(NamedTuple):
    name: str
    workload: Document
    against: Document | None = None
    """Without one, the limit that its own bytes or arithmetic set."""
    most: float = 1 / 0.6
    """The goal, for its time over the other."""


def tensor(*shape: int, dtype: str = "bfloat16") -> Document:
    return {"shape": list(shape), "dtype": dtype}


def library(op: str, *inputs: Document, **attrs: object) -> Document:
    return {"op": op, "inputs": {f"x{n}": one for n, one in enumerate(inputs)}, "attrs": attrs}


def own(compute: str, **inputs: Document) -> Document:
    return {"op": "own", "inputs": inputs, "compute": compute}


def product(term: str, dtype: str = "bfloat16", **inputs: Document) -> Document:
    compute = f"y[i, j < {QKV}] = sum({term} for k in range({HIDDEN}))"
    return own(compute, **inputs) | {"outputs": {"y": {"dtype": dtype}}}


def rope(angles: int, interleaved: bool = False) -> Document:
    return library("rope", QUERIES, *[tensor(TOKENS, angles)] * 2, interleaved=interleaved)


def cache_write(slots: int) -> Document:
    rows, places = tensor(TOKENS, 4, HEAD), tensor(TOKENS, dtype="int64")
    return library("scatter_rows", tensor(slots, 4, HEAD), rows, places)


STATES, QUERIES = tensor(TOKENS, HIDDEN), tensor(TOKENS, HEADS, HEAD)
POSITIONS, ANGLES = tensor(TOKENS, dtype="int32"), tensor(TOKENS, 64)
LOGITS = tensor(32, 152064, dtype="float32")
IMAGES, FILTERS = tensor(8, 64, 56, 56, dtype="float16"), tensor(64, 64, 3, 3, dtype="float16")
EMBEDDING = {"x": tensor(152064, HIDDEN), "ids": POSITIONS}
WEIGHTS = tensor(QKV, HIDDEN)
PROJECTION = library("matmul", STATES, WEIGHTS, transpose_b=True)
PRODUCTS: list[tuple[str, str, dict[str, Document]]] = [
    ("a scale in the sum", "x[i, k] * w[j, k] * 0.125", {"w": WEIGHTS}),
    ("a weight in the sum", "x[i, k] * w[j, k] * g[k]", {"w": WEIGHTS, "g": tensor(HIDDEN)}),
    (
        "joined weights",
        f"x[i, k] * (q[j, k] if j < {HIDDEN} else kv[j - {HIDDEN}, k])",
        {"q": tensor(HIDDEN, HIDDEN), "kv": tensor(QKV - HIDDEN, HIDDEN)},
    ),
]
ORDERING: list[tuple[str, list[int], Document, float]] = [
    ("argmax", LOGITS["shape"], {}, 2),
    ("cumsum", LOGITS["shape"], {}, 4),
    ("top_k", [4096, 128], {"k": 8}, 6),
]

ROWS = [
    Row("add_rms_norm", library("add_rms_norm", STATES, STATES, tensor(HIDDEN))),
    Row("swiglu", library("swiglu", tensor(TOKENS, 2 * INNER))),
    Row("rope", rope(64)),
    Row("rope, partial", rope(32)),
    Row("rope, interleaved", rope(64, interleaved=True)),
    Row("rope, interleaved and partial", rope(32, interleaved=True)),
    Row("dynamic_quant", library("dynamic_quant", STATES)),
    *(
        Row(
            f"{op} of {dtype}, and reduce_max",
            library(op, tensor(*shape, dtype=dtype), **attrs),
            library("reduce_max", tensor(*shape, dtype=dtype), axis=-1),
            most,
        )
        for op, shape, attrs, most in ORDERING
        for dtype in ("float32", "float16", "bfloat16")
    ),
    Row(
        "spelling: a filtered sum, and cumsum",
        own("y[i, j < 152064] = sum(x[i, k] for k in range(152064) if k <= j)", x=LOGITS),
        library("cumsum", LOGITS),
        1.15,
    ),
    Row(
        "scatter_rows, and a copy",
        cache_write(2**17),
        own("y[t, j] = x[t, j]", x=tensor(TOKENS, 4 * HEAD)),
    ),
    Row("scatter_rows, 64 times the cache", cache_write(2**23), cache_write(2**17), 1.05),
    Row(
        "spelling: rope with a condition, and in halves",
        own(
            "y[t, h, d] = q[t, h, d] * cs[pos[t], d] - q[t, h, d + 64] * cs[pos[t], d + 64] "
            "if d < 64 else q[t, h, d] * cs[pos[t], d - 64] + q[t, h, d - 64] * cs[pos[t], d]",
            q=QUERIES,
            cs=tensor(32768, HEAD),
            pos=POSITIONS,
        ),
        own(
            "y[t, h, p, d] = q[t, h, p, d] * cs[pos[t], 0, d] "
            "+ q[t, h, 1 - p, d] * cs[pos[t], 1, d] * float32(2 * p - 1)",
            q=tensor(TOKENS, HEADS, 2, 64),
            cs=tensor(32768, 2, 64),
            pos=POSITIONS,
        ),
        1.15,
    ),
    Row(
        "spelling: rotate-half, and rope",
        own(
            "other[t, h, d < 128] = -q[t, h, d + 64] if d < 64 else q[t, h, d - 64]\n"
            "y[t, h, d] = q[t, h, d] * c[t, d % 64] + other[t, h, d] * s[t, d % 64]",
            q=QUERIES,
            c=ANGLES,
            s=ANGLES,
        ),
        rope(64),
        1.15,
    ),
    Row(
        "spelling: even and odd lanes, and rope",
        own(
            "y[t, h, d] = q[t, h, d] * c[t, d // 2] "
            "+ (-q[t, h, d + 1] if d % 2 == 0 else q[t, h, d - 1]) * s[t, d // 2]",
            q=QUERIES,
            c=ANGLES,
            s=ANGLES,
        ),
        rope(64, interleaved=True),
        1.15,
    ),
    *(
        Row(
            f"spelling: {cut} beside {HIDDEN - cut}, and a copy",
            own(
                f"y[t, j < {HIDDEN}] = a[t, j] if j < {cut} else b[t, j - {cut}]",
                a=tensor(TOKENS, cut),
                b=tensor(TOKENS, HIDDEN - cut),
            ),
            own("y[t, j] = x[t, j]", x=STATES),
            1.15,
        )
        for cut in (3072, 3000)
    ),
    Row(
        "spelling: an int8 product, and with casts",
        *(
            product(
                term,
                "int32",
                x=tensor(TOKENS, HIDDEN, dtype="int8"),
                w=tensor(QKV, HIDDEN, dtype="int8"),
            )
            for term in ("x[i, k] * w[j, k]", "int32(x[i, k]) * int32(w[j, k])")
        ),
        most=1.15,
    ),
    *(
        Row(f"spelling: {name}, and matmul", product(term, x=STATES, **inputs), PROJECTION, 1.15)
        for name, term, inputs in PRODUCTS
    ),
    Row(
        "spelling: a convolution, and conv2d",
        own(
            "y[n, o, p < 56, q < 56] = sum(x[n, c, p + r - 1, q + s - 1] * w[o, c, r, s] "
            "for c in range(64) for r in range(3) for s in range(3) "
            "if 1 <= p + r <= 56 and 1 <= q + s <= 56)",
            x=IMAGES,
            w=FILTERS,
        ),
        library("conv2d", IMAGES, FILTERS, layout="NCHW", stride=1, padding=1),
        1.15,
    ),
    Row(
        "spelling: a one-hot product, and a gather",
        own("y[t, d] = sum((ids[t] == v) * x[v, d] for v in range(152064))", **EMBEDDING),
        own("y[t, d] = x[ids[t], d]", **EMBEDDING),
        1.15,
    ),
]


def tuned(document: Document, trials: int) -> autotile.Kernel:
    workload = autotile.Workload.from_dict({"target": "ascend910b3", **document})
    result = autotile.tune(workload, ":memory:", trials, verify=False)
    return autotile.compile(workload, dims=result.dims)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("words", nargs="*")
    parser.add_argument("--trials", type=int, default=40)
    options, missed = parser.parse_args(), 0
    print(f"{'':50}{'us':>9}{'other':>9}{'ratio':>7}{'goal':>6}  launches")
    for row in (row for row in ROWS if any(word in row.name for word in options.words or [""])):
        kernel, note = tuned(row.workload, options.trials), ""
        if row.against:
            other = tuned(row.against, options.trials).time_us
        else:
            limit = explain_kernel(kernel).analysis.limit
            other, note = limit.time_us, f"{limit.time_us / kernel.time_us:.0%} of {limit.resource}"
        ratio = kernel.time_us / other
        missed += ratio > row.most
        print(
            f"{row.name:50}{kernel.time_us:9.1f}{other:9.1f}{ratio:7.2f}{row.most:6.2f}"
            f"  {len(kernel.program.launches)}  {note}{'  MISSED' * (ratio > row.most)}",
            flush=True,
        )
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
