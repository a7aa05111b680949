"""Random workloads and dims, from a seed. Every workload is well formed."""

import math
import random

from random_attention import RandomAttention
from random_products import RandomProducts
from random_spellings import random_spelling

from autotile.base.integers import round_up
from autotile.compiler.lowering.design import design_for
from autotile.compiler.lowering.dims import MOST_BLOCKS

EXTENTS = (1, 1, 2, 3, 3, 4, 5, 7, 8, 9, 13, 16, 17, 24, 31, 32, 33, 64, 67, 100, 129, 257, 1000)
LONG_EXTENTS = (4099, 20_000, 70_001, 140_000)
HUGE_EXTENTS = (65_537, 1_048_576, 3_000_017, 40_000_000)
INTEGERS = ("int32", "int8", "uint8")
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
UNARY = ("exp", "log", "sqrt", "rsqrt", "sigmoid", "tanh", "gelu")
FAMILIES = (
    *("elementwise", "reduction", "norm", "movement", "ordering"),
    *("pool", "patches", "boxes", "decoding", "matmul", "convolution"),
)


def random_workload(seed, huge=False, family=None):
    """A workload document. A huge one has up to 2**34 points, and a small one up to 150,000."""
    draw = Draw(seed, huge)
    if family == "attention" or (not family and seed % 20 == 19):
        keys = RandomAttention(draw).keys()
    elif family == "products" or (not family and seed % 20 == 9):
        keys = RandomProducts(draw).keys()
    elif family == "spellings" or (not family and not huge and seed % 20 == 14):
        keys = random_spelling(draw)
    else:
        keys = draw.library(family) if family or draw.chance(0.4) else Program(draw).keys()
    target = {"base": draw.chip}
    if draw.chance(0.25) and not huge:
        target["ub_bytes"] = draw.choice([4096, 16384, 65536])
    emitter = {"bisect": draw.chance(0.7), "cover_protect": draw.chance(0.7)}
    return {**keys, "target": target, "emitter": emitter, "cache": draw.choice(["cold", "warm"])}


