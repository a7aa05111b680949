"""What a trial costs, and how that grows with a tensor 100 times larger.

A trial compiles random legal dims and times them on the model. Figures are CPU time.
"""

import argparse
import time

from cases import CASES

import autotile
from autotile.search.backends import Native


def trial_ms(document: dict[str, object], count: int) -> float:
    backend = Native(autotile.Workload.from_dict(document))
    candidates = backend.space.sample(count)
    start = time.process_time()
    for dims in candidates:
        assert backend.score(dims).rejection is None
    return (time.process_time() - start) * 1000 / len(candidates)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=60, help="for each workload and size")
    parser.add_argument("--only", default="", metavar="WORD", help="workloads with this name")
    options = parser.parse_args()
    print("| workload | mean trial, ms | 100 times larger, ms | ratio |\n|---|--:|--:|--:|")
    for name, case in CASES.items():
        if options.only in name:
            small, large = (trial_ms(case(scale), options.trials) for scale in (1, 10))
            print(f"| {name} | {small:.1f} | {large:.1f} | {large / small:.2f} |", flush=True)


if __name__ == "__main__":
    main()
