"""Hunt for miscompiles: execute random kernels, and hold them against the reference.

    python benchmarks/hunt.py FIRST STOP [--huge] [--family NAME]

Each seed from FIRST up to STOP gives one workload and one set of dims, so a run can be resumed or
shared out by ranges, and `FIRST FIRST+1` repeats one case. A failure is printed once it has been
shrunk, as a workload file and its dims.
"""

import argparse
import gc
import json
import sys
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from hunting import case_of, outcome_of, shrunk
from random_workloads import FAMILIES

REPORT_EVERY = 1000


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("first", type=int)
    parser.add_argument("stop", type=int)
    parser.add_argument(
        "--huge", action="store_true", help="tensors of up to 2**34 elements, checked on a sample"
    )
    parser.add_argument(
        "--family",
        choices=[*FAMILIES, "attention", "products", "spellings"],
        help="draw only from this",
    )
    options = parser.parse_args()
    gc.set_threshold(100_000)  # at the default, collections take a fifth of the time
    counts = Counter[str]()
    for seed in range(options.first, options.stop):
        case = case_of(seed, options.huge, options.family)
        try:
            counts[outcome_of(case)] += 1
        except Exception as error:
            counts["FAILED"] += 1
            case, error = shrunk(case, error)
            print(f"seed {seed}: {type(error).__name__}: {error}", flush=True)
            print(f"  {json.dumps(case.document)}\n  dims {json.dumps(case.dims)}", flush=True)
        if (seed + 1) % REPORT_EVERY == 0 or seed + 1 == options.stop:
            print(f"up to {seed + 1}, {time.process_time():.0f} s: {dict(counts)}", flush=True)
    return int("FAILED" in counts)


if __name__ == "__main__":
    sys.exit(main())
