"""What ten times the usual input costs to read, in CPU time and in peak memory.

python benchmarks/scaling.py [WORD...]    # the inputs whose names hold one; by default all
"""

import gc
import json
import sys
import tempfile
import time
import tracemalloc
import uuid
from collections.abc import Callable
from pathlib import Path

import onnx

import autotile
from autotile.exports.importing import import_dims
from autotile.loading.records import load_records
from autotile.store import Key
from autotile.triton.hivm.syntax import parse_module


def workload(n: int) -> dict[str, object]:
    return {"op": "softmax", "inputs": {"x": {"shape": [4096 + n, 1000], "dtype": "float16"}}}


def workloads(count: int) -> bytes:
    return "\n---\n".join(json.dumps(workload(n)) for n in range(count)).encode()


def compute(count: int) -> bytes:
    lines = [f"t{n}[i, j] = exp(x[i, j] * {n}.5) - x[i, 999 - j]" for n in range(count)]
    outputs = {f"t{n}": {} for n in range(count)}
    return json.dumps(workload(7) | {"compute": lines, "outputs": outputs}).encode()


def graph(count: int) -> bytes:
    """A tree of sums over exponentials."""

    def tensor(n: int) -> dict[str, object]:
        return {"tensor_name": f"t{n}", "shape": [64, 64], "data_type": "float32"}

    def operation(n: int) -> dict[str, object]:
        name, operands = ("Add", (2 * n, 2 * n + 1)) if 2 * n < count else ("Exp", (0,))
        inputs = [[tensor(operand)] for operand in operands]
        return {"name": name, "input_desc": inputs, "output_desc": [tensor(n)]}

    ends = {"input_desc": [[tensor(0)]], "output_desc": [tensor(1)]}
    return json.dumps(
        {"op": "Fused", "op_desc": [*map(operation, range(count, 0, -1))], **ends}
    ).encode()


def network(count: int) -> bytes:
    blocks = "\n".join(
        f"a{n} = MatMul(x{n}, w) b{n} = Relu(a{n}) c{n} = Add(b{n}, x{n}) x{n + 1} = Softmax(c{n})"
        for n in range(count // 4)
    )
    signature = f"(float[64, 64] x0, float[64, 64] w) => (float[64, 64] x{count // 4})"
    text = f'<ir_version: 9, opset_import: ["": 17]> net {signature} {{ {blocks} }}'
    return onnx.parser.parse_model(text).SerializeToString()


def program(count: int) -> bytes:
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
    from exported_programs import archived, perceptron

    return archived(perceptron(count // 2))


def profile(count: int) -> bytes:
    """One row in a hundred is of a new shape."""
    rows = (f'Exp,{n % 97}.5,"{n // 100 + 1},64",FLOAT16\n' for n in range(count))
    return "".join(["OP Type,Task Duration(us),Input Shapes,Input Data Types\n", *rows]).encode()


def records(count: int) -> bytes:
    entries = ({"workload": workload(n), "dims": {"blocks": 1}, "time_us": 5} for n in range(count))
    return "\n".join(map(json.dumps, entries)).encode()


def listed_values(count: int) -> bytes:
    ids = {"shape": [count], "dtype": "int32", "values": [n * 7 % 1000 for n in range(count)]}
    return json.dumps({"op": "relu", "inputs": {"ids": ids}}).encode()


def triton_source(count: int) -> bytes:
    """Each function calls the one before it."""
    bodies = (f"def f{n + 1}(x):\n    return f{n}(x) * {n}.5 + tl.exp(x)\n" for n in range(count))
    kernel = f"def kernel(x):\n    f{count}(x)\n"
    return "\n@triton.jit\n".join(["import triton", *bodies, kernel]).encode()


def key_of_kernel(path: Path) -> object:
    """The comment is new each time, so that no earlier reading serves."""
    path.write_text(f"# {uuid.uuid4()}\n{path.read_text()}")
    args = {"x": {"shape": [64], "dtype": "float16"}}
    return Key.of(
        autotile.Workload.from_dict({"triton": f"{path}:kernel", "args": args, "grid": 1})
    )


def hivm(count: int) -> bytes:
    sums = (
        f'%{n + 1} = "arith.addi"(%{n}, %{n}) : (i32, i32) -> i32 loc("k.py":{n}:4)'
        for n in range(count)
    )
    first = '%0 = "arith.constant"() <{value = 1 : i32}> : () -> i32'
    return "\n".join(['"builtin.module"() ({', first, *sums, "}) : () -> ()"]).encode()


def import_afresh(path: Path) -> object:
    return import_dims(str(path), ":memory:")


Read = Callable[[Path], object]
CASES: dict[str, tuple[int, str, Callable[[int], bytes], Read]] = {
    "workloads in a YAML file": (100, ".yaml", workloads, autotile.load),
    "lines of `compute`": (50, ".json", compute, autotile.load),
    "operations in a `.info` file": (100, ".info", graph, autotile.load),
    "ONNX nodes": (400, ".onnx", network, autotile.load),
    "nodes of a `.pt2` file": (400, ".pt2", program, autotile.load),
    "rows of a profile": (10_000, ".csv", profile, autotile.load),
    "listed `values`": (10_000, ".json", listed_values, autotile.load),
    "functions that a Triton kernel calls": (100, ".py", triton_source, key_of_kernel),
    "lines of HIVM": (2000, ".mlir", hivm, lambda path: parse_module(path.read_text())),
    "measurement records": (200, ".jsonl", records, load_records),
    "entries of a dims import": (10, ".json", records, import_afresh),
}


def seconds(read: Read, path: Path) -> float:
    gc.collect()
    start = time.process_time()
    read(path)
    return time.process_time() - start


def megabytes(read: Read, path: Path) -> float:
    gc.collect()
    tracemalloc.start()
    read(path)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / 1e6


def main() -> None:
    print("| input | usual | s | MB | ten times: time | memory |\n|---|--:|--:|--:|--:|--:|")
    for name, (usual, suffix, write, read) in CASES.items():
        if sys.argv[1:] and not any(word in name for word in sys.argv[1:]):
            continue
        with tempfile.TemporaryDirectory() as folder:
            warm_up, small, large = paths = [Path(folder, f"{n}{suffix}") for n in range(3)]
            for path, count in zip(paths, (4, usual, 10 * usual), strict=True):
                path.write_bytes(write(count))
            read(warm_up)
            (time_s, large_s), (size, large_size) = (
                [measure(read, path) for path in (small, large)] for measure in (seconds, megabytes)
            )
        ratios = f"{large_s / time_s:.1f}x | {large_size / size:.1f}x"
        print(f"| {name} | {usual:,} | {time_s:.2f} | {size:.1f} | {ratios} |", flush=True)


if __name__ == "__main__":
    main()
