"""Tune the shapes that AKG's authors tiled by hand, and time their tiles beside our winners.

    python benchmarks/expert_dims.py TABLE.csv

TABLE has the columns op, key and dims: the entries of the `*_set_dim_map` tables of AKG 1.2. Where
their tiles have a meaning in our knobs, they get the best values of all the other knobs. Every
time is modelled, on ascend910.
"""

import argparse
import csv
import math
import statistics
import sys
from ast import literal_eval
from collections import defaultdict
from pathlib import Path

import autotile
from autotile.base.integers import ceil_div


def document(op, *shapes, dtype="float16", **attrs):
    inputs = {
        name: {"shape": list(one), "dtype": dtype} for name, one in zip("ab", shapes, strict=False)
    }
    return {"op": op, "inputs": inputs, "attrs": attrs}


def pool(op):
    def read(shape, window, stride, padding, dtype):
        if padding == "SAME":
            axes = zip(shape[2:4], window, stride, strict=True)
            totals = [max((ceil_div(size, s) - 1) * s + w - size, 0) for size, w, s in axes]
            padding = [side for total in totals for side in (total // 2, total - total // 2)]
        sides = 0 if padding == "VALID" else list(padding)
        attrs = {"window": list(window), "stride": list(stride), "padding": sides}
        return document(op, shape, dtype=dtype, layout="NC1HWC0", **attrs)

    return read


def planes(n, channels, height, width):
    return n, ceil_div(channels, 16), height, width, 16


def conv(image, weights, padding, stride, dilation, _has_bias):
    """conv2d takes no bias."""
    outputs, inputs, *kernel = weights
    fractals = ceil_div(inputs, 16) * math.prod(kernel), ceil_div(outputs, 16), 16, 16
    attrs = {"padding": list(padding), "stride": list(stride), "dilation": list(dilation)}
    return document("conv2d", planes(*image), fractals, kernel=kernel, **attrs)


def filter_gradient(image, weights, padding, stride, _dilation):
    n, channels, *sizes = (1, *image)[-4:]
    outputs, _, *kernel = weights
    padded = (size + sum(padding[2 * axis : 2 * axis + 2]) for axis, size in enumerate(sizes))
    counts = [(p - k) // s + 1 for p, k, s in zip(padded, kernel, stride, strict=True)]
    shapes = planes(n, channels, *sizes), planes(n, outputs, *counts)
    attrs = {"kernel": kernel, "stride": list(stride), "padding": list(padding)}
    return document("conv2d_backprop_filter", *shapes, **attrs)


def fractals_of_product(a, b, layout, transpose_a, transpose_b):
    """The batch's extents, then m, n and k in fractals."""

    def matrix(shape, is_transposed):
        return shape[-4:-2][:: -1 if (layout == "zN") != is_transposed else 1]

    (m, k), (_, n) = matrix(a, transpose_a), matrix(b, transpose_b)
    return a[:-4], m, n, k


def matmul(a, b, _has_bias, layout, _b_layout, _layout, transpose_a, transpose_b, dtype):
    """We have no zZ layout: such a product is tuned in zN, at the same sizes."""
    shapes = (x if layout == "zN" else (*x[:-4], x[-3], x[-4], 16, 16) for x in (a, b))
    attrs = {"transpose_a": transpose_a, "transpose_b": transpose_b, "layout": "FRACTAL_NZ"}
    return document("matmul", *shapes, dtype=dtype, **attrs)


def matmul_tiles(key, dims):
    """Entries bind by position to the loops that have more than one step."""
    batch, m, n, k = fractals_of_product(*key[:2], key[3], *key[6:8])
    outer = [("n", n), ("m", m)][:: 1 if key[3] == "zN" else -1]
    loops = [*(("batch", extent) for extent in batch), *outer, ("row", 16), ("lane", 16), ("k", k)]
    pairs = dict(zip((name for name, extent in loops if extent > 1), dims[0], strict=False))
    return {
        f"{side}{level}": 16 * size
        for side, extent in (("m", m), ("n", n), ("k", k))
        for level, size in zip("10", pairs.get(side, (extent, extent)), strict=True)
    } | {"split_k": 1}


def space_to_batch(shape, dtype, block, paddings):
    attrs = {"block_shape": list(block), "paddings": list(map(list, paddings))}
    return document("space_to_batch_nd", shape, dtype=dtype, **attrs)


def space_to_batch_tiles(key, dims):
    """The loops are channel, output batch, height and width. The last three are left whole."""
    return dict.fromkeys(("phase_h", "phase_w", "n", "h", "w"), 65535) | {"c": dims[0][0]}


WORKLOADS = {
    "avgpool": pool("avg_pool2d"),
    "maxpool": pool("max_pool2d"),
    "conv": conv,
    "conv_backprop_filter": filter_gradient,
    "matmul": matmul,
    "space_to_batch_nd": space_to_batch,
    "transpose": lambda x, dtype: document("transpose", x[0], dtype=dtype, perm=list(x[1])),
}
TILES = {"matmul": matmul_tiles, "space_to_batch_nd": space_to_batch_tiles}


def time_of_tiles(keys, tiles):
    """None if they overflow a buffer, whatever the other knobs are."""
    try:
        settled = autotile.compile(autotile.Workload.from_dict(keys), dims=tiles).dims
    except autotile.CapacityError:
        return None
    space = {knob: settled[knob] for knob in tiles if knob in settled}
    narrowed = autotile.Workload.from_dict(keys | {"space": space})
    return autotile.tune(narrowed, ":memory:", verify=False).time_us


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("table", type=Path)
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--only", nargs="+", choices=WORKLOADS, default=WORKLOADS, metavar="OP")
    options = parser.parse_args()
    tuned, gains = defaultdict(list), defaultdict(list)
    with options.table.open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["op"] in options.only]
    for row in rows:
        op, key = row["op"], literal_eval(row["key"])
        keys = WORKLOADS[op](*key)
        try:
            ours = autotile.tune(autotile.Workload.from_dict(keys), ":memory:", options.trials)
        except autotile.AutotileError as error:
            tuned[op].append(False)
            print(f"{op} {key}: FAILED, {error}", flush=True)
            continue
        tuned[op].append(True)
        remark = ""
        if op in TILES:
            theirs = time_of_tiles(keys, TILES[op](key, literal_eval(row["dims"])))
            remark = f", by hand {theirs:,.2f} us" if theirs else ", by hand it does not fit"
            gains[op] += [theirs / ours.time_us] if theirs else []
        print(f"{op} {key}: {ours.time_us:,.2f} us{remark}", flush=True)

    print("\n| operator | shapes | tuned and verified | compared | least gain | geometric mean |")
    print("|---" * 6 + "|")
    for op, outcomes in tuned.items():
        found = gains[op]
        figures = [
            f"{pick(found):.2f}x" if found else "" for pick in (min, statistics.geometric_mean)
        ]
        print(
            f"| {op} | {len(outcomes)} | {sum(outcomes)} | {len(found)} | {' | '.join(figures)} |"
        )
    is_met = all(map(all, tuned.values())) and all(
        min(one, default=1) >= 1 for one in gains.values()
    )
    return int(not is_met)


if __name__ == "__main__":
    sys.exit(main())
