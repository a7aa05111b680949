"""What fused attention reaches, in modelled time on a 910B2.

    python benchmarks/attention.py [RECORDS.jsonl...] [--trials N]

Records of measured attention kernels are set against ours, group by group. With `--trials 1`, ours
are the heuristic's.
"""

import argparse
import time
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean

import autotile
from autotile.loading.records import load_records

CHIP = "ascend910b2"

DECODES = (32, 512, 32, 32), (128, 512, 128, 8), (60, 2048, 32, 8), (4, 32768, 32, 8)
"""Batch, keys, heads, and heads of keys."""


def workload_of(
    op: str, cache: str = "warm", attrs: object = None, **inputs: list[int]
) -> autotile.Workload:
    tensors = {name: {"shape": shape, "dtype": "float16"} for name, shape in inputs.items()}
    document = {"op": op, "target": CHIP, "cache": cache, "inputs": tensors, "attrs": attrs or {}}
    return autotile.Workload.from_dict(document)


def prefill(length: int, heads: int = 1, *, causal: bool = False) -> autotile.Workload:
    shape = [1, length, heads, 128]
    return workload_of("attention", attrs={"causal": causal}, q=shape, k=shape, v=shape)


def decode(batch: int, keys: int, heads: int, shared: int) -> autotile.Workload:
    cached = [batch, keys, shared, 128]
    return workload_of("attention", "cold", q=[batch, 1, heads, 128], k=cached, v=cached)


def paged(batch: int, keys: int, heads: int, shared: int, page: int) -> autotile.Workload:
    document, each = decode(batch, keys, heads, shared).to_dict(), keys // page
    cache = {"shape": [batch * each, page, shared, 128], "dtype": "float16"}
    inputs = {
        "q": {"shape": [batch, heads, 128], "dtype": "float16"},
        "k": cache,
        "v": cache,
        "pages": {"shape": [batch, each], "dtype": "int32"},
        "lengths": {"shape": [batch], "dtype": "int32", "values": keys},
    }
    changed = {"op": "paged_attention", "inputs": inputs, "attrs": {}}
    return autotile.Workload.from_dict(document | changed)


def tuned_us(workload: autotile.Workload, trials: int) -> float:
    return autotile.tune(workload, ":memory:", trials, verify=False).time_us


def against_records(paths: list[Path], trials: int) -> None:
    ratios = defaultdict(list)
    for record in (record for path in paths for record in load_records(path)[0]):
        if record.workload.op in ("attention", "paged_attention"):
            ratio = tuned_us(record.workload, trials) / record.time_us
            ratios[f"{record.labels.get('group', 'all')}, {record.workload.op}"].append(ratio)
    for group, own in ratios.items():
        print(
            f"{group}: {geometric_mean(own):.2f} of the measured time over {len(own)} rows, "
            f"from {min(own):.2f} to {max(own):.2f}; {sum(x > 1 for x in own)} are slower"
        )


def kernels(trials: int) -> None:
    print(f"one head of 16,384 by 128: {tuned_us(prefill(16384), trials):,.0f} us")
    causal, full = (tuned_us(prefill(8192, 8, causal=x), trials) for x in (True, False))
    print(f"8 heads of 8,192, causal: {causal / full:.3f} of the time of full attention")
    for sizes in DECODES:
        workload = decode(*sizes)
        size = sum(tensor.size * tensor.dtype.size for tensor in workload.inputs[1:])
        time_us = tuned_us(workload, trials)
        share = size / time_us / 1e3 / workload.target["dram_gb_per_s"]
        print(f"decode {sizes}, {size / 1e6:.0f} MB: {share:.0%} of the memory's rate")
        for page in 16, 128:
            ratio = tuned_us(paged(*sizes, page), trials) / time_us
            print(f"  in pages of {page}: {ratio:.2f} times as long")
    for length in 4096, 16384, 65536:
        workspaces = autotile.compile(prefill(length, 8), dims={}).program.workspaces
        print(f"workspace at {length:,}: {sum(one.size for one in workspaces) / 2**20:.0f} MiB")


def tuning() -> None:
    def seconds(workload: autotile.Workload) -> tuple[float, str]:
        start, verified = time.process_time(), autotile.tune(workload, ":memory:").verified
        return time.process_time() - start, verified

    matmul, _ = seconds(workload_of("matmul", a=[8192, 8192], b=[8192, 8192]))
    for length in 1024, 8192, 65536:
        for causal in False, True:
            own, verified = seconds(prefill(length, 8, causal=causal))
            name = f"{'causal' if causal else 'full'} at {length:,}"
            print(f"tune, {name}: {own / matmul:.1f} times a matmul's of 8,192 cubed; {verified}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("records", nargs="*", type=Path)
    parser.add_argument("--trials", type=int, default=200)
    options = parser.parse_args()
    kernels(options.trials)
    tuning()
    against_records(options.records, options.trials)
