"""Hunt in the Triton path: random kernels, through the vendor's compiler, against NumPy.

    python benchmarks/triton/hunt.py FIRST STOP [--keep FOLDER]

Each seed from FIRST up to STOP gives one kernel with eight independent results. Where a compiler
refuses it, its halves are tried. A fault is printed with the smallest term that shows it alone, and
that term's HIVM is kept. It is ours if the HIVM is right, and else the compilers'.
"""

import argparse
import sys
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from hunting.triton_kernels import ROOTS, RandomKernel, write_kernels

from autotile.errors import DimsError

BATCH = 20
"""Kernels in a file. Each file takes a new process."""
FEWEST = 2
"""No fewer results are tried apart, where a compiler refuses them."""


def outcomes(kernel, file, numbers):
    """By term: None if it is right, what is wrong with it, or a compiler's refusal."""
    try:
        return dict.fromkeys(numbers) | kernel.differences(file, numbers)
    except Exception as error:
        is_refusal = isinstance(error, DimsError)
        if len(numbers) <= (FEWEST if is_refusal else 1):
            return dict.fromkeys(
                numbers, error if is_refusal else f"{type(error).__name__}: {error}"
            )
        half = len(numbers) // 2
        parts = outcomes(kernel, file, numbers[:half]) | outcomes(kernel, file, numbers[half:])
        if not (is_refusal or any(parts.values())):
            parts[numbers[0]] = f"in terms {numbers[0]} to {numbers[-1]} together: {error}"
        return parts


def shrunk(kernel, file, number, fault):
    for operand in map(kernel.terms.index, kernel.terms[number].operands):
        if isinstance(own := outcomes(kernel, file, range(operand, operand + 1))[operand], str):
            return shrunk(kernel, file, operand, own)
    return number, fault


def report(kernel, file, number, fault):
    number, fault = shrunk(kernel, file, number, fault)
    print(f"{kernel}; v{number}: {fault[:300]}")
    print(*(f"    {line}" for line in kernel.listing(kernel.terms[number])), sep="\n", flush=True)
    try:
        source = kernel.compiled(file, range(number, number + 1)).source
    except Exception as error:
        source = f"// {error}"
    file.with_name(f"{kernel.name}_v{number}.mlir").write_text(source)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("first", type=int)
    parser.add_argument("stop", type=int)
    parser.add_argument("--keep", type=Path, default=Path("build/triton_hunt"))
    options = parser.parse_args()
    options.keep.mkdir(parents=True, exist_ok=True)
    counts, refusals = Counter[str](), Counter[str]()
    for first in range(options.first, options.stop, BATCH):
        kernels = [RandomKernel(seed) for seed in range(first, min(first + BATCH, options.stop))]
        write_kernels(kernels, file := options.keep.resolve() / f"kernels_{first}.py")
        for kernel in kernels:
            for number, outcome in outcomes(kernel, file, range(ROOTS)).items():
                if isinstance(outcome, DimsError):
                    refusals[str(outcome).rpartition("): ")[2][:100]] += 1
                elif outcome:
                    report(kernel, file, number, outcome)
                counts[
                    "FAILED" if isinstance(outcome, str) else "refused" if outcome else "right"
                ] += 1
        print(f"up to {first + len(kernels)}: {dict(counts)}", flush=True)
        print(*(f"  {n} x {reason}" for reason, n in refusals.most_common(8)), sep="\n", flush=True)
    return int("FAILED" in counts)


if __name__ == "__main__":
    sys.exit(main())
