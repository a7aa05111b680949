"""Hunt for miscompiles: execute random kernels, and hold them against the reference.

    python benchmarks/hunt.py FIRST STOP [OPTIONS]

Each seed from FIRST up to STOP gives one workload and several sets of dims, so a run can be resumed
or shared out by ranges, and `FIRST FIRST+1` repeats one workload. A failure is printed once it has
been shrunk, as a workload file and its dims. Kernels are counted; one with ranges counts once.
"""

import argparse
import gc
import json
import math
import signal
import sys
import time
import traceback
from collections import Counter
from contextlib import suppress
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from hunting.cases import Case, cases_of, outcome_of, shrinking
from hunting.workloads import FAMILIES, MIXED

import autotile

REPORT_EVERY = 25
MOST_SECONDS = 20
"""Of CPU time, for one kernel."""
AGAIN = 1
"""An interruption is lost if it lands in a finaliser."""


class OutOfTime(BaseException):
    """No Exception, so that nothing takes it for a failure of its own."""


def interrupt(*_: object) -> None:
    raise OutOfTime


def hunt(seed: int, options: argparse.Namespace, counts: Counter[str]) -> None:
    """Up to the workload's first failure."""
    workload, case, end = None, None, time.process_time() + options.seconds
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, MOST_SECONDS, AGAIN)
        for case in cases_of(seed, options.huge, options.family, options.tilings, options.ranged):
            workload = workload or autotile.Workload.from_dict(case.document)
            signal.setitimer(signal.ITIMER_VIRTUAL, MOST_SECONDS, AGAIN)
            counts[outcome_of(case, workload)] += 1
            if time.process_time() > end:
                break
    except (Exception, OutOfTime) as error:
        counts["out of time" if isinstance(error, OutOfTime) else "FAILED"] += 1
        found = [(case, error)]
        if case and isinstance(error, Exception):
            signal.setitimer(signal.ITIMER_VIRTUAL, options.shrink, AGAIN)
            with suppress(OutOfTime):
                found.extend(shrinking(case, error))
        report(seed, *found[-1])
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def report(seed: int, case: Case | None, error: BaseException) -> None:
    places = traceback.extract_tb(error.__traceback__)[-4:]
    print(f"seed {seed}: {type(error).__name__}: {error}")
    print("  at", " > ".join(f"{Path(one.filename).name}:{one.lineno}" for one in places))
    if case:
        print(f"  {json.dumps(case.document)}\n  dims {json.dumps(case.dims)}", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("first", type=int)
    parser.add_argument("stop", type=int)
    parser.add_argument("--tilings", type=int, default=4, help="sets of dims for each workload")
    parser.add_argument(
        "--seconds", type=float, default=math.inf, help="after these, a workload gets no more dims"
    )
    parser.add_argument("--ranged", type=float, default=0.15, help="the share with run-time sizes")
    parser.add_argument(
        "--huge", action="store_true", help="tensors of up to 2**34 elements, checked on a sample"
    )
    parser.add_argument("--family", choices=[*FAMILIES, *MIXED, "spellings"], help="only this")
    parser.add_argument("--shrink", type=float, default=5, help="CPU seconds for each failure")
    options = parser.parse_args()
    gc.set_threshold(100_000)  # at the default, collections take a fifth of the time
    signal.signal(signal.SIGVTALRM, interrupt)
    counts = Counter[str]()
    for seed in range(options.first, options.stop):
        is_last = True
        with suppress(KeyboardInterrupt):
            hunt(seed, options, counts)
            is_last = seed + 1 == options.stop
        if (seed + 1) % REPORT_EVERY == 0 or is_last:
            print(f"up to {seed + 1}, {time.process_time():.0f} s: {dict(counts)}", flush=True)
        if is_last:
            break
    return int("FAILED" in counts)


if __name__ == "__main__":
    sys.exit(main())
