"""How close one ranged kernel comes to tuning each size alone, and whether it is right.

    python benchmarks/ranges.py [FILE...] [--target T]... [--random N] [--trials N]

Each workload is tuned once over its range. It is then compared, at the range's ends, the powers of
two and some random sizes, with the same workload tuned for that size alone, with as many trials
and a database of its own. It is executed at both sides of every boundary and at the random sizes.
Times are modelled. The exit status is 1 if a mean is more than 10% behind.
"""

import argparse
import random
import sys
from collections.abc import Iterable
from pathlib import Path
from statistics import mean

import autotile
from autotile.compiler.kernels import RangedKernel
from autotile.compiler.verification import verify_at

EXAMPLE = Path(__file__).parents[1] / "examples" / "serving.yaml"
GOAL = 1.10


def compare(workload: autotile.Workload, count: int, trials: int, check: bool) -> float:
    size, draw = workload.range, random.Random(0)
    assert size
    result = autotile.tune(workload, ":memory:", trials, verify=False)
    kernel = autotile.compile(workload, dims=result.dims)
    assert isinstance(kernel, RangedKernel)
    ends = [piece["up_to"] for piece in result.dims["pieces"]]
    drawn = sorted(
        round(size.least * (size.most / size.least) ** draw.random()) for _ in range(count)
    )

    def ratios(sizes: Iterable[int]) -> list[float]:
        fixed = (kernel.at(**{size.name: n}) for n in sizes)
        return [
            one.time_us / autotile.tune(one.workload, ":memory:", trials, verify=False).time_us
            for one in fixed
        ]

    judged, others = ratios(size.sizes), ratios(drawn)
    checked = sorted({size.least, *ends, *(end + 1 for end in ends[:-1]), *drawn}) if check else []
    extents = [verify_at(kernel, n) for n in checked]
    worst, where = max(zip(judged + others, size.sizes + drawn, strict=True))
    print(
        f"| {workload.name} | {workload.target.name} | {', '.join(map(str, ends))} "
        f"| {mean(judged):.3f} | {mean(others):.3f} | {worst:.2f} at {where} "
        f"| {len(checked)} ({extents.count('sampled')} sampled) |",
        flush=True,
    )
    return max(mean(judged), mean(others))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="*", type=Path, default=[EXAMPLE])
    parser.add_argument("--target", action="append")
    parser.add_argument("--random", type=int, default=8, help="how many random sizes")
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--no-verify", action="store_true")
    options = parser.parse_args()
    print("| workload | target | pieces end at | powers of two | random | worst | sizes run |")
    print("|---" * 7 + "|")
    means = [
        compare(workload, max(options.random, 1), options.trials, not options.no_verify)
        for target in options.target or ["ascend910", "ascend910b3"]
        for file in options.files
        for workload in autotile.load(file, target=target)
    ]
    return int(max(means) > GOAL)


if __name__ == "__main__":
    sys.exit(main())
