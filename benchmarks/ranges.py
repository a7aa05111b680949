"""How close one ranged kernel comes to tuning each size alone, and whether it is right.

    python benchmarks/ranges.py [FILE...] [--target T]... [--only NAME]... [--random N] [--trials N]

Each workload is tuned once over its ranges. It is then compared, at sizes spread evenly on a
logarithmic scale and at some random ones, with the same workload tuned for that size alone, with as
many trials and a database of its own. It is executed at the random sizes.
Times are modelled. The exit status is 1 if a mean is more than 10% behind.
"""

import argparse
import random
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import mean

import autotile
from autotile.base.ranges import Point, points_of, spread
from autotile.compiler.kernels import RangedKernel
from autotile.compiler.verification import verify_at
from autotile.language.pieces import tilings_in

EXAMPLE = Path(__file__).parents[1] / "examples" / "serving.yaml"
GOAL = 1.10
SPREAD = {1: 5, 2: 3}
"""Values of each size, by how many sizes there are."""


def more_workloads(target: str) -> Iterator[autotile.Workload]:
    """Products in which other sides than the rows vary, and attention as a 7B model has it."""

    def workload(name: str, op: str, ranges: dict, *shapes: list, **attrs) -> autotile.Workload:
        inputs = {f"x{n}": {"shape": shape, "dtype": "float16"} for n, shape in enumerate(shapes)}
        document = {"name": name, "op": op, "ranges": ranges, "inputs": inputs, "attrs": attrs}
        return autotile.Workload.from_dict(document, target=target)

    most = [1, 8192]
    yield workload("columns", "matmul", {"n": most}, [512, 1024], ["n", 1024], transpose_b=True)
    yield workload("depth", "matmul", {"k": most}, ["k", 512], ["k", 1024], transpose_a=True)
    yield workload("rows_by_columns", "softmax", {"m": [1, 1024], "n": [64, 8192]}, ["m", "n"])
    if (
        one := workload(
            "prefill",
            "attention",
            {"tokens": [1, 4096]},
            *heads(1, "tokens", "tokens"),
            causal=True,
        )
    ).target.cube_is_separate:
        yield one
        sizes = {"tokens": [1, 512], "context": [512, 8192]}
        yield workload("chunked", "attention", sizes, *heads(1, "tokens", "context"), causal=True)
        sizes = {"batch": [1, 64], "context": [16, 8192]}
        yield workload("decode", "attention", sizes, *heads("batch", 1, "context"))


def heads(batch: int | str, queries: int | str, keys: str) -> list[list]:
    return [[batch, queries, 28, 128], [batch, keys, 4, 128], [batch, keys, 4, 128]]


def compare(workload: autotile.Workload, count: int, trials: int, check: bool) -> float:
    ranges, draw, start = workload.ranges, random.Random(0), time.process_time()
    result = autotile.tune(workload, ":memory:", trials, verify=False)
    seconds = time.process_time() - start
    kernel = autotile.compile(workload, dims=result.dims)
    assert isinstance(kernel, RangedKernel)
    even = points_of(ranges, [spread(size.sizes, SPREAD[len(ranges)]) for size in ranges])
    drawn = [
        {s.name: round(s.least * (s.most / s.least) ** draw.random()) for s in ranges}
        for _ in range(count)
    ]

    def ratios(points: Iterable[Point]) -> list[float]:
        return [
            one.time_us / autotile.tune(one.workload, ":memory:", trials, verify=False).time_us
            for one in (kernel.at(**point) for point in points)
        ]

    judged, others = ratios(even), ratios(drawn)
    extents = [verify_at(kernel, point) for point in drawn if check]
    worst, where = max(zip(judged + others, even + drawn, strict=True), key=lambda pair: pair[0])
    print(
        f"| {workload.name} | {workload.target.name} | {len([*tilings_in(result.dims)])} "
        f"| {seconds:.0f} | {mean(judged):.3f} | {mean(others):.3f} "
        f"| {worst:.2f} at {' by '.join(map(str, where.values()))} "
        f"| {len(extents)} ({extents.count('sampled')} sampled) |",
        flush=True,
    )
    return max(mean(judged), mean(others))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--target", action="append")
    parser.add_argument("--only", action="append", help="the name of a workload")
    parser.add_argument("--random", type=int, default=3, help="how many random sizes")
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--no-verify", action="store_true")
    options = parser.parse_args()
    print("| workload | target | pieces | CPU s to tune | even | random | worst | sizes run |")
    print("|---" * 8 + "|")
    means = []
    for target in options.target or ["ascend910", "ascend910b3"]:
        files = options.files or [EXAMPLE]
        workloads = [one for file in files for one in autotile.load(file, target=target)]
        for workload in workloads if options.files else [*workloads, *more_workloads(target)]:
            if workload.name in (options.only or [workload.name]):
                count = max(options.random, 1)
                means.append(compare(workload, count, options.trials, not options.no_verify))
    return int(max(means) > GOAL)


if __name__ == "__main__":
    sys.exit(main())