def random_dims(workload, seed):
    """Any values that the hardware may allow, with some knobs left out."""
    draw, knobs = random.Random(seed), design_for(workload).knobs
    dims = {
        "blocks": draw.choice([1, 2, 3, 7, 32, 33, 100, MOST_BLOCKS]),
        "buffers": draw.randint(1, 5),
        **{f"{level}_buffers": draw.randint(1, 2) for level in ("l1", "l0", "l0c")},
        "swizzle": draw.randint(1, 5),
        "split_k": draw.choice([1, 1, 2, 3, 5, 32]),
        "vector_tile": (64, 300, 2048, 8192, 1)[seed % 5],
        "units": 1 if seed % 7 == 0 else 2,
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
    return {name: dims[name] for name in knobs.names if draw.random() < 0.85}


class Draw(random.Random):
    def __init__(self, seed, huge):
        super().__init__(seed)
        self.huge = huge
        self.chip = self.choice(["ascend910", "ascend910b3"])
        self.floats = ["float16", "float32", *["bfloat16"] * (self.chip != "ascend910")]

    def chance(self, share):
        return self.random() < share

    def dtype(self):
        return self.choice(self.floats if self.chance(0.7) else [*INTEGERS, "bool", "int64"])

    def shape(self, rank):
        long = HUGE_EXTENTS + LONG_EXTENTS if self.huge else LONG_EXTENTS
        most = 2**34 if self.huge else self.choice([500, 5000, 20_000, 150_000])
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
            k = min(self.choice([1, 2, 8, 33, 200]), shape[-1])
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


class Program:
    """A few lines of `compute` over one set of indices. Inputs are made to fit their reads."""

    def __init__(self, draw):
        self.draw = draw
        shape = draw.shape(draw.choice([0, 1, 1, 2, 2, 2, 2, 3, 3, 3, 4, 6]))
        self.extents = dict(zip("ijklmn", shape, strict=False))
        self.inputs, self.outputs, self.lines = {}, {}, []
        self.plainness = 0
        """The chance that a read takes all the indices at hand, as they are."""
        self.known = []
        """Tensors whose subscripts are plain indices, as (name, indices, is_float)."""

    def keys(self):
        draw, count = self.draw, self.draw.choice([1, 1, 1, 2, 2, 3])
        if draw.chance(0.15):
            self.layer()
            count = draw.choice([0, 0, 1])
        for n in range(count):
            self.line(f"y{n}", is_result=n == count - 1 or draw.chance(0.5))
        if draw.chance(0.15):
            self.reshaped(*self.known[-1])
        if draw.chance(0.12) and self.known[-1][1]:
            self.scattered(*self.known[-1])
        if not self.inputs:
            self.new_input([], "float16")
        compute = "\n".join(self.lines)
        return {"op": "random", "inputs": self.inputs, "outputs": self.outputs, "compute": compute}

    def line(self, name, is_result):
        draw = self.draw
        axes, is_float = self.some_of(list(self.extents), 0.7), draw.chance(0.75)
        shape = [self.extents[axis] for axis in axes]
        body = self.value(axes, is_float, draw.choice([0, 1, 1, 2, 2, 3]))
        if axes and draw.chance(0.15):
            axis = draw.choice(axes)
            cut = self.extents[axis] // draw.choice([2, 2, 3, 4])
            test = draw.choice([f"{axis} < {cut}", f"{axis} >= {cut}", f"{axis} % 2 == 0"])
            body = f"{body} if {test} else {self.value(axes, is_float, draw.randrange(2))}"
        if is_result:
            dtype = draw.choice(draw.floats if is_float else INTEGERS)
            self.outputs[name] = {"shape": shape, "dtype": dtype}
            taken = [output.get("overwrites") for output in self.outputs.values()]
            alike = [x for x, spec in self.inputs.items() if spec == self.outputs[name]]
            if alike and alike[0] not in taken and draw.chance(0.7):
                self.outputs[name]["overwrites"] = alike[0]
        bounded = [f"{axis} < {self.extents[axis]}" for axis in axes]
        self.lines.append(f"{element(name, axes if is_result else bounded)} = {body}")
        self.known.append((name, axes, is_float))

    def layer(self):
        """A product of matrices, and elementwise work on it."""
        draw = self.draw
        is_float, scale = draw.chance(0.85), 33 if draw.huge else 1
        self.extents = {axis: draw.choice(EXTENTS[8:-2]) * scale for axis in "ijk"}
        self.extents |= {"l": draw.choice([2, 3])} if draw.chance(0.3) else {}
        axes = [axis for axis in "lij" if axis in self.extents]
        self.plainness = 0.85
        product = self.product(axes, ["k"], is_float, 0)
        value = f"sum({product} for k in range({self.extents['k']}))"
        for _ in range(draw.randint(1, 3)):
            other = self.value(draw.choice([axes, axes, ["j"]]), is_float, draw.randrange(2))
            value = draw.choice(
                [f"({value} {draw.choice('+-*')} {other})", f"max({value}, {other})"]
            )
        dtype, shape = self.dtype(is_float), [self.extents[axis] for axis in axes]
        self.outputs["w"] = {"shape": shape, "dtype": dtype}
        self.lines.append(f"{element('w', axes)} = {value}")
        self.known.append(("w", axes, is_float))

    def reshaped(self, source, axes, is_float):
        """A further result: the same elements in another shape, or a condition on them."""
        draw, extents = self.draw, [self.extents[axis] for axis in axes]
        factors = draw.sample(extents, len(extents))
        cut = draw.randint(0, len(factors))
        shape = [math.prod(factors[:cut]), math.prod(factors[cut:])]
        flat = f"(p * {shape[1]} + q)"
        subscripts = [
            f"{flat} // {math.prod(extents[n + 1 :])} % {extent}"
            for n, extent in enumerate(extents)
        ]
        value, dtype = element(source, subscripts), self.dtype(is_float)
        if draw.chance(0.2):
            value, dtype = f"{value} > 0", "bool"
        self.outputs["z"] = {"shape": shape, "dtype": dtype}
        self.lines.append(f"z[p, q] = {value}")

    def scattered(self, source, axes, is_float):
        """A further result: the same elements, at places that a new input gives along one axis."""
        draw, shape = self.draw, [self.extents[axis] for axis in axes]
        moved, place = draw.randrange(len(axes)), list(axes)
        table = [axis for axis in axes if axis == axes[moved] or draw.chance(0.2)]
        slots = self.new_input([self.extents[a] for a in table], draw.choice(["int32", "int64"]))
        place[moved] = element(slots, table) + draw.choice(["", "", " - 1", " // 2"])
        shape[moved] = draw.choice([1, shape[moved], shape[moved] + 9])
        self.outputs["s"] = {"overwrites": self.new_input(shape, self.dtype(is_float))}
        self.lines.append(f"{element('s', place)} = {element(source, axes)}")

    def some_of(self, axes, share):
        chosen = [axis for axis in axes if self.draw.chance(share)]
        return self.draw.sample(chosen, len(chosen)) if self.draw.chance(0.25) else chosen

    def dtype(self, is_float):
        integers = [*INTEGERS, *INTEGERS, *["int64"] * (not self.plainness)]
        return self.draw.choice(self.draw.floats if is_float else integers)

    def new_input(self, shape, dtype):
        name = f"x{len(self.inputs)}"
        self.inputs[name] = {"shape": shape, "dtype": dtype}
        return name

    def value(self, axes, is_float, depth):
        draw = self.draw
        if not depth:
            return self.read(axes, is_float)

        def operand():
            return self.value(axes, is_float, draw.randrange(depth))

        def constant():
            return draw.choice(["0", "1", "2", "-3", "0.3" if is_float else "300"])

        taken = {axis[0] for axis in axes}  # a scan's own index stands in for the one it follows
        free = [axis for axis in self.extents if axis[0] not in taken and len(axis) == 1]
        if axes and draw.chance(0.08):
            return self.scan(axes, is_float, depth - 1)
        if free and draw.chance(0.08):
            axis = draw.choice(free)
            body = self.value([*axes, axis], draw.chance(0.7), depth - 1)
            op = draw.choice(["argmax", "argmin"])
            return f"{'float32' * is_float}({op}({body} for {axis} in range({self.extents[axis]})))"
        if free and draw.chance(0.55):
            over = draw.sample(free, draw.randint(1, min(len(free), 3)))
            clauses = " ".join(f"for {axis} in range({self.extents[axis]})" for axis in over)
            if len(axes) > 1 and draw.chance(0.3):
                return f"sum({self.product(axes, over, is_float, depth - 1)} {clauses})"
            body = self.value([*axes, *over], is_float, depth - 1)
            if draw.chance(0.15):
                return f"sum({body} {clauses} if {self.condition([*axes, *over], 0)})"
            return f"{draw.choice(['sum', 'sum', 'max', 'min'])}({body} {clauses})"
        second = draw.choice([operand, operand, constant])
        forms = [
            lambda: f"({operand()} {draw.choice('+-*')} {second()})",
            lambda: f"({second()} {draw.choice('+-*')} {operand()})",
            lambda: f"{draw.choice(['max', 'min'])}({operand()}, {second()})",
            lambda: f"{draw.choice(['abs', '-'])}({operand()})",
            lambda: f"({operand()} if {self.condition(axes, depth - 1)} else {second()})",
            lambda: f"{self.dtype(is_float)}({self.value(axes, draw.chance(0.5), depth - 1)})",
            lambda: f"{self.dtype(is_float)}({self.condition(axes, depth - 1)})",
        ]
        if axes:
            forms.append(lambda: f"({operand()} + {self.position(axes, is_float)})")
        if is_float:
            forms += [
                lambda: f"{draw.choice(['tanh', 'sigmoid', 'erf'])}({operand()})",
                lambda: f"{draw.choice(['sqrt', 'rsqrt', 'log'])}(abs({operand()}) + 2)",
                lambda: f"({operand()} / (exp(min({operand()}, 3)) + 1))",
                lambda: f"({operand()}) ** {draw.choice([2, 3])}",
                lambda: f"{draw.choice(['floor', 'ceil', 'round'])}({operand()})",
                lambda: f"{draw.choice(['sin', 'cos'])}(min(max({operand()}, -1000), 1000))",
                lambda: f"({second()}) ** min(max({operand()}, -2), 2)",
            ]
        else:
            forms += [
                lambda: f"({operand()} {draw.choice('&|^')} {second()})",
                lambda: f"({second()} {draw.choice(['<<', '>>'])} ({operand()} & 7))",
                lambda: f"(~{operand()} {draw.choice(['<<', '>>'])} {draw.choice([1, 4, 20])})",
            ]
        return draw.choice(forms)()

    def scan(self, axes, is_float, depth):
        """A reduction over a prefix or a suffix that moves with one of `axes`."""
        draw, along = self.draw, self.draw.choice(axes)
        axis, last = f"{along}p", self.extents[along] - 1
        extent, outer = max(last + draw.choice([1, 1, 1, 0, 5]), 1), self.extents
        self.extents, known = outer | {axis: extent}, list(self.known)
        term = self.value([axis if one == along else one for one in axes], is_float, depth)
        self.extents, self.known = outer, known
        edge = draw.choice([along] * 4 + [f"{along} + 2", f"{along} - 3", f"{last} - {along}"])
        test, op = (
            f"{axis} {draw.choice(COMPARISONS[:4])} {edge}",
            draw.choice(["sum", "sum", "max"]),
        )
        if op == "sum" and draw.chance(0.3):
            return f"sum({term} if {test} else 0 for {axis} in range({extent}))"
        return f"{op}({term} for {axis} in range({extent}) if {test})"

    def product(self, axes, over, is_float, depth):
        """Each factor has an axis that the other lacks, as the cube needs."""
        draw = self.draw
        dtype = draw.choice([*draw.floats, "float16"]) if is_float else "int8"
        factors = []
        for lacking in draw.sample(axes, 2):
            own = [axis for axis in (*axes, *over) if axis != lacking]
            if depth and draw.chance(0.3):
                factors.append(f"{dtype}({self.value(own, is_float, depth - 1)})")
            else:
                factors.append(self.read_input(own, dtype))
        return " * ".join(factor if is_float else f"int32({factor})" for factor in factors)

    def position(self, axes, is_float):
        index = self.index(axes)[0]
        return f"float32({index})" if is_float else f"({index})"

    def condition(self, axes, depth):
        draw = self.draw
        comparison = draw.choice(COMPARISONS)
        if draw.chance(0.2):
            left, right = self.condition(axes, 0), self.condition(axes, depth)
            return f"({left} {draw.choice(['and', 'or', 'and not'])} {right})"
        if axes and draw.chance(0.55):
            index, last = self.index(axes)
            other = draw.choice(axes) if draw.chance(0.3) else draw.randint(0, last)
            return f"({index} {comparison} {other})"
        if draw.chance(0.2):
            return self.read_input(axes, draw.choice(["bool", draw.dtype()]))
        is_float = draw.chance(0.6)
        other = self.read(axes, is_float) if draw.chance(0.5) else draw.choice([0, 1, 100])
        return f"({self.value(axes, is_float, depth)} {comparison} {other})"

    def index(self, axes, axis=None):
        """An index that is never negative, and its largest value."""
        draw = self.draw
        axis, other = axis or draw.choice(axes), draw.choice(axes)
        last, n, shift = self.extents[axis] - 1, draw.choice([2, 2, 3, 4, 16]), draw.randint(1, 9)
        both = self.extents[other] - 1
        return draw.choice(
            [
                (axis, last),
                (f"{axis} + {shift}", last + shift),
                (f"{last} - {axis}", last),
                (f"{n} * {axis} + {shift % n}", n * last + shift % n),
                (f"{axis} // {n}", last // n),
                (f"{axis} % {n}", n - 1),
                (f"({axis} + {shift}) // {n}", (last + shift) // n),
                (f"({axis} + {shift}) % {last + 1}", last),
                (f"{axis} + {other}", last + both),
                (f"{n} * {axis} + {both} - {other}", n * last + both),
            ]
        )

    def read(self, axes, is_float):
        draw = self.draw
        usable = [k for k in self.known if k[2] == is_float and set(k[1]) <= set(axes)]
        if not usable or draw.chance(0.4):
            return self.read_input(axes, self.dtype(is_float))
        name, own, _ = draw.choice(usable)

        def moved(axis):
            extent = self.extents[axis]
            return draw.choice([f"{extent - 1} - {axis}", f"{axis} // 2", f"{extent // 2}"])

        return element(name, [moved(axis) if draw.chance(0.15) else axis for axis in own])

    def read_input(self, axes, dtype):
        draw, own = self.draw, self.some_of(axes, 0.85)
        subscripts, shape, guards = [], [], []
        unusual = draw.choice([0, 0.3, 0.6])
        if draw.chance(self.plainness):
            own, unusual = axes, 0
        for axis in own:
            subscript, extent = axis, self.extents[axis]
            if draw.chance(unusual):
                subscript, last = self.index(axes, axis)
                extent = last + draw.choice([1, 1, 1, 2, 20])
                if draw.chance(0.3):
                    subscript = f"{subscript} - {draw.randint(0, 4)}"
                    extent = max(extent - draw.randint(0, 8), 1)
                    guards.append(f"0 <= {subscript} < {extent}")
                elif draw.chance(0.15):
                    table = self.some_of(axes, 0.5)
                    name = self.new_input(
                        [self.extents[a] for a in table], draw.choice(["int32", "int32", "int64"])
                    )
                    subscript = element(name, table) + draw.choice(["", "", " + 1", " % 3"])
            subscripts.append(subscript)
            shape.append(extent)
        if math.prod(shape) > (2**44 if draw.huge else 2_000_000):
            return self.read_input(axes, dtype)
        name = self.new_input(shape, dtype)
        if subscripts == own and dtype != "bool":
            self.known.append((name, own, dtype in draw.floats))
        value = element(name, subscripts)
        if guards:
            return f"({value} if {' and '.join(guards)} else {draw.choice([0, 0, 1, 7])})"
        return value


def element(name, subscripts):
    return f"{name}[{', '.join(subscripts) or '()'}]"
