"""Execute the kernels that AKG compiled, and hold their results against the reference.

    python benchmarks/akg_witness.py GRAPHS KERNELS

For each NAME.info in GRAPHS, KERNELS has NAME.json: {"blocks": N, "source": "the CCE"}.
"""

import argparse
import json
import sys
import time
from pathlib import Path

import autotile
from autotile.akg.verification import verify_foreign


def witness(graph: Path, compiled: Path) -> str:
    (workload,) = autotile.load(graph)
    kernel = json.loads(compiled.read_bytes())
    foreign = autotile.read_cce(kernel["source"], workload.target, kernel["blocks"])
    warnings = verify_foreign(workload, foreign.program)
    return "; ".join((f"right, {foreign.time_us:,.1f} us modelled", *warnings))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("graphs", type=Path, help="a folder of .info files")
    parser.add_argument("kernels", type=Path, help="a folder of their compiled kernels")
    parser.add_argument("--only", default="*", metavar="GLOB", help="which graphs, by name")
    options = parser.parse_args()
    right = total = 0
    for graph in sorted(options.graphs.glob(f"{options.only}.info")):
        compiled = options.kernels / f"{graph.stem}.json"
        if not compiled.exists():
            print(f"{graph.stem}: no kernel")
            continue
        start, total = time.process_time(), total + 1
        try:
            outcome, right = witness(graph, compiled), right + 1
        except autotile.AutotileError as error:
            outcome = f"WRONG, {error}"
        print(f"{graph.stem} ({time.process_time() - start:.0f} s): {outcome}", flush=True)
    print(f"{right} of {total} kernels give the right result")
    return int(right < total or not total)


if __name__ == "__main__":
    sys.exit(main())
