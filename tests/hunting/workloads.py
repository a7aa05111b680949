"""Random workloads and dims, from a seed. Every workload is well formed."""

import math
import random

from autotile.base.integers import round_up
from autotile.base.limits import MOST_BLOCKS
from autotile.compiler.lowering.design import design_for
from autotile.compiler.lowering.dims import stage_knob
from hunting.attention import RandomAttention
from hunting.products import RandomProducts
from hunting.programs import EXTENTS, INTEGERS, Program
from hunting.spellings import random_spelling

LONG_EXTENTS = (4099, 20_000, 70_001, 140_000)
HUGE_EXTENTS = (65_537, 1_048_576, 3_000_017, 40_000_000)
UNARY = ("exp", "log", "sqrt", "rsqrt", "sigmoid", "tanh", "gelu")
FAMILIES = (
    *("elementwise", "reduction", "norm", "movement", "ordering"),
    *("pool", "patches", "boxes", "decoding", "matmul", "convolution"),
)
MIXED = {"attention": RandomAttention, "products": RandomProducts}
"""The families that need both units."""


def random_workload(seed, huge=False, family=None):
    """A workload document. A huge one has up to 2**34 points, and a small one up to 150,000."""
    draw = Draw(seed, huge)
    family = family or {3: "products", 6: "products", 9: "attention"}.get(seed % 10)
    if family in MIXED:
        if draw.chance(0.6):
            draw.use(draw.choice(["ascend910b1", "ascend910b3", "ascend910b4", "ascend910_9391"]))
        keys = MIXED[family](draw).keys()
        if "compute" in keys and draw.chance(0.4):
            keys = Program(draw).around(keys)
    elif family == "spellings" or (not family and not huge and seed % 10 == 4):
        keys = random_spelling(draw)
    else:
        keys = draw.library(family) if family or draw.chance(0.4) else Program(draw).keys()
    target = {"base": draw.chip}
    if draw.chance(0.25) and not huge:
        target["ub_bytes"] = draw.choice([4096, 16384, 65536])
    emitter = {"bisect": draw.chance(0.7), "cover_protect": draw.chance(0.7)}
    return {**keys, "target": target, "emitter": emitter, "cache": draw.choice(["cold", "warm"])}


def random_dims(workload, seed):
    """Any values that the hardware may allow, with some knobs and some stages left out."""
    draw, design = random.Random(seed), design_for(workload)
    dims = _stage_dims(design.knobs, draw)
    for other in design.others(design.complete(dims, may_split=False)):
        if draw.random() < 0.5:
            own = _stage_dims(other.stage, draw)
            dims |= {
                stage_knob(other.number, w): own[x] for w, x in other.names.items() if x in own
            }
    return dims


def other_values(document, seed):
    """The same workload, with other lengths and ends than it was compiled for."""
    draw, inputs = random.Random(f"values {seed}"), dict(document["inputs"])
    for name, spec in inputs.items():
        if isinstance(given := spec.get("values"), list):
            most = 2 * max(*given, 20)
            values = [draw.choice([0, 1, draw.randint(-2, most), 2**31 - 9]) for _ in given]
            values = draw.choice([values, *[sorted(draw.randint(0, most) for _ in given)] * 2])
            inputs[name] = spec | {"values": values}
    return document | {"inputs": inputs}


