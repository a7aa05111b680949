"""What fused and grouped matmuls cost beside the bare product, in modelled time on a 910B3.

    python benchmarks/fusion.py [--size N] [--trials N]

Each is tuned, and so is its form without mixed launches.
"""

import argparse
from collections.abc import Iterator
from typing import Any

import autotile

Document = dict[str, Any]


def document(op: str, compute: str | None = None, /, **inputs: list[Any]) -> Document:
    """An input is its extents, then its dtype."""
    tensors = {name: {"shape": spec[:-1], "dtype": spec[-1]} for name, spec in inputs.items()}
    return {"op": op, "target": "ascend910b3", "inputs": tensors, "compute": compute}


def cases(n: int) -> Iterator[tuple[str, Document, Document]]:
    """A name, the workload, and the bare product."""
    half, byte, scale = [n, n, "float16"], [n, n, "int8"], [n, "float32"]
    product = f"sum(a[i, k] * b[k, j] for k in range({n}))"
    gelu = f"""
s[i, j] = {product} + c[j]
y[i, j] = 0.5 * s[i, j] * (1 + tanh(0.79788456 * (s[i, j] + 0.044715 * s[i, j] ** 3)))
"""
    bare = document("matmul", a=half, b=half)
    yield "bias and GELU", document("own", gelu, a=half, b=half, c=[n, "float16"]), bare
    yield "ReLU", document("own", f"y[i, j] = max({product}, 0)", a=half, b=half), bare
    scaled = document("quant_matmul", a=byte, b=byte, rows=scale, columns=scale)
    yield "int8 with scales", scaled, document("matmul", a=byte, b=byte)

    widened = f"y[i, j] = sum(a[i, k] * float16(float16(b[k, j]) * s[j]) for k in range({n}))"
    few = [16, n, "float16"]
    weights = document("own", widened, a=few, b=byte, s=[n, "float16"])
    yield "int8 weights, 16 rows", weights, document("matmul", a=few, b=half)

    for groups, rows in (8, 1024), (32, 125), (128, 2):
        w = [groups, n // 2, n // 4, "float16"]
        x, ends = [groups * rows, n // 2, "float16"], [groups, "int32"]
        batched = document("matmul", a=[groups, rows, n // 2, "float16"], b=w)
        yield (
            f"{groups} groups of {rows} rows",
            document("grouped_matmul", x=x, w=w, ends=ends),
            batched,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--size", type=int, default=4096)
    parser.add_argument("--trials", type=int, default=200)
    options = parser.parse_args()

    def tuned(keys: Document) -> autotile.TuneResult:
        workload = autotile.Workload.from_dict(keys)
        return autotile.tune(workload, ":memory:", options.trials, verify=False)

    print(f"{'modelled us':24}{'ours':>9}{'bare':>9}{'ratio':>7}{'unmixed':>9}")
    for name, keys, bare in cases(options.size):
        ours, bare_us = tuned(keys), tuned(bare).time_us
        unmixed = tuned(keys | {"space": {"units": 1}}) if "units" in ours.dims else ours
        ratio = ours.time_us / bare_us
        print(f"{name:24}{ours.time_us:9.1f}{bare_us:9.1f}{ratio:7.2f}{unmixed.time_us:9.1f}")


if __name__ == "__main__":
    main()