def _stage_dims(knobs, draw):
    dims = {
        "blocks": draw.choice([*[1, 2, 3, 3, 7, 7, 32, 33] * 8, 100, 100, MOST_BLOCKS]),
        "buffers": draw.randint(1, 5),
        **{f"{level}_buffers": draw.randint(1, 2) for level in ("l1", "l0", "l0c")},
        "swizzle": draw.randint(1, 5),
        "split_k": draw.choice([1, 1, 2, 3, 5, 32]),
        "vector_tile": draw.choice([64, 300, 2048, 8192, 1]),
        "units": 1 if draw.random() < 0.15 else 2,
    }
    if "lookahead" in knobs.names:
        dims |= {"lookahead": draw.randint(1, 4), "vector_tile": draw.choice([64, 1000, 4096])}
    for knob in knobs.tiles:
        anywhere = round(knob.extent ** draw.random())
        dims[knob.name] = draw.choice([anywhere, anywhere, draw.randint(1, knob.extent + 1)])
        if "l1_buffers" in knobs.names:
            dims[knob.name] = round_up(min(dims[knob.name], 160), knob.grain)
        elif knob.extent <= 16 and draw.random() < 0.6:
            dims[knob.name] = knob.extent
        elif draw.random() < 0.8:  # thousands of tiles are too slow to execute
            dims[knob.name] = max(dims[knob.name], knob.extent // draw.randint(3, 9))
    return {name: dims[name] for name in knobs.names if draw.random() < 0.85}


class Draw(random.Random):
    def __init__(self, seed, huge):
        super().__init__(seed)
        self.huge = huge
        self.use(self.choice(["ascend910", "ascend910b3"]))

    def use(self, chip):
        self.chip = chip
        self.floats = ["float16", "float32", *["bfloat16"] * (self.chip != "ascend910")]

    def chance(self, share):
        return self.random() < share

    def dtype(self):
        return self.choice(self.floats if self.chance(0.7) else [*INTEGERS, "bool", "int64"])

    def shape(self, rank):
        long = HUGE_EXTENTS + LONG_EXTENTS if self.huge else LONG_EXTENTS
        most = 2**34 if self.huge else self.choice([500, 500, 2000, 5000, 5000, 20_000, 150_000])
        share = 0.5 if self.huge else 0.1
        while True:
            shape = [self.choice(long if self.chance(share) else EXTENTS) for _ in range(rank)]
            if math.prod(shape) <= most:
                return shape

    def library(self, family):
        family = getattr(self, family or self.choice(FAMILIES))
        op, dtype, shapes, attrs = family(self.shape(self.choice([1, 2, 2, 3, 3, 4, 5, 6])))
        dtypes = dtype if isinstance(dtype, list) else [dtype] * len(shapes)
        specs = enumerate(zip(shapes, dtypes, strict=True))
        inputs = {f"x{n}": {"shape": shape, "dtype": dtype} for n, (shape, dtype) in specs}
        return {"op": op, "inputs": inputs, "attrs": attrs}

    def elementwise(self, shape):
        def broadcast():
            kept = shape[self.choice([0, 0, self.randint(0, len(shape))]) :]
            return [1 if self.chance(0.3) else extent for extent in kept]

        numbers = self.choice([*self.floats, *INTEGERS])
        binary = self.choice(["add", "sub", "mul", "maximum", "minimum"])
        return self.choice(
            [
                (binary, numbers, [broadcast(), broadcast()], {}),
                ("div", self.choice(self.floats), [broadcast(), broadcast()], {}),
                (self.choice(UNARY), self.choice(self.floats), [broadcast()], {}),
                (self.choice(["abs", "neg", "relu"]), numbers, [broadcast()], {}),
                ("cast", self.dtype(), [shape], {"to": self.dtype()}),
            ]
        )

    def reduction(self, shape):
        op = self.choice(["sum", "max", "min", "mean"])
        dtype = self.choice(self.floats if op == "mean" else [*self.floats, *INTEGERS])
        axes = self.sample(range(len(shape)), self.randint(1, len(shape)))
        return f"reduce_{op}", dtype, [shape], {"axis": axes, "keepdims": self.chance(0.5)}

    def ordering(self, shape):
        if self.chip != "ascend910" and self.chance(0.5):
            k = min(self.choice([1, 2, 8, 33, 200, 2048]), shape[-1])
            return "top_k", self.choice(self.floats), [shape], {"k": k}
        attrs = {"axis": self.randrange(len(shape))}
        return self.choice(["argmax", "cumsum"]), self.dtype(), [shape], attrs

    def norm(self, shape):
        dtype = self.choice(self.floats)
        return self.choice(
            [
                ("softmax", dtype, [shape], {"axis": self.randrange(len(shape))}),
                ("layer_norm", dtype, [shape, shape[-1:], shape[-1:]], {}),
                ("rms_norm", dtype, [shape, shape[-1:]], {}),
            ]
        )

    def decoding(self, shape):
        dtype, (*rows, last) = self.choice(self.floats), shape
        tokens, heads, half = self.choice(EXTENTS), self.few(), self.choice([1, 5, 8, 16, 24, 64])
        heads = [tokens, heads, 2 * half + self.choice([0, 0, 3, half, 2 * half])]
        slots = [self.dtype()] * 2 + [self.choice(["int32", "int64"])]
        return self.choice(
            [
                ("add_rms_norm", dtype, [shape, shape, [last]], {}),
                ("swiglu", dtype, [[*rows, 2 * last]], {}),
                ("dynamic_quant", dtype, [shape], {}),
                ("rope", dtype, [heads, *[[tokens, half]] * 2], {"interleaved": self.chance(0.5)}),
                ("scatter_rows", slots, [[self.choice(EXTENTS), *shape[1:]], shape, shape[:1]], {}),
            ]
        )

    def movement(self, shape):
        if len(shape) < 2 or self.chance(0.5):
            perm = self.sample(range(len(shape)), len(shape))
            return "transpose", self.dtype(), [shape], {"perm": perm}
        spatial = shape[1 : 1 + self.randint(1, min(len(shape) - 1, 3))]
        blocks = [self.randint(1, 3) for _ in spatial]
        pairs = list(zip(spatial, blocks, strict=True))
        if self.chance(0.5):
            fronts = [self.randint(0, 5) for _ in spatial]
            paddings = [[f, -(f + n) % b] for f, (n, b) in zip(fronts, pairs, strict=True)]
            attrs = {"block_shape": blocks, "paddings": paddings}
            return "space_to_batch_nd", self.dtype(), [shape], attrs
        crops = [[self.randint(0, min(3, (n * b - 1) // 2)) for _ in range(2)] for n, b in pairs]
        shape = [shape[0] * math.prod(blocks), *shape[1:]]
        return "batch_to_space_nd", self.dtype(), [shape], {"block_shape": blocks, "crops": crops}

    def window(self, dilated=False):
        """An image's height and width, its windows' counts, and the attributes."""
        kernel, stride = ([self.choice([1, 2, 3, 3, most]) for _ in "hw"] for most in (5, 4))
        dilation = [self.choice([1, 2]) if dilated else 1 for _ in "hw"]
        spans = [(k - 1) * d + 1 for k, d in zip(kernel, dilation, strict=True)]
        image = [
            span + self.choice([0, 1, 4, 9, 14, 30]) * (9 if self.huge else 1) for span in spans
        ]
        padding = [self.randrange(k) * self.chance(0.7) for k in kernel for _ in range(2)]
        counts = [
            (image[n] + sum(padding[2 * n : 2 * n + 2]) - spans[n]) // stride[n] + 1 for n in (0, 1)
        ]
        attrs = {"kernel": kernel, "stride": stride, "padding": padding}
        return image, counts, attrs | ({"dilation": dilation} if dilated else {})

    def few(self):
        return self.choice([1, 2, 3]) * (17 if self.huge else 1)

    def pool(self, _):
        image, _, attrs = self.window()
        attrs["window"] = attrs.pop("kernel")
        op = self.choice(["max_pool2d", "avg_pool2d"])
        dtype = self.choice(self.floats if op == "avg_pool2d" else [*self.floats, *INTEGERS])
        if self.chance(0.3):
            return op, dtype, [[self.few(), 2, *image, 16]], attrs | {"layout": "NC1HWC0"}
        attrs["output_layout"] = self.choice(["NHWC", "NHWC8h8w32c"])
        return op, dtype, [[self.few(), *image, self.choice([1, 3, 16, 40, 64])]], attrs

    def patches(self, _):
        image, counts, attrs = self.window()
        planes, dtype = [self.few(), self.few()], self.choice(self.floats)
        if self.chance(0.4):
            return "im2col", dtype, [[*planes, *image, 16]], attrs
        shape = [*planes, *attrs["kernel"], *counts, 16]
        return "col2im", dtype, [shape], attrs | {"output_size": image}

    def boxes(self, _):
        batch, anchors, dtype = self.few(), self.choice(EXTENTS), self.choice(self.floats)
        shapes = [[anchors, 8], [batch, self.choice([1, 5, 40]), 8], [batch, anchors]]
        return "bounding_box_encode", [dtype, dtype, "int32"], shapes, {}

    def matmul(self, _):
        dtype = self.choice([*self.floats, "float16", "int8"])
        m, n, k = (self.choice(EXTENTS[:-1]) * (33 if self.huge else 1) for _ in "mnk")
        attrs = {f"transpose_{x}": self.chance(0.5) for x in "ab"}
        if dtype != "int8" and self.chance(0.3):
            attrs["out_dtype"] = "float32"
        is_fractal, lanes = self.chance(0.25), {"int8": 32, "float32": 8}.get(dtype, 16)
        if is_fractal:
            attrs["layout"] = "FRACTAL_NZ"
            m, n, k = (round_up(extent, max(lanes, 16)) for extent in (m, n, k))
        batch = self.choice([[], [], [3], [2, 2]])

        def stored(rows, columns, is_transposed):
            rows, columns = (columns, rows) if is_transposed else (rows, columns)
            matrix = [columns // lanes, rows // 16, 16, lanes] if is_fractal else [rows, columns]
            return batch * self.chance(0.7) + matrix

        shapes = [stored(m, k, attrs["transpose_a"]), stored(k, n, attrs["transpose_b"])]
        if self.chance(0.6):
            return "matmul", dtype, shapes, attrs
        bias = "int32" if dtype == "int8" else self.choice([dtype, "float32"])
        return "matmul", [dtype, dtype, bias], [*shapes, [n]], attrs

    def convolution(self, _):
        is_forward = self.chance(0.6)
        image, counts, attrs = self.window(dilated=is_forward)
        dtype = self.choice([*self.floats, "float16", "float16", *["int8"] * is_forward])
        n, c1, co1, c0 = self.few(), self.few(), self.few(), 32 if dtype == "int8" else 16
        x = [n, c1, *image, c0]
        if is_forward:
            return "conv2d", dtype, [x, [c1 * math.prod(attrs["kernel"]), co1, 16, c0]], attrs
        return "conv2d_backprop_filter", dtype, [x, [n, co1, *counts, 16]], attrs
